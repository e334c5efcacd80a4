//! What a library user calls: choose a [`Device`], and then use a [`Solver`], or analyse, factor and solve.

mod analysis;
mod cost_model;
mod decoupled_rows;
mod device;
mod device_ranks;
mod factors;
mod hierarchy;
mod matrix_hash;
mod options;
mod pinned_array;
mod precision_policy;
mod precond_choice;
mod profile;
mod remedy;
mod resolve;
mod reuse_policy;
mod scaling;
mod settings;
mod setup;
mod solve;
mod solver;
#[cfg(test)]
mod tests;
mod timing;
mod update;
mod vector_scan;
mod weights;

pub use analysis::Analysis;
pub use device::{Device, DeviceInfo, DeviceKind};
pub use factors::{Factors, Solution};
pub use options::Options;
pub use pinned_array::{ArrayRegistration, PinnedArray};
pub use resolve::Resolved;
pub use settings::{Cutting, Settings, UpdatePolicy};
pub use solve::SolveResult;
pub use solver::Solver;
pub(crate) use timing::time_call;
