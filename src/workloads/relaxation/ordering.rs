//! The orders in which a sweep visits the points, and their optimal relaxation factors.

use std::f64::consts::PI;

use strum::{Display, EnumString, IntoStaticStr, VariantArray};

/// The order of a sweep.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString, IntoStaticStr, VariantArray)]
#[non_exhaustive]
pub enum Ordering {
    /// Lexicographic order.
    #[strum(to_string = "sor")]
    Natural,
    /// The two colours of a checkerboard in turn.
    #[strum(to_string = "red-black")]
    RedBlack,
    /// Odd and even rows in turn, on the diagonal stencil, which does not couple the points of a row.
    #[strum(to_string = "xsor")]
    Diagonal,
    /// Odd and even columns in turn, each by a tridiagonal solve.
    #[strum(to_string = "line-sor")]
    Lines,
}

impl Ordering {
    /// The offsets of a point's four neighbours; those in other columns come first.
    pub(super) fn stencil_offsets(self) -> [[isize; 2]; 4] {
        match self {
            Self::Diagonal => [[-1, -1], [1, -1], [-1, 1], [1, 1]],
            _ => [[-1, 0], [1, 0], [0, -1], [0, 1]],
        }
    }

    /// Young's optimal factor, `2 / (1 + sqrt(1 - mu^2))`, from the spectral radius `mu` of the Jacobi iteration.
    /// Each sweep then multiplies the error by about `factor - 1`.
    pub(super) fn compute_optimal_factor(self, dimensions: [usize; 2]) -> f64 {
        let [x, y] = dimensions.map(|points| (PI / (points + 1) as f64).cos());
        let mu = match self {
            Self::Natural | Self::RedBlack => (x + y) / 2.0,
            Self::Diagonal => x * y,
            Self::Lines => x / (2.0 - y),
        };
        2.0 / (1.0 + (1.0 - mu * mu).sqrt())
    }
}

/// The inverse pivots of a line's matrix, `tridiag(-1, 4, -1)`. All lines share them.
pub(super) fn compute_inverse_pivots(point_count: usize) -> Vec<f64> {
    std::iter::successors(Some(0.25), |previous| Some(1.0 / (4.0 - previous))).take(point_count).collect()
}
