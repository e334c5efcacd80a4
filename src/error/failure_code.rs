//! The codes that the command line exits with and the C library returns.

use serde::{Deserialize, Serialize};

use super::ErrorKind;

/// The non-zero exit codes of the command line, which the C library also returns.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum FailureCode {
    /// The solve did not converge, or met a singular pivot.
    NoSolution = 1,
    /// Bad input or usage.
    BadInput = 2,
    /// A device failed, or memory or disk space ran out.
    Resource = 3,
    /// SIGINT or SIGTERM ended a study.
    Interrupted = 130,
}

impl From<ErrorKind> for FailureCode {
    fn from(kind: ErrorKind) -> Self {
        match kind {
            ErrorKind::InvalidInput => Self::BadInput,
            ErrorKind::SingularPivot => Self::NoSolution,
            ErrorKind::OutOfMemory | ErrorKind::Device => Self::Resource,
        }
    }
}
