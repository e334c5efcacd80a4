//! The warm-up and the number of timed runs of a case.

use std::time::Duration;

use serde::Serialize;

use super::Sample;
use super::statistics::Quantiles;

/// The untimed work before the timed runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum WarmUp {
    /// No warm-up.
    Skipped,
    /// A factorisation and one iteration, on OpenCL only: drivers finish compiling a kernel at its first launch.
    FirstLaunches,
    /// A few profiled iterations, then a solve that records the residual history until the time budget is spent.
    #[serde(rename = "observed")]
    Instrumented,
}

/// The rules for timing one case.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Protocol {
    /// The untimed work before the timed runs.
    pub warm_up: WarmUp,
    /// Upper bound on the number of timed runs. At least one runs, and they stop once the median is stable.
    pub max_runs: usize,
    /// A further run starts only if it is expected to end within this time from the start of the first.
    pub budget: Duration,
}

impl Protocol {
    /// A single timed run, as `darcybench solve` uses.
    pub const ONCE: Self = Self { warm_up: WarmUp::FirstLaunches, max_runs: 1, budget: Duration::ZERO };

    /// Whether to stop after the non-empty `samples`, which took `elapsed` in total.
    pub(super) fn is_complete(&self, samples: &[Sample], elapsed: Duration) -> bool {
        samples.len() >= self.max_runs
            || elapsed + elapsed.div_f64(samples.len() as f64) > self.budget
            || Quantiles::new(samples.iter().map(Sample::time_to_solution_ms)).is_stable()
    }

    pub(super) fn count_iterations_in_budget(&self, iteration_time: Duration) -> usize {
        self.budget.div_duration_f64(iteration_time).ceil() as usize
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PROTOCOL: Protocol = Protocol { warm_up: WarmUp::Instrumented, max_runs: 30, budget: Duration::from_secs(1) };

    /// Cycles through `times_ms` until the protocol stops. Returns the run count, `is_stable` and `is_noisy`.
    fn simulate_runs(times_ms: &[u64]) -> (usize, bool, bool) {
        let (mut samples, mut elapsed) = (Vec::new(), Duration::ZERO);
        for &time_ms in times_ms.iter().cycle() {
            samples.push(Sample { upload_ms: 0.0, factor_ms: 0.0, solve_ms: time_ms as f64, download_ms: 0.0 });
            elapsed += Duration::from_millis(time_ms);
            if PROTOCOL.is_complete(&samples, elapsed) {
                break;
            }
        }
        let times = Quantiles::new(samples.iter().map(Sample::time_to_solution_ms));
        (samples.len(), times.is_stable(), times.is_noisy())
    }

    #[test]
    fn stops_once_median_is_stable() {
        assert_eq!(simulate_runs(&[10]), (5, true, false));
        assert_eq!(simulate_runs(&[10, 10, 200, 10, 10]), (5, true, false));
    }

    #[test]
    fn takes_more_runs_for_wider_spread() {
        assert_eq!(simulate_runs(&[50, 52]), (10, true, false));
    }

    #[test]
    fn stops_noisy_runs_at_max_runs_or_budget() {
        assert_eq!(simulate_runs(&[10, 20, 15]), (30, false, true));
        assert_eq!(simulate_runs(&[100, 200]), (6, false, true));
    }

    #[test]
    fn runs_slow_case_at_least_once_without_stability() {
        let expected = [3, 1, 1].map(|run_count| (run_count, false, false));
        assert_eq!([300, 600, 60_000].map(|time_ms| simulate_runs(&[time_ms])), expected);
    }

    #[test]
    fn limits_warm_up_iterations_to_budget() {
        let count_iterations = |time_ms| PROTOCOL.count_iterations_in_budget(Duration::from_millis(time_ms));
        assert_eq!([0, 40, 3000].map(count_iterations), [usize::MAX, 25, 1]);
    }
}
