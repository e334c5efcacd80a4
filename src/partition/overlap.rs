//! Finds the cells of one subdomain: those that it owns, and its overlap.

use std::ops::Range;

use super::graph::Graph;
use super::{Partition, SchwarzVariant};
use crate::runtime::PoolVec;
use crate::runtime::cpu::prefetch::Prefetch;
use crate::runtime::grouping::Groups;
use crate::runtime::parallel::invert_permutation;

/// The size of the overlap's Bloom filter.
const FILTER_BYTES_PER_CELL: usize = 32;

/// How far subdomains extend into their neighbours.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Overlap {
    /// Which subdomains contribute overlap cells.
    pub variant: SchwarzVariant,
    /// Maximum graph distance from a subdomain's owned cells.
    pub depth: usize,
    /// Minimum weight of the edges that the overlap follows.
    pub threshold: f64,
}

/// All cells, sorted by subdomain. A cell's position is its index in that order.
pub(super) struct SortedCells {
    groups: Groups,
    positions: PoolVec<u32>,
}

impl SortedCells {
    pub fn new(partition: &Partition) -> Self {
        let groups = partition.sort_cells();
        Self { positions: invert_permutation(&groups.items), groups }
    }
}

/// One subdomain's cells; a task reuses it for its next subdomain. Local indices number the owned cells, then one
/// placeholder for all cells outside the subdomain, then the overlap cells.
pub(super) struct SubdomainCells<'a> {
    sorted: &'a SortedCells,
    /// Positions, ascending.
    owned: Range<usize>,
    overlap: PoolVec<u32>,
    /// True at the low bits of each overlap cell's position, so that few other cells are searched for.
    overlap_filter: PoolVec<bool>,
    frontier: PoolVec<u32>,
    /// Each cell and its local index, in elimination order.
    pub elimination_order: PoolVec<(u32, u32)>,
}

impl<'a> SubdomainCells<'a> {
    pub fn new(sorted: &'a SortedCells) -> Self {
        let (overlap, overlap_filter, frontier, elimination_order) = Default::default();
        Self { sorted, owned: 0..0, overlap, overlap_filter, frontier, elimination_order }
    }

    pub fn select_subdomain(&mut self, index: usize, graph: &Graph, overlap: Overlap) {
        let cells = &self.sorted.groups.items;
        self.owned = self.sorted.groups.get_range(index);
        self.find_overlap(graph, overlap);
        let filter_length = (FILTER_BYTES_PER_CELL * self.overlap.len()).next_power_of_two();
        self.overlap_filter.clear();
        self.overlap_filter.resize(filter_length, false);
        self.overlap.iter().for_each(|&position| self.overlap_filter[position as usize & (filter_length - 1)] = true);

        self.elimination_order.clear();
        let overlap_cells = self.overlap.iter().map(|&position| cells[position as usize]);
        self.elimination_order.extend(overlap_cells.zip(self.owned.len() as u32 + 1..));
        self.elimination_order.extend(cells[self.owned.clone()].iter().copied().zip(0..));
        if overlap.variant == SchwarzVariant::Restricted {
            self.elimination_order.sort_unstable();
        }
    }

    /// A breadth-first search, which may pass through any subdomain.
    fn find_overlap(&mut self, graph: &Graph, Overlap { variant, depth, threshold }: Overlap) {
        let Self { sorted: SortedCells { groups, positions }, owned, overlap, frontier, .. } = self;
        overlap.clear();
        frontier.clear();
        frontier.extend(owned.start as u32..owned.end as u32);
        let is_eligible = |position: u32| variant == SchwarzVariant::Restricted || (position as usize) < owned.start;
        for remaining_depth in (0..depth).rev() {
            let visited_count = overlap.len();
            let adjacency_lists =
                frontier.iter().map(|&position| graph.get_edges(groups.items[position as usize] as usize));
            adjacency_lists.clone().for_each(|edges| Prefetch::ENABLED.fetch_ends(edges));
            for edges in adjacency_lists {
                overlap.extend_where(edges.iter().map(|edge| {
                    let position = positions[edge.target as usize];
                    let is_outside = (position as usize).wrapping_sub(owned.start) >= owned.len();
                    let is_useful = (remaining_depth > 0) | is_eligible(position);
                    (position, is_outside & is_useful & (f64::from(edge.weight) >= threshold))
                }));
            }
            frontier.clear();
            frontier.extend_from_slice(&overlap[visited_count..]);
            overlap.truncate(visited_count);
            frontier.sort_unstable();
            frontier.dedup();
            frontier.retain(|position| overlap.binary_search(position).is_err());
            if frontier.is_empty() {
                break;
            }
            overlap.extend_from_slice(frontier);
            overlap.sort_unstable();
        }
        overlap.retain(|&position| is_eligible(position));
    }

    /// The number of local indices.
    pub fn count_local_indices(&self) -> usize {
        self.elimination_order.len() + 1
    }

    #[inline(always)]
    pub fn find_local_index(&self, cell: u32) -> usize {
        let position = self.sorted.positions[cell as usize];
        let owned_index = (position as usize).wrapping_sub(self.owned.start).min(self.owned.len());
        if self.overlap_filter[position as usize & (self.overlap_filter.len() - 1)] {
            self.overlap.binary_search(&position).map_or(owned_index, |index| self.owned.len() + 1 + index)
        } else {
            owned_index
        }
    }
}
