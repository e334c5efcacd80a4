//! Native kernels whose step computes the output from the input alone.

use super::NativeKernels;
use crate::Error;
use crate::runtime::cpu::memory::{Allocator, Array};
use crate::workloads::cpu_executor::CpuExecutor;

type Kernel = dyn Fn(&mut CpuExecutor, &[f32], &Array<f32>);

pub struct StatelessKernels {
    input: Array<f32>,
    output: Array<f32>,
    kernel: Box<Kernel>,
}

impl StatelessKernels {
    /// `kernel` has exclusive access to the output array.
    pub fn create_boxed(
        [input_length, output_length]: [usize; 2],
        allocator: &mut Allocator,
        kernel: impl Fn(&mut CpuExecutor, &[f32], &Array<f32>) + 'static,
    ) -> Result<Box<dyn NativeKernels>, Error> {
        let (input, output) = (allocator.allocate_zeroed(input_length)?, allocator.allocate_zeroed(output_length)?);
        Ok(Box::new(Self { input, output, kernel: Box::new(kernel) }))
    }
}

impl NativeKernels for StatelessKernels {
    fn upload_input(&mut self, _: &mut CpuExecutor, input: &[u32]) {
        self.input.as_mut_slice().copy_from_slice(bytemuck::cast_slice(input));
    }

    fn run_cycle(&mut self, cores: &mut CpuExecutor) {
        (self.kernel)(cores, self.input.as_mut_slice(), &self.output);
    }

    fn download_output(&mut self, _: &mut CpuExecutor, output: &mut [u32]) {
        output.copy_from_slice(bytemuck::cast_slice(self.output.as_mut_slice()));
    }
}
