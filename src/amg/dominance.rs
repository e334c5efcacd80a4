//! How far a pressure matrix is from diagonal dominance, which decides whether multigrid pays.

use super::weights::compute_quasi_impes_weights;
use crate::matrix::BlockRows;
use crate::matrix::dense::{self, with_block_size};

const SAMPLED_CELL_COUNT: usize = 128;

/// The lower quartile of a pressure row's sum over its diagonal entry: 0 for incompressible flow, and 1 where nothing
/// diffuses. It is at least the share of the couplings of the wrong sign, which multigrid cannot use.
pub fn estimate_pressure_dominance(matrix: &BlockRows, pressure_index: usize) -> f64 {
    let pattern = matrix.pattern();
    let mut row_sums: Vec<f64> = with_block_size!(matrix.block_size(), B => {
        let blocks = dense::as_blocks::<B>(matrix.values());
        let compute_row_sum = |cell: usize| {
            let diagonal = &blocks[pattern.find_diagonal(cell)];
            let weights = compute_quasi_impes_weights(diagonal, pressure_index, 1.0);
            let get_value = |block: &dense::Block<B>| (0..B).map(|k| weights[k] * block[k][pressure_index]).sum::<f64>();
            let ratios = blocks[pattern.row_range(cell)].iter().map(|block| get_value(block) / get_value(diagonal));
            // The diagonal's own ratio is 1.
            let wrong_sign_sum = ratios.clone().map(|ratio| ratio.max(0.0)).sum::<f64>() - 1.0;
            ratios.sum::<f64>().max(wrong_sign_sum).min(1.0)
        };
        pattern.sample_cells(SAMPLED_CELL_COUNT).map(compute_row_sum).collect()
    });
    let quartile = row_sums.len() / 4;
    row_sums.select_nth_unstable_by(quartile, f64::total_cmp).1.max(0.0)
}
