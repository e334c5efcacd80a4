//! Any companion workload as a [`Benchmark`].

use std::time::Duration;

use super::benchmark::{Benchmark, Diagnostics, PROFILED_ITERATION_COUNT, TimedRun};
use super::sample::to_milliseconds;
use super::{Case, Measurement, Profile, Protocol, Record, Sample};
use crate::api::time_call;
use crate::workloads::{AUTOMATIC_STEP_COUNT, Instance, Job, Observables};
use crate::{Error, Limits, Stop};

/// Runs one method on one workload problem.
pub(super) struct WorkloadBenchmark {
    job: Job,
    /// Includes compilation.
    setup_time: Duration,
    /// Those of the last run.
    observables: Observables,
}

impl WorkloadBenchmark {
    pub fn new(case: &Case, instance: &Instance) -> Result<Self, Error> {
        let method = case.method.ok_or_else(|| Error::Invalid(format!("the workload case {case} has no method")))?;
        let (job, setup_time) = time_call(|| instance.create_job(method, &case.device, &case.settings))?;
        Ok(Self { job, setup_time, observables: Observables::default() })
    }

    /// Adds the results of the last run, which ended in `x`, to a measurement that has its times.
    pub fn record_results(self, x: &[f64], measurement: &mut Measurement) {
        let Observables { work_per_step, porosity, permeability, tortuosity, model_share, flow_slice } =
            self.observables;
        let record = &mut measurement.record;
        record.result_norm =
            Some(x.iter().map(|value| value * value).sum::<f64>().sqrt()).filter(|norm| norm.is_finite());
        record.throughput = work_per_step.zip(record.iteration_ms).map(|(work, step_ms)| 1e3 * work / step_ms);
        (record.porosity, record.permeability, record.tortuosity) = (porosity, permeability, tortuosity);
        record.model_share = model_share;
        measurement.flow_slice = flow_slice;
    }
}

impl Benchmark for WorkloadBenchmark {
    fn run_once(&mut self, stop: &Stop) -> Result<TimedRun, Error> {
        let result = self.job.run_to_stop(stop)?;
        self.observables = result.observables;
        Ok(TimedRun {
            sample: Sample {
                upload_ms: to_milliseconds(result.upload_time),
                factor_ms: 0.0,
                solve_ms: to_milliseconds(result.iteration_time),
                download_ms: to_milliseconds(result.download_time),
            },
            status: result.status,
            iteration_count: result.iterations,
            residual: result.residual,
            reference_error: result.reference_error,
            x: result.x,
        })
    }

    fn collect_diagnostics(&mut self, _: &Protocol, limits: Option<Limits>) -> Result<Diagnostics, Error> {
        let iteration_count = self.job.get_default_step_count().unwrap_or(usize::MAX).min(PROFILED_ITERATION_COUNT);
        let costs = self.job.profile_iterations(iteration_count)?;
        let profile = limits.map(|limits| Profile::from_workload_costs(&costs, iteration_count, limits));
        Ok(Diagnostics { profile, trace: Vec::new() })
    }

    fn record_setup(&mut self, record: &mut Record) {
        let usage = self.job.get_usage();
        if let (AUTOMATIC_STEP_COUNT, Some(step_count)) = (record.max_iter, self.job.get_default_step_count()) {
            record.max_iter = step_count;
        }
        record.threads = Some(usage.thread_count);
        record.work_group = usage.work_group;
        record.analyse_ms = Some(to_milliseconds(self.setup_time.saturating_sub(usage.compile_time)));
        record.compile_ms = Some(to_milliseconds(usage.compile_time));
        record.device_bytes = Some(usage.device_bytes);
    }
}
