//! The trait that every workload implements, and the handle through which it runs.

use std::time::Duration;

use super::Observables;
use super::executor::{Executor, ResourceUsage};
use crate::{Error, Status, Stop};

/// One method on one problem, set up on a device.
pub(super) trait IterativeWorkload {
    /// Runs from the initial state, and verifies the result on the host.
    fn run_to_stop(&mut self, stop: &Stop) -> Result<JobResult, Error>;

    /// Continues from the current state, without verification.
    fn run_iterations(&mut self, iteration_count: usize) -> Result<(), Error>;

    /// The steps of a run, if they depend on the problem.
    fn get_default_step_count(&self) -> Option<usize> {
        None
    }

    /// The kernel launches in order, up to where they repeat.
    fn list_launches(&self) -> Vec<LaunchCost>;

    fn executor(&mut self) -> &mut dyn Executor;
}

/// One kernel launch of an iteration.
#[derive(Clone)]
pub(super) struct LaunchCost {
    pub operation: &'static str,
    /// The minimum memory traffic.
    pub bytes: usize,
}

/// The result of one run.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct JobResult {
    /// The final state, or a simulation's sums over it.
    pub x: Vec<f64>,
    /// Why the run stopped.
    pub status: Status,
    /// The number of sweeps or time steps.
    pub iterations: usize,
    /// The recomputed relative residual, if the workload solves an equation.
    pub residual: Option<f64>,
    /// The relative error against a serial reference, if the workload has one.
    pub reference_error: Option<f64>,
    /// The workload's own results.
    pub observables: Observables,
    /// Copying the initial state to the device.
    pub upload_time: Duration,
    /// All iterations.
    pub iteration_time: Duration,
    /// Copying `x` to the host.
    pub download_time: Duration,
}

/// The status of a run that took all of its steps and ended in `x`.
pub(super) fn classify_steps(x: &[f64], reference_error: f64, stop: &Stop) -> Status {
    match reference_error {
        _ if !x.iter().all(|value| value.is_finite()) => Status::Breakdown,
        _ if reference_error <= stop.tolerance => Status::Completed,
        _ => Status::VerificationFailed,
    }
}

/// The totals over all launches of one operation.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct OperationTotal {
    pub operation: &'static str,
    /// By the device's clock.
    pub time: Duration,
    pub bytes: u64,
}

/// One method on one problem, ready to run on its device.
pub struct Job(Box<dyn IterativeWorkload>);

impl Job {
    pub(super) fn new(workload: impl IterativeWorkload + 'static) -> Self {
        Self(Box::new(workload))
    }

    /// Runs from the initial state until `stop`. An iteration is a sweep or a time step.
    pub fn run_to_stop(&mut self, stop: &Stop) -> Result<JobResult, Error> {
        self.0.run_to_stop(stop)
    }

    /// Times every launch of `iteration_count` iterations, after the same number as a warm-up.
    pub(crate) fn profile_iterations(&mut self, iteration_count: usize) -> Result<Vec<OperationTotal>, Error> {
        self.0.run_to_stop(&Stop { max_iterations: iteration_count, ..Stop::default() })?;
        self.0.executor().start_profile()?;
        self.0.run_iterations(iteration_count)?;
        let (times, launches) = (self.0.executor().finish_profile()?, self.0.list_launches());
        let mut totals: Vec<OperationTotal> = Vec::new();
        for (&LaunchCost { operation, bytes }, time) in launches.iter().cycle().zip(times) {
            match totals.iter_mut().find(|total| total.operation == operation) {
                Some(total) => {
                    total.time += time;
                    total.bytes += bytes as u64;
                }
                None => totals.push(OperationTotal { operation, time, bytes: bytes as u64 }),
            }
        }
        Ok(totals)
    }

    /// The steps of a run without a given limit, if they depend on the problem.
    pub(crate) fn get_default_step_count(&self) -> Option<usize> {
        self.0.get_default_step_count()
    }

    /// The job's threads, compile time and device memory.
    pub(crate) fn get_usage(&mut self) -> ResourceUsage {
        self.0.executor().usage()
    }
}
