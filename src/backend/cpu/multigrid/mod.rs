//! Executes a [`MultigridPlan`](crate::amg::MultigridPlan): the numeric update of the hierarchy, and the cycle.

mod refresh;
mod sliced_matrices;

use std::ops::Range;
use std::sync::Arc;

use self::refresh::{BufferEntry, InterpolationRow, PADDING_COLUMN_COUNT, RefreshKernels};
use self::sliced_matrices::{SlicedMatrices, Window};
use crate::amg::{CycleStep, LevelOperands, MatrixRows, PressureStage};
use crate::backend::Operation;
use crate::error::Error;
use crate::runtime::cpu::memory::{Allocator, Array};
use crate::runtime::cpu::prefetch::Prefetch;
use crate::runtime::cpu::runner::Runner;
use crate::runtime::cpu::simd::Isa;
use crate::runtime::cpu::storage_scalar::StorageScalar;

/// The entries of a refresh kernel's result in one task.
const ENTRIES_PER_TASK: usize = 1024;

pub struct Multigrid<M> {
    hierarchy: Arc<PressureStage>,
    /// Each `A`, `P^T` and `A P`, in the plan's CSR order.
    pub values: Array<M>,
    pub vectors: Array<f64>,
    /// Each level's `P`.
    interpolations: Vec<Array<InterpolationRow>>,
    cycle_matrices: SlicedMatrices<M>,
    /// One for each thread.
    row_buffers: Vec<Array<BufferEntry>>,
}

impl<M: StorageScalar> Multigrid<M> {
    pub fn new(hierarchy: Arc<PressureStage>, thread_count: usize, allocator: &mut Allocator) -> Result<Self, Error> {
        let plan = &hierarchy.multigrid;
        let first_transfer = plan.get_entry_range(plan.finest).end;
        let get_weight = |entry: usize| plan.transfer_values.get(entry.wrapping_sub(first_transfer));
        let get_value = |entry: usize| M::from_f64(get_weight(entry).map_or(0.0, |&weight| weight.into()));
        let values = allocator.map_indices(plan.column_indices.len(), get_value)?;
        let (cycle_matrices, mut interpolations) = (SlicedMatrices::new(plan, allocator)?, Vec::new());
        for &LevelOperands { interpolation, restriction, .. } in &plan.levels {
            let windows = cycle_matrices.get_windows(restriction);
            allocator.run_tasks(windows.len(), |task| {
                for row in windows[task].rows.clone() {
                    // SAFETY: nothing writes `values`, `weights` has the row's length, and windows have disjoint rows.
                    unsafe {
                        let weights = values.get(plan.get_row_range(restriction, row));
                        cycle_matrices.write_row(restriction, row, weights.iter().map(|weight| weight.to_f64()));
                    }
                }
            });
            let create_row = |row: usize| InterpolationRow::new(plan, interpolation, row);
            interpolations.push(allocator.map_indices(interpolation.count as usize, create_row)?);
        }
        let row_buffers = (0..thread_count)
            .map(|_| allocator.allocate_zeroed(plan.max_product_columns + PADDING_COLUMN_COUNT))
            .collect::<Result<_, _>>()?;
        let vectors = allocator.allocate_zeroed(plan.vector_storage_length)?;
        Ok(Self { hierarchy, values, vectors, interpolations, cycle_matrices, row_buffers })
    }

    /// Recomputes all levels from the finest matrix.
    pub fn refresh_levels<I: Isa>(&self, runner: &mut Runner<I, Operation>) {
        let plan = &self.hierarchy.multigrid;
        // SAFETY: tasks have disjoint rows, each thread has its own row buffer, and a kernel reads no other row of the
        // matrices or vector that it writes.
        unsafe {
            for (&level, interpolation) in plan.levels.iter().zip(&self.interpolations) {
                self.run_on_rows(
                    runner,
                    level.product,
                    #[inline(always)]
                    |kernels, rows| kernels.multiply_interpolation(level, interpolation.as_slice(), rows),
                );
                self.run_on_rows(
                    runner,
                    level.coarse,
                    #[inline(always)]
                    |kernels, rows| kernels.restrict_product(level, rows),
                );
            }
            for &level in &plan.levels[1..] {
                self.run_on_rows(
                    runner,
                    level.matrix,
                    #[inline(always)]
                    |kernels, rows| kernels.smooth_residual(level, rows),
                );
            }
            runner.run_tasks(Operation::Refresh, 1, |_, thread_index| self.as_kernels(thread_index).invert_coarsest());
        }
    }

    pub fn run_cycle<I: Isa>(&self, runner: &mut Runner<I, Operation>, prefetch: Prefetch) {
        for &step in &self.hierarchy.multigrid.cycle_steps {
            let windows = self.cycle_matrices.get_windows(step.matrix);
            runner.run_tasks(
                Operation::Pressure,
                windows.len(),
                #[inline(always)]
                // SAFETY: windows have disjoint rows, and a step reads no vector that it writes.
                |task, _| unsafe { self.run_cycle_step(step, &windows[task], prefetch) },
            );
        }
    }

    /// `output = matrix input + weights * (sum of the weighted vectors)`
    ///
    /// # Safety
    /// `window` belongs to the step's matrix, no other thread accesses its rows of `output`, and none writes the inputs.
    #[inline(always)]
    #[allow(unsafe_op_in_unsafe_fn)]
    unsafe fn run_cycle_step(&self, step: CycleStep, window: &Window, prefetch: Prefetch) {
        let get_vector = |offset: u32| self.vectors.as_ptr().add(offset as usize);
        let (output, weights) = (get_vector(step.output), get_vector(step.weights));
        self.cycle_matrices.multiply_window(window, get_vector(step.input), output, prefetch);
        for index in 1..=step.weighted_vector_count {
            let vector = get_vector(step.weights + index * step.matrix.count);
            window.rows.clone().for_each(|row| *output.add(row) += *weights.add(row) * *vector.add(row));
        }
    }

    fn run_on_rows<I: Isa>(
        &self,
        runner: &mut Runner<I, Operation>,
        matrix: MatrixRows,
        kernel: impl Fn(RefreshKernels<M>, Range<usize>) + Sync,
    ) {
        runner.run_ranges(
            Operation::Refresh,
            matrix.count as usize,
            self.hierarchy.multigrid.estimate_row_count(ENTRIES_PER_TASK, matrix),
            #[inline(always)]
            |rows, thread_index| kernel(self.as_kernels(thread_index), rows),
        );
    }

    #[inline(always)]
    fn as_kernels(&self, thread_index: usize) -> RefreshKernels<'_, M> {
        let plan = &self.hierarchy.multigrid;
        RefreshKernels {
            plan,
            row_offsets: plan.row_offsets.as_ptr(),
            columns: plan.column_indices.as_ptr(),
            values: self.values.as_ptr(),
            vectors: self.vectors.as_ptr(),
            row_buffer: self.row_buffers[thread_index].as_ptr(),
            cycle_matrices: &self.cycle_matrices,
        }
    }
}
