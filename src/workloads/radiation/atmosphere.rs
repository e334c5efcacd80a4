//! A synthetic atmosphere, and the launch of `cl/radiation.cl` on it.

use std::array::from_fn;

use super::optics::{INPUT_COUNT, OUTPUT_COUNT};
use super::{cpu, reference};
use crate::Error;
use crate::generate::noise::{Noise, map_indices};
use crate::runtime::cpu::memory::Allocator;
use crate::runtime::opencl::OpenClDevice;
use crate::runtime::opencl::queue::arguments;
use crate::workloads::capacity::count_cells;
use crate::workloads::job::LaunchCost;
use crate::workloads::opencl_executor::OpenClExecutor;
use crate::workloads::simulation::verification::{ErrorNorm, sample_indices};
use crate::workloads::simulation::{Model, NativeKernels, OpenClKernels, RunPlan, StepRunner, Summary};
use crate::workloads::{Method, Observables};

const SOURCE: &str = include_str!("../../../cl/radiation.cl");
const DEFAULT_TOTAL_LAYER_COUNT: usize = 100_000_000;
const VERIFIED_LAYER_COUNT: usize = 4096;

/// The input is an array for each optical property, and then each column's cosine of the solar zenith angle. The output
/// is an array for each result. In each array the column runs fastest.
pub struct Atmosphere {
    pub column_count: usize,
    /// Over all columns and spectral intervals.
    pub layer_count: usize,
    pub input: Vec<f32>,
    pub model_share: f64,
}

impl Atmosphere {
    /// Independent layers, from clear air to thick cloud and from absorbing to almost conservative.
    pub fn generate_synthetic(grid: [usize; 3], seed: u64, model_share: f64) -> Self {
        let (column_count, layer_count, noise) = (grid[0], count_cells(grid), Noise::new(seed, "atmosphere"));
        let input = map_indices(INPUT_COUNT * layer_count + column_count, |index| {
            let uniform = noise.sample_uniform(index, 0.0, 1.0);
            let skewed = (uniform * uniform) * (uniform * uniform);
            [1e-3 + 50.0 * skewed * skewed, 0.999_999 - 0.9 * skewed, 0.9 * uniform, 0.05 + 0.95 * uniform]
                [index / layer_count] as f32
        });
        Self { column_count, layer_count, input, model_share }
    }
}

impl Model for Atmosphere {
    fn get_input(&self) -> &[u32] {
        bytemuck::cast_slice(&self.input)
    }

    fn plan_run(&self, _: Method) -> Result<RunPlan, Error> {
        let output_length = OUTPUT_COUNT * self.layer_count;
        Ok(RunPlan {
            output_length,
            cycle_length: 1,
            launches: vec![LaunchCost { operation: "layers", bytes: 4 * (self.input.len() + output_length) }],
            default_step_count: (DEFAULT_TOTAL_LAYER_COUNT / self.layer_count).clamp(1, 100),
            stops_when_steady: false,
            work_per_step: self.layer_count as f64 / 1e6,
        })
    }

    fn create_native_kernels(&self, _: Method, allocator: &mut Allocator) -> Result<Box<dyn NativeKernels>, Error> {
        cpu::create_kernels(self.column_count, self.layer_count, allocator)
    }

    fn create_opencl_kernels(
        &self,
        _: Method,
        device: &'static OpenClDevice,
        group_size: usize,
    ) -> Result<OpenClKernels, Error> {
        let mut executor = OpenClExecutor::for_simulation(device, group_size, SOURCE, "")?;
        let input = executor.queue.allocate_zeroed(4 * self.input.len())?;
        let output = executor.queue.allocate_zeroed(4 * OUTPUT_COUNT * self.layer_count)?;
        let arguments = arguments![&input, &output, self.layer_count, self.column_count];
        let cycle = vec![executor.bind_items("compute_layer_properties", self.layer_count, &arguments)?];
        Ok(OpenClKernels { executor, input, output, prologue: None, cycle, epilogue: None })
    }

    fn compute_reference_error(&self, _: Method, run_steps: StepRunner) -> Result<f64, Error> {
        let (output, count, mut norm) = (run_steps(self.get_input(), 1)?, self.layer_count, ErrorNorm::default());
        for index in sample_indices(count, VERIFIED_LAYER_COUNT) {
            let mu = self.input[INPUT_COUNT * count + index % self.column_count];
            let expected =
                reference::compute_layer(from_fn(|field| self.input[field * count + index].into()), mu.into());
            norm.add_values(
                &from_fn::<_, OUTPUT_COUNT, _>(|field| f32::from_bits(output[field * count + index])),
                &expected,
            );
        }
        Ok(norm.compute_relative_error())
    }

    /// `x` has the mean of each result.
    fn summarise_output(&self, _: Method, output: &[u32]) -> Result<Summary, Error> {
        let compute_mean =
            |field: &[f32]| field.iter().map(|&value| f64::from(value)).sum::<f64>() / field.len() as f64;
        Ok(Summary {
            x: bytemuck::cast_slice(output).chunks(self.layer_count).map(compute_mean).collect(),
            observables: Observables { model_share: Some(self.model_share), ..Default::default() },
        })
    }
}
