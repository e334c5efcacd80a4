//! How much of a matrix's pressure coupling a partition cuts, which shows when the partition has gone stale.

use super::Partition;
use super::pressure_detection::{compute_strength, invert_diagonal};
use crate::matrix::BlockRows;
use crate::matrix::dense::with_block_size;

const SAMPLED_CELL_COUNT: usize = 2048;

impl Partition {
    /// The strength of the couplings between subdomains as a share of all, over a sample of the cells.
    pub(crate) fn estimate_cut_share(&self, matrix: &BlockRows, pressure_index: usize) -> f64 {
        let (pattern, owners) = (matrix.pattern(), self.cell_to_subdomain());
        let (mut cut_strength, mut total_strength) = (0.0, f64::MIN_POSITIVE);
        with_block_size!(matrix.block_size(), B => {
            for cell in pattern.sample_cells(SAMPLED_CELL_COUNT) {
                let inverse = invert_diagonal::<B>(matrix, cell);
                let blocks = pattern.row_range(cell).zip(pattern.row_columns(cell));
                for (block, &neighbour) in blocks.filter(|&(_, &neighbour)| neighbour as usize != cell) {
                    let strength = f64::from(compute_strength(&inverse, matrix.get_block(block), pressure_index));
                    total_strength += strength;
                    cut_strength += if owners[neighbour as usize] == owners[cell] { 0.0 } else { strength };
                }
            }
        });
        cut_strength / total_strength
    }
}
