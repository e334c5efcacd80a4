//! Detects the block size of a matrix from its pattern.
//!
//! The fill ratio of the blocks is no criterion: a Jacobian without stored zeros fills as little as a third of its
//! blocks, and a scalar stencil in 2 x 2 blocks fills half. The criterion is alignment: if the block boundaries of true
//! cells are shifted, the block count grows.

use std::convert::Infallible;
use std::ops::Range;

use rayon::prelude::*;

use super::MAX_BLOCK_SIZE;
use super::assemble::PatternRows;
use super::entries::{BLOCK_SIZE_LCM, Entries, compute_stripe_height};

/// The number of evenly spaced row windows that are sampled.
const WINDOW_COUNT: usize = 4;
/// Minimum ratio of the block count with shifted boundaries to the aligned block count.
const MIN_SHIFT_RATIO: f64 = 1.15;
/// With fewer cells, that ratio can occur by chance.
const MIN_CELL_COUNT: usize = 16;
/// Minimum fraction of inter-cell entries that lie off their block's diagonal. Short grid lines of a scalar problem are
/// also sensitive to alignment, but are coupled only by diagonal blocks.
const MIN_OFF_DIAGONAL_FRACTION: f64 = 1.0 / 3.0;
/// Minimum fraction of inter-cell blocks that share one non-zero position, as a Jacobian's pressure entry does.
const MIN_COMMON_FRACTION: f64 = 2.0 / 3.0;

/// Returns the largest block size that is consistent with the pattern, or 1.
pub(crate) fn find_block_size(entries: &Entries) -> usize {
    let height = compute_stripe_height(entries.unknown_count);
    let build_rows = |rows: Range<usize>| {
        Ok::<_, Infallible>(PatternRows::from_stripe::<1>(&entries.stripes[rows.start / height], rows))
    };
    let Ok(block_size) = find_block_size_from_rows(entries.unknown_count, build_rows);
    block_size
}

/// As [`find_block_size`], where `build_rows` returns the scalar pattern of a range of rows within one stripe.
pub(crate) fn find_block_size_from_rows<E: Send>(
    unknown_count: usize,
    build_rows: impl Fn(Range<usize>) -> Result<PatternRows, E> + Sync,
) -> Result<usize, E> {
    let height = compute_stripe_height(unknown_count);
    let stripe_count = unknown_count.div_ceil(height);
    let stride = stripe_count.div_ceil(WINDOW_COUNT);
    let windows = (stride / 2..stripe_count).into_par_iter().step_by(stride).map(|stripe_index| {
        let first_row = stripe_index * height;
        Ok(Window { first_row, rows: build_rows(first_row..unknown_count.min(first_row + BLOCK_SIZE_LCM))? })
    });
    let windows: Vec<_> = windows.collect::<Vec<_>>().into_iter().collect::<Result<_, E>>()?;
    let is_consistent =
        |&block_size: &usize| unknown_count.is_multiple_of(block_size) && has_block_structure(&windows, block_size);
    Ok((2..MAX_BLOCK_SIZE + 1).into_par_iter().find_last(is_consistent).unwrap_or(1))
}

fn has_block_structure(windows: &[Window], block_size: usize) -> bool {
    let sum_windows = |count: &dyn Fn(&Window) -> usize| windows.iter().map(count).sum::<usize>();
    let count_blocks = |shift| sum_windows(&|window| window.count_blocks(block_size, shift));
    let aligned_count = count_blocks(0);
    if aligned_count * block_size * block_size == sum_windows(&|window| window.rows.columns.len()) {
        return true;
    }
    // Smaller cells, if there are any, divide this size, so only such shifts can match the aligned count.
    let mut shifts = (1..block_size).filter(|&shift| block_size.is_multiple_of(shift));
    let cell_count = sum_windows(&Window::row_count) / block_size;
    cell_count >= MIN_CELL_COUNT
        && shifts.all(|shift| count_blocks(shift) as f64 >= MIN_SHIFT_RATIO * aligned_count as f64)
        && has_jacobian_coupling(windows, block_size, aligned_count - cell_count)
}

fn has_jacobian_coupling(windows: &[Window], block_size: usize, inter_cell_block_count: usize) -> bool {
    let mut histogram = vec![0_usize; block_size * block_size];
    for (row, column) in windows.iter().flat_map(Window::iter_positions) {
        histogram[row % block_size * block_size + column % block_size] +=
            usize::from(row / block_size != column / block_size);
    }
    let entry_count: usize = histogram.iter().sum();
    let diagonal_count: usize = histogram.iter().step_by(block_size + 1).sum();
    (entry_count - diagonal_count) as f64 >= MIN_OFF_DIAGONAL_FRACTION * entry_count as f64
        && histogram.iter().any(|&count| count as f64 >= MIN_COMMON_FRACTION * inter_cell_block_count as f64)
}

/// The scalar pattern of consecutive rows that are whole cells.
struct Window {
    first_row: usize,
    rows: PatternRows,
}

impl Window {
    fn row_count(&self) -> usize {
        self.rows.offsets.len() - 1
    }

    fn get_columns(&self, first: usize, end: usize) -> &[u32] {
        &self.rows.columns[self.rows.offsets[first]..self.rows.offsets[end]]
    }

    /// The block count if cells began `shift` rows and columns earlier.
    fn count_blocks(&self, block_size: usize, shift: usize) -> usize {
        let mut block_columns = Vec::new();
        let count_in_block_row = |start: usize| {
            let columns =
                self.get_columns(start.saturating_sub(shift), (start + block_size - shift).min(self.row_count()));
            block_columns.clear();
            block_columns.extend(columns.iter().map(|&column| (column as usize + shift) / block_size));
            block_columns.dedup();
            block_columns.sort_unstable();
            block_columns.dedup();
            block_columns.len()
        };
        (0..self.row_count() + shift).step_by(block_size).map(count_in_block_row).sum()
    }

    fn iter_positions(&self) -> impl Iterator<Item = (usize, usize)> {
        (0..self.row_count()).flat_map(move |offset| {
            self.get_columns(offset, offset + 1).iter().map(move |&column| (self.first_row + offset, column as usize))
        })
    }
}
