//! The input of a study's cases: a linear system, or a companion workload's problem.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Instant;

use super::Source;
use super::digest::compute_digest;
use crate::Error;
use crate::distributed::cluster::Cluster;
use crate::measure::{Problem, ProblemMetadata};
use crate::workloads::{Instance, WorkloadInput};

/// A problem that has not been loaded.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum BenchmarkInput {
    System(Source),
    Workload(WorkloadInput),
}

pub(super) struct LoadedInput {
    pub metadata: ProblemMetadata,
    pub problem: LoadedProblem,
    /// The readers' warnings.
    pub warnings: Vec<String>,
}

pub(super) enum LoadedProblem {
    System(Problem),
    Workload(Instance),
}

impl BenchmarkInput {
    pub fn format_name(&self) -> String {
        match self {
            Self::System(source) => source.name(),
            Self::Workload(input) => input.format_name(),
        }
    }

    pub fn path(&self) -> Option<&Path> {
        match self {
            Self::System(source) => source.path(),
            Self::Workload(input) => input.get_path(),
        }
    }

    /// The number of unknowns, if it is known without loading.
    pub fn count_unknowns(&self) -> Option<usize> {
        match self {
            Self::System(source) => source.get_unknown_count(),
            Self::Workload(input) => input.count_unknowns(),
        }
    }

    /// A key that is unique within a study.
    pub fn compute_key(&self) -> String {
        match self {
            Self::System(source) => source.compute_key(),
            Self::Workload(input) => compute_digest(input),
        }
    }

    /// A hash of the paths, sizes and modification times of its files. `None` if one is missing or is a pipe.
    pub fn compute_file_stamp(&self) -> Option<String> {
        let files = match self {
            Self::System(source) => source.list_files(source.rhs_file().as_deref()),
            Self::Workload(input) => input.list_files(),
        };
        let read_metadata = |path: PathBuf| {
            let file = fs::metadata(&path).ok().filter(fs::Metadata::is_file)?;
            // serde rejects a `SystemTime` before 1970.
            Some((path.into_os_string(), file.len(), format!("{:?}", file.modified().ok()?)))
        };
        files.into_iter().map(read_metadata).collect::<Option<Vec<_>>>().map(compute_digest)
    }

    /// Reads or generates the problem. A linear system is distributed over `communicator`, if there is one.
    pub fn load_problem(
        &self,
        communicator: Option<&Cluster>,
        warn: &mut dyn FnMut(&str),
    ) -> Result<LoadedInput, Error> {
        let mut warnings = Vec::new();
        let mut collect_warning = |warning: String| warn(warnings.push_mut(warning));
        let (metadata, problem) = match self {
            Self::System(source) => {
                let problem = source.load_across(communicator, source.rhs_file().as_deref(), collect_warning);
                let problem = problem.map_err(|error| {
                    (if error.is_out_of_memory() { Error::OutOfMemory } else { Error::Invalid })(error.to_string())
                })?;
                (ProblemMetadata::from_problem(&problem), LoadedProblem::System(problem))
            }
            Self::Workload(input) => {
                let start = Instant::now();
                let instance = input.load_instance(&mut collect_warning)?;
                (ProblemMetadata::from_workload(input, &instance, start.elapsed()), LoadedProblem::Workload(instance))
            }
        };
        Ok(LoadedInput { metadata, problem, warnings })
    }
}
