//! A sparse accumulator for one matrix row.
//!
//! Rows are short and irregular, so mispredicted branches would dominate; the inner loops have no data-dependent ones.

use crate::runtime::PoolVec;

/// The number of columns whose ranks are counted together, in SIMD registers.
const RANK_LANES: usize = 16;
/// Sorting by rank takes quadratic time, so longer rows use the standard sort.
const MAX_RANK_SORT_LENGTH: usize = 128;

/// The order of the columns in a finished row.
#[derive(Clone, Copy)]
pub enum ColumnOrder {
    Ascending,
    Insertion,
}

/// Values in the same column are summed.
pub struct RowAccumulator {
    /// Indexed by column; zero and `false` for a column without an entry.
    sums: PoolVec<f64>,
    is_present: PoolVec<bool>,
    /// The first `entry_count` are the row's columns. The padding takes speculative writes and partial SIMD loads.
    columns: PoolVec<u32>,
    entry_count: usize,
}

impl RowAccumulator {
    pub fn new(column_count: usize) -> Self {
        let (sums, is_present) = (PoolVec::from_value(0.0, column_count), PoolVec::from_value(false, column_count));
        Self { sums, is_present, columns: PoolVec::from_value(0, column_count + RANK_LANES), entry_count: 0 }
    }

    #[inline]
    pub fn add_value(&mut self, column: u32, value: f64) {
        self.add_rows([[(column, value)]]);
    }

    /// Adds the `(column, value)` entries of each of `rows`.
    #[inline(always)]
    pub fn add_rows(&mut self, rows: impl IntoIterator<Item = impl IntoIterator<Item = (u32, f64)>>) {
        let (sums, columns, mut entry_count) = (&mut self.sums[..], &mut self.columns[..], self.entry_count);
        let is_present = &mut self.is_present[..sums.len()];
        for row in rows {
            for (column, value) in row {
                sums[column as usize] += value;
                columns[entry_count] = column;
                entry_count += usize::from(!std::mem::replace(&mut is_present[column as usize], true));
            }
        }
        self.entry_count = entry_count;
    }

    /// Adds a zero entry in each of `candidates` that satisfies `is_selected`.
    #[inline(always)]
    pub fn insert_columns_if(&mut self, candidates: &[u32], is_selected: impl Fn(usize) -> bool) {
        let (is_present, columns, mut entry_count) =
            (&mut self.is_present[..], &mut self.columns[..], self.entry_count);
        for &column in candidates {
            let (is_present, is_selected) = (&mut is_present[column as usize], is_selected(column as usize));
            columns[entry_count] = column;
            entry_count += usize::from(is_selected & !*is_present);
            *is_present |= is_selected;
        }
        self.entry_count = entry_count;
    }

    #[inline(always)]
    pub fn remove_last_entry(&mut self) {
        self.entry_count -= 1;
        let column = self.columns[self.entry_count] as usize;
        (self.is_present[column], self.sums[column]) = (false, 0.0);
    }

    #[inline(always)]
    pub fn has_column(&self, column: u32) -> bool {
        self.is_present[column as usize]
    }

    /// The sum in `column`, which must have an entry.
    #[inline(always)]
    pub fn get_sum_mut(&mut self, column: u32) -> &mut f64 {
        debug_assert!(self.has_column(column));
        &mut self.sums[column as usize]
    }

    /// Appends the entries to `columns` and `values`, and leaves the row empty.
    #[inline]
    pub fn move_entries(&mut self, order: ColumnOrder, columns: &mut PoolVec<u32>, values: &mut PoolVec<f64>) {
        let (first_entry, count) = (columns.len(), std::mem::take(&mut self.entry_count));
        columns.extend_from_slice(&self.columns[..count]);
        let appended = &mut columns[first_entry..];
        match order {
            ColumnOrder::Insertion => {}
            ColumnOrder::Ascending if count > MAX_RANK_SORT_LENGTH => appended.sort_unstable(),
            // Columns are distinct, so the number of smaller ones is a column's sorted index.
            ColumnOrder::Ascending => {
                for first in (0..count).step_by(RANK_LANES) {
                    let keys = self.columns[first..].first_chunk().expect("columns is padded");
                    let ranks = count_smaller(keys, &self.columns[..count]);
                    (0..RANK_LANES.min(count - first)).for_each(|lane| appended[ranks[lane] as usize] = keys[lane]);
                }
            }
        }
        let sums = &mut self.sums[..];
        let is_present = &mut self.is_present[..sums.len()];
        values.extend(appended.iter().map(|&column| {
            is_present[column as usize] = false;
            std::mem::take(&mut sums[column as usize])
        }));
    }

    /// Passes each column and value to `visit`, and leaves the row empty.
    #[inline(always)]
    pub fn drain_entries(&mut self, mut visit: impl FnMut(u32, f64)) {
        let sums = &mut self.sums[..];
        let is_present = &mut self.is_present[..sums.len()];
        for &column in &self.columns[..std::mem::take(&mut self.entry_count)] {
            is_present[column as usize] = false;
            visit(column, std::mem::take(&mut sums[column as usize]));
        }
    }
}

/// For each of `keys`, the number of `columns` below it.
#[inline(never)]
fn count_smaller(keys: &[u32; RANK_LANES], columns: &[u32]) -> [u32; RANK_LANES] {
    let mut counts = [0; RANK_LANES];
    for &column in columns {
        // SSE2 compares only signed integers.
        for lane in 0..RANK_LANES {
            counts[lane] += u32::from(column.cast_signed() < keys[lane].cast_signed());
        }
    }
    counts
}
