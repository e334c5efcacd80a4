//! Axes, and the mapping from values to pixel coordinates.

use plotters::coord::ranged1d::Ranged;
use plotters::coord::types::RangedCoordf64;

const MAX_TICK_COUNT: usize = 8;

#[derive(Clone, Copy, Default, PartialEq)]
pub enum AxisScale {
    /// Base-2 logarithmic, with a line at 1×.
    Ratio,
    Log2,
    Log10,
    /// Includes zero.
    #[default]
    Linear,
}

#[derive(Default)]
pub struct Axis {
    pub(super) scale: AxisScale,
    pub(super) title: String,
}

impl Axis {
    pub fn new(scale: AxisScale, quantity: &str) -> Self {
        Self { scale, title: format!("{quantity}{}", if scale == AxisScale::Linear { "" } else { ", log scale" }) }
    }
}

/// Maps a range of values to a range of pixels.
pub(super) struct AxisMap {
    scale: AxisScale,
    /// Transformed values: exponents, unless the scale is linear.
    bounds: (f64, f64),
    pixel_bounds: (i32, i32),
}

impl AxisScale {
    fn transform_value(self, value: f64) -> f64 {
        match self {
            Self::Ratio | Self::Log2 => value.log2(),
            Self::Log10 => value.log10(),
            Self::Linear => value,
        }
    }

    pub(super) fn fit_values(self, values: impl Iterator<Item = f64>, pixel_bounds: (i32, i32)) -> AxisMap {
        let required_values: &[f64] = match self {
            Self::Ratio => &[0.5, 2.0],
            Self::Linear => &[0.0],
            Self::Log2 | Self::Log10 => &[],
        };
        let transformed = values.chain(required_values.iter().copied()).map(|value| self.transform_value(value));
        let transformed: Vec<_> = transformed.filter(|value| value.is_finite()).collect();
        let min = transformed.iter().copied().reduce(f64::min).unwrap_or(0.0).floor();
        let max = transformed.iter().copied().fold(min + 1.0, f64::max);
        let max = if self == Self::Linear { 1.04 * max } else { max.ceil() };
        AxisMap { scale: self, bounds: (min, max), pixel_bounds }
    }
}

impl AxisMap {
    pub fn to_pixel(&self, value: f64) -> i32 {
        self.interpolate_pixel(self.scale.transform_value(value))
    }

    pub fn is_in_range(&self, value: f64) -> bool {
        (self.bounds.0..=self.bounds.1).contains(&self.scale.transform_value(value))
    }

    fn interpolate_pixel(&self, transformed: f64) -> i32 {
        let fraction = ((transformed - self.bounds.0) / (self.bounds.1 - self.bounds.0)).clamp(0.0, 1.0);
        self.pixel_bounds.0 + (fraction * f64::from(self.pixel_bounds.1 - self.pixel_bounds.0)).round() as i32
    }

    /// The coordinate of the 1× line.
    pub fn find_parity_pixel(&self) -> Option<i32> {
        (self.scale == AxisScale::Ratio).then(|| self.to_pixel(1.0))
    }

    /// Each tick's coordinate and label.
    pub fn compute_ticks(&self) -> Vec<(i32, String)> {
        let (min, max) = self.bounds;
        let ticks = if self.scale == AxisScale::Linear {
            RangedCoordf64::from(min..max).key_points(MAX_TICK_COUNT)
        } else {
            let step = (max - min) as i32 / MAX_TICK_COUNT as i32 + 1;
            (min as i32..=max as i32).filter(|exponent| exponent % step == 0).map(f64::from).collect()
        };
        ticks.into_iter().map(|tick| (self.interpolate_pixel(tick), self.format_tick(tick))).collect()
    }

    fn format_tick(&self, tick: f64) -> String {
        let power_of_two = format!("{}{}", if tick < 0.0 { "1/" } else { "" }, tick.abs().exp2());
        match (self.scale, tick as i32) {
            (AxisScale::Ratio, _) => power_of_two + "×",
            (AxisScale::Log2, _) => power_of_two,
            (AxisScale::Log10, exponent @ 0..9) => {
                format!("{}{}", 10i32.pow(exponent as u32 % 3), ["", "k", "M"][exponent as usize / 3])
            }
            (AxisScale::Log10, exponent) => format!("1e{exponent}"),
            (AxisScale::Linear, _) => (tick as f32).to_string(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn separates_ratios_and_labels_parity() {
        for speedups in [vec![], vec![1.0], vec![3.0, 700.0], vec![1e-4, 0.3, 5e3]] {
            let map = AxisScale::Ratio.fit_values(speedups.iter().copied(), (100, 500));
            assert!(speedups.windows(2).all(|pair| map.to_pixel(pair[0]) < map.to_pixel(pair[1])));
            assert!(map.compute_ticks().contains(&(map.find_parity_pixel().unwrap(), "1×".into())));
            assert!((3..=MAX_TICK_COUNT).contains(&map.compute_ticks().len()));
        }
    }

    #[test]
    fn ignores_values_without_finite_logarithm() {
        let map = AxisScale::Log10.fit_values([0.0, f64::NAN, 2e3, 4e4].into_iter(), (0, 200));
        assert_eq!(map.compute_ticks(), [(0, "1k".into()), (100, "10k".into()), (200, "100k".into())]);
    }
}
