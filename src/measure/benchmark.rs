//! The interface between the benchmark runner and the computations that it times.

use super::{Profile, Protocol, Record, Sample};
use crate::{Error, Limits, Status, Stop};

/// Enough iterations to resolve each operation's share of the time.
pub(super) const PROFILED_ITERATION_COUNT: usize = 10;

/// A computation that is set up on a device: a linear solve or a companion workload.
pub(super) trait Benchmark {
    /// Runs from the initial state until `stop`. Every call with the same `stop` does the same work.
    fn run_once(&mut self, stop: &Stop) -> Result<TimedRun, Error>;

    /// Runs with instrumentation, which also warms up the device. There is no profile without `limits`.
    fn collect_diagnostics(&mut self, protocol: &Protocol, limits: Option<Limits>) -> Result<Diagnostics, Error>;

    /// Writes the resolved settings, set-up times and memory use to `record`.
    fn record_setup(&mut self, record: &mut Record);
}

/// The times and the result of one run.
pub(super) struct TimedRun {
    pub sample: Sample,
    pub status: Status,
    pub iteration_count: usize,
    pub residual: Option<f64>,
    pub reference_error: Option<f64>,
    pub x: Vec<f64>,
}

/// The output of instrumented runs, which are never timed as a whole.
#[derive(Default)]
pub(super) struct Diagnostics {
    pub profile: Option<Profile>,
    pub trace: Vec<f64>,
}
