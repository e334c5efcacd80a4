//! Files that store one triangle of a matrix.

use rayon::prelude::*;

use crate::io::error::Cause;
use crate::matrix::assemble::assemble_blocks;
use crate::matrix::entries::{BYTES_PER_COLLECTED_ENTRY, Entries, Entry};
use crate::runtime::memory::check_allocation;

#[derive(Clone, Copy, PartialEq)]
pub enum Symmetry {
    General,
    Symmetric,
    Skew,
}

impl Symmetry {
    /// The first row that a dense file stores of a column.
    pub fn get_first_dense_row(self, column: usize) -> usize {
        match self {
            Self::General => 0,
            Self::Symmetric => column,
            Self::Skew => column + 1,
        }
    }

    /// How many values a dense file stores of its first `column_count` columns.
    pub fn count_dense_entries(self, row_count: usize, column_count: usize) -> usize {
        let omitted_count = match self {
            Self::General => 0,
            Self::Symmetric => column_count.saturating_mul(column_count.saturating_sub(1)) / 2,
            Self::Skew => column_count.saturating_mul(column_count.saturating_add(1)) / 2,
        };
        row_count.saturating_mul(column_count).saturating_sub(omitted_count)
    }

    /// Adds the entries that the file omits. Also returns the number of duplicates that were summed.
    pub fn add_transposed_entries(
        self,
        entries: Entries,
        warnings: &mut Vec<String>,
    ) -> Result<(Entries, usize), Cause> {
        let (name, sign, conflict) = match self {
            Self::General => return Ok((entries, 0)),
            Self::Symmetric => ("symmetric", 1.0, "differ"),
            Self::Skew => ("skew-symmetric", -1.0, "are not opposite"),
        };
        let unknown_count = entries.unknown_count;
        // Assembly allocates for every row, so the declared row count is checked first.
        if entries.count_entries() < unknown_count.div_ceil(2) {
            return Err(Cause::TooFewEntries { entry_count: entries.count_entries(), row_count: unknown_count });
        }
        let stored = assemble_blocks(entries, 1, 0..unknown_count).map_err(Cause::from_assembly_error)?;
        let (pattern, values) = (stored.matrix.pattern(), stored.matrix.values());
        // Yields the column, the value and the transposed value of each stored entry.
        let iter_row = |row: usize| {
            pattern.row_range(row).map(move |position| {
                let column = pattern.column_indices()[position] as usize;
                (column, values[position], pattern.find_block(column, row).map(|transposed| values[transposed]))
            })
        };

        let error = (0..unknown_count).into_par_iter().find_map_first(|row| {
            let (column, ..) = iter_row(row)
                .find(|&(_, value, transposed)| transposed.is_some_and(|transposed| transposed != sign * value))?;
            Some(Cause::SymmetryConflict { symmetry: name, conflict, row: row + 1, column: column + 1 })
        });
        if let Some(error) = error {
            return Err(error);
        }
        if (0..unknown_count)
            .into_par_iter()
            .any(|row| iter_row(row).any(|(column, _, transposed)| column != row && transposed.is_some()))
        {
            warnings.push(format!("declared {name}, but both triangles are stored; each entry was counted once"));
        }

        check_allocation(2 * values.len() * BYTES_PER_COLLECTED_ENTRY)?;
        let full_matrix = Entries::from_lines(unknown_count, unknown_count, |row, entries| {
            // Assembly stores a zero on the diagonal where the file has nothing, which would hide an empty row.
            for (column, value, transposed) in iter_row(row).filter(|&(column, value, _)| column != row || value != 0.0)
            {
                let (row, column) = (row as u32, column as u32);
                entries.push(Entry { row, column, value });
                if transposed.is_none() {
                    entries.push(Entry { row: column, column: row, value: sign * value });
                }
            }
        });
        Ok((full_matrix, stored.duplicate_count))
    }
}
