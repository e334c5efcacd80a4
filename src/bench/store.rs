//! The stored form of a study: the snapshot `results.json`, and the changes that its journal holds.

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::identity::Identity;
use super::journal::{JOURNAL_FILE, parse_entries};
use super::shard::ShardMetadata;
use crate::measure::{FORMAT_VERSION, Measurement, Record};

/// The file name of a study's snapshot.
pub const STORE_FILE: &str = "results.json";

/// A stored study could not be loaded.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
#[non_exhaustive]
pub enum StoreError {
    #[error("cannot read {}: {cause}", path.display())]
    Unreadable { path: PathBuf, cause: io::Error },
    #[error("{} holds no darcybench results: {cause}", path.display())]
    Malformed { path: PathBuf, cause: serde_json::Error },
    #[error("{} has format_version {version}, but at most {FORMAT_VERSION} is supported; upgrade darcybench", path.display())]
    UnsupportedVersion { path: PathBuf, version: u32 },
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct StoredStudy {
    format_version: u32,
    #[serde(default, rename = "study")]
    pub(super) identity: Identity,
    /// Indexed by input key.
    #[serde(default)]
    pub(super) systems: BTreeMap<String, SystemEntry>,
    pub cases: Vec<Measurement>,
    /// One message per input or case that produced no record.
    pub(super) not_run: Vec<String>,
    #[serde(default, rename = "cases_left")]
    pub(super) remaining_case_count: usize,
    #[serde(rename = "shard")]
    pub shard: Option<ShardMetadata>,
}

/// Cached metadata that lets a resumed run skip a system without loading it.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct SystemEntry {
    pub name: String,
    pub fingerprint: String,
    #[serde(rename = "unknowns")]
    pub unknown_count: usize,
    /// A digest of the sizes and modification times of its files when they were read.
    #[serde(rename = "stamp")]
    pub metadata_digest: Option<String>,
    /// The error message of each case whose settings are invalid for this system.
    #[serde(rename = "refusals")]
    pub rejected_cases: BTreeMap<String, String>,
}

impl SystemEntry {
    pub fn matches_record(&self, record: &Record) -> bool {
        record.fingerprint == self.fingerprint && record.matrix == self.name
    }
}

/// One update of a stored study. A journal entry is a list of these.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Change {
    SetSystem { key: String, system: SystemEntry },
    RemoveSystem { key: String },
    AddCase(Box<Measurement>),
    RemoveCase { index: usize },
    ReplaceCase { index: usize, case: Box<Measurement> },
    AddNotRun(String),
    SetRemainingCaseCount(usize),
}

/// Loads the cases that `bench` saved in `directory`, also if it is still running or was killed.
pub fn load_results(directory: &Path) -> Result<Vec<Measurement>, StoreError> {
    Ok(StoredStudy::load(directory)?.cases)
}

impl StoredStudy {
    pub(super) fn new(identity: Identity) -> Self {
        Self { format_version: FORMAT_VERSION, identity, ..Self::default() }
    }

    /// One message per input or case without a record, and one if the study is unfinished.
    pub fn list_not_run(&self) -> Vec<String> {
        let count = self.remaining_case_count;
        let unfinished = format!("the study is unfinished (cases left: {count}); the same command resumes it");
        self.not_run.iter().cloned().chain((count > 0).then_some(unfinished)).collect()
    }

    /// Reads the snapshot and replays its journal.
    pub fn load(directory: &Path) -> Result<Self, StoreError> {
        // The journal first: if a running study compacts it in between, the newer snapshot has all its entries.
        let path = directory.join(JOURNAL_FILE);
        let journal = match fs::read(&path) {
            Err(cause) if cause.kind() != ErrorKind::NotFound && directory.is_dir() => {
                return Err(StoreError::Unreadable { path, cause });
            }
            contents => contents.unwrap_or_default(),
        };
        let path = directory.join(STORE_FILE);
        let snapshot = fs::read(&path).map_err(|cause| StoreError::Unreadable { path: path.clone(), cause })?;
        let mut study = Self::parse_snapshot(&snapshot, path)?;
        parse_entries::<Vec<Change>>(&journal, &snapshot).flatten().for_each(|change| study.apply_change(change));
        Ok(study)
    }

    fn parse_snapshot(snapshot: &[u8], path: PathBuf) -> Result<Self, StoreError> {
        #[derive(Deserialize)]
        struct Header {
            format_version: u32,
        }
        // The version first, since a later format may not parse.
        match serde_json::from_slice(snapshot) {
            Ok(Header { format_version: version }) if version > FORMAT_VERSION => {
                Err(StoreError::UnsupportedVersion { path, version })
            }
            _ => serde_json::from_slice(snapshot).map_err(|cause| StoreError::Malformed { path, cause }),
        }
    }

    pub(super) fn apply_change(&mut self, change: Change) {
        match change {
            Change::SetSystem { key, system } => drop(self.systems.insert(key, system)),
            Change::RemoveSystem { key } => drop(self.systems.remove(&key)),
            Change::AddCase(case) => self.cases.push(*case),
            // Only a corrupt journal has an index out of range.
            Change::RemoveCase { index } | Change::ReplaceCase { index, .. } if index >= self.cases.len() => {}
            Change::RemoveCase { index } => drop(self.cases.remove(index)),
            Change::ReplaceCase { index, case } => self.cases[index] = *case,
            Change::AddNotRun(message) => self.not_run.push(message),
            Change::SetRemainingCaseCount(count) => self.remaining_case_count = count,
        }
    }
}
