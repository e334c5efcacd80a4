//! The vectors of a solve, and the vector updates that produce the preconditioner's input.

use std::ops::Range;

use crate::backend::layout::Layout;
use crate::error::Error;
use crate::krylov::{Half, Scalars, Update, Vector};
use crate::runtime::cpu::memory::{Allocator, Array};
use crate::runtime::cpu::storage_scalar::StorageScalar;

/// `b` and `x` are in the matrix's ordering, and the others are permuted. `r` and `s` share an array.
pub struct Vectors<M> {
    pub b: Array<f64>,
    pub x: Array<f64>,
    pub u: Array<f64>,
    pub s: Array<f64>,
    pub p: Array<f64>,
    pub v: Array<f64>,
    pub t: Array<f64>,
    pub shadow: Array<M>,
    /// `None` without a preconditioner.
    pub z: Option<Array<f64>>,
    pub basis: Vec<Array<f64>>,
}

impl<M: StorageScalar> Vectors<M> {
    pub fn new(layout: &Layout, allocator: &mut Allocator) -> Result<Self, Error> {
        let length = layout.unknown_count();
        let shadow = allocator.allocate_zeroed(length)?;
        let mut allocate = || allocator.allocate_zeroed(length);
        let z = layout.is_preconditioned().then(&mut allocate).transpose()?;
        Ok(Self {
            b: allocate()?,
            x: allocate()?,
            u: allocate()?,
            s: allocate()?,
            p: allocate()?,
            v: allocate()?,
            t: allocate()?,
            shadow,
            z,
            // A short solve uses only the first few, and the others then cost neither time nor memory.
            basis: (0..layout.basis_size).map(|_| allocator.reserve_zeroed(length)).collect::<Result<_, _>>()?,
        })
    }

    #[inline(always)]
    pub fn get_vector(&self, vector: Vector) -> &Array<f64> {
        match vector {
            Vector::Residual => &self.s,
            Vector::Correction => &self.u,
            Vector::Preconditioned => self.z.as_ref().unwrap_or(&self.u),
            Vector::Product(Half::First) => &self.v,
            Vector::Product(Half::Second) => &self.t,
            Vector::Basis(index) => &self.basis[index],
        }
    }

    /// `z`; without a preconditioner, `p` or `s`.
    pub fn get_spmv_input(&self, half: Half) -> &Array<f64> {
        self.z.as_ref().unwrap_or(if half == Half::First { &self.p } else { &self.s })
    }

    /// The vector that holds the result of `update`.
    #[inline(always)]
    pub fn get_update_output(&self, update: Update) -> &Array<f64> {
        match update {
            Update::Direction => &self.p,
            Update::HalfStep => &self.s,
            Update::Correction => &self.u,
            Update::Unchanged(vector) => self.get_vector(vector),
        }
    }

    /// Applies `update` in place to a `range` of scalar entries.
    ///
    /// # Safety
    /// No other thread accesses `range` of `u`, `s` or `p`, or writes that of `v` or `t`.
    #[inline(always)]
    pub unsafe fn apply_update(&self, update: Update, scalars: &Scalars, range: Range<usize>) {
        // SAFETY: the caller holds `range` exclusively.
        let ([u, s, p], [v, t]) = unsafe {
            (
                [&self.u, &self.s, &self.p].map(|vector| vector.get_mut(range.clone())),
                [&self.v, &self.t].map(|vector| vector.get(range.clone())),
            )
        };
        update_entries(update, *scalars, u, s, p, v, t);
    }

    /// The result of `update` for one block row, without modifying the vectors.
    ///
    /// # Safety
    /// `row` is a permuted index, and no thread writes the vectors.
    #[inline(always)]
    pub unsafe fn compute_updated_row<const B: usize>(
        &self,
        update: Update,
        scalars: &Scalars,
        row: usize,
    ) -> [f64; B] {
        // SAFETY: every vector has `row`, and none is being written.
        let load = |vector: &Array<f64>| unsafe { *vector.as_ptr().add(row * B).cast::<[f64; B]>() };
        let (mut u, mut s, mut p, v, t) = (load(&self.u), load(&self.s), load(&self.p), load(&self.v), load(&self.t));
        let mut apply = |update| update_entries(update, *scalars, &mut u, &mut s, &mut p, &v, &t);
        match update {
            Update::Direction => (apply(Update::Direction), p).1,
            Update::HalfStep => (apply(Update::HalfStep), s).1,
            Update::Correction => (apply(Update::Correction), u).1,
            Update::Unchanged(vector) => load(self.get_vector(vector)),
        }
    }
}

#[inline(always)]
fn update_entries(update: Update, scalars: Scalars, u: &mut [f64], s: &mut [f64], p: &mut [f64], v: &[f64], t: &[f64]) {
    let Scalars { alpha, omega, beta, pending, .. } = scalars;
    let (p_coefficient, s_coefficient) = (pending * alpha, pending * omega);
    match update {
        Update::Direction => {
            for ((((u, s), p), v), t) in u.iter_mut().zip(s).zip(p).zip(v).zip(t) {
                *u += p_coefficient * *p + s_coefficient * *s;
                *s -= s_coefficient * t;
                *p = *s + beta * (*p - omega * v);
            }
        }
        Update::HalfStep => s.iter_mut().zip(v).for_each(|(s, v)| *s -= alpha * v),
        Update::Correction => {
            u.iter_mut().zip(s).zip(p).for_each(|((u, s), p)| *u += p_coefficient * *p + s_coefficient * *s)
        }
        Update::Unchanged(_) => {}
    }
}

/// A dot product in a fixed order that the compiler can vectorise.
#[inline(always)]
pub fn compute_dot<T: StorageScalar>(a: &[T], b: &[f64]) -> f64 {
    const LANE_COUNT: usize = 16;
    let ((a, a_remainder), (b, b_remainder)) = (a.as_chunks::<LANE_COUNT>(), b.as_chunks::<LANE_COUNT>());
    let mut sums = [0.0; LANE_COUNT];
    for (a, b) in a.iter().zip(b) {
        for lane in 0..LANE_COUNT {
            sums[lane] += a[lane].to_f64() * b[lane];
        }
    }
    let remainder: f64 = a_remainder.iter().zip(b_remainder).map(|(a, b)| a.to_f64() * b).sum();
    (0..4).map(|lane| (sums[lane] + sums[lane + 4]) + (sums[lane + 8] + sums[lane + 12])).sum::<f64>() + remainder
}
