//! Memory layout and kernels, for native code and for OpenCL.

pub mod cpu;
pub mod distributed;
mod interface;
pub mod layout;
pub mod opencl;
mod profile;

pub use interface::{Backend, LocalBackend};
pub use profile::{Operation, OperationCost, Traffic};
