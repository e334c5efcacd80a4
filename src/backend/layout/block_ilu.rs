//! The layout of block ILU(0): each subdomain's work vector, and the sums of the overlap rows' results.

use std::ops::Range;

use rayon::prelude::*;
use rustc_hash::FxHashSet;

use super::ilu_plan::{IluPlan, IluPlanner};
use super::permutation::RowPermutation;
use super::triangular_solve::{TaskList, TaskScheduler};
use crate::error::Error;
use crate::partition::{DomainDecomposition, SchwarzVariant};
use crate::runtime::parallel::{compute_offsets, fill_segments, filter_indices, map_elements, map_with_state};
use crate::runtime::{Arena, ArenaVec, PoolVec};

/// A subdomain's work vector has one slot for each owned row, in permuted order, and then one for each overlap row.
#[derive(Debug)]
pub struct SubdomainLayout {
    /// Permuted indices.
    pub owned_rows: Range<usize>,
    /// Permuted indices, ascending.
    pub overlap_rows: ArenaVec<u32>,
    /// The offset of its overlap rows among those of all subdomains.
    pub overlap_offset: usize,
    /// The work vector's slot for each row, in elimination order.
    pub row_to_slot: ArenaVec<u32>,
    pub tasks: TaskList,
}

impl SubdomainLayout {
    pub fn row_count(&self) -> usize {
        self.row_to_slot.len()
    }

    /// The offset of its owned and overlap rows among those of all subdomains.
    pub fn row_offset(&self) -> usize {
        self.owned_rows.start + self.overlap_offset
    }
}

/// For each row in some overlap, the results that are added to it. Their fixed order makes the sums reproducible.
#[derive(Debug, Default)]
pub struct OverlapSums {
    /// Permuted indices; halo cells come first.
    pub overlap_targets: PoolVec<u32>,
    /// The offset of each target's terms.
    pub term_offsets: PoolVec<u32>,
    /// Indices among the overlap rows of all subdomains.
    pub term_indices: PoolVec<u32>,
    pub halo_target_count: usize,
}

#[derive(Debug)]
pub struct BlockIluLayout {
    pub decomposition: DomainDecomposition,
    pub subdomains: Vec<SubdomainLayout>,
    pub overlap_sums: OverlapSums,
    /// By subdomain.
    pub plans: Vec<IluPlan>,
}

impl BlockIluLayout {
    /// `halo_cells` are the permuted indices of the cells that another rank also holds.
    pub fn new(decomposition: DomainDecomposition, permutation: &RowPermutation, halo_cells: &[u32]) -> Self {
        let get_owned_rows =
            |index: usize| permutation.subdomain_offsets[index]..permutation.subdomain_offsets[index + 1];
        let overlap_counts = (decomposition.subdomains.iter().enumerate())
            .map(|(index, subdomain)| subdomain.row_count() - get_owned_rows(index).len());
        let overlap_offsets = compute_offsets(overlap_counts);
        let build_layout = |(arena, scheduler, planner): &mut (Arena, TaskScheduler, IluPlanner), index: usize| {
            let (subdomain, owned_rows) = (&decomposition.subdomains[index], get_owned_rows(index));
            let rows = subdomain.cell_indices().iter().map(|&cell| permutation.old_to_new[cell as usize]);
            let mut row_to_slot = arena.collect_array(rows);
            let is_owned = |row: u32| (row as usize).wrapping_sub(owned_rows.start) < owned_rows.len();
            let mut overlap_rows = Vec::with_capacity_in(row_to_slot.len() - owned_rows.len(), arena.clone());
            overlap_rows.extend(row_to_slot.iter().copied().filter(|&row| !is_owned(row)));
            overlap_rows.sort_unstable();
            for row in row_to_slot.iter_mut() {
                *row = match is_owned(*row) {
                    true => *row - owned_rows.start as u32,
                    false => (owned_rows.len() + overlap_rows.partition_point(|other| other < row)) as u32,
                };
            }
            let tasks = scheduler.schedule_tasks(subdomain, &row_to_slot, decomposition.schedule, arena);
            let plan = planner.plan_factorization(subdomain, &tasks, arena);
            (
                SubdomainLayout {
                    owned_rows,
                    overlap_rows,
                    overlap_offset: overlap_offsets[index],
                    row_to_slot,
                    tasks,
                },
                plan,
            )
        };
        let (subdomains, plans): (Vec<_>, Vec<_>) =
            map_with_state(decomposition.subdomains.len(), Default::default, build_layout).into_iter().unzip();
        let overlap_sums = match decomposition.variant {
            SchwarzVariant::KaporinKonshin => OverlapSums::new(&subdomains, halo_cells),
            SchwarzVariant::Restricted => OverlapSums::default(),
        };
        Self { decomposition, subdomains, overlap_sums, plans }
    }

    /// Whether the overlap rows are zeroed between the two triangular solves, and their results are added to `z`.
    pub fn has_overlap_sums(&self) -> bool {
        !self.overlap_sums.overlap_targets.is_empty()
    }

    /// `row` is an index among the rows of all subdomains.
    pub fn create_singular_pivot_error(&self, row: usize) -> Error {
        let index = self.subdomains.partition_point(|subdomain| subdomain.row_offset() <= row) - 1;
        let subdomain = &self.decomposition.subdomains[index];
        let cell = subdomain.cell_indices()[row - self.subdomains[index].row_offset()];
        Error::SingularPivot { cell: cell as usize, part: subdomain.global_index() as usize }
    }

    pub fn find_max_row_count(&self) -> usize {
        self.subdomains.iter().map(SubdomainLayout::row_count).max().unwrap_or(0)
    }

    /// The most edges whose factors a subdomain keeps in double precision while it is factored.
    pub fn find_max_scratch_edge_count(&self) -> usize {
        self.plans.iter().map(IluPlan::count_triangle_edges).max().unwrap_or(0)
    }

    /// The blocks that OpenCL keeps in double precision while it factors one subdomain.
    pub fn count_scratch_blocks(&self, subdomain: usize) -> usize {
        self.subdomains[subdomain].row_count() + 2 * self.plans[subdomain].count_triangle_edges()
    }

    /// Those of the subdomains that it factors in one launch: all, unless that nears the matrix's `block_count`.
    pub fn count_launch_scratch_blocks(&self, block_count: usize) -> usize {
        let counts = (0..self.subdomains.len()).map(|subdomain| self.count_scratch_blocks(subdomain));
        counts.clone().sum::<usize>().min(block_count * 2 / 3).max(counts.max().unwrap_or(0))
    }

    pub fn count_plan_bytes(&self) -> usize {
        self.plans.iter().map(IluPlan::count_bytes).sum()
    }

    /// The offset of each subdomain's tasks among those of all subdomains, followed by the total.
    pub fn compute_task_offsets(&self) -> Vec<usize> {
        compute_offsets(self.subdomains.iter().map(|subdomain| subdomain.tasks.slots.len()))
    }
}

impl OverlapSums {
    fn new(subdomains: &[SubdomainLayout], halo_cells: &[u32]) -> Self {
        let halo_cells: FxHashSet<u32> = halo_cells.iter().copied().collect();
        // Pairs of a target and an index among the overlap rows.
        let total = subdomains.last().map(|last| last.overlap_offset + last.overlap_rows.len());
        let offsets: Vec<usize> = subdomains.iter().map(|subdomain| subdomain.overlap_offset).chain(total).collect();
        let mut terms = fill_segments(&offsets, |index, terms: &mut [(u32, u32)]| {
            let pairs = subdomains[index].overlap_rows.iter().copied().zip(offsets[index] as u32..);
            terms.iter_mut().zip(pairs).for_each(|(term, pair)| *term = pair);
        });
        terms.par_sort_unstable_by_key(|&(target, index)| u64::from(target) << 32 | u64::from(index));
        if !halo_cells.is_empty() {
            terms.sort_by_key(|(target, _)| !halo_cells.contains(target));
        }
        let is_boundary = |index: usize| index == 0 || index == terms.len() || terms[index].0 != terms[index - 1].0;
        let term_offsets = filter_indices(terms.len() + 1, is_boundary);
        let overlap_targets = map_elements(&term_offsets[..term_offsets.len() - 1], |first| terms[first as usize].0);
        Self {
            halo_target_count: overlap_targets.partition_point(|target| halo_cells.contains(target)),
            term_indices: map_elements(&terms, |(_, index)| index),
            overlap_targets,
            term_offsets,
        }
    }
}
