//! What a workload registers: its methods, its inputs, and how to load a problem.

use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use serde::Serialize;

use super::{Job, Workload};
use crate::{Device, DeviceKind, Error, Settings, Stop};

/// As `max_iterations`, lets a simulation choose its step count from the size of the problem.
pub(crate) const AUTOMATIC_STEP_COUNT: usize = usize::MAX;

/// The static description of a workload.
pub(super) struct WorkloadDefinition {
    pub list_methods: fn() -> Vec<Method>,
    /// The grids that run if the user names no input.
    pub default_grids: &'static [[usize; 3]],
    /// The name of the synthetic problem on a grid, which ends in `-` and the grid.
    pub format_grid_name: fn([usize; 3], Option<f64>) -> String,
    /// The number of unknowns of the synthetic problem on a grid.
    pub count_grid_unknowns: fn([usize; 3]) -> usize,
    /// The files that `load_instance` reads for a path.
    pub list_files: fn(&Path) -> Vec<PathBuf>,
    /// Reads or generates a problem, and passes the readers' warnings to the callback.
    pub load_instance: fn(&ProblemSource, WarningCallback) -> Result<Instance, Error>,
    /// A workload with units gets the report's charts against size.
    pub units: Option<Units>,
}

/// The units of a record's `unknowns` and `throughput`.
#[derive(Clone, Copy)]
pub(crate) struct Units {
    pub size: &'static str,
    pub throughput: &'static str,
}

pub(super) type WarningCallback<'a> = &'a mut dyn FnMut(String);

#[derive(Clone, Debug, PartialEq)]
pub(super) enum ProblemSource {
    /// `fraction` is the workload's parameter, such as a porosity.
    Grid {
        grid: [usize; 3],
        seed: u64,
        fraction: Option<f64>,
    },
    Path(PathBuf),
}

impl ProblemSource {
    /// The grid and the seed, for a workload that reads no files.
    pub fn require_grid(&self, workload: Workload) -> Result<([usize; 3], u64), Error> {
        match self {
            &Self::Grid { grid, seed, .. } => Ok((grid, seed)),
            Self::Path(path) => {
                let (path, [x, y, z]) = (path.display(), workload.get_definition().default_grids[0]);
                Err(Error::Invalid(format!(
                    "{path}: {workload} reads no files; give a grid, such as --grid {x}x{y}x{z}"
                )))
            }
        }
    }
}

/// One algorithm or model of a workload: a value of `--method`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(into = "String")]
pub struct Method {
    pub(super) name: &'static str,
    /// A serial method has no OpenCL kernel.
    pub(super) is_serial: bool,
    /// Whether it stores a matrix, so that the precision setting applies.
    pub(crate) has_matrix: bool,
    pub(super) default_max_iterations: usize,
    pub(super) default_tolerance: f64,
}

impl Method {
    /// A method of a simulation in single precision that runs on every device.
    pub(super) fn for_simulation(name: &'static str) -> Self {
        Self {
            name,
            is_serial: false,
            has_matrix: false,
            default_max_iterations: AUTOMATIC_STEP_COUNT,
            default_tolerance: 1e-4,
        }
    }

    /// Whether the method has kernels for `device`.
    pub fn supports_device(self, device: &Device) -> bool {
        !self.is_serial || device.info().kind == DeviceKind::Native
    }

    pub(crate) fn get_default_stop(self) -> Stop {
        Stop { max_iterations: self.default_max_iterations, tolerance: self.default_tolerance, ..Stop::default() }
    }

    /// Converts to a workload's own enum of methods.
    pub(super) fn parse_name<T: FromStr>(self) -> Result<T, Error> {
        self.name.parse().map_err(|_| Error::Invalid(format!("method {self} belongs to another workload")))
    }
}

impl fmt::Display for Method {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.name)
    }
}

impl From<Method> for String {
    fn from(method: Method) -> Self {
        method.name.into()
    }
}

type JobFactory = Box<dyn Fn(Method, &Device, &Settings) -> Result<Job, Error>>;

/// A workload's problem in memory.
pub struct Instance {
    pub(crate) unknown_count: usize,
    /// The number of entries in the operators of one iteration.
    pub(crate) entry_count: usize,
    /// A hash of everything that the results depend on.
    pub(crate) fingerprint: u64,
    /// Whether it was generated, now or before it was written to files.
    pub(crate) is_synthetic: bool,
    pub(super) job_factory: JobFactory,
}

impl Instance {
    /// Sets the problem up on `device`. Of the `settings`, only `precision` and `work_group` apply.
    pub fn create_job(&self, method: Method, device: &Device, settings: &Settings) -> Result<Job, Error> {
        if !method.supports_device(device) {
            return Err(Error::Invalid(format!("method {method} is serial and cannot run on {}", device.info().id)));
        }
        (self.job_factory)(method, device, settings)
    }
}
