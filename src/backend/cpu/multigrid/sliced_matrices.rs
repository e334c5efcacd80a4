//! The cycle's matrices in sliced ELLPACK format (SELL-C-sigma). Rows of nearly equal length share a slice, one in each
//! SIMD lane, so that an SpMV has no mispredicted branch at the end of each short row.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};

use crate::amg::{MatrixRows, MultigridPlan};
use crate::backend::layout::cycle_windows::{LANE_COUNT, iter_windows};
use crate::error::Error;
use crate::runtime::cpu::memory::{Allocator, Array};
use crate::runtime::cpu::prefetch::Prefetch;
use crate::runtime::cpu::storage_scalar::StorageScalar;
use crate::runtime::grouping::sort_by_counting;
use crate::runtime::parallel::compute_offsets;

/// Consecutive rows of a matrix, sorted by length. A window is one task.
pub struct Window {
    matrix: MatrixRows,
    pub rows: Range<usize>,
    /// Indices among the slices of all windows.
    slices: Range<usize>,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Slice {
    /// A matrix's last slice is filled by repeating its last row.
    rows: [u32; LANE_COUNT],
    /// The start and end of its groups, each of which holds one entry of each lane.
    groups: [u32; 2],
}

/// Padding has column 0 and value 0.
pub struct SlicedMatrices<M> {
    /// In the order of the plan's matrices.
    windows: Vec<Window>,
    /// For each of the plan's rows, the index of its first entry in the flattened groups.
    first_slots: Array<usize>,
    slices: Array<Slice>,
    columns: Array<[u32; LANE_COUNT]>,
    values: Array<[M; LANE_COUNT]>,
}

#[allow(unsafe_op_in_unsafe_fn)]
impl<M: StorageScalar> SlicedMatrices<M> {
    /// All values are zero.
    pub fn new(plan: &MultigridPlan, allocator: &mut Allocator) -> Result<Self, Error> {
        let mut slice_count = 0;
        let create_window = |(matrix, rows): (MatrixRows, Range<usize>)| {
            let first_slice = slice_count;
            slice_count += rows.len().div_ceil(LANE_COUNT);
            Window { matrix, rows, slices: first_slice..slice_count }
        };
        let mut windows: Vec<_> = iter_windows(plan).map(create_window).collect();
        let mut slices: Array<Slice> = allocator.allocate_zeroed(slice_count)?;
        // SAFETY: windows have disjoint slices.
        allocator.run_tasks(windows.len(), |task| {
            windows[task].sort_rows(plan, unsafe { slices.get_mut(windows[task].slices.clone()) })
        });
        let count_groups = |window: &Window| slices.as_mut_slice()[window.slices.end - 1].groups[1] as usize;
        let group_offsets = compute_offsets(windows.iter().map(count_groups));
        let columns: Array<[u32; LANE_COUNT]> = allocator.allocate_zeroed(group_offsets[windows.len()])?;
        let first_slots: Array<usize> = allocator.allocate_zeroed(plan.row_offsets.len())?;
        allocator.run_tasks(windows.len(), |task| {
            let matrix = windows[task].matrix;
            // SAFETY: windows have disjoint slices, groups and rows.
            unsafe {
                for Slice { rows, groups } in slices.get_mut(windows[task].slices.clone()) {
                    *groups = groups.map(|group| group + group_offsets[task] as u32);
                    let slice_columns = columns.get_mut(groups[0] as usize..groups[1] as usize);
                    for (lane, &row) in rows.iter().enumerate() {
                        *first_slots.as_ptr().add((matrix.first + row) as usize) =
                            groups[0] as usize * LANE_COUNT + lane;
                        let row_columns = &plan.column_indices[plan.get_row_range(matrix, row as usize)];
                        slice_columns.iter_mut().zip(row_columns).for_each(|(group, &column)| group[lane] = column);
                    }
                }
            }
        });
        let values = allocator.allocate_zeroed(group_offsets[windows.len()])?;
        windows.sort_by_key(|window| window.matrix.first);
        Ok(Self { windows, first_slots, slices, columns, values })
    }

    pub fn get_windows(&self, matrix: MatrixRows) -> &[Window] {
        let count_windows_before = |row: u32| self.windows.partition_point(|window| window.matrix.first < row);
        &self.windows[count_windows_before(matrix.first)..count_windows_before(matrix.first + matrix.count)]
    }

    /// # Safety
    /// `values` is no longer than the row, which no other thread accesses.
    #[inline(always)]
    pub unsafe fn write_row(&self, matrix: MatrixRows, row: usize, values: impl Iterator<Item = f64>) {
        let first_value =
            self.values.as_ptr().cast::<M>().add(*self.first_slots.as_ptr().add(matrix.first as usize + row));
        values.enumerate().for_each(|(index, value)| *first_value.add(index * LANE_COUNT) = M::from_f64(value));
    }

    /// The window's rows of `output = matrix input`, accumulated in double precision.
    ///
    /// # Safety
    /// `input` and `output` are whole vectors. No other thread accesses those rows, or writes `input` or the values.
    #[inline(always)]
    pub unsafe fn multiply_window(&self, window: &Window, input: *const f64, output: *mut f64, prefetch: Prefetch) {
        let (columns, values) = (self.columns.as_ptr(), self.values.as_ptr());
        for Slice { rows, groups } in self.slices.get(window.slices.clone()) {
            let mut sums = [0.0; LANE_COUNT];
            for group in groups[0] as usize..groups[1] as usize {
                let (columns, values) = (&*columns.add(group), &*values.add(group));
                prefetch.fetch_stream(columns);
                prefetch.fetch_stream(values);
                for lane in 0..LANE_COUNT {
                    sums[lane] += values[lane].to_f64() * *input.add(columns[lane] as usize);
                }
            }
            for lane in 0..LANE_COUNT {
                *output.add(rows[lane] as usize) = sums[lane];
            }
        }
    }
}

impl Window {
    /// Fills the window's `slices`, whose groups count from 0.
    fn sort_rows(&self, plan: &MultigridPlan, slices: &mut [Slice]) {
        let get_length = |row: usize| plan.get_row_range(self.matrix, row).len() as u32;
        let max_length = self.rows.clone().map(get_length).fold(0, u32::max);
        let keyed_rows = self.rows.clone().map(|row| (get_length(row), row as u32));
        sort_by_counting(keyed_rows, &mut vec![0; max_length as usize + 1], |index, row| {
            slices[index / LANE_COUNT].rows[index % LANE_COUNT] = row;
        });
        let (last_rows, last_lane) = (&mut slices[slices.len() - 1].rows, (self.rows.len() - 1) % LANE_COUNT);
        *last_rows = std::array::from_fn(|lane| last_rows[lane.min(last_lane)]);
        slices.iter_mut().fold(0, |start, slice| {
            slice.groups = [start, start + get_length(slice.rows[LANE_COUNT - 1] as usize)];
            slice.groups[1]
        });
    }
}
