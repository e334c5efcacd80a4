//! Graph coarsening by parallel heavy-edge matching. The result does not depend on the thread count.

use std::hint::select_unpredictable;

use rayon::prelude::*;

use super::graph::{Graph, WeightedEdge};
use super::refinement::Level;
use crate::runtime::PoolVec;
use crate::runtime::grouping::Groups;
use crate::runtime::parallel::{ELEMENTS_PER_TASK, ROWS_PER_TASK, filter_indices, map_indices, sum_lengths};

/// Vertices matched by one task. It is fixed, so that the matching does not depend on the thread count.
const MATCHING_CHUNK_SIZE: usize = 1 << 15;
const UNMATCHED: u32 = u32::MAX;
/// A vertex of higher degree is a hub: almost none of its neighbours can be matched with it.
const HUB_DEGREE: usize = 256;
/// A vertex stays unmatched if its best available edge rates below this fraction of its best edge.
const MIN_RELATIVE_RATING: f32 = 0.25;

/// A graph whose vertices are groups of a finer graph's vertices.
pub(super) struct CoarseGraph {
    pub graph: Graph,
    /// The cell count of each vertex.
    pub weights: PoolVec<u32>,
    pub fine_to_coarse: PoolVec<u32>,
    pub members: Groups,
}

impl CoarseGraph {
    /// `edge_bias` is added to each fine edge.
    pub fn new(
        graph: &Graph,
        weights: &[u32],
        fine_to_coarse: PoolVec<u32>,
        coarse_count: usize,
        edge_bias: f32,
    ) -> Self {
        let members = Groups::from_keys(&fine_to_coarse, coarse_count);
        let sum_weights = |coarse| members.get_group(coarse).iter().map(|&fine| weights[fine as usize]).sum();
        let (graph, weights) = rayon::join(
            || graph.contract_groups(&members, &fine_to_coarse, |edge| edge.weight + edge_bias),
            || map_indices(coarse_count, ROWS_PER_TASK, sum_weights),
        );
        Self { graph, weights, fine_to_coarse, members }
    }

    pub fn as_level(&self) -> Level<'_> {
        Level { graph: &self.graph, weights: &self.weights, edge_bias: 0.0 }
    }
}

/// Contracts pairs of vertices whose `weights` sum to at most `max_weight`. `edge_bias` is added to each fine edge.
pub(super) fn coarsen_graph(graph: &Graph, weights: &[u32], max_weight: u32, edge_bias: f32) -> CoarseGraph {
    let mut mates = match_heavy_edges(graph, weights, max_weight, edge_bias);
    match_isolated_vertices(graph, weights, max_weight, &mut mates);
    let numbers = sum_lengths(mates.len(), |vertex| u32::from(vertex <= mates[vertex] as usize));
    let fine_to_coarse = map_indices(mates.len(), ELEMENTS_PER_TASK, |v| numbers[v.min(mates[v] as usize)]);
    CoarseGraph::new(graph, weights, fine_to_coarse, numbers[mates.len()] as usize, edge_bias)
}

/// Pairs the unmatched vertices that have no neighbours except hubs, if they are the majority.
/// Coarsening would otherwise stall.
fn match_isolated_vertices(graph: &Graph, weights: &[u32], max_weight: u32, mates: &mut [u32]) {
    let leads_to_hub = |edge: &WeightedEdge| graph.get_edges(edge.target as usize).len() > HUB_DEGREE;
    let is_isolated = |v: usize| {
        mates[v] as usize == v && 2 * weights[v] <= max_weight && graph.get_edges(v).iter().all(leads_to_hub)
    };
    let isolated = filter_indices(mates.len(), is_isolated);
    if 2 * isolated.len() > mates.len() {
        for &[first, second] in isolated.as_chunks().0 {
            (mates[first as usize], mates[second as usize]) = (second, first);
        }
    }
}

/// Returns each vertex's mate, or the vertex itself. Chunks are matched internally in parallel, then chunks that
/// straddle those, and the remainder serially.
fn match_heavy_edges(graph: &Graph, weights: &[u32], max_weight: u32, edge_bias: f32) -> PoolVec<u32> {
    // `mates` covers the vertices from `first` on; all others count as available.
    let select_mate = |vertex: usize, mates: &[u32], first: usize| {
        let (mut max_rating, mut mate_rating, mut mate) = (0, 0, UNMATCHED);
        for edge in graph.get_edges(vertex) {
            let neighbour = edge.target as usize;
            if weights[vertex] + weights[neighbour] <= max_weight {
                let rating = (edge.weight + edge_bias) / weights[neighbour] as f32;
                let is_available = mates.get(neighbour.wrapping_sub(first)).is_none_or(|&mate| mate == UNMATCHED);
                // The bits of non-negative floats have the same order, and integers are selected without a branch.
                let rating = rating.to_bits();
                max_rating = max_rating.max(rating);
                (mate_rating, mate) = select_unpredictable(
                    is_available & (rating > mate_rating),
                    (rating, edge.target),
                    (mate_rating, mate),
                );
            }
        }
        let is_heavy = f32::from_bits(mate_rating) >= MIN_RELATIVE_RATING * f32::from_bits(max_rating);
        (mate != UNMATCHED && is_heavy).then_some(mate as usize)
    };
    // A vertex whose best mate is outside the chunk is left to a later phase.
    let match_chunk = |chunk: &mut [u32], first: usize| {
        for vertex in first..first + chunk.len() {
            if chunk[vertex - first] == UNMATCHED {
                let mate = select_mate(vertex, chunk, first).unwrap_or(vertex);
                if (first..first + chunk.len()).contains(&mate) {
                    (chunk[vertex - first], chunk[mate - first]) = (mate as u32, vertex as u32);
                }
            }
        }
    };
    let mut mates = map_indices(graph.vertex_count(), ELEMENTS_PER_TASK, |_| UNMATCHED);
    for first in [0, MATCHING_CHUNK_SIZE / 2].into_iter().filter(|_| graph.vertex_count() > MATCHING_CHUNK_SIZE) {
        let chunks = mates[first..].par_chunks_mut(MATCHING_CHUNK_SIZE).enumerate();
        chunks.for_each(|(index, chunk)| match_chunk(chunk, first + index * MATCHING_CHUNK_SIZE));
    }
    match_chunk(&mut mates, 0);
    mates
}
