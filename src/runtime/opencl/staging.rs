//! Copies through a ring of pinned memory, which a GPU reads several times as fast as pageable memory.

use std::ops::Range;
use std::ptr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Mutex, OnceLock, PoisonError};

use bytemuck::Pod;
use crossbeam_utils::Backoff;
use opencl3::command_queue::CommandQueue;
use opencl3::context::Context;
use opencl3::error_codes::ClError;
use opencl3::event::Event;
use opencl3::memory::{self, CL_MAP_READ, CL_MAP_WRITE, CL_MEM_ALLOC_HOST_PTR, ClMem};
use opencl3::types::{CL_BLOCKING, CL_NON_BLOCKING, cl_mem};

use super::error_context::ErrorContext;
use crate::error::Error;
use crate::runtime::cpu::thread_pool::SpinThreadPool;

/// One thread fills a chunk in about the time that a transfer takes to start.
const CHUNK_BYTES: usize = 256 << 10;
const OUTPUT_CHUNK_BYTES: usize = 128 << 10;
const RING_CHUNKS: usize = 128;
/// Queueing a transfer takes as long as moving several chunks, so they grow to this size as an upload proceeds.
const MAX_TRANSFER_CHUNKS: usize = RING_CHUNKS / 4;
/// The threads get this many chunks of the ring to fill while the pending transfers run.
const FILLED_CHUNKS: usize = RING_CHUNKS / 2;
/// More threads than this do not fill a PCIe link any better.
const MAX_THREAD_COUNT: usize = 12;

/// Writes the elements of an index range to a slice of that length.
pub type Generator<'a, T> = dyn Fn(Range<usize>, &mut [T]) + Sync + 'a;

/// Memory that stays mapped at `address`.
struct PinnedRing {
    _memory: memory::Buffer<u8>,
    address: *mut u8,
}

// SAFETY: the mapping is owned, and belongs to no thread. Shared references write only the chunks that they claim.
unsafe impl Send for PinnedRing {}
// SAFETY: as above.
unsafe impl Sync for PinnedRing {}

impl PinnedRing {
    fn new(context: &Context, commands: &CommandQueue) -> Result<Self, ClError> {
        let (bytes, mut address) = (RING_CHUNKS * CHUNK_BYTES, ptr::null_mut());
        // SAFETY: no host pointer is passed, and the mapped range is the buffer's.
        unsafe {
            let memory = memory::Buffer::create(context, CL_MEM_ALLOC_HOST_PTR, bytes, ptr::null_mut())?;
            commands.enqueue_map_buffer(
                &memory,
                CL_BLOCKING,
                CL_MAP_READ | CL_MAP_WRITE,
                0,
                bytes,
                &mut address,
                &[],
            )?;
            Ok(Self { _memory: memory, address: address.cast() })
        }
    }
}

pub struct Staging {
    ring: PinnedRing,
    /// They stay awake between the copies of one call. Waking rayon's threads takes longer than a copy of 20 MB.
    pub threads: SpinThreadPool,
}

impl Staging {
    pub fn new(context: &Context, commands: &CommandQueue) -> Result<Self, Error> {
        Ok(Self {
            ring: PinnedRing::new(context, commands).with_action("allocate pinned memory")?,
            threads: SpinThreadPool::new(rayon::current_num_threads().min(MAX_THREAD_COUNT))?,
        })
    }

    /// Writes `count` generated elements to `target`, from `byte_offset` on. Worker threads fill chunks while this one queues the
    /// transfers of those that are ready.
    pub fn write_elements<T: Pod>(
        &mut self,
        commands: &CommandQueue,
        target: &memory::Buffer<u8>,
        byte_offset: usize,
        count: usize,
        generate: &Generator<T>,
    ) -> Result<(), ClError> {
        let generate_bytes = |bytes: Range<usize>, chunk: &mut [u8]| {
            generate(bytes.start / size_of::<T>()..bytes.end / size_of::<T>(), bytemuck::cast_slice_mut(chunk));
        };
        let chunk_bytes = CHUNK_BYTES / size_of::<T>() * size_of::<T>();
        let upload = Upload::new(&mut self.ring, count * size_of::<T>(), chunk_bytes, &generate_bytes);
        let result = OnceLock::new();
        self.threads.run_tasks(self.threads.thread_count().min(upload.chunk_count), &|task, _| {
            let _guard = AbortOnPanic(&upload.is_aborted);
            match task {
                0 => _ = result.set(upload.send_chunks(commands, target, byte_offset)),
                _ => upload.fill_chunks(),
            }
        });
        result.into_inner().unwrap_or(Ok(()))
    }

    /// Fills `output` from the start of `source`, once the queued commands are complete.
    pub fn read_bytes(
        &mut self,
        commands: &CommandQueue,
        source: &memory::Buffer<u8>,
        output: &mut [u8],
    ) -> Result<(), ClError> {
        for (index, part) in output.chunks_mut(RING_CHUNKS * CHUNK_BYTES).enumerate() {
            // SAFETY: the ring is borrowed exclusively, and the call blocks until it has written the slice.
            let staged = unsafe {
                let staged = std::slice::from_raw_parts_mut(self.ring.address, part.len());
                commands.enqueue_read_buffer(source, CL_BLOCKING, index * RING_CHUNKS * CHUNK_BYTES, staged, &[])?;
                staged
            };
            let chunk_count = part.len().div_ceil(OUTPUT_CHUNK_BYTES);
            let chunks = Mutex::new(part.chunks_mut(OUTPUT_CHUNK_BYTES).zip(staged.chunks(OUTPUT_CHUNK_BYTES)));
            let take_chunk = || chunks.lock().unwrap_or_else(PoisonError::into_inner).next();
            self.threads.run_tasks(self.threads.thread_count().min(chunk_count), &|_, _| {
                std::iter::from_fn(take_chunk).for_each(|(output, staged)| output.copy_from_slice(staged));
            });
        }
        Ok(())
    }
}

/// The state that the threads of one upload share. Chunk `k` passes through slot `k % RING_CHUNKS`.
struct Upload<'a> {
    ring: &'a PinnedRing,
    generate: &'a Generator<'a, u8>,
    bytes: usize,
    chunk_bytes: usize,
    chunk_count: usize,
    /// The chunks that some thread has begun to fill, and those that have reached the device.
    claimed_count: AtomicUsize,
    arrived_count: AtomicUsize,
    /// For each slot, one more than the last chunk that was filled into it.
    filled_chunks: [AtomicUsize; RING_CHUNKS],
    is_aborted: AtomicBool,
}

/// Keeps the other threads from waiting for one that has panicked.
struct AbortOnPanic<'a>(&'a AtomicBool);

impl Drop for AbortOnPanic<'_> {
    fn drop(&mut self) {
        self.0.fetch_or(std::thread::panicking(), Relaxed);
    }
}

impl<'a> Upload<'a> {
    fn new(ring: &'a mut PinnedRing, bytes: usize, chunk_bytes: usize, generate: &'a Generator<u8>) -> Self {
        Self {
            ring,
            generate,
            bytes,
            chunk_bytes,
            chunk_count: bytes.div_ceil(chunk_bytes),
            claimed_count: AtomicUsize::new(0),
            arrived_count: AtomicUsize::new(0),
            filled_chunks: [const { AtomicUsize::new(0) }; RING_CHUNKS],
            is_aborted: AtomicBool::new(false),
        }
    }

    fn fill_chunks(&self) {
        let backoff = Backoff::new();
        while self.claimed_count.load(Relaxed) < self.chunk_count && !self.is_aborted.load(Relaxed) {
            if self.try_fill_chunk() { backoff.reset() } else { backoff.snooze() }
        }
    }

    fn get_byte_range(&self, chunks: Range<usize>) -> Range<usize> {
        chunks.start * self.chunk_bytes..self.bytes.min(chunks.end * self.chunk_bytes)
    }

    fn get_slot_address(&self, chunk: usize) -> *mut u8 {
        self.ring.address.wrapping_add(chunk % RING_CHUNKS * self.chunk_bytes)
    }

    /// Returns false if no chunk is left, or the ring is full.
    fn try_fill_chunk(&self) -> bool {
        let end = self.chunk_count.min(self.arrived_count.load(Acquire) + RING_CHUNKS);
        let Ok(chunk) = self.claimed_count.try_update(Relaxed, Relaxed, |count| (count < end).then_some(count + 1))
        else {
            return false;
        };
        let bytes = self.get_byte_range(chunk..chunk + 1);
        // SAFETY: this thread has claimed the slot, whose previous chunk has arrived.
        let slot = unsafe { std::slice::from_raw_parts_mut(self.get_slot_address(chunk), bytes.len()) };
        (self.generate)(bytes, slot);
        self.filled_chunks[chunk % RING_CHUNKS].store(chunk + 1, Release);
        true
    }

    /// Returns once no transfer reads the ring any more, even after an error.
    fn send_chunks(
        &self,
        commands: &CommandQueue,
        target: &memory::Buffer<u8>,
        byte_offset: usize,
    ) -> Result<(), ClError> {
        let result = self.queue_transfers(commands, target.get(), byte_offset);
        self.is_aborted.fetch_or(result.is_err(), Relaxed);
        result.and(commands.finish())
    }

    /// It also fills chunks, so it finishes even if no worker starts.
    fn queue_transfers(&self, commands: &CommandQueue, target: cl_mem, byte_offset: usize) -> Result<(), ClError> {
        // The event of each pending transfer, at the slot of its last chunk.
        let mut events = [const { None }; RING_CHUNKS];
        let (mut sent_count, backoff) = (0, Backoff::new());
        while sent_count < self.chunk_count && !self.is_aborted.load(Relaxed) {
            let max_end = self
                .chunk_count
                .min(sent_count + MAX_TRANSFER_CHUNKS)
                .min((sent_count + 1).next_multiple_of(RING_CHUNKS));
            let is_filled = |chunk: &usize| self.filled_chunks[chunk % RING_CHUNKS].load(Acquire) == chunk + 1;
            let end = sent_count + (sent_count..max_end).take_while(is_filled).count();
            let min_count = (sent_count / 2).max(2);
            if end < max_end.min(sent_count + min_count) {
                if !self.try_fill_chunk() {
                    backoff.snooze();
                }
                continue;
            }
            let (bytes, source) = (self.get_byte_range(sent_count..end), self.get_slot_address(sent_count).cast());
            // SAFETY: the slots are filled, and stay unchanged until the event completes. The driver checks the range.
            let event = unsafe {
                let (queue, offset, size) = (commands.get(), byte_offset + bytes.start, bytes.len());
                cl3::command_queue::enqueue_write_buffer(
                    queue,
                    target,
                    CL_NON_BLOCKING,
                    offset,
                    size,
                    source,
                    0,
                    ptr::null(),
                )
            };
            events[(end - 1) % RING_CHUNKS] = Some(Event::new(event.map_err(ClError)?));
            sent_count = end;
            commands.flush()?;
            let mut chunk = self.arrived_count.load(Relaxed);
            while self.arrived_count.load(Relaxed) + RING_CHUNKS < self.chunk_count.min(sent_count + FILLED_CHUNKS) {
                if let Some(event) = events[chunk % RING_CHUNKS].take() {
                    event.wait()?;
                    self.arrived_count.store(chunk + 1, Release);
                }
                chunk += 1;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use opencl3::memory::CL_MEM_READ_WRITE;

    use super::*;
    use crate::runtime::opencl::find_test_device;

    #[test]
    fn copies_arrays_of_any_length_through_ring() {
        let Some(device) = find_test_device() else { return };
        let context = device.get_context().unwrap();
        let commands = CommandQueue::create_default(&context, 0).unwrap();
        let mut ring = Staging::new(&context, &commands).unwrap();
        // The element size does not divide the chunk size, and the last length wraps around the ring.
        for count in [0, 1, CHUNK_BYTES / 12 + 1, RING_CHUNKS * CHUNK_BYTES / 9] {
            let get_element = |index: usize| [index as u32, count as u32, !(index as u32)];
            let buffer =
                unsafe { memory::Buffer::create(&context, CL_MEM_READ_WRITE, 12 * count + 1, ptr::null_mut()) };
            let (buffer, mut output) = (buffer.unwrap(), vec![[0u32; 3]; count]);
            let generate = |range: Range<usize>, chunk: &mut [[u32; 3]]| {
                chunk.iter_mut().zip(range).for_each(|(element, index)| *element = get_element(index));
            };
            ring.write_elements(&commands, &buffer, 0, count, &generate).unwrap();
            ring.read_bytes(&commands, &buffer, bytemuck::cast_slice_mut(&mut output)).unwrap();
            assert!(output.into_iter().eq((0..count).map(get_element)), "{count} elements");
        }
    }
}
