//! The results of a running study: which cases are complete, and when they are written to disk.

use std::collections::HashSet;
use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use super::csv_export::{RESULTS_FILE, to_csv};
use super::identity::Identity;
use super::input::BenchmarkInput;
use super::journal::{JOURNAL_FILE, Journal};
use super::output_directory::{OutputDirectory, OutputError};
use super::shard::ShardMetadata;
use super::store::{Change, STORE_FILE, StoreError, StoredStudy, SystemEntry};
use crate::measure::{Case, Measurement, ProblemMetadata};
use crate::runtime::atomic_file::write_atomically;

/// The output directory holds files that a study may not replace. Nothing in it has changed.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
#[non_exhaustive]
pub enum OutputConflictError {
    #[error("{reason}; choose another --out, or add --fresh to move those results to {}", archive.display())]
    OtherResults { reason: String, archive: PathBuf },
    #[error(transparent)]
    Output(#[from] OutputError),
}

/// What to do with the results that are already in the output directory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ResumePolicy {
    /// Resume the same study; fail on any other.
    ResumeOrFail,
    /// Resume the same study; archive any other.
    ResumeOrArchive,
    /// Archive the results in every case.
    Archive,
}

/// Whether the results on disk must be archived before the next write.
#[derive(Clone, Copy, PartialEq, Eq)]
enum ArchiveState {
    NotRequired,
    Required,
    /// One archive per run suffices: it has every result of the previous runs.
    Done,
}

/// The results of the study in one output directory.
pub struct ResultStore {
    directory: OutputDirectory,
    study: StoredStudy,
    /// `None` if the next save must write a snapshot.
    journal: Option<Journal>,
    unsaved_changes: Vec<Change>,
    archive_state: ArchiveState,
    has_resource_failure: bool,
}

impl ResultStore {
    /// Resumes or starts a study. Existing results are archived only once there is a new result to save.
    ///
    /// `report_names` are the files that every report has. A conflict on one of them fails here, before any case runs.
    pub fn open(
        directory: OutputDirectory,
        identity: Identity,
        policy: ResumePolicy,
        report_names: &[&str],
    ) -> Result<Self, OutputConflictError> {
        let required_names = [report_names, &[RESULTS_FILE, JOURNAL_FILE, STORE_FILE]].concat();
        directory.check_archivable(&required_names)?;
        let existing_names =
            directory.find_archivable_files(directory.output_names().chain([RESULTS_FILE, STORE_FILE]))?;
        let existing = (!existing_names.is_empty()).then(|| StoredStudy::load(directory.path()));
        let (mut study, archive_state) = match (existing, policy) {
            (None, _) => (StoredStudy::new(identity), ArchiveState::NotRequired),
            (Some(_), ResumePolicy::Archive) => (StoredStudy::new(identity), ArchiveState::Required),
            (Some(Ok(study)), _) if study.identity == identity => (study, ArchiveState::NotRequired),
            // A command with a mistyped input leaves a study without cases.
            (Some(Ok(study)), _) if study.cases.is_empty() => (StoredStudy::new(identity), ArchiveState::NotRequired),
            (Some(_), ResumePolicy::ResumeOrArchive) => (StoredStudy::new(identity), ArchiveState::Required),
            (Some(existing), ResumePolicy::ResumeOrFail) => {
                let reason = describe_conflict(directory.path(), existing, &identity);
                return Err(OutputConflictError::OtherResults { reason, archive: directory.find_archive_path() });
            }
        };
        if archive_state == ArchiveState::NotRequired {
            directory.check_replaceable(&required_names)?;
        }
        study.not_run.clear();
        Ok(Self {
            directory,
            study,
            journal: None,
            unsaved_changes: Vec::new(),
            archive_state,
            has_resource_failure: false,
        })
    }

    /// The output directory.
    pub fn directory(&self) -> &OutputDirectory {
        &self.directory
    }

    /// One result per case that ran, whatever its status.
    pub fn cases(&self) -> &[Measurement] {
        &self.study.cases
    }

    /// One message per input or case without a record, and one if the study is unfinished.
    pub fn list_not_run(&self) -> Vec<String> {
        self.study.list_not_run()
    }

    /// Whether a device failed or memory ran out during this run.
    pub fn has_resource_failure(&self) -> bool {
        self.has_resource_failure
    }

    /// The entry of a previous run for `input`, if its files have the same size and modification time.
    pub(super) fn find_unchanged_system(&self, input: &BenchmarkInput) -> Option<&SystemEntry> {
        let digest = input.compute_file_stamp()?;
        self.study.systems.get(&input.compute_key()).filter(|system| system.metadata_digest.as_ref() == Some(&digest))
    }

    /// Whether `case` has a result that a retry would not change.
    pub(super) fn is_case_complete(&self, system: &SystemEntry, case: &Case) -> bool {
        self.find_case_index(system, case).is_some_and(|index| !self.cases()[index].record.status.is_resource_failure())
    }

    fn find_case_index(&self, system: &SystemEntry, case: &Case) -> Option<usize> {
        self.cases()
            .iter()
            .position(|result| system.matches_record(&result.record) && case.matches_record(&result.record))
    }

    /// Registers a loaded system. Also returns whether results for its previous contents were removed.
    pub(super) fn register_system(
        &mut self,
        input: &BenchmarkInput,
        metadata_digest: Option<String>,
        problem: &ProblemMetadata,
    ) -> (SystemEntry, bool) {
        let system = SystemEntry {
            name: problem.name.clone(),
            fingerprint: problem.fingerprint.clone(),
            unknown_count: problem.unknown_count,
            metadata_digest,
            rejected_cases: Default::default(),
        };
        let key = input.compute_key();
        let has_changed =
            self.study.systems.get(&key).is_some_and(|previous| previous.fingerprint != system.fingerprint);
        self.record_change(Change::SetSystem { key, system: system.clone() });
        (system, has_changed && self.remove_orphaned_cases())
    }

    /// Removes the systems that are not among `inputs`. Returns whether any of them had results.
    pub(super) fn retain_systems(&mut self, inputs: &[BenchmarkInput]) -> bool {
        let keys: HashSet<_> = inputs.iter().map(BenchmarkInput::compute_key).collect();
        let removed_keys: Vec<_> = self.study.systems.keys().filter(|key| !keys.contains(*key)).cloned().collect();
        removed_keys.into_iter().for_each(|key| self.record_change(Change::RemoveSystem { key }));
        self.remove_orphaned_cases()
    }

    /// Removes the cases that match no registered system. Returns whether there were any.
    fn remove_orphaned_cases(&mut self) -> bool {
        let systems: HashSet<_> =
            self.study.systems.values().map(|system| (&system.name, &system.fingerprint)).collect();
        let is_orphaned = |case: &Measurement| !systems.contains(&(&case.record.matrix, &case.record.fingerprint));
        // Descending, so that a removal does not shift the remaining indices.
        let indices: Vec<_> =
            (0..self.cases().len()).rev().filter(|&index| is_orphaned(&self.cases()[index])).collect();
        indices.iter().for_each(|&index| self.record_change(Change::RemoveCase { index }));
        if !indices.is_empty() && self.archive_state == ArchiveState::NotRequired {
            self.archive_state = ArchiveState::Required;
        }
        !indices.is_empty()
    }

    /// Adds the result of `case`, replacing that of a failed attempt.
    pub(super) fn insert_result(&mut self, system: &SystemEntry, case: &Case, result: Measurement) {
        self.has_resource_failure |= result.record.status.is_resource_failure();
        self.record_change(match self.find_case_index(system, case) {
            Some(index) => Change::ReplaceCase { index, case: Box::new(result) },
            None => Change::AddCase(Box::new(result)),
        });
    }

    /// Records that `case` is invalid for `input`, so that a resumed run need not load it to find that out.
    pub(super) fn record_rejected_case(&mut self, input: &BenchmarkInput, case: &Case, reason: &str) {
        let key = input.compute_key();
        if let Some(mut system) = self.study.systems.get(&key).cloned() {
            system.rejected_cases.insert(case.to_string(), reason.into());
            self.record_change(Change::SetSystem { key, system });
        }
    }

    pub(super) fn record_not_run(&mut self, reason: String, is_resource_failure: bool) {
        self.has_resource_failure |= is_resource_failure;
        if !self.study.not_run.contains(&reason) {
            self.record_change(Change::AddNotRun(reason));
        }
    }

    /// Only snapshots store the shard, so call this before the first save.
    pub(super) fn set_shard(&mut self, shard: Option<ShardMetadata>) {
        self.study.shard = shard;
    }

    pub(super) fn set_remaining_case_count(&mut self, count: usize) {
        self.record_change(Change::SetRemainingCaseCount(count));
    }

    fn record_change(&mut self, change: Change) {
        self.unsaved_changes.push(change.clone());
        self.study.apply_change(change);
    }

    /// Makes all changes durable, in amortised constant time per case. A finished study leaves no journal.
    ///
    /// Calls `on_archive` with the archive's path if previous results had to be archived.
    pub(super) fn save_changes(&mut self, on_archive: impl FnOnce(&Path)) -> Result<(), OutputError> {
        let is_finished = self.study.remaining_case_count == 0;
        // After a failed append the journal stays closed, since its last line may be truncated.
        match self.journal.take() {
            Some(mut journal) if !journal.is_full() && !is_finished && self.archive_state != ArchiveState::Required => {
                let path = self.directory.path().join(JOURNAL_FILE);
                journal.append_entry(&self.unsaved_changes).map_err(OutputError::with_path(&path))?;
                self.unsaved_changes.clear();
                self.journal = Some(journal);
                Ok(())
            }
            _ => self.write_snapshot(!is_finished, on_archive),
        }
    }

    /// Writes all results to `results.json` and `results.csv`, and deletes the journal.
    ///
    /// Calls `on_archive` with the archive's path if previous results had to be archived.
    pub fn save_snapshot(&mut self, on_archive: impl FnOnce(&Path)) -> Result<(), OutputError> {
        self.journal = None;
        self.write_snapshot(false, on_archive)
    }

    fn write_snapshot(&mut self, open_journal: bool, on_archive: impl FnOnce(&Path)) -> Result<(), OutputError> {
        if self.archive_state == ArchiveState::Required {
            // A command with a mistyped input archives nothing.
            if self.study.cases.is_empty() && !self.study.not_run.is_empty() {
                return Ok(());
            }
            on_archive(&self.archive_results()?);
            self.archive_state = ArchiveState::Done;
        }
        let [snapshot_path, journal_path, csv_path] =
            [STORE_FILE, JOURNAL_FILE, RESULTS_FILE].map(|name| self.directory.path().join(name));
        let snapshot =
            serde_json::to_vec(&self.study).map_err(io::Error::from).map_err(OutputError::with_path(&snapshot_path))?;
        write_atomically(&snapshot_path, |file| file.write_all(&snapshot))
            .map_err(OutputError::with_path(&snapshot_path))?;
        self.unsaved_changes.clear();
        if open_journal {
            self.journal =
                Some(Journal::create(&journal_path, &snapshot).map_err(OutputError::with_path(&journal_path))?);
        } else if journal_path.exists() {
            fs::remove_file(&journal_path).map_err(OutputError::with_path(&journal_path))?;
        }
        let csv =
            to_csv(self.cases().iter().map(|case| case.record.clone())).map_err(OutputError::with_path(&csv_path))?;
        self.directory.write_files(&[(RESULTS_FILE.into(), csv)])
    }

    /// The snapshot and the journal are copied, so that the directory has a study to resume at every moment.
    fn archive_results(&self) -> Result<PathBuf, OutputError> {
        let copied_names = self.directory.find_archivable_files([JOURNAL_FILE, STORE_FILE])?;
        let moved_names = self.directory.find_archivable_files(self.directory.output_names().chain([RESULTS_FILE]))?;
        self.directory.create_archive(&copied_names, &moved_names)
    }
}

fn describe_conflict(directory: &Path, existing: Result<StoredStudy, StoreError>, identity: &Identity) -> String {
    let directory = directory.display();
    match existing {
        Ok(study) => {
            let differences = identity.list_differences(&study.identity).join(", ");
            format!("{directory} holds another study (it differs in {differences})")
        }
        Err(StoreError::Unreadable { cause, .. }) if cause.kind() == ErrorKind::NotFound => {
            format!("{directory} holds a report or results that cannot be resumed")
        }
        Err(error) => error.to_string(),
    }
}
