//! Conversions between block matrices and `sprs` or raw block CSR arrays.

use sprs::{CsMat, CsMatView};

use super::assemble::{assemble_blocks, check_square};
use super::block_size::find_block_size;
use super::entries::{Entries, Entry};
use super::{BlockMatrix, CsrLayout, InputPattern, ShapeError};
use crate::runtime::HostThreads;

impl BlockMatrix {
    /// Converts a square `sprs` matrix, CSR or CSC. Stored zeros are kept.
    ///
    /// Without a `block_size`, it is detected from the pattern.
    pub fn from_sprs(matrix: CsMatView<f64>, block_size: Option<usize>) -> Result<Self, ShapeError> {
        let unknown_count = check_square(matrix.rows(), matrix.cols())?;
        let entries = Entries::from_lines(unknown_count, unknown_count, |outer, entries| {
            let outer_vector = matrix.outer_view(outer).expect("the matrix is square");
            entries.extend(outer_vector.iter().map(|(inner, &value)| {
                let (row, column) = if matrix.is_csr() { (outer, inner) } else { (inner, outer) };
                Entry { row: row as u32, column: column as u32, value }
            }));
        });
        let block_size = block_size.unwrap_or_else(|| find_block_size(&entries));
        let rows = assemble_blocks(entries, block_size, 0..unknown_count)?.matrix;
        Ok(Self::from_rows(rows).expect("all rows were assembled"))
    }

    /// Converts to scalar CSR, keeping the zeros inside blocks.
    pub fn to_sprs(&self) -> CsMat<f64> {
        let block_size = self.block_size();
        let mut row_offsets = vec![0];
        let mut columns = Vec::with_capacity(self.entry_count());
        let mut values = Vec::with_capacity(self.entry_count());
        for row in 0..self.unknown_count() {
            for block_index in self.pattern().row_range(row / block_size) {
                let first_column = self.pattern().column_indices()[block_index] as usize * block_size;
                columns.extend(first_column..first_column + block_size);
                values.extend(&self.get_block(block_index)[row % block_size * block_size..][..block_size]);
            }
            row_offsets.push(columns.len());
        }
        CsMat::new((self.unknown_count(), self.unknown_count()), row_offsets, columns, values)
    }

    /// Copies block CSR arrays with zero-based indices of any integer type and row-major blocks.
    ///
    /// A row's blocks may be unsorted. Duplicate blocks are summed, and a missing diagonal block is zero.
    pub fn from_block_csr<I: Copy + TryInto<u32>>(
        block_size: usize,
        row_offsets: &[I],
        columns: &[I],
        values: &[f64],
    ) -> Result<Self, ShapeError> {
        let input_pattern = InputPattern::new(CsrLayout::RowMajorBlocks(block_size), row_offsets, columns)?;
        let mut matrix = input_pattern.allocate_matrix()?;
        input_pattern.copy_values(values, &mut matrix, &HostThreads::default()).map(|()| matrix)
    }
}
