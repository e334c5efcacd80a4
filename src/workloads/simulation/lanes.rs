//! Building blocks for native kernels that the compiler vectorises over a fixed number of lanes.

use bytemuck::Pod;

/// The 32-bit values in an AVX2 register.
pub const LANE_COUNT: usize = 8;

pub type Lanes<T = f32> = [T; LANE_COUNT];

/// `a b + c`. Unlike `mul_add`, it is fused only where the processor has the instruction.
#[inline(always)]
pub fn multiply_add(a: f32, b: f32, c: f32) -> f32 {
    a.algebraic_mul(b).algebraic_add(c)
}

/// Aligns the caller's stack frame, so that its spilled registers do not straddle cache lines.
#[inline(always)]
pub fn align_stack() {
    #[repr(align(32))]
    struct Aligned(#[expect(dead_code)] u8);
    std::hint::black_box(&mut Aligned(0));
}

/// The first values of a slice, padded with zeros.
#[inline(always)]
pub fn load_lanes<T: Pod>(values: &[T]) -> Lanes<T> {
    let mut lanes = [T::zeroed(); LANE_COUNT];
    match values.first_chunk() {
        Some(chunk) => lanes = *chunk,
        None => lanes[..values.len()].copy_from_slice(values),
    }
    lanes
}

/// Stores as many lanes as fit.
#[inline(always)]
pub fn store_lanes<T: Pod>(lanes: Lanes<T>, values: &mut [T]) {
    match values.first_chunk_mut() {
        Some(chunk) => *chunk = lanes,
        None => values.copy_from_slice(&lanes[..values.len()]),
    }
}

/// Pseudo-random bits; the same function as `hash_index` in `cl/simulation.cl`.
#[inline(always)]
pub fn hash_index(bits: u32) -> u32 {
    let bits = (bits ^ bits >> 16).wrapping_mul(0x7feb_352d);
    let bits = (bits ^ bits >> 15).wrapping_mul(0x846c_a68b);
    bits ^ bits >> 16
}
