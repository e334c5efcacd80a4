//! The stopping criteria.

use serde::Serialize;

use crate::error::Error;

/// Below this, the square of a residual norm could underflow to zero.
pub(super) const MIN_TOLERANCE: f64 = 1e-100;

/// When a solve ends. It has converged once `|b - Ax| <= max(tolerance |b|, absolute_tolerance)`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Stop {
    /// The relative true residual `|b - Ax| / |b|` to reach. It may be 0 if `absolute_tolerance` is not.
    pub tolerance: f64,
    /// The true residual norm `|b - Ax|` that is small enough, whatever `|b|` is.
    pub absolute_tolerance: f64,
    /// The iteration limit.
    pub max_iterations: usize,
}

impl Default for Stop {
    fn default() -> Self {
        Self { tolerance: 1e-6, absolute_tolerance: 0.0, max_iterations: 1000 }
    }
}

impl Stop {
    /// Checks the tolerances, as every solve does.
    pub fn check_tolerances(&self) -> Result<(), Error> {
        let Self { tolerance, absolute_tolerance, .. } = *self;
        if !(0.0..f64::INFINITY).contains(&absolute_tolerance) {
            return Err(Error::invalid_setting("absolute_tolerance", "finite and >= 0", absolute_tolerance));
        }
        let is_absolute_only = tolerance == 0.0 && absolute_tolerance > 0.0;
        if !is_absolute_only && !(MIN_TOLERANCE..f64::INFINITY).contains(&tolerance) {
            let expected = format!("finite and >= {MIN_TOLERANCE:e}");
            return Err(Error::invalid_setting("tolerance", expected, format!("{tolerance:e}")));
        }
        Ok(())
    }
}
