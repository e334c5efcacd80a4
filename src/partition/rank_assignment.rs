//! Assigns subdomains to MPI ranks, keeping the halos small.

use std::ops::Range;

use itertools::Itertools;

use super::bisection::{Balance, bisect_graph};
use super::graph::Graph;
use super::{CouplingGraph, Partition};

/// Returns the rank of each subdomain. The ranks' subdomain counts differ by at most one.
/// `rank_count` must not exceed the subdomain count.
pub fn assign_ranks(couplings: &CouplingGraph, partition: &Partition, rank_count: usize) -> Vec<u32> {
    let quotient_graph =
        couplings.graph.contract_groups(&partition.sort_cells(), partition.cell_to_subdomain(), |_| 1.0);
    let mut subdomain_to_rank = vec![0; partition.subdomain_count()];
    let subdomains = (0..partition.subdomain_count() as u32).collect_vec();
    assign_recursively(&quotient_graph, &subdomains, 0..rank_count, &mut subdomain_to_rank);
    subdomain_to_rank
}

/// Halves `ranks` and bisects `graph` in proportion. Vertex `i` of `graph` is `subdomains[i]`.
fn assign_recursively(graph: &Graph, subdomains: &[u32], ranks: Range<usize>, subdomain_to_rank: &mut [u32]) {
    if ranks.len() == 1 {
        return subdomains.iter().for_each(|&subdomain| subdomain_to_rank[subdomain as usize] = ranks.start as u32);
    }
    let middle = ranks.start + ranks.len() / 2;
    let target_weight = (subdomains.len() * (middle - ranks.start) / ranks.len()) as i64;
    let sides = bisect_graph(graph, &vec![1; subdomains.len()], Balance { target_weight, tolerance: 0 });
    for (side, ranks) in [(0, ranks.start..middle), (1, middle..ranks.end)] {
        let (subgraph, vertices) = graph.extract_subgraph(|vertex| sides[vertex] == side);
        let subdomains = vertices.iter().map(|&vertex| subdomains[vertex as usize]).collect_vec();
        assign_recursively(&subgraph, &subdomains, ranks, subdomain_to_rank);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::partition::graph::WeightedEdge;

    /// An `n` by `n` grid with one subdomain per cell.
    fn build_grid(n: usize) -> (CouplingGraph, Partition) {
        let graph = Graph::from_rows(n * n, |cell, row| {
            let is_adjacent = |other: &usize| (cell / n).abs_diff(other / n) + (cell % n).abs_diff(other % n) == 1;
            row.extend((0..n * n).filter(is_adjacent).map(|other| WeightedEdge { target: other as u32, weight: 1.0 }));
        });
        (CouplingGraph { graph, transposed_blocks: Default::default() }, Partition::from_ranges(n * n, n * n))
    }

    #[test]
    fn balances_subdomain_counts_on_connected_and_edgeless_graphs() {
        let (grid, partition) = build_grid(7);
        let edgeless = CouplingGraph { graph: Graph::from_rows(49, |_, _| {}), transposed_blocks: Default::default() };
        for (couplings, rank_count) in itertools::iproduct!([&grid, &edgeless], 1..=49) {
            let counts = assign_ranks(couplings, &partition, rank_count).into_iter().counts();
            assert_eq!(counts.len(), rank_count);
            let expected = 49 / rank_count..=49usize.div_ceil(rank_count);
            assert!(counts.values().all(|count| expected.contains(count)), "{counts:?}");
        }
    }

    #[test]
    fn cuts_nearly_as_few_edges_as_quadrants() {
        let (couplings, partition) = build_grid(16);
        let ranks = assign_ranks(&couplings, &partition, 4);
        let count_cut_edges = |cell: usize| {
            couplings.graph.get_edges(cell).iter().filter(|edge| ranks[edge.target as usize] > ranks[cell]).count()
        };
        assert!((32..=40).contains(&(0..256).map(count_cut_edges).sum::<usize>()));
    }
}
