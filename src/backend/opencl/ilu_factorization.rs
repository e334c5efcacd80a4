//! The index arrays and the launches of `cl/ilu_factor.cl`.

use bytemuck::{Pod, Zeroable};
use rayon::prelude::*;

use super::concatenation::Segments;
use super::context::{KernelContext, Launch};
use super::subdomain_header::{SubdomainHeader, SubdomainSegments, build_headers};
use crate::backend::Operation;
use crate::backend::layout::{BlockIluLayout, IluPlan};
use crate::error::Error;
use crate::partition::{ABSENT, Edge, Subdomain};
use crate::runtime::opencl::queue::{Buffer, Grid, arguments};

/// An edge that the factorisation updates. Its indices are local to its subdomain.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct TriangleEdge {
    edge: Edge,
    triangle_index: u32,
    first_run: u32,
    end_run: u32,
}

/// A subdomain's triangle edges, by the level of their earlier row.
struct TriangleSchedule {
    edges: Vec<TriangleEdge>,
    level_offsets: Vec<u32>,
}

impl TriangleSchedule {
    fn new(subdomain: &Subdomain, plan: &IluPlan) -> Self {
        let describe_edge = |(&edge, index): (&Edge, usize)| {
            let triangle_index = Some(plan.edges[index].triangle_index).filter(|&index| index != ABSENT)?;
            let runs = plan.get_run_range(triangle_index as usize);
            Some(TriangleEdge { edge, triangle_index, first_run: runs.start as u32, end_run: runs.end as u32 })
        };
        let mut edges: Vec<_> = subdomain.edges().iter().zip(0..).filter_map(describe_edge).collect();
        edges.sort_by_key(|triangle| triangle.edge.earlier_row);
        let count_earlier = |&row: &u32| edges.partition_point(|triangle| triangle.edge.earlier_row < row) as u32;
        Self { level_offsets: subdomain.level_offsets().iter().map(count_earlier).collect(), edges }
    }
}

/// The buffers that the factorisation shares with others.
pub struct FactorBuffers<'a> {
    pub input_matrix: &'a Buffer,
    pub pivots: &'a Buffer,
    pub slots: &'a Buffer,
    pub factors: &'a Buffer,
    pub singular_row: &'a Buffer,
}

pub fn bind_factorization(
    context: &mut KernelContext,
    ilu: &BlockIluLayout,
    segments: &SubdomainSegments,
    FactorBuffers { input_matrix, pivots, slots, factors, singular_row }: FactorBuffers,
) -> Result<Vec<Launch>, Error> {
    let KernelContext { queue, layout, config, .. } = context;
    let (subdomains, block_count) = (&ilu.decomposition.subdomains, layout.block_count);
    if block_count + 2 * ilu.find_max_scratch_edge_count() >= ABSENT as usize {
        return Err(Error::invalid_setting("the block count", "below 2^32 with a subdomain's factors", block_count));
    }
    // The sources of an edge's L and U.
    let find_sources = |subdomain: usize, index: usize| {
        let (edge, triangle_index) =
            (subdomains[subdomain].edges()[index], ilu.plans[subdomain].edges[index].triangle_index);
        match triangle_index {
            ABSENT => [edge.lower_block, edge.upper_block],
            _ => [0, 1].map(|side| block_count as u32 + 2 * triangle_index + side),
        }
    };
    let schedules: Vec<_> =
        subdomains.par_iter().zip(&ilu.plans).map(|(subdomain, plan)| TriangleSchedule::new(subdomain, plan)).collect();
    let edge_segments = Segments::from_lengths(subdomains.iter().map(|subdomain| subdomain.edges().len()));
    // Each subdomain's last edge offset equals the next one's first.
    let offset_counts =
        subdomains.iter().enumerate().map(|(index, subdomain)| subdomain.row_count() + usize::from(index == 0));
    let edge_offsets = Segments::from_lengths(offset_counts).upload_elements(queue, |subdomain, index| {
        edge_segments.get_offset(subdomain) as u32
            + subdomains[subdomain].edge_offsets()[index + usize::from(subdomain > 0)]
    })?;
    let edges = edge_segments.upload_elements(queue, |subdomain, index| {
        let [lower, upper] = find_sources(subdomain, index);
        [subdomains[subdomain].edges()[index].earlier_row, lower, upper]
    })?;
    let levels = segments.levels.upload_elements(queue, |subdomain, level| {
        [
            segments.rows.get_offset(subdomain) as u32 + subdomains[subdomain].level_offsets()[level],
            segments.triangle_edges.get_offset(subdomain) as u32 + schedules[subdomain].level_offsets[level],
        ]
    })?;
    let task_sources = segments.tasks.upload_elements(queue, |subdomain, task| {
        let tasks = &ilu.subdomains[subdomain].tasks;
        let side = usize::from(task >= tasks.forward_task_count);
        tasks.edge_indices[task]
            .map(|edge| if edge == ABSENT { ABSENT } else { find_sources(subdomain, edge as usize)[side] })
    })?;
    let diagonal_indices =
        segments.rows.upload_elements(queue, |index, row| subdomains[index].diagonal_indices()[row])?;
    let row_to_slot = segments.rows.upload_elements(queue, |index, row| ilu.subdomains[index].row_to_slot[row])?;
    let triangle_edges = segments.triangle_edges.upload_elements(queue, |index, edge| schedules[index].edges[edge])?;
    let runs = segments.runs.upload_elements(queue, |index, run| ilu.plans[index].runs()[run])?;
    let scratch_blocks = ilu.count_launch_scratch_blocks(block_count);
    let scratch = queue.allocate_zeroed(scratch_blocks * 8 * layout.block_size.pow(2))?;

    let pattern = arguments![
        &levels,
        &diagonal_indices,
        &row_to_slot,
        &edge_offsets,
        &edges,
        &triangle_edges,
        &runs,
        singular_row
    ];
    let mut launches = Vec::new();
    for batch in share_scratch(ilu, segments, scratch_blocks) {
        let headers = queue.upload_slice(&batch)?;
        let bind_kernel = |name, group_size, trailing: &[_]| {
            let arguments = [&arguments![block_count, &headers, input_matrix, &scratch, pivots][..], trailing].concat();
            queue.bind_kernel(name, Operation::Factor, Grid { group_count: batch.len(), group_size }, &arguments)
        };
        launches.push(bind_kernel("factor_subdomains", config.subdomain_group_size, &pattern)?);
        launches.push(bind_kernel("store_factors", config.group_size, &arguments![slots, &task_sources, factors])?);
    }
    Ok(launches)
}

/// Splits the subdomains into batches whose scratch fits `scratch_blocks`.
fn share_scratch(
    ilu: &BlockIluLayout,
    segments: &SubdomainSegments,
    scratch_blocks: usize,
) -> Vec<Vec<SubdomainHeader>> {
    let (mut batches, mut end_block) = (Vec::new(), usize::MAX / 2);
    for (index, mut header) in build_headers(ilu, segments, 0..ilu.subdomains.len()) {
        if end_block + ilu.count_scratch_blocks(index) > scratch_blocks {
            batches.push(Vec::new());
            end_block = 0;
        }
        header.first_scratch_block = end_block as u32;
        end_block += ilu.count_scratch_blocks(index);
        batches.last_mut().expect("the first subdomain starts a batch").push(header);
    }
    batches
}
