//! Reads and writes linear systems in the formats of simulators and solver libraries, which `docs/files.md` describes.
//!
//! ```no_run
//! let system = darcybench::io::read_system("A.petsc".as_ref(), None)?;
//! println!("{} unknowns; right-hand side: {}", system.matrix.unknown_count(), system.rhs.is_some());
//! # Ok::<(), darcybench::io::ReadError>(())
//! ```

mod assembly;
mod decompress;
mod detect;
mod discovery;
mod error;
mod fasp;
mod format;
mod harwell_boeing;
mod hypre;
mod input;
mod limits;
mod listing;
#[doc(hidden)]
pub mod market;
mod names;
mod numpy;
mod petsc;
mod read;
mod sequence;
mod sink;
mod text;
mod write;

pub(crate) use decompress::open_stream;
pub use detect::detect_format;
pub use discovery::{find_generic_rhs, find_primary_file, find_rhs_file, is_matrix_file, list_system_files};
pub use error::ReadError;
pub use format::{Format, SYNTHETIC_COMMENT};
pub use listing::{StoredSystem, SystemPosition, list_systems};
pub use names::{compare_file_names, get_system_name};
pub(crate) use read::{BundledRhs, LocalSystem, RhsReader, read_local_system};
pub use read::{SystemFile, read_system};

pub use write::{OutputSystem, write_sequence, write_system};
