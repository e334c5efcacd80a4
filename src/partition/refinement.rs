//! Greedy k-way refinement of a partition, on one level of coarsening.

use std::ops::Range;

use rayon::prelude::*;

use super::graph::{Graph, WeightedEdge};
use crate::runtime::cpu::prefetch::Prefetch;
use crate::runtime::parallel::{ROWS_PER_TASK, par_iter_ranges};

/// In candidates, which are scattered in the graph.
const PREFETCH_DISTANCE: usize = 8;

/// The partitioning problem on one level of coarsening.
#[derive(Clone, Copy)]
pub(super) struct Level<'a> {
    pub graph: &'a Graph,
    /// The cell count of each vertex.
    pub weights: &'a [u32],
    /// Added to each edge weight; coarse graphs already include it.
    pub edge_bias: f32,
}

/// A vertex's move to `subdomain`, which reduces the edge cut by `gain`.
struct Move {
    subdomain: u32,
    gain: f32,
}

impl Level<'_> {
    /// One pass over the vertices, which updates each one's subdomain in `owners` and each subdomain's cell count in
    /// `sizes`. No subdomain grows beyond `max_size`.
    /// Candidates are found in parallel and moved serially, so the result is deterministic.
    pub fn refine_partition(&self, owners: &mut [u32], sizes: &mut [u32], max_size: u32) {
        // Few vertices pass this test, which has no unpredictable branch.
        let may_move = |&vertex: &usize| {
            let add_edge = |max_gain: f32, edge: &WeightedEdge| {
                let sign_bit = u32::from(owners[edge.target as usize] == owners[vertex]) << 31;
                max_gain + f32::from_bits((edge.weight + self.edge_bias).to_bits() | sign_bit)
            };
            self.graph.get_edges(vertex).iter().fold(0.0, add_edge) > 0.0 || sizes[owners[vertex] as usize] > max_size
        };
        let rate_vertices = |vertices: Range<usize>| -> Vec<(f32, usize)> {
            let mut scratch = Vec::new();
            let rate_vertex = |v| Some((self.find_best_move(v, owners, sizes, max_size, &mut scratch)?.gain, v));
            vertices.filter(may_move).filter_map(rate_vertex).collect()
        };
        let mut candidates: Vec<_> =
            par_iter_ranges(owners.len(), ROWS_PER_TASK / 2).flat_map_iter(rate_vertices).collect();
        candidates.par_sort_by(|a, b| b.0.total_cmp(&a.0));
        let mut scratch = Vec::new();
        for (index, &(_, vertex)) in candidates.iter().enumerate() {
            if let Some(&(_, later_vertex)) = candidates.get(index + PREFETCH_DISTANCE) {
                Prefetch::ENABLED.fetch_ends(self.graph.get_edges(later_vertex));
                Prefetch::ENABLED.fetch_line(&owners[later_vertex]);
            }
            if let Some(Move { subdomain, .. }) = self.find_best_move(vertex, owners, sizes, max_size, &mut scratch) {
                sizes[owners[vertex] as usize] -= self.weights[vertex];
                sizes[subdomain as usize] += self.weights[vertex];
                owners[vertex] = subdomain;
            }
        }
    }

    /// The best move of `vertex`, if it reduces the edge cut or relieves an oversized subdomain. `moves` is scratch.
    fn find_best_move(
        &self,
        vertex: usize,
        owners: &[u32],
        sizes: &[u32],
        max_size: u32,
        moves: &mut Vec<Move>,
    ) -> Option<Move> {
        let source = owners[vertex];
        let mut internal_degree = 0.0;
        moves.clear();
        for edge in self.graph.get_edges(vertex) {
            let (subdomain, weight) = (owners[edge.target as usize], edge.weight + self.edge_bias);
            // The search is bounded, because a dense row is adjacent to every subdomain.
            if subdomain == source {
                internal_degree += weight;
            } else if let Some(known) = moves.iter_mut().rev().take(16).find(|known| known.subdomain == subdomain) {
                known.gain += weight;
            } else if sizes[subdomain as usize] + self.weights[vertex] <= max_size {
                moves.push(Move { subdomain, gain: weight });
            }
        }
        let best = moves.iter().max_by(|a, b| a.gain.total_cmp(&b.gain))?;
        let source_size = sizes[source as usize];
        (source_size > self.weights[vertex] && (best.gain > internal_degree || source_size > max_size))
            .then_some(Move { gain: best.gain - internal_degree, ..*best })
    }
}
