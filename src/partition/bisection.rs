//! Multilevel recursive bisection (Karypis and Kumar, 1998) with Fiduccia-Mattheyses (FM) refinement.
//!
//! METIS is not used because it reseeds libc's `rand` and installs signal handlers in the host process. This code uses
//! no random numbers, and its result does not depend on the thread count.

use std::collections::BinaryHeap;

use super::coarsening::coarsen_graph;
use super::graph::{Graph, WeightedEdge};

/// Coarsening stops at this vertex count.
const COARSEST_VERTEX_COUNT: usize = 40;
/// Number of seed vertices from which an initial bisection is grown; the best result is kept.
const SEED_COUNT: usize = 4;
const MAX_FM_PASSES: usize = 4;

/// Balance constraint of one bisection.
#[derive(Clone, Copy)]
pub(super) struct Balance {
    /// Target sum of the vertex weights on side 0.
    pub target_weight: i64,
    /// Allowed deviation from `target_weight`.
    pub tolerance: i64,
}

/// Returns each vertex's subdomain. Each bisection may miss its target weight by the fraction `imbalance`.
pub(super) fn bisect_recursively(graph: &Graph, weights: &[u32], subdomain_count: usize, imbalance: f64) -> Vec<u32> {
    if subdomain_count == 1 || weights.len() <= 1 {
        return vec![0; weights.len()];
    }
    let counts = [subdomain_count / 2, subdomain_count.div_ceil(2)];
    let target_weight = sum_weights(weights) * counts[0] as i64 / subdomain_count as i64;
    let sides =
        bisect_graph(graph, weights, Balance { target_weight, tolerance: (imbalance * target_weight as f64) as i64 });
    if subdomain_count == 2 {
        return sides.into_iter().map(u32::from).collect();
    }
    let partition_side = |side: u8| {
        let (subgraph, vertices) = graph.extract_subgraph(|vertex| sides[vertex] == side);
        let side_weights: Vec<u32> = vertices.iter().map(|&vertex| weights[vertex as usize]).collect();
        let subdomains = bisect_recursively(&subgraph, &side_weights, counts[usize::from(side)], imbalance);
        vertices.into_iter().zip(subdomains)
    };
    let (first, second) = rayon::join(|| partition_side(0), || partition_side(1));
    let mut subdomain_of = vec![0; weights.len()];
    first.for_each(|(vertex, subdomain)| subdomain_of[vertex as usize] = subdomain);
    second.for_each(|(vertex, subdomain)| subdomain_of[vertex as usize] = counts[0] as u32 + subdomain);
    subdomain_of
}

/// Returns each vertex's side, 0 or 1. With unit vertex weights, `balance` is always met.
pub(super) fn bisect_graph(graph: &Graph, weights: &[u32], balance: Balance) -> Vec<u8> {
    let vertex_count = weights.len();
    if vertex_count > COARSEST_VERTEX_COUNT {
        let max_weight = (3 * sum_weights(weights) as usize / COARSEST_VERTEX_COUNT) as u32;
        let coarse = coarsen_graph(graph, weights, max_weight, 0.0);
        if 10 * coarse.weights.len() <= 9 * vertex_count {
            let coarse_sides = bisect_graph(&coarse.graph, &coarse.weights, balance);
            let sides = coarse.fine_to_coarse.iter().map(|&vertex| coarse_sides[vertex as usize]).collect();
            return Bisection::new(graph, weights, balance, sides).refine_cut().sides;
        }
    }
    // Refinement first restores the balance, which grows side 0 greedily from its seed.
    let grow_from_seed = |index: usize| {
        let mut sides = vec![1; vertex_count];
        sides[index * (vertex_count - 1) / (SEED_COUNT - 1)] = 0;
        Bisection::new(graph, weights, balance, sides).refine_cut()
    };
    let best = (0..SEED_COUNT).map(grow_from_seed).min_by_key(Bisection::compute_cost);
    best.expect("SEED_COUNT is positive").sides
}

fn sum_weights(weights: &[u32]) -> i64 {
    weights.iter().copied().map(i64::from).sum()
}

/// Fixed-point edge weight, so that gains are exact and totally ordered.
fn quantize_weight(edge: &WeightedEdge) -> i64 {
    (edge.weight * 65536.0) as i64
}

/// State of FM refinement on one level.
struct Bisection<'a> {
    graph: &'a Graph,
    weights: &'a [u32],
    tolerance: i64,
    sides: Vec<u8>,
    /// Weight of side 0 minus its target.
    excess: i64,
    edge_cut: i64,
    /// For each vertex, the weight of its cut edges and of all its edges.
    cut_degrees: Vec<i64>,
    degrees: Vec<i64>,
}

/// Max-heap of `(gain, vertex)` for each side. Stale entries are dropped when they reach the top.
type GainQueues = [BinaryHeap<(i64, u32)>; 2];

impl<'a> Bisection<'a> {
    fn new(graph: &'a Graph, weights: &'a [u32], balance: Balance, sides: Vec<u8>) -> Self {
        let (mut cut_degrees, mut degrees) = (vec![0; sides.len()], vec![0; sides.len()]);
        let mut excess = -balance.target_weight;
        for (vertex, &side) in sides.iter().enumerate() {
            for edge in graph.get_edges(vertex) {
                degrees[vertex] += quantize_weight(edge);
                cut_degrees[vertex] += quantize_weight(edge) * i64::from(sides[edge.target as usize] != side);
            }
            excess += i64::from(weights[vertex]) * i64::from(side == 0);
        }
        // A coarse level cannot be balanced more finely than its heaviest vertex allows.
        let tolerance = balance.tolerance.max(weights.iter().max().map_or(0, |&weight| i64::from(weight) / 2));
        let edge_cut = cut_degrees.iter().sum::<i64>() / 2;
        Self { graph, weights, tolerance, sides, excess, edge_cut, cut_degrees, degrees }
    }

    /// Lexicographic objective: the violation of the balance constraint, the edge cut, the imbalance.
    fn compute_cost(&self) -> [i64; 3] {
        [(self.excess.abs() - self.tolerance).max(0), self.edge_cut, self.excess.abs()]
    }

    /// The reduction of the edge cut if `vertex` changes sides.
    fn compute_gain(&self, vertex: usize) -> i64 {
        2 * self.cut_degrees[vertex] - self.degrees[vertex]
    }

    fn compute_excess_after_move(&self, vertex: usize) -> i64 {
        self.excess + i64::from(self.weights[vertex]) * if self.sides[vertex] == 0 { -1 } else { 1 }
    }

    fn refine_cut(mut self) -> Self {
        for _ in 0..MAX_FM_PASSES {
            if !self.run_pass() {
                break;
            }
        }
        self
    }

    /// Moves each vertex at most once, then rolls back to the best state. Returns whether the cost decreased.
    fn run_pass(&mut self) -> bool {
        let vertex_count = self.sides.len();
        let max_uphill_moves = (vertex_count / 4).min((vertex_count / 100).clamp(15, 100)).max(2);
        let mut queues = GainQueues::default();
        for vertex in (0..vertex_count).filter(|&vertex| self.cut_degrees[vertex] > 0) {
            queues[usize::from(self.sides[vertex])].push((self.compute_gain(vertex), vertex as u32));
        }
        let mut is_locked = vec![false; vertex_count];
        // Supplies vertices when the heavy side has no boundary, as in a disconnected graph.
        let mut fallback_vertices = [0..vertex_count, 0..vertex_count];
        let (mut moves, mut best_move_count, mut best_cost) = (Vec::new(), 0, self.compute_cost());
        while moves.len() < best_move_count + max_uphill_moves {
            let heavy_side = u8::from(self.excess < 0);
            let is_movable = |&vertex: &usize| self.sides[vertex] == heavy_side && !is_locked[vertex];
            let selected = self.select_vertex(&mut queues, &is_locked);
            let Some(vertex) = selected.or_else(|| fallback_vertices[usize::from(heavy_side)].find(is_movable)) else {
                break;
            };
            is_locked[vertex] = true;
            self.move_vertex(vertex);
            moves.push(vertex);
            for neighbour in self.graph.get_edges(vertex).iter().map(|edge| edge.target as usize) {
                if !is_locked[neighbour] && self.cut_degrees[neighbour] > 0 {
                    queues[usize::from(self.sides[neighbour])].push((self.compute_gain(neighbour), neighbour as u32));
                }
            }
            if self.compute_cost() < best_cost {
                (best_move_count, best_cost) = (moves.len(), self.compute_cost());
            }
        }
        moves[best_move_count..].iter().rev().for_each(|&vertex| self.move_vertex(vertex));
        best_move_count > 0
    }

    /// The boundary vertex with the highest gain that leaves the heavy side or keeps the balance.
    fn select_vertex(&self, queues: &mut GainQueues, is_locked: &[bool]) -> Option<usize> {
        let is_stale =
            |&(gain, vertex): &(i64, u32)| is_locked[vertex as usize] || gain != self.compute_gain(vertex as usize);
        for queue in queues.iter_mut() {
            while queue.peek().is_some_and(is_stale) {
                queue.pop();
            }
        }
        let is_allowed = |&vertex: &usize| {
            self.sides[vertex] == u8::from(self.excess < 0)
                || self.compute_excess_after_move(vertex).abs() <= self.tolerance
        };
        let candidates = queues.iter().filter_map(|queue| Some(queue.peek()?.1 as usize));
        candidates.filter(is_allowed).max_by_key(|&vertex| self.compute_gain(vertex))
    }

    fn move_vertex(&mut self, vertex: usize) {
        self.edge_cut -= self.compute_gain(vertex);
        self.excess = self.compute_excess_after_move(vertex);
        self.sides[vertex] ^= 1;
        self.cut_degrees[vertex] = self.degrees[vertex] - self.cut_degrees[vertex];
        for edge in self.graph.get_edges(vertex) {
            let is_cut = self.sides[edge.target as usize] != self.sides[vertex];
            self.cut_degrees[edge.target as usize] +=
                if is_cut { quantize_weight(edge) } else { -quantize_weight(edge) };
        }
    }
}
