//! The input matrix and its packed SpMV copy on the device, and the launches of `cl/pack.cl` and `cl/spmv.cl`.

use super::context::{KernelContext, Launch};
use super::vectors::{Vectors, count_dots};
use crate::backend::Operation;
use crate::error::Error;
use crate::krylov::Half;
use crate::matrix::Pattern;
use crate::runtime::opencl::arena::{BufferArena, Contents};
use crate::runtime::opencl::queue::{Argument, Buffer, Grid, arguments};

pub struct SpmvMatrix {
    /// The block CSR values, in double precision and the caller's order.
    pub input_matrix: Buffer,
    pub input_row_offsets: Buffer,
    pub new_to_old: Buffer,
    pub input_columns: Buffer,
    /// The input index of each block of the long rows' lanes.
    long_sources: Buffer,
    /// Holds the sub-buffers that follow.
    arena: BufferArena,
    lengths: Buffer,
    slice_offsets: Buffer,
    columns: Buffer,
    long_rows: Buffer,
    diagonals: Buffer,
    blocks: Buffer,
    pub grid: Grid,
}

impl SpmvMatrix {
    /// The index of `SpmvOffsets` among the arguments of the SpMV.
    pub const OFFSETS_ARGUMENT: usize = 1;
    /// The index of the first of `DECOUPLING_PARAMETERS` among the arguments of the packing.
    pub const DECOUPLING_ARGUMENT: usize = 14;

    pub fn new(context: &mut KernelContext, pattern: &Pattern) -> Result<Self, Error> {
        let KernelContext { queue, layout, config, precision, .. } = context;
        let (spmv_layout, block_entries) = (&layout.spmv, layout.block_size.pow(2));
        let mut grid = config.choose_grid(layout.owned_row_count());
        grid.group_count +=
            (spmv_layout.long_rows.len() * spmv_layout.shape.lanes_per_long_row).div_ceil(grid.group_size);
        let get_zero_records =
            |count| Contents::Zeros(config.count_record_bytes(count, block_entries * precision.matrix_bytes));
        let contents = [
            Contents::from_slice(&spmv_layout.long_rows),
            Contents::from_slice(&spmv_layout.lane_lengths),
            Contents::from_slice(&spmv_layout.slice_offsets),
            Contents::from_slice(&spmv_layout.column_indices),
            get_zero_records(layout.owned_row_count()),
            get_zero_records(spmv_layout.column_indices.len()),
        ];
        let (arena, [long_rows, lengths, slice_offsets, columns, diagonals, blocks]) =
            BufferArena::new(queue, contents)?;
        let slice_height = spmv_layout.shape.slice_height;
        let first_long_block =
            spmv_layout.slice_offsets[spmv_layout.first_long_lane / slice_height] as usize * slice_height;
        Ok(Self {
            long_sources: queue.upload_slice(&spmv_layout.source_indices[first_long_block..])?,
            input_matrix: queue.allocate_zeroed(8 * block_entries * layout.block_count)?,
            input_row_offsets: queue.upload_slice(pattern.row_offsets())?,
            new_to_old: queue.upload_slice(&layout.permutation.new_to_old)?,
            input_columns: queue.upload_slice(pattern.column_indices())?,
            arena,
            lengths,
            slice_offsets,
            columns,
            long_rows,
            diagonals,
            blocks,
            grid,
        })
    }

    /// `decoupling` is empty without CPR.
    pub fn bind_packing(
        &self,
        context: &KernelContext,
        singular_row: &Buffer,
        decoupling: &[Argument],
    ) -> Result<Launch, Error> {
        let KernelContext { queue, layout, config, .. } = context;
        let lane_count = layout.spmv.lane_lengths.len();
        let Self { new_to_old, input_row_offsets, input_columns, input_matrix, .. } = self;
        let Self { lengths, slice_offsets, long_sources, columns, diagonals, blocks, .. } = self;
        let arguments = [
            &arguments![layout.owned_row_count(), layout.spmv.first_long_lane, lane_count][..],
            &arguments![new_to_old, input_row_offsets, input_columns, input_matrix],
            &arguments![lengths, slice_offsets, long_sources, columns, diagonals, blocks, singular_row],
            decoupling,
        ];
        queue.bind_kernel("pack_matrix", Operation::Pack, config.choose_grid(lane_count), &arguments.concat())
    }

    /// `MATRIX_PARAMETERS` of `cl/spmv.cl`.
    pub fn get_arguments(&self, context: &KernelContext) -> Vec<Argument<'_>> {
        let (row_count, spmv_layout) = (context.layout.owned_row_count(), &context.layout.spmv);
        let Self { long_rows, lengths, slice_offsets, columns, diagonals, blocks, .. } = self;
        let counts = arguments![row_count, spmv_layout.first_long_lane, spmv_layout.long_rows.len()];
        [&counts[..], &self.arena.get_arguments(&[long_rows, lengths, slice_offsets, columns, diagonals, blocks])]
            .concat()
    }

    /// One of BiCGStab's two SpMVs with its dot products, or for `None` a plain one.
    pub fn bind_spmv(&self, context: &KernelContext, vectors: &Vectors, half: Option<Half>) -> Result<Launch, Error> {
        let (dot_count, half) = (count_dots(half), half.unwrap_or(Half::First));
        let arguments = [&vectors.get_spmv_arguments(half)[..], &arguments![dot_count], &self.get_arguments(context)];
        context.queue.bind_kernel("multiply_matrix", Operation::from_spmv(half), self.grid, &arguments.concat())
    }

    pub fn bind_residual(&self, context: &KernelContext, vectors: &Vectors) -> Result<Launch, Error> {
        let Vectors { old_to_new, b, x, shadow, s, partials, .. } = vectors;
        let Self { input_row_offsets, input_columns, input_matrix, .. } = self;
        let unknown_count = context.layout.owned_row_count() * context.layout.block_size;
        let arguments = [
            &arguments![unknown_count, old_to_new, input_row_offsets, input_columns, input_matrix][..],
            &arguments![b, x, shadow, s, partials],
        ];
        context.queue.bind_kernel(
            "compute_residual",
            Operation::Residual,
            context.get_vector_grid(),
            &arguments.concat(),
        )
    }
}
