//! The set-up phase of classical algebraic multigrid.

use super::accumulator::ColumnOrder;
use super::csr::{CsrMatrix, CsrPattern};
use super::interpolation::{build_interpolation, compose_interpolations};
use crate::runtime::PoolVec;
use crate::runtime::parallel::{ROWS_PER_TASK, map_indices};

/// A level with at most this many rows is solved directly.
pub const MAX_COARSEST_ROWS: usize = 40;
/// A level that would keep a larger fraction of its rows is the last, and is only smoothed.
pub const MAX_COARSENING_RATIO: f64 = 0.8;
/// A coarse row is dropped if its diagonal is below this fraction of the fine diagonals that it sums. It then covers a
/// closed compartment, whose constant pressure mode is in the null space.
pub const MIN_RELATIVE_DIAGONAL: f64 = 1e-10;

/// The transfer operators between a level and the next coarser one, and the patterns of their products. The back ends
/// compute the products' values for each matrix. All columns ascend, except those of a permuted `P^T`.
#[derive(Debug, PartialEq)]
pub struct Level {
    /// `P`, with at most [`MAX_WEIGHT_COUNT`](super::MAX_WEIGHT_COUNT) entries in a row.
    pub interpolation: CsrMatrix<f32>,
    /// `P^T`
    pub restriction: CsrMatrix<f32>,
    /// `A P`
    pub product: CsrPattern,
    /// `P^T A P`, the next level's `A`.
    pub coarse: CsrPattern,
}

#[derive(Debug, PartialEq)]
pub struct Hierarchy {
    /// Finest first; never empty. The last coarse matrix has from 0 to [`MAX_COARSEST_ROWS`] rows.
    pub levels: Vec<Level>,
}

impl Hierarchy {
    pub fn new(finest: CsrMatrix) -> Self {
        let finest = Operator::new(finest);
        let (mut transfer, mut coarse) =
            finest.coarsen_matrix(finest.build_aggressive_interpolation(), ColumnOrder::Ascending);
        drop(finest);
        let mut levels = Vec::new();
        while coarse.matrix.row_count() > MAX_COARSEST_ROWS {
            let next = coarse.coarsen_matrix(coarse.build_interpolation(), ColumnOrder::Ascending);
            levels.push(transfer.into_level(coarse));
            (transfer, coarse) = next;
        }
        levels.push(transfer.into_level(coarse));
        Self { levels }
    }

    /// Renumbers the finest level's rows by a permutation and its inverse.
    pub(super) fn permute_finest(mut self, new_to_old: &[u32], old_to_new: &[u32]) -> Self {
        let Level { interpolation, restriction, product, coarse } = self.levels.remove(0);
        let ((interpolation, restriction), product) = rayon::join(
            || (interpolation.permute_rows(new_to_old), restriction.renumber_columns(old_to_new)),
            || product.permute_rows(new_to_old),
        );
        self.levels.insert(0, Level { interpolation, restriction, product, coarse });
        self
    }
}

/// A level's matrix with its diagonal, which each step of the set-up reads.
struct Operator {
    matrix: CsrMatrix,
    diagonal: PoolVec<f64>,
}

/// The fields of [`Level`] that depend on `P`.
struct Transfer {
    interpolation: CsrMatrix,
    restriction: CsrMatrix,
    product: CsrPattern,
}

impl Transfer {
    fn into_level(self, coarse: Operator) -> Level {
        let [interpolation, restriction] =
            [self.interpolation, self.restriction].map(|matrix| matrix.convert_values(|weight| weight as f32));
        Level { interpolation, restriction, product: self.product, coarse: coarse.matrix.into_pattern() }
    }
}

impl Operator {
    fn new(matrix: CsrMatrix) -> Self {
        Self { diagonal: matrix.extract_diagonal(), matrix }
    }

    /// `P` has no columns if the coarse level would exceed [`MAX_COARSENING_RATIO`].
    fn build_interpolation(&self) -> CsrMatrix {
        let (interpolation, row_count) = (build_interpolation(&self.matrix, &self.diagonal), self.matrix.row_count());
        if interpolation.column_count as f64 <= MAX_COARSENING_RATIO * row_count as f64 {
            interpolation
        } else {
            CsrMatrix::from_rows(row_count, 0, |_, _| {})
        }
    }

    /// Coarsens twice, which skips the second level, the most expensive one; CPR's second stage smooths enough.
    fn build_aggressive_interpolation(&self) -> CsrMatrix {
        let (Transfer { interpolation: first, .. }, skipped) =
            self.coarsen_matrix(self.build_interpolation(), ColumnOrder::Insertion);
        if skipped.matrix.row_count() <= MAX_COARSEST_ROWS {
            return first;
        }
        let second = skipped.build_interpolation();
        if second.column_count == 0 { first } else { compose_interpolations(&first, &second) }
    }

    /// Returns the transfer operators and `P^T A P`, without the columns of `P` that give singular coarse rows.
    fn coarsen_matrix(&self, interpolation: CsrMatrix, column_order: ColumnOrder) -> (Transfer, Self) {
        let (restriction, product) = rayon::join(
            || interpolation.to_transposed(|weight| weight),
            || self.matrix.multiply_matrix(&interpolation, column_order),
        );
        let coarse = Self::new(restriction.multiply_matrix(&product, column_order));
        let is_nonsingular = map_indices(restriction.row_count(), ROWS_PER_TASK, |row| {
            // The diagonal of `P^T |diag(A)| P`.
            let terms =
                restriction.iter_row(row).map(|(fine, weight)| weight * weight * self.diagonal[fine as usize].abs());
            coarse.diagonal[row].abs() > MIN_RELATIVE_DIAGONAL * terms.sum::<f64>()
        });
        if is_nonsingular.contains(&false) {
            self.coarsen_matrix(interpolation.select_columns(&is_nonsingular), column_order)
        } else {
            (Transfer { interpolation, restriction, product: product.into_pattern() }, coarse)
        }
    }
}
