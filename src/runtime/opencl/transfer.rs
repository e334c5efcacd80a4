//! A queue's copies between the host and the device: staged, or direct where staging gains nothing.

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::ptr;

use bytemuck::Pod;
use opencl3::error_codes::ClError;
use opencl3::event::Event;
use opencl3::memory::ClMem;
use opencl3::types::{CL_BLOCKING, CL_NON_BLOCKING};
use rayon::prelude::*;

use super::error_context::ErrorContext;
use super::queue::{Buffer, Queue};
use super::staging::Staging;
use crate::error::Error;
use crate::runtime::RangeVisitor;
use crate::runtime::cpu::copy_streaming;

/// The elements that one task generates or visits outside the staging ring.
const TASK_LENGTH: usize = 1 << 15;
/// Fewer tasks finish sooner than rayon's threads wake.
const MIN_RAYON_TASK_COUNT: usize = 16;

/// A position in a buffer, from which an array is written.
#[derive(Clone, Copy)]
pub struct Destination<'a> {
    buffer: &'a Buffer,
    byte_offset: usize,
}

impl<'a> From<&'a Buffer> for Destination<'a> {
    fn from(buffer: &'a Buffer) -> Self {
        buffer.offset_by(0)
    }
}

impl Buffer {
    pub fn offset_by(&self, byte_offset: usize) -> Destination<'_> {
        Destination { buffer: self, byte_offset }
    }
}

impl<Label: Copy> Queue<Label> {
    pub fn upload_slice<T: Pod>(&mut self, values: &[T]) -> Result<Buffer, Error> {
        let buffer = self.allocate_buffer(size_of_val(values))?;
        self.write_buffer(&buffer, values).map(|()| buffer)
    }

    /// An array of `count` elements. `generate(range, chunk)` computes any range of them, on any thread.
    pub fn upload_generated<T: Pod + Send + Sync>(
        &mut self,
        count: usize,
        generate: impl Fn(Range<usize>, &mut [T]) + Sync,
    ) -> Result<Buffer, Error> {
        let buffer = self.allocate_buffer(count * size_of::<T>())?;
        self.write_generated(&buffer, count, generate).map(|()| buffer)
    }

    /// As [`Self::upload_generated`], into an existing buffer. For a GPU the host never holds the whole array.
    pub fn write_generated<'a, T: Pod + Send + Sync>(
        &self,
        destination: impl Into<Destination<'a>>,
        count: usize,
        generate: impl Fn(Range<usize>, &mut [T]) + Sync,
    ) -> Result<(), Error> {
        let destination @ Destination { buffer, byte_offset } = destination.into();
        if self.device.uses_staging() {
            let write_elements = |staging: &mut Staging| {
                staging.write_elements(&self.commands, &buffer.memory, byte_offset, count, &generate)
            };
            return self.device.with_staging(&self.commands, write_elements)?.with_action("copy to the device");
        }
        let mut values = bytemuck::zeroed_vec(count);
        values.par_chunks_mut(TASK_LENGTH).enumerate().for_each(|(index, chunk)| {
            generate(index * TASK_LENGTH..index * TASK_LENGTH + chunk.len(), chunk);
        });
        self.write_buffer(destination, &values)
    }

    /// As [`Self::write_buffer`]. It also calls `visit` once on each part of `values`, if possible while that is in cache.
    pub fn write_and_visit(&self, buffer: &Buffer, values: &[f64], visit: &RangeVisitor) -> Result<(), Error> {
        if self.needs_staging(bytemuck::cast_slice(values)) {
            return self.write_generated(buffer, values.len(), |range, chunk| {
                copy_streaming(&values[range.clone()], chunk);
                visit(range);
            });
        }
        // A GPU reads a pinned array while the host visits it.
        self.write_directly(buffer.into(), bytemuck::cast_slice(values), || {
            let visit_chunk = |index: usize| visit(index * TASK_LENGTH..values.len().min((index + 1) * TASK_LENGTH));
            self.run_host_tasks(values.len().div_ceil(TASK_LENGTH), &visit_chunk)
        })
    }

    /// Runs tasks on the host threads that the copies keep awake, or else on rayon's.
    pub fn run_host_tasks(&self, task_count: usize, run_task: &(dyn Fn(usize) + Sync)) -> Result<(), Error> {
        if !self.device.uses_staging() {
            (0..task_count).into_par_iter().with_min_len(MIN_RAYON_TASK_COUNT).for_each(run_task);
            return Ok(());
        }
        self.device
            .with_staging(&self.commands, |staging| staging.threads.run_tasks(task_count, &|task, _| run_task(task)))
    }

    fn needs_staging(&self, bytes: &[u8]) -> bool {
        self.device.uses_staging() && !self.device.pinned_ranges.contains_bytes(bytes)
    }

    /// Blocks until the copy is complete.
    pub fn write_buffer<'a, T: Pod>(&self, destination: impl Into<Destination<'a>>, values: &[T]) -> Result<(), Error> {
        let source: &[u8] = bytemuck::cast_slice(values);
        if source.is_empty() {
            Ok(())
        } else if self.needs_staging(source) {
            self.write_generated(destination, source.len(), |range, chunk| copy_streaming(&source[range], chunk))
        } else {
            self.write_directly(destination.into(), source, || Ok(()))
        }
    }

    /// Runs `overlapped_work` while the driver copies, and then waits for the copy.
    fn write_directly(
        &self,
        Destination { buffer, byte_offset }: Destination,
        source: &[u8],
        overlapped_work: impl FnOnce() -> Result<(), Error>,
    ) -> Result<(), Error> {
        let (queue, memory, address) = (self.commands.get(), buffer.memory.get(), source.as_ptr().cast());
        // SAFETY: the wait below outlasts the driver's reads of `source`, even after a panic. The driver checks the range.
        let event = unsafe {
            cl3::command_queue::enqueue_write_buffer(
                queue,
                memory,
                CL_NON_BLOCKING,
                byte_offset,
                source.len(),
                address,
                0,
                ptr::null(),
            )
        };
        let event = Event::new(event.map_err(ClError).with_action("copy to the device")?);
        let outcome = catch_unwind(AssertUnwindSafe(|| self.flush_commands().and_then(|()| overlapped_work())));
        let copied = event.wait().with_action("copy to the device");
        outcome.unwrap_or_else(|panic| resume_unwind(panic)).and(copied)
    }

    /// Blocks until all queued commands and the copy are complete.
    pub fn read_buffer<T: Pod>(&self, buffer: &Buffer, values: &mut [T]) -> Result<(), Error> {
        let bytes = bytemuck::cast_slice_mut(values);
        if self.needs_staging(bytes) {
            let read_bytes = |staging: &mut Staging| staging.read_bytes(&self.commands, &buffer.memory, bytes);
            return self.device.with_staging(&self.commands, read_bytes)?.with_action("finish the queued work");
        }
        // SAFETY: the call blocks until it has written the slice, and the driver checks the range.
        let event = unsafe { self.commands.enqueue_read_buffer(&buffer.memory, CL_BLOCKING, 0, bytes, &[]) };
        event.map(drop).with_action("finish the queued work")
    }

    /// Queues a copy of all of `source` to the start of `destination`.
    pub(super) fn copy_buffer(&self, source: &Buffer, destination: &Buffer) -> Result<(), Error> {
        let (queue, from, to) = (self.commands.get(), source.memory.get(), destination.memory.get());
        // SAFETY: the driver checks the ranges.
        let event =
            unsafe { cl3::command_queue::enqueue_copy_buffer(queue, from, to, 0, 0, source.bytes, 0, ptr::null()) };
        event.map(|event| drop(Event::new(event))).map_err(ClError).with_action("copy a buffer")
    }

    pub fn download_values<T: Pod>(&self, buffer: &Buffer, count: usize) -> Result<Vec<T>, Error> {
        let mut values = bytemuck::zeroed_vec(count);
        self.read_buffer(buffer, &mut values).map(|()| values)
    }

    pub fn read_value<T: Pod>(&self, buffer: &Buffer) -> Result<T, Error> {
        let mut value = [T::zeroed()];
        self.read_buffer(buffer, &mut value).map(|()| value[0])
    }
}
