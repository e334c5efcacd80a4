//! The kernels that recompute a level from its matrix. They read and write the plan's CSR arrays, and store each
//! finished row of a cycle's matrix in sliced format.

use std::hint::select_unpredictable;
use std::ops::Range;

use bytemuck::{Pod, Zeroable};

use super::sliced_matrices::SlicedMatrices;
use crate::amg::{
    JACOBI_WEIGHT, LevelOperands, MAX_COARSEST_ROWS, MAX_WEIGHT_COUNT, MatrixRows, MultigridPlan,
    get_min_relative_pivot,
};
use crate::runtime::cpu::prefetch::Prefetch;
use crate::runtime::cpu::storage_scalar::StorageScalar;

/// The columns past a row buffer's last, which take the terms of padding. With only one, those terms would be a chain
/// of dependent additions.
pub const PADDING_COLUMN_COUNT: usize = 64;
/// The distance, in entries of `P^T`, at which the Galerkin product prefetches a row of `A P`.
const PREFETCH_DISTANCE: usize = 16;
/// A refresh runs once for each matrix, so its data is not in cache.
const PREFETCH: Prefetch = Prefetch { is_enabled: true };

/// A row of `P`, padded to a fixed length so that the loop over it has no branch.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct InterpolationRow {
    columns: [u32; MAX_WEIGHT_COUNT],
    weights: [f32; MAX_WEIGHT_COUNT],
}

impl InterpolationRow {
    pub fn new(plan: &MultigridPlan, interpolation: MatrixRows, row: usize) -> Self {
        let (entries, first_transfer) = (plan.get_row_range(interpolation, row), plan.get_entry_range(plan.finest).end);
        let get_padding_column =
            |index| (plan.max_product_columns + (row * MAX_WEIGHT_COUNT + index) % PADDING_COLUMN_COUNT) as u32;
        let mut padded_row = Self { columns: std::array::from_fn(get_padding_column), ..Self::zeroed() };
        for (index, entry) in entries.enumerate() {
            padded_row.columns[index] = plan.column_indices[entry];
            padded_row.weights[index] = plan.transfer_values[entry - first_transfer];
        }
        padded_row
    }
}

/// One column of a thread's dense accumulator for a row; zero between rows.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub struct BufferEntry {
    product: f64,
    interpolation: f64,
}

/// # Safety
/// For every kernel: the pointers are the whole arrays of `plan`, and the operands come from it. No other thread
/// accesses `row_buffer` or the rows that the kernel writes, or writes what it reads.
#[derive(Clone, Copy)]
pub struct RefreshKernels<'a, M> {
    pub plan: &'a MultigridPlan,
    pub row_offsets: *const u32,
    pub columns: *const u32,
    pub values: *mut M,
    pub vectors: *mut f64,
    pub row_buffer: *mut BufferEntry,
    pub cycle_matrices: &'a SlicedMatrices<M>,
}

#[allow(unsafe_op_in_unsafe_fn)]
impl<M: StorageScalar> RefreshKernels<'_, M> {
    /// `A P`, the smoother's weights `W`, and `P - W A P`. Each row of `A` has a structural diagonal.
    #[inline(always)]
    pub unsafe fn multiply_interpolation(
        self,
        level: LevelOperands,
        interpolation: &[InterpolationRow],
        rows: Range<usize>,
    ) {
        for row in rows {
            let [entries, product_entries] =
                [level.matrix, level.product].map(|matrix| self.get_row_range(matrix, row));
            for entry in [entries.start, product_entries.start] {
                PREFETCH.fetch_stream(self.columns.add(entry));
                PREFETCH.fetch_stream(self.values.add(entry));
            }
            PREFETCH.fetch_stream(interpolation.as_ptr().add(self.get_entry(entries.end - 1).0));
            let (mut diagonal_entry, mut l1_norm) = (entries.start, 0.0);
            for entry in entries {
                let (column, value) = self.get_entry(entry);
                diagonal_entry = select_unpredictable(column == row, entry, diagonal_entry);
                l1_norm += value.abs();
                let InterpolationRow { columns, weights } = *interpolation.get_unchecked(column);
                for (column, weight) in columns.into_iter().zip(weights) {
                    (*self.row_buffer.add(column as usize)).product += value * f64::from(weight);
                }
            }
            let diagonal = self.get_entry(diagonal_entry).1;
            let magnitude = (l1_norm * JACOBI_WEIGHT.recip()).max(diagonal.abs());
            let weight = if diagonal == 0.0 { 0.0 } else { magnitude.copysign(diagonal).recip() };
            *self.vectors.add(level.weights as usize + row) = weight;
            let InterpolationRow { columns, weights } = *interpolation.get_unchecked(row);
            for (column, weight) in columns.into_iter().zip(weights) {
                (*self.row_buffer.add(column as usize)).interpolation = weight.into();
            }
            let smoothed_values = product_entries.map(|entry| {
                let BufferEntry { product, interpolation } = self.store_product(entry);
                interpolation - weight * product
            });
            self.cycle_matrices.write_row(level.product, row, smoothed_values);
        }
    }

    /// The coarse matrix, `P^T (A P)`.
    #[inline(always)]
    pub unsafe fn restrict_product(self, level: LevelOperands, rows: Range<usize>) {
        let end_entry = self.get_row_range(level.restriction, rows.end - 1).end;
        for row in rows {
            for entry in self.get_row_range(level.restriction, row) {
                let later_row = self.get_entry((entry + PREFETCH_DISTANCE).min(end_entry - 1)).0;
                let later_entry = self.get_row_range(level.product, later_row).start;
                PREFETCH.fetch_line(self.columns.add(later_entry));
                PREFETCH.fetch_line(self.values.add(later_entry));
                let (fine_row, weight) = self.get_entry(entry);
                for entry in self.get_row_range(level.product, fine_row) {
                    let (column, value) = self.get_entry(entry);
                    (*self.row_buffer.add(column)).product += weight * value;
                }
            }
            self.get_row_range(level.coarse, row).for_each(|entry| _ = self.store_product(entry));
        }
    }

    /// `I - A W`
    #[inline(always)]
    pub unsafe fn smooth_residual(self, level: LevelOperands, rows: Range<usize>) {
        let weights = self.vectors.add(level.weights as usize);
        for row in rows {
            let entries = self.get_row_range(level.matrix, row).map(|entry| self.get_entry(entry));
            let values = entries.map(|(column, value)| f64::from(column == row) - value * *weights.add(column));
            self.cycle_matrices.write_row(level.matrix, row, values);
        }
    }

    /// Gauss-Jordan elimination in double precision. A pressure matrix needs no pivoting.
    pub unsafe fn invert_coarsest(self) {
        let (matrix, size) = (self.plan.coarsest, self.plan.coarsest.count as usize);
        let get_original = |index: usize| self.get_entry(self.plan.get_entry_range(matrix).start + index).1;
        // On the stack, since an update must not allocate.
        let (mut values, mut pivot_row) = ([0.0; MAX_COARSEST_ROWS * MAX_COARSEST_ROWS], [0.0; MAX_COARSEST_ROWS]);
        let (values, pivot_row) = (&mut values[..size * size], &mut pivot_row[..size]);
        values.iter_mut().enumerate().for_each(|(index, value)| *value = get_original(index));
        for step in 0..size {
            pivot_row.copy_from_slice(&values[step * size..][..size]);
            let pivot = std::mem::replace(&mut pivot_row[step], 1.0);
            let min_pivot = get_min_relative_pivot(size_of::<M>()) * get_original(step * size + step);
            let pivot = if pivot.abs() > min_pivot.abs() { pivot } else { min_pivot };
            let scale = if pivot == 0.0 { 0.0 } else { 1.0 / pivot };
            for row in values.chunks_mut(size) {
                let multiplier = std::mem::take(&mut row[step]) * scale;
                row.iter_mut().zip(&*pivot_row).for_each(|(value, term)| *value -= multiplier * term);
            }
            values[step * size..].iter_mut().zip(&*pivot_row).for_each(|(value, term)| *value = scale * term);
        }
        for row in 0..size {
            self.cycle_matrices.write_row(matrix, row, values[row * size..][..size].iter().copied());
        }
    }

    /// As [`MultigridPlan::get_row_range`], without bounds checks.
    #[inline(always)]
    unsafe fn get_row_range(self, matrix: MatrixRows, row: usize) -> Range<usize> {
        let offsets = self.row_offsets.add(matrix.first as usize + row);
        *offsets as usize..*offsets.add(1) as usize
    }

    /// Returns the column and the value.
    #[inline(always)]
    unsafe fn get_entry(self, entry: usize) -> (usize, f64) {
        (*self.columns.add(entry) as usize, (*self.values.add(entry)).to_f64())
    }

    /// Takes the entry's column out of the row buffer, and stores its product as the entry's value.
    #[inline(always)]
    unsafe fn store_product(self, entry: usize) -> BufferEntry {
        let sums = self.row_buffer.add(*self.columns.add(entry) as usize).replace(BufferEntry::default());
        *self.values.add(entry) = M::from_f64(sums.product);
        sums
    }
}
