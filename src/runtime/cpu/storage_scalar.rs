//! The scalar types in which matrices and factors are stored.

use bytemuck::{Pod, Zeroable};

/// The upper half of an `f32`: the same exponent range, with 8 bits of precision.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(transparent)]
pub struct Bfloat16(u16);

/// A storage format; arithmetic is always in `f64`.
pub trait StorageScalar: Pod + Send + Sync {
    /// Rounds to nearest.
    fn from_f64(value: f64) -> Self;
    fn to_f64(self) -> f64;
}

impl StorageScalar for f64 {
    #[inline(always)]
    fn from_f64(value: f64) -> Self {
        value
    }

    #[inline(always)]
    fn to_f64(self) -> f64 {
        self
    }
}

impl StorageScalar for f32 {
    #[inline(always)]
    fn from_f64(value: f64) -> Self {
        // Flushed to zero first, since a subnormal result takes about 100 times as long on some processors.
        (if value.abs() < f32::MIN_POSITIVE.into() { 0.0 } else { value }) as f32
    }

    #[inline(always)]
    fn to_f64(self) -> f64 {
        self.into()
    }
}

impl StorageScalar for Bfloat16 {
    #[inline(always)]
    fn from_f64(value: f64) -> Self {
        Self((f32::from_f64(value).to_bits().wrapping_add(0x8000) >> 16) as u16)
    }

    #[inline(always)]
    fn to_f64(self) -> f64 {
        f32::from_bits(u32::from(self.0) << 16).into()
    }
}

#[inline(always)]
pub fn round_block<T: StorageScalar, const B: usize>(block: &[[f64; B]; B]) -> [[T; B]; B] {
    let mut rounded = [[T::zeroed(); B]; B];
    for (rounded, &value) in rounded.as_flattened_mut().iter_mut().zip(block.as_flattened()) {
        *rounded = T::from_f64(value);
    }
    rounded
}
