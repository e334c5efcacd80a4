//! Builds a matrix from compressed columns.

use super::assembler::Assembler;
use super::compressed::CompressedArrays;
use super::coordinate::collect_entries;
use super::symmetry::Symmetry;
use crate::io::error::Cause;
use crate::matrix::BlockRows;
use crate::matrix::entries::Entry;

impl Assembler {
    /// Rows may come in any order, and duplicates are summed.
    pub fn assemble_columns(&mut self, mut columns: CompressedArrays, symmetry: Symmetry) -> Result<BlockRows, Cause> {
        columns.indices.axis = "row";
        let (rows, count) = (columns.indices.decode_all()?, columns.line_count());
        let entries = collect_entries(count, count, &columns.values, |column, values, entries| {
            let create_entry = |index: usize| Entry { row: rows[index], column: column as u32, value: values[index] };
            entries.extend(columns.get_positions(column..column + 1).map(create_entry));
        })?;
        let (entries, duplicate_count) = symmetry.add_transposed_entries(entries, &mut self.warnings)?;
        self.assemble_entries(entries, self.block_size, duplicate_count)
    }
}
