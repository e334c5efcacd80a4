//! Multilevel k-way partitioning into subdomains of similar size, with a small weighted edge cut.
//!
//! The graph is coarsened, partitioned by recursive bisection, and refined greedily on each level.

use std::collections::BinaryHeap;

use super::CouplingGraph;
use super::aggregation::partition_by_aggregation;
use super::bisection::bisect_recursively;
use super::coarsening::coarsen_graph;
use super::graph::{Graph, WeightedEdge};
use super::refinement::Level;
use crate::runtime::PoolVec;
use crate::runtime::grouping::Groups;
use crate::runtime::parallel::{ELEMENTS_PER_TASK, invert_permutation, map_elements, map_indices};

/// Added to every edge weight, so that of two weak cuts the one with fewer edges is preferred.
const EDGE_BIAS: f32 = 0.01;
/// Lower bounds on the vertex count of the graph that is bisected: in total, and per subdomain.
const MIN_COARSE_VERTICES: usize = 8192;
const MIN_COARSE_VERTICES_PER_SUBDOMAIN: usize = 8;
/// Subdomains of fewer cells are not worth a bisection each; they come from halving cell lists.
const MIN_BISECTED_SIZE: usize = 6;
const REFINEMENT_PASS_COUNT: usize = 2;
/// A larger subdomain count makes recursive bisection expensive, and its imbalances unimportant.
const MAX_FEW_SUBDOMAINS: usize = 128;
/// Larger subdomains are a CPU's, whose overlap follows every edge and so grows with the cut.
const MAX_AGGREGATED_SIZE: usize = 1000;

/// The subdomain of each cell. Subdomains are ordered, and none is empty.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Partition {
    cell_to_subdomain: PoolVec<u32>,
    subdomain_count: usize,
}

impl Partition {
    /// Partitions into consecutive ranges. Panics unless `subdomain_count` is in `1..=cell_count`.
    pub fn from_ranges(cell_count: usize, subdomain_count: usize) -> Self {
        assert!((1..=cell_count).contains(&subdomain_count));
        let find_subdomain = |cell: u64| (cell * subdomain_count as u64 / cell_count as u64) as u32;
        Self::from_assignment((0..cell_count as u64).map(find_subdomain).collect(), subdomain_count)
    }

    /// Partitions across weak couplings. `subdomain_count` must be between 1 and the cell count.
    pub fn from_couplings(couplings: &CouplingGraph, subdomain_count: usize) -> Self {
        let cell_count = couplings.cell_count();
        let bisected_count = subdomain_count.min(cell_count / MIN_BISECTED_SIZE);
        if bisected_count <= 1 || subdomain_count == cell_count {
            return Self::from_ranges(cell_count, subdomain_count);
        }
        // With few subdomains the largest determines the solve time; with many, imbalances average out.
        let imbalance = if subdomain_count <= MAX_FEW_SUBDOMAINS { 0.02 } else { 0.1 };
        let max_size = (cell_count as f64 / bisected_count as f64 * (1.0 + imbalance)).ceil() as u32;
        let constraints = Constraints { subdomain_count: bisected_count, imbalance, max_size };
        let weights = &map_indices(cell_count, ELEMENTS_PER_TASK, |_| 1);
        let finest = Level { graph: &couplings.graph, weights, edge_bias: EDGE_BIAS };
        let Assignment { owners, sizes } = constraints.compute_partition(finest);
        let mut partition = Self::from_assignment(owners, subdomain_count);
        if bisected_count < subdomain_count || sizes.contains(&0) {
            partition.fill_empty_subdomains();
        }
        partition.sort_by_mean_cell_index()
    }

    /// As [`Self::from_couplings`], for a preconditioner with a coarse stage, which tolerates a larger cut. Many small
    /// subdomains are then found by aggregation alone.
    pub fn for_second_stage(couplings: &CouplingGraph, subdomain_count: usize) -> Self {
        let is_small = (1..=MAX_AGGREGATED_SIZE).contains(&(couplings.cell_count() / subdomain_count));
        if subdomain_count <= MAX_FEW_SUBDOMAINS || !is_small {
            return Self::from_couplings(couplings, subdomain_count);
        }
        Self::from_assignment(partition_by_aggregation(&couplings.graph, EDGE_BIAS, subdomain_count), subdomain_count)
    }

    /// Wraps the subdomain index of each cell. Every index below `subdomain_count` must occur.
    pub(crate) fn from_assignment(cell_to_subdomain: PoolVec<u32>, subdomain_count: usize) -> Self {
        Self { cell_to_subdomain, subdomain_count }
    }

    /// The number of subdomains.
    pub fn subdomain_count(&self) -> usize {
        self.subdomain_count
    }

    /// The subdomain that owns each cell.
    pub fn cell_to_subdomain(&self) -> &[u32] {
        &self.cell_to_subdomain
    }

    /// Returns the cells of each subdomain, ascending.
    pub fn group_cells(&self) -> Vec<Vec<u32>> {
        let groups = self.sort_cells();
        (0..self.subdomain_count).map(|subdomain| groups.get_group(subdomain).to_vec()).collect()
    }

    /// As [`Self::group_cells`], in one array.
    pub(crate) fn sort_cells(&self) -> Groups {
        Groups::from_keys(&self.cell_to_subdomain, self.subdomain_count)
    }

    /// Gives each empty subdomain half of the largest one.
    fn fill_empty_subdomains(&mut self) {
        let mut cell_lists = self.group_cells();
        let empty: Vec<usize> = (0..cell_lists.len()).filter(|&index| cell_lists[index].is_empty()).collect();
        let mut by_size: BinaryHeap<(usize, usize)> = cell_lists.iter().map(Vec::len).zip(0..).collect();
        for subdomain in empty {
            let (size, largest) = by_size.pop().expect("there are more cells than subdomains");
            cell_lists[subdomain] = cell_lists[largest].split_off(size / 2);
            cell_lists[subdomain].iter().for_each(|&cell| self.cell_to_subdomain[cell as usize] = subdomain as u32);
            by_size.extend([(size / 2, largest), (size - size / 2, subdomain)]);
        }
    }

    /// Renumbers the subdomains so that their order approximates the natural order of global ILU(0).
    fn sort_by_mean_cell_index(self) -> Self {
        let groups = self.sort_cells();
        let compute_mean = |subdomain: usize| {
            let cells = groups.get_group(subdomain);
            cells.iter().copied().map(u64::from).sum::<u64>() / cells.len() as u64
        };
        let task_length = (4 * ELEMENTS_PER_TASK * self.subdomain_count).div_ceil(groups.items.len());
        let means = map_indices(self.subdomain_count, task_length, compute_mean);
        let mut new_to_old: Vec<u32> = (0..self.subdomain_count as u32).collect();
        new_to_old.sort_by_key(|&subdomain| means[subdomain as usize]);
        let old_to_new = invert_permutation(&new_to_old);
        Self { cell_to_subdomain: map_elements(&self.cell_to_subdomain, |old| old_to_new[old as usize]), ..self }
    }
}

#[derive(Clone, Copy)]
struct Constraints {
    subdomain_count: usize,
    /// Allowed relative excess of a subdomain's size over the mean.
    imbalance: f64,
    /// Refinement grows no subdomain beyond this cell count.
    max_size: u32,
}

struct Assignment {
    /// The subdomain of each vertex.
    owners: PoolVec<u32>,
    /// The cell count of each subdomain.
    sizes: Vec<u32>,
}

impl Constraints {
    fn compute_partition(self, level: Level) -> Assignment {
        let mut assignment =
            self.partition_coarser_level(level).unwrap_or_else(|| self.compute_initial_partition(level));
        for _ in 0..REFINEMENT_PASS_COUNT {
            level.refine_partition(&mut assignment.owners, &mut assignment.sizes, self.max_size);
        }
        assignment
    }

    /// Projects the next level's partition onto `level`. `None` if `level` is small enough or coarsening stalls.
    fn partition_coarser_level(self, level: Level) -> Option<Assignment> {
        let Constraints { subdomain_count, max_size, .. } = self;
        let target_count = MIN_COARSE_VERTICES.max(MIN_COARSE_VERTICES_PER_SUBDOMAIN * subdomain_count);
        if level.weights.len() <= target_count * 3 / 2 {
            return None;
        }
        let max_weight = (2 * max_size as usize * subdomain_count).div_ceil(target_count) as u32;
        let coarse = coarsen_graph(level.graph, level.weights, max_weight, level.edge_bias);
        if coarse.weights.len() > level.weights.len() / 10 * 9 {
            return None;
        }
        let Assignment { owners, sizes } = self.compute_partition(coarse.as_level());
        Some(Assignment { owners: map_elements(&coarse.fine_to_coarse, |coarse| owners[coarse as usize]), sizes })
    }

    fn compute_initial_partition(self, level: Level) -> Assignment {
        let Constraints { subdomain_count, imbalance, .. } = self;
        let add_bias = |edge: &WeightedEdge| WeightedEdge { weight: edge.weight + level.edge_bias, ..*edge };
        let graph =
            Graph::from_rows(level.weights.len(), |v, row| row.extend(level.graph.get_edges(v).iter().map(add_bias)));
        // The imbalances of the recursion levels add up; most of the allowance is left to k-way refinement.
        let depth = (subdomain_count as f64).log2().ceil();
        let owners = bisect_recursively(&graph, level.weights, subdomain_count, imbalance / (4.0 * depth));
        let mut sizes = vec![0; subdomain_count];
        owners.iter().zip(level.weights).for_each(|(&owner, &weight)| sizes[owner as usize] += weight);
        Assignment { owners: owners.into_iter().collect(), sizes }
    }
}
