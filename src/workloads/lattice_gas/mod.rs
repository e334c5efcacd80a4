//! The FHP lattice gas, 32 sites to a word.

mod cpu;
mod definition;
mod gas;
mod lattice;
mod opencl;
mod reference;

pub(super) use definition::DEFINITION;
