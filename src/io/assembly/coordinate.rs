//! Builds a matrix from coordinate arrays, and from SciPy's diagonals.

use std::mem::replace;

use super::assembler::Assembler;
use super::compressed::CompressedArrays;
use super::number_array::{IndexArray, NumberArray};
use crate::io::error::Cause;
use crate::matrix::entries::{BYTES_PER_COLLECTED_ENTRY, Entries, Entry};
use crate::matrix::{BlockRows, ShapeError};
use crate::runtime::memory::check_allocation;

const INDICES_PER_BATCH: usize = 1 << 12;
/// Entries that count as one line of [`collect_entries`].
const ENTRIES_PER_LINE: usize = 32;

impl Assembler {
    /// The three arrays have the same length, and the indices count from `base`.
    pub fn assemble_coordinates(
        &mut self,
        row_count: usize,
        [rows, columns, values]: [NumberArray; 3],
        base: u32,
    ) -> Result<BlockRows, Cause> {
        let entry_count = values.len();
        if entry_count < row_count {
            return Err(Cause::TooFewEntries { entry_count, row_count });
        } else if entry_count >= u32::MAX as usize {
            return Err(ShapeError::TooLarge.into());
        }
        let rows = IndexArray { numbers: rows, axis: "row", base, limit: row_count };
        if let Some(offsets) = compress_sorted_rows(&rows)? {
            return self.assemble_rows(&CompressedArrays::new(offsets, columns, values, base)?, 1);
        }
        let columns = IndexArray { numbers: columns, axis: "column", ..rows }.decode_all()?;
        let rows = rows.decode_all()?;
        let line_count = entry_count.div_ceil(ENTRIES_PER_LINE);
        let entries = collect_entries(row_count, line_count, &values, |line, values, entries| {
            let positions = (line * ENTRIES_PER_LINE..entry_count).take(ENTRIES_PER_LINE);
            entries.extend(positions.map(|index| Entry {
                row: rows[index],
                column: columns[index],
                value: values[index],
            }));
        })?;
        self.assemble_entries(entries, self.block_size, 0)
    }

    /// `values` has `length` values for each of `offsets`, by column. Zeros are padding, and are dropped.
    pub fn assemble_diagonals(
        &mut self,
        row_count: usize,
        offsets: &[f64],
        values: &NumberArray,
        length: usize,
    ) -> Result<BlockRows, Cause> {
        let column_count = if offsets.is_empty() { 0 } else { length.min(row_count) };
        let entries = collect_entries(row_count, column_count, values, |column, values, entries| {
            for (diagonal, offset) in offsets.iter().enumerate() {
                let (row, value) = (column as f64 - offset, values[diagonal * length + column]);
                if (0.0..row_count as f64).contains(&row) && value != 0.0 {
                    entries.push(Entry { row: row as u32, column: column as u32, value });
                }
            }
        })?;
        self.assemble_entries(entries, self.block_size, 0)
    }
}

/// The row offsets, counted from the base, or `None` if the rows do not ascend.
fn compress_sorted_rows(rows: &IndexArray) -> Result<Option<Vec<u32>>, Cause> {
    let (entry_count, mut buffer) = (rows.numbers.len(), [0; INDICES_PER_BATCH]);
    check_allocation(rows.limit * size_of::<u32>())?;
    let (mut offsets, mut previous_row) = (vec![rows.base; rows.limit + 1], 0);
    for first in (0..entry_count).step_by(INDICES_PER_BATCH) {
        let batch = &mut buffer[..INDICES_PER_BATCH.min(entry_count - first)];
        rows.decode_into(first, batch)?;
        let mut end = first as u32 + rows.base;
        for run in batch.chunk_by(u32::eq) {
            if run[0] < replace(&mut previous_row, run[0]) {
                return Ok(None);
            }
            end += run.len() as u32;
            offsets[run[0] as usize + 1] = end;
        }
    }
    // An empty row ends where its predecessor does.
    (1..offsets.len()).for_each(|row| offsets[row] = offsets[row].max(offsets[row - 1]));
    Ok(Some(offsets))
}

/// Decodes and checks `values`, and collects the entries that `append_entries` makes of them for each line.
pub(super) fn collect_entries(
    row_count: usize,
    line_count: usize,
    values: &NumberArray,
    append_entries: impl Fn(usize, &[f64], &mut Vec<Entry>) + Sync,
) -> Result<Entries, Cause> {
    let values = values.decode_all::<f64>()?;
    if let Some(position) = values.iter().position(|value| !value.is_finite()) {
        return Err(Cause::Malformed(format!("stored value number {} is not finite", position + 1)));
    }
    check_allocation(values.len() * BYTES_PER_COLLECTED_ENTRY)?;
    Ok(Entries::from_lines(row_count, line_count, |line, entries| append_entries(line, &values, entries)))
}
