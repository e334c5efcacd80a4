//! Pins a caller's array, so that a GPU copies it without staging.

use std::ops::Range;
use std::sync::{Mutex, MutexGuard, PoisonError};

use opencl3::command_queue::CommandQueue;
use opencl3::error_codes::ClError;
use opencl3::memory::{self, CL_MEM_READ_ONLY, CL_MEM_READ_WRITE, CL_MEM_USE_HOST_PTR};

use super::OpenClDevice;
use super::error_context::ErrorContext;
use crate::error::Error;

/// The address ranges that are pinned for one device.
#[derive(Default)]
pub(super) struct PinnedRanges(Mutex<Vec<Range<usize>>>);

impl PinnedRanges {
    fn lock_ranges(&self) -> MutexGuard<'_, Vec<Range<usize>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn contains_bytes(&self, bytes: &[u8]) -> bool {
        let Range { start, end } = get_address_range(bytes);
        self.lock_ranges().iter().any(|range| range.start <= start && end <= range.end)
    }
}

fn get_address_range(bytes: &[u8]) -> Range<usize> {
    bytes.as_ptr().addr()..bytes.as_ptr().addr() + bytes.len()
}

/// Unpins its range when dropped.
pub struct PinnedMemory {
    device: &'static OpenClDevice,
    range: Range<usize>,
    _wrapper: memory::Buffer<u8>,
}

impl PinnedMemory {
    /// # Safety
    /// `bytes` must stay allocated until the result is dropped.
    pub unsafe fn new(device: &'static OpenClDevice, bytes: &[u8]) -> Result<Self, Error> {
        let (context, range) = (device.get_context()?, get_address_range(bytes));
        let mut ranges = device.pinned_ranges.lock_ranges();
        if ranges.iter().any(|other| other.start < range.end && range.start < other.end) {
            return Err(Error::Invalid("the array overlaps one that is already registered".into()));
        }
        // NVIDIA's driver pins the memory when the device first uses a buffer that wraps it.
        // SAFETY: the caller keeps the memory allocated, and the device only reads it.
        let wrap_memory = || unsafe {
            let (flags, address) = (CL_MEM_READ_ONLY | CL_MEM_USE_HOST_PTR, bytes.as_ptr().cast_mut().cast());
            let wrapper = memory::Buffer::<u8>::create(&context, flags, bytes.len(), address)?;
            let mut target = memory::Buffer::<u8>::create(&context, CL_MEM_READ_WRITE, 1, std::ptr::null_mut())?;
            CommandQueue::create_default(&context, 0)?
                .enqueue_copy_buffer(&wrapper, &mut target, 0, 0, 1, &[])?
                .wait()?;
            Ok::<_, ClError>(wrapper)
        };
        let wrapper = wrap_memory().with_action("pin an array")?;
        ranges.push(range.clone());
        Ok(Self { device, range, _wrapper: wrapper })
    }
}

impl Drop for PinnedMemory {
    fn drop(&mut self) {
        self.device.pinned_ranges.lock_ranges().retain(|range| *range != self.range);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::runtime::opencl::find_test_device;

    #[test]
    fn tracks_range_until_it_is_unpinned() {
        let Some(device) = find_test_device() else { return };
        let bytes = vec![0; 1 << 14];
        let pinned = unsafe { PinnedMemory::new(device, &bytes[100..9000]) }.unwrap();
        assert!(device.pinned_ranges.contains_bytes(&bytes[100..9000]));
        assert!(!device.pinned_ranges.contains_bytes(&bytes[100..9001]));
        assert!(
            unsafe { PinnedMemory::new(device, &bytes[8999..]) }
                .is_err_and(|error| error.to_string().contains("overlaps"))
        );
        drop(pinned);
        assert!(!device.pinned_ranges.contains_bytes(&bytes[100..9000]));
    }
}
