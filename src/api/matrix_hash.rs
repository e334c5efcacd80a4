//! Recognises a matrix that has been seen before.

use rayon::prelude::*;
use xxhash_rust::xxh3::{Xxh3, xxh3_64_with_seed};

use crate::matrix::BlockRows;

const SAMPLED_ROW_COUNT: usize = 16;

/// A hash of those sampled rows that are stored.
pub fn hash_sampled_rows(matrix: &BlockRows) -> u64 {
    let (pattern, mut hasher) = (matrix.pattern(), Xxh3::new());
    let rows = pattern.sample_cells(SAMPLED_ROW_COUNT).filter(|row| matrix.stored_rows().contains(row));
    rows.flat_map(|row| pattern.row_range(row))
        .for_each(|block| hasher.update(bytemuck::cast_slice(matrix.get_block(block))));
    hasher.digest()
}

pub fn hash_all_rows(matrix: &BlockRows) -> u64 {
    let chunks = matrix.values().par_chunks(1 << 16).enumerate();
    chunks
        .map(|(index, chunk)| xxh3_64_with_seed(bytemuck::cast_slice(chunk), index as u64))
        .reduce(|| 0, u64::wrapping_add)
}
