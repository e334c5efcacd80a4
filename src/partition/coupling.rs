//! The cell graph, weighted by the strength of the pressure coupling.

use std::ops::Range;

use rayon::prelude::*;

use super::graph::{Graph, WeightedEdge};
use super::pressure_detection::{compute_strength, detect_pressure_index, invert_diagonal};
use crate::distributed::RowDistribution;
use crate::distributed::cluster::Cluster;
use crate::matrix::dense::{self, with_block_size};
use crate::matrix::transposition::find_transposed_blocks;
use crate::matrix::{ABSENT, BlockRows, Pattern};
use crate::runtime::PoolVec;
use crate::runtime::cpu::prefetch::Prefetch;
use crate::runtime::parallel::{ELEMENTS_PER_TASK, fill_rows};

/// The graph of `A + A^T`. An edge's weight is the sum, over both directions, of the magnitude of the
/// pressure-pressure entry of `inv(A_ii) A_ij`, each capped at 1.
#[derive(Debug)]
pub struct CouplingGraph {
    /// Each vertex's edges ascend by target.
    pub(super) graph: Graph,
    /// For each block `(i, j)`, the index of block `(j, i)`, or [`ABSENT`].
    pub(super) transposed_blocks: PoolVec<u32>,
}

impl CouplingGraph {
    /// Builds the graph with the detected pressure index.
    pub fn from_matrix(matrix: &BlockRows) -> Self {
        Self::with_pressure_index(matrix, detect_pressure_index(matrix))
    }

    /// Builds the graph with the zero-based unknown `pressure_index` of each cell as its pressure.
    pub fn with_pressure_index(matrix: &BlockRows, pressure_index: usize) -> Self {
        let strengths = compute_strengths(matrix, 0..matrix.block_row_count(), pressure_index);
        Self::from_strengths(matrix.pattern(), &strengths)
    }

    /// Builds the whole graph on every rank from the rows that each rank stores. Collective.
    pub(crate) fn from_distributed(matrix: &BlockRows, pressure_index: usize, cluster: &Cluster) -> Self {
        let local_rows = RowDistribution::from_cluster(Some(cluster)).get_block_rows(matrix);
        let mut strengths = compute_strengths(matrix, local_rows, pressure_index);
        for (rank, distribution) in RowDistribution::iter_ranks(cluster).enumerate() {
            let blocks = matrix.pattern().block_range(distribution.get_block_rows(matrix));
            cluster.broadcast_slice(rank, &mut strengths[blocks]);
        }
        Self::from_strengths(matrix.pattern(), &strengths)
    }

    /// Symmetrises `strengths`, which has one value per block.
    fn from_strengths(pattern: &Pattern, strengths: &[f32]) -> Self {
        let transposed_blocks = find_transposed_blocks(pattern);
        let unpaired_blocks = collect_unpaired_blocks(pattern, &transposed_blocks);
        let graph = Graph::from_rows(pattern.block_row_count(), |cell, edges| {
            let (first_edge, blocks) = (edges.len(), pattern.row_range(cell));
            let directed_strengths = strengths[blocks.clone()].iter().zip(&transposed_blocks[blocks]);
            edges.extend_where(directed_strengths.zip(pattern.row_columns(cell)).map(
                |((strength, &transposed), &target)| {
                    let weight = strength + strengths.get(transposed as usize).unwrap_or(&0.0);
                    (WeightedEdge { target, weight }, target as usize != cell)
                },
            ));
            let later_blocks =
                &unpaired_blocks[unpaired_blocks.partition_point(|block| (block.column as usize) < cell)..];
            let blocks = &later_blocks[..later_blocks.partition_point(|block| block.column as usize == cell)];
            if !blocks.is_empty() {
                edges.extend(
                    blocks
                        .iter()
                        .map(|block| WeightedEdge { target: block.row, weight: strengths[block.index as usize] }),
                );
                edges[first_edge..].sort_by_key(|edge| edge.target);
            }
        });
        Self { graph, transposed_blocks }
    }

    /// The number of vertices.
    pub fn cell_count(&self) -> usize {
        self.graph.vertex_count()
    }
}

/// Returns the pressure coupling strength of each block; zero outside `block_rows`.
fn compute_strengths(matrix: &BlockRows, block_rows: Range<usize>, pressure_index: usize) -> PoolVec<f32> {
    let pattern = matrix.pattern();
    with_block_size!(matrix.block_size(), B => fill_rows(pattern.row_offsets(), |cell, strengths| {
        if block_rows.contains(&cell) {
            let inverse = invert_diagonal::<B>(matrix, cell);
            for (block_index, strength) in pattern.row_range(cell).zip(strengths) {
                let block = matrix.get_block(block_index);
                Prefetch::ENABLED.fetch_stream(dense::as_blocks::<B>(block).as_ptr());
                *strength = compute_strength(&inverse, block, pressure_index);
            }
        }
    }))
}

/// A block whose transposed position is not stored.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct UnpairedBlock {
    column: u32,
    row: u32,
    index: u32,
}

/// Returns them sorted by column.
fn collect_unpaired_blocks(pattern: &Pattern, transposed_blocks: &[u32]) -> Vec<UnpairedBlock> {
    let locate_block = |index: usize| {
        let row = pattern.row_offsets().partition_point(|&offset| offset as usize <= index) - 1;
        UnpairedBlock { column: pattern.column_indices()[index], row: row as u32, index: index as u32 }
    };
    let chunks =
        transposed_blocks.par_chunks(ELEMENTS_PER_TASK).enumerate().filter(|(_, chunk)| chunk.contains(&ABSENT));
    let indices = chunks.flat_map_iter(|(task, chunk)| {
        (task * ELEMENTS_PER_TASK..).zip(chunk).filter(|&(_, &block)| block == ABSENT).map(|(index, _)| index)
    });
    let mut blocks: Vec<_> = indices.map(locate_block).collect();
    blocks.par_sort_unstable();
    blocks
}
