//! Runs a workload's native kernels on the thread pool, with the widest instruction set available.

use std::ops::Range;
use std::time::Duration;

use super::executor::{Executor, ResourceUsage};
use crate::Error;
use crate::runtime::cpu::InstructionSet;
use crate::runtime::cpu::memory::Allocator;
use crate::runtime::cpu::runner::Runner;
use crate::runtime::cpu::simd::Portable;

pub(super) struct CpuExecutor {
    runner: Runner<Portable, ()>,
    usage: ResourceUsage,
}

/// A kernel's arguments.
#[derive(Clone, Copy)]
pub(super) struct Task {
    pub index: usize,
    pub thread: usize,
    /// A constant, once the kernel is inlined.
    pub has_avx2: bool,
}

impl Task {
    /// Its range of `0..count`, if each task has `length` items.
    #[inline(always)]
    pub fn get_range(self, length: usize, count: usize) -> Range<usize> {
        self.index * length..count.min((self.index + 1) * length)
    }
}

impl CpuExecutor {
    /// Starts the threads, and has them allocate a workload's arrays.
    pub fn with_arrays<T>(
        threads: usize,
        allocate: impl FnOnce(&mut Allocator) -> Result<T, Error>,
    ) -> Result<(Self, T), Error> {
        let mut runner = Runner::new(threads)?;
        let mut allocator = runner.create_allocator();
        let arrays = allocate(&mut allocator)?;
        let usage = ResourceUsage {
            thread_count: threads,
            work_group: None,
            compile_time: Duration::ZERO,
            device_bytes: allocator.allocated_bytes as u64,
        };
        Ok((Self { runner, usage }, arrays))
    }

    /// One launch. The kernel must be inlined to get the instructions.
    pub fn run_kernel(&mut self, task_count: usize, kernel: impl Fn(Task) + Sync) {
        let instruction_set = InstructionSet::detect();
        self.runner.run_tasks((), task_count, |index, thread| {
            instruction_set.run_kernel(
                #[inline(always)]
                |has_avx2| kernel(Task { index, thread, has_avx2 }),
            );
        });
    }
}

impl Executor for CpuExecutor {
    fn usage(&self) -> ResourceUsage {
        self.usage
    }

    fn start_profile(&mut self) -> Result<(), Error> {
        self.runner.start_profile();
        Ok(())
    }

    fn finish_profile(&mut self) -> Result<Vec<Duration>, Error> {
        Ok(self.runner.finish_profile().into_iter().map(|(_, time)| time).collect())
    }
}
