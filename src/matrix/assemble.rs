//! Builds a block matrix from scalar entries, with one parallel task per stripe of rows.

use std::ops::Range;

use rayon::prelude::*;

use super::dense::with_block_size;
use super::entries::{Entries, Stripe};
use super::{BlockRows, MAX_BLOCK_SIZE, MAX_UNKNOWNS, Pattern, ShapeError};
use crate::runtime::memory::{allocate_zeros_on_huge_pages, check_allocation};

pub(crate) struct AssemblyResult {
    pub matrix: BlockRows,
    /// The number of entries that were summed into an earlier one at the same position.
    pub duplicate_count: usize,
}

/// Checks that `block_size` is supported and divides `unknown_count`.
pub(crate) fn check_block_size(unknown_count: usize, block_size: usize) -> Result<(), ShapeError> {
    if !(1..=MAX_BLOCK_SIZE).contains(&block_size) {
        Err(ShapeError::BlockSize(block_size))
    } else if !unknown_count.is_multiple_of(block_size) {
        Err(ShapeError::PartialCell { unknowns: unknown_count, block_size })
    } else {
        Ok(())
    }
}

/// Checks that enough memory is available to build the pattern of `entries`.
pub(crate) fn check_pattern_memory(entries: &Entries) -> Result<(), ShapeError> {
    // Per row or entry: while its stripe is processed, and until the stripes are concatenated.
    const SCRATCH_BYTES: usize = 28;
    const RETAINED_BYTES: usize = 8;
    let mut stripe_sizes: Vec<_> =
        entries.stripes.iter().map(|stripe| stripe.count_entries() + stripe.rows.len()).collect();
    stripe_sizes.sort_unstable();
    let concurrent_size: usize = stripe_sizes.iter().rev().take(rayon::current_num_threads()).sum();
    check_allocation(
        SCRATCH_BYTES * concurrent_size + RETAINED_BYTES * (stripe_sizes.iter().sum::<usize>() + entries.unknown_count),
    )
}

/// Stores every block that holds an entry, and the diagonal. Duplicates are summed in input order.
/// Only `stored_rows`, which are whole stripes of scalar rows, get values.
pub(crate) fn assemble_blocks(
    entries: Entries,
    block_size: usize,
    stored_rows: Range<usize>,
) -> Result<AssemblyResult, ShapeError> {
    check_block_size(entries.unknown_count, block_size)?;
    check_pattern_memory(&entries)?;
    let stripes = entries.stripes;
    let block_rows = stored_rows.start / block_size..stored_rows.end / block_size;
    let build_rows =
        |stripe: &Stripe| with_block_size!(block_size, B => PatternRows::from_stripe::<B>(stripe, stripe.rows.clone()));
    let pattern = concatenate_rows(stripes.par_iter().map(build_rows).collect())?;

    let block_length = block_size * block_size;
    let value_count = pattern.block_range(block_rows.clone()).len() * block_length;
    check_allocation(value_count * (size_of::<f64>() + size_of::<bool>()))?;
    let mut values = allocate_zeros_on_huge_pages(value_count);
    let mut remaining = values.as_mut_slice();
    let mut tasks = Vec::new();
    for stripe in stripes.into_iter().filter(|stripe| stored_rows.contains(&stripe.rows.start)) {
        let [first, end] = [stripe.rows.start, stripe.rows.end].map(|row| pattern.row_offsets()[row / block_size]);
        let stripe_values;
        (stripe_values, remaining) = remaining.split_at_mut((end - first) as usize * block_length);
        tasks.push((stripe, stripe_values));
    }
    let duplicates = tasks
        .into_par_iter()
        .map(|(stripe, slice)| with_block_size!(block_size, B => fill_values::<B>(&stripe, &pattern, slice)))
        .sum();
    Ok(AssemblyResult {
        matrix: BlockRows::new(pattern.into(), block_size, block_rows, values)?,
        duplicate_count: duplicates,
    })
}

/// The CSR pattern of consecutive block rows.
pub(crate) struct PatternRows {
    pub offsets: Vec<usize>,
    pub columns: Vec<u32>,
}

impl PatternRows {
    /// The blocks of `stripe` in the scalar range `rows`, plus the diagonal.
    pub fn from_stripe<const B: usize>(stripe: &Stripe, rows: Range<usize>) -> Self {
        let cells = (rows.start / B) as u32..(rows.end / B) as u32;
        let mut blocks: Vec<_> = cells.clone().map(|cell| (cell, cell)).collect();
        let mut previous = blocks[0];
        stripe.for_each(|entry| {
            let block = (entry.row / B as u32, entry.column / B as u32);
            if block != previous && cells.contains(&block.0) {
                blocks.push(block);
                previous = block;
            }
        });

        // A counting sort by cell, which leaves each cursor at the end of its row.
        let mut cursors = vec![0; cells.len() + 1];
        for &(cell, _) in &blocks {
            cursors[(cell - cells.start) as usize + 1] += 1;
        }
        for cell in 0..cells.len() {
            cursors[cell + 1] += cursors[cell];
        }
        let mut unsorted = vec![0; blocks.len()];
        for (cell, column) in blocks {
            let cursor = &mut cursors[(cell - cells.start) as usize];
            unsorted[*cursor] = column;
            *cursor += 1;
        }

        let (mut offsets, mut columns, mut start) = (vec![0], Vec::new(), 0);
        for &end in &cursors[..cells.len()] {
            let row = &mut unsorted[start..end];
            row.sort_unstable();
            columns.extend(row.chunk_by(u32::eq).map(|duplicates| duplicates[0]));
            offsets.push(columns.len());
            start = end;
        }
        columns.shrink_to_fit();
        Self { offsets, columns }
    }
}

pub(crate) fn concatenate_rows(stripes: Vec<PatternRows>) -> Result<Pattern, ShapeError> {
    let block_count: usize = stripes.iter().map(|rows| rows.columns.len()).sum();
    u32::try_from(block_count).map_err(|_| ShapeError::TooLarge)?;
    let (mut row_offsets, mut columns) = (vec![0], Vec::with_capacity(block_count));
    for rows in stripes {
        row_offsets.extend(rows.offsets[1..].iter().map(|offset| (columns.len() + offset) as u32));
        columns.extend(rows.columns);
    }
    Pattern::new(row_offsets, columns)
}

/// Writes a stripe's entries into its slice of the values, and returns the duplicate count.
fn fill_values<const B: usize>(stripe: &Stripe, pattern: &Pattern, values: &mut [f64]) -> usize {
    let first_block = pattern.row_range(stripe.rows.start / B).start;
    let mut is_written = vec![false; values.len()];
    let (mut current, mut block_start, mut duplicates) = (None, 0, 0);
    stripe.for_each(|entry| {
        let (row, column) = (entry.row as usize, entry.column as usize);
        if current != Some((row / B, column / B)) {
            current = Some((row / B, column / B));
            let block_index =
                pattern.find_block(row / B, column / B).expect("the pattern was built from these entries");
            block_start = (block_index - first_block) * B * B;
        }
        let slot = block_start + row % B * B + column % B;
        // Adding to the initial zero would lose the sign of -0.
        if std::mem::replace(&mut is_written[slot], true) {
            values[slot] += entry.value;
            duplicates += 1;
        } else {
            values[slot] = entry.value;
        }
    });
    duplicates
}

/// The number of unknowns, if a matrix of this shape can be held.
pub(crate) fn check_square(rows: usize, columns: usize) -> Result<usize, ShapeError> {
    match rows {
        _ if rows != columns => Err(ShapeError::NotSquare { rows, columns }),
        0 => Err(ShapeError::Empty),
        1..=MAX_UNKNOWNS => Ok(rows),
        _ => Err(ShapeError::TooLarge),
    }
}
