//! The D3Q19 lattice, the layout of its populations, and the parameters of a collision.
//!
//! Population `i` of a cell is in slot `i * stride + cell`. A step reads the population that arrives against link `i`
//! from that link's slot, and writes the one that leaves along the link to the same slot, so it needs no second array
//! (the AA pattern). In an even step, the slot of link `i` is the cell's own slot of the opposite direction. In an odd
//! step it is slot `i` of the neighbour, or, at a wall, the same as in an even step, which is halfway bounce-back.
//!
//! A stored value is `SCALE (f - w)`: the deviation from rest, in the range in which 16-bit floats are normal.

use bytemuck::{Pod, Zeroable};
use strum::{EnumString, IntoStaticStr, VariantArray};

use crate::workloads::simulation::lanes::hash_index;

pub const DIRECTION_COUNT: usize = 19;
/// After the rest velocity, each is followed by its opposite.
#[rustfmt::skip]
pub const VELOCITIES: [[isize; 3]; DIRECTION_COUNT] = [
    [0, 0, 0], [1, 0, 0], [-1, 0, 0], [0, 1, 0], [0, -1, 0], [0, 0, 1], [0, 0, -1],
    [1, 1, 0], [-1, -1, 0], [1, -1, 0], [-1, 1, 0], [1, 0, 1], [-1, 0, -1], [1, 0, -1], [-1, 0, 1],
    [0, 1, 1], [0, -1, -1], [0, 1, -1], [0, -1, 1],
];
/// Slots then have 32-bit indices.
pub const MAX_CELL_COUNT: u64 = 200_000_000;
pub const SCALE: f64 = 32768.0;
/// `(1 / even_rate - 1/2) (1 / odd_rate - 1/2)` with which a plane wall lies exactly halfway along its links.
const MAGIC_PARAMETER: f64 = 3.0 / 16.0;

#[inline(always)]
pub const fn get_opposite(i: usize) -> usize {
    if i == 0 { 0 } else { ((i - 1) ^ 1) + 1 }
}

#[inline(always)]
pub const fn get_weight(i: usize) -> f64 {
    match i {
        0 => 1.0 / 3.0,
        1..7 => 1.0 / 18.0,
        _ => 1.0 / 36.0,
    }
}

/// The offset keeps the directions of a cell in different cache sets.
pub fn compute_stride(cell_count: usize) -> usize {
    cell_count.next_multiple_of(1024) + 128
}

/// The collision operator and the storage format.
#[derive(Clone, Copy, Debug, PartialEq, EnumString, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "kebab-case")]
pub enum Scheme {
    TrtFp32,
    BgkFp32,
    TrtFp16,
    BgkFp16,
}

impl Scheme {
    pub fn get_storage_bytes(self) -> usize {
        if matches!(self, Self::TrtFp16 | Self::BgkFp16) { 2 } else { 4 }
    }

    pub fn is_bgk(self) -> bool {
        matches!(self, Self::BgkFp32 | Self::BgkFp16)
    }

    /// The relaxation rates of the even and the odd moments.
    pub fn compute_rates(self, viscosity: f64) -> [f32; 2] {
        let even_time = 3.0 * viscosity;
        let odd_time = if self.is_bgk() { even_time } else { MAGIC_PARAMETER / even_time };
        [even_time, odd_time].map(|time| (time + 0.5).recip() as f32)
    }
}

/// In stored units. The same layout as in `cl/lbm.cl`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Physics {
    pub even_rate: f32,
    pub odd_rate: f32,
    /// The factor of the equilibrium's quadratic terms: `1 / SCALE`, or 0 for Stokes flow.
    pub inertia: f32,
    /// The body force along x. It requires Stokes flow.
    pub force: f32,
    /// The speed along x of the wall above the last plane.
    pub lid_speed: f32,
}

impl Physics {
    /// Rest, at which the momentum is `-force / 2`, plus pseudo-random noise of up to `amplitude`.
    #[inline(always)]
    pub fn compute_initial_population(&self, cell: usize, i: usize, amplitude: f32) -> f32 {
        let noise = hash_index((cell * DIRECTION_COUNT + i) as u32).cast_signed() as f32 / i32::MAX as f32;
        amplitude * noise - 1.5 * get_weight(i) as f32 * VELOCITIES[i][0] as f32 * self.force
    }
}
