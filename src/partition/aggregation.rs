//! Partitioning by aggregation alone, which is several times cheaper than bisection and refinement and cuts more edges.
//!
//! As in Boruvka's algorithm, each vertex joins the neighbour of its heaviest edge, and the aggregates are the next
//! level's vertices. The leaves of the resulting tree are then split into equal ranges.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use rayon::prelude::*;

use super::coarsening::CoarseGraph;
use super::graph::{Graph, WeightedEdge};
use crate::runtime::PoolVec;
use crate::runtime::parallel::{
    ELEMENTS_PER_TASK, ROWS_PER_TASK, allocate_zeros, map_elements, map_indices, par_iter_ranges, sum_lengths,
};

/// Ratings are multiplied by a pseudo-random factor of up to about `2^(2^(9 - NOISE_SHIFT))`, which is 1.4.
const NOISE_SHIFT: u32 = 10;

/// Returns each vertex's subdomain; their sizes differ by at most 1. `edge_bias` is added to each edge weight.
pub(super) fn partition_by_aggregation(graph: &Graph, edge_bias: f32, subdomain_count: usize) -> PoolVec<u32> {
    let cell_count = graph.vertex_count();
    let positions = compute_positions(graph, &map_indices(cell_count, ELEMENTS_PER_TASK, |_| 1), edge_bias);
    map_elements(&positions, |position| (u64::from(position) * subdomain_count as u64 / cell_count as u64) as u32)
}

/// The number of cells before each vertex in the tree's order. `weights` are the vertices' cell counts.
fn compute_positions(graph: &Graph, weights: &[u32], edge_bias: f32) -> PoolVec<u32> {
    let (fine_to_coarse, coarse_count) = aggregate_vertices(graph, weights, edge_bias);
    if coarse_count == weights.len() {
        let mut positions = sum_lengths(weights.len(), |vertex| weights[vertex]);
        positions.pop();
        return positions;
    }
    let coarse = CoarseGraph::new(graph, weights, fine_to_coarse, coarse_count, edge_bias);
    let coarse_positions = compute_positions(&coarse.graph, &coarse.weights, 0.0);
    let mut positions = allocate_zeros(weights.len());
    let shared_positions = AtomicU32::from_mut_slice(&mut positions);
    par_iter_ranges(coarse_count, ROWS_PER_TASK).flatten_iter().for_each(|aggregate| {
        coarse.members.get_group(aggregate).iter().fold(coarse_positions[aggregate], |position, &vertex| {
            shared_positions[vertex as usize].store(position, Relaxed);
            position + weights[vertex as usize]
        });
    });
    positions
}

/// A vertex's best edge. The derived order compares ratings first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct RatedEdge(i64);

impl RatedEdge {
    fn new(rating: i32, target: u32) -> Self {
        Self(i64::from(rating) << 32 | i64::from(target))
    }

    fn to_rating(self) -> i32 {
        (self.0 >> 32) as i32
    }

    fn to_target(self) -> usize {
        self.0 as u32 as usize
    }
}

/// Returns each vertex's aggregate, and the number of aggregates.
fn aggregate_vertices(graph: &Graph, weights: &[u32], edge_bias: f32) -> (PoolVec<u32>, usize) {
    // The bits of a positive float are nearly its logarithm, in units of 2^-23 octaves.
    let to_logarithm = |value: f32| value.to_bits().cast_signed() - 1f32.to_bits().cast_signed();
    let best_edges = map_indices(weights.len(), ROWS_PER_TASK, |vertex| {
        let rate_edge = |&WeightedEdge { target, weight }: &WeightedEdge| {
            // Symmetric noise breaks ties, and the long chains that smoothly varying weights would form.
            let hash = (vertex as u32 + 1).wrapping_mul(target + 1).wrapping_mul(0x9e37_79b9);
            let cell_pair_count = weights[vertex] as f32 * weights[target as usize] as f32;
            let rating = to_logarithm(weight + edge_bias) - to_logarithm(cell_pair_count);
            RatedEdge::new(rating + (hash >> NOISE_SHIFT).cast_signed(), target)
        };
        graph.get_edges(vertex).iter().map(rate_edge).fold(RatedEdge::new(i32::MIN, vertex as u32), RatedEdge::max)
    });
    // A parent has a larger key than its child, so there is no cycle even if rounding makes ratings asymmetric.
    let parents = map_indices(weights.len(), ELEMENTS_PER_TASK, |vertex| {
        let get_key = |vertex: usize| RatedEdge::new(best_edges[vertex].to_rating(), vertex as u32);
        get_key(best_edges[vertex].to_target()).max(get_key(vertex)).to_target() as u32
    });
    let root_numbers = sum_lengths(weights.len(), |vertex| u32::from(parents[vertex] as usize == vertex));
    let find_aggregate = |vertex: usize| {
        // Most roots are within these steps, which need no branch.
        let mut ancestor = (0..3).fold(vertex, |ancestor, _| parents[ancestor] as usize);
        while parents[ancestor] as usize != ancestor {
            ancestor = parents[ancestor] as usize;
        }
        root_numbers[ancestor]
    };
    (map_indices(weights.len(), 2 * ROWS_PER_TASK, find_aggregate), root_numbers[weights.len()] as usize)
}
