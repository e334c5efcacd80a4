//! The factored sparse approximate inverse (FSAI) on the device, and the launches of `cl/fsai.cl`.

use super::context::{KernelContext, Launch};
use super::vectors::{UpdateVariant, Vectors};
use crate::backend::Operation;
use crate::backend::layout::FsaiLayout;
use crate::error::Error;
use crate::preconditioner::FsaiFactor;
use crate::runtime::opencl::queue::{Buffer, arguments};

pub struct Fsai {
    row_offsets: Buffer,
    columns: Buffer,
    blocks: Buffer,
    pub factor_launch: Launch,
}

impl Fsai {
    pub fn new(
        context: &mut KernelContext,
        fsai: &FsaiLayout,
        input_matrix: &Buffer,
        singular_row: &Buffer,
    ) -> Result<Self, Error> {
        let KernelContext { queue, layout, precision, config, .. } = context;
        let (cell_count, row_offsets, columns) = (
            layout.block_row_count(),
            queue.upload_slice(&fsai.row_offsets)?,
            queue.upload_slice(&fsai.column_indices)?,
        );
        let blocks =
            queue.allocate_zeroed(fsai.column_indices.len() * layout.block_size.pow(2) * precision.matrix_bytes)?;
        let (transpose_indices, sources) =
            (queue.upload_slice(&fsai.transpose_indices)?, queue.upload_slice(&fsai.source_indices)?);
        let source_offsets = queue.upload_slice(&fsai.source_offsets)?;
        let arguments = [
            &arguments![cell_count, &row_offsets, &transpose_indices, &source_offsets, &sources][..],
            &arguments![input_matrix, &blocks, singular_row],
        ]
        .concat();
        let factor_launch =
            queue.bind_kernel("factor_fsai", Operation::Factor, config.choose_grid(cell_count), &arguments)?;
        Ok(Self { row_offsets, columns, blocks, factor_launch })
    }

    pub fn bind_multiplication(
        &self,
        context: &KernelContext,
        vectors: &Vectors,
        variant: UpdateVariant,
        factor: FsaiFactor,
    ) -> Result<Launch, Error> {
        let (is_upper, cell_count) = (factor == FsaiFactor::Upper, context.layout.block_row_count());
        let matrix = arguments![is_upper, cell_count, &self.row_offsets, &self.columns, &self.blocks];
        let arguments = [&vectors.get_update_arguments(variant)[..], &matrix].concat();
        context.queue.bind_kernel("multiply_fsai", Operation::Inverse, context.get_vector_grid(), &arguments)
    }
}
