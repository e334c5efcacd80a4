//! Counter-based random numbers, which threads may draw in any order.

use rayon::prelude::*;

/// A random stream with random access.
#[derive(Clone, Copy)]
pub struct Noise(u64);

impl Noise {
    /// `purpose` separates the streams of one seed.
    pub fn new(seed: u64, purpose: &str) -> Self {
        Self(xxhash_rust::xxh3::xxh3_64_with_seed(purpose.as_bytes(), seed))
    }

    /// An independent stream, by one step of SplitMix64.
    pub fn derive_stream(self, index: usize) -> Self {
        let bits = self.0.wrapping_add((index as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15));
        let bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        Self(bits ^ (bits >> 31))
    }

    /// Uniform in `min..max`.
    pub fn sample_uniform(self, index: usize, min: f64, max: f64) -> f64 {
        let unit = (self.derive_stream(index).0 >> 11) as i64 as f64 / (1u64 << 53) as f64;
        min + (max - min) * unit
    }

    /// Uniform in `0..count`.
    pub fn sample_index(self, index: usize, count: usize) -> usize {
        (self.derive_stream(index).0 % count as u64) as usize
    }

    /// Uniform, with mean 0 and variance 1.
    pub fn sample_standardized(self, index: usize) -> f64 {
        self.sample_uniform(index, -1.0, 1.0) * 3f64.sqrt()
    }

    /// Value noise with mean 0, variance near 1, and correlation lengths of `lengths` cells.
    pub fn sample_smooth(self, coordinates: [usize; 3], lengths: [f64; 3]) -> f64 {
        let [x, y, z] = [0, 1, 2].map(|axis| {
            let position = coordinates[axis] as f64 / lengths[axis];
            let knot = position as u32;
            let fraction = position - f64::from(knot);
            (knot as usize, fraction * fraction * (3.0 - 2.0 * fraction))
        });
        // The factor restores the variance that interpolation removes.
        1.5 * interpolate_knots(z, |k| {
            let plane = self.derive_stream(k);
            interpolate_knots(y, |j| {
                let line = plane.derive_stream(j);
                interpolate_knots(x, |i| line.sample_standardized(i))
            })
        })
    }
}

fn interpolate_knots((knot, weight): (usize, f64), compute_value: impl Fn(usize) -> f64) -> f64 {
    let first = compute_value(knot);
    if weight == 0.0 { first } else { first + weight * (compute_value(knot + 1) - first) }
}

/// The value that `fraction` of `values` lie below. As a threshold, it selects the same count for every seed.
pub fn compute_quantile(values: &[f64], fraction: f64) -> f64 {
    let rank = (fraction * values.len() as f64) as usize;
    if rank >= values.len() { f64::INFINITY } else { *values.to_vec().select_nth_unstable_by(rank, f64::total_cmp).1 }
}

/// Evaluates `compute_value` on `0..count` in parallel.
pub fn map_indices<T: Send>(count: usize, compute_value: impl Fn(usize) -> T + Sync + Send) -> Vec<T> {
    (0..count).into_par_iter().with_min_len(1 << 12).map(compute_value).collect()
}
