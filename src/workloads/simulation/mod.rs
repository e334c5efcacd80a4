//! What the workloads that take time steps in single precision share. Each implements [`Model`].

mod backend;
mod driver;
pub mod lanes;
mod model;
mod stateless;
pub mod verification;

pub use backend::{NativeKernels, OpenClKernels};
pub use driver::create_instance;
pub use model::{Model, RunPlan, StepRunner, Summary};
pub use stateless::StatelessKernels;
