//! The totals of one case over one sequence, and their stored form.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Sequence;
use crate::Precond;
use crate::measure::{Case, FORMAT_VERSION, StepRecord};

/// The file name of a [`StoredReplay`].
pub const REPLAY_FILE: &str = "replay.json";

/// The contents of [`REPLAY_FILE`].
#[derive(Serialize, Deserialize)]
pub struct StoredReplay<'a> {
    /// The [`FORMAT_VERSION`] that wrote it.
    pub format_version: u32,
    /// One for each sequence and case.
    pub replays: Cow<'a, [ReplayResult]>,
}

impl<'a> StoredReplay<'a> {
    /// Borrows `results` under the current format version.
    pub fn new(results: &'a [ReplayResult]) -> Self {
        Self { format_version: FORMAT_VERSION, replays: results.into() }
    }
}

/// One sequence on one device with one set of settings. Each count and time is the sum of that of `steps`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ReplayResult {
    /// The directory of the systems.
    pub sequence: String,
    /// Whether any system was generated.
    pub synthetic: bool,
    /// The number of unknowns per cell; `None` without a step.
    pub block_size: Option<usize>,
    /// `cpu` for the native back end, else the OpenCL device's name.
    pub device: String,
    /// `cpu` or `opencl:N`.
    pub device_id: String,
    /// The requested preconditioner, which may be `auto`.
    pub precond: Precond,
    /// The requested settings that distinguish this case from the others.
    pub variant: String,
    /// The requested settings that differ from the defaults.
    pub chosen: String,
    /// The relative residual tolerance.
    pub tol: f64,
    /// The number of systems that ran, failed ones included.
    pub system_count: usize,
    /// The number of systems without a solution.
    pub failure_count: usize,
    /// The number of systems that did not run, because of bad input or an interruption.
    pub skipped_count: usize,
    /// Rebuilds of CPR's hierarchy, repartitions and changes of preconditioner.
    pub rebuild_count: usize,
    /// The number of systems whose pattern differs from the previous one's.
    pub pattern_change_count: usize,
    /// The number of systems for each preconditioner that ran.
    pub precond_counts: BTreeMap<Precond, usize>,
    /// All iterations, those of failed attempts included.
    pub iterations: usize,
    /// The wall time of the solver's calls, without compiling: the sum of the next seven fields.
    pub total_ms: f64,
    /// Creating a solver and analysing, for the first system and after each change of pattern.
    pub analyse_ms: f64,
    /// The rebuilds.
    pub rebuild_ms: f64,
    /// Copying matrices and right-hand sides to the device.
    pub upload_ms: f64,
    /// All other set-up that depends on a matrix's values.
    pub factor_ms: f64,
    /// The iterations, including failed attempts.
    pub solve_ms: f64,
    /// Copying solutions to the host.
    pub download_ms: f64,
    /// The rest of the calls, such as argument checks and failed factorisations.
    pub other_ms: f64,
    /// Reading the files, which `total_ms` excludes.
    pub read_ms: f64,
    /// Compiling OpenCL programs, which `total_ms` excludes.
    pub compile_ms: f64,
    /// One message for each bad input or invalid setting.
    pub not_run: Vec<String>,
    /// The systems that ran, in time order.
    pub steps: Vec<StepRecord>,
}

impl ReplayResult {
    /// A result without steps.
    pub(super) fn new(sequence: &Sequence, case: &Case) -> Self {
        Self {
            sequence: sequence.directory.display().to_string(),
            device: case.device.info().name.clone(),
            device_id: case.device.info().id.clone(),
            precond: case.settings.precond,
            variant: case.variant.clone(),
            chosen: case.format_overrides(),
            tol: case.stop.tolerance,
            skipped_count: sequence.sources.len(),
            ..Self::default()
        }
    }

    pub(super) fn add_step(&mut self, step: StepRecord) {
        let record = &step.record;
        self.synthetic |= record.synthetic;
        self.block_size = Some(record.block_size);
        self.system_count += 1;
        self.skipped_count -= 1;
        self.failure_count += usize::from(!record.status.is_success());
        self.rebuild_count += step.rebuild_count;
        self.pattern_change_count += usize::from(step.pattern_changed);
        // A step that failed before its analysis has chosen nothing.
        if record.precond != Precond::Auto {
            *self.precond_counts.entry(record.precond).or_default() += 1;
        }
        self.iterations += record.iterations + step.failed_iterations;
        self.total_ms += step.total_ms;
        self.analyse_ms += record.analyse_ms.unwrap_or(0.0);
        self.rebuild_ms += record.rebuild_ms.unwrap_or(0.0);
        self.upload_ms += record.upload_ms.unwrap_or(0.0);
        self.factor_ms += record.factor_ms.unwrap_or(0.0);
        self.solve_ms += record.solve_ms.unwrap_or(0.0);
        self.download_ms += record.download_ms.unwrap_or(0.0);
        self.other_ms += step.other_ms;
        self.read_ms += record.read_ms;
        self.compile_ms += record.compile_ms.unwrap_or(0.0);
        self.steps.push(step);
    }
}
