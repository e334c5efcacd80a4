//! The order of the block rows in a back end's vectors.

use crate::error::Error;
use crate::matrix::Pattern;
use crate::partition::Partition;
use crate::runtime::PoolVec;
use crate::runtime::grouping::{Groups, sort_by_counting};
use crate::runtime::parallel::{ELEMENTS_PER_TASK, fill_segments, invert_permutation, map_indices};

/// Rows are sorted by length only within windows of this size, which preserves locality.
const SORTING_WINDOW: usize = 1024;
/// Longer rows are sorted as if they had this length.
const MAX_SORTED_LENGTH: usize = 63;

/// Groups the rows by subdomain, and then by length. Old indices are the matrix's; new ones are the permuted indices.
#[derive(Clone, Debug)]
pub struct RowPermutation {
    pub new_to_old: PoolVec<u32>,
    pub old_to_new: PoolVec<u32>,
    /// The first permuted index of each subdomain, followed by the owned row count.
    pub subdomain_offsets: Vec<usize>,
}

impl RowPermutation {
    /// The cells from `owned_count` on are ghosts, which belong to no subdomain and come last.
    pub fn new(pattern: &Pattern, partition: Option<&Partition>, owned_count: usize) -> Self {
        let Groups { offsets, items: cells } = partition.map_or_else(
            || Groups {
                offsets: [0, owned_count as u32].into_iter().collect(),
                items: map_indices(owned_count, ELEMENTS_PER_TASK, |cell| cell as u32),
            },
            Partition::sort_cells,
        );
        let subdomain_offsets: Vec<usize> = offsets.iter().map(|&offset| offset as usize).collect();
        let owned_windows =
            subdomain_offsets.array_windows().flat_map(|&[start, end]| (start..end).step_by(SORTING_WINDOW));
        let window_offsets: Vec<usize> = owned_windows.chain([owned_count, pattern.block_row_count()]).collect();
        let new_to_old = fill_segments(&window_offsets, |window, sorted: &mut [u32]| {
            let (start, end) = (window_offsets[window], window_offsets[window + 1]);
            if start == owned_count {
                return sorted.iter_mut().zip(start as u32..).for_each(|(cell, ghost)| *cell = ghost);
            }
            let get_key = |cell: u32| pattern.row_range(cell as usize).len().min(MAX_SORTED_LENGTH) as u32;
            let keyed_cells = cells[start..end].iter().map(|&cell| (get_key(cell), cell));
            sort_by_counting(keyed_cells, &mut [0; MAX_SORTED_LENGTH + 1], |index, cell| sorted[index] = cell);
        });
        Self { old_to_new: invert_permutation(&new_to_old), new_to_old, subdomain_offsets }
    }

    /// All cells but the ghosts, in permuted order.
    pub fn get_owned_cells(&self) -> &[u32] {
        &self.new_to_old[..self.subdomain_offsets[self.subdomain_offsets.len() - 1]]
    }

    /// For a preconditioner without subdomains.
    pub fn create_singular_pivot_error(&self, permuted_index: usize) -> Error {
        Error::SingularPivot { cell: self.new_to_old[permuted_index] as usize, part: 0 }
    }
}
