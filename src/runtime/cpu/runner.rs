//! Distributes a kernel's tasks over the thread pool, and times each launch on request.

use std::marker::PhantomData;
use std::ops::Range;
use std::time::{Duration, Instant};

use super::memory::Allocator;
use super::simd::Isa;
use super::thread_pool::SpinThreadPool;
use crate::error::Error;

/// Items in one task. Reductions are summed by task, so they do not depend on the thread count.
pub const CHUNK_LENGTH: usize = 256;

/// Runs kernels with the instruction set `I`. A profile records each launch with a `Label`.
pub struct Runner<I, Label> {
    pub pool: SpinThreadPool,
    /// `Some` while profiling.
    launches: Option<Vec<(Label, Duration)>>,
    isa: PhantomData<fn() -> I>,
}

impl<I: Isa, Label> Runner<I, Label> {
    pub fn new(thread_count: usize) -> Result<Self, Error> {
        assert!(I::is_available(), "the processor lacks the kernels' instruction set");
        Ok(Self { pool: SpinThreadPool::new(thread_count)?, launches: None, isa: PhantomData })
    }

    pub fn create_allocator(&mut self) -> Allocator<'_> {
        Allocator::new(&mut self.pool)
    }

    /// Calls `kernel(task_index, thread_index)` for each task.
    pub fn run_tasks(&mut self, label: Label, task_count: usize, kernel: impl Fn(usize, usize) + Sync) {
        let start = (self.launches.is_some() && task_count > 0).then(Instant::now);
        // SAFETY: `new` checked the instruction set.
        self.pool.run_tasks(task_count, &|task, thread| unsafe {
            I::run_kernel(
                #[inline(always)]
                || kernel(task, thread),
            )
        });
        if let (Some(launches), Some(start)) = (&mut self.launches, start) {
            launches.push((label, start.elapsed()));
        }
    }

    /// Calls `kernel(range, thread_index)` for consecutive ranges of `length` that cover `0..count`.
    pub fn run_ranges(
        &mut self,
        label: Label,
        count: usize,
        length: usize,
        kernel: impl Fn(Range<usize>, usize) + Sync,
    ) {
        self.run_tasks(
            label,
            count.div_ceil(length),
            #[inline(always)]
            |task, thread| kernel(task * length..count.min((task + 1) * length), thread),
        );
    }

    /// As [`Self::run_ranges`], with ranges of [`CHUNK_LENGTH`].
    pub fn run_chunks(&mut self, label: Label, count: usize, kernel: impl Fn(Range<usize>) + Sync) {
        self.run_ranges(
            label,
            count,
            CHUNK_LENGTH,
            #[inline(always)]
            |chunk, _| kernel(chunk),
        );
    }

    pub fn start_profile(&mut self) {
        self.launches = Some(Vec::new());
    }

    pub fn finish_profile(&mut self) -> Vec<(Label, Duration)> {
        self.launches.take().unwrap_or_default()
    }
}
