//! The particles, their tank and the constants of the model.
//!
//! The initial spacing, the rest density and the speed of sound are 1. With `h` the radius and `r` a distance, the
//! density is the sum of the poly6 kernel `(h^2 - r^2)^3`, and the pressure its excess over 1. A pair repels with the
//! sum of its pressures times the spiky kernel's gradient `(h - r)^2`, and viscosity weighs its relative velocity by
//! `h - r`. A wall acts as a sheet of particles half a spacing behind it, with the pressure of the particle that it
//! meets, and as a spring. A step is symplectic Euler.

use std::f32::consts::PI;

use bytemuck::{Pod, Zeroable};
use itertools::iproduct;
use strum::{EnumString, IntoStaticStr, VariantArray};

pub const RADIUS: f32 = 2.0;
pub const TIME_STEP: f32 = 0.4;
pub const VISCOSITY: f32 = 0.05;
pub const WALL_STIFFNESS: f32 = 1.0;
/// The hydrostatic compression at the bottom of the column.
const COMPRESSION: f32 = 0.01;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Particle {
    pub position: [f32; 3],
    pub pressure: f32,
    pub velocity: [f32; 3],
    /// Its index in the input, which a float holds exactly.
    pub number: f32,
}

#[derive(Clone, Copy, PartialEq, EnumString, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "kebab-case")]
pub enum Scenario {
    /// The tank is three times as long as the column.
    DamBreak,
    /// The column fills the tank's floor.
    StillWater,
}

/// The same layout as in `cl/sph.cl`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Tank {
    pub extents: [f32; 3],
    pub gravity: f32,
    pub density_factor: f32,
    pub gradient_factor: f32,
    /// With a layer of empty cells all around, and a second one at the end of each row.
    pub cell_counts: [u32; 3],
}

const EMPTY_CELL_COUNTS: [u32; 3] = [3, 2, 2];

impl Tank {
    /// For a column of `nx` by `ny` by `nz` particles.
    pub fn new([nx, ny, nz]: [usize; 3], scenario: Scenario) -> Self {
        let extents =
            [if scenario == Scenario::DamBreak { 3 * nx } else { nx }, ny, 2 * nz].map(|extent| extent as f32);
        // Normalised on the initial lattice, where the density is then 1 and a linear pressure has its exact gradient.
        let distances = iproduct!(-1..=1, -1..=1, -1..=1).map(|(x, y, z)| ((x * x + y * y + z * z) as f32).sqrt());
        Self {
            extents,
            gravity: COMPRESSION / nz as f32,
            density_factor: 1.0 / distances.clone().map(|r| (RADIUS * RADIUS - r * r).powi(3)).sum::<f32>(),
            gradient_factor: 3.0 / distances.map(|r| (RADIUS - r).powi(2) * r).sum::<f32>(),
            cell_counts: std::array::from_fn(|axis| (extents[axis] / RADIUS).ceil() as u32 + EMPTY_CELL_COUNTS[axis]),
        }
    }

    pub fn cell_count(&self) -> usize {
        self.cell_counts.iter().map(|&count| count as usize).product()
    }

    /// The walls' terms in the sum of the density kernel, and in the sum of the gradient at a pressure of 1.
    #[inline(always)]
    pub fn compute_wall_terms(&self, position: [f32; 3]) -> (f32, [f32; 3]) {
        let (mut density, mut gradient) = (0.0, [0.0; 3]);
        for axis in 0..3 {
            for (clearance, sign) in [(position[axis], 1.0), (self.extents[axis] - position[axis], -1.0)] {
                let distance = clearance.max(0.0) + 0.5;
                if distance < RADIUS {
                    density += PI / 4.0 * (RADIUS * RADIUS - distance * distance).powi(4);
                    gradient[axis] += sign * 4.0 * PI / 3.0 * distance * (RADIUS - distance).powi(3);
                }
            }
        }
        (density, gradient)
    }

    /// The nearest cell, for a particle outside the tank.
    #[inline(always)]
    pub fn find_cell(&self, position: [f32; 3]) -> usize {
        let [x, y, z] = std::array::from_fn(|axis| {
            ((position[axis] / RADIUS) as u32).min(self.cell_counts[axis] - EMPTY_CELL_COUNTS[axis] - 1) + 1
        });
        (x + self.cell_counts[0] * (y + self.cell_counts[1] * z)) as usize
    }
}
