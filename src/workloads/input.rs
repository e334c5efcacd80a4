//! A workload's problem before it is loaded.

use std::path::{Path, PathBuf};

use serde::{Serialize, Serializer};

use super::definition::ProblemSource;
use super::{Instance, Workload};
use crate::Error;

/// A grid or a path from the command line, and the workload that it is for.
#[derive(Clone, Debug, PartialEq)]
pub struct WorkloadInput {
    pub(crate) workload: Workload,
    source: ProblemSource,
}

impl WorkloadInput {
    /// A synthetic problem.
    pub fn from_grid(workload: Workload, grid: [usize; 3], seed: u64) -> Self {
        Self { workload, source: ProblemSource::Grid { grid, seed, fraction: None } }
    }

    /// A synthetic problem with the workload's parameter: `lbm`'s porosity, or `radiation`'s share of a model.
    pub fn from_grid_and_fraction(workload: Workload, grid: [usize; 3], seed: u64, fraction: f64) -> Self {
        Self { workload, source: ProblemSource::Grid { grid, seed, fraction: Some(fraction) } }
    }

    /// A problem in a file, or in the files of a directory.
    pub fn from_path(workload: Workload, path: &Path) -> Self {
        Self { workload, source: ProblemSource::Path(path.components().collect()) }
    }

    /// The name in tables and charts.
    pub(crate) fn format_name(&self) -> String {
        match &self.source {
            ProblemSource::Path(path) => path.file_name().unwrap_or(path.as_os_str()).to_string_lossy().into(),
            &ProblemSource::Grid { grid, fraction, .. } => {
                (self.workload.get_definition().format_grid_name)(grid, fraction)
            }
        }
    }

    /// The file or directory; `None` for a synthetic problem.
    pub(crate) fn get_path(&self) -> Option<&Path> {
        if let ProblemSource::Path(path) = &self.source { Some(path) } else { None }
    }

    /// The files that loading reads.
    pub(crate) fn list_files(&self) -> Vec<PathBuf> {
        self.get_path().map(self.workload.get_definition().list_files).unwrap_or_default()
    }

    /// The number of unknowns, if it is known without loading.
    pub(crate) fn count_unknowns(&self) -> Option<usize> {
        let ProblemSource::Grid { grid, .. } = self.source else { return None };
        Some((self.workload.get_definition().count_grid_unknowns)(grid))
    }

    /// Reads or generates the problem, and passes the readers' warnings to `warn`.
    pub fn load_instance(&self, warn: &mut dyn FnMut(String)) -> Result<Instance, Error> {
        (self.workload.get_definition().load_instance)(&self.source, warn)
    }
}

impl Serialize for WorkloadInput {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match &self.source {
            ProblemSource::Grid { grid, seed, fraction } => (self.workload, grid, seed, fraction).serialize(serializer),
            // A `Path` fails to serialise unless it is UTF-8.
            ProblemSource::Path(path) => (self.workload, path.as_os_str()).serialize(serializer),
        }
    }
}
