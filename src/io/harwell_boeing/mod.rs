//! Harwell-Boeing and Rutherford-Boeing text: four or five header lines, and then compressed columns in Fortran's
//! fixed-width fields.

mod fields;
mod read;
mod write;

pub use read::{has_rhs, is_harwell_boeing, read_system};
pub use write::write_matrix;
