//! One solve over several ranks: the communicator, the distributed matrix and the halo exchange.

pub mod cluster;
mod halo;
mod matrix;
mod ranks;
mod row_distribution;

pub use halo::{CellLists, Halo, HaloMode, Route};
pub use matrix::DistributedMatrix;
pub use ranks::Ranks;
pub use row_distribution::RowDistribution;
