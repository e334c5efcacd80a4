//! Scales a system of extreme magnitude towards 1, so that squares and reduced precision stay in range.
//!
//! The factors are powers of two, so no digit changes.

use std::borrow::Cow;

use crate::distributed::Ranks;
use crate::matrix::BlockRows;

/// Magnitudes within this many powers of two of 1 are not scaled.
const MAX_UNSCALED_EXPONENT: i32 = 64;
/// Rows that are sampled for a matrix's magnitude.
const SAMPLED_ROW_COUNT: usize = 32;

/// The largest magnitude; not finite if any value is not.
pub fn compute_max_norm(values: &[f64]) -> f64 {
    // Magnitudes order as their bits do, with NaN above infinity, and an integer maximum vectorises.
    f64::from_bits(values.iter().fold(0, |max_bits, value| max_bits.max(value.abs().to_bits())))
}

/// The power of two to multiply values of this `max_norm` by; 0 for ordinary magnitudes.
pub fn choose_exponent(max_norm: f64) -> i32 {
    let exponent = if max_norm > 0.0 { -libm::ilogb(max_norm) } else { 0 };
    if exponent.abs() > MAX_UNSCALED_EXPONENT { exponent } else { 0 }
}

/// `values * 2^exponent`
pub fn scale_vector(values: &[f64], exponent: i32) -> Cow<'_, [f64]> {
    if exponent == 0 { values.into() } else { values.iter().map(|&value| libm::scalbn(value, exponent)).collect() }
}

/// `x *= 2^exponent`. Returns false if `x` then overflows, or is so small that it loses digits.
pub fn unscale_solution(x: &mut [f64], exponent: i32) -> bool {
    if exponent == 0 {
        return true;
    }
    let was_zero = compute_max_norm(x) == 0.0;
    x.iter_mut().for_each(|value| *value = libm::scalbn(*value, exponent));
    was_zero || compute_max_norm(x).is_normal()
}

/// A matrix times `2^exponent`.
#[derive(Default)]
pub struct ScaledMatrix {
    pub exponent: i32,
    /// `None` if the exponent is 0.
    copy: Option<BlockRows>,
}

impl ScaledMatrix {
    /// All ranks choose the same exponent.
    pub fn new(matrix: &BlockRows, ranks: &Ranks) -> Self {
        let (pattern, stored_rows) = (matrix.pattern(), matrix.stored_rows());
        let rows = pattern.sample_cells(SAMPLED_ROW_COUNT);
        let blocks = rows.filter(|row| stored_rows.contains(row)).flat_map(|row| pattern.row_range(row));
        let max_norm = blocks.map(|block| compute_max_norm(matrix.get_block(block))).fold(0.0, f64::max);
        let exponent = choose_exponent(ranks.all_reduce_max(max_norm));
        if exponent == 0 {
            return Self::default();
        }
        let values = scale_vector(matrix.values(), exponent).into_owned();
        let copy = BlockRows::new(pattern.clone(), matrix.block_size(), stored_rows, values).ok();
        let overflows = ranks.all_reduce_max(copy.is_none().into()) > 0.0;
        if overflows { Self::default() } else { Self { exponent, copy } }
    }

    /// The scaled form of `matrix`, which this was made from.
    pub fn get_matrix<'a>(&'a self, matrix: &'a BlockRows) -> &'a BlockRows {
        self.copy.as_ref().unwrap_or(matrix)
    }
}
