//! The subdomains' block ILU(0) on the device, and the launches of `cl/triangular_solve.cl`.

use std::sync::Arc;

use super::concatenation::Segments;
use super::context::{KernelContext, Launch};
use super::ilu_factorization::{FactorBuffers, bind_factorization};
use super::pressure::PressureSolver;
use super::subdomain_header::{SubdomainSegments, build_headers};
use super::vectors::{UpdateVariant, Vectors};
use crate::backend::Operation;
use crate::backend::layout::{BLOCKS_PER_TASK, BlockIluLayout};
use crate::error::Error;
use crate::preconditioner::Region;
use crate::runtime::opencl::arena::{BufferArena, Contents};
use crate::runtime::opencl::queue::{Argument, Buffer, Grid, arguments};

pub struct BlockIlu {
    layout: Arc<BlockIluLayout>,
    arena: BufferArena,
    /// In the order of `FactorOffsets` in `cl/triangular_solve.cl`.
    sub_buffers: [Buffer; 5],
    /// The work vectors of all subdomains, unless each fits local memory.
    global_work: Option<Buffer>,
    /// The overlap row of each term that is added to a target.
    term_rows: Buffer,
    /// By [`Region`].
    regions: [RegionBuffers; 2],
    pub factor_launches: Vec<Launch>,
}

/// A region's subdomain headers, and the cells that it adds overlap terms to.
struct RegionBuffers {
    headers: Buffer,
    overlap_targets: Buffer,
    target_offsets: Buffer,
}

impl BlockIlu {
    pub fn new(
        context: &mut KernelContext,
        ilu: &Arc<BlockIluLayout>,
        input_matrix: &Buffer,
        singular_row: &Buffer,
    ) -> Result<Self, Error> {
        let KernelContext { queue, layout, config, precision, options } = context;
        let block_entries = layout.block_size.pow(2);
        let task_bytes = (BLOCKS_PER_TASK * block_entries * precision.factor_bytes).next_multiple_of(8);
        let (segments, subdomains) = (SubdomainSegments::new(ilu), &ilu.subdomains);
        let overlaps = Segments::from_lengths(subdomains.iter().map(|subdomain| subdomain.overlap_rows.len()));
        let task_count = segments.tasks.total_length();
        let sizes = [
            4 * overlaps.total_length(),
            config.count_record_bytes(segments.rows.total_length(), block_entries * precision.matrix_bytes),
            task_count * (1 + BLOCKS_PER_TASK) * options.index_bytes,
            task_count * options.index_bytes,
            config.count_record_bytes(task_count, task_bytes),
        ];
        let (arena, sub_buffers) = BufferArena::new(queue, sizes.map(Contents::Zeros))?;
        let [overlap_rows, pivots, slots, steps, factors] = &sub_buffers;
        overlaps.write_elements(queue, overlap_rows, |index, row| subdomains[index].overlap_rows[row])?;
        let get_slots = |index: usize, task: usize| subdomains[index].tasks.slots[task];
        let get_step = |index: usize, task: usize| subdomains[index].tasks.steps[task];
        if options.index_bytes == 2 {
            segments
                .tasks
                .write_elements(queue, slots, |index, task| get_slots(index, task).map(|slot| slot as u16))?;
            segments.tasks.write_elements(queue, steps, |index, task| get_step(index, task) as u16)?;
        } else {
            segments.tasks.write_elements(queue, slots, get_slots)?;
            segments.tasks.write_elements(queue, steps, get_step)?;
        }
        let buffers = FactorBuffers { input_matrix, pivots, slots, factors, singular_row };
        let work_bytes = ilu.decomposition.count_rows() * 8 * layout.block_size;
        let mut upload_region = |region| {
            let [subdomains, targets] = layout.get_region_ranges(ilu, region);
            let target_offsets = ilu.overlap_sums.term_offsets.get(targets.start..=targets.end).unwrap_or_default();
            Ok::<_, Error>(RegionBuffers {
                headers: queue.upload_slice(
                    &build_headers(ilu, &segments, subdomains)
                        .into_iter()
                        .map(|(_, header)| header)
                        .collect::<Vec<_>>(),
                )?,
                target_offsets: queue.upload_slice(target_offsets)?,
                overlap_targets: queue.upload_slice(&ilu.overlap_sums.overlap_targets[targets])?,
            })
        };
        Ok(Self {
            regions: [upload_region(Region::Border)?, upload_region(Region::Interior)?],
            global_work: (!options.has_local_work).then(|| queue.allocate_zeroed(work_bytes)).transpose()?,
            term_rows: queue.upload_slice(&ilu.overlap_sums.term_indices)?,
            factor_launches: bind_factorization(context, ilu, &segments, buffers)?,
            layout: Arc::clone(ilu),
            arena,
            sub_buffers,
        })
    }

    /// The triangular solves of a region, if it has any subdomains. After a `pressure` stage they take its remainder
    /// as their right-hand side, and add its solution.
    pub fn bind_solves(
        &self,
        context: &KernelContext,
        vectors: &Vectors,
        variant: UpdateVariant,
        region: Region,
        pressure: Option<&PressureSolver>,
    ) -> Result<Option<Launch>, Error> {
        let [subdomains, _] = context.layout.get_region_ranges(&self.layout, region);
        if subdomains.is_empty() {
            return Ok(None);
        }
        let operation = if pressure.is_some() { Operation::Sweeps } else { variant.to_operation() };
        let local_work = Argument::Local(self.layout.find_max_row_count() * 8 * context.layout.block_size);
        let mut arguments = vectors.get_update_arguments(variant);
        arguments.extend(arguments![self.layout.has_overlap_sums(), &self.regions[region as usize].headers]);
        arguments.extend(self.arena.get_arguments(&self.sub_buffers.each_ref()));
        arguments.push(self.global_work.as_ref().map_or(local_work, Argument::Global));
        arguments.extend(pressure.into_iter().flat_map(PressureSolver::get_solution_arguments));
        let grid = Grid { group_count: subdomains.len(), group_size: context.config.subdomain_group_size };
        context.queue.bind_kernel("solve_subdomains", operation, grid, &arguments).map(Some)
    }

    /// The sum of the overlap terms into a region's cells, if it has any targets.
    pub fn bind_overlap_sum(
        &self,
        context: &KernelContext,
        vectors: &Vectors,
        variant: UpdateVariant,
        region: Region,
    ) -> Result<Option<Launch>, Error> {
        let target_count = context.layout.get_region_ranges(&self.layout, region)[1].len();
        let RegionBuffers { overlap_targets, target_offsets, .. } = &self.regions[region as usize];
        let terms = arguments![target_count, overlap_targets, target_offsets, &self.term_rows];
        let arguments = [&vectors.get_update_arguments(variant)[..], &terms].concat();
        let grid = context.config.choose_grid(target_count * context.layout.block_size);
        (target_count > 0)
            .then(|| context.queue.bind_kernel("add_overlap", Operation::Overlap, grid, &arguments))
            .transpose()
    }
}
