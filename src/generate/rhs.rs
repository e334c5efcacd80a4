//! A right-hand side for a matrix that comes without one.

use rayon::prelude::*;

use super::noise::{Noise, compute_quantile};
use crate::distributed::RowDistribution;
use crate::distributed::cluster::Cluster;
use crate::matrix::BlockRows;

const CELLS_PER_SOURCE: usize = 500;
/// The imbalance of an ordinary cell, compared with that of a source.
const BACKGROUND_STRENGTH: f64 = 0.1;
const MAX_SCALE_RATIO: f64 = 1e3;

/// A right-hand side that is as hard as a Newton residual: scattered sources and sinks over a slowly varying
/// net depletion. Both excite the smooth pressure modes, which `A * random` all but misses. It is never zero.
///
/// Each entry is proportional to its row's scale, so the units of the equations do not matter.
pub fn seeded_rhs(matrix: &BlockRows, seed: u64) -> Vec<f64> {
    generate_distributed_rhs(None, matrix, seed)
}

/// As [`seeded_rhs`], for a matrix whose rows are distributed over the ranks of `cluster`.
pub fn generate_distributed_rhs(cluster: Option<&Cluster>, matrix: &BlockRows, seed: u64) -> Vec<f64> {
    let (cell_count, size) = (matrix.block_row_count(), matrix.block_size());
    let [sources, background] = ["sources", "background"].map(|name| Noise::new(seed, name));
    let wavelength = (cell_count as f64 / 8.0).max(1.0);
    let mut rhs = vec![0.0; matrix.unknown_count()];
    let stored_rows = matrix.stored_rows();
    rhs[stored_rows.start * size..].par_chunks_mut(size).zip(stored_rows).with_min_len(1 << 12).for_each(
        |(entries, cell)| {
            for (equation, entry) in entries.iter_mut().enumerate() {
                *entry = compute_row_scale(matrix, cell, equation);
            }
        },
    );
    RowDistribution::all_gather_rows(cluster, &mut rhs);
    (0..size).for_each(|equation| replace_outlier_scales(&mut rhs[equation..], size));
    rhs.par_chunks_mut(size).enumerate().with_min_len(1 << 12).for_each(|(cell, entries)| {
        let mut strength = BACKGROUND_STRENGTH * (1.0 + background.sample_smooth([cell, 0, 0], [wavelength, 1.0, 1.0]));
        if sources.derive_stream(cell).sample_index(0, CELLS_PER_SOURCE) == 0 {
            strength += sources.derive_stream(cell).sample_uniform(1, -1.0, 1.0);
        }
        entries.iter_mut().for_each(|entry| *entry *= strength);
    });
    if rhs.iter().all(|&entry| entry == 0.0) {
        rhs.fill(1.0);
    }
    rhs
}

/// Among every `stride`-th scale, replaces those above [`MAX_SCALE_RATIO`] times the median by the median.
///
/// Such rows, typically boundary conditions, would dominate `|b|`, and a relative residual would ignore all others.
fn replace_outlier_scales(scales: &mut [f64], stride: usize) {
    let positive: Vec<f64> = scales.iter().step_by(stride).copied().filter(|&scale| scale > 0.0).collect();
    let median = compute_quantile(&positive, 0.5);
    scales
        .iter_mut()
        .step_by(stride)
        .filter(|scale| **scale > MAX_SCALE_RATIO * median)
        .for_each(|scale| *scale = median);
}

/// The smallest of a row's maximum magnitudes by unknown, which in a simulator's units is that of pressure.
/// The largest entries would put most of the norm into a few cells, and make the system easier.
fn compute_row_scale(matrix: &BlockRows, cell: usize, equation: usize) -> f64 {
    let size = matrix.block_size();
    let find_max_magnitude = |unknown: usize| {
        let entries =
            matrix.pattern().row_range(cell).map(|position| matrix.get_block(position)[equation * size + unknown]);
        entries.fold(0.0, |max_magnitude, entry| entry.abs().max(max_magnitude))
    };
    (0..size).map(find_max_magnitude).filter(|&scale| scale > 0.0).reduce(f64::min).unwrap_or(0.0)
}
