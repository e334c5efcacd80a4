//! Reads a C caller's CSR pattern, of either index width and base.

use darcybench::{CsrLayout, Error};

use crate::arguments::{check_count, read_array};

/// In `format`: the offsets and the indices count from 1.
pub const DARCYBENCH_ONE_BASED: i32 = 1;
/// In `format`: each block is stored column by column.
pub const DARCYBENCH_COLUMN_MAJOR: i32 = 2;
/// In `format`: the arrays are scalar CSR, whose entries the solver groups into blocks.
pub const DARCYBENCH_SCALAR_CSR: i32 = 4;

pub fn to_layout(format: i32, block_size: i32) -> Result<CsrLayout, Error> {
    let read_size = |minimum| check_count("block_size", block_size.into(), minimum);
    match format & !DARCYBENCH_ONE_BASED {
        0 => read_size(1).map(CsrLayout::RowMajorBlocks),
        DARCYBENCH_COLUMN_MAJOR => read_size(1).map(CsrLayout::ColumnMajorBlocks),
        DARCYBENCH_SCALAR_CSR => read_size(0).map(|size| CsrLayout::Scalar((size > 0).then_some(size))),
        _ => Err(Error::Invalid(format!(
            "format must be 0, DARCYBENCH_COLUMN_MAJOR or DARCYBENCH_SCALAR_CSR, optionally with DARCYBENCH_ONE_BASED, \
             got {format}"
        ))),
    }
}

/// Returns zero-based copies. The offsets are checked here, before they give the length of `column_indices`.
pub unsafe fn read_pattern<I: Copy + Into<i64>>(
    format: i32,
    row_count: usize,
    row_offsets: *const I,
    column_indices: *const I,
) -> Result<[Vec<u32>; 2], Error> {
    let base = i64::from(format & DARCYBENCH_ONE_BASED);
    // SAFETY: the caller's contract.
    let row_offsets = unsafe { read_array("row_offsets", row_offsets, row_count + 1) }?;
    let get_offset = |row: usize| row_offsets[row].into();
    if get_offset(0) != base {
        return Err(Error::Invalid(format!("row_offsets[0] must be {base}, got {}", get_offset(0))));
    }
    if let Some(row) = (1..=row_count).find(|&row| get_offset(row) < get_offset(row - 1)) {
        let (start, end) = (get_offset(row - 1), get_offset(row));
        return Err(Error::Invalid(format!("row_offsets[{row}] must be >= {start}, got {end}")));
    }
    let entry_count = check_count("the entry count", get_offset(row_count) - base, 0)?;
    // SAFETY: the caller's contract.
    let column_indices = unsafe { read_array("column_indices", column_indices, entry_count) }?;
    // An index that does not fit becomes one that the solver rejects.
    let to_zero_based = |&index: &I| u32::try_from(index.into().saturating_sub(base)).unwrap_or(u32::MAX);
    Ok([row_offsets, column_indices].map(|indices| indices.iter().map(to_zero_based).collect()))
}
