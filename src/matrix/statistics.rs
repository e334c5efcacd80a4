//! Size and structure statistics of a matrix.

use rayon::prelude::*;
use serde::Serialize;

use super::{BlockMatrix, Pattern};

/// A matrix's size and structure.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Statistics {
    /// Scalar rows.
    pub unknowns: usize,
    /// Stored scalars, zeros inside blocks included.
    pub entries: usize,
    /// The maximum number of stored scalars in a scalar row.
    pub longest_row: usize,
    /// The unknowns of one cell.
    pub block_size: usize,
    /// Block rows.
    pub cells: usize,
    /// Stored scalars that are exactly zero.
    pub stored_zeros: usize,
    /// The fraction of off-diagonal blocks whose transposed position is stored; 1 for a symmetric pattern.
    pub pattern_symmetry: f64,
    /// Connected components of the cell graph.
    pub components: usize,
    /// Dependency levels of block ILU(0) in natural order: the maximum over both triangular solves.
    pub dependency_levels: usize,
}

impl Statistics {
    /// Computes the statistics in nearly linear time.
    pub fn from_matrix(matrix: &BlockMatrix) -> Self {
        let pattern = matrix.pattern();
        let cells = 0..pattern.block_row_count();
        Self {
            unknowns: matrix.unknown_count(),
            entries: matrix.entry_count(),
            longest_row: cells.clone().map(|cell| pattern.row_columns(cell).len()).fold(0, usize::max)
                * matrix.block_size(),
            block_size: matrix.block_size(),
            cells: matrix.block_row_count(),
            stored_zeros: matrix.values().par_iter().filter(|&&value| value == 0.0).count(),
            pattern_symmetry: compute_symmetry(pattern),
            components: count_components(pattern),
            dependency_levels: count_levels(pattern, cells.clone()).max(count_levels(pattern, cells.rev())),
        }
    }
}

fn compute_symmetry(pattern: &Pattern) -> f64 {
    let count_unpaired = |cell| {
        pattern.row_columns(cell).iter().filter(|&&column| pattern.find_block(column as usize, cell).is_none()).count()
    };
    let unpaired_count: usize = (0..pattern.block_row_count()).into_par_iter().map(count_unpaired).sum();
    1.0 - unpaired_count as f64 / (pattern.block_count() - pattern.block_row_count()).max(1) as f64
}

/// Union-find with path halving.
fn count_components(pattern: &Pattern) -> usize {
    fn find_root(parents: &mut [usize], mut cell: usize) -> usize {
        while parents[cell] != cell {
            parents[cell] = parents[parents[cell]];
            cell = parents[cell];
        }
        cell
    }
    let mut parents: Vec<usize> = (0..pattern.block_row_count()).collect();
    let mut count = pattern.block_row_count();
    for cell in 0..pattern.block_row_count() {
        for &column in pattern.row_columns(cell) {
            let (a, b) = (find_root(&mut parents, cell), find_root(&mut parents, column as usize));
            parents[a.max(b)] = a.min(b);
            count -= usize::from(a != b);
        }
    }
    count
}

/// The longest dependency chain of a triangular solve in `order`. Unvisited cells are at level 0 and have no effect.
fn count_levels(pattern: &Pattern, order: impl Iterator<Item = usize>) -> usize {
    let mut levels = vec![0_u32; pattern.block_row_count()];
    for cell in order {
        levels[cell] = 1 + pattern.row_columns(cell).iter().map(|&column| levels[column as usize]).fold(0, u32::max);
    }
    levels.into_iter().fold(0, u32::max) as usize
}
