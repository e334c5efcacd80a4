//! Arrays whose disjoint ranges the threads of a launch write concurrently.

use std::marker::PhantomData;
use std::ops::Range;
use std::sync::Arc;

use bytemuck::Pod;
use memmap2::MmapRaw;

use super::thread_pool::SpinThreadPool;
use crate::error::Error;
use crate::runtime::memory::HUGE_PAGE_BYTES;
use crate::runtime::page_pool::map_anonymous;
use crate::runtime::parallel::ROWS_PER_TASK;

const PAGE_BYTES: usize = 4096;
/// A SIMD load may read this far past an array's last element.
const PADDING_BYTES: usize = 64;
/// Smaller arrays share huge pages, which spares a fault for every small page.
const MIN_UNSHARED_BYTES: usize = HUGE_PAGE_BYTES / 2;

/// A zero-initialised array with interior mutability. Callers of the unsafe accessors rule out aliasing and data races.
pub struct Array<T> {
    mapping: Arc<MmapRaw>,
    byte_offset: usize,
    length: usize,
    element: PhantomData<T>,
}

impl<T> Array<T> {
    #[inline(always)]
    pub fn as_ptr(&self) -> *mut T {
        self.mapping.as_mut_ptr().wrapping_add(self.byte_offset).cast()
    }

    /// # Safety
    /// Nothing writes `range` while the slice lives.
    #[inline(always)]
    pub unsafe fn get(&self, range: Range<usize>) -> &[T] {
        assert!(range.start <= range.end && range.end <= self.length);
        // SAFETY: the range is in bounds and initialised, and the caller rules out writes.
        unsafe { std::slice::from_raw_parts(self.as_ptr().add(range.start), range.len()) }
    }

    /// # Safety
    /// Nothing else accesses `range` while the slice lives.
    #[inline(always)]
    #[allow(clippy::mut_from_ref)]
    pub unsafe fn get_mut(&self, range: Range<usize>) -> &mut [T] {
        assert!(range.start <= range.end && range.end <= self.length);
        // SAFETY: the range is in bounds and initialised, and the caller rules out other accesses.
        unsafe { std::slice::from_raw_parts_mut(self.as_ptr().add(range.start), range.len()) }
    }

    /// # Safety
    /// Nothing writes the array while the slice lives.
    #[inline(always)]
    pub unsafe fn as_slice(&self) -> &[T] {
        // SAFETY: the caller rules out writes.
        unsafe { self.get(0..self.length) }
    }

    pub fn as_mut_slice(&mut self) -> &mut [T] {
        // SAFETY: `self` is borrowed exclusively.
        unsafe { self.get_mut(0..self.length) }
    }
}

/// Allocates arrays and counts their bytes.
pub struct Allocator<'a> {
    pool: &'a mut SpinThreadPool,
    array_count: usize,
    /// The huge page that small arrays share, and its unused bytes.
    shared_page: Option<(Arc<MmapRaw>, Range<usize>)>,
    pub allocated_bytes: usize,
}

impl<'a> Allocator<'a> {
    pub fn new(pool: &'a mut SpinThreadPool) -> Self {
        Self { pool, array_count: 0, shared_page: None, allocated_bytes: 0 }
    }

    /// An array whose pages are only mapped when they are first written.
    pub fn reserve_zeroed<T: Pod>(&mut self, length: usize) -> Result<Array<T>, Error> {
        // Staggered offsets keep vectors that are read at the same index out of the same cache sets.
        let stagger_bytes = self.array_count % 16 * (PAGE_BYTES + 192);
        let byte_count = (stagger_bytes + length * size_of::<T>() + PADDING_BYTES).next_multiple_of(PAGE_BYTES);
        let (mapping, first_byte) = match &mut self.shared_page {
            _ if byte_count >= MIN_UNSHARED_BYTES => (map_huge_pages(byte_count)?, 0),
            Some((mapping, unused)) if unused.len() >= byte_count => {
                unused.start += byte_count;
                (Arc::clone(mapping), unused.start - byte_count)
            }
            page => (Arc::clone(&page.insert((map_huge_pages(byte_count)?, byte_count..HUGE_PAGE_BYTES)).0), 0),
        };
        self.array_count += 1;
        self.allocated_bytes += length * size_of::<T>();
        Ok(Array { mapping, byte_offset: first_byte + stagger_bytes, length, element: PhantomData })
    }

    /// Each thread first touches its own range of the array, which places those pages on its NUMA node.
    pub fn allocate_zeroed<T: Pod>(&mut self, length: usize) -> Result<Array<T>, Error> {
        let array = self.reserve_zeroed::<T>(length)?;
        let (mapping, bytes) = (&array.mapping, array.byte_offset..array.byte_offset + length * size_of::<T>());
        // Threads that fault on the same huge page would each clear one.
        self.run_tasks(bytes.end.div_ceil(HUGE_PAGE_BYTES), |page| {
            for byte in (bytes.start.max(page * HUGE_PAGE_BYTES)..bytes.end.min((page + 1) * HUGE_PAGE_BYTES))
                .step_by(PAGE_BYTES)
            {
                // SAFETY: the byte lies inside the array, and the tasks' ranges are disjoint.
                unsafe { mapping.as_mut_ptr().add(byte).write_volatile(0) };
            }
        });
        Ok(array)
    }

    /// Calls `task(index)` on the threads that will use the arrays.
    pub fn run_tasks(&mut self, task_count: usize, task: impl Fn(usize) + Sync) {
        self.pool.run_tasks(task_count, &|index, _| task(index));
    }

    /// Collects `compute(index)` for each index below `length`.
    pub fn map_indices<T: Pod + Send + Sync>(
        &mut self,
        length: usize,
        compute: impl Fn(usize) -> T + Sync,
    ) -> Result<Array<T>, Error> {
        let array = self.allocate_zeroed(length)?;
        self.run_tasks(length.div_ceil(ROWS_PER_TASK), |task| {
            let indices = task * ROWS_PER_TASK..length.min((task + 1) * ROWS_PER_TASK);
            // SAFETY: the tasks' ranges are disjoint.
            let elements = unsafe { array.get_mut(indices.clone()) };
            elements.iter_mut().zip(indices).for_each(|(element, index)| *element = compute(index));
        });
        Ok(array)
    }
}

/// Linux aligns a mapping whose length is a multiple of the huge page size.
fn map_huge_pages(min_bytes: usize) -> Result<Arc<MmapRaw>, Error> {
    let byte_count = min_bytes.next_multiple_of(HUGE_PAGE_BYTES);
    let mapping = map_anonymous(byte_count).map_err(|error| {
        Error::OutOfMemory(format!(
            "cannot allocate {} MB more ({error}); try less overlap or mixed precision",
            byte_count >> 20
        ))
    })?;
    Ok(Arc::new(mapping))
}
