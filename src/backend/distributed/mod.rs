//! One solve over several ranks, each with a local back end for whole subdomains.

mod communication_plan;
mod kernels;

pub use communication_plan::CommunicationPlan;
pub use kernels::DistributedBackend;
