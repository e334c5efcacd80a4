//! Arrays that a GPU copies directly, with no work for the host's cores.

use std::ops::{Deref, DerefMut};

use super::Device;
use crate::error::Error;
use crate::runtime::opencl::PinnedMemory;

/// Keeps an array pinned until it is dropped.
pub struct ArrayRegistration {
    _memory: Option<PinnedMemory>,
}

/// An array that stays pinned for as long as it lives. It dereferences to a slice.
pub struct PinnedArray {
    // Fields drop in order, so the values outlive their registration.
    _registration: ArrayRegistration,
    values: Vec<f64>,
}

impl Device {
    /// Pins `values`, so that a GPU copies them directly whenever they are passed as a matrix's values or as a vector.
    ///
    /// A matrix's values gain only if they are in the solver's own layout: row-major blocks, with each row's columns
    /// ascending and the diagonal among them. The driver also reserves as much memory on the device. For a CPU this changes nothing.
    pub fn pin_array(&self, values: Vec<f64>) -> Result<PinnedArray, Error> {
        // SAFETY: the array owns the values, and never reallocates them.
        Ok(PinnedArray { _registration: unsafe { self.register_array(&values) }?, values })
    }

    /// As [`Device::pin_array`], for memory that the caller keeps. Its contents may change between solver calls.
    ///
    /// # Safety
    /// `values` must stay allocated until the result is dropped.
    pub unsafe fn register_array(&self, values: &[f64]) -> Result<ArrayRegistration, Error> {
        let device = self.opencl.filter(|device| !device.is_cpu && !values.is_empty());
        // SAFETY: the caller keeps the memory allocated.
        let memory = device.map(|device| unsafe { PinnedMemory::new(device, bytemuck::cast_slice(values)) });
        Ok(ArrayRegistration { _memory: memory.transpose()? })
    }
}

impl Deref for PinnedArray {
    type Target = [f64];

    fn deref(&self) -> &[f64] {
        &self.values
    }
}

impl DerefMut for PinnedArray {
    fn deref_mut(&mut self) -> &mut [f64] {
        &mut self.values
    }
}
