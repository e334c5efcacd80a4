//! Krylov methods, written once over the kernels that a back end provides.

mod bicgstab;
mod convergence;
mod fgmres;
mod kernels;
mod method;
mod scalars;
mod solve;
mod status;
mod stop;

pub use convergence::{IterationOptions, IterationResult, Progress};
pub use fgmres::RESTART_LENGTH as FGMRES_RESTART_LENGTH;
pub use kernels::{BicgstabKernels, Kernels, TrueResidual, Update, Vector};
pub use method::Krylov;
pub use scalars::{DOTS, Dots, Half, Scalars};
pub use solve::solve_system;
pub use status::Status;
pub use stop::Stop;
