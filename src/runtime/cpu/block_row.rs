//! Arithmetic on whole blocks, with each block row in one register where the instruction set allows it.

// Every function has the safety contract of `BlockRow`.
#![allow(unsafe_op_in_unsafe_fn)]

use super::storage_scalar::StorageScalar;

/// One row of a block. No method reads or writes outside its arguments.
///
/// # Safety
/// For every method: the processor has the implementation's instruction set.
pub trait BlockRow<const B: usize>: Copy {
    unsafe fn from_scalar(value: f64) -> Self;

    unsafe fn from_array(values: &[f64; B]) -> Self;

    unsafe fn to_array(self) -> [f64; B];

    /// `self + a b`, entry by entry.
    unsafe fn add_product(self, a: Self, b: Self) -> Self;

    /// `self - a b`, entry by entry.
    unsafe fn subtract_product(self, a: Self, b: Self) -> Self;

    /// Zeroes each entry whose magnitude is at most that of `tolerance` times the entry of `reference`.
    unsafe fn zero_small_entries(self, reference: Self, tolerance: f64) -> Self;

    /// Rounds as [`StorageScalar::from_f64`] does.
    unsafe fn store_row<T: StorageScalar>(self, output: &mut [T; B]);

    #[inline(always)]
    unsafe fn load_block(block: &[[f64; B]; B]) -> [Self; B] {
        let mut rows = [Self::from_scalar(0.0); B];
        for (row, values) in rows.iter_mut().zip(block) {
            *row = Self::from_array(values);
        }
        rows
    }

    #[inline(always)]
    unsafe fn store_block<T: StorageScalar>(rows: [Self; B], output: &mut [[T; B]; B]) {
        for (row, output) in rows.into_iter().zip(output) {
            row.store_row(output);
        }
    }

    /// `a b`
    #[inline(always)]
    unsafe fn multiply_blocks(a: &[[f64; B]; B], b: [Self; B]) -> [Self; B] {
        let mut product = [Self::from_scalar(0.0); B];
        for (row, factors) in product.iter_mut().zip(a) {
            for (&factor, term) in factors.iter().zip(b) {
                *row = row.add_product(Self::from_scalar(factor), term);
            }
        }
        product
    }

    /// `target -= a b`
    #[inline(always)]
    unsafe fn subtract_block_product(target: &mut [Self; B], a: &[[f64; B]; B], b: [Self; B]) {
        for (row, factors) in target.iter_mut().zip(a) {
            for (&factor, term) in factors.iter().zip(b) {
                *row = row.subtract_product(Self::from_scalar(factor), term);
            }
        }
    }
}

impl<const B: usize> BlockRow<B> for [f64; B] {
    #[inline(always)]
    unsafe fn from_scalar(value: f64) -> Self {
        [value; B]
    }

    #[inline(always)]
    unsafe fn from_array(values: &[f64; B]) -> Self {
        *values
    }

    #[inline(always)]
    unsafe fn to_array(self) -> [f64; B] {
        self
    }

    #[inline(always)]
    unsafe fn add_product(mut self, a: Self, b: Self) -> Self {
        for index in 0..B {
            self[index] += a[index] * b[index];
        }
        self
    }

    #[inline(always)]
    unsafe fn subtract_product(mut self, a: Self, b: Self) -> Self {
        for index in 0..B {
            self[index] -= a[index] * b[index];
        }
        self
    }

    #[inline(always)]
    unsafe fn zero_small_entries(mut self, reference: Self, tolerance: f64) -> Self {
        for index in 0..B {
            self[index] = if self[index].abs() <= tolerance * reference[index].abs() { 0.0 } else { self[index] };
        }
        self
    }

    #[inline(always)]
    unsafe fn store_row<T: StorageScalar>(self, output: &mut [T; B]) {
        for index in 0..B {
            output[index] = T::from_f64(self[index]);
        }
    }
}
