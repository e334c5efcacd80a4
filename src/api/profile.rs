//! Sums a profile's launches by operation, with the bytes that each needs to move.

use std::collections::BTreeMap;
use std::time::Duration;

use super::Analysis;
use crate::backend::{Operation, OperationCost};
use crate::matrix::BlockRows;

pub fn summarise_launches(
    analysis: &Analysis,
    matrix: &BlockRows,
    launches: &[(Operation, Duration)],
) -> Vec<OperationCost> {
    let (layout, hierarchy) = (&analysis.setup.layout, analysis.setup.hierarchy.as_deref());
    // A rank's own blocks are assumed to have the same share of zeros as the rows that it loaded.
    let zero_count =
        (compute_off_diagonal_zero_share(matrix) * (layout.block_count * layout.block_size.pow(2)) as f64).round();
    let mut totals = BTreeMap::<_, (usize, Duration)>::new();
    for call in launches.chunk_by(|launch, next| launch.0 == next.0 && launch.0.is_compound()) {
        let (calls, time) = totals.entry(call[0].0).or_default();
        *calls += 1;
        *time += call.iter().map(|launch| launch.1).sum();
    }
    let costs = totals.into_iter().map(|(operation, (calls, time))| {
        let bytes =
            layout.count_operation_bytes(operation, hierarchy, analysis.get_storage_precision(), zero_count as usize);
        OperationCost { operation, call_count: calls, time, bytes: calls as u64 * bytes }
    });
    costs.collect()
}

/// The zeros in off-diagonal blocks, as a share of all stored values.
fn compute_off_diagonal_zero_share(matrix: &BlockRows) -> f64 {
    let count_zeros = |values: &[f64]| values.iter().filter(|&&value| value == 0.0).count();
    let diagonals = matrix.stored_rows().map(|row| matrix.get_block(matrix.pattern().find_diagonal(row)));
    (count_zeros(matrix.values()) - diagonals.map(count_zeros).sum::<usize>()) as f64
        / matrix.values().len().max(1) as f64
}
