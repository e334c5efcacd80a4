//! Builds blocks from scalar CSR arrays in two passes, for the pattern and for the values, without copying the arrays.

use std::mem::replace;
use std::ops::Range;

use rayon::prelude::*;

use super::assembler::Assembler;
use super::compressed::CompressedArrays;
use super::value_buffer::{split_among_threads, split_into_batches};
use crate::io::error::Cause;
use crate::io::text::body::format_duplicates_warning;
use crate::matrix::assemble::{PatternRows, check_block_size, concatenate_rows};
use crate::matrix::block_size::find_block_size_from_rows;
use crate::matrix::dense::with_block_size;
use crate::matrix::{BlockRows, Pattern};
use crate::runtime::memory::check_allocation;

impl Assembler {
    /// Columns may come in any order. Duplicates are summed in input order.
    pub fn assemble_rows(&mut self, rows: &CompressedArrays, declared_size: usize) -> Result<BlockRows, Cause> {
        if let Some(row) = rows.find_empty_line() {
            return Err(Cause::EmptyRow(row + 1));
        }
        let row_count = rows.line_count();
        // The block columns, twice while they are concatenated; the offsets; and each thread's markers.
        check_allocation(8 * rows.values.len() + (20 + 4 * rayon::current_num_threads()) * row_count)?;
        let size = match self.choose_block_size(declared_size)? {
            Some(size) => size,
            None => find_block_size_from_rows(row_count, |window| Ok::<_, Cause>(build_pattern::<1>(rows, window)?.0))?,
        };
        check_block_size(row_count, size)?;
        let build_task = |cells| with_block_size!(size, B => build_pattern::<B>(rows, cells));
        let results: Vec<_> = split_among_threads(0..row_count / size).into_par_iter().map(build_task).collect();
        let (pieces, full_flags): (_, Vec<bool>) = results.into_iter().collect::<Result<_, _>>()?;
        let fill_batch = match full_flags.contains(&false) {
            true => with_block_size!(size, B => scatter_values::<B> as FillBatch),
            false => with_block_size!(size, B => interleave_full_rows::<B> as FillBatch),
        };
        let (matrix, states) = self.fill_rows(concatenate_rows(pieces)?, size, |state, pattern, cells, blocks| {
            fill_batch(rows, state, pattern, cells, blocks)
        })?;
        self.warnings.extend(format_duplicates_warning(states.iter().map(|state| state.duplicate_count).sum()));
        Ok(matrix)
    }
}

type FillBatch = fn(&CompressedArrays, &mut TaskState, &Pattern, Range<usize>, &mut [f64]) -> Result<(), Cause>;

#[derive(Default)]
struct TaskState {
    columns: Vec<u32>,
    values: Vec<f64>,
    /// For each block column of the current cell, the block's index within the batch.
    block_indices: Vec<u32>,
    is_written: Vec<bool>,
    duplicate_count: usize,
}

/// Decodes the columns of `cells`, and returns the position of the first.
fn decode_columns<const B: usize>(
    rows: &CompressedArrays,
    cells: &Range<usize>,
    columns: &mut Vec<u32>,
) -> Result<usize, Cause> {
    let positions = rows.get_positions(cells.start * B..cells.end * B);
    columns.resize(positions.len(), 0);
    rows.indices.decode_into(positions.start, columns).map(|()| positions.start)
}

/// Also returns whether every row lists all columns of its blocks, in ascending order.
fn build_pattern<const B: usize>(rows: &CompressedArrays, cells: Range<usize>) -> Result<(PatternRows, bool), Cause> {
    let entry_count = rows.get_positions(cells.start * B..cells.end * B).len();
    let (mut offsets, mut block_columns) =
        (Vec::with_capacity(cells.len() + 1), Vec::with_capacity(entry_count / (B * B)));
    // For each block column, 1 + the last cell that has it. It is empty until a cell is not full.
    let (mut markers, mut columns) = (Vec::new(), Vec::new());
    offsets.push(0);
    for batch in split_into_batches(cells.clone(), entry_count / cells.len()) {
        let first = decode_columns::<B>(rows, &batch, &mut columns)?;
        for cell in batch {
            let cell_rows: [&[u32]; B] = std::array::from_fn(|row| {
                let positions = rows.get_positions(cell * B + row..cell * B + row + 1);
                &columns[positions.start - first..positions.end - first]
            });
            if markers.is_empty() && is_full_cell(cell, cell_rows) {
                block_columns.extend(cell_rows[0].as_chunks::<B>().0.iter().map(|block| block[0] / B as u32));
            } else {
                if markers.is_empty() {
                    markers = vec![0_u32; rows.line_count() / B];
                }
                let (start, marker) = (block_columns.len(), cell as u32 + 1);
                for row in cell_rows.into_iter().chain([&[(cell * B) as u32][..]]) {
                    for block_column in row.iter().map(|column| column / B as u32) {
                        if replace(&mut markers[block_column as usize], marker) != marker {
                            block_columns.push(block_column);
                        }
                    }
                }
                block_columns[start..].sort_unstable();
            }
            offsets.push(block_columns.len());
        }
    }
    Ok((PatternRows { offsets, columns: block_columns }, markers.is_empty()))
}

/// Whether each row has the same whole blocks, which ascend and include the diagonal.
fn is_full_cell<const B: usize>(cell: usize, cell_rows: [&[u32]; B]) -> bool {
    let (blocks, rest) = cell_rows[0].as_chunks::<B>();
    let (mut is_full, mut has_diagonal, mut next_column) = (rest.is_empty(), false, 0);
    for block in blocks {
        let first = block[0] / B as u32 * B as u32;
        is_full &= (first >= next_column) & (*block == std::array::from_fn(|index| first + index as u32));
        has_diagonal |= first as usize == cell * B;
        next_column = first + B as u32;
    }
    is_full && has_diagonal && cell_rows[1..].iter().all(|row| *row == cell_rows[0])
}

/// Full rows need no columns: the values of each go to every `B`th row of its cell's blocks.
fn interleave_full_rows<const B: usize>(
    rows: &CompressedArrays,
    state: &mut TaskState,
    pattern: &Pattern,
    cells: Range<usize>,
    blocks: &mut [f64],
) -> Result<(), Cause> {
    let first = rows.get_positions(cells.start * B..cells.end * B).start;
    if B == 1 {
        rows.values.decode_into(first, blocks);
        return Ok(());
    }
    state.values.resize(blocks.len(), 0.0);
    rows.values.decode_into(first, &mut state.values);
    let mut stored = state.values.as_chunks::<B>().0;
    let mut blocks = blocks.as_chunks_mut::<B>().0.as_chunks_mut::<B>().0;
    for cell in cells {
        let cell_blocks = blocks.split_off_mut(..pattern.row_range(cell).len()).expect("blocks covers the cells");
        for row in 0..B {
            let row_values = stored.split_off(..cell_blocks.len()).expect("the rows are full");
            cell_blocks.iter_mut().zip(row_values).for_each(|(block, values)| block[row] = *values);
        }
    }
    Ok(())
}

fn scatter_values<const B: usize>(
    rows: &CompressedArrays,
    TaskState { columns, values, block_indices, is_written, duplicate_count }: &mut TaskState,
    pattern: &Pattern,
    cells: Range<usize>,
    blocks: &mut [f64],
) -> Result<(), Cause> {
    let first = decode_columns::<B>(rows, &cells, columns)?;
    values.resize(columns.len(), 0.0);
    rows.values.decode_into(first, values);
    if block_indices.is_empty() {
        *block_indices = vec![0; pattern.block_row_count()];
    }
    blocks.fill(0.0);
    is_written.clear();
    is_written.resize(blocks.len(), false);
    let (block_indices, is_written) = (&mut block_indices[..], &mut is_written[..blocks.len()]);
    let first_block = pattern.row_offsets()[cells.start];
    for cell in cells {
        for (index, &column) in (pattern.row_offsets()[cell] - first_block..).zip(pattern.row_columns(cell)) {
            block_indices[column as usize] = index;
        }
        for row in 0..B {
            let positions = rows.get_positions(cell * B + row..cell * B + row + 1);
            let positions = positions.start - first..positions.end - first;
            for (&column, &value) in columns[positions.clone()].iter().zip(&values[positions]) {
                let column = column as usize;
                let slot = block_indices[column / B] as usize * B * B + row * B + column % B;
                // Adding to the initial zero would lose the sign of -0.
                if replace(&mut is_written[slot], true) {
                    blocks[slot] += value;
                    *duplicate_count += 1;
                } else {
                    blocks[slot] = value;
                }
            }
        }
    }
    Ok(())
}
