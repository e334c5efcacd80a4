//! Sweeps until the residual meets the tolerance, on any device.

use super::cpu::CpuKernels;
use super::kernels::Kernels;
use super::layout::Layout;
use super::opencl::OpenClKernels;
use super::schedule::Schedule;
use super::{Ordering, Poisson};
use crate::api::time_call;
use crate::workloads::executor::Executor;
use crate::workloads::job::{IterativeWorkload, JobResult, LaunchCost};
use crate::{Device, Error, Status, Stop};

pub struct Relaxation {
    poisson: Poisson,
    layout: Layout,
    factor: f64,
    rhs: Vec<f64>,
    kernels: Box<dyn Kernels>,
}

impl Relaxation {
    pub fn new(
        poisson: Poisson,
        ordering: Ordering,
        device: &Device,
        work_group: Option<usize>,
    ) -> Result<Self, Error> {
        let (layout, factor) =
            (Layout::new(ordering, poisson.dimensions), ordering.compute_optimal_factor(poisson.dimensions));
        let kernels: Box<dyn Kernels> = match device.opencl {
            Some(device) => Box::new(OpenClKernels::new(device, work_group, layout, factor)?),
            None if ordering == Ordering::Natural => Box::new(CpuKernels::new(1, layout, factor)?),
            None => Box::new(CpuKernels::new(device.choose_thread_count(poisson.entry_count()), layout, factor)?),
        };
        Ok(Self { poisson, layout, factor, rhs: poisson.build_rhs(ordering), kernels })
    }

    /// Returns the sweep count. A residual costs almost a sweep, so each follows half the predicted remaining sweeps.
    fn sweep_to_tolerance(&mut self, stop: &Stop, rhs_norm: f64) -> Result<usize, Error> {
        let (mut sweep_count, mut residual) = (0, 1.0);
        while residual > stop.tolerance && sweep_count < stop.max_iterations {
            let predicted_sweep_count = (stop.tolerance / residual).ln() / (self.factor - 1.0).ln();
            let batch_size =
                ((predicted_sweep_count / 2.0).ceil() as usize).clamp(1, stop.max_iterations - sweep_count);
            self.kernels.run_sweeps(batch_size)?;
            sweep_count += batch_size;
            residual = self.kernels.compute_squared_residual()?.sqrt() / rhs_norm;
        }
        Ok(sweep_count)
    }
}

impl IterativeWorkload for Relaxation {
    fn run_to_stop(&mut self, stop: &Stop) -> Result<JobResult, Error> {
        let rhs_norm = self.rhs.iter().map(|b| b * b).sum::<f64>().sqrt();
        let stored = self.layout.scatter_values(&self.rhs);
        let ((), upload_time) = time_call(|| self.kernels.initialise_state(&stored))?;
        drop(stored);
        let (iterations, iteration_time) = time_call(|| self.sweep_to_tolerance(stop, rhs_norm))?;
        let (stored, download_time) = time_call(|| self.kernels.download_solution())?;
        let x = self.layout.gather_values(&stored);
        let residual = self.poisson.compute_residual_norm(self.layout.ordering, &x, &self.rhs) / rhs_norm;
        let status = match residual {
            _ if residual <= stop.tolerance => Status::Converged,
            _ if !residual.is_finite() => Status::Breakdown,
            _ if iterations == stop.max_iterations => Status::MaxIterations,
            _ => Status::Stagnated,
        };
        Ok(JobResult {
            x,
            status,
            iterations,
            residual: Some(residual),
            reference_error: None,
            observables: Default::default(),
            upload_time,
            iteration_time,
            download_time,
        })
    }

    fn run_iterations(&mut self, iteration_count: usize) -> Result<(), Error> {
        self.kernels.run_sweeps(iteration_count)
    }

    fn list_launches(&self) -> Vec<LaunchCost> {
        let Schedule { sweep, bytes_per_point, .. } = self.kernels.get_schedule();
        let row_count = if self.layout.ordering == Ordering::Lines { self.layout.dimensions[1] } else { 1 };
        let point_counts =
            sweep.iter().map(|pass| pass.runs.iter().map(|run| row_count * run.count as usize).sum::<usize>());
        point_counts.map(|count| LaunchCost { operation: "sweep", bytes: count * bytes_per_point }).collect()
    }

    fn executor(&mut self) -> &mut dyn Executor {
        self.kernels.executor()
    }
}
