//! The memory layout of a pattern's data on a device. Both back ends use it, with different SpMV shapes.

mod block_ilu;
mod byte_counts;
pub mod cycle_windows;
mod fsai;
mod ilu_plan;
mod permutation;
mod spmv;
mod storage_precision;
mod system;
mod triangular_solve;

pub use block_ilu::BlockIluLayout;
pub use byte_counts::count_hierarchy_bytes;
pub use fsai::{FsaiLayout, MAX_FSAI_ROW_LENGTH};
pub use ilu_plan::IluPlan;
pub use permutation::RowPermutation;
pub use spmv::{SpmvLayout, SpmvShape};
pub use storage_precision::StoragePrecision;
pub use system::{Border, Layout, LayoutOptions, PreconditionerLayout};
pub use triangular_solve::{BLOCKS_PER_TASK, Task};
