//! The block sparsity pattern of a matrix.

use std::ops::Range;

use rayon::prelude::*;

use super::ShapeError;

/// The block index of a block that the matrix does not store.
pub const ABSENT: u32 = u32::MAX;
/// A row of up to this length is searched by SIMD comparisons, with no branch on its length.
const SHORT_ROW_LENGTH: usize = 8;

/// The block structure of a square matrix, in CSR form. A block row is called a cell.
///
/// Each row's columns ascend and include the diagonal.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pattern {
    row_offsets: Vec<u32>,
    column_indices: Vec<u32>,
}

impl Pattern {
    /// Validates CSR arrays: each row's columns must ascend and include the diagonal.
    pub fn new(row_offsets: Vec<u32>, column_indices: Vec<u32>) -> Result<Self, ShapeError> {
        check_csr(&row_offsets, &column_indices).map(|()| Self { row_offsets, column_indices })
    }

    /// The arrays must have passed [`check_csr`].
    pub(super) fn from_checked_csr(row_offsets: Vec<u32>, column_indices: Vec<u32>) -> Self {
        Self { row_offsets, column_indices }
    }

    /// The number of block rows.
    pub fn block_row_count(&self) -> usize {
        self.row_offsets.len() - 1
    }

    /// The number of stored blocks.
    pub fn block_count(&self) -> usize {
        self.column_indices.len()
    }

    /// The index of each row's first block, followed by the block count.
    pub fn row_offsets(&self) -> &[u32] {
        &self.row_offsets
    }

    /// The column of every stored block.
    pub fn column_indices(&self) -> &[u32] {
        &self.column_indices
    }

    /// The block indices of one row.
    #[inline]
    pub fn row_range(&self, cell: usize) -> Range<usize> {
        self.row_offsets[cell] as usize..self.row_offsets[cell + 1] as usize
    }

    /// The block indices of consecutive rows.
    pub fn block_range(&self, cells: Range<usize>) -> Range<usize> {
        self.row_offsets[cells.start] as usize..self.row_offsets[cells.end] as usize
    }

    /// The columns of one row.
    #[inline]
    pub fn row_columns(&self, cell: usize) -> &[u32] {
        &self.column_indices[self.row_range(cell)]
    }

    /// The index of block (`row`, `column`), if it is stored.
    #[inline]
    pub fn find_block(&self, row: usize, column: usize) -> Option<usize> {
        let index = self.find_lower_bound(row, column as u32);
        (index < self.row_offsets[row + 1] as usize && self.column_indices[index] as usize == column).then_some(index)
    }

    /// The index of block (`row`, `column`), or [`ABSENT`].
    #[inline]
    pub(crate) fn find_block_index(&self, row: u32, column: u32) -> u32 {
        self.find_block(row as usize, column as usize).map_or(ABSENT, |index| index as u32)
    }

    /// The index of the first block of `row` that is not left of `column`, or the row's end.
    #[inline(always)]
    fn find_lower_bound(&self, row: usize, column: u32) -> usize {
        let blocks = self.row_range(row);
        match self.column_indices[blocks.start..].first_chunk::<SHORT_ROW_LENGTH>() {
            Some(columns) if blocks.len() <= SHORT_ROW_LENGTH => {
                let is_left = |lane: usize| ((lane as u32) < blocks.len() as u32) & (columns[lane] < column);
                blocks.start + (0..SHORT_ROW_LENGTH).map(|lane| u32::from(is_left(lane))).sum::<u32>() as usize
            }
            _ => blocks.start + self.column_indices[blocks].partition_point(|&other| other < column),
        }
    }

    /// Up to `count` cells from all over the matrix.
    pub(crate) fn sample_cells(&self, count: usize) -> impl Iterator<Item = usize> + Clone + use<> {
        sample_indices(self.block_row_count(), count)
    }

    /// The index of a cell's diagonal block.
    #[inline]
    pub fn find_diagonal(&self, cell: usize) -> usize {
        self.find_lower_bound(cell, cell as u32)
    }
}

/// The checks of [`Pattern::new`]. An unsorted row or a missing diagonal is reported only if all indices are in range.
pub(super) fn check_csr(row_offsets: &[u32], column_indices: &[u32]) -> Result<(), ShapeError> {
    if row_offsets.len() < 2 {
        return Err(ShapeError::Empty);
    }
    let row_count = row_offsets.len() - 1;
    if row_offsets[0] != 0 || row_offsets[row_count] as usize != column_indices.len() || !row_offsets.is_sorted() {
        return Err(ShapeError::RowStarts);
    }
    let errors = (0..row_count).into_par_iter().with_min_len(1 << 14).filter_map(|cell| {
        let row = &column_indices[row_offsets[cell] as usize..row_offsets[cell + 1] as usize];
        if row.iter().any(|&column| column as usize >= row_count) {
            Some(ShapeError::ColumnOutOfRange { cell })
        } else if !row.is_sorted_by(|a, b| a < b) {
            Some(ShapeError::UnsortedRow { cell })
        } else {
            row.binary_search(&(cell as u32)).is_err().then_some(ShapeError::MissingDiagonal { cell })
        }
    });
    errors.min_by_key(|error| !matches!(error, ShapeError::ColumnOutOfRange { .. })).map_or(Ok(()), Err)
}

/// Up to `count` indices below `length`. Golden-ratio steps, unlike a stride, cannot follow a grid line.
pub(crate) fn sample_indices(length: usize, count: usize) -> impl Iterator<Item = usize> + Clone {
    const GOLDEN_RATIO_FRACTION: u32 = 0x9e37_79b9;
    (0..count.min(length)).map(move |index| match length <= count {
        true => index,
        false => ((u64::from((index as u32 + 1).wrapping_mul(GOLDEN_RATIO_FRACTION)) * length as u64) >> 32) as usize,
    })
}
