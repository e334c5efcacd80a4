//! Rows that fix one unknown, such as Dirichlet conditions, and that dominate the right-hand side.
//!
//! Solving those rows alone would meet a tolerance relative to `|b|`. So they are solved directly, and the other rows
//! are judged against the residual that remains.

use super::scaling::compute_max_norm;
use super::vector_scan::{ScannedVector, sum_squares};
use crate::distributed::{Ranks, RowDistribution};
use crate::matrix::BlockRows;
use crate::matrix::dense::flush_cancellation;

/// A row is decoupled if its other entries sum to at most this share of its largest, as with a penalty term.
const MAX_COUPLING: f64 = 1e-2;
/// Rows that are sampled in proportion to their share of `|b|^2`, so that an ordinary solve need not scan the matrix.
const SAMPLE_COUNT: usize = 16;
/// The elimination is applied if it leaves less than this share of `|b|`.
const MAX_REMAINING_SHARE: f64 = 0.1;

/// The solution is `fixed_values + d`, where `A d = remaining_rhs`.
pub struct ReducedSystem {
    pub fixed_values: Vec<f64>,
    pub remaining_rhs: Vec<f64>,
}

/// `None` unless decoupled rows hold most of `|rhs|`. Collective.
pub fn eliminate_decoupled_rows(
    matrix: &BlockRows,
    scanned_rhs: &ScannedVector,
    ranks: &Ranks,
) -> Option<ReducedSystem> {
    let rhs = scanned_rhs.values;
    let local_rows = RowDistribution::from_cluster(ranks.cluster()).get_scalar_rows(rhs.len());
    let is_decoupled = |row: &usize| local_rows.contains(row) && find_fixed_unknown(matrix, *row).is_some();
    let mut decoupled_count = [scanned_rhs.sample_indices(SAMPLE_COUNT).filter(is_decoupled).count() as f64];
    ranks.all_reduce_sum(&mut decoupled_count);
    if 2.0 * decoupled_count[0] < SAMPLE_COUNT as f64 {
        return None;
    }
    let mut fixed_values = vec![0.0; rhs.len()];
    for row in local_rows {
        if let Some((column, pivot)) = find_fixed_unknown(matrix, row) {
            fixed_values[column] = rhs[row] / pivot;
        }
    }
    ranks.all_reduce_sum(&mut fixed_values);
    let mut remaining_rhs = compute_residual(matrix, rhs, &fixed_values, ranks);
    remaining_rhs.iter_mut().zip(rhs).for_each(|(residual, &entry)| *residual = flush_cancellation(*residual, entry));
    let is_reduced = compute_norm(&remaining_rhs) < MAX_REMAINING_SHARE * compute_norm(rhs);
    is_reduced.then_some(ReducedSystem { fixed_values, remaining_rhs })
}

/// `rhs - A x` on the host. Collective.
pub fn compute_residual(matrix: &BlockRows, rhs: &[f64], x: &[f64], ranks: &Ranks) -> Vec<f64> {
    let mut residual = vec![0.0; rhs.len()];
    for row in RowDistribution::from_cluster(ranks.cluster()).get_scalar_rows(rhs.len()) {
        residual[row] = rhs[row] - iter_row(matrix, row).map(|(column, value)| value * x[column]).sum::<f64>();
    }
    RowDistribution::all_gather_rows(ranks.cluster(), &mut residual);
    residual
}

/// The Euclidean norm, without overflow in the squares.
pub fn compute_norm(vector: &[f64]) -> f64 {
    let scale = compute_max_norm(vector).max(f64::MIN_POSITIVE);
    scale * sum_squares(vector, 1.0 / scale).sqrt()
}

/// The column and the value of each entry of a scalar row.
fn iter_row(matrix: &BlockRows, row: usize) -> impl Iterator<Item = (usize, f64)> {
    let (pattern, size) = (matrix.pattern(), matrix.block_size());
    pattern.row_range(row / size).zip(pattern.row_columns(row / size)).flat_map(move |(block, &cell)| {
        (cell as usize * size..).zip(matrix.get_block(block)[row % size * size..][..size].iter().copied())
    })
}

/// The column and the value of a decoupled row's dominant entry.
fn find_fixed_unknown(matrix: &BlockRows, row: usize) -> Option<(usize, f64)> {
    let (column, pivot) = iter_row(matrix, row).max_by(|a, b| a.1.abs().total_cmp(&b.1.abs()))?;
    let coupling: f64 = iter_row(matrix, row).filter(|entry| entry.0 != column).map(|entry| entry.1.abs()).sum();
    (pivot != 0.0 && coupling <= MAX_COUPLING * pivot.abs()).then_some((column, pivot))
}
