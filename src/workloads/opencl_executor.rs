//! Runs a workload's OpenCL kernels, in the back end's shape for the device.

use std::time::Duration;

use super::executor::{Executor, ResourceUsage};
use crate::Error;
use crate::runtime::opencl::OpenClDevice;
use crate::runtime::opencl::queue::{Argument, Grid, Launch, Queue};

const COMMON: &str = include_str!("../../cl/common.cl");
const SIMULATION: &str = include_str!("../../cl/simulation.cl");
/// Iterations that may wait in the queue. A driver holds memory for each launch.
const MAX_QUEUED_ITERATIONS: usize = 256;
const GPU_GROUP_SIZE: usize = 256;
const CPU_SIMULATION_GROUP_SIZE: usize = 128;

pub(super) struct OpenClExecutor {
    pub queue: Queue,
    /// Work-items in a group: 1 on a CPU, unless a user says otherwise.
    pub group: usize,
    pub compute_units: usize,
}

impl OpenClExecutor {
    /// Builds `source` after `cl/common.cl`.
    pub fn new(
        device: &'static OpenClDevice,
        work_group: Option<usize>,
        source: &str,
        defines: &str,
    ) -> Result<Self, Error> {
        let group = device.choose_group_size(work_group, GPU_GROUP_SIZE)?;
        let defines = format!("-DGROUP_SIZE={group} -DBLOCK_SIZE=1 -DSLICE_SIZE=1 {defines}");
        let queue = Queue::new(device, &[COMMON, source].concat(), &defines)?;
        Ok(Self { queue, group, compute_units: device.compute_units })
    }

    /// Kernels with one work-item per element need wide groups on a CPU too.
    pub fn choose_simulation_group_size(device: &OpenClDevice, requested: Option<usize>) -> Result<usize, Error> {
        let cpu_default = device.is_cpu.then_some(CPU_SIMULATION_GROUP_SIZE.min(device.max_group_size));
        device.choose_group_size(requested.or(cpu_default), GPU_GROUP_SIZE)
    }

    /// Builds `source` after `cl/simulation.cl`.
    pub fn for_simulation(
        device: &'static OpenClDevice,
        group_size: usize,
        source: &str,
        defines: &str,
    ) -> Result<Self, Error> {
        Self::new(device, Some(group_size), &[SIMULATION, source].concat(), defines)
    }

    /// Binds a kernel with at least `item_count` work-items.
    pub fn bind_items(&self, kernel: &'static str, item_count: usize, arguments: &[Argument]) -> Result<Launch, Error> {
        self.bind_kernel(kernel, item_count.div_ceil(self.group), arguments)
    }

    pub fn bind_kernel(&self, kernel: &'static str, groups: usize, arguments: &[Argument]) -> Result<Launch, Error> {
        self.queue.bind_kernel(kernel, (), Grid { group_count: groups, group_size: self.group }, arguments)
    }

    /// Has `enqueue` queue each iteration, and waits for the last.
    pub fn run_iterations(
        &mut self,
        iterations: usize,
        mut enqueue: impl FnMut(&mut Queue, usize) -> Result<(), Error>,
    ) -> Result<(), Error> {
        for iteration in 0..iterations {
            enqueue(&mut self.queue, iteration)?;
            if (iteration + 1) % MAX_QUEUED_ITERATIONS == 0 {
                self.queue.finish_commands()?;
            }
        }
        self.queue.finish_commands()
    }
}

impl Executor for OpenClExecutor {
    fn usage(&self) -> ResourceUsage {
        ResourceUsage {
            thread_count: self.compute_units,
            work_group: Some(self.group),
            compile_time: self.queue.compile_time,
            device_bytes: self.queue.allocated_bytes,
        }
    }

    fn start_profile(&mut self) -> Result<(), Error> {
        self.queue.start_profile()
    }

    fn finish_profile(&mut self) -> Result<Vec<Duration>, Error> {
        Ok(self.queue.finish_profile()?.into_iter().map(|(_, time)| time).collect())
    }
}
