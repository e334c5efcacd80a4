//! Rejects a problem that exceeds a workload's limits or the available memory.

use indicatif::{DecimalBytes, HumanCount};

use crate::Error;
use crate::runtime::memory::find_exceeded_memory_limit;

/// Saturates instead of overflowing.
pub(super) fn count_cells(grid: [usize; 3]) -> usize {
    grid.into_iter().fold(1, usize::saturating_mul)
}

/// Fails unless `grid` has 1 to `max_count` of `items`, and memory for them.
pub(super) fn check_grid(grid: [usize; 3], items: &str, max_count: u64, bytes_per_item: f64) -> Result<(), Error> {
    let ([x, y, z], count) = (grid, count_cells(grid) as u64);
    if !(1..=max_count).contains(&count) {
        return Err(Error::Invalid(format!("{x}x{y}x{z}: the grid must have 1 to {} {items}", HumanCount(max_count))));
    }
    check_memory(grid, (count as f64 * bytes_per_item) as u64)
}

pub(super) fn check_memory([x, y, z]: [usize; 3], required: u64) -> Result<(), Error> {
    let Some(total) = find_exceeded_memory_limit(required) else { return Ok(()) };
    let [required, total] = [required, total].map(DecimalBytes);
    Err(Error::OutOfMemory(format!(
        "{x}x{y}x{z} needs about {required} of memory, but there are {total}; try a smaller grid"
    )))
}
