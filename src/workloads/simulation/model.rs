//! The trait that describes a simulation to the driver.

use super::{NativeKernels, OpenClKernels};
use crate::Error;
use crate::runtime::cpu::memory::Allocator;
use crate::runtime::opencl::OpenClDevice;
use crate::workloads::job::LaunchCost;
use crate::workloads::{Method, Observables};

/// Runs a number of steps from an input on the device, and returns the output.
pub type StepRunner<'a> = &'a mut dyn FnMut(&[u32], usize) -> Result<Vec<u32>, Error>;

/// A problem and its kernels. Input and output are arrays of 32-bit words, with one layout for all back ends.
pub trait Model {
    fn get_input(&self) -> &[u32];

    fn plan_run(&self, method: Method) -> Result<RunPlan, Error>;

    fn create_native_kernels(&self, method: Method, allocator: &mut Allocator)
    -> Result<Box<dyn NativeKernels>, Error>;

    fn create_opencl_kernels(
        &self,
        method: Method,
        device: &'static OpenClDevice,
        group_size: usize,
    ) -> Result<OpenClKernels, Error>;

    /// The relative error of a few steps on the device against the serial reference.
    fn compute_reference_error(&self, method: Method, run_steps: StepRunner) -> Result<f64, Error>;

    fn summarise_output(&self, method: Method, output: &[u32]) -> Result<Summary, Error>;
}

/// How one method runs on one problem.
pub struct RunPlan {
    /// In words.
    pub output_length: usize,
    /// The steps in one cycle of launches. A run takes whole cycles.
    pub cycle_length: usize,
    /// The launches of one cycle.
    pub launches: Vec<LaunchCost>,
    pub default_step_count: usize,
    /// Whether a run ends once the first value of [`Summary::x`] is steady.
    pub stops_when_steady: bool,
    /// The numerator of the workload's throughput unit, such as millions of cell updates.
    pub work_per_step: f64,
}

/// The results of a run.
pub struct Summary {
    /// Sums or means over the whole output, so that any value that is not finite shows.
    pub x: Vec<f64>,
    pub observables: Observables,
}

impl From<Vec<f64>> for Summary {
    fn from(x: Vec<f64>) -> Self {
        Self { x, observables: Observables::default() }
    }
}
