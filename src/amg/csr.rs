//! Scalar CSR matrices, built in parallel.

use std::hint::select_unpredictable;
use std::ops::Range;

use bytemuck::Zeroable;
use rayon::prelude::*;

use super::accumulator::{ColumnOrder, RowAccumulator};
use crate::runtime::PoolVec;
use crate::runtime::cpu::prefetch::Prefetch;
use crate::runtime::grouping::Groups;
use crate::runtime::parallel::{
    ELEMENTS_PER_TASK, ROWS_PER_TASK, compute_offsets, concatenate_slices, fill_rows, map_elements, map_indices,
    map_with_state, sum_lengths,
};

/// A task of fewer entries would cost more to schedule than to compute.
const MIN_ENTRIES_PER_TASK: usize = 4096;
/// Rows differ in cost, so each thread takes several tasks.
const TASKS_PER_THREAD: usize = 6;
/// A product prefetches the row of its right factor that it reads this many entries of the left factor later.
const PREFETCH_DISTANCE: usize = 12;

/// A rectangular matrix. The columns of a row need not ascend.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct CsrMatrix<Value = f64> {
    pub column_count: usize,
    pub row_offsets: PoolVec<u32>,
    pub columns: PoolVec<u32>,
    pub values: PoolVec<Value>,
}

impl<Value> CsrMatrix<Value> {
    /// A row must not hold a column twice.
    pub fn from_arrays(
        row_offsets: PoolVec<u32>,
        columns: PoolVec<u32>,
        values: PoolVec<Value>,
        column_count: usize,
    ) -> Self {
        assert!(row_offsets.last() == Some(&(columns.len() as u32)) && columns.len() == values.len());
        Self { column_count, row_offsets, columns, values }
    }

    pub fn row_count(&self) -> usize {
        self.row_offsets.len() - 1
    }

    #[inline]
    pub fn get_row_range(&self, row: usize) -> Range<usize> {
        self.row_offsets[row] as usize..self.row_offsets[row + 1] as usize
    }

    #[inline]
    pub fn get_row_columns(&self, row: usize) -> &[u32] {
        &self.columns[self.get_row_range(row)]
    }

    /// Applies `convert` to each value.
    pub fn convert_values<T: Send>(self, convert: impl Fn(Value) -> T + Sync) -> CsrMatrix<T>
    where
        Value: Copy + Sync,
    {
        let values = map_elements(&self.values, convert);
        CsrMatrix::from_arrays(self.row_offsets, self.columns, values, self.column_count)
    }

    pub fn into_pattern(self) -> CsrPattern {
        CsrMatrix::from_indices(self.row_offsets, self.columns, self.column_count)
    }

    /// Row `row` of the result is row `new_to_old[row]`.
    pub fn permute_rows(&self, new_to_old: &[u32]) -> Self
    where
        Value: Copy + Zeroable + Send + Sync,
    {
        let get_range = |row: usize| self.get_row_range(new_to_old[row] as usize);
        let row_offsets = sum_lengths(new_to_old.len(), |row| get_range(row).len() as u32);
        let (columns, values) = rayon::join(
            || fill_rows(&row_offsets, |row, columns| columns.copy_from_slice(&self.columns[get_range(row)])),
            || fill_rows(&row_offsets, |row, values| values.copy_from_slice(&self.values[get_range(row)])),
        );
        Self::from_arrays(row_offsets, columns, values, self.column_count)
    }

    /// Each row's entries keep their order.
    pub fn renumber_columns(mut self, old_to_new: &[u32]) -> Self {
        let renumber =
            |columns: &mut [u32]| columns.iter_mut().for_each(|column| *column = old_to_new[*column as usize]);
        self.columns.par_chunks_mut(ELEMENTS_PER_TASK).for_each(renumber);
        self
    }
}

/// A matrix without values.
pub type CsrPattern = CsrMatrix<()>;

impl CsrPattern {
    /// All entries of a square matrix.
    pub fn from_dense_size(size: usize) -> Self {
        let (row_offsets, columns) =
            ((0..=size).map(|row| (row * size) as u32), (0..size).flat_map(|_| 0..size as u32));
        Self::from_indices(row_offsets.collect(), columns.collect(), size)
    }

    pub fn from_indices(row_offsets: PoolVec<u32>, columns: PoolVec<u32>, column_count: usize) -> Self {
        let values = PoolVec::from_value((), columns.len());
        Self::from_arrays(row_offsets, columns, values, column_count)
    }
}

impl CsrMatrix {
    /// `fill_row` adds the values of one row, whose columns keep their insertion order.
    pub fn from_rows(
        row_count: usize,
        column_count: usize,
        fill_row: impl Fn(usize, &mut RowAccumulator) + Sync,
    ) -> Self {
        Self::from_row_ranges([row_count, column_count, row_count], column_count, |rows, accumulator, part| {
            for row in rows {
                fill_row(row, accumulator);
                accumulator.move_entries(ColumnOrder::Insertion, &mut part.columns, &mut part.values);
                part.finish_row();
            }
        })
    }

    /// `append_rows` appends a range of rows to an empty matrix, and leaves the accumulator empty. The ranges depend on
    /// the thread count, so a row must not depend on its range.
    /// `estimated_entry_count` sets the task count and the initial capacity.
    pub fn from_row_ranges(
        [row_count, column_count, estimated_entry_count]: [usize; 3],
        accumulator_width: usize,
        append_rows: impl Fn(Range<usize>, &mut RowAccumulator, &mut Self) + Sync,
    ) -> Self {
        let thread_count = rayon::current_num_threads();
        let max_task_count = if thread_count == 1 { 1 } else { TASKS_PER_THREAD * thread_count };
        let task_count = (estimated_entry_count / MIN_ENTRIES_PER_TASK).clamp(1, max_task_count);
        let build_part = |accumulator: &mut RowAccumulator, task: usize| {
            let mut part = Self {
                column_count,
                row_offsets: PoolVec::with_capacity(row_count / task_count + 2),
                columns: PoolVec::with_capacity(estimated_entry_count / task_count),
                values: PoolVec::with_capacity(estimated_entry_count / task_count),
            };
            part.row_offsets.push(0);
            append_rows(row_count * task / task_count..row_count * (task + 1) / task_count, accumulator, &mut part);
            part
        };
        let mut parts = map_with_state(task_count, || RowAccumulator::new(accumulator_width), build_part);
        if task_count == 1 { parts.pop().expect("there is one task") } else { Self::concatenate_parts(&parts) }
    }

    fn concatenate_parts(parts: &[Self]) -> Self {
        let columns: Vec<_> = parts.iter().map(|part| &part.columns[..]).collect();
        let values: Vec<_> = parts.iter().map(|part| &part.values[..]).collect();
        let row_offsets: Vec<_> = parts.iter().map(|part| &part.row_offsets[..]).collect();
        let ((row_offsets, columns), values) = rayon::join(
            || rayon::join(|| concatenate_offsets(&row_offsets), || concatenate_slices(&columns, |_, column| column)),
            || concatenate_slices(&values, |_, value| value),
        );
        Self::from_arrays(row_offsets, columns, values, parts[0].column_count)
    }

    /// Appends an entry to the row that the next [`Self::finish_row`] ends.
    #[inline(always)]
    pub fn push_entry(&mut self, column: u32, value: f64) {
        self.columns.push(column);
        self.values.push(value);
    }

    /// Appends the entries whose value satisfies `is_kept`, without a branch on it.
    #[inline(always)]
    pub fn push_entries_if(
        &mut self,
        entries: impl ExactSizeIterator<Item = (u32, f64)>,
        is_kept: impl Fn(f64) -> bool,
    ) {
        self.columns.reserve(entries.len());
        self.values.reserve(entries.len());
        let (columns, values, mut count) = (self.columns.spare_capacity_mut(), self.values.spare_capacity_mut(), 0);
        for (column, value) in entries {
            columns[count].write(column);
            values[count].write(value);
            count += usize::from(is_kept(value));
        }
        let length = self.columns.len() + count;
        // SAFETY: the loop has initialised the first `count` elements of both spare capacities.
        unsafe {
            self.columns.set_len(length);
            self.values.set_len(length);
        }
    }

    #[inline(always)]
    pub fn finish_row(&mut self) {
        self.row_offsets.push(self.columns.len() as u32);
    }

    /// Yields `(column, value)`.
    #[inline]
    pub fn iter_row(&self, row: usize) -> impl ExactSizeIterator<Item = (u32, f64)> + Clone {
        let range = self.get_row_range(row);
        self.columns[range.clone()].iter().copied().zip(self.values[range].iter().copied())
    }

    /// Prefetches the first eight entries of `row`.
    #[inline(always)]
    pub fn prefetch_row(&self, row: usize) {
        let (start, prefetch) = (self.row_offsets[row] as usize, Prefetch { is_enabled: true });
        prefetch.fetch_line(self.columns.as_ptr().wrapping_add(start));
        prefetch.fetch_line(self.values.as_ptr().wrapping_add(start));
        prefetch.fetch_line(self.values.as_ptr().wrapping_add(start + 7));
    }

    /// Zero where no diagonal entry is stored.
    pub fn extract_diagonal(&self) -> PoolVec<f64> {
        let find_diagonal = |row: usize| {
            let select_entry = |found, (column, value): (u32, f64)| {
                select_unpredictable(column as usize == row, value.to_bits(), found)
            };
            f64::from_bits(self.iter_row(row).fold(0, select_entry))
        };
        map_indices(self.row_count(), ROWS_PER_TASK, find_diagonal)
    }

    /// Returns the selected columns, renumbered consecutively.
    pub fn select_columns(&self, is_selected: &[bool]) -> Self {
        let (old_to_new, column_count) = number_selected(is_selected);
        Self::from_rows(self.row_count(), column_count, |row, accumulator| {
            let entries = self.iter_row(row).filter(|&(column, _)| is_selected[column as usize]);
            entries.for_each(|(column, value)| accumulator.add_value(old_to_new[column as usize], value));
        })
    }

    /// Adds one row of the product with `right` to `accumulator`.
    #[inline(always)]
    pub fn add_product_row(&self, row: usize, right: &Self, accumulator: &mut RowAccumulator) {
        let (offsets, columns) = (&right.row_offsets[..], &right.columns[..]);
        let values = &right.values[..columns.len()];
        let (inner_indices, factors) = (&self.columns[..], &self.values[..self.columns.len()]);
        accumulator.add_rows(self.get_row_range(row).map(|entry| {
            if let Some(&later_inner) = inner_indices.get(entry + PREFETCH_DISTANCE) {
                right.prefetch_row(later_inner as usize);
            }
            let (inner, factor) = (inner_indices[entry] as usize, factors[entry]);
            let range = offsets[inner] as usize..offsets[inner + 1] as usize;
            columns[range.clone()].iter().zip(&values[range]).map(move |(&column, value)| (column, factor * value))
        }));
    }

    /// The product keeps structural non-zeros whose value is zero.
    pub fn multiply_matrix(&self, right: &Self, order: ColumnOrder) -> Self {
        let estimated_entry_count = 3 * self.columns.len().max(right.columns.len()) / 2;
        let sizes = [self.row_count(), right.column_count, estimated_entry_count];
        Self::from_row_ranges(sizes, right.column_count, |rows, accumulator, product| {
            for row in rows {
                self.add_product_row(row, right, accumulator);
                accumulator.move_entries(order, &mut product.columns, &mut product.values);
                product.finish_row();
            }
        })
    }

    /// The transpose, with `convert` applied to each value. Its columns ascend.
    pub fn to_transposed<Value: Send>(&self, convert: impl Fn(f64) -> Value + Sync) -> CsrMatrix<Value> {
        let iter_entries = |row: usize| self.iter_row(row).map(move |(column, value)| (column, (row as u32, value)));
        let Groups { offsets, items } =
            Groups::new(self.row_count(), self.column_count, |rows| rows.flat_map(iter_entries));
        let (columns, values) =
            rayon::join(|| map_elements(&items, |(row, _)| row), || map_elements(&items, |(_, value)| convert(value)));
        CsrMatrix::from_arrays(offsets, columns, values, self.row_count())
    }

    /// For each column, the rows that have an entry in it.
    pub fn group_rows_by_column(&self) -> Groups {
        let iter_entries = |row: usize| self.get_row_columns(row).iter().map(move |&column| (column, row as u32));
        Groups::new(self.row_count(), self.column_count, |rows| rows.flat_map(iter_entries))
    }
}

/// Returns the number of selected elements before each element, and their total.
pub fn number_selected(is_selected: &[bool]) -> (PoolVec<u32>, usize) {
    let numbers = sum_lengths(is_selected.len(), |index| is_selected[index].into());
    let count = numbers[is_selected.len()];
    (numbers, count as usize)
}

/// The row offsets of matrices that are stacked on each other.
pub fn concatenate_offsets(row_offsets: &[&[u32]]) -> PoolVec<u32> {
    let first_entries = compute_offsets(row_offsets.iter().map(|offsets| offsets[offsets.len() - 1] as usize));
    let ends: Vec<_> = row_offsets.iter().enumerate().map(|(index, offsets)| &offsets[index.min(1)..]).collect();
    concatenate_slices(&ends, |index, end| first_entries[index] as u32 + end)
}
