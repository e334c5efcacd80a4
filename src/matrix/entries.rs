//! Unordered scalar entries, delta-encoded until they are assembled into blocks.
//!
//! The rows are split into stripes that are aligned to every block size, so that one thread can assemble each stripe
//! regardless of the input order.

use std::hint::select_unpredictable;
use std::ops::Range;

use rayon::prelude::*;

use super::ShapeError;
use crate::runtime::memory::check_allocation;

/// The least common multiple of the block sizes.
pub(crate) const BLOCK_SIZE_LCM: usize = 840;
const MAX_STRIPE_COUNT: usize = 256;
/// Rows or columns per parallel task when entries are collected.
const LINES_PER_TASK: usize = 2048;
/// Memory per collected entry: its encoded form, and scratch space for sorting.
pub(crate) const BYTES_PER_COLLECTED_ENTRY: usize = 40;

/// One scalar of a matrix. Indices are zero-based.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Entry {
    pub row: u32,
    pub column: u32,
    pub value: f64,
}

impl Entry {
    /// Zeroes the value outside `rows`; the encoded position alone takes a ninth of the memory.
    pub fn zero_outside_rows(self, rows: &Range<usize>) -> Self {
        Self { value: if rows.contains(&(self.row as usize)) { self.value } else { 0.0 }, ..self }
    }
}

/// Delta-encoded entries of one stripe. Consecutive entries of a file are close, so most positions take one byte
/// instead of eight. Zeros, about half of a Jacobian's values, take one bit.
pub(crate) struct EncodedChunk {
    stripe: usize,
    /// Per entry: the [`HAS_VALUE`] bit, and either [`ESCAPE`] or the row delta (three bits) and column delta (four).
    codes: Vec<u8>,
    absolute_positions: Vec<[u32; 2]>,
    /// The values other than +0, and one padding value so that zeros need no branch.
    values: Vec<f64>,
}

const HAS_VALUE: u8 = 0x80;
/// The delta code of an entry whose position is in `absolute_positions`.
const ESCAPE: u8 = 0;
const ROW_BIAS: u32 = 4;
const COLUMN_BIAS: u32 = 8;

impl EncodedChunk {
    fn from_entries(stripe: usize, entries: &[Entry]) -> Self {
        let has_value = |entry: &Entry| entry.value.to_bits() != 0;
        let mut values = vec![0.0; entries.iter().filter(|entry| has_value(entry)).count() + 1];
        let mut codes = vec![ESCAPE; entries.len()];
        let mut absolute_positions = Vec::new();
        let (mut row, mut column, mut value_count) = (0, 0, 0);
        for (entry, code) in entries.iter().zip(&mut codes) {
            let row_delta = entry.row.wrapping_sub(row).wrapping_add(ROW_BIAS);
            let column_delta = entry.column.wrapping_sub(column).wrapping_add(COLUMN_BIAS);
            (row, column) = (entry.row, entry.column);
            let is_near = row_delta < 2 * ROW_BIAS && column_delta < 2 * COLUMN_BIAS;
            let delta = if is_near { (row_delta << 4 | column_delta) as u8 } else { ESCAPE };
            if delta == ESCAPE {
                absolute_positions.push([row, column]);
            }
            *code = delta | (u8::from(has_value(entry)) * HAS_VALUE);
            values[value_count] = entry.value;
            value_count += usize::from(has_value(entry));
        }
        absolute_positions.shrink_to_fit();
        Self { stripe, codes, absolute_positions, values }
    }

    #[inline(always)]
    fn for_each(&self, mut visit: impl FnMut(Entry)) {
        let (mut row, mut column, mut position_count, mut value_count) = (0_u32, 0_u32, 0, 0);
        for &code in &self.codes {
            let (delta, has_value) = (code & !HAS_VALUE, code & HAS_VALUE != 0);
            if delta == ESCAPE {
                [row, column] = self.absolute_positions[position_count];
                position_count += 1;
            } else {
                row = row.wrapping_add(u32::from(delta >> 4).wrapping_sub(ROW_BIAS));
                column = column.wrapping_add(u32::from(delta & 15).wrapping_sub(COLUMN_BIAS));
            }
            // Without a bounds panic, passes that ignore the value do not load it.
            let bits = self.values.get(value_count).map_or(0, |value| value.to_bits());
            value_count += usize::from(has_value);
            visit(Entry { row, column, value: f64::from_bits(select_unpredictable(has_value, bits, 0)) });
        }
    }
}

/// A stripe has `BLOCK_SIZE_LCM << shift` rows.
fn compute_stripe_shift(unknown_count: usize) -> u32 {
    unknown_count.div_ceil(BLOCK_SIZE_LCM * MAX_STRIPE_COUNT).next_power_of_two().ilog2()
}

pub(crate) fn compute_stripe_height(unknown_count: usize) -> usize {
    BLOCK_SIZE_LCM << compute_stripe_shift(unknown_count)
}

/// Encodes entries by stripe, keeping their order within each. Rows past the end go to the last stripe.
pub(crate) fn encode_entries(unknown_count: usize, entries: &mut [Entry]) -> Vec<EncodedChunk> {
    let shift = compute_stripe_shift(unknown_count);
    let last_row = (unknown_count - 1) as u32;
    let find_stripe = |entry: &Entry| (entry.row.min(last_row) / BLOCK_SIZE_LCM as u32) >> shift;
    entries.sort_by_key(find_stripe);
    let mut chunks = Vec::new();
    let mut remaining = &*entries;
    while let Some(stripe) = remaining.first().map(find_stripe) {
        let chunk;
        (chunk, remaining) = remaining.split_at(remaining.partition_point(|entry| find_stripe(entry) == stripe));
        chunks.push(EncodedChunk::from_entries(stripe as usize, chunk));
    }
    chunks
}

/// The entries of a range of rows, in input order.
pub(crate) struct Stripe {
    pub rows: Range<usize>,
    chunks: Vec<EncodedChunk>,
}

impl Stripe {
    #[inline(always)]
    pub fn for_each(&self, mut visit: impl FnMut(Entry)) {
        for chunk in &self.chunks {
            chunk.for_each(&mut visit);
        }
    }

    pub fn count_entries(&self) -> usize {
        self.chunks.iter().map(|chunk| chunk.codes.len()).sum()
    }

    fn find_empty_row(&self) -> Option<usize> {
        let mut is_filled = vec![false; self.rows.len()];
        self.for_each(|entry| is_filled[entry.row as usize - self.rows.start] = true);
        is_filled.iter().position(|&is_filled| !is_filled).map(|offset| self.rows.start + offset)
    }
}

/// All entries of a square matrix with at least one row. A position may occur more than once.
pub(crate) struct Entries {
    pub unknown_count: usize,
    pub stripes: Vec<Stripe>,
}

impl Entries {
    pub fn new(unknown_count: usize, chunks: impl IntoIterator<Item = EncodedChunk>) -> Self {
        let stripe_rows = compute_stripe_height(unknown_count);
        let create_stripe =
            |first: usize| Stripe { rows: first..unknown_count.min(first + stripe_rows), chunks: Vec::new() };
        let mut stripes: Vec<Stripe> = (0..unknown_count).step_by(stripe_rows).map(create_stripe).collect();
        for chunk in chunks {
            stripes[chunk.stripe].chunks.push(chunk);
        }
        Self { unknown_count, stripes }
    }

    /// Collects, in parallel, the entries that `append_entries` adds for each of `count` rows or columns.
    pub fn from_lines(
        unknown_count: usize,
        count: usize,
        append_entries: impl Fn(usize, &mut Vec<Entry>) + Sync,
    ) -> Self {
        let tasks = (0..count.div_ceil(LINES_PER_TASK)).into_par_iter().map_init(Vec::new, |entries, task| {
            entries.clear();
            (task * LINES_PER_TASK..count).take(LINES_PER_TASK).for_each(|index| append_entries(index, entries));
            encode_entries(unknown_count, entries)
        });
        Self::new(unknown_count, tasks.flatten_iter().collect::<Vec<_>>())
    }

    /// Adds the entries of a matrix of the same size.
    pub fn append(&mut self, other: Self) {
        self.stripes.iter_mut().zip(other.stripes).for_each(|(stripe, other)| stripe.chunks.extend(other.chunks));
    }

    pub fn count_entries(&self) -> usize {
        self.stripes.iter().map(Stripe::count_entries).sum()
    }

    /// Moves each entry to the position that `map_position` returns in a matrix of `unknown_count` rows, or drops it.
    /// Only the scalar rows in `stored_rows` keep their values.
    pub fn remap_positions(
        self,
        unknown_count: usize,
        stored_rows: Range<usize>,
        map_position: impl Fn(u32, u32) -> Option<[u32; 2]> + Sync,
    ) -> Result<Vec<EncodedChunk>, ShapeError> {
        // Each chunk is freed once it is re-encoded, but any delta may become an absolute position.
        check_allocation(self.count_entries() * size_of::<[u32; 2]>())?;
        let chunks = self.stripes.into_par_iter().flat_map_iter(|stripe| stripe.chunks).flat_map_iter(|chunk| {
            let mut entries = Vec::new();
            chunk.for_each(|Entry { row, column, value }| {
                if let Some([row, column]) = map_position(row, column) {
                    entries.push(Entry { row, column, value }.zero_outside_rows(&stored_rows));
                }
            });
            encode_entries(unknown_count, &mut entries)
        });
        Ok(chunks.collect())
    }

    /// Whether an entry lies in the last row or the last column.
    pub fn has_last_index(&self) -> bool {
        let last = (self.unknown_count - 1) as u32;
        self.stripes.par_iter().any(|stripe| {
            let mut is_found = false;
            stripe.for_each(|entry| is_found |= entry.row == last || entry.column == last);
            is_found
        })
    }

    pub fn find_empty_row(&self) -> Option<usize> {
        self.stripes.par_iter().find_map_first(Stripe::find_empty_row)
    }
}
