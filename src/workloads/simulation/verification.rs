//! Compares a sample of the output with a serial reference, which would be too slow for all of it.

use crate::generate::noise::Noise;

/// All of `0..count`, or if there are more than `max_count`, the first, the last and pseudo-random others.
pub fn sample_indices(count: usize, max_count: usize) -> Vec<usize> {
    if count <= max_count {
        return (0..count).collect();
    }
    let noise = Noise::new(0, "verification");
    (2..max_count).map(|index| noise.sample_index(index, count)).chain([0, count - 1]).collect()
}

/// The sums of squares behind a relative error in the 2-norm.
#[derive(Default)]
pub struct ErrorNorm {
    squared_error: f64,
    squared_norm: f64,
}

impl ErrorNorm {
    pub fn add_values(&mut self, actual: &[f32], expected: &[f64]) {
        for (&actual, expected) in actual.iter().zip(expected) {
            self.squared_error += (f64::from(actual) - expected).powi(2);
            self.squared_norm += expected.powi(2);
        }
    }

    /// Finite even if a value is not, since JSON has no NaN.
    pub fn compute_relative_error(&self) -> f64 {
        (self.squared_error / self.squared_norm.max(f64::MIN_POSITIVE)).sqrt().min(f64::MAX)
    }
}
