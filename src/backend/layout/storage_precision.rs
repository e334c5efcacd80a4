//! The scalar types in which a precision setting stores the matrix and the factors.

use crate::preconditioner::Precision;

/// The size of one stored value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StoragePrecision {
    /// The SpMV's matrix, the inverted pivots and the shadow residual: `f32` or `f64`.
    pub matrix_bytes: usize,
    /// The off-diagonal ILU factors: `bfloat16`, `f32` or `f64`.
    pub factor_bytes: usize,
}

impl StoragePrecision {
    pub fn new(precision: Precision, block_size: usize) -> Self {
        match (precision, block_size) {
            (Precision::Double, _) => Self { matrix_bytes: 8, factor_bytes: 8 },
            // A scalar row may mix different physical quantities whose terms cancel, which needs more digits.
            (Precision::Mixed, 1) => Self { matrix_bytes: 8, factor_bytes: 4 },
            (Precision::Mixed, _) => Self { matrix_bytes: 4, factor_bytes: 2 },
        }
    }

    /// Whether the SpMV's matrix is rounded. Its pressure columns then act on differences, `S_i p_i + sum a_ij (p_j - p_i)`
    /// with the row sum `S_i`, so that rounding errors do not multiply the large, smooth component of a pressure. The
    /// other unknowns must not: after a switch of primary variables, neighbours' values differ by orders of magnitude.
    pub fn has_rounded_matrix(self) -> bool {
        self.matrix_bytes < 8
    }
}
