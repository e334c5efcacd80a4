//! The companion workloads: other computations, benchmarked on the same devices.
//!
//! An [`WorkloadInput`] loads as an [`Instance`], which is set up as a [`Job`] for one [`Method`] on one device.

mod capacity;
mod cpu_executor;
mod definition;
mod executor;
mod gemm;
mod input;
mod job;
mod lattice_gas;
mod lbm;
mod observables;
mod opencl_executor;
mod radiation;
mod registry;
pub mod relaxation;
mod simulation;
mod sph;
#[cfg(test)]
mod tests;
pub mod transport;

pub(crate) use definition::{AUTOMATIC_STEP_COUNT, Units};
pub use definition::{Instance, Method};
pub use executor::ResourceUsage;
pub use input::WorkloadInput;
pub(crate) use job::OperationTotal;
pub use job::{Job, JobResult};
pub use observables::{FlowSlice, Observables};
pub use registry::Workload;
