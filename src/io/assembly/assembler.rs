//! A caller's request for a matrix, and the checks that all formats share.

use crate::distributed::RowDistribution;
use crate::io::error::Cause;
use crate::io::text::body::format_duplicates_warning;
use crate::matrix::assemble::{assemble_blocks, check_pattern_memory};
use crate::matrix::block_size::find_block_size;
use crate::matrix::entries::Entries;
use crate::matrix::{BlockRows, MAX_BLOCK_SIZE};

/// The index of the first row in a `coordinate` file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IndexBase {
    /// Not standard, but common among files written from C or Python.
    Zero,
    /// The MatrixMarket standard.
    One,
}

/// What a reader finds in a matrix's file.
pub struct ParsedSystem {
    pub matrix: BlockRows,
    pub rhs: Option<Vec<f64>>,
    pub is_synthetic: bool,
    /// For a sparse MatrixMarket right-hand side whose indices fit either base.
    pub index_base: IndexBase,
}

impl ParsedSystem {
    pub fn new(matrix: BlockRows, rhs: Option<Vec<f64>>, is_synthetic: bool) -> Result<Self, Cause> {
        let rhs = rhs.map(|rhs| check_vector(rhs, matrix.unknown_count())).transpose()?;
        Ok(Self { matrix, rhs, is_synthetic, index_base: IndexBase::One })
    }
}

/// Checks the length and the values of a right-hand side.
pub fn check_vector(values: Vec<f64>, row_count: usize) -> Result<Vec<f64>, Cause> {
    if values.len() != row_count {
        return Err(Cause::VectorLength { found: values.len(), expected: row_count });
    }
    match values.iter().position(|value| !value.is_finite()) {
        Some(row) => Err(Cause::Malformed(format!("row {} of the right-hand side is not finite", row + 1))),
        None => Ok(values),
    }
}

/// `None` for block size 1, which libraries write by default, so that it says nothing about the cells.
pub fn check_declared_block_size(size: usize) -> Result<Option<usize>, Cause> {
    if size > MAX_BLOCK_SIZE { Err(Cause::LargeBlock(size)) } else { Ok((size > 1).then_some(size)) }
}

pub struct Assembler {
    /// Overrides the block size that is declared or detected.
    pub block_size: Option<usize>,
    /// The rows that get values.
    pub distribution: RowDistribution,
    pub warnings: Vec<String>,
}

impl Assembler {
    pub fn new(block_size: Option<usize>, distribution: RowDistribution) -> Self {
        Self { block_size, distribution, warnings: Vec::new() }
    }

    /// `None` if the block size must be detected.
    pub fn choose_block_size(&self, declared_size: usize) -> Result<Option<usize>, Cause> {
        self.block_size.map_or_else(|| check_declared_block_size(declared_size), |size| Ok(Some(size)))
    }

    /// `duplicate_count` duplicates were already summed. All values must be finite.
    pub fn assemble_entries(
        &mut self,
        entries: Entries,
        block_size: Option<usize>,
        duplicate_count: usize,
    ) -> Result<BlockRows, Cause> {
        // This also bounds the row count by the entry count, so a wrong size line cannot cause a large allocation.
        if let Some(row) = entries.find_empty_row() {
            return Err(Cause::EmptyRow(row + 1));
        }
        check_pattern_memory(&entries)?;
        let block_size = block_size.unwrap_or_else(|| find_block_size(&entries));
        let stored_rows = self.distribution.get_scalar_rows(entries.unknown_count);
        let assembled = assemble_blocks(entries, block_size, stored_rows).map_err(Cause::from_assembly_error)?;
        self.warnings.extend(format_duplicates_warning(duplicate_count + assembled.duplicate_count));
        Ok(assembled.matrix)
    }
}
