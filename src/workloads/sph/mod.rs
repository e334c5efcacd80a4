//! A dam break by weakly compressible smoothed particle hydrodynamics, with a cell list.

mod cell_list;
mod column;
mod cpu;
mod definition;
mod opencl;
mod reference;
mod tank;

pub(super) use definition::DEFINITION;
