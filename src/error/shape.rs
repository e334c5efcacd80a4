//! Errors in the arrays that describe a matrix, and the size limits that they refer to.

use serde::{Deserialize, Serialize};

/// Upper bound on `block_size`.
pub const MAX_BLOCK_SIZE: usize = 8;
/// Upper bound on a matrix's scalar row count.
pub const MAX_UNKNOWNS: usize = i32::MAX as usize;

/// Why arrays do not describe a matrix. Indices are zero-based, as in the arrays.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum ShapeError {
    #[error("the matrix has no rows")]
    Empty,
    #[error("block size {0} is outside 1 to {MAX_BLOCK_SIZE}")]
    BlockSize(usize),
    #[error("row_offsets must ascend from 0 to the length of column_indices")]
    RowStarts,
    #[error("block row {cell} has a column index outside the matrix")]
    ColumnOutOfRange { cell: usize },
    #[error("the column indices of block row {cell} do not ascend")]
    UnsortedRow { cell: usize },
    #[error("block row {cell} has no diagonal block")]
    MissingDiagonal { cell: usize },
    #[error("the pattern needs {expected} values, but {found} were given")]
    ValueCount { expected: usize, found: usize },
    #[error("the matrix value at index {position} is not finite")]
    NotFinite { position: usize },
    #[error("the matrix is not square: {rows} x {columns}")]
    NotSquare { rows: usize, columns: usize },
    #[error("block size {block_size} does not divide the {unknowns} rows")]
    PartialCell { unknowns: usize, block_size: usize },
    #[error("the matrix is too large: the limits are {MAX_UNKNOWNS} rows and {} entries", u32::MAX)]
    TooLarge,
    #[error("not enough memory to hold the system; free some, raise the process's limit, or use a larger machine")]
    OutOfMemory,
}
