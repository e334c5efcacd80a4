//! Errors that keep a solve from running.

use std::fmt::Display;

use serde::{Deserialize, Serialize};

use super::ShapeError;

/// Why a solve could not run. Failing to converge is a [`Status`](crate::Status), not an error.
///
/// Indices in the fields are zero-based. Messages count from 1, as files do.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Error {
    #[error(transparent)]
    Shape(#[from] ShapeError),
    #[error("the {operand} has {actual} rows, but the matrix has {expected}")]
    LengthMismatch { operand: Operand, expected: usize, actual: usize },
    #[error("row {} of the {operand} is not finite", index + 1)]
    NotFinite { operand: Operand, index: usize },
    #[error("{name} must be {expected}, got {value}")]
    InvalidSetting { name: String, expected: String, value: String },
    #[error("the matrix's pattern differs from the analysed pattern; analyse this matrix first")]
    PatternMismatch,
    #[error("the solver has no factored matrix; call update_values first")]
    NotFactored,
    /// Any other invalid input or request.
    #[error("{0}")]
    Invalid(String),
    #[error(
        "singular pivot in cell {} (subdomain {}): check that cell's equations, or try a larger block size or no preconditioner",
        cell + 1,
        part + 1
    )]
    SingularPivot { cell: usize, part: usize },
    #[error(
        "{required_bytes} bytes exceed {limit_name} of {limit_bytes} bytes; try less overlap, mixed precision or another device"
    )]
    MemoryLimit { required_bytes: u64, limit_bytes: u64, limit_name: String },
    /// An allocation failed.
    #[error("{0}")]
    OutOfMemory(String),
    #[error("OpenCL failed to {action} ({code_name}); check the driver, or choose another device")]
    OpenCl { action: String, code: i32, code_name: String },
    /// A file could not be written.
    #[error("{0}")]
    Write(String),
    /// The device is missing or unsuitable.
    #[error("{0}")]
    Device(String),
}

/// A vector argument of a solve.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Operand {
    #[strum(to_string = "right-hand side")]
    Rhs,
    #[strum(to_string = "initial guess")]
    InitialGuess,
    #[strum(to_string = "weight vector")]
    Weights,
    #[strum(to_string = "output vector")]
    Output,
}

/// The classes of [`Error`] that call for different handling.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum ErrorKind {
    InvalidInput,
    SingularPivot,
    OutOfMemory,
    Device,
}

impl Error {
    pub(crate) fn invalid_setting(name: &str, expected: impl Display, value: impl Display) -> Self {
        Self::InvalidSetting { name: name.into(), expected: expected.to_string(), value: value.to_string() }
    }

    /// The class of this error.
    pub fn kind(&self) -> ErrorKind {
        match self {
            Self::SingularPivot { .. } => ErrorKind::SingularPivot,
            Self::Shape(ShapeError::OutOfMemory) | Self::MemoryLimit { .. } | Self::OutOfMemory(_) => {
                ErrorKind::OutOfMemory
            }
            Self::OpenCl { .. } | Self::Device(_) | Self::Write(_) => ErrorKind::Device,
            Self::Shape(_)
            | Self::LengthMismatch { .. }
            | Self::NotFinite { .. }
            | Self::InvalidSetting { .. }
            | Self::PatternMismatch
            | Self::NotFactored
            | Self::Invalid(_) => ErrorKind::InvalidInput,
        }
    }
}
