//! One-off launches on short-lived arrays.
//!
//! On NVIDIA, allocating a buffer costs as much as twenty launches. So the arrays are ranges of one growing arena,
//! each kernel's first argument. The queue is in order, so a dropped array's range can be reused at once.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::marker::PhantomData;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use bytemuck::{Pod, Zeroable};

use super::queue::{Argument, Buffer, Grid, Launch, Queue};
use crate::error::Error;
use crate::runtime::PoolVec;
use crate::runtime::parallel::{ELEMENTS_PER_TASK, map_indices};

/// The end of each live range, by its start.
#[derive(Clone, Default)]
struct LiveRanges(Arc<Mutex<BTreeMap<usize, usize>>>);

impl LiveRanges {
    fn lock(&self) -> MutexGuard<'_, BTreeMap<usize, usize>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// An array in the arena. As an argument it is its 64-bit byte offset.
pub struct Array<T> {
    pub offset: usize,
    live_ranges: LiveRanges,
    element: PhantomData<T>,
}

impl<T> Drop for Array<T> {
    fn drop(&mut self) {
        self.live_ranges.lock().remove(&self.offset);
    }
}

impl<T> From<&Array<T>> for Argument<'_> {
    fn from(array: &Array<T>) -> Self {
        Self::from_offsets(&[array.offset])
    }
}

impl<T> From<Option<&Array<T>>> for Argument<'_> {
    fn from(array: Option<&Array<T>>) -> Self {
        Self::from_offsets(&[get_optional_offset(array)])
    }
}

/// For `None` it is 2^32 - 1, which is no array's offset, since it is odd.
pub fn get_optional_offset<T>(array: Option<&Array<T>>) -> usize {
    array.map_or(u32::MAX as usize, |array| array.offset)
}

pub struct ScratchQueue {
    pub queue: Queue,
    pub group_size: usize,
    arena: Buffer,
    capacity: usize,
    live_ranges: LiveRanges,
    launches: BTreeMap<&'static str, Launch>,
}

impl ScratchQueue {
    /// All kernels run with `group_size` work-items in a work-group.
    pub fn new(mut queue: Queue, group_size: usize) -> Result<Self, Error> {
        let arena = queue.allocate_zeroed(0)?;
        Ok(Self {
            queue,
            group_size,
            arena,
            capacity: 0,
            live_ranges: LiveRanges::default(),
            launches: BTreeMap::new(),
        })
    }

    /// The elements are undefined.
    pub fn allocate_array<T>(&mut self, length: usize) -> Result<Array<T>, Error> {
        self.allocate_arrays([length]).map(|([array], _)| array)
    }

    /// Returns adjacent arrays, and the bytes that they span. Padding follows each one.
    pub fn allocate_arrays<T, const N: usize>(&mut self, lengths: [usize; N]) -> Result<([Array<T>; N], usize), Error> {
        let sizes = lengths.map(|length| self.queue.pad_sub_buffer_size(length * size_of::<T>()));
        let (byte_count, mut offset) = (sizes.iter().sum(), 0);
        for (&start, &end) in self.live_ranges.lock().iter() {
            if offset + byte_count <= start {
                break;
            }
            offset = end;
        }
        if offset + byte_count > self.capacity {
            self.reserve_bytes((offset + byte_count) * 5 / 4)?;
        }
        let create_array = |size| {
            self.live_ranges.lock().insert(offset, offset + size);
            offset += size;
            Array { offset: offset - size, live_ranges: self.live_ranges.clone(), element: PhantomData }
        };
        Ok((sizes.map(create_array), byte_count))
    }

    /// Grows the arena to at least `capacity` bytes.
    pub fn reserve_bytes(&mut self, capacity: usize) -> Result<(), Error> {
        if capacity > self.capacity {
            let arena = self.queue.allocate_zeroed(capacity)?;
            self.queue.copy_buffer(&self.arena, &arena)?;
            self.queue.allocated_bytes -= self.capacity as u64;
            (self.arena, self.capacity) = (arena, capacity);
            // They would keep the previous arena alive.
            self.launches.clear();
        }
        Ok(())
    }

    pub fn upload_array<T: Pod>(&mut self, values: &[T]) -> Result<Array<T>, Error> {
        let array = self.allocate_array(values.len())?;
        self.queue.write_buffer(self.arena.offset_by(array.offset), values).map(|()| array)
    }

    /// The first `length` elements, once all queued launches are complete.
    pub fn download_array<T: Pod + Send>(&self, array: &Array<T>, length: usize) -> Result<PoolVec<T>, Error> {
        let mut values = map_indices(length, ELEMENTS_PER_TASK, |_| Zeroable::zeroed());
        if length > 0 {
            self.queue
                .read_buffer(&self.arena.create_sub_buffer(array.offset, length * size_of::<T>())?, &mut values)?;
        }
        Ok(values)
    }

    /// Queues a kernel on at least `item_count` work-items, with the arena and then `arguments`.
    pub fn launch_kernel(
        &mut self,
        name: &'static str,
        item_count: usize,
        arguments: &[Argument],
    ) -> Result<(), Error> {
        let grid = Grid { group_count: item_count.div_ceil(self.group_size).max(1), group_size: self.group_size };
        let launch = match self.launches.entry(name) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => entry.insert(self.queue.bind_kernel(name, (), grid, &[(&self.arena).into()])?),
        };
        launch.set_group_count(grid.group_count);
        (1..).zip(arguments).try_for_each(|(index, &argument)| launch.set_argument(index, argument))?;
        self.queue.enqueue_launch(launch)
    }
}
