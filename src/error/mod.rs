//! The library's error types. Every layer may return them.

mod failure_code;
mod shape;
mod solver;

pub use failure_code::FailureCode;
pub use shape::{MAX_BLOCK_SIZE, MAX_UNKNOWNS, ShapeError};
pub use solver::{Error, ErrorKind, Operand};
