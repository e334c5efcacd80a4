//! Studies: finds the systems, runs the cases, and saves each result in a resumable store.

mod csv_export;
mod digest;
mod execution;
mod identity;
mod input;
mod journal;
mod manifest;
mod output_directory;
mod ranks;
pub mod replay;
mod result_store;
mod search;
mod selection;
mod shard;
mod source;
mod store;
mod study;
mod sweep;

pub use csv_export::{RESULTS_FILE, to_csv};
pub use execution::StudyEvent;
pub use identity::Identity;
pub(crate) use output_directory::ARCHIVE_DIRECTORY;
pub use output_directory::{OutputDirectory, OutputError};
pub use result_store::{OutputConflictError, ResultStore, ResumePolicy};
pub use search::{Search, get_set_path, load_set};
pub use selection::Selection;
pub use shard::Shard;
pub(crate) use shard::ShardMetadata;
pub use source::{DEFAULT_SEED, InputError, Source};
pub(crate) use store::StoredStudy;
pub use store::{STORE_FILE, StoreError, load_results};
pub use study::Study;
pub use sweep::{Auto, Parts, Sweep, UNPRECONDITIONED_MAX_ITERATIONS};
