//! A model's kernels on either back end.

use crate::Error;
use crate::runtime::opencl::queue::{Buffer, Launch};
use crate::workloads::cpu_executor::CpuExecutor;
use crate::workloads::executor::Executor;
use crate::workloads::opencl_executor::OpenClExecutor;

/// A model's arrays and kernels on the native back end.
pub trait NativeKernels {
    fn upload_input(&mut self, cores: &mut CpuExecutor, input: &[u32]);
    fn run_cycle(&mut self, cores: &mut CpuExecutor);
    fn download_output(&mut self, cores: &mut CpuExecutor, output: &mut [u32]);
}

/// A model's buffers and launches on an OpenCL device.
pub struct OpenClKernels {
    pub executor: OpenClExecutor,
    pub input: Buffer,
    pub output: Buffer,
    /// Builds the state from `input`, unless they are the same.
    pub prologue: Option<Launch>,
    pub cycle: Vec<Launch>,
    /// Builds `output` from the state, unless they are the same.
    pub epilogue: Option<Launch>,
}

pub(super) enum Backend {
    Native(CpuExecutor, Box<dyn NativeKernels>),
    OpenCl(Box<OpenClKernels>),
}

impl Backend {
    pub fn upload_input(&mut self, input: &[u32]) -> Result<(), Error> {
        match self {
            Self::Native(cores, kernels) => kernels.upload_input(cores, input),
            Self::OpenCl(kernels) => {
                let queue = &mut kernels.executor.queue;
                queue.write_buffer(&kernels.input, input)?;
                queue.enqueue_launches(&kernels.prologue)?;
                queue.finish_commands()?;
            }
        }
        Ok(())
    }

    pub fn run_cycles(&mut self, cycle_count: usize) -> Result<(), Error> {
        match self {
            Self::Native(cores, kernels) => (0..cycle_count).for_each(|_| kernels.run_cycle(cores)),
            Self::OpenCl(kernels) => {
                kernels.executor.run_iterations(cycle_count, |queue, _| queue.enqueue_launches(&kernels.cycle))?
            }
        }
        Ok(())
    }

    pub fn download_output(&mut self, output: &mut [u32]) -> Result<(), Error> {
        match self {
            Self::Native(cores, kernels) => kernels.download_output(cores, output),
            Self::OpenCl(kernels) => {
                let queue = &mut kernels.executor.queue;
                queue.enqueue_launches(&kernels.epilogue)?;
                queue.read_buffer(&kernels.output, output)?;
            }
        }
        Ok(())
    }

    pub fn executor(&mut self) -> &mut dyn Executor {
        match self {
            Self::Native(cores, _) => cores,
            Self::OpenCl(kernels) => &mut kernels.executor,
        }
    }
}
