//! Buffers and launches on one in-order queue.

use std::collections::BTreeMap;
use std::ptr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use opencl3::command_queue::{CL_QUEUE_PROFILING_ENABLE, CommandQueue};
use opencl3::context::Context;
use opencl3::error_codes::{CL_SUCCESS, ClError, DLOPEN_FUNCTION_NOT_AVAILABLE};
use opencl3::event::Event;
use opencl3::kernel::Kernel;
use opencl3::memory::{self, CL_MAP_READ, CL_MEM_ALLOC_HOST_PTR, CL_MEM_READ_WRITE, ClMem};
use opencl3::program::Program;
use opencl3::types::CL_BLOCKING;

use super::error_context::ErrorContext;
use super::{OpenClDevice, program};
use crate::error::Error;
use crate::runtime::memory::advise_huge_pages;

/// Appended to every buffer: kernels may read this far ahead, and OpenCL has no empty buffers.
pub(super) const PADDING_BYTES: usize = 512;
const MIN_HUGE_PAGE_BUFFER_BYTES: usize = 4 << 20;
const MAX_OFFSET_COUNT: usize = 11;

/// Untyped device memory.
#[derive(Clone, Debug)]
pub struct Buffer {
    pub(super) memory: Arc<memory::Buffer<u8>>,
    pub(super) bytes: usize,
    /// The byte offset of a sub-buffer in its arena.
    pub offset: usize,
}

impl Buffer {
    /// The sub-buffer keeps its parent alive.
    pub(super) fn create_sub_buffer(&self, offset: usize, bytes: usize) -> Result<Self, Error> {
        // SAFETY: the driver checks the range.
        let memory = unsafe { self.memory.create_sub_buffer(0, offset, bytes) }.with_action("create a sub-buffer")?;
        Ok(Self { memory: Arc::new(memory), bytes, offset })
    }
}

/// One argument of a kernel.
#[derive(Clone, Copy)]
pub enum Argument<'a> {
    Uint(u32),
    Double(f64),
    /// A struct that is passed by value.
    Bytes(&'a [u8]),
    Global(&'a Buffer),
    /// A struct of 64-bit offsets, and their count.
    Offsets([u64; MAX_OFFSET_COUNT], usize),
    /// This many bytes of local memory.
    Local(usize),
}

impl Argument<'_> {
    /// A struct of 64-bit offsets.
    pub fn from_offsets(offsets: &[usize]) -> Self {
        let mut fields = [0; MAX_OFFSET_COUNT];
        fields.iter_mut().zip(offsets).for_each(|(field, &offset)| *field = offset as u64);
        Self::Offsets(fields, offsets.len())
    }
}

impl<'a> From<&'a Buffer> for Argument<'a> {
    fn from(buffer: &'a Buffer) -> Self {
        Self::Global(buffer)
    }
}

impl From<usize> for Argument<'_> {
    fn from(count: usize) -> Self {
        Self::Uint(count.try_into().expect("a matrix's counts fit 32 bits"))
    }
}

impl From<u32> for Argument<'_> {
    fn from(count: u32) -> Self {
        Self::Uint(count)
    }
}

impl From<bool> for Argument<'_> {
    fn from(flag: bool) -> Self {
        Self::Uint(flag.into())
    }
}

/// An array of arguments, each converted with `Argument::from`.
macro_rules! arguments {
    ($($argument:expr),* $(,)?) => { [$($crate::runtime::opencl::queue::Argument::from($argument)),*] };
}
pub(crate) use arguments;

/// The work-groups of a launch.
#[derive(Clone, Copy)]
pub struct Grid {
    pub group_count: usize,
    pub group_size: usize,
}

/// A kernel with its arguments set. It keeps their buffers alive.
pub struct Launch<Label = ()> {
    kernel: Kernel,
    name: &'static str,
    label: Label,
    grid: Grid,
    /// By argument index.
    buffers: BTreeMap<u32, Buffer>,
}

impl<Label> Launch<Label> {
    pub fn set_group_count(&mut self, group_count: usize) {
        self.grid.group_count = group_count;
    }

    pub fn set_argument(&mut self, index: usize, argument: Argument) -> Result<(), Error> {
        let (kernel, index) = (&self.kernel, index as u32);
        // SAFETY: the driver checks each argument's size against the kernel's, and copies it.
        unsafe {
            let set_bytes = |bytes: &[u8]| {
                cl3::kernel::set_kernel_arg(kernel.get(), index, bytes.len(), bytes.as_ptr().cast()).map_err(ClError)
            };
            match argument {
                Argument::Uint(value) => kernel.set_arg(index, &value),
                Argument::Double(value) => kernel.set_arg(index, &value),
                Argument::Bytes(bytes) => set_bytes(bytes),
                Argument::Offsets(offsets, count) => set_bytes(bytemuck::cast_slice(&offsets[..count])),
                Argument::Local(bytes) => kernel.set_arg_local_buffer(index, bytes),
                Argument::Global(buffer) => {
                    self.buffers.insert(index, buffer.clone());
                    kernel.set_arg(index, &buffer.memory.get())
                }
            }
        }
        .with_action(format_args!("set argument {index} of kernel {}", self.name))
    }
}

/// One program and its command queue. A profile records each launch under its `Label`.
pub struct Queue<Label = ()> {
    pub(super) device: &'static OpenClDevice,
    context: Arc<Context>,
    pub(super) commands: CommandQueue,
    program: Arc<Program>,
    /// The time to create the context and build the program.
    pub compile_time: Duration,
    /// `Some` while profiling.
    events: Option<Vec<(Label, Event)>>,
    pub allocated_bytes: u64,
}

impl<Label: Copy> Queue<Label> {
    pub fn new(device: &'static OpenClDevice, source: &str, defines: &str) -> Result<Self, Error> {
        let start = Instant::now();
        let program = program::get_program(device, source, defines)?;
        let context = device.get_context()?;
        let commands = device.open_queue()?;
        Ok(Self { device, context, commands, program, compile_time: start.elapsed(), events: None, allocated_bytes: 0 })
    }

    pub(super) fn allocate_buffer(&mut self, bytes: usize) -> Result<Buffer, Error> {
        let bytes = bytes.next_multiple_of(16) + PADDING_BYTES;
        let check_limit = |required_bytes, limit_bytes, limit| {
            if required_bytes <= limit_bytes {
                return Ok(());
            }
            let limit_name = format!("{}'s {limit}", self.device.name);
            Err(Error::MemoryLimit { required_bytes, limit_bytes, limit_name })
        };
        check_limit(bytes as u64, self.device.max_buffer_bytes, "maximum buffer size")?;
        check_limit(self.allocated_bytes + bytes as u64, self.device.memory_bytes, "global memory")?;
        // Without the second flag PoCL allocates at the first use, and aborts if that fails.
        let flags = CL_MEM_READ_WRITE | if self.device.is_cpu { CL_MEM_ALLOC_HOST_PTR } else { 0 };
        // SAFETY: no host pointer is passed.
        let memory = unsafe { memory::Buffer::create(&self.context, flags, bytes, ptr::null_mut()) };
        let memory = Arc::new(memory.with_action("allocate a buffer")?);
        if self.device.is_cpu && bytes >= MIN_HUGE_PAGE_BUFFER_BYTES {
            self.request_huge_pages(&memory, bytes).with_action("map a buffer")?;
        }
        self.allocated_bytes += bytes as u64;
        Ok(Buffer { memory, bytes, offset: 0 })
    }

    /// A CPU's driver maps a buffer in place, and none of its pages has been touched yet.
    fn request_huge_pages(&self, memory: &memory::Buffer<u8>, bytes: usize) -> Result<(), ClError> {
        let mut address = ptr::null_mut();
        // SAFETY: the mapped range is the buffer's, and is not accessed.
        unsafe {
            self.commands.enqueue_map_buffer(memory, CL_BLOCKING, CL_MAP_READ, 0, bytes, &mut address, &[])?;
            advise_huge_pages(address.cast(), bytes);
            self.commands.enqueue_unmap_mem_object(memory.get(), address, &[]).map(drop)
        }
    }

    pub(super) fn pad_sub_buffer_size(&self, bytes: usize) -> usize {
        (bytes + PADDING_BYTES).next_multiple_of(self.device.sub_buffer_alignment.max(128))
    }

    /// Filling also makes a lazy driver allocate now, and not inside a timed step.
    pub fn allocate_zeroed(&mut self, bytes: usize) -> Result<Buffer, Error> {
        let mut buffer = self.allocate_buffer(bytes)?;
        let memory = Arc::get_mut(&mut buffer.memory).expect("the buffer is new");
        // SAFETY: the range is the buffer's, and the driver copies the pattern.
        unsafe { self.commands.enqueue_fill_buffer(memory, &[0; 16], 0, buffer.bytes, &[]) }
            .with_action("clear a buffer")?;
        Ok(buffer)
    }

    /// Counts a buffer from another queue of this device as this queue's own. That queue must have finished writing it.
    pub fn adopt_buffer(&mut self, buffer: &Buffer) -> Buffer {
        self.allocated_bytes += buffer.bytes as u64;
        buffer.clone()
    }

    /// Submits the queued commands to the device.
    pub fn flush_commands(&self) -> Result<(), Error> {
        self.commands.flush().with_action("flush the command queue")
    }

    pub fn finish_commands(&self) -> Result<(), Error> {
        self.commands.finish().with_action("finish the queued work")
    }

    /// Sets a kernel's arguments, after checking the work-group size and local memory against the device's limits.
    pub fn bind_kernel(
        &self,
        name: &'static str,
        label: Label,
        grid: Grid,
        arguments: &[Argument],
    ) -> Result<Launch<Label>, Error> {
        let kernel = Kernel::create(&self.program, name).with_action(format_args!("load kernel {name}"))?;
        let max_group_size =
            kernel.get_work_group_size(self.device.handle.id()).with_action("query a kernel's limits")?;
        let local_bytes = kernel.get_local_mem_size(self.device.handle.id()).with_action("query a kernel's limits")?;
        if grid.group_size > max_group_size || local_bytes > self.device.local_memory_bytes {
            let OpenClDevice { name: device, local_memory_bytes, .. } = self.device;
            return Err(Error::Device(format!(
                "kernel {name} needs {} work-items and {local_bytes} bytes of local memory, but {device} allows \
                 {max_group_size} and {local_memory_bytes}; set a smaller work_group",
                grid.group_size
            )));
        }
        let mut launch = Launch { kernel, name, label, grid, buffers: BTreeMap::new() };
        arguments.iter().enumerate().try_for_each(|(index, &argument)| launch.set_argument(index, argument))?;
        Ok(launch)
    }

    /// Calls the driver directly, because `opencl3` requests an event for each launch, which slows it.
    pub fn enqueue_launch(&mut self, launch: &Launch<Label>) -> Result<(), Error> {
        let Grid { group_count: groups, group_size } = launch.grid;
        let mut event = ptr::null_mut();
        let event_output = if self.events.is_some() { &raw mut event } else { ptr::null_mut() };
        let (queue, kernel, global_size) = (self.commands.get(), launch.kernel.get(), groups * group_size);
        let status = cl3::load_library().as_ref().ok().and_then(|driver| {
            driver.clEnqueueNDRangeKernel(
                queue,
                kernel,
                1,
                ptr::null(),
                &global_size,
                &group_size,
                0,
                ptr::null(),
                event_output,
            )
        });
        match status.unwrap_or(DLOPEN_FUNCTION_NOT_AVAILABLE) {
            CL_SUCCESS => {
                self.events.iter_mut().for_each(|events| events.push((launch.label, Event::new(event))));
                Ok(())
            }
            code => Err(ClError(code)).with_action(format_args!("launch kernel {}", launch.name)),
        }
    }

    pub fn enqueue_launches<'a>(&mut self, launches: impl IntoIterator<Item = &'a Launch<Label>>) -> Result<(), Error>
    where
        Label: 'a,
    {
        launches.into_iter().try_for_each(|launch| self.enqueue_launch(launch))
    }

    /// The labels of the launches in the running profile.
    pub fn iter_profiled_labels(&self) -> impl Iterator<Item = Label> {
        self.events.iter().flatten().map(|(label, _)| *label)
    }

    /// Removes all but the first `launch_count` launches from the running profile.
    pub fn truncate_profile(&mut self, launch_count: usize) {
        self.events.iter_mut().for_each(|events| events.truncate(launch_count));
    }

    pub fn start_profile(&mut self) -> Result<(), Error> {
        self.recreate_command_queue(CL_QUEUE_PROFILING_ENABLE)?;
        self.events = Some(Vec::new());
        Ok(())
    }

    pub fn finish_profile(&mut self) -> Result<Vec<(Label, Duration)>, Error> {
        let events = self.events.take().unwrap_or_default();
        self.recreate_command_queue(0)?;
        let get_nanoseconds = |event: &Event| {
            Ok::<_, ClError>(event.profiling_command_end()?.saturating_sub(event.profiling_command_start()?))
        };
        let times = events.iter().map(|(label, event)| Ok((*label, Duration::from_nanos(get_nanoseconds(event)?))));
        times.collect::<Result<_, ClError>>().with_action("read the profiling events")
    }

    fn recreate_command_queue(&mut self, properties: u64) -> Result<(), Error> {
        self.finish_commands()?;
        self.commands =
            CommandQueue::create_default(&self.context, properties).with_action("create a command queue")?;
        Ok(())
    }
}

impl<Label> Drop for Queue<Label> {
    /// Some drivers crash if the process exits while a kernel runs.
    fn drop(&mut self) {
        let _ = self.commands.finish();
        // The device and this queue also hold the context.
        self.device.release_stagings(Arc::strong_count(&self.context) - 2);
    }
}
