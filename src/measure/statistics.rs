//! Statistics of repeated measurements. All are based on quantiles, so that outliers have little effect.

/// Fewer runs can agree by chance.
const MIN_STABLE_RUN_COUNT: usize = 5;
/// The relative half-width of the median's 95% confidence interval at which the median is stable.
const MAX_STABLE_HALF_WIDTH: f64 = 0.02;
/// That half-width is about `NOTCH_FACTOR * IQR / sqrt(n)`, as in a notched box plot.
const NOTCH_FACTOR: f64 = 1.57;
/// The relative spread above which the times are flagged as noisy.
const NOISY_SPREAD: f64 = 0.1;

/// The order statistics of a non-empty sample.
pub(crate) struct Quantiles {
    sorted_values: Vec<f64>,
}

impl Quantiles {
    pub fn new(values: impl IntoIterator<Item = f64>) -> Self {
        let mut sorted_values: Vec<_> = values.into_iter().collect();
        sorted_values.sort_by(f64::total_cmp);
        Self { sorted_values }
    }

    pub fn compute_median(&self) -> f64 {
        self.interpolate_quantile(0.5)
    }

    /// The half-width of the median's approximate 95% confidence interval.
    pub fn compute_half_width(&self) -> f64 {
        NOTCH_FACTOR * self.compute_interquartile_range() / (self.sorted_values.len() as f64).sqrt()
    }

    /// The interquartile range divided by the median; `None` for a single value.
    pub fn compute_relative_spread(&self) -> Option<f64> {
        let median = self.compute_median();
        (self.sorted_values.len() > 1 && median > 0.0).then(|| self.compute_interquartile_range() / median)
    }

    pub fn is_noisy(&self) -> bool {
        self.compute_relative_spread().is_some_and(|spread| spread > NOISY_SPREAD)
    }

    pub fn is_stable(&self) -> bool {
        self.sorted_values.len() >= MIN_STABLE_RUN_COUNT
            && self.compute_half_width() / self.compute_median() <= MAX_STABLE_HALF_WIDTH
    }

    fn compute_interquartile_range(&self) -> f64 {
        self.interpolate_quantile(0.75) - self.interpolate_quantile(0.25)
    }

    fn interpolate_quantile(&self, probability: f64) -> f64 {
        let rank = probability * (self.sorted_values.len() - 1) as f64;
        let lower = self.sorted_values[rank.floor() as usize];
        let upper = self.sorted_values[rank.ceil() as usize];
        lower + (upper - lower) * rank.fract()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ignores_outlier_in_median_and_spread() {
        let times = Quantiles::new([900.0, 99.0, 100.0, 101.0, 98.0]);
        assert_eq!((times.compute_median(), times.compute_relative_spread()), (100.0, Some(0.02)));
        assert!(times.is_stable() && !times.is_noisy());
        assert_eq!(Quantiles::new([900.0, 2.0, 4.0, 6.0]).compute_median(), 5.0);
    }

    #[test]
    fn flags_wide_spread_as_noisy() {
        let times = Quantiles::new([80.0, 90.0, 100.0, 110.0, 120.0]);
        assert_eq!(times.compute_relative_spread(), Some(0.2));
        assert!(times.is_noisy() && !times.is_stable());
    }

    #[test]
    fn requires_five_runs_for_stability_and_two_for_spread() {
        assert!(!Quantiles::new([7.0; 4]).is_stable());
        let single = Quantiles::new([7.0]);
        assert_eq!((single.compute_median(), single.compute_relative_spread(), single.is_stable()), (7.0, None, false));
    }
}
