//! SciPy's `.npz` matrices, which are zip archives of NumPy's `.npy` arrays.

mod npy;
mod read;
mod write;

pub use read::{detect_matrix, has_rhs, read_system, read_vector};
pub use write::write_system;
