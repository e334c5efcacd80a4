//! The statistics behind the findings.

/// A value with the range of its timed runs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Estimate {
    pub value: f64,
    pub low: f64,
    pub high: f64,
}

impl From<f64> for Estimate {
    fn from(value: f64) -> Self {
        Self { value, low: value, high: value }
    }
}

impl Estimate {
    pub fn from_samples(value: f64, samples: impl Iterator<Item = f64>) -> Self {
        let (low, high) = samples.fold((value, value), |(low, high), sample| (sample.min(low), sample.max(high)));
        Self { value, low, high }
    }
}

/// Interval division of positive estimates.
impl std::ops::Div for Estimate {
    type Output = Self;

    fn div(self, divisor: Self) -> Self {
        Self { value: self.value / divisor.value, low: self.low / divisor.high, high: self.high / divisor.low }
    }
}

pub fn compute_geometric_mean(values: &[f64]) -> Option<f64> {
    (!values.is_empty()).then(|| (values.iter().map(|value| value.ln()).sum::<f64>() / values.len() as f64).exp())
}

/// The smallest size above every loss. Each outcome is a system's size and whether it is a win.
pub fn find_crossover_size(outcomes: &[(usize, bool)]) -> Option<usize> {
    let largest_loss = outcomes.iter().filter(|(_, is_win)| !is_win).map(|(size, _)| *size).max();
    outcomes.iter().map(|(size, _)| *size).filter(|&size| Some(size) > largest_loss).min()
}

/// The number of solves, at least 1, whose savings amortise the extra analysis time. `None` if nothing is saved.
pub fn count_break_even_solves(extra_analysis_ms: f64, saved_ms_per_solve: f64) -> Option<f64> {
    (saved_ms_per_solve > 0.0).then(|| (extra_analysis_ms / saved_ms_per_solve).ceil().max(1.0))
}

/// The number of CPU cores that would take a given time.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct EquivalentCores {
    pub count: f64,
    /// The highest measured thread count, if `count` extrapolates linearly beyond it.
    pub extrapolated_from: Option<usize>,
}

/// Interpolates speed linearly in the thread count, from the origin. `sweep` has ascending thread counts with their times.
pub fn interpolate_cores(sweep: &[(usize, Estimate)], time: f64) -> EquivalentCores {
    let (mut thread_count, mut speed) = (0.0, 0.0);
    for &(next_count, next_time) in sweep {
        let (next_count, next_speed) = (next_count as f64, time / next_time.value);
        if next_speed >= 1.0 {
            let count = thread_count + (next_count - thread_count) * (1.0 - speed) / (next_speed - speed);
            return EquivalentCores { count, extrapolated_from: None };
        }
        (thread_count, speed) = (next_count, next_speed);
    }
    EquivalentCores { count: thread_count / speed, extrapolated_from: Some(thread_count as usize) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cancels_reciprocals_in_geometric_mean() {
        assert!((compute_geometric_mean(&[4.0, 0.25, 8.0]).unwrap() - 2.0).abs() < 1e-12);
        assert_eq!(compute_geometric_mean(&[]), None);
    }

    #[test]
    fn divides_estimates_as_intervals() {
        let dividend = Estimate::from_samples(8.0, [6.0, 12.0].into_iter());
        let divisor = Estimate::from_samples(2.0, [1.0, 3.0].into_iter());
        assert_eq!(dividend / divisor, Estimate { value: 4.0, low: 2.0, high: 12.0 });
    }

    #[test]
    fn finds_crossover_above_largest_loss() {
        assert_eq!(find_crossover_size(&[(10, true), (30, false), (30, true), (90, true), (50, true)]), Some(50));
        assert_eq!(find_crossover_size(&[(10, true), (30, true)]), Some(10));
        assert_eq!(find_crossover_size(&[(10, true), (30, false)]), None);
    }

    #[test]
    fn rounds_break_even_solve_count_up() {
        assert_eq!(count_break_even_solves(100.0, 8.0), Some(13.0));
        assert_eq!(count_break_even_solves(-5.0, 8.0), Some(1.0));
        assert_eq!(count_break_even_solves(-5.0, 0.0), None);
    }

    #[test]
    fn interpolates_cores_and_marks_extrapolation() {
        let sweep = [(1, 12.0.into()), (2, 6.0.into()), (8, 3.0.into())];
        assert_eq!(interpolate_cores(&sweep, 4.0).count.round(), 5.0);
        assert_eq!(interpolate_cores(&sweep, 3.0), EquivalentCores { count: 8.0, extrapolated_from: None });
        assert_eq!(interpolate_cores(&sweep, 24.0), EquivalentCores { count: 0.5, extrapolated_from: None });
        assert_eq!(interpolate_cores(&sweep, 0.75), EquivalentCores { count: 32.0, extrapolated_from: Some(8) });
    }
}
