//! `-laplace(u) = f` on a rectangle with zero Dirichlet boundary values, for a manufactured `u`.

use itertools::Itertools;
use xxhash_rust::xxh3::xxh3_64;

use super::Ordering;
use crate::Error;
use crate::workloads::capacity::check_memory;

/// Upper bound on the points that boundary and padding add to a side. Kernels use 32-bit indices.
const MAX_PADDING: usize = 32;
/// A native run holds `b` and `u` in two orders each, a staging copy of `u`, and the previous result.
const BYTES_PER_POINT: u64 = 6 * 8;

/// The problem on a grid of square cells whose longer side is 1. Vectors hold the interior points in row-major order.
#[derive(Clone, Copy)]
pub struct Poisson {
    pub(super) dimensions: [usize; 2],
}

impl Poisson {
    /// `dimensions` is the number of interior points along x and y.
    pub fn new(dimensions: [usize; 2]) -> Result<Self, Error> {
        let [x, y] = dimensions;
        if x == 0
            || y == 0
            || x.saturating_add(MAX_PADDING).saturating_mul(y.saturating_add(MAX_PADDING)) > i32::MAX as usize
        {
            return Err(Error::Invalid(format!("{x}x{y}x1: the grid must have from 1 to about 2 billion points")));
        }
        check_memory([x, y, 1], BYTES_PER_POINT * (x * y) as u64)?;
        Ok(Self { dimensions })
    }

    /// The number of unknowns.
    pub fn point_count(&self) -> usize {
        self.dimensions[0] * self.dimensions[1]
    }

    /// The entry count of the five-point matrix, which is never stored.
    pub(crate) fn entry_count(&self) -> usize {
        5 * self.point_count() - 2 * (self.dimensions[0] + self.dimensions[1])
    }

    pub(crate) fn compute_fingerprint(&self) -> u64 {
        xxh3_64(format!("poisson {:?}", self.dimensions).as_bytes())
    }

    fn grid_spacing(&self) -> f64 {
        1.0 / (self.dimensions[0].max(self.dimensions[1]) + 1) as f64
    }

    /// `g(s) = s (length - s) exp(s)` and its second derivative, at the points of each side. `u = g(x) g(y)`.
    fn evaluate_profiles(&self) -> [Vec<(f64, f64)>; 2] {
        self.dimensions.map(|points| {
            let length = (points + 1) as f64 * self.grid_spacing();
            let evaluate_profile =
                |s: f64| (s * (length - s) * s.exp(), ((s + 2.0) * (length - s) - 2.0 * s - 2.0) * s.exp());
            (1..=points).map(|point| evaluate_profile(point as f64 * self.grid_spacing())).collect()
        })
    }

    /// The solution of the differential equation, which each stencil approaches to second order.
    #[cfg(test)]
    pub fn evaluate_solution(&self) -> Vec<f64> {
        let [x, y] = self.evaluate_profiles();
        y.iter().cartesian_product(&x).map(|(y, x)| x.0 * y.0).collect()
    }

    /// `b` in `4 u - (sum of the neighbours) = b`: `f` times the squared distance to a neighbour.
    pub(super) fn build_rhs(&self, ordering: Ordering) -> Vec<f64> {
        let [x, y] = self.evaluate_profiles();
        let scale =
            ordering.stencil_offsets()[0].map(|step| (step as f64 * self.grid_spacing()).powi(2)).iter().sum::<f64>();
        y.iter().cartesian_product(&x).map(|(y, x)| -scale * (x.1 * y.0 + x.0 * y.1)).collect()
    }

    /// `|b - Au|`, computed serially and independently of the kernels.
    pub(super) fn compute_residual_norm(&self, ordering: Ordering, u: &[f64], rhs: &[f64]) -> f64 {
        let ([width, height], stencil) = (self.dimensions, ordering.stencil_offsets());
        let mut squared_norm = 0.0;
        for y in 0..height {
            for x in 0..width {
                let mut residual = rhs[y * width + x] - 4.0 * u[y * width + x];
                for [dx, dy] in stencil {
                    let (x, y) = (x.wrapping_add_signed(dx), y.wrapping_add_signed(dy));
                    residual += if x < width && y < height { u[y * width + x] } else { 0.0 };
                }
                squared_norm += residual * residual;
            }
        }
        squared_norm.sqrt()
    }
}
