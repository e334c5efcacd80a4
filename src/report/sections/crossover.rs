//! The size from which one device is significantly faster than another on every system.

use itertools::Itertools;

use super::comparison::{MIN_SIGNIFICANT_SPEEDUP, MeanSpeedup, Pair};
use crate::report::case::Phases;
use crate::report::statistics::find_crossover_size;
use crate::report::text::{format_count, format_ratio};

pub struct Crossover<'a> {
    pub unknown_count: usize,
    /// The largest system without a significant win.
    pub last_loss: Option<Pair<'a>>,
    /// The pairs with at least `unknown_count` unknowns.
    pub pairs_above: Vec<Pair<'a>>,
}

impl<'a> Crossover<'a> {
    /// `pairs` ascend in size. A failure counts as a loss if the baseline succeeded.
    pub fn from_pairs(pairs: &[Pair<'a>]) -> Option<Self> {
        let mut timed = pairs.iter().copied().filter(|pair| pair.baseline.compute_time_ms(Phases::Compute).is_some());
        let outcomes = timed.clone().map(|pair| (pair.system.unknowns, is_significant_win(&pair))).collect_vec();
        let unknown_count = find_crossover_size(&outcomes)?;
        let pairs_above = pairs.iter().copied().filter(|pair| pair.system.unknowns >= unknown_count).collect();
        Some(Self { unknown_count, last_loss: timed.rfind(|pair| !is_significant_win(pair)), pairs_above })
    }

    pub fn format_finding(&self) -> Option<String> {
        let Some(last_loss) = self.last_loss else { return Some("It wins clearly on every one.".into()) };
        let loss = match last_loss.compute_speedup(Phases::Compute) {
            Some(speedup) if speedup.value > MIN_SIGNIFICANT_SPEEDUP => {
                format!("{}, but as low as {}", format_ratio(speedup.value), format_ratio(speedup.low))
            }
            Some(speedup) => format_ratio(speedup.value),
            None => last_loss.case.format_status(),
        };
        let mean = MeanSpeedup::new(&self.pairs_above, Phases::Compute)?;
        Some(format!(
            "Its last loss or tie is at {} unknowns ({loss}), and the first clear win after it at {} ({}). From that \
             size on it wins on every system, and is {} as fast ({}).",
            format_count(last_loss.system.unknowns),
            format_count(self.unknown_count),
            format_ratio(mean.speedups[0]),
            mean.format_value(),
            mean.format_coverage()
        ))
    }
}

fn is_significant_win(pair: &Pair) -> bool {
    let speedup = pair.compute_speedup(Phases::Compute);
    speedup.is_some_and(|speedup| speedup.value > MIN_SIGNIFICANT_SPEEDUP && speedup.low > 1.0)
}
