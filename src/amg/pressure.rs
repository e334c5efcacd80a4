//! Decouples one pressure equation per cell from a block matrix.

use super::csr::{CsrMatrix, CsrPattern};
use super::hierarchy::Hierarchy;
use super::plan::MultigridPlan;
use super::scaling::compute_row_scales;
use super::weights::{compute_quasi_impes_weights, get_cell_weights};
use crate::matrix::dense::{self, with_block_size};
use crate::matrix::{BlockRows, Pattern};
use crate::runtime::PoolVec;
use crate::runtime::cpu::prefetch::Prefetch;
use crate::runtime::parallel::{ELEMENTS_PER_TASK, fill_rows, map_elements, map_indices, sum_lengths};

/// The share of a row's sum that the interpolation is built for.
const KEPT_ACCUMULATION_SHARE: f64 = 0.03;
/// Relative to the row's couplings. It keeps a compartment that is closed now from losing its coarse rows.
const MIN_RELATIVE_ROW_SUM: f64 = 1e-6;

/// The result of analysis for CPR's first stage, in the permuted cell order.
#[derive(Debug)]
pub struct PressureStage {
    /// The index of the pressure among a cell's unknowns.
    pub pressure_index: usize,
    /// The maximum magnitude of each cell's quasi-IMPES weights.
    pub scales: PoolVec<f32>,
    /// Its finest matrix has one row per cell, with the entries in the order of that cell's blocks.
    pub multigrid: MultigridPlan,
}

impl PressureStage {
    /// `new_to_old` and `old_to_new` are a permutation of the cells of `pattern`, and its inverse.
    pub fn new(
        pattern: &Pattern,
        PressureHierarchy { pressure_index, scales, hierarchy }: PressureHierarchy,
        new_to_old: &[u32],
        old_to_new: &[u32],
    ) -> Self {
        let permute_pattern = || {
            let get_columns = |row: usize| pattern.row_columns(new_to_old[row] as usize);
            let row_offsets = sum_lengths(new_to_old.len(), |row| get_columns(row).len() as u32);
            let columns = fill_rows(&row_offsets, |row, columns| {
                columns.iter_mut().zip(get_columns(row)).for_each(|(new, &old)| *new = old_to_new[old as usize]);
            });
            CsrPattern::from_indices(row_offsets, columns, new_to_old.len())
        };
        let ((finest, scales), hierarchy) = rayon::join(
            || (permute_pattern(), map_elements(new_to_old, |cell| scales[cell as usize])),
            || hierarchy.permute_finest(new_to_old, old_to_new),
        );
        Self { pressure_index, scales, multigrid: MultigridPlan::new(&finest, &hierarchy) }
    }
}

/// A hierarchy and its row scales in the matrix's own cell order, so that it need not wait for a partition.
pub struct PressureHierarchy {
    pub pressure_index: usize,
    pub scales: PoolVec<f32>,
    pub hierarchy: Hierarchy,
}

/// The matrix that the interpolation is built from, in the block matrix's cell order and on its pattern.
pub struct PressureSystem {
    pub pressure_index: usize,
    /// Its rows have been multiplied by `scales`.
    pub matrix: CsrMatrix,
    pub scales: PoolVec<f32>,
}

impl PressureSystem {
    /// Quasi-IMPES weights, for `weights` of `None`, are scaled to balance the rows. Others are taken as they are.
    pub fn new(matrix: &BlockRows, pressure_index: usize, weights: Option<&[f64]>) -> Self {
        let (pattern, cell_count) = (matrix.pattern(), matrix.block_row_count());
        let mut values =
            with_block_size!(matrix.block_size(), B => compute_pressure_values::<B>(matrix, pressure_index, weights));
        let scales = if weights.is_some() { None } else { compute_row_scales(pattern, &values) };
        if let Some(scales) = &scales {
            values = fill_rows(pattern.row_offsets(), |cell, scaled| {
                let row = scaled.iter_mut().zip(&values[pattern.row_range(cell)]);
                row.for_each(|(scaled, value)| *scaled = f64::from(scales[cell]) * value);
            });
        }
        let [row_offsets, columns] =
            [pattern.row_offsets(), pattern.column_indices()].map(|indices| map_elements(indices, |index| index));
        Self {
            pressure_index,
            matrix: CsrMatrix::from_arrays(row_offsets, columns, values, cell_count),
            scales: scales.unwrap_or_else(|| map_indices(cell_count, ELEMENTS_PER_TASK, |_| 1.0)),
        }
    }

    pub fn build_hierarchy(self) -> PressureHierarchy {
        let Self { pressure_index, matrix, scales } = self;
        PressureHierarchy { pressure_index, scales, hierarchy: Hierarchy::new(matrix) }
    }
}

/// Moves a row's sum towards zero, as a longer time step would. The accumulation and well terms in that sum change
/// sharply along a run, and interpolation that hardly depends on them stays good for longer.
fn reduce_accumulation(row: &mut [f64], diagonal: usize) {
    let row_sum = row.iter().sum::<f64>();
    let outflow = row[diagonal] - row_sum;
    if outflow > 0.0 {
        row[diagonal] = outflow + (KEPT_ACCUMULATION_SHARE * row_sum).max(MIN_RELATIVE_ROW_SUM * outflow);
    }
}

/// Returns the unscaled pressure matrix: one value per block.
fn compute_pressure_values<const B: usize>(
    matrix: &BlockRows,
    pressure_index: usize,
    weights: Option<&[f64]>,
) -> PoolVec<f64> {
    let (pattern, blocks) = (matrix.pattern(), dense::as_blocks::<B>(matrix.values()));
    fill_rows(pattern.row_offsets(), |cell, values| {
        let (range, diagonal) = (pattern.row_range(cell), pattern.find_diagonal(cell));
        let cell_weights = weights.map_or_else(
            || compute_quasi_impes_weights(&blocks[diagonal], pressure_index, 1.0),
            |weights| get_cell_weights(weights, cell),
        );
        for (value, block) in values.iter_mut().zip(&blocks[range.clone()]) {
            Prefetch::ENABLED.fetch_stream(block);
            *value = (0..B).map(|k| cell_weights[k] * block[k][pressure_index]).sum();
        }
        if weights.is_some() {
            reduce_accumulation(values, diagonal - range.start);
        }
    })
}
