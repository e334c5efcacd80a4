//! The transposition of a pattern's blocks.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use rayon::prelude::*;

use super::{ABSENT, Pattern};
use crate::runtime::PoolVec;
use crate::runtime::parallel::{ELEMENTS_PER_TASK, ROWS_PER_TASK, map_indices, par_iter_ranges};

/// For each block `(i, j)`, the index of block `(j, i)`, or [`ABSENT`].
pub fn find_transposed_blocks(pattern: &Pattern) -> PoolVec<u32> {
    let mut transposed = map_indices(pattern.block_count(), 4 * ELEMENTS_PER_TASK, |_| ABSENT);
    let shared = AtomicU32::from_mut_slice(&mut transposed);
    par_iter_ranges(pattern.block_row_count(), ROWS_PER_TASK).flatten_iter().for_each(|i| {
        let diagonal = pattern.find_diagonal(i);
        shared[diagonal].store(diagonal as u32, Relaxed);
        for upper in diagonal + 1..pattern.row_range(i).end {
            if let Some(lower) = pattern.find_block(pattern.column_indices()[upper] as usize, i) {
                shared[upper].store(lower as u32, Relaxed);
                shared[lower].store(upper as u32, Relaxed);
            }
        }
    });
    transposed
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;

    use super::*;

    #[test]
    fn transposes_a_nonsymmetric_pattern_with_short_and_long_rows() {
        let row_count = 2 * ROWS_PER_TASK + 5;
        let (mut offsets, mut columns, mut positions) = (vec![0], Vec::new(), Vec::new());
        for row in 0..row_count {
            let candidates = [0, row / 2, 3 * row + 1].into_iter().chain(row.saturating_sub(row % 5)..=row + row % 7);
            for column in candidates.filter(|&column| column < row_count).sorted().dedup() {
                columns.push(column as u32);
                positions.push((row, column));
            }
            offsets.push(columns.len() as u32);
        }
        let find_transposed = |&(i, j)| positions.binary_search(&(j, i)).map_or(ABSENT, |index| index as u32);
        let expected = positions.iter().map(find_transposed).collect_vec();
        assert!(expected.contains(&ABSENT));
        assert!(find_transposed_blocks(&Pattern::new(offsets, columns).unwrap())[..] == expected);
    }
}
