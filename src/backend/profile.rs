//! The operations that a profile reports, and their costs.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use strum::Display;

use crate::krylov::{Half, Update};

/// A kind of kernel launch. Result records store these names in kebab case.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
pub enum Operation {
    /// Copies the matrix into the SpMV's layout.
    Pack,
    /// Computes the preconditioner's factors.
    Factor,
    /// Recomputes the values of CPR's pressure hierarchy.
    Refresh,
    /// Initialises the vectors for a start or a restart.
    Start,
    /// Updates solution, residual and direction, and preconditions the direction. CPR only restricts it here.
    Direction,
    /// Updates the residual and preconditions it. CPR only restricts it here.
    HalfStep,
    /// Preconditions a vector without updating it. CPR only restricts it here.
    Precondition,
    /// CPR's first stage: the multigrid cycle, and the remaining residual.
    Pressure,
    /// CPR's second stage: the triangular solves.
    Sweeps,
    /// The two SpMVs of the approximate inverse.
    Inverse,
    /// Gathers and sums the values of overlap rows.
    Overlap,
    /// The SpMV with the preconditioned direction, and its dot product.
    FirstProduct,
    /// The SpMV with the preconditioned residual, and its dot products.
    SecondProduct,
    /// Dot products with a basis, and linear combinations of it.
    Orthogonalisation,
    /// Halo exchanges and global sums that computation does not overlap, including waits for slower ranks.
    Communication,
    /// Sums the dot products and derives the step lengths.
    Scalars,
    /// Adds the pending correction to the solution.
    Correction,
    /// Recomputes `b - Ax` with the input matrix.
    Residual,
}

impl Operation {
    /// The operation of the kernel that performs `update`.
    pub(crate) fn from_update(update: Update) -> Self {
        match update {
            Update::Direction => Self::Direction,
            Update::HalfStep => Self::HalfStep,
            Update::Correction => Self::Correction,
            Update::Unchanged(_) => Self::Precondition,
        }
    }

    pub(crate) fn from_spmv(half: Half) -> Self {
        if half == Half::First { Self::FirstProduct } else { Self::SecondProduct }
    }

    /// Whether every iteration runs it.
    pub fn is_iteration(self) -> bool {
        (Self::Direction..=Self::Scalars).contains(&self)
    }

    /// Whether one call of it consists of several launches.
    pub(crate) fn is_compound(self) -> bool {
        matches!(self, Self::Factor | Self::Refresh | Self::Pressure | Self::Inverse)
    }
}

/// All launches of one operation.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct OperationCost {
    /// The operation.
    pub operation: Operation,
    /// The number of calls.
    pub call_count: usize,
    /// Their total time, by the device's clock.
    pub time: Duration,
    /// Their minimum total memory traffic: no padding, and each vector entry counted once.
    pub bytes: u64,
}

/// The halo traffic of a distributed solve, as maxima over the ranks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Traffic {
    /// The bytes that a rank sends in one iteration of BiCGStab.
    pub halo_bytes: u64,
    /// The number of ranks that a rank sends to.
    pub neighbour_count: usize,
}
