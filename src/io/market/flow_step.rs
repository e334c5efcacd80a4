//! The position in a simulation that Flow writes into the name of each dumped system.

use serde::{Deserialize, Serialize};

/// The numbers in `prob_1_time_000002678400_nit_0_..`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FlowStep {
    /// The index of the report step.
    pub report_step: i64,
    /// The simulated time at the start of the time step, in seconds.
    pub time_s: f64,
    /// The zero-based index of the Newton iteration within the time step.
    pub newton_iteration: usize,
}

impl FlowStep {
    /// `None` unless `name` has all three numbers.
    pub fn from_system_name(name: &str) -> Option<Self> {
        let find_value = |key| name.split('_').skip_while(|&word| word != key).nth(1);
        Some(Self {
            report_step: find_value("prob")?.parse().ok()?,
            time_s: find_value("time")?.parse().ok().filter(|time: &f64| time.is_finite())?,
            newton_iteration: find_value("nit")?.parse().ok()?,
        })
    }
}
