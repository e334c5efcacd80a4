//! How a solve can end.

use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, VariantNames};

use crate::error::{Error, ErrorKind};

/// Why a case stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, Display, EnumString, VariantNames)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
pub enum Status {
    /// The true residual meets the tolerance.
    Converged,
    /// The iteration limit was reached first.
    MaxIterations,
    /// Rounding error keeps the true residual above the tolerance.
    Stagnated,
    /// The residual grew far beyond its initial norm and stayed there.
    Diverged,
    /// The recurrence divided by zero or overflowed, and restarts did not help.
    Breakdown,
    /// The factorisation met a singular block.
    SingularPivot,
    /// The device has too little memory.
    OutOfMemory,
    /// The device or its driver failed.
    DeviceError,
    /// A time-stepping workload ran all of its steps, and matches its serial reference.
    Completed,
    /// A workload's result differs from its serial reference by more than the tolerance.
    VerificationFailed,
    /// The caller's cancellation check ended the solve.
    Cancelled,
}

impl Status {
    /// Whether the result is verified.
    pub fn is_success(self) -> bool {
        matches!(self, Self::Converged | Self::Completed)
    }

    /// Whether a resource failure ended the case, so that a retry may succeed.
    pub fn is_resource_failure(self) -> bool {
        matches!(self, Self::OutOfMemory | Self::DeviceError)
    }
}

impl Error {
    /// The status of a case that ends in this error; `None` for invalid input.
    pub fn status(&self) -> Option<Status> {
        match self.kind() {
            ErrorKind::InvalidInput => None,
            ErrorKind::SingularPivot => Some(Status::SingularPivot),
            ErrorKind::OutOfMemory => Some(Status::OutOfMemory),
            ErrorKind::Device => Some(Status::DeviceError),
        }
    }
}
