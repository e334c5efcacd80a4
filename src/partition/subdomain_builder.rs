//! Extracts a subdomain's edges from the pattern, and sorts its rows by dependency level.

use std::hint::select_unpredictable;

use super::overlap::{Overlap, SortedCells, SubdomainCells};
use super::{ABSENT, CouplingGraph, Edge, OutEdge, Schedule, Subdomain};
use crate::matrix::Pattern;
use crate::runtime::cpu::prefetch::Prefetch;
use crate::runtime::grouping::sort_by_counting;
use crate::runtime::{Arena, PoolVec};

/// The inputs that all subdomains share.
#[derive(Clone, Copy)]
pub(super) struct SubdomainInputs<'a> {
    pub pattern: &'a Pattern,
    pub couplings: &'a CouplingGraph,
    pub overlap: Overlap,
    pub schedule: Schedule,
}

/// An edge between local indices, and later between rows.
#[derive(Clone, Copy, Default)]
struct UnsortedEdge {
    later: u32,
    earlier: u32,
    lower_block: u32,
}

/// One task's arena and scratch arrays.
pub(super) struct SubdomainBuilder<'a> {
    inputs: SubdomainInputs<'a>,
    cells: SubdomainCells<'a>,
    arena: Arena,
    /// By local index: one more than the row's level, or 0 before its turn in the elimination order.
    depths: PoolVec<u32>,
    local_to_row: PoolVec<u32>,
    /// In elimination order.
    diagonal_indices: PoolVec<u32>,
    edges: PoolVec<UnsortedEdge>,
    edges_by_earlier_row: PoolVec<UnsortedEdge>,
}

impl<'a> SubdomainBuilder<'a> {
    pub fn new(inputs: SubdomainInputs<'a>, sorted_cells: &'a SortedCells) -> Self {
        let (arena, depths, local_to_row, diagonal_indices, edges, edges_by_earlier_row) = Default::default();
        let cells = SubdomainCells::new(sorted_cells);
        Self { inputs, cells, arena, depths, local_to_row, diagonal_indices, edges, edges_by_earlier_row }
    }

    pub fn build_subdomain(&mut self, index: usize) -> Subdomain {
        self.cells.select_subdomain(index, &self.inputs.couplings.graph, self.inputs.overlap);
        self.find_edges();
        let Self { inputs, arena, depths, local_to_row, edges: unsorted_edges, edges_by_earlier_row, .. } = self;
        let (order, edge_count) = (&self.cells.elimination_order, unsorted_edges.len());

        let [mut cells, mut diagonal_indices] = [(); 2].map(|()| arena.fill_array(0, order.len()));
        let mut level_offsets = arena.fill_array(0, depths.iter().fold(0, |max, &depth| depth.max(max)) as usize + 1);
        local_to_row.resize(depths.len(), 0);
        let rows = order.iter().zip(&self.diagonal_indices).map(|row @ (&(_, local), _)| (depths[local as usize], row));
        sort_by_counting(rows, &mut level_offsets, |row, (&(cell, local), &diagonal_index)| {
            (cells[row], diagonal_indices[row], local_to_row[local as usize]) = (cell, diagonal_index, row as u32);
        });

        // Two stable sorts of the flat list are faster than a sort of each row, whose length is unpredictable.
        for edge in unsorted_edges.iter_mut() {
            (edge.later, edge.earlier) = (local_to_row[edge.later as usize], local_to_row[edge.earlier as usize]);
        }
        let [mut edge_offsets, mut out_edge_offsets] = [(); 2].map(|()| arena.fill_array(0, order.len() + 1));
        edges_by_earlier_row.resize(edge_count, UnsortedEdge::default());
        let keyed_edges = unsorted_edges.iter().map(|&edge| (edge.earlier, edge));
        sort_by_counting(keyed_edges, &mut out_edge_offsets[1..], |index, edge| edges_by_earlier_row[index] = edge);
        let mut edges = arena.fill_array(Edge::default(), edge_count);
        let mut out_edges = arena.fill_array(OutEdge::default(), edge_count);
        let keyed_edges = edges_by_earlier_row.iter().enumerate().map(|item @ (_, edge)| (edge.later, item));
        sort_by_counting(keyed_edges, &mut edge_offsets[1..], |index, (out_index, edge)| {
            let upper_block = match edge.lower_block {
                ABSENT => inputs.pattern.find_block_index(cells[edge.earlier as usize], cells[edge.later as usize]),
                block => inputs.couplings.transposed_blocks[block as usize],
            };
            edges[index] = Edge { earlier_row: edge.earlier, lower_block: edge.lower_block, upper_block };
            out_edges[out_index] = OutEdge { later_row: edge.later, edge_index: index as u32 };
        });
        let index = index as u32;
        Subdomain { index, cells, diagonal_indices, edge_offsets, edges, out_edge_offsets, out_edges, level_offsets }
    }

    /// Finds each row's level, diagonal block and edges to earlier rows.
    fn find_edges(&mut self) {
        let Self { inputs: SubdomainInputs { pattern, couplings, schedule, .. }, cells, depths, edges, .. } = self;
        let order = &cells.elimination_order;
        for &(cell, _) in order {
            Prefetch::ENABLED.fetch_ends(pattern.row_columns(cell as usize));
            Prefetch::ENABLED.fetch_ends(&couplings.transposed_blocks[pattern.row_range(cell as usize)]);
        }
        edges.clear();
        depths.clear();
        depths.resize(cells.count_local_indices(), 0);
        self.diagonal_indices.clear();
        for (&(cell, later), position) in order.iter().zip(0..) {
            let (columns, neighbours) = (pattern.row_columns(cell as usize), couplings.graph.get_edges(cell as usize));
            // A row's level is one more than the maximum level of its earlier neighbours.
            let mut max_depth = select_unpredictable(*schedule == Schedule::Rows, position, 0);
            let mut create_edge = |neighbour: u32, lower_block: u32| {
                let earlier = cells.find_local_index(neighbour);
                max_depth = max_depth.max(depths[earlier]);
                (UnsortedEdge { later, earlier: earlier as u32, lower_block }, depths[earlier] > 0)
            };
            let mut search_edge = |neighbour: u32| create_edge(neighbour, pattern.find_block_index(cell, neighbour));
            if neighbours.len() > order.len() {
                // A dense row is in every subdomain's overlap, so the shorter of the two lists is scanned.
                let is_adjacent = |cell: &u32| neighbours.binary_search_by_key(cell, |edge| edge.target).is_ok();
                let adjacent_cells = order[..position as usize].iter().map(|&(cell, _)| cell).filter(is_adjacent);
                edges.extend(adjacent_cells.map(|neighbour| search_edge(neighbour).0));
            } else if neighbours.len() >= columns.len() {
                // Some neighbour's block in this row is not stored.
                edges.extend_where(neighbours.iter().map(|edge| search_edge(edge.target)));
            } else {
                let blocks = columns.iter().zip(pattern.row_range(cell as usize));
                edges.extend_where(blocks.map(|(&column, block)| create_edge(column, block as u32)));
            }
            depths[later as usize] = max_depth + 1;
            self.diagonal_indices.push(pattern.find_diagonal(cell as usize) as u32);
        }
    }
}
