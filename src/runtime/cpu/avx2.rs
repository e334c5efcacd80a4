//! Block accumulators in AVX2 with FMA.

// Every function has the safety contract of `Isa` or `BlockAccumulator`.
#![allow(unsafe_op_in_unsafe_fn)]

use std::arch::x86_64::*;

use super::avx2_row::Avx2Row;
use super::simd::{BlockAccumulator, Isa, Origin};
use super::storage_scalar::StorageScalar;

pub struct Avx2;

impl Isa for Avx2 {
    fn is_available() -> bool {
        is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma") && is_x86_feature_detected!("f16c")
    }

    #[target_feature(enable = "avx2,fma,f16c")]
    unsafe fn run_kernel<R>(kernel: impl FnOnce() -> R) -> R {
        kernel()
    }
}

/// For block sizes 2 to 4: one register of products for each block row, reduced horizontally only at the end.
/// A whole 2 x 2 block fits one register.
#[derive(Clone, Copy)]
pub struct Avx2Accumulator<const B: usize>([__m256d; B]);

/// Loads four stored values, and converts them to `f64`.
#[inline(always)]
pub unsafe fn load_four_values<T: StorageScalar>(values: *const T) -> __m256d {
    match size_of::<T>() {
        8 => _mm256_loadu_pd(values.cast()),
        4 => _mm256_cvtps_pd(_mm_loadu_ps(values.cast())),
        _ => {
            let upper_halves = _mm_unpacklo_epi16(_mm_setzero_si128(), _mm_loadl_epi64(values.cast()));
            _mm256_cvtps_pd(_mm_castsi128_ps(upper_halves))
        }
    }
}

/// Loads four values, or at block size 2 the same two twice.
#[inline(always)]
unsafe fn load_vector<const B: usize>(x: *const f64) -> __m256d {
    if B == 2 { _mm256_loadu2_m128d(x, x) } else { _mm256_loadu_pd(x) }
}

impl<const B: usize> Avx2Accumulator<B> {
    #[inline(always)]
    unsafe fn add_register_product<T: StorageScalar>(mut self, block: *const [[T; B]; B], x: __m256d) -> Self {
        for (row, sum) in self.0.iter_mut().enumerate().take(if B == 2 { 1 } else { B }) {
            *sum = _mm256_fmadd_pd(load_four_values(block.cast::<T>().add(row * B)), x, *sum);
        }
        self
    }

    #[inline(always)]
    unsafe fn reduce_rows(self) -> __m256d {
        let rows = self.0;
        if B == 2 {
            let (top, bottom) = (_mm256_castpd256_pd128(rows[0]), _mm256_extractf128_pd::<1>(rows[0]));
            return _mm256_zextpd128_pd256(_mm_add_pd(_mm_unpacklo_pd(top, bottom), _mm_unpackhi_pd(top, bottom)));
        }
        let fourth_row = if B == 4 { rows[B - 1] } else { _mm256_setzero_pd() };
        // Pairs of rows are transposed in each half of the register; block size 3 drops the fourth lane.
        let add_pairs = |a, b| {
            let odd = _mm256_unpackhi_pd(a, b);
            let odd = if B == 4 { odd } else { _mm256_zextpd128_pd256(_mm256_castpd256_pd128(odd)) };
            _mm256_add_pd(_mm256_unpacklo_pd(a, b), odd)
        };
        let (top, bottom) = (add_pairs(rows[0], rows[1]), add_pairs(rows[2], fourth_row));
        _mm256_add_pd(_mm256_blend_pd::<0b1100>(top, bottom), _mm256_permute2f128_pd::<0x21>(top, bottom))
    }
}

impl<const B: usize> BlockAccumulator<B> for Avx2Accumulator<B> {
    type Row = Avx2Row<B>;

    #[inline(always)]
    unsafe fn new() -> Self {
        Self([_mm256_setzero_pd(); B])
    }

    #[inline(always)]
    unsafe fn add_product<T: StorageScalar>(
        self,
        block: *const [[T; B]; B],
        x: *const f64,
        origin: Option<Origin>,
    ) -> Self {
        let mut x = load_vector::<B>(x);
        if let Some(origin) = origin {
            x = _mm256_fnmadd_pd(load_vector::<B>(origin.mask.as_ptr()), load_vector::<B>(origin.values), x);
        }
        self.add_register_product(block, x)
    }

    #[inline(always)]
    unsafe fn add_unpadded_product<T: StorageScalar>(self, block: *const [[T; B]; B], x: *const f64) -> Self {
        let x = if B == 3 { _mm256_maskload_pd(x, _mm256_setr_epi64x(-1, -1, -1, 0)) } else { load_vector::<B>(x) };
        self.add_register_product(block, x)
    }

    #[inline(always)]
    unsafe fn store_sum(self, output: *mut f64) {
        let sum = self.reduce_rows();
        _mm_storeu_pd(output, _mm256_castpd256_pd128(sum));
        match B {
            3 => _mm_store_sd(output.add(2), _mm256_extractf128_pd::<1>(sum)),
            4 => _mm_storeu_pd(output.add(2), _mm256_extractf128_pd::<1>(sum)),
            _ => {}
        }
    }

    #[inline(always)]
    unsafe fn store_padded_sum(self, output: *mut f64) {
        if B == 2 { self.store_sum(output) } else { _mm256_storeu_pd(output, self.reduce_rows()) }
    }

    #[inline(always)]
    unsafe fn subtract_sum_from(self, output: *mut f64) {
        if B == 2 {
            _mm_storeu_pd(output, _mm_sub_pd(_mm_loadu_pd(output), _mm256_castpd256_pd128(self.reduce_rows())));
        } else {
            _mm256_storeu_pd(output, _mm256_sub_pd(_mm256_loadu_pd(output), self.reduce_rows()));
        }
    }
}

/// For block sizes 5 to 8: both halves of a block row are added into one register.
#[derive(Clone, Copy)]
pub struct WideAvx2Accumulator<const B: usize>([__m256d; B]);

impl<const B: usize> WideAvx2Accumulator<B> {
    #[inline(always)]
    unsafe fn reduce_rows(self) -> [f64; B] {
        let get_row = |index: usize| if index < B { self.0[index] } else { _mm256_setzero_pd() };
        let halves = [
            Avx2Accumulator([get_row(0), get_row(1), get_row(2), get_row(3)]).reduce_rows(),
            Avx2Accumulator([get_row(4), get_row(5), get_row(6), get_row(7)]).reduce_rows(),
        ];
        *halves.as_ptr().cast()
    }
}

impl<const B: usize> BlockAccumulator<B> for WideAvx2Accumulator<B> {
    type Row = [f64; B];

    #[inline(always)]
    unsafe fn new() -> Self {
        Self([_mm256_setzero_pd(); B])
    }

    #[inline(always)]
    unsafe fn add_product<T: StorageScalar>(
        mut self,
        block: *const [[T; B]; B],
        x: *const f64,
        origin: Option<Origin>,
    ) -> Self {
        // The masked lanes of `x` are zero, which cancels the block's entries that are read from its next row.
        let mask = _mm256_cmpgt_epi64(_mm256_set1_epi64x(B as i64), _mm256_setr_epi64x(4, 5, 6, 7));
        let (mut left, mut right) = (_mm256_loadu_pd(x), _mm256_maskload_pd(x.add(4), mask));
        if let Some(origin) = origin {
            let (factors, values) = (origin.mask.as_ptr(), origin.values);
            left = _mm256_fnmadd_pd(_mm256_loadu_pd(factors), _mm256_loadu_pd(values), left);
            right = _mm256_fnmadd_pd(_mm256_loadu_pd(factors.add(4)), _mm256_maskload_pd(values.add(4), mask), right);
        }
        for (row, sum) in self.0.iter_mut().enumerate() {
            let entries = block.cast::<T>().add(row * B);
            *sum = _mm256_fmadd_pd(
                load_four_values(entries.add(4)),
                right,
                _mm256_fmadd_pd(load_four_values(entries), left, *sum),
            );
        }
        self
    }

    #[inline(always)]
    unsafe fn store_sum(self, output: *mut f64) {
        self.reduce_rows().store_sum(output);
    }

    #[inline(always)]
    unsafe fn subtract_sum_from(self, output: *mut f64) {
        self.reduce_rows().subtract_sum_from(output);
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    /// `x` ends at an inaccessible page, so a read past its end is a segmentation fault.
    fn check_unpadded_load<S: BlockAccumulator<B>, const B: usize>() {
        const PAGE_SIZE: usize = 4096;
        let blocks: [[[f64; B]; B]; 2] = [std::array::from_fn(|row| [1.0 / (row + 3) as f64; B]); 2];
        let padded_x: [f64; 9] = std::array::from_fn(|index| 0.1 * (index + 1) as f64);
        let pages = memmap2::MmapOptions::new().len(2 * PAGE_SIZE).map_anon().map(memmap2::MmapRaw::from).unwrap();
        let (mut actual, mut expected) = ([0.0; B], [0.0; B]);
        // SAFETY: the caller checked the instruction set; `x` lies in the first page, and a spare block pads the first.
        unsafe {
            let guard_page = pages.as_mut_ptr().add(PAGE_SIZE);
            assert_eq!(libc::mprotect(guard_page.cast(), PAGE_SIZE, libc::PROT_NONE), 0);
            let x = std::hint::black_box(guard_page.cast::<f64>().sub(B));
            x.copy_from(padded_x.as_ptr(), B);
            S::new().add_unpadded_product(blocks.as_ptr(), std::hint::black_box(x)).store_sum(actual.as_mut_ptr());
            S::new().add_product(blocks.as_ptr(), padded_x.as_ptr(), None).store_sum(expected.as_mut_ptr());
        }
        assert_eq!(actual, expected, "block size {B}");
    }

    #[test]
    fn reads_nothing_past_unpadded_vector() {
        check_unpadded_load::<[f64; 3], 3>();
        if Avx2::is_available() {
            check_unpadded_load::<Avx2Accumulator<2>, 2>();
            check_unpadded_load::<Avx2Accumulator<3>, 3>();
            check_unpadded_load::<Avx2Accumulator<4>, 4>();
            check_unpadded_load::<WideAvx2Accumulator<5>, 5>();
            check_unpadded_load::<WideAvx2Accumulator<7>, 7>();
        }
    }
}
