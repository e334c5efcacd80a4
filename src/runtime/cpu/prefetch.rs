//! Software prefetching. A core reaches its peak memory bandwidth only with many outstanding requests.

const PREFETCH_DISTANCE_BYTES: usize = 4096;
/// With no more matrix bytes for each thread, the data stays in cache and prefetching only adds instructions.
const MAX_CACHED_BYTES: usize = 2 << 20;

/// Its methods accept any address, since a prefetch neither reads a value nor faults.
#[derive(Clone, Copy)]
pub struct Prefetch {
    pub is_enabled: bool,
}

impl Prefetch {
    /// For a caller's matrix, which a simulator has usually evicted from the caches by the time that it is read.
    pub const ENABLED: Self = Self { is_enabled: true };

    pub fn new(matrix_bytes: usize, thread_count: usize) -> Self {
        Self { is_enabled: matrix_bytes / thread_count > MAX_CACHED_BYTES }
    }

    /// Prefetches the cache line that holds the address.
    #[inline(always)]
    pub fn fetch_line<T>(self, _address: *const T) {
        #[cfg(target_arch = "x86_64")]
        if self.is_enabled {
            // SAFETY: every x86-64 processor has the instruction.
            unsafe { std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(_address.cast()) };
        }
    }

    /// Prefetches all cache lines of one value.
    #[inline(always)]
    pub fn fetch_value<T>(self, value: *const T) {
        (0..size_of::<T>()).step_by(64).for_each(|offset| self.fetch_line(value.wrapping_byte_add(offset)));
    }

    /// Prefetches the first and the last element of a short slice.
    #[inline(always)]
    pub fn fetch_ends<T>(self, slice: &[T]) {
        self.fetch_line(slice.as_ptr());
        self.fetch_line(slice.as_ptr_range().end.wrapping_sub(1));
    }

    /// For a sequential access that is now at `element`, prefetches one element at the prefetch distance.
    #[inline(always)]
    pub fn fetch_stream<T>(self, element: *const T) {
        self.fetch_value(element.wrapping_byte_add(PREFETCH_DISTANCE_BYTES));
    }
}
