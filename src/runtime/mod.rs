//! The machine's resources: threads, SIMD, OpenCL queues, memory and files. It knows no solver.

mod arena;
pub mod atomic_file;
pub mod cpu;
pub mod grouping;
mod host_threads;
mod limits;
pub mod memory;
pub mod opencl;
mod page_pool;
pub mod parallel;

pub use arena::{Arena, ArenaVec};
pub use host_threads::HostThreads;
pub use limits::Limits;
pub use page_pool::{PoolVec, ReuseScope};

/// Takes disjoint index ranges, from any threads.
pub type RangeVisitor<'a> = dyn Fn(std::ops::Range<usize>) + Sync + 'a;
