//! The Poisson problem by successive over-relaxation, in four orderings.

mod cpu;
mod definition;
mod kernels;
mod layout;
mod opencl;
mod ordering;
mod poisson;
mod schedule;
mod solve;
#[cfg(test)]
mod tests;

pub(super) use definition::DEFINITION;
pub use ordering::Ordering;
use poisson::Poisson;
