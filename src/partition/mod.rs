//! Decomposes a matrix into ordered, overlapping subdomains, and schedules their rows. Device-independent.

mod aggregation;
mod bisection;
mod coarsening;
mod coupling;
mod cut_share;
mod decomposition;
mod graph;
mod local_index_map;
mod overlap;
mod partitioner;
mod pressure_detection;
mod rank_assignment;
mod refinement;
mod subdomain;
mod subdomain_builder;

pub use crate::matrix::ABSENT;
pub use coupling::CouplingGraph;
pub use decomposition::DomainDecomposition;
pub(crate) use local_index_map::LocalIndexMap;
pub use overlap::Overlap;
pub use partitioner::Partition;
pub use pressure_detection::detect_pressure_index;
pub(crate) use pressure_detection::detect_pressure_index_distributed;
pub(crate) use rank_assignment::assign_ranks;
pub use subdomain::{Edge, OutEdge, Schedule, SchwarzVariant, Subdomain};
