//! Row scaling that makes the pressure equations conservative: the flux out of one cell equals that into its neighbour.
//!
//! Restriction sums equations. The fluxes between them must cancel for the coarse matrix to be a pressure matrix.

use std::collections::VecDeque;

use rayon::prelude::*;

use crate::matrix::Pattern;
use crate::matrix::transposition::find_transposed_blocks;
use crate::runtime::PoolVec;
use crate::runtime::cpu::prefetch::Prefetch;
use crate::runtime::parallel::{ROWS_PER_TASK, allocate_zeros, fill_rows, map_elements, map_indices, par_iter_ranges};

/// Edges are bucketed by the binary exponent of their strength; those below `2^-BUCKET_COUNT` are ignored.
const BUCKET_COUNT: usize = 40;
/// Keeps the scaled equations within the range of `f32`.
const MAX_SCALE: f32 = 1e12;
/// Scaling must reduce the imbalance by this much: symmetrising a nearly conservative convective matrix harms it.
const MIN_IMBALANCE_REDUCTION: f64 = 0.01;

/// Returns a scale for each row of a scalar matrix with a positive diagonal; `None` if scaling does not help.
pub fn compute_row_scales(pattern: &Pattern, values: &[f64]) -> Option<PoolVec<f32>> {
    let diagonal = map_indices(pattern.block_row_count(), ROWS_PER_TASK, |row| values[pattern.find_diagonal(row)]);
    let transposed_values =
        map_elements(&find_transposed_blocks(pattern), |block| *values.get(block as usize).unwrap_or(&0.0));
    let matrix = PressureMatrix { pattern, diagonal, values, transposed_values };
    let max_imbalance = matrix.compute_imbalance(|_| 1.0) - MIN_IMBALANCE_REDUCTION;
    (max_imbalance > 0.0)
        .then(|| matrix.compute_symmetrising_scales())
        .filter(|scales| matrix.compute_imbalance(|row| scales[row]) < max_imbalance)
}

struct PressureMatrix<'a> {
    pattern: &'a Pattern,
    diagonal: PoolVec<f64>,
    values: &'a [f64],
    /// The values of the transposed matrix on `pattern`.
    transposed_values: PoolVec<f64>,
}

impl PressureMatrix<'_> {
    /// Yields `(j, a_ij, a_ji)` for each entry of row `i`.
    fn iter_entries(&self, i: usize) -> impl Iterator<Item = (usize, f64, f64)> {
        let entries = self.pattern.row_range(i).zip(self.pattern.row_columns(i));
        entries.map(|(index, &j)| (j as usize, self.values[index], self.transposed_values[index]))
    }

    /// Symmetrises the matrix along a maximum spanning forest, found by Prim's algorithm with a bucket queue.
    fn compute_symmetrising_scales(&self) -> PoolVec<f32> {
        let Self { pattern, diagonal, .. } = self;
        // Only the traversal is serial, and it reads nothing but these buckets and ratios.
        let edges = fill_rows(pattern.row_offsets(), |i, edges: &mut [(u8, f32)]| {
            for (edge, (j, a_ij, a_ji)) in edges.iter_mut().zip(self.iter_entries(i)) {
                let (strength, ratio) = ((-a_ij / diagonal[i]).min(-a_ji / diagonal[j]), (a_ij / a_ji) as f32);
                let bucket = libm::ilogb(strength).saturating_neg().clamp(0, BUCKET_COUNT as i32) as u8;
                *edge = (if a_ij < 0.0 && a_ji < 0.0 && !ratio.is_nan() { bucket } else { BUCKET_COUNT as u8 }, ratio);
            }
        });
        let mut scales = allocate_zeros::<f32>(diagonal.len());
        // A row is queued again whenever a stronger edge reaches it.
        let mut best_buckets = PoolVec::from_value(BUCKET_COUNT as u8, scales.len());
        let mut buckets: [VecDeque<(u32, f32)>; BUCKET_COUNT] = std::array::from_fn(|_| VecDeque::new());
        for root in 0..scales.len() {
            let mut next = (scales[root] == 0.0).then_some((root as u32, 1.0));
            while let Some((row, scale)) = next {
                let i = row as usize;
                if scales[i] == 0.0 {
                    (scales[i], best_buckets[i]) = (scale, 0);
                    for (&j, &(bucket, ratio)) in pattern.row_columns(i).iter().zip(&edges[pattern.row_range(i)]) {
                        if bucket < best_buckets[j as usize] {
                            best_buckets[j as usize] = bucket;
                            Prefetch::ENABLED.fetch_ends(&edges[pattern.row_range(j as usize)]);
                            Prefetch::ENABLED.fetch_ends(pattern.row_columns(j as usize));
                            buckets[usize::from(bucket)]
                                .push_back((j, (scale * ratio).clamp(1.0 / MAX_SCALE, MAX_SCALE)));
                        }
                    }
                }
                next = buckets.iter_mut().find_map(VecDeque::pop_front);
            }
        }
        scales
    }

    /// The mean of `|row sum - column sum| / diagonal` after scaling, with each term capped at 1.
    fn compute_imbalance(&self, get_scale: impl Fn(usize) -> f32 + Sync) -> f64 {
        let compute_term = |i: usize| {
            let differences =
                self.iter_entries(i).map(|(j, a_ij, a_ji)| a_ij - f64::from(get_scale(j) / get_scale(i)) * a_ji);
            (differences.sum::<f64>() / self.diagonal[i]).abs().min(1.0)
        };
        // The ranges are fixed, so that the sum does not depend on the thread count.
        let ranges = par_iter_ranges(self.diagonal.len(), ROWS_PER_TASK);
        let sums: Vec<f64> = ranges.map(|rows| rows.map(compute_term).sum()).collect();
        sums.iter().sum::<f64>() / self.diagonal.len() as f64
    }
}
