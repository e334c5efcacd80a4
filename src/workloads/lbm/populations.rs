//! The populations on the native back end.

use std::array::from_fn;

use super::collision::{Lookahead, Slots};
use super::lattice::{DIRECTION_COUNT, Physics, get_opposite};
use crate::runtime::cpu::memory::Array;

pub struct Populations<S> {
    pub values: Array<S>,
    pub stride: usize,
    pub physics: Physics,
}

impl<S> Populations<S> {
    #[inline(always)]
    pub fn get_slot(&self, i: usize, cell: usize) -> *mut S {
        self.values.as_ptr().wrapping_add(i * self.stride + cell)
    }

    #[inline(always)]
    pub fn get_lookahead(&self, cell: usize, is_odd: bool) -> Lookahead<S> {
        Lookahead { first_slot: self.get_slot(if is_odd { DIRECTION_COUNT / 2 } else { 0 }, cell), stride: self.stride }
    }

    /// The slots of a cell's links in an even step.
    #[inline(always)]
    pub fn get_local_slots(&self, cell: usize) -> Slots<S> {
        from_fn(|i| self.get_slot(get_opposite(i), cell))
    }
}
