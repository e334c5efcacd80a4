//! What a workload reports beyond its times.

use serde::{Deserialize, Serialize};

/// A run's results, as in the fields of a [`Record`](crate::measure::Record) with the same names.
#[derive(Clone, Debug, Default)]
#[allow(missing_docs)]
pub struct Observables {
    /// The numerator of the throughput, per step; `None` unless the run was verified.
    pub work_per_step: Option<f64>,
    pub porosity: Option<f64>,
    pub permeability: Option<f64>,
    pub tortuosity: Option<f64>,
    pub model_share: Option<f64>,
    pub flow_slice: Option<FlowSlice>,
}

/// The speed in a plane, row by row from the top. A hexadecimal digit is the speed in sixteenths of the plane's
/// maximum, and `#` is a solid cell.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FlowSlice(pub Vec<String>);

impl FlowSlice {
    pub(crate) const LEVEL_COUNT: u32 = 16;

    /// A solid cell has no speed.
    pub(super) fn from_speeds(rows: &[Vec<Option<f32>>]) -> Self {
        let max_speed = rows.iter().flatten().flatten().copied().fold(f32::MIN_POSITIVE, f32::max);
        let to_digit = |speed: f32| {
            let level = (speed / max_speed * Self::LEVEL_COUNT as f32) as u32;
            char::from_digit(level.min(Self::LEVEL_COUNT - 1), Self::LEVEL_COUNT)
        };
        Self(rows.iter().map(|row| row.iter().map(|speed| speed.and_then(to_digit).unwrap_or('#')).collect()).collect())
    }
}
