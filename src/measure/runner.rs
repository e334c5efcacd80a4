//! Runs a [`Benchmark`] according to a [`Protocol`], and summarises the runs in a record.

use std::collections::HashMap;
use std::time::Instant;

use super::benchmark::{Benchmark, Diagnostics, TimedRun};
use super::linear_solve::LinearSolveBenchmark;
use super::statistics::Quantiles;
use super::workload::WorkloadBenchmark;
use super::{Case, Measurement, Problem, ProblemMetadata, Profile, Protocol, Record, RunEnvironment, Sample, WarmUp};
use crate::workloads::Instance;
use crate::{Analysis, Device, DeviceKind, Error, Limits};

/// Measures cases with one protocol.
pub struct BenchmarkRunner {
    protocol: Protocol,
    environment: RunEnvironment,
    /// Keyed by device id and compute unit count. Each entry takes a second to measure.
    limits_cache: HashMap<(String, usize), Result<Limits, Error>>,
}

/// The result of a case, whether it succeeded or failed.
#[non_exhaustive]
pub struct CaseOutcome {
    /// The record and the raw measurements.
    pub measurement: Measurement,
    /// The last iterate, or the error that ended the case.
    pub x: Result<Vec<f64>, Error>,
    /// A message for the user, if the case ran with other settings than requested.
    pub warning: Option<&'static str>,
    /// The analysis, unless the case failed, or changed its precision or its preconditioner.
    pub reusable_analysis: Option<Analysis>,
}

impl BenchmarkRunner {
    /// Creates a runner whose records carry `environment`.
    pub fn new(protocol: Protocol, environment: RunEnvironment) -> Self {
        Self { protocol, environment, limits_cache: HashMap::new() }
    }

    /// Measures a linear solve. `analysis`, if given, comes from the same case on a matrix with the same pattern.
    ///
    /// A solver or device failure is recorded in the outcome; only invalid input returns `Err`.
    pub fn measure_solve(
        &mut self,
        case: &Case,
        problem: &Problem,
        analysis: Option<Analysis>,
    ) -> Result<CaseOutcome, Error> {
        let mut record = case.create_record(&ProblemMetadata::from_problem(problem), &self.environment);
        record.analysis_reused = analysis.is_some();
        let (mut outcome, benchmark) =
            self.measure_benchmark(case, record, || LinearSolveBenchmark::new(case, problem, analysis))?;
        outcome.reusable_analysis = benchmark.and_then(LinearSolveBenchmark::into_reusable_analysis);
        Ok(outcome)
    }

    /// Measures a companion workload. Errors are handled as for a linear solve.
    pub(crate) fn measure_workload(
        &mut self,
        case: &Case,
        metadata: &ProblemMetadata,
        instance: &Instance,
    ) -> Result<CaseOutcome, Error> {
        let record = case.create_record(metadata, &self.environment);
        let (mut outcome, benchmark) =
            self.measure_benchmark(case, record, || WorkloadBenchmark::new(case, instance))?;
        if let (Some(benchmark), Ok(x)) = (benchmark, &outcome.x) {
            benchmark.record_results(x, &mut outcome.measurement);
        }
        Ok(outcome)
    }

    /// Runs a complete solve with every launch timed, on `analysis` if one is given.
    pub fn profile_solve(
        &mut self,
        case: &Case,
        problem: &Problem,
        analysis: Option<Analysis>,
    ) -> Result<Profile, Error> {
        let limits = self.get_limits(&case.device)?;
        LinearSolveBenchmark::new(case, problem, analysis)?.profile_solve(limits)
    }

    /// Sets up and runs a benchmark. Also returns it, unless an error ended the case.
    fn measure_benchmark<B: Benchmark>(
        &mut self,
        case: &Case,
        record: Record,
        create_benchmark: impl FnOnce() -> Result<B, Error>,
    ) -> Result<(CaseOutcome, Option<B>), Error> {
        // Measured before the benchmark allocates device memory. A failure costs only the profile.
        let limits =
            (self.protocol.warm_up == WarmUp::Instrumented).then(|| self.get_limits(&case.device).ok()).flatten();
        let mut measurement = Measurement::from(record);
        let mut benchmark = None;
        let x = create_benchmark().and_then(|created| {
            let benchmark = benchmark.insert(created);
            let x = self.run_protocol(case, benchmark, limits, &mut measurement);
            if x.is_err() {
                benchmark.record_setup(&mut measurement.record);
            }
            x
        });
        if let Err(error) = &x {
            measurement.record.status = error.status().ok_or_else(|| error.clone())?;
            measurement.record.error = Some(error.to_string());
            benchmark = None;
        }
        let warning = "mixed precision found no solution; fell back to double precision";
        let warning = measurement.record.precision_fallback.then_some(warning);
        Ok((CaseOutcome { measurement, x, warning, reusable_analysis: None }, benchmark))
    }

    /// Runs the warm-up and the timed runs, and returns the last run's result.
    fn run_protocol(
        &self,
        case: &Case,
        benchmark: &mut dyn Benchmark,
        limits: Option<Limits>,
        measurement: &mut Measurement,
    ) -> Result<Vec<f64>, Error> {
        let Self { protocol, .. } = self;
        let mut diagnostics = Diagnostics::default();
        let is_opencl = case.device.info().kind != DeviceKind::Native;
        match protocol.warm_up {
            WarmUp::Instrumented => diagnostics = benchmark.collect_diagnostics(protocol, limits)?,
            // A run is collective, so all ranks warm up if any has an OpenCL device.
            WarmUp::FirstLaunches if case.device.ranks.all_reduce_max(is_opencl.into()) > 0.0 => {
                benchmark.run_once(&case.limit_iterations(1))?;
            }
            WarmUp::FirstLaunches | WarmUp::Skipped => {}
        }

        let start = Instant::now();
        let mut samples = Vec::new();
        let last_run = loop {
            let run = benchmark.run_once(&case.stop)?;
            samples.push(run.sample);
            // The maximum over the ranks, so that all of them stop after the same run.
            if protocol.is_complete(&samples, case.device.ranks.reduce_max_time(start.elapsed())) {
                break run;
            }
        };
        benchmark.record_setup(&mut measurement.record);
        record_runs(&mut measurement.record, &last_run, &samples);

        // The warm-up profiled the initial method, whereas the record describes the one that the solve switched to.
        let has_switched = measurement.record.precision_fallback || measurement.record.rebuild_ms.is_some();
        if has_switched && protocol.warm_up == WarmUp::Instrumented {
            diagnostics = benchmark.collect_diagnostics(protocol, limits)?;
        }
        measurement.samples = samples;
        measurement.profile = diagnostics.profile;
        measurement.trace = diagnostics.trace;
        Ok(last_run.x)
    }

    fn get_limits(&mut self, device: &Device) -> Result<Limits, Error> {
        let key = (device.info().id.clone(), device.info().compute_units);
        self.limits_cache.entry(key).or_insert_with(|| device.measure_limits()).clone()
    }
}

/// Writes the last run's result and the median phase times to `record`.
fn record_runs(record: &mut Record, last_run: &TimedRun, samples: &[Sample]) {
    let compute_quantiles = |get_time: fn(&Sample) -> f64| Quantiles::new(samples.iter().map(get_time));
    record.status = last_run.status;
    record.iterations = last_run.iteration_count;
    record.residual = last_run.residual;
    record.reference_error = last_run.reference_error;
    record.upload_ms = Some(compute_quantiles(|sample| sample.upload_ms).compute_median());
    record.factor_ms = Some(compute_quantiles(|sample| sample.factor_ms).compute_median());
    record.solve_ms = Some(compute_quantiles(|sample| sample.solve_ms).compute_median());
    record.download_ms = Some(compute_quantiles(|sample| sample.download_ms).compute_median());
    record.derive_iteration_time();
    let times = compute_quantiles(Sample::time_to_solution_ms);
    record.runs = samples.len();
    record.spread = times.compute_relative_spread();
    record.noisy = times.is_noisy();
    record.stable = times.is_stable();
}
