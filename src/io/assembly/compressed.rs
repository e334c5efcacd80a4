//! The three arrays of compressed rows or columns.

use std::ops::Range;

use super::number_array::{IndexArray, NumberArray};
use crate::io::error::Cause;
use crate::matrix::ShapeError;
use crate::matrix::assemble::check_square;

/// A square matrix by lines, which are rows, columns or block rows. The offsets are valid; the indices are checked
/// as they are decoded.
pub struct CompressedArrays<'a> {
    /// Zero-based.
    pub(super) offsets: Vec<u32>,
    pub(super) indices: IndexArray<'a>,
    pub(super) values: NumberArray<'a>,
}

impl<'a> CompressedArrays<'a> {
    /// `offsets` and `indices` count from `base`. The caller has matched the length of `values` to that of `indices`.
    pub fn new(
        mut offsets: Vec<u32>,
        indices: NumberArray<'a>,
        values: NumberArray<'a>,
        base: u32,
    ) -> Result<Self, Cause> {
        let line_count = offsets.len().saturating_sub(1);
        check_square(line_count, line_count)?;
        if indices.len() >= u32::MAX as usize - 1 {
            return Err(ShapeError::TooLarge.into());
        }
        if offsets[0] != base || !offsets.is_sorted() || (offsets[line_count] - base) as usize != indices.len() {
            return Err(Cause::Offsets { base, entry_count: indices.len() });
        }
        offsets.iter_mut().for_each(|offset| *offset -= base);
        Ok(Self { offsets, indices: IndexArray { numbers: indices, axis: "column", base, limit: line_count }, values })
    }

    pub(super) fn line_count(&self) -> usize {
        self.offsets.len() - 1
    }

    /// The positions of the entries of consecutive lines.
    #[inline]
    pub(super) fn get_positions(&self, lines: Range<usize>) -> Range<usize> {
        self.offsets[lines.start] as usize..self.offsets[lines.end] as usize
    }

    pub(super) fn find_empty_line(&self) -> Option<usize> {
        self.offsets.array_windows().position(|[start, end]| start == end)
    }
}
