//! Finds and reads result stores and peer files in directory trees.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use walkdir::WalkDir;

use super::peers::{self, CsvContents, PeerRow, PeerRowError};
use crate::bench::{ARCHIVE_DIRECTORY, STORE_FILE, ShardMetadata, StoreError, StoredStudy};
use crate::measure::Measurement;

/// Why results could not be loaded.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum LoadError {
    #[error("cannot read {}: {cause}", path.display())]
    Unreadable { path: PathBuf, cause: io::Error },
    #[error(
        "{} contains no {STORE_FILE} and no peer rows{}; pass an output directory of bench",
        path.display(),
        skipped_files.first().map(|message| format!(" ({message})")).unwrap_or_default()
    )]
    Empty { path: PathBuf, skipped_files: Vec<String> },
    #[error("the input directories contain no darcybench case; pass an output directory of bench")]
    NoCases,
    #[error("{}: {cause}", path.display())]
    Peer { path: PathBuf, cause: PeerRowError },
    #[error(transparent)]
    Store(#[from] StoreError),
}

/// The results of any number of studies and peers.
#[derive(Default)]
pub struct LoadedResults {
    /// darcybench's cases, without duplicate records.
    pub cases: Vec<Measurement>,
    /// A message for each CSV file that has neither peer rows nor exported records, with the cause.
    pub skipped_files: Vec<String>,
    pub(super) peer_rows: Vec<PeerRow>,
    pub(super) not_run: Vec<String>,
    pub(super) shards: Vec<ShardMetadata>,
    /// Canonical paths, so that overlapping directories and links do not load a file twice.
    pub(super) loaded_paths: HashSet<PathBuf>,
}

impl LoadedResults {
    /// Searches `directories` recursively, except the `earlier` directories in which `bench` archives results.
    pub fn from_directories(directories: &[PathBuf]) -> Result<Self, LoadError> {
        let mut loaded = Self::default();
        for directory in directories {
            let entries = WalkDir::new(directory).follow_links(true).sort_by_file_name().into_iter();
            let (mut has_results, skipped_count) = (false, loaded.skipped_files.len());
            for entry in entries.filter_entry(|entry| entry.depth() == 0 || entry.file_name() != ARCHIVE_DIRECTORY) {
                let entry = entry.map_err(|error| LoadError::Unreadable {
                    path: error.path().unwrap_or(directory).into(),
                    cause: error.into_io_error().unwrap_or_else(|| io::Error::other("symbolic link loop")),
                })?;
                has_results |= entry.file_type().is_file() && loaded.load_file(entry.path())?;
            }
            if !has_results {
                let skipped_files = loaded.skipped_files.split_off(skipped_count);
                return Err(LoadError::Empty { path: directory.clone(), skipped_files });
            }
        }
        let mut seen_records = HashSet::new();
        loaded.cases.retain(|case| seen_records.insert(format!("{:?}", case.record)));
        loaded.not_run = loaded.not_run.into_iter().unique().collect();
        loaded.skipped_files = loaded.skipped_files.into_iter().unique().collect();
        if loaded.cases.is_empty() { Err(LoadError::NoCases) } else { Ok(loaded) }
    }

    /// Returns whether the file contains results.
    fn load_file(&mut self, path: &Path) -> Result<bool, LoadError> {
        let to_error = |cause| LoadError::Unreadable { path: path.into(), cause };
        let study_directory = path.parent().filter(|_| path.ends_with(STORE_FILE));
        let is_csv = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("csv"));
        if study_directory.is_none() && !is_csv {
            return Ok(false);
        }
        let canonical_path = fs::canonicalize(path).map_err(to_error)?;
        if self.loaded_paths.contains(&canonical_path) {
            return Ok(true);
        }
        if let Some(directory) = study_directory {
            let store = StoredStudy::load(directory)?;
            self.not_run.extend(store.list_not_run());
            self.cases.extend(store.cases);
            self.shards.extend(store.shard);
        } else {
            let contents = peers::parse_csv(File::open(path).map_err(to_error)?);
            match contents.map_err(|cause| LoadError::Peer { path: path.into(), cause })? {
                CsvContents::PeerRows(rows) => self.peer_rows.extend(rows),
                CsvContents::ExportedRecords => return Ok(false),
                CsvContents::Unrecognised { cause } => {
                    self.skipped_files.push(format!("skipped {}: {cause}", path.display()));
                    return Ok(false);
                }
            }
        }
        self.loaded_paths.insert(canonical_path);
        Ok(true)
    }
}
