//! The V-cycle as a list of steps, and the operands of the numeric update, over flat arrays.
//!
//! With `W` the smoother's diagonal, a level computes
//!
//! ```text
//! r = (I - A W) b                          pre-smoothing from zero; the finest level skips it, so r = b
//! x = W (b + r) + (P - W A P) cycle(P^T r) correction and post-smoothing; on the finest level, W b + ...
//! ```
//!
//! The update overwrites `A` and `A P` with the two bracketed matrices, so that a level takes three SpMVs.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};

use super::csr::{CsrMatrix, CsrPattern, concatenate_offsets};
use super::hierarchy::{Hierarchy, Level};
use crate::runtime::PoolVec;
use crate::runtime::opencl::queue::Buffer;
use crate::runtime::parallel::concatenate_slices;

/// Weighted l1-Jacobi: `W` is this over a row's l1 norm, and at most the inverse diagonal. It converges below 2.
pub const JACOBI_WEIGHT: f64 = 1.7;

/// Lower bound on a coarsest-level pivot, relative to its diagonal entry, for scalars of `value_bytes` bytes.
/// A singular matrix's last pivot is rounding noise, whose inverse would dominate the correction.
pub fn get_min_relative_pivot(value_bytes: usize) -> f64 {
    if value_bytes < 8 { 1e-5 } else { 1e-8 }
}

/// One matrix of the hierarchy, as a range of the shared CSR arrays' rows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct MatrixRows {
    pub first: u32,
    pub count: u32,
}

/// `output = matrix input + weights * (sum of the weighted vectors)`. Vectors are offsets into shared storage.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct CycleStep {
    pub matrix: MatrixRows,
    pub input: u32,
    pub output: u32,
    pub weights: u32,
    /// The number of weighted vectors, which are stored directly after `weights`.
    pub weighted_vector_count: u32,
}

/// The operands of one level's numeric update: `product = A P` and `coarse = P^T product`, whose columns ascend.
#[derive(Clone, Copy, Debug)]
pub struct LevelOperands {
    pub matrix: MatrixRows,
    pub interpolation: MatrixRows,
    pub restriction: MatrixRows,
    pub product: MatrixRows,
    pub coarse: MatrixRows,
    pub weights: u32,
}

/// A hierarchy in shared CSR arrays: the finest matrix, the transfer operators, then the other matrices.
#[derive(Debug, Default)]
pub struct MultigridPlan {
    pub row_offsets: PoolVec<u32>,
    /// Empty if there are `device_columns`.
    pub column_indices: PoolVec<u32>,
    /// The column indices of a hierarchy that was built on an OpenCL device.
    pub device_columns: Option<Buffer>,
    /// The values of each `P` and `P^T`, which follow those of the finest matrix. A numeric update keeps them.
    pub transfer_values: PoolVec<f32>,
    /// The total length of all vectors.
    pub vector_storage_length: usize,
    /// The maximum column count of any matrix product.
    pub max_product_columns: usize,
    pub finest: MatrixRows,
    /// The offset of the cycle's input vector.
    pub rhs_offset: u32,
    /// The offset of the cycle's output vector.
    pub solution_offset: u32,
    /// The last level's coarse matrix.
    pub coarsest: MatrixRows,
    /// Finest first; never empty.
    pub levels: Vec<LevelOperands>,
    pub cycle_steps: Vec<CycleStep>,
}

impl MultigridPlan {
    pub(super) fn new(finest: &CsrPattern, Hierarchy { levels }: &Hierarchy) -> Self {
        fn get_indices<Value>(matrix: &CsrMatrix<Value>) -> (&[u32], &[u32]) {
            (&matrix.row_offsets, &matrix.columns)
        }
        let mut plan = Self::from_row_counts(finest.row_count(), levels.iter().map(|level| level.coarse.row_count()));
        let dense = CsrPattern::from_dense_size(plan.coarsest.count as usize);
        let level_indices =
            levels.iter().enumerate().map(|(index, Level { interpolation, restriction, product, coarse })| {
                let coarse = if index + 1 < levels.len() { coarse } else { &dense };
                [get_indices(interpolation), get_indices(restriction), get_indices(product), get_indices(coarse)]
            });
        let stack = plan.stack_matrices(get_indices(finest), level_indices);
        let (row_offsets, columns): (Vec<_>, Vec<_>) = stack.into_iter().map(|(_, indices)| indices).unzip();
        let transfers = levels.iter().flat_map(|level| [&level.interpolation.values[..], &level.restriction.values]);
        let weights: Vec<_> = transfers.collect();
        ((plan.row_offsets, plan.transfer_values), plan.column_indices) = rayon::join(
            || (concatenate_offsets(&row_offsets), concatenate_slices(&weights, |_, weight| weight)),
            || concatenate_slices(&columns, |_, column| column),
        );
        plan
    }

    /// A plan whose CSR arrays are still empty. `coarse_counts` has the row count of each level's coarse matrix.
    pub fn from_row_counts(finest_count: usize, coarse_counts: impl Iterator<Item = usize>) -> Self {
        let counts: Vec<usize> = [finest_count].into_iter().chain(coarse_counts).collect();
        let mut row_count = 0;
        let mut add_matrix = |count: usize| {
            row_count += count as u32;
            MatrixRows { first: row_count - count as u32, count: count as u32 }
        };
        let mut plan = Self { max_product_columns: counts[1], finest: add_matrix(finest_count), ..Self::default() };
        let transfers: Vec<_> = counts.array_windows::<2>().map(|counts| counts.map(&mut add_matrix)).collect();

        let mut matrix = plan.finest;
        let mut vectors = plan.add_vectors(matrix.count, false);
        (plan.rhs_offset, plan.solution_offset) = (vectors.rhs, vectors.solution);
        let mut upward_steps = Vec::new();
        for [interpolation, restriction] in transfers {
            let [product, coarse] = [interpolation.count, restriction.count].map(|count| add_matrix(count as usize));
            let coarse_vectors = plan.add_vectors(coarse.count, true);
            let LevelVectors { solution, weights, rhs, residual } = vectors;
            plan.levels.push(LevelOperands { matrix, interpolation, restriction, product, coarse, weights });
            if let Some(residual) = residual {
                plan.cycle_steps.push(CycleStep::from_spmv(matrix, rhs, residual));
            }
            plan.cycle_steps.push(CycleStep::from_spmv(restriction, residual.unwrap_or(rhs), coarse_vectors.rhs));
            let weighted = 1 + u32::from(residual.is_some());
            upward_steps.push(CycleStep {
                weights,
                weighted_vector_count: weighted,
                ..CycleStep::from_spmv(product, coarse_vectors.solution, solution)
            });
            (matrix, vectors) = (coarse, coarse_vectors);
        }
        plan.coarsest = matrix;
        plan.cycle_steps.push(CycleStep::from_spmv(matrix, vectors.rhs, vectors.solution));
        plan.cycle_steps.extend(upward_steps.into_iter().rev());
        plan
    }

    /// Pairs the finest matrix, and each level's `P`, `P^T`, `A P` and coarse matrix, with their rows, in row order.
    pub fn stack_matrices<T>(&self, finest: T, levels: impl Iterator<Item = [T; 4]>) -> Vec<(MatrixRows, T)> {
        let rows =
            self.levels.iter().flat_map(|level| [level.interpolation, level.restriction, level.product, level.coarse]);
        let mut stack: Vec<_> = [(self.finest, finest)].into_iter().chain(rows.zip(levels.flatten())).collect();
        stack.sort_by_key(|(rows, _)| rows.first);
        stack
    }

    /// The entry count of all matrices.
    pub fn entry_count(&self) -> usize {
        self.get_entry_range(self.coarsest).end
    }

    /// The entry indices of `matrix`.
    #[inline(always)]
    pub fn get_entry_range(&self, matrix: MatrixRows) -> Range<usize> {
        self.row_offsets[matrix.first as usize] as usize
            ..self.row_offsets[(matrix.first + matrix.count) as usize] as usize
    }

    /// The entry indices of one row of `matrix`.
    #[inline(always)]
    pub fn get_row_range(&self, matrix: MatrixRows, row: usize) -> Range<usize> {
        self.get_entry_range(MatrixRows { first: matrix.first + row as u32, count: 1 })
    }

    /// The number of rows of `matrix` that hold `entry_count` entries on average; at least 1.
    pub fn estimate_row_count(&self, entry_count: usize, matrix: MatrixRows) -> usize {
        (entry_count * matrix.count as usize / self.get_entry_range(matrix).len().max(matrix.count as usize).max(1))
            .max(1)
    }

    fn add_vectors(&mut self, row_count: u32, has_residual: bool) -> LevelVectors {
        let [solution, weights, rhs, residual] =
            std::array::from_fn(|index| self.vector_storage_length as u32 + index as u32 * row_count);
        self.vector_storage_length += row_count as usize * (3 + usize::from(has_residual));
        LevelVectors { solution, weights, rhs, residual: has_residual.then_some(residual) }
    }
}

#[derive(Clone, Copy)]
struct LevelVectors {
    solution: u32,
    weights: u32,
    rhs: u32,
    residual: Option<u32>,
}

impl CycleStep {
    fn from_spmv(matrix: MatrixRows, input: u32, output: u32) -> Self {
        Self { matrix, input, output, weights: 0, weighted_vector_count: 0 }
    }
}
