//! The dense column-major matrix product, in each order of its three loops and in tiles.

mod definition;
mod loop_orders;
mod opencl;
mod product;
mod tiled;

pub(super) use definition::DEFINITION;
