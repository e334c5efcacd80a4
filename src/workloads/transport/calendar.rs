//! The position of a time step in the model year.

use std::f64::consts::TAU;

/// Steps of three hours, in a year of 360 days.
pub const STEPS_PER_YEAR: usize = 2880;
pub const DAYS_PER_YEAR: f64 = 360.0;
const AXIAL_TILT_DEGREES: f64 = 23.44;

#[derive(Clone, Copy)]
pub struct ModelTime {
    /// The two months whose midpoints bracket the time step.
    pub months: [usize; 2],
    /// The interpolation weight of the later month.
    pub weight: f64,
    /// The cosine and sine of the sun's declination.
    pub sun: [f64; 2],
}

impl ModelTime {
    /// The year begins at the northern winter solstice, and has `month_count` months of equal length.
    pub fn new(step: usize, month_count: usize) -> Self {
        let year = (step % STEPS_PER_YEAR) as f64 / STEPS_PER_YEAR as f64;
        let position = (year + 1.0) * month_count as f64 - 0.5;
        let declination = -AXIAL_TILT_DEGREES.to_radians() * (TAU * year).cos();
        Self {
            months: [0, 1].map(|later| (position as usize + later) % month_count),
            weight: position.fract(),
            sun: [declination.cos(), declination.sin()],
        }
    }
}
