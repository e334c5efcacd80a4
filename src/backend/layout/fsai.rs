//! The pattern of the factored sparse approximate inverse (FSAI), `M^-1 = H G`.
//!
//! A cell `i` and its strongest earlier neighbours select a submatrix `S` of `A`. Row `i` of `G` is the last block row
//! of `S^-1`, and column `i` of `H` is its last block column, scaled so that `H` has a unit diagonal.

use itertools::{Itertools, iproduct};
use rayon::prelude::*;

use super::permutation::RowPermutation;
use crate::matrix::BlockRows;
use crate::partition::ABSENT;
use crate::runtime::PoolVec;
use crate::runtime::parallel::{compute_offsets, fill_segments};

/// Upper bound on the blocks in a row of `G`. A well's row would otherwise give a large dense `S`.
pub const MAX_FSAI_ROW_LENGTH: usize = 6;

/// Rows and columns are permuted indices.
#[derive(Debug)]
pub struct FsaiLayout {
    /// The CSR rows of `G`, each ending in its diagonal block, and then those of `H` without their diagonal.
    pub row_offsets: Vec<u32>,
    pub column_indices: Vec<u32>,
    /// For each off-diagonal block `G_ij`, the index of `H_ji`.
    pub transpose_indices: Vec<u32>,
    /// The offset of each row's `S` among the source indices.
    pub source_offsets: Vec<u32>,
    /// The index in the input matrix of each block of each `S`, or [`ABSENT`].
    pub source_indices: PoolVec<u32>,
}

impl FsaiLayout {
    pub fn new(matrix: &BlockRows, permutation: &RowPermutation) -> Self {
        let pattern = matrix.pattern();
        let rows: Vec<Vec<u32>> = permutation.new_to_old.par_iter().map(|&cell| select_columns(matrix, cell)).collect();
        let source_offsets = compute_offsets(rows.iter().map(|cells| cells.len().pow(2)));
        let source_indices = fill_segments(&source_offsets, |row, source_indices: &mut [u32]| {
            for (source_index, (&i, &j)) in source_indices.iter_mut().zip(iproduct!(&rows[row], &rows[row])) {
                *source_index = pattern.find_block(i as usize, j as usize).map_or(ABSENT, |index| index as u32);
            }
        });

        let mut column_indices = rows.iter().flatten().map(|&cell| permutation.old_to_new[cell as usize]).collect_vec();
        let mut column_lengths = vec![0; rows.len()];
        column_indices.iter().for_each(|&column| column_lengths[column as usize] += 1);
        let row_offsets =
            compute_offsets(rows.iter().map(Vec::len).chain(column_lengths.iter().map(|length| length - 1)));
        let mut transpose_indices = vec![ABSENT; column_indices.len()];
        let mut cursors = row_offsets[rows.len()..].to_vec();
        column_indices.resize(row_offsets[2 * rows.len()], 0);
        for row in 0..rows.len() {
            for index in row_offsets[row]..row_offsets[row + 1] - 1 {
                let cursor = &mut cursors[column_indices[index] as usize];
                (column_indices[*cursor], transpose_indices[index]) = (row as u32, *cursor as u32);
                *cursor += 1;
            }
        }
        let to_u32 = |offsets: Vec<usize>| offsets.into_iter().map(|offset| offset as u32).collect();
        Self {
            row_offsets: to_u32(row_offsets),
            column_indices,
            transpose_indices,
            source_offsets: to_u32(source_offsets),
            source_indices,
        }
    }

    pub fn count_index_bytes(&self) -> usize {
        let arrays: [&[u32]; 5] = [
            &self.row_offsets,
            &self.column_indices,
            &self.transpose_indices,
            &self.source_offsets,
            &self.source_indices,
        ];
        arrays.iter().map(|indices| size_of_val(*indices)).sum()
    }
}

/// The columns of `cell`'s row of `G`, ascending and in the matrix's ordering.
fn select_columns(matrix: &BlockRows, cell: u32) -> Vec<u32> {
    let pattern = matrix.pattern();
    let compute_norm = |index: usize| matrix.get_block(index).iter().map(|value| value.abs()).sum::<f64>();
    let lower_blocks = pattern.row_range(cell as usize).start..pattern.find_diagonal(cell as usize);
    let strongest =
        lower_blocks.sorted_by(|&a, &b| compute_norm(b).total_cmp(&compute_norm(a))).take(MAX_FSAI_ROW_LENGTH - 1);
    strongest.map(|index| pattern.column_indices()[index]).sorted().chain([cell]).collect_vec()
}
