//! Forward-mode automatic differentiation, so that one formula gives both the residual and the Jacobian.

use std::array::from_fn;
use std::ops::{Add, Mul, Sub};

/// A value, and its derivatives with respect to the unknowns of one cell.
#[derive(Clone, Copy, Default)]
pub struct Dual {
    pub value: f64,
    pub derivatives: [f64; 3],
}

impl Dual {
    #[inline]
    pub fn from_constant(value: f64) -> Self {
        Self { value, derivatives: [0.0; 3] }
    }

    #[inline]
    pub fn from_unknown(index: usize, value: f64) -> Self {
        Self { value, derivatives: from_fn(|other_index| if other_index == index { 1.0 } else { 0.0 }) }
    }

    /// Drops the derivatives, for differentiation with respect to another cell's unknowns.
    #[inline]
    pub fn to_constant(self) -> Self {
        Self::from_constant(self.value)
    }

    /// `max(self, 0)^2`
    #[inline]
    pub fn square_positive_part(self) -> Self {
        if self.value > 0.0 { self * self } else { Self::default() }
    }
}

impl Add for Dual {
    type Output = Self;
    #[inline]
    fn add(self, other: Self) -> Self {
        Self {
            value: self.value + other.value,
            derivatives: from_fn(|index| self.derivatives[index] + other.derivatives[index]),
        }
    }
}

impl Sub for Dual {
    type Output = Self;
    #[inline]
    fn sub(self, other: Self) -> Self {
        Self {
            value: self.value - other.value,
            derivatives: from_fn(|index| self.derivatives[index] - other.derivatives[index]),
        }
    }
}

impl Mul for Dual {
    type Output = Self;
    #[inline]
    #[expect(clippy::suspicious_arithmetic_impl, reason = "the product rule")]
    fn mul(self, other: Self) -> Self {
        let derivatives =
            from_fn(|index| self.derivatives[index] * other.value + self.value * other.derivatives[index]);
        Self { value: self.value * other.value, derivatives }
    }
}

impl Add<f64> for Dual {
    type Output = Self;
    #[inline]
    fn add(self, term: f64) -> Self {
        Self { value: self.value + term, ..self }
    }
}

impl Sub<f64> for Dual {
    type Output = Self;
    #[inline]
    fn sub(self, term: f64) -> Self {
        Self { value: self.value - term, ..self }
    }
}

impl Mul<f64> for Dual {
    type Output = Self;
    #[inline]
    fn mul(self, factor: f64) -> Self {
        Self { value: self.value * factor, derivatives: from_fn(|index| self.derivatives[index] * factor) }
    }
}
