//! The sections of a report. Each answers one question with findings, charts and tables.

pub mod ablation;
mod comparison;
pub mod convergence;
mod crossover;
mod fastest;
pub mod method;
pub mod overheads;
pub mod phases;
pub mod rank_scaling;
mod section;
pub mod speedup;
pub mod tables;
pub mod thread_scaling;
pub mod warnings;
pub mod workloads;

pub use section::{ChartName, Section};
