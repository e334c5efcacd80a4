//! The weights that sum a cell's equations into one pressure equation.

use crate::error::MAX_BLOCK_SIZE;
use crate::matrix::BlockRows;
use crate::matrix::dense::{self, Block, with_block_size};

/// The block columns from which the true-IMPES weights are estimated.
const SAMPLED_CELL_COUNT: usize = 48;
/// A cell is in conservation form if its pressure couplings differ from their transposes by less than this share.
const MAX_ASYMMETRY: f64 = 0.05;
/// The share of the sampled cells that must be, for true-IMPES weights to suit the matrix.
const MIN_CONSERVATIVE_SHARE: f64 = 0.75;

/// Quasi-IMPES weights, which eliminate a cell's other unknowns from the weighted sum of its equations: the pressure
/// row of `inv(diagonal)`, scaled to a maximum magnitude of `scale`. Zero if `diagonal` is singular.
#[inline(always)]
pub fn compute_quasi_impes_weights<const B: usize>(diagonal: &Block<B>, pressure_index: usize, scale: f64) -> [f64; B] {
    dense::invert_block(diagonal).map_or([0.0; B], |inverse| {
        let max_magnitude = inverse[pressure_index].iter().fold(f64::MIN_POSITIVE, |max, weight| max.max(weight.abs()));
        inverse[pressure_index].map(|weight| weight / max_magnitude * scale)
    })
}

/// `weights` holds those of each cell, or those of one cell, which then apply to all.
#[inline(always)]
pub fn get_cell_weights<const B: usize>(weights: &[f64], cell: usize) -> [f64; B] {
    let cells = weights.as_chunks::<B>().0;
    cells[cell.min(cells.len() - 1)]
}

/// One set of true-IMPES weights for all cells. Equal weights keep the pressure equation conservative.
pub struct TrueImpesWeights {
    values: [f64; MAX_BLOCK_SIZE],
    block_size: usize,
}

impl TrueImpesWeights {
    /// The median of the sampled cells' weights.
    pub fn new(matrix: &BlockRows, pressure_index: usize) -> Self {
        let (mut values, block_size) = ([1.0; MAX_BLOCK_SIZE], matrix.block_size());
        with_block_size!(block_size, B => {
            let (mut samples, mut sample_count) = ([[0.0; B]; SAMPLED_CELL_COUNT], 0);
            for cell in matrix.pattern().sample_cells(SAMPLED_CELL_COUNT) {
                samples[sample_count] = compute_true_impes_weights::<B>(matrix, pressure_index, cell);
                sample_count += usize::from(samples[sample_count] != [0.0; B]);
            }
            for (equation, value) in values[..B].iter_mut().enumerate().filter(|_| sample_count > 0) {
                let compare = |a: &[f64; B], b: &[f64; B]| a[equation].total_cmp(&b[equation]);
                *value = samples[..sample_count].select_nth_unstable_by(sample_count / 2, compare).1[equation];
            }
        });
        Self { values, block_size }
    }

    pub fn as_slice(&self) -> &[f64] {
        &self.values[..self.block_size]
    }

    /// Whether the weighted equations are in conservation form, with a flux out of one cell equal to that into its
    /// neighbour. Row-scaled and transposed Jacobians are not.
    pub fn is_suitable(&self, matrix: &BlockRows, pressure_index: usize) -> bool {
        let pattern = matrix.pattern();
        let get_value = |block: usize| -> f64 {
            let column = matrix.get_block(block)[pressure_index..].iter().step_by(self.block_size);
            column.zip(self.as_slice()).map(|(value, weight)| value * weight).sum()
        };
        let is_conservative = |cell: &usize| {
            let (mut asymmetry, mut outflow) = (0.0, 0.0);
            for (block, &neighbour) in pattern.row_range(*cell).zip(pattern.row_columns(*cell)) {
                if neighbour as usize != *cell {
                    let transposed_value = pattern.find_block(neighbour as usize, *cell).map_or(0.0, get_value);
                    asymmetry += (get_value(block) - transposed_value).abs();
                    outflow -= get_value(block);
                }
            }
            asymmetry <= MAX_ASYMMETRY * outflow && get_value(pattern.find_diagonal(*cell)) > 0.0
        };
        let cells = pattern.sample_cells(4 * SAMPLED_CELL_COUNT);
        cells.clone().filter(is_conservative).count() as f64 >= MIN_CONSERVATIVE_SHARE * cells.count() as f64
    }
}

/// The fluxes cancel in the sum of a block column, which leaves the accumulation terms. The weights are orthogonal to
/// their non-pressure columns, and give the cell's pressure a positive diagonal entry. Zero if there are none such.
fn compute_true_impes_weights<const B: usize>(matrix: &BlockRows, pressure_index: usize, cell: usize) -> [f64; B] {
    let (pattern, blocks) = (matrix.pattern(), dense::as_blocks::<B>(matrix.values()));
    let mut sum = [[0.0; B]; B];
    for block in pattern.row_columns(cell).iter().filter_map(|&row| pattern.find_block(row as usize, cell)) {
        sum.as_flattened_mut().iter_mut().zip(blocks[block].as_flattened()).for_each(|(sum, term)| *sum += term);
    }
    for (row, diagonal_row) in sum.iter_mut().zip(&blocks[pattern.find_diagonal(cell)]) {
        row[pressure_index] = diagonal_row[pressure_index];
    }
    compute_quasi_impes_weights(&sum, pressure_index, 1.0)
}
