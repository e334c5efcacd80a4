//! Detects which unknown of a cell is its pressure.
//!
//! Pressure is elliptic and couples neighbours in both directions; a saturation couples them only downstream.

use std::ops::Range;

use crate::distributed::RowDistribution;
use crate::distributed::cluster::Cluster;
use crate::matrix::BlockRows;
use crate::matrix::dense::{self, Block, with_block_size};

const SAMPLED_CELL_COUNT: usize = 512;

/// Each unknown's coupling strength along one edge, in both directions.
type EdgeStrengths<const B: usize> = [[f64; B]; 2];

/// Returns the zero-based index of the pressure among a cell's unknowns.
pub fn detect_pressure_index(matrix: &BlockRows) -> usize {
    let all_rows = 0..matrix.block_row_count();
    with_block_size!(matrix.block_size(), B => select_most_elliptic(&sample_strengths::<B>(matrix, all_rows)))
}

/// Returns the same index from the rows that each rank stores. Collective.
pub(crate) fn detect_pressure_index_distributed(matrix: &BlockRows, cluster: &Cluster) -> usize {
    let local_rows = RowDistribution::from_cluster(Some(cluster)).get_block_rows(matrix);
    with_block_size!(matrix.block_size(), B => {
        let mut samples = sample_strengths::<B>(matrix, local_rows);
        cluster.all_reduce_sum(samples.as_flattened_mut().as_flattened_mut());
        select_most_elliptic(&samples)
    })
}

/// Samples the edges of evenly spaced cells. Strengths in rows outside `block_rows` are zero.
fn sample_strengths<const B: usize>(matrix: &BlockRows, block_rows: Range<usize>) -> Vec<EdgeStrengths<B>> {
    let pattern = matrix.pattern();
    let invert_if_local = |cell: usize| block_rows.contains(&cell).then(|| invert_diagonal::<B>(matrix, cell));
    let compute_strengths = |inverse: &Option<Block<B>>, index: usize| match inverse {
        Some(inverse) => {
            std::array::from_fn(|unknown| compute_strength(inverse, matrix.get_block(index), unknown).into())
        }
        None => [0.0; B],
    };
    // An odd stride avoids sampling only one face of a grid with even dimensions.
    let stride = (pattern.block_row_count() / SAMPLED_CELL_COUNT) | 1;
    let mut samples = Vec::new();
    for cell in (0..pattern.block_row_count()).step_by(stride).filter(|_| B > 1) {
        let inverse = invert_if_local(cell);
        for index in pattern.row_range(cell) {
            let neighbour = pattern.column_indices()[index] as usize;
            if let Some(transposed_index) = pattern.find_block(neighbour, cell).filter(|_| neighbour != cell) {
                let backward = compute_strengths(&invert_if_local(neighbour), transposed_index);
                samples.push([compute_strengths(&inverse, index), backward]);
            }
        }
    }
    samples
}

fn select_most_elliptic<const B: usize>(samples: &[EdgeStrengths<B>]) -> usize {
    let compute_score = |k: usize| samples.iter().map(|[forward, backward]| forward[k].min(backward[k])).sum::<f64>();
    (0..B).fold(0, |best, unknown| if compute_score(unknown) > compute_score(best) { unknown } else { best })
}

/// `inv(A_ii)`, or zero for a singular block, whose row then has no coupling strength.
#[inline(always)]
pub(super) fn invert_diagonal<const B: usize>(matrix: &BlockRows, cell: usize) -> Block<B> {
    let diagonal = matrix.get_block(matrix.pattern().find_diagonal(cell));
    dense::invert_block(&dense::as_blocks(diagonal)[0]).unwrap_or([[0.0; B]; B])
}

/// `min(|(inverse block)[unknown][unknown]|, 1)`
#[inline(always)]
pub(super) fn compute_strength<const B: usize>(inverse: &Block<B>, block: &[f64], unknown: usize) -> f32 {
    (0..B).map(|k| inverse[unknown][k] * block[k * B + unknown]).sum::<f64>().abs().min(1.0) as f32
}
