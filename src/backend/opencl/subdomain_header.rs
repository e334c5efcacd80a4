//! Where each subdomain lies in the device's arrays, as `cl/subdomain.cl` reads it.

use std::cmp::Reverse;
use std::ops::Range;

use bytemuck::{Pod, Zeroable};

use super::concatenation::Segments;
use crate::backend::layout::{BlockIluLayout, IluPlan};
use crate::partition::Subdomain;

/// `Subdomain` of `cl/subdomain.cl`. Its first row among all subdomains is `first_owned_row + first_overlap_row`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct SubdomainHeader {
    /// A permuted index.
    first_owned_row: u32,
    owned_count: u32,
    /// Includes the overlap rows.
    row_count: u32,
    /// An index into the overlap rows of all subdomains.
    first_overlap_row: u32,
    first_task: u32,
    first_backward_task: u32,
    end_task: u32,
    first_level: u32,
    end_level: u32,
    first_run: u32,
    /// Set only for the factorisation.
    pub first_scratch_block: u32,
}

/// The segment that each subdomain has in the arrays of each kind.
pub struct SubdomainSegments {
    pub rows: Segments,
    pub tasks: Segments,
    /// A subdomain's last entry holds the end of its last level.
    pub levels: Segments,
    pub triangle_edges: Segments,
    pub runs: Segments,
}

impl SubdomainSegments {
    pub fn new(ilu: &BlockIluLayout) -> Self {
        let subdomains = &ilu.decomposition.subdomains;
        Self {
            rows: Segments::from_lengths(subdomains.iter().map(Subdomain::row_count)),
            tasks: Segments::from_lengths(ilu.subdomains.iter().map(|subdomain| subdomain.tasks.slots.len())),
            levels: Segments::from_lengths(subdomains.iter().map(|subdomain| subdomain.level_offsets().len())),
            triangle_edges: Segments::from_lengths(ilu.plans.iter().map(IluPlan::count_triangle_edges)),
            runs: Segments::from_lengths(ilu.plans.iter().map(|plan| plan.runs().len())),
        }
    }
}

/// Each with its index, in launch order: subdomains with far more steps than the mean (wells) start first, so that none finishes last.
pub fn build_headers(
    ilu: &BlockIluLayout,
    segments: &SubdomainSegments,
    subdomains: Range<usize>,
) -> Vec<(usize, SubdomainHeader)> {
    let count_steps = |index: usize| ilu.subdomains[index].tasks.step_count() as usize;
    let mean_step_count = (0..ilu.subdomains.len()).map(count_steps).sum::<usize>() / ilu.subdomains.len();
    let mut order: Vec<usize> = subdomains.collect();
    order.sort_by_key(|&index| Reverse(count_steps(index).max(mean_step_count * 3 / 2)));
    let build_header = |index: usize| {
        let subdomain = &ilu.subdomains[index];
        SubdomainHeader {
            first_owned_row: subdomain.owned_rows.start as u32,
            owned_count: subdomain.owned_rows.len() as u32,
            row_count: subdomain.row_count() as u32,
            first_overlap_row: subdomain.overlap_offset as u32,
            first_task: segments.tasks.get_offset(index) as u32,
            first_backward_task: (segments.tasks.get_offset(index) + subdomain.tasks.forward_task_count) as u32,
            end_task: segments.tasks.get_offset(index + 1) as u32,
            first_level: segments.levels.get_offset(index) as u32,
            end_level: segments.levels.get_offset(index + 1) as u32 - 1,
            first_run: segments.runs.get_offset(index) as u32,
            first_scratch_block: 0,
        }
    };
    order.into_iter().map(|index| (index, build_header(index))).collect()
}
