//! Advances the tracers on any device, and verifies the first steps against the serial reference.

use std::sync::Arc;

use super::cpu::CpuKernels;
use super::kernels::Kernels;
use super::opencl::OpenClKernels;
use super::packed::StorageSizes;
use super::source_terms::SourceTerms;
use super::{Model, Ocean, Tracers, reference};
use crate::api::time_call;
use crate::workloads::executor::Executor;
use crate::workloads::job::{IterativeWorkload, JobResult, LaunchCost, classify_steps};
use crate::{Device, Error, Settings, Stop};

/// The reference is too slow to verify a whole run.
const VERIFIED_STEP_COUNT: usize = 4;

pub struct SpinUp {
    ocean: Arc<Ocean>,
    sources: SourceTerms,
    sizes: StorageSizes,
    kernels: Box<dyn Kernels>,
    /// The relative error against the reference; computed by the first run.
    reference_error: Option<f64>,
}

impl SpinUp {
    pub fn new(ocean: Arc<Ocean>, model: Model, device: &Device, settings: &Settings) -> Result<Self, Error> {
        let (sources, sizes) = (SourceTerms::new(&ocean, model), StorageSizes::new(&ocean, settings.precision));
        let kernels: Box<dyn Kernels> = match device.opencl {
            Some(device) => Box::new(OpenClKernels::new(device, settings.work_group, &ocean, &sources, sizes)?),
            None => Box::new(CpuKernels::new(device.choose_thread_count(ocean.entry_count()), &ocean, sizes)?),
        };
        Ok(Self { ocean, sources, sizes, kernels, reference_error: None })
    }

    fn compute_reference_error(&mut self) -> Result<f64, Error> {
        self.kernels.upload_tracers(&self.sources.build_initial_tracers())?;
        self.run_iterations(VERIFIED_STEP_COUNT)?;
        let expected = reference::run_steps(&self.ocean, &self.sources, VERIFIED_STEP_COUNT);
        Ok(reference::compute_relative_error(&self.kernels.download_tracers()?, &expected))
    }
}

impl IterativeWorkload for SpinUp {
    fn run_to_stop(&mut self, stop: &Stop) -> Result<JobResult, Error> {
        let error = self.reference_error.map_or_else(|| self.compute_reference_error(), Ok)?;
        self.reference_error = Some(error);
        let (initial, iterations) = (self.sources.build_initial_tracers(), stop.max_iterations);
        let ((), upload_time) = time_call(|| self.kernels.upload_tracers(&initial))?;
        let ((), iteration_time) = time_call(|| self.run_iterations(iterations))?;
        let (tracers, download_time) = time_call(|| self.kernels.download_tracers())?;
        let x = tracers.into_flattened();
        let status = classify_steps(&x, error, stop);
        Ok(JobResult {
            x,
            status,
            iterations,
            residual: None,
            reference_error: Some(error),
            observables: Default::default(),
            upload_time,
            iteration_time,
            download_time,
        })
    }

    fn run_iterations(&mut self, iteration_count: usize) -> Result<(), Error> {
        self.kernels.run_steps(&self.sources, iteration_count)
    }

    fn list_launches(&self) -> Vec<LaunchCost> {
        vec![
            LaunchCost { operation: "sources", bytes: 2 * size_of::<Tracers>() * self.ocean.cell_count() },
            LaunchCost { operation: "explicit", bytes: self.sizes.count_spmv_bytes(&self.ocean.explicit[0], true) },
            LaunchCost { operation: "implicit", bytes: self.sizes.count_spmv_bytes(&self.ocean.implicit[0], false) },
        ]
    }

    fn executor(&mut self) -> &mut dyn Executor {
        self.kernels.executor()
    }
}
