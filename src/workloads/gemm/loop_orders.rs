//! The statement `C(i, j) += A(i, k) B(k, j)` in three plain loops.

use strum::{EnumString, IntoStaticStr, VariantArray};

use crate::workloads::simulation::lanes::multiply_add;

/// From the outermost loop to the innermost.
#[derive(Clone, Copy, EnumString, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "lowercase")]
pub enum LoopOrder {
    Ijk,
    Ikj,
    Jik,
    Jki,
    Kij,
    Kji,
}

#[inline(always)]
pub fn multiply_in_order(order: LoopOrder, extents: [usize; 3], a: &[f32], b: &[f32], c: &mut [f32]) {
    c.fill(0.0);
    match order {
        LoopOrder::Ijk => run_loops::<0, 1, 2>(extents, a, b, c),
        LoopOrder::Ikj => run_loops::<0, 2, 1>(extents, a, b, c),
        LoopOrder::Jik => run_loops::<1, 0, 2>(extents, a, b, c),
        LoopOrder::Jki => run_loops::<1, 2, 0>(extents, a, b, c),
        LoopOrder::Kij => run_loops::<2, 0, 1>(extents, a, b, c),
        LoopOrder::Kji => run_loops::<2, 1, 0>(extents, a, b, c),
    }
}

/// The parameters are positions in `[i, j, k]`.
#[inline(always)]
fn run_loops<const OUTER: usize, const MIDDLE: usize, const INNER: usize>(
    extents @ [m, n, depth]: [usize; 3],
    a: &[f32],
    b: &[f32],
    c: &mut [f32],
) {
    assert!(a.len() == m * depth && b.len() == depth * n && c.len() == m * n);
    for outer in 0..extents[OUTER] {
        for middle in 0..extents[MIDDLE] {
            for inner in 0..extents[INNER] {
                let mut indices = [0; 3];
                (indices[OUTER], indices[MIDDLE], indices[INNER]) = (outer, middle, inner);
                let [i, j, k] = indices;
                // SAFETY: the lengths are asserted. Bounds checks would be timed instead of the memory accesses.
                unsafe {
                    let entry = c.get_unchecked_mut(j * m + i);
                    *entry = multiply_add(*a.get_unchecked(k * m + i), *b.get_unchecked(j * depth + k), *entry);
                }
            }
        }
    }
}
