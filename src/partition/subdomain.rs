//! One subdomain: its rows in elimination order, and the edges between them.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};
use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, VariantNames};

use crate::error::Error;
use crate::matrix::Pattern;
use crate::runtime::ArenaVec;

/// Keeps the factorisation cost linear in the entry count. A clique of `n` cells takes `n / 3` updates per edge.
const MAX_UPDATES_PER_EDGE: usize = 400;

/// Which subdomains contribute overlap cells, and how overlap results are combined.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SchwarzVariant {
    /// Earlier subdomains only. The overlap is zeroed between the triangular solves, and its results are added.
    KaporinKonshin,
    /// Restricted additive Schwarz: all other subdomains. Overlap results are discarded.
    Restricted,
}

/// The order in which a subdomain's rows are processed. Both give the same factors.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Hash,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    Display,
    EnumString,
    VariantNames,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Schedule {
    /// Level scheduling: the rows of one dependency level are processed in parallel.
    #[default]
    Levels,
    /// Sequential: each row is its own level.
    Rows,
}

/// The coupling between a row and an earlier row of its subdomain.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Edge {
    /// The earlier row.
    pub earlier_row: u32,
    /// The matrix's block index of (row, earlier row), or [`ABSENT`](super::ABSENT).
    pub lower_block: u32,
    /// The matrix's block index of (earlier row, row), or [`ABSENT`](super::ABSENT).
    pub upper_block: u32,
}

/// An edge in the adjacency list of its earlier row.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct OutEdge {
    /// The later row.
    pub later_row: u32,
    /// The index into the subdomain's edges.
    pub edge_index: u32,
}

/// The pattern of one subdomain's submatrix `V^T A V`, overlap included.
#[derive(Debug)]
pub struct Subdomain {
    pub(super) index: u32,
    pub(super) cells: ArenaVec<u32>,
    pub(super) diagonal_indices: ArenaVec<u32>,
    pub(super) edge_offsets: ArenaVec<u32>,
    pub(super) edges: ArenaVec<Edge>,
    pub(super) out_edge_offsets: ArenaVec<u32>,
    pub(super) out_edges: ArenaVec<OutEdge>,
    pub(super) level_offsets: ArenaVec<u32>,
}

impl Subdomain {
    /// Fails if block ILU(0) would take more than [`MAX_UPDATES_PER_EDGE`] updates per edge on average.
    pub(super) fn check_factorization_cost(&self) -> Result<(), Error> {
        // Edge (i, j) is updated once for each row k < j that is adjacent to both i and j.
        let estimate_updates = |row: usize| -> usize {
            let edges = self.edges[self.get_edge_range(row)].iter().enumerate();
            edges.map(|(offset, edge)| offset.min(self.get_edge_range(edge.earlier_row as usize).len())).sum()
        };
        let max_row_length = self.edge_offsets.array_windows().fold(0, |max, [start, end]| max.max(end - start));
        if max_row_length as usize <= MAX_UPDATES_PER_EDGE
            || (0..self.row_count()).map(estimate_updates).sum::<usize>() <= MAX_UPDATES_PER_EDGE * self.edges.len()
        {
            return Ok(());
        }
        let row = (0..self.row_count()).max_by_key(|&row| estimate_updates(row)).expect("a subdomain is not empty");
        let neighbour_count = self.get_edge_range(row).len() + self.get_out_edges(row).len();
        Err(Error::Invalid(format!(
            "cell {} is coupled to {neighbour_count} cells in a dense clique, on which ILU(0) takes cubic time (the \
             limit is about {} cells per subdomain). If they are a well's perforations, keep that well out of the \
             matrix; otherwise use more subdomains (--parts) or the preconditioner ainv",
            self.cells[row] + 1,
            3 * MAX_UPDATES_PER_EDGE
        )))
    }

    /// Maps the cell and block indices to `pattern`, a submatrix that contains all of this subdomain's cells.
    pub(super) fn renumber_cells(&mut self, old_to_new: &[u32], pattern: &Pattern) {
        self.cells.iter_mut().for_each(|cell| *cell = old_to_new[*cell as usize]);
        for row in 0..self.row_count() {
            self.diagonal_indices[row] = pattern.find_diagonal(self.cells[row] as usize) as u32;
            for edge_index in self.get_edge_range(row) {
                let edge = &mut self.edges[edge_index];
                let (later_cell, earlier_cell) = (self.cells[row], self.cells[edge.earlier_row as usize]);
                edge.lower_block = pattern.find_block_index(later_cell, earlier_cell);
                edge.upper_block = pattern.find_block_index(earlier_cell, later_cell);
            }
        }
    }

    /// Its index in the global partition.
    pub fn global_index(&self) -> u32 {
        self.index
    }

    /// The number of rows, overlap included.
    pub fn row_count(&self) -> usize {
        self.cells.len()
    }

    /// The cell of each row.
    pub fn cell_indices(&self) -> &[u32] {
        &self.cells
    }

    /// The matrix's block index of each row's diagonal block.
    pub fn diagonal_indices(&self) -> &[u32] {
        &self.diagonal_indices
    }

    /// All edges, sorted by later row and then by earlier row.
    pub fn edges(&self) -> &[Edge] {
        &self.edges
    }

    /// The indices of the edges from `row` to earlier rows.
    #[inline]
    pub fn get_edge_range(&self, row: usize) -> Range<usize> {
        self.edge_offsets[row] as usize..self.edge_offsets[row + 1] as usize
    }

    /// The CSR row offsets of the edges.
    pub fn edge_offsets(&self) -> &[u32] {
        &self.edge_offsets
    }

    /// All edges, sorted by earlier row.
    pub fn out_edges(&self) -> &[OutEdge] {
        &self.out_edges
    }

    /// The CSR row offsets of the out-edges.
    pub fn out_edge_offsets(&self) -> &[u32] {
        &self.out_edge_offsets
    }

    /// The edges from `row` to later rows.
    pub fn get_out_edges(&self, row: usize) -> &[OutEdge] {
        &self.out_edges[self.out_edge_offsets[row] as usize..self.out_edge_offsets[row + 1] as usize]
    }

    /// The number of dependency levels.
    pub fn level_count(&self) -> usize {
        self.level_offsets.len() - 1
    }

    /// The first row of each level, followed by the row count.
    pub fn level_offsets(&self) -> &[u32] {
        &self.level_offsets
    }
}
