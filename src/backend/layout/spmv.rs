//! The layout of the SpMV's off-diagonal blocks: sliced ELLPACK, with several lanes for a long row such as a well's.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use rayon::prelude::*;

use super::permutation::RowPermutation;
use crate::matrix::Pattern;
use crate::runtime::PoolVec;
use crate::runtime::cpu::prefetch::Prefetch;
use crate::runtime::parallel::{
    ELEMENTS_PER_TASK, allocate_zeros, filter_indices, map_indices, split_segments, sum_lengths,
};

/// A row with more off-diagonal blocks is split across lanes.
const MAX_SHORT_ROW_LENGTH: usize = 12;
const LANES_PER_SEGMENT: usize = 1024;
/// In rows, which are scattered in the pattern.
const PREFETCH_DISTANCE: usize = 12;
/// Marks, in place of a length, the lane of a row that is split across other lanes.
const LONG_ROW: u32 = u32::MAX;

/// The parameters of the layout that depend on the device.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SpmvShape {
    /// The number of lanes whose blocks are interleaved; a power of two.
    pub slice_height: usize,
    /// With 1, no row is split.
    pub lanes_per_long_row: usize,
}

impl SpmvShape {
    /// Plain block CSR.
    pub const CSR: Self = Self { slice_height: 1, lanes_per_long_row: 1 };
}

/// A lane is a list of blocks that one work-item sums. The first lanes are the rows, in permuted order; a long row's
/// is empty. The long rows' lanes follow from `first_long_lane` on.
#[derive(Debug)]
pub struct SpmvLayout {
    pub shape: SpmvShape,
    /// The block count of each lane, or [`LONG_ROW`].
    pub lane_lengths: PoolVec<u32>,
    /// With slice height `h`, block `k` of lane `l` has the index `(slice_offsets[l / h] + k) * h + l % h`.
    pub slice_offsets: PoolVec<u32>,
    /// Each block's permuted column index.
    pub column_indices: PoolVec<u32>,
    /// Each block's index in the input matrix.
    pub source_indices: PoolVec<u32>,
    /// The index in the input matrix of each permuted row's diagonal block.
    pub diagonal_indices: PoolVec<u32>,
    pub first_long_lane: usize,
    /// Permuted indices.
    pub long_rows: PoolVec<u32>,
}

impl SpmvLayout {
    pub fn new(pattern: &Pattern, permutation: &RowPermutation, shape: SpmvShape) -> Self {
        let (slice_height, lanes_per_long_row) = (shape.slice_height, shape.lanes_per_long_row);
        let count_off_diagonals = |cell: u32| pattern.row_range(cell as usize).len() - 1;
        let is_long = |cell: u32| lanes_per_long_row > 1 && count_off_diagonals(cell) > MAX_SHORT_ROW_LENGTH;
        let owned_cells = permutation.get_owned_cells();
        let first_long_lane = owned_cells.len().next_multiple_of(slice_height);
        let mut lane_lengths = map_indices(first_long_lane, ELEMENTS_PER_TASK, |row| match owned_cells.get(row) {
            Some(&cell) if is_long(cell) => LONG_ROW,
            cell => cell.map_or(0, |&cell| count_off_diagonals(cell) as u32),
        });
        let long_rows = filter_indices(owned_cells.len(), |row| lane_lengths[row] == LONG_ROW);
        for &row in &long_rows {
            let block_count = count_off_diagonals(owned_cells[row as usize]);
            let count_lane_blocks = |lane: usize| (lane..block_count).step_by(lanes_per_long_row).len() as u32;
            lane_lengths.extend((0..lanes_per_long_row).map(count_lane_blocks));
        }
        let count_stored_blocks = |length: u32| if length == LONG_ROW { 0 } else { length };
        let slice_offsets = sum_lengths(lane_lengths.len().div_ceil(slice_height), |slice| {
            let lengths = lane_lengths[slice * slice_height..].iter().take(slice_height);
            lengths.fold(0, |width, &length| width.max(count_stored_blocks(length)))
        });

        let segment_offsets: Vec<usize> = (0..=lane_lengths.len().div_ceil(LANES_PER_SEGMENT))
            .map(|segment| (segment * LANES_PER_SEGMENT / slice_height).min(slice_offsets.len() - 1))
            .map(|first_slice| slice_offsets[first_slice] as usize * slice_height)
            .collect();
        let mut column_indices = allocate_zeros(segment_offsets[segment_offsets.len() - 1]);
        let (mut source_indices, mut diagonal_indices) =
            (allocate_zeros(column_indices.len()), allocate_zeros(owned_cells.len()));
        let shared_diagonals = AtomicU32::from_mut_slice(&mut diagonal_indices);
        let [sources, columns] =
            [&mut source_indices, &mut column_indices].map(|array| split_segments(array, &segment_offsets));
        sources.into_par_iter().zip(columns).enumerate().for_each(|(segment, (sources, columns))| {
            for lane in segment * LANES_PER_SEGMENT..lane_lengths.len().min((segment + 1) * LANES_PER_SEGMENT) {
                if let Some(&later_cell) = owned_cells.get(lane + PREFETCH_DISTANCE) {
                    Prefetch::ENABLED.fetch_ends(pattern.row_columns(later_cell as usize));
                }
                let (row, first_block, stride) = match lane.checked_sub(first_long_lane) {
                    None if lane >= owned_cells.len() => continue,
                    None => (lane, 0, 1),
                    Some(index) => {
                        (long_rows[index / lanes_per_long_row] as usize, index % lanes_per_long_row, lanes_per_long_row)
                    }
                };
                let cell = owned_cells[row] as usize;
                let (first_block, diagonal) =
                    (pattern.row_range(cell).start + first_block, pattern.find_diagonal(cell));
                shared_diagonals[row].store(diagonal as u32, Relaxed);
                let lane_offset = slice_offsets[lane >> slice_height.ilog2()] as usize * slice_height
                    + (lane & (slice_height - 1))
                    - segment_offsets[segment];
                for k in 0..count_stored_blocks(lane_lengths[lane]) as usize {
                    let (block, index) = (first_block + k * stride, lane_offset + k * slice_height);
                    let block = block + usize::from(block >= diagonal);
                    sources[index] = block as u32;
                    columns[index] = permutation.old_to_new[pattern.column_indices()[block] as usize];
                }
            }
        });
        Self {
            shape,
            lane_lengths,
            slice_offsets,
            column_indices,
            source_indices,
            diagonal_indices,
            first_long_lane,
            long_rows,
        }
    }
}
