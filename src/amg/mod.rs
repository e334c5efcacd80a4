//! The pressure stage of CPR: decoupling weights, the AMG hierarchy, and the steps that update and apply it.
//! Device-independent.

mod accumulator;
mod csr;
mod dominance;
mod hierarchy;
mod interpolation;
mod plan;
mod pressure;
mod scaling;
mod splitting;
#[cfg(test)]
pub mod tests;
mod weights;

pub use csr::{CsrMatrix, CsrPattern};
pub use dominance::estimate_pressure_dominance;
#[cfg(test)]
pub use hierarchy::Hierarchy;
pub use hierarchy::{MAX_COARSENING_RATIO, MAX_COARSEST_ROWS, MIN_RELATIVE_DIAGONAL};
pub use interpolation::{MAX_DISTRIBUTED_ROW_LENGTH, MAX_WEIGHT_COUNT, MIN_RELATIVE_WEIGHT};
pub use plan::{CycleStep, JACOBI_WEIGHT, LevelOperands, MatrixRows, MultigridPlan, get_min_relative_pivot};
pub use pressure::{PressureHierarchy, PressureStage, PressureSystem};
pub use splitting::{MAX_ROW_SUM, STRENGTH_THRESHOLD};
pub use weights::{TrueImpesWeights, compute_quasi_impes_weights, get_cell_weights};
