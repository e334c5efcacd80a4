//! The first stage of CPR on the device, and the launches of `cl/pressure.cl`.

use super::context::{KernelContext, Launch};
use super::multigrid::MultigridLevels;
use super::refresh::bind_refresh;
use super::spmv::SpmvMatrix;
use super::vectors::{UpdateVariant, Vectors};
use crate::amg::PressureStage;
use crate::backend::Operation;
use crate::error::Error;
use crate::runtime::opencl::queue::{Argument, Buffer, arguments};

/// Owns all buffers that depend on the hierarchy.
pub struct PressureSolver {
    levels: MultigridLevels,
    weights: Buffer,
    /// The offsets of the cycle's right-hand side and solution in the hierarchy's vectors.
    rhs_offset: u32,
    solution_offset: u32,
    /// Reads the weights from the scratch vector `t`.
    given_weights_launch: Launch,
    quasi_impes_launch: Launch,
    pack_launch: Launch,
    pub refresh_launches: Vec<Launch>,
    pub cycle_launches: Vec<Launch>,
    pub allocated_bytes: u64,
}

impl PressureSolver {
    pub fn new(
        context: &mut KernelContext,
        stage: &PressureStage,
        matrix: &SpmvMatrix,
        vectors: &Vectors,
        singular_row: &Buffer,
    ) -> Result<Self, Error> {
        let (multigrid, previous_bytes) = (&stage.multigrid, context.queue.allocated_bytes);
        let levels = MultigridLevels::new(context, multigrid)?;
        let weights = context.queue.allocate_zeroed(context.layout.unknown_count() * context.precision.matrix_bytes)?;
        let scales = context.queue.upload_slice(&stage.scales)?;
        let KernelContext { queue, layout, config, .. } = &*context;
        let SpmvMatrix { new_to_old, input_row_offsets, input_matrix, input_columns, .. } = matrix;
        let (cell_count, no_weights) = (layout.block_row_count(), vec![0; 8 * layout.block_size]);
        let decoupling = arguments![false, Argument::Bytes(&no_weights), &weights, &levels.row_offsets, &levels.values];
        Ok(Self {
            given_weights_launch: queue.bind_kernel(
                "copy_given_weights",
                Operation::Refresh,
                context.get_vector_grid(),
                &arguments![cell_count, new_to_old, &vectors.t, &weights],
            )?,
            quasi_impes_launch: queue.bind_kernel(
                "compute_quasi_impes_weights",
                Operation::Refresh,
                config.choose_grid(cell_count),
                &arguments![cell_count, new_to_old, input_row_offsets, input_matrix, input_columns, &weights, &scales],
            )?,
            pack_launch: matrix.bind_packing(context, singular_row, &decoupling)?,
            refresh_launches: bind_refresh(&levels, context, multigrid)?,
            cycle_launches: levels.bind_cycle(context, multigrid)?,
            allocated_bytes: context.queue.allocated_bytes - previous_bytes,
            rhs_offset: multigrid.rhs_offset,
            solution_offset: multigrid.solution_offset,
            levels,
            weights,
        })
    }

    /// Queues the computation of the weights, and the packing of the matrix, which forms the finest level with them.
    pub fn enqueue_decoupling(
        &mut self,
        context: &mut KernelContext,
        vectors: &Vectors,
        weights: Option<&[f64]>,
    ) -> Result<(), Error> {
        let KernelContext { queue, layout, .. } = context;
        let has_common_weights = weights.is_some_and(|weights| weights.len() == layout.block_size);
        self.pack_launch.set_argument(SpmvMatrix::DECOUPLING_ARGUMENT, has_common_weights.into())?;
        match weights {
            None => queue.enqueue_launch(&self.quasi_impes_launch)?,
            Some(weights) if has_common_weights => {
                let weights = Argument::Bytes(bytemuck::cast_slice(weights));
                self.pack_launch.set_argument(SpmvMatrix::DECOUPLING_ARGUMENT + 1, weights)?;
            }
            Some(weights) => {
                queue.write_buffer(&vectors.t, weights)?;
                queue.enqueue_launch(&self.given_weights_launch)?;
            }
        }
        queue.enqueue_launch(&self.pack_launch)
    }

    pub fn bind_restriction(
        &self,
        context: &KernelContext,
        vectors: &Vectors,
        variant: UpdateVariant,
    ) -> Result<Launch, Error> {
        let cell_count = context.layout.block_row_count();
        let restriction = arguments![cell_count, &self.weights, self.rhs_offset, &self.levels.vectors];
        let arguments = [&vectors.get_update_arguments(variant)[..], &restriction].concat();
        context.queue.bind_kernel(
            "update_and_restrict_pressure",
            variant.to_operation(),
            context.config.choose_grid(cell_count),
            &arguments,
        )
    }

    pub fn bind_subtraction(
        &self,
        context: &KernelContext,
        matrix: &SpmvMatrix,
        vectors: &Vectors,
        variant: UpdateVariant,
    ) -> Result<Launch, Error> {
        let arguments = [
            &vectors.get_update_arguments(variant)[..],
            &matrix.get_arguments(context),
            &self.get_solution_arguments(),
        ];
        context.queue.bind_kernel("subtract_pressure", Operation::Pressure, matrix.grid, &arguments.concat())
    }

    /// The offset of the cycle's solution, and the buffer that holds it.
    pub fn get_solution_arguments(&self) -> [Argument<'_>; 2] {
        arguments![self.solution_offset, &self.levels.vectors]
    }
}
