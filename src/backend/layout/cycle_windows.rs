//! Splits the matrices of the multigrid cycle into the windows of the CPU's sliced ELLPACK format.

use std::ops::Range;

use crate::amg::{MatrixRows, MultigridPlan};

/// The rows in a slice.
pub const LANE_COUNT: usize = 8;
/// A matrix with fewer entries is one window, and so runs on one thread.
const ENTRIES_PER_WINDOW: usize = 4096;

/// Yields each window's matrix and rows. Only a matrix's last window can have a partial slice.
pub fn iter_windows(plan: &MultigridPlan) -> impl Iterator<Item = (MatrixRows, Range<usize>)> {
    plan.cycle_steps.iter().flat_map(|step| {
        let length = plan.estimate_row_count(ENTRIES_PER_WINDOW, step.matrix).next_multiple_of(LANE_COUNT);
        let row_count = step.matrix.count as usize;
        (0..row_count).step_by(length).map(move |first_row| (step.matrix, first_row..row_count.min(first_row + length)))
    })
}

/// An upper bound on the entries of all slices, with padding. A slice is no longer than any row of the next.
pub(super) fn estimate_padded_entries(plan: &MultigridPlan) -> usize {
    let estimate_window = |(matrix, rows): (MatrixRows, Range<usize>)| {
        let lengths = rows.map(|row| plan.get_row_range(matrix, row).len());
        lengths.clone().sum::<usize>() + 2 * LANE_COUNT * lengths.fold(0, usize::max)
    };
    iter_windows(plan).map(estimate_window).sum()
}
