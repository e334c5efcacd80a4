//! The first stage of CPR: restriction to the pressure system, and prolongation of its solution.

use std::ops::Range;
use std::sync::Arc;

use super::multigrid::Multigrid;
use crate::amg::{PressureStage, compute_quasi_impes_weights, get_cell_weights};
use crate::backend::layout::{Layout, count_hierarchy_bytes};
use crate::error::Error;
use crate::matrix::{BlockRows, dense};
use crate::runtime::cpu::block_row::BlockRow;
use crate::runtime::cpu::memory::{Allocator, Array};
use crate::runtime::cpu::prefetch::Prefetch;
use crate::runtime::cpu::storage_scalar::StorageScalar;

/// # Safety
/// For every kernel: `rows` are permuted indices, vector arguments are whole vectors, no other thread accesses `rows`
/// of what the kernel writes, and no thread writes the pressure solution.
pub struct PressureSolver<M, const B: usize> {
    hierarchy: Arc<PressureStage>,
    decoupling_weights: Array<[M; B]>,
    /// The pressure column of each block, in the order of the finest matrix's entries.
    pressure_columns: Array<[M; B]>,
    pub multigrid: Multigrid<M>,
    pub allocated_bytes: usize,
}

#[allow(unsafe_op_in_unsafe_fn)]
impl<M: StorageScalar, const B: usize> PressureSolver<M, B> {
    pub fn new(
        layout: &Layout,
        hierarchy: Arc<PressureStage>,
        thread_count: usize,
        allocator: &mut Allocator,
    ) -> Result<Self, Error> {
        Ok(Self {
            decoupling_weights: allocator.allocate_zeroed(layout.block_row_count())?,
            pressure_columns: allocator.allocate_zeroed(layout.block_count)?,
            multigrid: Multigrid::new(Arc::clone(&hierarchy), thread_count, allocator)?,
            allocated_bytes: allocator.allocated_bytes + count_hierarchy_bytes(&hierarchy),
            hierarchy,
        })
    }

    /// Computes the weights `W`, the pressure columns `A E` and the finest matrix `W A E`. The processor must have
    /// `R`'s instruction set.
    #[inline(always)]
    pub unsafe fn decouple_rows<R: BlockRow<B>>(
        &self,
        layout: &Layout,
        matrix: &BlockRows,
        given_weights: Option<&[f64]>,
        rows: Range<usize>,
    ) {
        let (input_blocks, pressure_index) = (dense::as_blocks::<B>(matrix.values()), layout.pressure_index.min(B - 1));
        for row in rows {
            let cell = layout.permutation.new_to_old[row] as usize;
            let weights = given_weights.map_or_else(
                || {
                    let diagonal = &input_blocks[layout.spmv.diagonal_indices[row] as usize];
                    compute_quasi_impes_weights(diagonal, pressure_index, self.hierarchy.scales[row].into())
                },
                |weights| get_cell_weights(weights, cell),
            );
            R::from_array(&weights).store_row(&mut *self.decoupling_weights.as_ptr().add(row));
            let entries = self.hierarchy.multigrid.get_row_range(self.hierarchy.multigrid.finest, row);
            let outputs =
                self.pressure_columns.get_mut(entries.clone()).iter_mut().zip(self.multigrid.values.get_mut(entries));
            for ((stored_column, value), block) in outputs.zip(&input_blocks[matrix.pattern().row_range(cell)]) {
                Prefetch::ENABLED.fetch_stream(stored_column);
                let column = block.each_ref().map(|equation| equation[pressure_index]);
                R::from_array(&column).store_row(stored_column);
                *value = M::from_f64((0..B).map(|equation| weights[equation] * column[equation]).sum());
            }
        }
    }

    /// `b_p = W input`
    #[inline(always)]
    pub unsafe fn restrict_rows(&self, input: &Array<f64>, rows: Range<usize>) {
        let rhs = self.multigrid.vectors.as_ptr().add(self.hierarchy.multigrid.rhs_offset as usize);
        let input_rows = input.get(rows.start * B..rows.end * B).as_chunks::<B>().0;
        for ((row, weights), values) in rows.clone().zip(self.decoupling_weights.get(rows)).zip(input_rows) {
            *rhs.add(row) = (0..B).map(|equation| weights[equation].to_f64() * values[equation]).sum();
        }
    }

    /// `output = input - A E x_p`
    #[inline(always)]
    pub unsafe fn compute_remainder(
        &self,
        input: &Array<f64>,
        output: &Array<f64>,
        rows: Range<usize>,
        prefetch: Prefetch,
    ) {
        let [input, output] = [input, output].map(|vector| vector.as_ptr().cast::<[f64; B]>());
        let (pressure, column_indices) = (self.get_solution(), self.hierarchy.multigrid.column_indices.as_ptr());
        for (row, offsets) in rows.clone().zip(self.hierarchy.multigrid.row_offsets[rows.start..=rows.end].windows(2)) {
            prefetch.fetch_stream(self.pressure_columns.as_ptr().add(offsets[0] as usize).cast::<[[M; B]; 8]>());
            prefetch.fetch_stream(column_indices.add(offsets[0] as usize));
            let mut remainder = *input.add(row);
            for entry in offsets[0] as usize..offsets[1] as usize {
                let column = &*self.pressure_columns.as_ptr().add(entry);
                let x = *pressure.add(*column_indices.add(entry) as usize);
                (0..B).for_each(|equation| remainder[equation] -= column[equation].to_f64() * x);
            }
            *output.add(row) = remainder;
        }
    }

    /// `z += E x_p`
    #[inline(always)]
    pub unsafe fn add_solution(&self, z: &Array<f64>, rows: Range<usize>) {
        rows.for_each(|row| *z.as_ptr().add(row * B + self.hierarchy.pressure_index) += *self.get_solution().add(row));
    }

    /// `x_p`
    #[inline(always)]
    unsafe fn get_solution(&self) -> *const f64 {
        self.multigrid.vectors.as_ptr().add(self.hierarchy.multigrid.solution_offset as usize)
    }
}
