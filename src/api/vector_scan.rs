//! All that a solve needs to know of a caller's vector, from one pass over it.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::scaling::{choose_exponent, compute_max_norm};
use crate::backend::Backend;
use crate::error::{Error, Operand};

const SEGMENT_COUNT: usize = 256;
const MIN_TASK_LENGTH: usize = 8192;
/// The squared norms that prove a vector finite, and of a magnitude that needs no scaling.
const ORDINARY_SQUARED_NORMS: std::ops::Range<f64> = 1e-28..1e28;

pub struct ScannedVector<'a> {
    pub values: &'a [f64],
    /// The power of two that brings its magnitude near 1; 0 for ordinary magnitudes.
    pub exponent: i32,
    /// The sum of the squares in each segment, after multiplying by `scale`.
    segment_sums: [f64; SEGMENT_COUNT],
    scale: f64,
}

impl<'a> ScannedVector<'a> {
    /// Fails if a value is not finite.
    pub fn new(values: &'a [f64], operand: Operand, backend: &mut dyn Backend) -> Result<Self, Error> {
        let mut scan_values = |scale, exponent| {
            let segment_sums = map_segments(values, backend, |segment| sum_squares(segment, scale))?;
            Ok::<_, Error>(Self { values, exponent, segment_sums, scale })
        };
        let unscaled = scan_values(1.0, 0)?;
        if ORDINARY_SQUARED_NORMS.contains(&unscaled.segment_sums.iter().sum()) {
            return Ok(unscaled);
        }
        let max_norm = compute_finite_max_norm(values, operand)?;
        scan_values(1.0 / max_norm.max(f64::MIN_POSITIVE), choose_exponent(max_norm))
    }

    /// The indices at `count` evenly spaced quantiles of the cumulative sum of the squares.
    pub fn sample_indices(&self, count: usize) -> impl Iterator<Item = usize> {
        let (total, length) = (self.segment_sums.iter().sum::<f64>(), get_segment_length(self.values));
        (0..count).filter_map(move |sample| {
            let mut remainder = total * (sample as f64 + 0.5) / count as f64;
            let mut reaches_quantile = |sum: f64| {
                let is_reached = sum > remainder;
                remainder -= if is_reached { 0.0 } else { sum };
                is_reached
            };
            let first = length * self.segment_sums.iter().position(|&sum| reaches_quantile(sum))?;
            Some(first + self.values[first..].iter().position(|value| reaches_quantile((self.scale * value).powi(2)))?)
        })
    }
}

/// Whether any value is not zero. Fails if one is not finite.
pub fn has_nonzero_value(values: &[f64], operand: Operand, backend: &mut dyn Backend) -> Result<bool, Error> {
    let merge_bits = |segment: &[f64]| f64::from_bits(segment.iter().fold(0, |bits, value| bits | value.to_bits()));
    let is_zero = map_segments(values, backend, merge_bits)?.iter().all(|&merged| merged == 0.0);
    if is_zero { Ok(false) } else { ScannedVector::new(values, operand, backend).map(|_| true) }
}

/// Fails if a value is not finite.
pub fn compute_finite_max_norm(values: &[f64], operand: Operand) -> Result<f64, Error> {
    match compute_max_norm(values) {
        max_norm if max_norm.is_finite() => Ok(max_norm),
        _ => Err(Error::NotFinite { operand, index: values.iter().take_while(|value| value.is_finite()).count() }),
    }
}

pub fn sum_squares(values: &[f64], scale: f64) -> f64 {
    let (chunks, remainder) = values.as_chunks::<8>();
    let sums =
        chunks.iter().fold([0.0; 8], |sums, chunk| std::array::from_fn(|k| sums[k] + (scale * chunk[k]).powi(2)));
    sums.into_iter().chain(remainder.iter().map(|value| (scale * value).powi(2))).sum()
}

fn get_segment_length(values: &[f64]) -> usize {
    values.len().div_ceil(SEGMENT_COUNT).max(64)
}

fn map_segments(
    values: &[f64],
    backend: &mut dyn Backend,
    map: impl Fn(&[f64]) -> f64 + Sync,
) -> Result<[f64; SEGMENT_COUNT], Error> {
    let results = [const { AtomicU64::new(0) }; SEGMENT_COUNT];
    let task_count = (values.len() / MIN_TASK_LENGTH).clamp(1, SEGMENT_COUNT);
    backend.run_host_tasks(task_count, &|task| {
        let segments = results.iter().zip(values.chunks(get_segment_length(values)));
        for (result, segment) in
            segments.take(SEGMENT_COUNT * (task + 1) / task_count).skip(SEGMENT_COUNT * task / task_count)
        {
            result.store(map(segment).to_bits(), Relaxed);
        }
    })?;
    Ok(results.map(|result| f64::from_bits(result.into_inner())))
}
