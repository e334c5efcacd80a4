//! A block row of two to four values in one AVX2 register.

// Every function has the safety contract of `BlockRow`.
#![allow(unsafe_op_in_unsafe_fn)]

use std::arch::x86_64::*;

use super::block_row::BlockRow;
use super::storage_scalar::StorageScalar;

/// The lanes from `B` on are ignored.
#[derive(Clone, Copy)]
pub struct Avx2Row<const B: usize>(__m256d);

#[inline(always)]
unsafe fn compute_magnitudes(values: __m256d) -> __m256d {
    _mm256_andnot_pd(_mm256_set1_pd(-0.0), values)
}

impl<const B: usize> Avx2Row<B> {
    /// Rounds all four lanes, and writes the first `COUNT`.
    #[inline(always)]
    unsafe fn store_lanes<T: StorageScalar, const COUNT: usize>(self, output: *mut T) {
        if size_of::<T>() == 8 {
            return output.copy_from_nonoverlapping((&raw const self.0).cast(), COUNT);
        }
        let is_subnormal =
            _mm256_cmp_pd::<_CMP_LT_OQ>(compute_magnitudes(self.0), _mm256_set1_pd(f32::MIN_POSITIVE.into()));
        let mut values = _mm256_cvtpd_ps(_mm256_andnot_pd(is_subnormal, self.0));
        if size_of::<T>() == 2 {
            let rounded = _mm_add_epi32(_mm_castps_si128(values), _mm_set1_epi32(0x8000));
            let upper_halves = _mm_setr_epi8(2, 3, 6, 7, 10, 11, 14, 15, 0, 0, 0, 0, 0, 0, 0, 0);
            values = _mm_castsi128_ps(_mm_shuffle_epi8(rounded, upper_halves));
        }
        output.copy_from_nonoverlapping((&raw const values).cast(), COUNT);
    }
}

impl<const B: usize> BlockRow<B> for Avx2Row<B> {
    #[inline(always)]
    unsafe fn from_scalar(value: f64) -> Self {
        Self(_mm256_set1_pd(value))
    }

    #[inline(always)]
    unsafe fn from_array(values: &[f64; B]) -> Self {
        let pair = _mm_loadu_pd(values.as_ptr());
        Self(match B {
            2 => _mm256_zextpd128_pd256(pair),
            3 => _mm256_blend_pd::<0b1100>(_mm256_castpd128_pd256(pair), _mm256_set1_pd(values[B - 1])),
            _ => _mm256_loadu_pd(values.as_ptr()),
        })
    }

    #[inline(always)]
    unsafe fn to_array(self) -> [f64; B] {
        *(&raw const self.0).cast()
    }

    #[inline(always)]
    unsafe fn add_product(self, a: Self, b: Self) -> Self {
        Self(_mm256_fmadd_pd(a.0, b.0, self.0))
    }

    #[inline(always)]
    unsafe fn subtract_product(self, a: Self, b: Self) -> Self {
        Self(_mm256_fnmadd_pd(a.0, b.0, self.0))
    }

    #[inline(always)]
    unsafe fn zero_small_entries(self, reference: Self, tolerance: f64) -> Self {
        let limits = _mm256_mul_pd(_mm256_set1_pd(tolerance), compute_magnitudes(reference.0));
        Self(_mm256_andnot_pd(_mm256_cmp_pd::<_CMP_LE_OQ>(compute_magnitudes(self.0), limits), self.0))
    }

    #[inline(always)]
    unsafe fn store_row<T: StorageScalar>(self, output: &mut [T; B]) {
        self.store_lanes::<T, B>(output.as_mut_ptr());
    }

    /// The spare lanes of all rows but the last come from the next row.
    #[inline(always)]
    unsafe fn load_block(block: &[[f64; B]; B]) -> [Self; B] {
        let mut rows = [Self::from_array(&block[B - 1]); B];
        for (index, row) in rows[..B - 1].iter_mut().enumerate() {
            *row = Self(_mm256_loadu_pd(block.as_ptr().cast::<f64>().add(index * B)));
        }
        rows
    }

    /// The spare lanes of all rows but the last are overwritten by the next row.
    #[inline(always)]
    unsafe fn store_block<T: StorageScalar>(rows: [Self; B], output: &mut [[T; B]; B]) {
        for (index, row) in rows[..B - 1].iter().enumerate() {
            row.store_lanes::<T, 4>(output.as_mut_ptr().cast::<T>().add(index * B));
        }
        rows[B - 1].store_row(&mut output[B - 1]);
    }
}
