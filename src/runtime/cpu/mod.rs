//! Threads, shared arrays and SIMD dispatch for native kernels.

#[cfg(target_arch = "x86_64")]
pub mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx2_row;
pub mod block_row;
mod dispatch;
mod limits;
pub mod memory;
pub mod prefetch;
pub mod reduction;
pub mod runner;
pub mod simd;
pub mod storage_scalar;
mod streaming_copy;
pub mod thread_pool;

pub use dispatch::InstructionSet;
pub use limits::measure_limits;
pub use streaming_copy::copy_streaming;
