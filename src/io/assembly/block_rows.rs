//! Builds a matrix from block CSR arrays.

use super::assembler::Assembler;
use super::compressed::CompressedArrays;
use super::coordinate::collect_entries;
use crate::io::error::Cause;
use crate::matrix::assemble::{check_block_size, check_square};
use crate::matrix::entries::{Entries, Entry};
use crate::matrix::{BlockRows, Pattern};

/// The order of the values within a block.
#[derive(Clone, Copy, PartialEq)]
pub enum BlockLayout {
    RowMajor,
    ColumnMajor,
}

impl Assembler {
    /// `rows` has `size * size` values for each index. Blocks may come in any order, and duplicates are summed.
    pub fn assemble_block_rows(
        &mut self,
        rows: CompressedArrays,
        size: usize,
        layout: BlockLayout,
    ) -> Result<BlockRows, Cause> {
        let Some(requested_size) = self.choose_block_size(size)?.filter(|&requested| size > 1 || requested == 1) else {
            return self.assemble_rows(&rows, 1);
        };
        if let Some(cell) = rows.find_empty_line() {
            return Err(Cause::EmptyRow(cell * size + 1));
        }
        let row_count = check_square(rows.line_count() * size, rows.line_count() * size)?;
        check_block_size(row_count, requested_size)?;
        if requested_size == size
            && layout == BlockLayout::RowMajor
            && let Ok(pattern) = Pattern::new(rows.offsets.clone(), rows.indices.decode_all()?)
        {
            let filled = self.fill_rows(pattern, size, |(): &mut (), pattern, cells, blocks| {
                rows.values.decode_into(pattern.block_range(cells).start * size * size, blocks);
                Ok(())
            });
            return filled.map(|(matrix, _)| matrix);
        }
        let entries = Self::collect_block_entries(&rows, [size, size], layout)?;
        self.assemble_entries(entries, Some(requested_size), 0)
    }

    /// Blocks that are not square say nothing about the cells. `rows` has a line for each `shape[0]` scalar rows.
    pub fn assemble_rectangular_blocks(
        &mut self,
        mut rows: CompressedArrays,
        shape: [usize; 2],
    ) -> Result<BlockRows, Cause> {
        rows.indices.limit = rows.line_count() * shape[0] / shape[1];
        let entries = Self::collect_block_entries(&rows, shape, BlockLayout::RowMajor)?;
        self.assemble_entries(entries, self.block_size, 0)
    }

    fn collect_block_entries(
        rows: &CompressedArrays,
        [height, width]: [usize; 2],
        layout: BlockLayout,
    ) -> Result<Entries, Cause> {
        let (columns, cell_count) = (rows.indices.decode_all()?, rows.line_count());
        collect_entries(cell_count * height, cell_count, &rows.values, |cell, values, entries| {
            for block in rows.get_positions(cell..cell + 1) {
                entries.extend((0..height * width).map(|index| {
                    let (row, column) = match layout {
                        BlockLayout::RowMajor => (index / width, index % width),
                        BlockLayout::ColumnMajor => (index % height, index / height),
                    };
                    let (row, column) = (cell * height + row, columns[block] as usize * width + column);
                    Entry { row: row as u32, column: column as u32, value: values[block * height * width + index] }
                }));
            }
        })
    }
}
