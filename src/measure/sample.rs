//! The phase times of one timed run.

use std::time::Duration;

use serde::{Deserialize, Serialize};

/// The phase times of one timed run, in milliseconds.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sample {
    /// Copying the matrix and the right-hand side to the device.
    pub upload_ms: f64,
    /// All set-up that depends on the matrix's values.
    pub factor_ms: f64,
    /// The iterations, including failed attempts.
    pub solve_ms: f64,
    /// Copying the solution to the host.
    pub download_ms: f64,
}

impl Sample {
    /// `factor_ms + solve_ms`, the time by which runs are compared.
    pub fn time_to_solution_ms(&self) -> f64 {
        self.factor_ms + self.solve_ms
    }
}

pub(super) fn to_milliseconds(time: Duration) -> f64 {
    time.as_nanos() as f64 / 1e6
}
