//! Synthetic reservoir Jacobians, and the named sets of them.
//!
//! A [`Field`] holds the parameters of a reservoir. They determine a faulted grid, its rock, the fluid state, the wells,
//! and finally the linear system of one Newton step of a fully implicit black-oil model.
//!
//! Every random number is a hash of the seed and an index, sums run in a fixed order, and the only functions beyond
//! IEEE arithmetic come from `libm`. So a field gives the same bits on any machine, with any number of threads.

mod dual;
mod field;
mod fluid;
mod grid;
mod jacobian;
pub(crate) mod noise;
mod permeability;
mod reservoir;
mod rhs;
mod rock;
mod set;
mod state;
#[cfg(test)]
mod tests;
mod wells;

pub use field::{Field, Fluids, GenerateError, Geology, MAX_PERFORATIONS, Wells};
pub use jacobian::System;
pub use permeability::{Permeability, PermeabilityError};
pub(crate) use rhs::generate_distributed_rhs;
pub use rhs::seeded_rhs;
pub use set::{Member, Set, SetError};
