//! Fills a matrix's values in one pass over memory: they are neither zeroed first nor read again to be checked.

use std::mem::MaybeUninit;
use std::ops::Range;

use rayon::prelude::*;

use super::assembler::Assembler;
use crate::io::error::Cause;
use crate::matrix::block_matrix::check_finite;
use crate::matrix::{BlockRows, Pattern, ShapeError};
use crate::runtime::memory::{advise_huge_pages, check_allocation};

/// The values that are built at a time, so that they stay in a core's cache.
const VALUES_PER_BATCH: usize = 1 << 11;
/// Fewer rows are not worth another thread.
const MIN_CELLS_PER_TASK: usize = 32;

/// One range for each thread, so that a task may have arrays as long as a row.
pub(super) fn split_among_threads(cells: Range<usize>) -> Vec<Range<usize>> {
    split_range(cells.clone(), cells.len().div_ceil(rayon::current_num_threads()).max(MIN_CELLS_PER_TASK)).collect()
}

/// Splits `cells` into batches, given the average number of values in a cell.
pub(super) fn split_into_batches(cells: Range<usize>, values_per_cell: usize) -> impl Iterator<Item = Range<usize>> {
    split_range(cells, VALUES_PER_BATCH.div_ceil(values_per_cell.max(1)))
}

fn split_range(range: Range<usize>, length: usize) -> impl Iterator<Item = Range<usize>> {
    range.clone().step_by(length).map(move |start| start..range.end.min(start + length))
}

impl Assembler {
    /// Calls `fill_batch` with a task's state, a pattern's consecutive cells, and scratch space for their blocks, all of
    /// which it must set. Also returns each task's state.
    pub(super) fn fill_rows<State: Default + Send>(
        &self,
        pattern: Pattern,
        size: usize,
        fill_batch: impl Fn(&mut State, &Pattern, Range<usize>, &mut [f64]) -> Result<(), Cause> + Sync,
    ) -> Result<(BlockRows, Vec<State>), Cause> {
        let scalar_rows = self.distribution.get_scalar_rows(pattern.block_row_count() * size);
        let stored_rows = scalar_rows.start / size..scalar_rows.end / size;
        let count_values = |cells: &Range<usize>| pattern.block_range(cells.clone()).len() * size * size;
        let value_count = count_values(&stored_rows);
        check_allocation(value_count * size_of::<f64>())?;
        let mut values = Vec::with_capacity(value_count);
        let mut remaining = &mut values.spare_capacity_mut()[..value_count];
        advise_huge_pages(remaining.as_mut_ptr().cast(), size_of_val(remaining));
        let create_task = |cells: Range<usize>| {
            (remaining.split_off_mut(..count_values(&cells)).expect("the tasks are consecutive"), cells)
        };
        let tasks: Vec<_> = split_among_threads(stored_rows.clone()).into_iter().map(create_task).collect();
        let run_task = |(mut target, cells): (&mut [MaybeUninit<f64>], Range<usize>)| {
            let (mut state, mut blocks) = (State::default(), Vec::new());
            for batch in split_into_batches(cells, value_count / stored_rows.len()) {
                blocks.resize(count_values(&batch), 0.0);
                fill_batch(&mut state, &pattern, batch.clone(), &mut blocks)?;
                let first_position = pattern.block_range(batch).start * size * size;
                check_finite(&blocks, first_position).map_err(|error| locate_value(error, &pattern, size))?;
                target.split_off_mut(..blocks.len()).expect("the batches are consecutive").write_copy_of_slice(&blocks);
            }
            assert!(target.is_empty());
            Ok(state)
        };
        let results: Vec<Result<State, Cause>> = tasks.into_par_iter().map(run_task).collect();
        let states = results.into_iter().collect::<Result<_, _>>()?;
        assert!(remaining.is_empty());
        // SAFETY: the tasks cover the first `value_count` elements, and each has written all of its own.
        unsafe { values.set_len(value_count) };
        Ok((BlockRows::from_checked_values(pattern.into(), size, stored_rows, values), states))
    }
}

/// Replaces the position of a value that is not finite by its row.
fn locate_value(error: ShapeError, pattern: &Pattern, size: usize) -> Cause {
    let ShapeError::NotFinite { position } = error else { return error.into() };
    let cell = pattern.row_offsets().partition_point(|&offset| offset as usize <= position / (size * size)) - 1;
    Cause::NotFiniteRow(cell * size + position / size % size + 1)
}
