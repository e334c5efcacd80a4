//! Verifies, runs and times any [`Model`].

use std::rc::Rc;
use std::time::Duration;

use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::backend::Backend;
use super::{Model, RunPlan, Summary};
use crate::api::time_call;
use crate::workloads::cpu_executor::CpuExecutor;
use crate::workloads::definition::{AUTOMATIC_STEP_COUNT, Instance, Method};
use crate::workloads::executor::Executor;
use crate::workloads::job::{IterativeWorkload, Job, JobResult, LaunchCost, classify_steps};
use crate::workloads::opencl_executor::OpenClExecutor;
use crate::{Device, Error, Settings, Status, Stop};

/// A value is steady if three consecutive checks, which span at least a fifth of the run, agree this closely.
const STEADY_TOLERANCE: f64 = 1e-3;
const MIN_STEPS_PER_CHECK: usize = 50;
/// Each interval between checks is at least the steps so far, divided by this.
const CHECK_INTERVAL_DIVISOR: usize = 8;

/// `entry_count` determines the native thread count.
pub fn create_instance(model: Rc<dyn Model>, grid: [usize; 3], unknown_count: usize, entry_count: usize) -> Instance {
    let grid_hash = xxh3_64(bytemuck::bytes_of(&grid.map(|extent| extent as u64)));
    Instance {
        unknown_count,
        entry_count,
        fingerprint: xxh3_64_with_seed(bytemuck::cast_slice(model.get_input()), grid_hash),
        is_synthetic: true,
        job_factory: Box::new(move |method, device, settings| {
            Simulation::new(Rc::clone(&model), method, device, settings, entry_count).map(Job::new)
        }),
    }
}

struct Simulation {
    model: Rc<dyn Model>,
    plan: RunPlan,
    backend: Backend,
    method: Method,
    output: Vec<u32>,
    /// Computed by the first run.
    reference_error: Option<f64>,
}

impl Simulation {
    fn new(
        model: Rc<dyn Model>,
        method: Method,
        device: &Device,
        settings: &Settings,
        entry_count: usize,
    ) -> Result<Self, Error> {
        let plan = model.plan_run(method)?;
        let backend = match device.opencl {
            Some(device) => {
                let group_size = OpenClExecutor::choose_simulation_group_size(device, settings.work_group)?;
                Backend::OpenCl(Box::new(model.create_opencl_kernels(method, device, group_size)?))
            }
            None => {
                let thread_count = if method.is_serial { 1 } else { device.choose_thread_count(entry_count) };
                let (cores, kernels) =
                    CpuExecutor::with_arrays(thread_count, |allocator| model.create_native_kernels(method, allocator))?;
                Backend::Native(cores, kernels)
            }
        };
        Ok(Self { model, plan, backend, method, output: Vec::new(), reference_error: None })
    }

    fn compute_reference_error(&mut self) -> Result<f64, Error> {
        let Self { model, plan, backend, method, output, .. } = self;
        let error = model.compute_reference_error(*method, &mut |input, step_count| {
            let mut output = vec![0; plan.output_length];
            backend.upload_input(input)?;
            backend.run_cycles(step_count / plan.cycle_length)?;
            backend.download_output(&mut output).map(|()| output)
        })?;
        // Not zeros, so that the pages are mapped before a download is timed.
        output.resize(plan.output_length, u32::MAX);
        Ok(error)
    }
}

fn is_steady(history: &[f64]) -> bool {
    let Some(&[first, second, last]) = history.last_chunk() else { return false };
    (first - last).abs().max((second - last).abs()) < STEADY_TOLERANCE * last.abs()
}

impl IterativeWorkload for Simulation {
    fn run_to_stop(&mut self, stop: &Stop) -> Result<JobResult, Error> {
        let error = self.reference_error.map_or_else(|| self.compute_reference_error(), Ok)?;
        self.reference_error = Some(error);
        let RunPlan { cycle_length, stops_when_steady, default_step_count, work_per_step, .. } = self.plan;
        let step_limit =
            if stop.max_iterations == AUTOMATIC_STEP_COUNT { default_step_count } else { stop.max_iterations };
        let ((), upload_time) = time_call(|| self.backend.upload_input(self.model.get_input()))?;
        let (mut iterations, mut iteration_time, mut history) = (0, Duration::ZERO, Vec::new());
        loop {
            let check_interval = MIN_STEPS_PER_CHECK.max(iterations / CHECK_INTERVAL_DIVISOR);
            let batch_size = if stops_when_steady { check_interval.min(step_limit - iterations) } else { step_limit };
            iteration_time += time_call(|| self.run_iterations(batch_size))?.1;
            iterations += batch_size.next_multiple_of(cycle_length);
            let ((), download_time) = time_call(|| self.backend.download_output(&mut self.output))?;
            let Summary { x, mut observables } = self.model.summarise_output(self.method, &self.output)?;
            history.push(x[0]);
            let status = match classify_steps(&x, error, stop) {
                Status::Completed if stops_when_steady && is_steady(&history) => Status::Converged,
                Status::Completed if iterations < step_limit => continue,
                Status::Completed if stops_when_steady => Status::MaxIterations,
                status => status,
            };
            if matches!(status, Status::Breakdown | Status::VerificationFailed) {
                observables = Default::default();
            } else {
                observables.work_per_step = Some(work_per_step);
            }
            if status != Status::Converged {
                (observables.permeability, observables.tortuosity) = (None, None);
            }
            return Ok(JobResult {
                x,
                status,
                iterations,
                residual: None,
                reference_error: Some(error),
                observables,
                upload_time,
                iteration_time,
                download_time,
            });
        }
    }

    fn run_iterations(&mut self, iteration_count: usize) -> Result<(), Error> {
        self.backend.run_cycles(iteration_count.div_ceil(self.plan.cycle_length))
    }

    fn get_default_step_count(&self) -> Option<usize> {
        Some(self.plan.default_step_count)
    }

    fn list_launches(&self) -> Vec<LaunchCost> {
        self.plan.launches.clone()
    }

    fn executor(&mut self) -> &mut dyn Executor {
        self.backend.executor()
    }
}
