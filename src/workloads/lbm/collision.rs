//! The vectorised collision of consecutive cells, in either storage format.

#[cfg(target_arch = "x86_64")]
use std::arch::x86_64::{_MM_FROUND_TO_NEAREST_INT, _mm256_cvtph_ps, _mm256_cvtps_ph};
use std::ops::Range;

use bytemuck::Pod;

use super::lattice::{DIRECTION_COUNT, Physics, VELOCITIES, get_opposite, get_weight};
use crate::runtime::cpu::InstructionSet;
use crate::runtime::cpu::prefetch::Prefetch;
use crate::workloads::simulation::lanes::{LANE_COUNT, Lanes, align_stack, multiply_add};

/// Two vectors share a cache line, so each prefetches half of a step's directions.
const PREFETCHES_PER_VECTOR: usize = 5;

/// The slots that a step prefetches for a later even step. Each of the two steps takes half of the directions, so that
/// memory is also busy during the odd step, whose own slots are in cache.
#[derive(Clone, Copy)]
pub struct Lookahead<S> {
    pub first_slot: *const S,
    pub stride: usize,
}

/// The address of each link's slot.
pub type Slots<S> = [*mut S; DIRECTION_COUNT];

/// A stored population.
pub trait Storage: Pod + Send + Sync {
    /// # Safety
    /// `has_avx2` is only true if the processor has the instructions of [`InstructionSet`].
    unsafe fn decode_lanes(lanes: Lanes<Self>, has_avx2: bool) -> Lanes;

    /// # Safety
    /// As for [`Self::decode_lanes`].
    unsafe fn encode_lanes(lanes: Lanes, has_avx2: bool) -> Lanes<Self>;
}

impl Storage for f32 {
    #[inline(always)]
    unsafe fn decode_lanes(lanes: Lanes, _: bool) -> Lanes {
        lanes
    }

    #[inline(always)]
    unsafe fn encode_lanes(lanes: Lanes, _: bool) -> Lanes {
        lanes
    }
}

/// The bits of an IEEE 754 half-precision float.
impl Storage for u16 {
    #[inline(always)]
    unsafe fn decode_lanes(lanes: Lanes<u16>, _has_avx2: bool) -> Lanes {
        #[cfg(target_arch = "x86_64")]
        if _has_avx2 {
            // SAFETY: the caller guarantees the instruction.
            return bytemuck::cast(unsafe { _mm256_cvtph_ps(bytemuck::cast(lanes)) });
        }
        lanes.map(decode_half)
    }

    #[inline(always)]
    unsafe fn encode_lanes(lanes: Lanes, _has_avx2: bool) -> Lanes<u16> {
        #[cfg(target_arch = "x86_64")]
        if _has_avx2 {
            // SAFETY: the caller guarantees the instruction.
            return bytemuck::cast(unsafe { _mm256_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(bytemuck::cast(lanes)) });
        }
        lanes.map(encode_half)
    }
}

/// The difference between the exponent biases of the two formats.
const BIAS_DIFFERENCE: u32 = 112;
const HALF_INFINITY: u32 = 0x7c00;

#[inline(always)]
fn decode_half(bits: u16) -> f32 {
    let magnitude = match u32::from(bits & 0x7fff) {
        HALF_INFINITY.. => f32::INFINITY,
        finite => f32::from_bits(finite << 13) * (1u128 << BIAS_DIFFERENCE) as f32,
    };
    magnitude.copysign(bits.cast_signed().into())
}

/// Rounds to the nearest, and ties to even.
#[inline(always)]
fn encode_half(value: f32) -> u16 {
    let magnitude = match value.abs().to_bits().checked_sub((BIAS_DIFFERENCE + 1) << 23) {
        Some(bits) => ((bits + (1 << 23) + 0xfff + (bits >> 13 & 1)) >> 13).min(HALF_INFINITY),
        // The sum's last place is the spacing of the subnormal values.
        None => (value.abs() + 0.5).to_bits() - 0.5f32.to_bits(),
    };
    (value.to_bits() >> 16 & 0x8000 | magnitude) as u16
}

#[inline(always)]
pub fn compute_momentum(f: &[f32; DIRECTION_COUNT]) -> [f32; 3] {
    let subtract = |i: usize| f[i] - f[i + 1];
    [
        subtract(1) + (subtract(7) + subtract(9)) + (subtract(11) + subtract(13)),
        subtract(3) + (subtract(7) - subtract(9)) + (subtract(15) + subtract(17)),
        subtract(5) + (subtract(11) - subtract(13)) + (subtract(15) - subtract(17)),
    ]
}

/// Two relaxation times: one for the sum of each pair of opposite populations, and one for their difference.
#[inline(always)]
fn collide_cell(f: &mut [f32; DIRECTION_COUNT], physics: Physics) {
    let Physics { even_rate, odd_rate, inertia, force, lid_speed } = physics;
    let add_pairs = |i: usize| (f[i] + f[i + 1]) + (f[i + 2] + f[i + 3]) + (f[i + 4] + f[i + 5]);
    let density = (f[0] + add_pairs(1)) + (add_pairs(7) + add_pairs(13));
    let [x, y, z] = compute_momentum(f);
    let isotropic = multiply_add(-1.5 * inertia, multiply_add(x, x, multiply_add(y, y, z * z)), density);
    f[0] = multiply_add(1.0 - even_rate, f[0], even_rate * get_weight(0) as f32 * isotropic);
    let projections = [x, y, z, x + y, x - y, x + z, x - z, y + z, y - z];
    for (pair, cu) in projections.into_iter().enumerate() {
        let i = 2 * pair + 1;
        let weight = get_weight(i) as f32;
        let equilibrium = multiply_add(4.5 * weight * even_rate * inertia, cu * cu, weight * even_rate * isotropic);
        let even = multiply_add(0.5 - 0.5 * even_rate, f[i] + f[i + 1], equilibrium);
        let source = if VELOCITIES[i][0] == 0 { -0.0 } else { 3.0 * weight * force };
        let odd =
            multiply_add(0.5 - 0.5 * odd_rate, f[i] - f[i + 1], multiply_add(3.0 * weight * odd_rate, cu, source));
        (f[i], f[i + 1]) = (even + odd, even - odd);
    }
    f[11] -= lid_speed / 6.0;
    f[14] += lid_speed / 6.0;
}

/// Updates whole vectors of cells, whose slots are at these offsets from `slots`. It is not inlined, to compile only once.
///
/// # Safety
/// Those slots are valid, and nothing else accesses them.
#[inline(never)]
pub unsafe fn update_cells<S: Storage>(
    slots: &Slots<S>,
    cells: Range<usize>,
    physics: Physics,
    lookahead: Lookahead<S>,
) {
    InstructionSet::detect().run_kernel(
        #[inline(always)]
        move |has_avx2| {
            align_stack();
            for offset in cells.step_by(LANE_COUNT) {
                for index in 0..PREFETCHES_PER_VECTOR {
                    let i = offset / LANE_COUNT % 2 * PREFETCHES_PER_VECTOR + index;
                    Prefetch::ENABLED.fetch_line(lookahead.first_slot.wrapping_add(i * lookahead.stride + offset));
                }
                let mut lanes = [[0.0; LANE_COUNT]; DIRECTION_COUNT];
                for (i, slot) in slots.iter().enumerate() {
                    // SAFETY: the caller guarantees the range, and `run_kernel` the instructions.
                    lanes[get_opposite(i)] =
                        unsafe { S::decode_lanes(slot.wrapping_add(offset).cast::<Lanes<S>>().read(), has_avx2) };
                }
                for lane in 0..LANE_COUNT {
                    let mut f = std::array::from_fn(|i| lanes[i][lane]);
                    collide_cell(&mut f, physics);
                    (0..DIRECTION_COUNT).for_each(|i| lanes[i][lane] = f[i]);
                }
                for (slot, values) in slots.iter().zip(lanes) {
                    // SAFETY: as above.
                    unsafe { slot.wrapping_add(offset).cast::<Lanes<S>>().write(S::encode_lanes(values, has_avx2)) };
                }
            }
        },
    );
}
