//! Ocean tracer spin-up by transport matrices: `y <- A_imp(t) (A_exp(t) y + q(y))`.

mod calendar;
mod cpu;
mod definition;
mod directory;
mod generate;
mod kernels;
mod ocean;
mod opencl;
mod packed;
mod reference;
mod source_terms;
mod spin_up;
mod spmv;
#[cfg(test)]
mod tests;

pub use calendar::STEPS_PER_YEAR;
pub(super) use definition::DEFINITION;
pub use ocean::Ocean;
use source_terms::{Model, Tracers};
