//! The sections of the companion workloads.

mod common;
mod dispatch;
mod flow_slices;
mod relaxation;
mod simulation;
mod transport;

pub use dispatch::build_sections;
pub use simulation::format_chart_names;
