//! The hexagonal lattice and its layout.
//!
//! Direction `k` points at `60 k` degrees, and odd rows are shifted right by half a site. The state is a bit plane for
//! each direction, and then the step number. Bit `b` of a row's word `w` is site `b * width + w`, so that a site's
//! neighbour is the same bit of the next word.
//!
//! A step streams, and then rotates by 60 degrees each site with only head-on pairs or with a symmetric triple. A wall
//! reverses its particles instead. The force turns a particle from direction 3 to 0 at pseudo-random sites.

use strum::{EnumString, IntoStaticStr, VariantArray};

use crate::workloads::simulation::lanes::hash_index;

pub const DIRECTION_COUNT: usize = 6;
pub const SITES_PER_WORD: usize = u32::BITS as usize;
/// Divided by the squared height, the probability of a push in a word that keeps the flow far below the speed of sound.
const FORCE_FACTOR: f64 = 160.0;
const MIN_FORCED_HEIGHT: usize = 32;

#[derive(Clone, Copy, PartialEq, EnumString, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "kebab-case")]
pub enum Boundary {
    /// The first and the last row are walls, and a force drives the flow.
    Channel,
    Periodic,
}

#[derive(Clone, Copy)]
pub struct Lattice {
    /// In words.
    pub width: usize,
    pub height: usize,
    pub has_walls: bool,
    /// A word has a push if the hash of its random bits is below this.
    pub force_threshold: u32,
}

impl Lattice {
    pub fn new(width: usize, height: usize, boundary: Boundary) -> Self {
        let has_walls = boundary == Boundary::Channel;
        let probability = if has_walls { FORCE_FACTOR / (height.max(MIN_FORCED_HEIGHT) as f64).powi(2) } else { 0.0 };
        Self { width, height, has_walls, force_threshold: (probability * f64::from(u32::MAX)) as u32 }
    }

    #[inline(always)]
    pub fn plane_length(&self) -> usize {
        self.width * self.height
    }

    pub fn state_length(&self) -> usize {
        DIRECTION_COUNT * self.plane_length() + 1
    }

    #[inline(always)]
    pub fn is_wall(&self, y: usize) -> bool {
        self.has_walls && (y == 0 || y == self.height - 1)
    }

    /// The sites of a word that rotate anticlockwise, and those that the force pushes.
    #[inline(always)]
    pub fn draw_random_masks(&self, word: usize, step: u32) -> [u32; 2] {
        let chirality = hash_index(word as u32 ^ hash_index(step));
        [chirality, u32::from(hash_index(chirality) < self.force_threshold) << (chirality % u32::BITS)]
    }
}
