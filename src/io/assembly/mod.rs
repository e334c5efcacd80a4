//! Builds a block matrix from the arrays that a file stores. Every reader ends here.

mod assembler;
mod block_rows;
mod compressed;
mod coordinate;
pub mod number_array;
mod scalar_rows;
pub mod symmetry;
mod transpose;
mod value_buffer;

pub use assembler::{Assembler, IndexBase, ParsedSystem, check_declared_block_size, check_vector};
pub use block_rows::BlockLayout;
pub use compressed::CompressedArrays;
