//! Block sparse matrices, their assembly from scalar entries, and block size detection.

pub(crate) mod assemble;
pub(crate) mod block_matrix;
pub(crate) mod block_size;
mod convert;
pub(crate) mod dense;
pub(crate) mod entries;
mod input_pattern;
mod pattern;
mod statistics;
pub(crate) mod transposition;
mod values;

pub use crate::error::{MAX_BLOCK_SIZE, MAX_UNKNOWNS, ShapeError};
#[cfg(feature = "io")]
#[doc(inline)]
pub use crate::io::market;
#[doc(hidden)]
pub use crate::runtime::atomic_file::write_atomically;
pub use block_matrix::{BlockMatrix, BlockRows};
pub use input_pattern::CsrLayout;
pub(crate) use input_pattern::InputPattern;
#[doc(hidden)]
pub use pattern::ABSENT;
pub use pattern::Pattern;
pub(crate) use pattern::sample_indices;
pub use statistics::Statistics;
