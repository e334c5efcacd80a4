//! The preconditioners, each as one list of stages that every back end executes.

mod kind;
mod stages;

pub use kind::{Precision, Precond, Weights};
pub use stages::{ApplyStage, FsaiFactor, IluRhs, Region, SetupStage};
