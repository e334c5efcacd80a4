//! The result of one case: a JSON object, a CSV row, and the source of every table and chart.

use serde::{Deserialize, Serialize};

use crate::{Analysis, DeviceKind, Krylov, Precision, Precond, Schedule, Status, Weights};

/// The `workload` of a linear solve.
pub(super) const LINEAR_SOLVE: &str = "bicgstab";

/// Incremented when a stored field is removed or changes its meaning.
pub const FORMAT_VERSION: u32 = 1;

/// The settings and results of one case. Times are in milliseconds, and `None` for phases that a failed case did not
/// reach. The field names are those of the stored format.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Record {
    /// `bicgstab` for a linear solve by any Krylov method, else the companion workload.
    pub workload: String,
    /// The file name without extensions, or a synthetic system's name.
    pub matrix: String,
    /// The number of scalar rows.
    pub unknowns: usize,
    /// The number of stored scalars, including zeros inside blocks.
    pub entries: usize,
    /// The number of unknowns per cell.
    pub block_size: usize,
    /// The source of the right-hand side: a file name, `generated` or `seeded:SEED`.
    pub rhs: String,
    /// A hash of the matrix and the right-hand side.
    pub fingerprint: String,
    /// The relative residual tolerance.
    pub tol: f64,
    /// `cpu` for the native back end, else the OpenCL device's name.
    pub device: String,
    /// The native threads in use, or the OpenCL device's compute units.
    pub threads: Option<usize>,
    /// The number of MPI ranks. `device` and `threads` are those of rank 0.
    #[serde(default = "get_default_rank_count")]
    pub ranks: usize,
    /// The preconditioner that ran.
    pub precond: Precond,
    /// The number of subdomains.
    pub parts: Option<usize>,
    /// The number of overlap layers.
    pub overlap: Option<usize>,
    /// The minimum weight of the edges that the overlap follows.
    pub overlap_threshold: Option<f64>,
    /// The zero-based index of the pressure among the unknowns of a cell.
    pub pressure_index: Option<usize>,
    /// The storage precision of the matrix and the factors.
    pub precision: Precision,
    /// Why the solve stopped.
    pub status: Status,
    /// The iteration count, rounded up.
    pub iterations: usize,
    /// The recomputed `|b - Ax| / |b|`; `None` for a workload that solves no equation.
    pub residual: Option<f64>,
    /// Reading or generating the system.
    pub read_ms: f64,
    /// Partitioning, overlap, scheduling and memory layout.
    pub analyse_ms: Option<f64>,
    /// Rebuilding the CPR hierarchy, repartitioning or changing the preconditioner, if that was needed.
    pub rebuild_ms: Option<f64>,
    /// Compiling the OpenCL program.
    pub compile_ms: Option<f64>,
    /// Copying the matrix and the right-hand side to the device.
    pub upload_ms: Option<f64>,
    /// All set-up that depends on the matrix's values.
    pub factor_ms: Option<f64>,
    /// The iterations, including failed attempts.
    pub solve_ms: Option<f64>,
    /// Copying the solution to the host.
    pub download_ms: Option<f64>,
    /// `solve_ms / iterations`; `None` after a precision fallback or a rebuild.
    pub iteration_ms: Option<f64>,
    /// Peak memory on the device.
    pub device_bytes: Option<u64>,
    /// The maximum over the ranks of the bytes sent per iteration.
    pub halo_bytes: Option<u64>,
    /// The maximum over the ranks of the number of neighbour ranks.
    pub neighbours: Option<usize>,
    /// Whether the system was generated in memory.
    pub synthetic: bool,
    /// `cpu` or `opencl:N`, which distinguishes devices with the same name.
    pub device_id: String,
    /// The OpenCL work-group size.
    pub work_group: Option<usize>,
    /// The iteration limit.
    pub max_iter: usize,
    /// The requested settings that distinguish this case from the others in its study.
    pub variant: String,
    /// The requested settings that differ from the defaults, such as `parts=112 precision=double`.
    pub chosen: String,
    /// The number of timed runs behind the medians.
    pub runs: usize,
    /// The message of the error that ended the case, if any.
    pub error: Option<String>,
    /// The row schedule within a subdomain.
    pub schedule: Schedule,
    /// The interquartile range of the timed runs' `factor_ms + solve_ms`, divided by the median; `None` for one run.
    pub spread: Option<f64>,
    /// Whether the spread is above 10%.
    pub noisy: bool,
    /// Whether the median's 95% confidence interval is within 2%.
    pub stable: bool,
    /// Whether an earlier analysis was reused, as in tuning; `analyse_ms` and `compile_ms` then repeat its times.
    pub analysis_reused: bool,
    /// The device type.
    pub device_kind: DeviceKind,
    /// The OpenCL platform and its version, or the native instruction set.
    pub driver: String,
    /// The host name.
    pub host: String,
    /// The model of the host's CPU.
    pub processor: String,
    /// The number of cores available to the run, if known.
    pub cores: Option<usize>,
    /// darcybench's version.
    pub version: String,
    /// The command that ran the case.
    pub command: String,
    /// The [`FORMAT_VERSION`] that wrote it.
    pub format_version: u32,
    /// A companion workload's ordering or model.
    pub method: Option<String>,
    /// The Euclidean norm of a companion workload's result, for comparison with other programs.
    pub result_norm: Option<f64>,
    /// The readers' warnings for this system, joined by `; `.
    pub warning: Option<String>,
    /// Whether mixed precision failed, so that the case fell back to double precision.
    #[serde(default)]
    pub precision_fallback: bool,
    /// The relative error of a time-stepping workload's first steps against its serial reference.
    pub reference_error: Option<f64>,
    /// The Krylov method of a linear solve.
    #[serde(default)]
    pub krylov: Krylov,
    /// CPR's decoupling weights.
    pub weights: Option<Weights>,
    /// Whether `auto` was requested, and chose `precond`.
    #[serde(default)]
    pub precond_auto: bool,
    /// A verified simulation's work per second, in its workload's unit, such as MLUPs/s.
    pub throughput: Option<f64>,
    /// The pore fraction of `lbm`'s medium.
    pub porosity: Option<f64>,
    /// The medium's Darcy permeability along x, in squared voxel lengths; `None` unless the flow is steady.
    pub permeability: Option<f64>,
    /// The mean speed divided by the mean velocity along x; `None` unless the flow is steady.
    pub tortuosity: Option<f64>,
    /// The share of a whole model's time that `radiation` is assumed to take on the baseline.
    pub model_share: Option<f64>,
}

/// Stored records without `ranks` come from one process.
fn get_default_rank_count() -> usize {
    1
}

impl Record {
    /// `factor_ms + solve_ms`, if the case succeeded.
    pub fn time_to_solution_ms(&self) -> Option<f64> {
        self.status.is_success().then_some(self.factor_ms? + self.solve_ms?)
    }

    /// `precond`, or `auto` if that chose it.
    pub fn get_requested_precond(&self) -> Precond {
        if self.precond_auto { Precond::Auto } else { self.precond }
    }

    /// Stores the settings in effect, the memory and the halo traffic of `analysis`.
    pub(super) fn set_resolved_settings(&mut self, analysis: &Analysis) {
        let resolved = analysis.resolved();
        self.precond = resolved.precond;
        self.krylov = resolved.krylov;
        self.weights = resolved.weights;
        self.threads = Some(resolved.threads);
        self.parts = Some(resolved.parts);
        self.overlap = Some(resolved.overlap);
        self.overlap_threshold = Some(resolved.overlap_threshold);
        self.pressure_index = resolved.pressure_index;
        self.precision = resolved.precision;
        self.work_group = resolved.work_group;
        self.device_bytes = Some(analysis.device_bytes());
        // `Traffic` counts the two preconditioner applications of a BiCGStab iteration.
        let application_count = resolved.krylov.applications_per_iteration() as u64;
        self.halo_bytes = analysis.traffic().map(|traffic| traffic.halo_bytes / 2 * application_count);
        self.neighbours = analysis.traffic().map(|traffic| traffic.neighbour_count);
    }

    /// Sets `iteration_ms`, unless `solve_ms` may include a failed attempt.
    pub(super) fn derive_iteration_time(&mut self) {
        let is_single_attempt = !self.precision_fallback && self.rebuild_ms.is_none();
        let solve_ms = self.solve_ms.filter(|_| self.iterations > 0 && is_single_attempt);
        self.iteration_ms = solve_ms.map(|solve_ms| solve_ms / self.iterations as f64);
    }

    /// Whether this is a linear solve rather than a companion workload.
    pub fn is_linear_solve(&self) -> bool {
        self.workload == LINEAR_SOLVE
    }

    /// Formats the device for display: `cpu`, or the name and the id.
    pub fn format_device(&self) -> String {
        if self.device == self.device_id {
            self.device.clone()
        } else {
            format!("{} ({})", self.device, self.device_id)
        }
    }

    /// Stores the readers' warnings for this record's system.
    pub fn set_warnings(&mut self, warnings: &[String]) {
        self.warning = (!warnings.is_empty()).then(|| warnings.join("; "));
    }
}

#[cfg(test)]
impl Record {
    /// A case that converged in ten iterations, with `factor_ms == solve_ms`.
    pub(crate) fn create_example(matrix: &str, device: &str, solve_ms: f64) -> Self {
        let fields = serde_json::json!({
            "workload": "bicgstab", "matrix": matrix, "unknowns": 27000, "entries": 540000, "block_size": 3,
            "rhs": "generated", "fingerprint": matrix, "tol": 1e-6, "device": device, "device_id": device,
            "precond": "kk", "precision": "mixed", "status": "converged", "iterations": 10, "read_ms": 1.0,
            "factor_ms": solve_ms, "solve_ms": solve_ms, "iteration_ms": solve_ms / 10.0,
            "synthetic": true, "max_iter": 1000, "variant": "", "chosen": "", "runs": 1,
        });
        let environment = serde_json::json!({
            "schedule": "levels", "noisy": false, "stable": false, "analysis_reused": false,
            "device_kind": if device == "cpu" { "native" } else { "gpu" }, "driver": "driver", "host": "host",
            "processor": "processor", "version": "0.1.0", "command": "darcybench bench",
            "format_version": FORMAT_VERSION,
        });
        let fields = [fields, environment].into_iter().flat_map(|object| object.as_object().unwrap().clone()).collect();
        serde_json::from_value(fields).unwrap()
    }
}
