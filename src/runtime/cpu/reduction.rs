//! Parallel sums in a fixed order, so that results do not depend on the thread count.

use std::ops::Range;

use super::memory::{Allocator, Array};
use super::runner::{CHUNK_LENGTH, Runner};
use super::simd::Isa;
use crate::error::Error;

/// The partial results of `N` simultaneous sums, one set for each chunk.
pub struct Reduction<const N: usize> {
    partial_sums: Array<[f64; N]>,
}

impl<const N: usize> Reduction<N> {
    pub fn new(max_count: usize, allocator: &mut Allocator) -> Result<Self, Error> {
        Ok(Self { partial_sums: allocator.allocate_zeroed(max_count.div_ceil(CHUNK_LENGTH))? })
    }

    /// Sums what `kernel` returns for the chunks of `0..count`. Panics if `count` exceeds `max_count`.
    pub fn sum_chunks<I: Isa, Label>(
        &mut self,
        runner: &mut Runner<I, Label>,
        label: Label,
        count: usize,
        kernel: impl Fn(Range<usize>) -> [f64; N] + Sync,
    ) -> [f64; N] {
        runner.run_chunks(
            label,
            count,
            #[inline(always)]
            |chunk| {
                let index = chunk.start / CHUNK_LENGTH;
                let sums = kernel(chunk);
                // SAFETY: each chunk has its own index, which `get_mut` checks, and `self` is borrowed exclusively.
                unsafe { self.partial_sums.get_mut(index..index + 1)[0] = sums };
            },
        );
        let partial_sums = &self.partial_sums.as_mut_slice()[..count.div_ceil(CHUNK_LENGTH)];
        partial_sums.iter().fold([0.0; N], |total, sums| std::array::from_fn(|index| total[index] + sums[index]))
    }
}
