//! D3Q19 lattice Boltzmann flow in a driven cavity and through a porous medium.

mod cavity_sweep;
mod collision;
mod cpu;
mod definition;
mod flow;
mod image;
mod lattice;
mod medium;
mod medium_sweep;
mod opencl;
mod populations;
mod reference;
#[cfg(test)]
mod tests;
mod voxels;

pub(super) use definition::DEFINITION;
