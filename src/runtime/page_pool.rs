//! Host arrays on transparent huge pages, whose memory is reused within a set-up.
//!
//! A page fault costs more than the set-up's work on that page, and `malloc` grows a thread's heap by system calls
//! that block every other thread's faults. This allocator serves only [`PoolVec`]; the global one stays the caller's.

use std::alloc::{AllocError, Allocator, Global, Layout};
use std::ops::{Deref, DerefMut, Range};
use std::ptr::NonNull;
use std::sync::{Mutex, MutexGuard, PoisonError};

use memmap2::{MmapMut, MmapRaw};

use super::memory::HUGE_PAGE_BYTES;

const MIN_REGION_BYTES: usize = 16 << 20;
/// Smaller arrays come from the global allocator, which needs no lock for them.
const MIN_POOLED_BYTES: usize = 4 << 10;
/// A cache line, so that arrays of different threads share none.
const BLOCK_ALIGNMENT: usize = 64;

static POOL: Mutex<Pool> = Mutex::new(Pool { regions: Vec::new(), scope_count: 0 });

/// A `Vec` in the page pool.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PoolVec<T>(Vec<T, PoolAllocator>);

impl<T> PoolVec<T> {
    pub fn with_capacity(capacity: usize) -> Self {
        Self(Vec::with_capacity_in(capacity, PoolAllocator))
    }

    /// `length` copies of `value`.
    pub fn from_value(value: T, length: usize) -> Self
    where
        T: Clone,
    {
        std::iter::repeat_n(value, length).collect()
    }

    /// Appends the elements whose flag is true, without a branch on it.
    #[inline(always)]
    pub fn extend_where(&mut self, elements: impl ExactSizeIterator<Item = (T, bool)>)
    where
        T: Copy,
    {
        self.reserve(elements.len());
        let (spare, mut count) = (self.0.spare_capacity_mut(), 0);
        for (element, is_kept) in elements {
            spare[count].write(element);
            count += usize::from(is_kept);
        }
        // SAFETY: the loop has initialised the first `count` elements of the spare capacity.
        unsafe { self.0.set_len(self.0.len() + count) };
    }
}

impl<T> Default for PoolVec<T> {
    fn default() -> Self {
        Self::with_capacity(0)
    }
}

impl<T, const N: usize> PoolVec<[T; N]> {
    pub fn into_flattened(self) -> PoolVec<T> {
        PoolVec(self.0.into_flattened())
    }
}

impl<T> FromIterator<T> for PoolVec<T> {
    fn from_iter<I: IntoIterator<Item = T>>(elements: I) -> Self {
        let mut vector = Self::default();
        vector.extend(elements);
        vector
    }
}

impl<'a, T> IntoIterator for &'a PoolVec<T> {
    type Item = &'a T;
    type IntoIter = std::slice::Iter<'a, T>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

impl<T> Deref for PoolVec<T> {
    type Target = Vec<T, PoolAllocator>;

    #[inline(always)]
    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl<T> DerefMut for PoolVec<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.0
    }
}

/// While one lives, freed pages stay mapped for later arrays. Dropping it returns them to the system.
pub struct ReuseScope(());

impl ReuseScope {
    pub fn enter() -> Self {
        lock_pool().scope_count += 1;
        Self(())
    }
}

impl Drop for ReuseScope {
    fn drop(&mut self) {
        let mut pool = lock_pool();
        pool.scope_count -= 1;
        pool.regions.retain(|region| !region.is_unused());
        for region in &pool.regions {
            region.free_ranges.iter().for_each(|range| region.discard_pages(range.clone()));
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct PoolAllocator;

// SAFETY: a block is a range of a live mapping that no other block overlaps, and all instances share one pool.
unsafe impl Allocator for PoolAllocator {
    fn allocate(&self, layout: Layout) -> Result<NonNull<[u8]>, AllocError> {
        let Some(byte_count) = count_pooled_bytes(layout) else { return Global.allocate(layout) };
        let start = lock_pool().allocate_block(byte_count).and_then(NonNull::new);
        // The global allocator decides what a lack of memory does to the process.
        start.map_or_else(|| Global.allocate(layout), |start| Ok(NonNull::slice_from_raw_parts(start, layout.size())))
    }

    unsafe fn deallocate(&self, start: NonNull<u8>, layout: Layout) {
        let address = start.addr().get();
        if count_pooled_bytes(layout).and_then(|bytes| lock_pool().free_block(address..address + bytes)).is_none() {
            // SAFETY: `allocate` took a block of this layout from `Global`.
            unsafe { Global.deallocate(start, layout) };
        }
    }
}

/// `None` for a layout that is left to the global allocator.
fn count_pooled_bytes(layout: Layout) -> Option<usize> {
    (layout.size() >= MIN_POOLED_BYTES && layout.align() <= BLOCK_ALIGNMENT)
        .then(|| layout.size().next_multiple_of(BLOCK_ALIGNMENT))
}

fn lock_pool() -> MutexGuard<'static, Pool> {
    POOL.lock().unwrap_or_else(PoisonError::into_inner)
}

struct Pool {
    /// Oldest first. Taking the first block that fits then prefers pages that have been touched.
    regions: Vec<Region>,
    scope_count: usize,
}

impl Pool {
    fn allocate_block(&mut self, byte_count: usize) -> Option<*mut u8> {
        self.regions.iter_mut().find_map(|region| region.allocate_block(byte_count)).or_else(|| {
            let mapped_bytes: usize = self.regions.iter().map(|region| region.addresses.len()).sum();
            // Only address space is reserved ahead, and not even that if it is limited.
            let region = Region::new(byte_count.max(MIN_REGION_BYTES).max(mapped_bytes / 2));
            self.regions.push_mut(region.or_else(|| Region::new(byte_count))?).allocate_block(byte_count)
        })
    }

    /// `None` if the block is not from the pool.
    fn free_block(&mut self, block: Range<usize>) -> Option<()> {
        let index = self.regions.iter().position(|region| region.addresses.contains(&block.start))?;
        let free_range = self.regions[index].free_block(block.clone());
        if self.scope_count == 0 && self.regions[index].is_unused() {
            self.regions.remove(index);
        } else if self.scope_count == 0 {
            let (start, end) =
                (block.start - block.start % HUGE_PAGE_BYTES, block.end.next_multiple_of(HUGE_PAGE_BYTES));
            self.regions[index].discard_pages(start.max(free_range.start)..end.min(free_range.end));
        }
        Some(())
    }
}

/// Zeroed memory, on transparent huge pages where the system allows them.
pub fn map_anonymous(byte_count: usize) -> std::io::Result<MmapRaw> {
    let mapping = MmapRaw::from(MmapMut::map_anon(byte_count)?);
    // Huge pages affect only speed, so a failure is ignored.
    #[cfg(target_os = "linux")]
    drop(mapping.advise(memmap2::Advice::HugePage));
    Ok(mapping)
}

/// One anonymous mapping.
struct Region {
    mapping: MmapRaw,
    /// Whole huge pages within the mapping.
    addresses: Range<usize>,
    /// Ascending, and not adjacent.
    free_ranges: Vec<Range<usize>>,
}

impl Region {
    fn new(min_bytes: usize) -> Option<Self> {
        let byte_count = min_bytes.next_multiple_of(HUGE_PAGE_BYTES);
        let mapping = map_anonymous(byte_count + HUGE_PAGE_BYTES).ok()?;
        let start = mapping.as_ptr().addr().next_multiple_of(HUGE_PAGE_BYTES);
        let addresses = start..start + byte_count;
        Some(Self { mapping, free_ranges: vec![addresses.clone()], addresses })
    }

    fn is_unused(&self) -> bool {
        self.free_ranges.first() == Some(&self.addresses)
    }

    fn allocate_block(&mut self, byte_count: usize) -> Option<*mut u8> {
        let index = self.free_ranges.iter().position(|range| range.len() >= byte_count)?;
        let start = self.free_ranges[index].start;
        self.free_ranges[index].start += byte_count;
        if self.free_ranges[index].is_empty() {
            self.free_ranges.remove(index);
        }
        Some(self.mapping.as_mut_ptr().with_addr(start))
    }

    /// Returns the free range that now contains `block`.
    fn free_block(&mut self, block: Range<usize>) -> Range<usize> {
        let adjacent = self.free_ranges.partition_point(|range| range.end < block.start)
            ..self.free_ranges.partition_point(|range| range.start <= block.end);
        let merge = |a: Range<usize>, b: &Range<usize>| a.start.min(b.start)..a.end.max(b.end);
        let merged = self.free_ranges[adjacent.clone()].iter().fold(block, merge);
        self.free_ranges.splice(adjacent, [merged.clone()]);
        merged
    }

    /// Returns the whole huge pages of a free range to the system.
    fn discard_pages(&self, range: Range<usize>) {
        let start = range.start.next_multiple_of(HUGE_PAGE_BYTES);
        let byte_count = range.end.saturating_sub(start) / HUGE_PAGE_BYTES * HUGE_PAGE_BYTES;
        #[cfg(unix)]
        if byte_count > 0 {
            let (advice, offset) = (memmap2::UncheckedAdvice::DontNeed, start - self.mapping.as_ptr().addr());
            // SAFETY: no block lies in the range.
            drop(unsafe { self.mapping.unchecked_advise_range(advice, offset, byte_count) });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reuses_merged_blocks_and_unmaps_unused_regions() {
        let mut pool = Pool { regions: Vec::new(), scope_count: 1 };
        let [first, second, third] = [3 << 20; 3].map(|byte_count| {
            let start = pool.allocate_block(byte_count).unwrap().addr();
            start..start + byte_count
        });
        pool.free_block(second);
        pool.free_block(first.clone());
        assert_eq!(pool.allocate_block(6 << 20).unwrap().addr(), first.start);
        pool.scope_count = 0;
        pool.free_block(first.start..third.start);
        assert_eq!(pool.regions.len(), 1);
        pool.free_block(third);
        assert!(pool.regions.is_empty());
    }

    #[test]
    fn keeps_live_arrays_when_neighbouring_pages_are_discarded() {
        let lengths = [10, 3000, 700_001, 1_500_000, 5000, 600_000, 5_000_000, 2049];
        let scope = ReuseScope::enter();
        let mut arrays: Vec<_> = lengths.map(|length| PoolVec::from_value(length as u32, length)).into();
        for index in [3, 5, 1, 4] {
            arrays.remove(index);
        }
        drop(scope);
        arrays.remove(1);
        assert!(arrays.iter().all(|array| array.iter().all(|&value| value as usize == array.len())));
    }
}
