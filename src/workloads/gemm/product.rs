//! The operands of `C = A B`.

use super::{loop_orders, opencl, tiled};
use crate::Error;
use crate::generate::noise::{Noise, map_indices};
use crate::runtime::cpu::memory::{Allocator, Array};
use crate::runtime::opencl::OpenClDevice;
use crate::workloads::Method;
use crate::workloads::cpu_executor::CpuExecutor;
use crate::workloads::job::LaunchCost;
use crate::workloads::simulation::verification::{ErrorNorm, sample_indices};
use crate::workloads::simulation::{
    Model, NativeKernels, OpenClKernels, RunPlan, StatelessKernels, StepRunner, Summary,
};

/// The operations of a default run, in a loop order and in tiles.
const DEFAULT_FLOP_COUNTS: [f64; 2] = [1e8, 2e10];
const VERIFIED_ENTRY_COUNT: usize = 1024;

/// The input is `A` and then `B`, and the output is `C`.
pub struct Product {
    /// The rows and the columns of `C`, and the columns of `A`.
    extents: [usize; 3],
    input: Vec<f32>,
}

impl Product {
    pub fn generate_random(extents @ [m, n, depth]: [usize; 3], seed: u64) -> Self {
        let noise = Noise::new(seed, "product");
        Self { extents, input: map_indices((m + n) * depth, |index| noise.sample_uniform(index, -1.0, 1.0) as f32) }
    }
}

impl Model for Product {
    fn get_input(&self) -> &[u32] {
        bytemuck::cast_slice(&self.input)
    }

    fn plan_run(&self, method: Method) -> Result<RunPlan, Error> {
        let [m, n, depth] = self.extents;
        let flop_count = 2.0 * (m * n) as f64 * depth as f64;
        Ok(RunPlan {
            output_length: m * n,
            cycle_length: 1,
            launches: vec![LaunchCost { operation: "product", bytes: 4 * (self.input.len() + m * n) }],
            default_step_count: ((DEFAULT_FLOP_COUNTS[usize::from(!method.is_serial)] / flop_count) as usize)
                .clamp(1, 100),
            stops_when_steady: false,
            work_per_step: flop_count / 1e9,
        })
    }

    fn create_native_kernels(
        &self,
        method: Method,
        allocator: &mut Allocator,
    ) -> Result<Box<dyn NativeKernels>, Error> {
        let (extents @ [m, n, depth], order) =
            (self.extents, method.is_serial.then(|| method.parse_name()).transpose()?);
        let kernel = move |cores: &mut CpuExecutor, input: &[f32], c: &Array<f32>| {
            let (a, b) = input.split_at(m * depth);
            let Some(order) = order else { return tiled::multiply_tiles(cores, extents, a, b, c) };
            cores.run_kernel(
                1,
                #[inline(always)]
                // SAFETY: this is the only task.
                |_| loop_orders::multiply_in_order(order, extents, a, b, unsafe { c.get_mut(0..m * n) }),
            );
        };
        StatelessKernels::create_boxed([self.input.len(), m * n], allocator, kernel)
    }

    fn create_opencl_kernels(
        &self,
        _: Method,
        device: &'static OpenClDevice,
        group_size: usize,
    ) -> Result<OpenClKernels, Error> {
        opencl::create_kernels(self.extents, device, group_size)
    }

    fn compute_reference_error(&self, _: Method, run_steps: StepRunner) -> Result<f64, Error> {
        let ([m, n, depth], output, mut norm) = (self.extents, run_steps(self.get_input(), 1)?, ErrorNorm::default());
        let (a, b) = self.input.split_at(m * depth);
        for index in sample_indices(m * n, VERIFIED_ENTRY_COUNT) {
            let terms = (0..depth).map(|k| f64::from(a[k * m + index % m]) * f64::from(b[index / m * depth + k]));
            norm.add_values(&[f32::from_bits(output[index])], &[terms.sum()]);
        }
        Ok(norm.compute_relative_error())
    }

    /// `x` is the Frobenius norm of `C`.
    fn summarise_output(&self, _: Method, output: &[u32]) -> Result<Summary, Error> {
        Ok(vec![output.iter().map(|&bits| f64::from(f32::from_bits(bits)).powi(2)).sum::<f64>().sqrt()].into())
    }
}
