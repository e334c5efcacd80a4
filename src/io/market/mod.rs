//! Reads and writes MatrixMarket files. `docs/files.md` lists the accepted forms.
//!
//! The text after the header is parsed in parallel, in chunks of whole lines. Chunk boundaries depend only on byte
//! offsets, so neither the result nor the error depends on the thread count.

mod amgx;
mod archive;
mod classify;
mod flow_step;
mod flow_wells;
mod header;
mod missing_banner;
mod provenance;
pub(super) mod rank_files;
mod rank_layout;
mod read_matrix;
mod read_vector;
mod write;

pub use archive::ArchiveMember;
pub(super) use classify::{declares_rhs, is_matrix_or_archive, peek_shape};
pub use flow_step::FlowStep;
pub use provenance::{OutputKind, is_seeded_rhs_file};
pub(super) use read_matrix::read_system_rows;
pub use read_matrix::{MatrixFile, read_matrix};
pub(super) use read_vector::read_rhs_from;
pub use read_vector::{VectorFile, read_rhs, read_vector};
pub(super) use write::{write_amgx, write_column, write_coordinate};
pub use write::{write_matrix, write_system, write_vector, write_vector_to};

pub use super::assembly::IndexBase;
pub use super::error::ReadError;
