//! A CSR pattern as a caller holds it, and the copy of its values into a matrix with sorted columns.

use std::sync::Arc;

use itertools::Itertools;
use rayon::prelude::*;

use super::assemble::{check_block_size, check_square};
use super::block_matrix::check_finite;
use super::block_size::find_block_size;
use super::entries::{Entries, Entry};
use super::pattern::check_csr;
use super::{BlockMatrix, Pattern};
use crate::error::ShapeError;
use crate::runtime::HostThreads;
use crate::runtime::memory::{allocate_zeros_on_huge_pages, check_allocation};

/// Values that are checked and then copied at a time, so that both passes read the first-level cache.
const COPY_CHUNK_LENGTH: usize = 1024;
const COPY_TASK_LENGTH: usize = 1 << 17;

/// What a caller's CSR arrays index, and the order of their values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CsrLayout {
    /// Block CSR with this block size. Each block is stored row by row.
    RowMajorBlocks(usize),
    /// Block CSR with this block size. Each block is stored column by column, as in Fortran and in PETSc's BAIJ.
    ColumnMajorBlocks(usize),
    /// Scalar CSR, whose entries are grouped into blocks of this size. `None` detects it from the pattern.
    Scalar(Option<usize>),
}

pub struct InputPattern {
    pattern: Arc<Pattern>,
    block_size: usize,
    /// For each of the caller's entries, which are blocks or scalars; `None` if they are exactly the pattern's blocks.
    targets: Option<Vec<EntryTarget>>,
    /// For each value of an entry, its offset in the target.
    value_offsets: Vec<usize>,
}

#[derive(Clone, Copy)]
struct EntryTarget {
    /// In units of one entry's values.
    index: u32,
    /// Whether an earlier entry has the same target, so that this one is added to it.
    is_duplicate: bool,
}

impl InputPattern {
    /// Columns may be unsorted or repeated, and diagonal blocks missing.
    pub fn new<I: Copy + TryInto<u32>>(
        layout: CsrLayout,
        row_offsets: &[I],
        column_indices: &[I],
    ) -> Result<Self, ShapeError> {
        // An index that does not fit becomes one that the checks reject.
        let to_u32 = |indices: &[I]| {
            let mut converted: Vec<u32> = allocate_zeros_on_huge_pages(indices.len());
            converted.iter_mut().zip(indices).for_each(|(copy, &index)| *copy = index.try_into().unwrap_or(u32::MAX));
            converted
        };
        Self::from_u32(layout, to_u32(row_offsets), to_u32(column_indices))
    }

    fn from_u32(layout: CsrLayout, row_offsets: Vec<u32>, column_indices: Vec<u32>) -> Result<Self, ShapeError> {
        let entry_size = match layout {
            CsrLayout::RowMajorBlocks(size) | CsrLayout::ColumnMajorBlocks(size) => size,
            CsrLayout::Scalar(_) => 1,
        };
        let unknown_count = row_offsets.len().saturating_sub(1).saturating_mul(entry_size);
        check_block_size(unknown_count, entry_size)?;
        check_square(unknown_count, unknown_count)?;
        let is_canonical = match check_csr(&row_offsets, &column_indices) {
            Err(ShapeError::UnsortedRow { .. } | ShapeError::MissingDiagonal { .. }) => false,
            result => result.map(|()| true)?,
        };
        let block_size = match layout {
            CsrLayout::Scalar(size) => size.unwrap_or_else(|| detect_block_size(&row_offsets, &column_indices)),
            _ => entry_size,
        };
        check_block_size(unknown_count, block_size)?;
        let value_offsets = (0..entry_size * entry_size).map(|index| match layout {
            CsrLayout::ColumnMajorBlocks(size) => index % size * size + index / size,
            _ => index,
        });
        let (pattern, targets) = if is_canonical && (block_size == 1 || layout == CsrLayout::RowMajorBlocks(block_size))
        {
            (Pattern::from_checked_csr(row_offsets, column_indices), None)
        } else {
            let (pattern, targets) = group_entries(&row_offsets, &column_indices, block_size / entry_size)?;
            (pattern, Some(targets))
        };
        Ok(Self { pattern: Arc::new(pattern), block_size, targets, value_offsets: value_offsets.collect() })
    }

    /// The length of the caller's values.
    pub fn value_count(&self) -> usize {
        self.value_offsets.len() * self.targets.as_ref().map_or(self.pattern.block_count(), Vec::len)
    }

    /// A zero matrix for [`Self::copy_values`].
    pub fn allocate_matrix(&self) -> Result<BlockMatrix, ShapeError> {
        let value_count = self.pattern.block_count() * self.block_size.pow(2);
        check_allocation(value_count * size_of::<f64>())?;
        BlockMatrix::new(Arc::clone(&self.pattern), self.block_size, allocate_zeros_on_huge_pages(value_count))
    }

    /// Whether the caller's blocks are exactly the matrix's, so that they can be read in place.
    pub fn is_canonical(&self) -> bool {
        self.targets.is_none()
    }

    /// Overwrites `matrix` with the caller's `values`. After an error it is partly overwritten, but still finite.
    pub fn copy_values(
        &self,
        values: &[f64],
        matrix: &mut BlockMatrix,
        threads: &HostThreads,
    ) -> Result<(), ShapeError> {
        let (entry_length, expected) = (self.value_offsets.len(), self.value_count());
        if values.len() != expected {
            return Err(ShapeError::ValueCount { expected, found: values.len() });
        }
        let stored_values = matrix.values_mut();
        let Some(targets) = &self.targets else {
            if threads.is_serial() || values.len() < 4 * COPY_TASK_LENGTH {
                return copy_finite(values, stored_values, 0);
            }
            let tasks = stored_values.par_chunks_mut(COPY_TASK_LENGTH).zip(values.par_chunks(COPY_TASK_LENGTH));
            let copy_task = |(index, (stored, values))| copy_finite(values, stored, index * COPY_TASK_LENGTH).err();
            return threads.run_parallel(|| tasks.enumerate().find_map_first(copy_task)).map_or(Ok(()), Err);
        };
        for (index, (target, entry)) in targets.iter().zip(values.chunks_exact(entry_length)).enumerate() {
            for (position, (offset, &value)) in (index * entry_length..).zip(self.value_offsets.iter().zip(entry)) {
                let stored = &mut stored_values[target.index as usize * entry_length + offset];
                let sum = if target.is_duplicate { *stored + value } else { value };
                *stored = if sum.is_finite() { sum } else { return Err(ShapeError::NotFinite { position }) };
            }
        }
        Ok(())
    }
}

/// Stops before it would copy a value that is not finite.
fn copy_finite(values: &[f64], stored: &mut [f64], first_position: usize) -> Result<(), ShapeError> {
    let chunks = stored.chunks_mut(COPY_CHUNK_LENGTH).zip(values.chunks(COPY_CHUNK_LENGTH));
    for (index, (stored, chunk)) in chunks.enumerate() {
        check_finite(chunk, first_position + index * COPY_CHUNK_LENGTH)?;
        stored.copy_from_slice(chunk);
    }
    Ok(())
}

fn detect_block_size(row_offsets: &[u32], column_indices: &[u32]) -> usize {
    let row_count = row_offsets.len() - 1;
    find_block_size(&Entries::from_lines(row_count, row_count, |row, entries| {
        let columns = &column_indices[row_offsets[row] as usize..row_offsets[row + 1] as usize];
        entries.extend(columns.iter().map(|&column| Entry { row: row as u32, column, value: 0.0 }));
    }))
}

/// The pattern whose blocks span `group_size` by `group_size` input entries, with sorted, distinct columns and all
/// diagonal blocks, and the target of each input entry in it.
fn group_entries(
    row_offsets: &[u32],
    column_indices: &[u32],
    group_size: usize,
) -> Result<(Pattern, Vec<EntryTarget>), ShapeError> {
    check_allocation(column_indices.len() * size_of::<EntryTarget>())?;
    let (mut block_offsets, mut block_columns) = (vec![0], Vec::new());
    let mut targets = Vec::with_capacity(column_indices.len());
    let (mut cells, mut is_written) = (Vec::new(), Vec::new());
    let (divisor, group_length) = (group_size as u32, group_size * group_size);
    for (cell, offsets) in row_offsets.windows(group_size + 1).step_by(group_size).enumerate() {
        let get_columns = |first: usize, end: usize| &column_indices[offsets[first] as usize..offsets[end] as usize];
        cells.clear();
        cells.extend(get_columns(0, group_size).iter().map(|column| column / divisor).dedup());
        cells.push(cell as u32);
        cells.sort_unstable();
        cells.dedup();
        let first_index = block_columns.len() * group_length;
        block_columns.extend_from_slice(&cells);
        u32::try_from(block_columns.len() * group_length).map_err(|_| ShapeError::TooLarge)?;
        block_offsets.push(block_columns.len() as u32);
        is_written.clear();
        is_written.resize(cells.len() * group_length, false);
        for row in 0..group_size {
            targets.extend(get_columns(row, row + 1).iter().map(|column| {
                let block = cells.partition_point(|&cell| cell < column / divisor);
                let offset = block * group_length + row * group_size + (column % divisor) as usize;
                let is_duplicate = std::mem::replace(&mut is_written[offset], true);
                EntryTarget { index: (first_index + offset) as u32, is_duplicate }
            }));
        }
    }
    Ok((Pattern::new(block_offsets, block_columns)?, targets))
}
