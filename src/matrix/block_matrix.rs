//! Block CSR matrices: a range of rows, and a whole matrix.

use std::ops::{Deref, Range};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicPtr};

use rayon::prelude::*;
use xxhash_rust::xxh3::{Xxh3, xxh3_64_with_seed};

use super::Pattern;
use super::values::Values;
use crate::error::{MAX_BLOCK_SIZE, ShapeError};
use crate::runtime::RangeVisitor;
use crate::runtime::cpu::copy_streaming;

const CHECKED_CHUNK_LENGTH: usize = 1 << 17;

/// A square block pattern, with the values of consecutive block rows. Blocks are row-major, and all values are finite.
///
/// A [`BlockMatrix`] dereferences to all of its rows, as a `Vec` does to a slice.
#[derive(Clone, Debug, PartialEq)]
pub struct BlockRows {
    pattern: Arc<Pattern>,
    block_size: usize,
    stored_rows: Range<usize>,
    /// The pattern's index of the first block in `values`.
    first_block: usize,
    values: Values,
}

/// A square matrix of small dense blocks, each stored row by row. All values are finite.
#[derive(Clone, Debug, PartialEq)]
pub struct BlockMatrix(BlockRows);

impl BlockMatrix {
    /// `values` holds `block_size * block_size` scalars for each block of `pattern`.
    pub fn new(pattern: impl Into<Arc<Pattern>>, block_size: usize, values: Vec<f64>) -> Result<Self, ShapeError> {
        let pattern = pattern.into();
        let all_rows = 0..pattern.block_row_count();
        BlockRows::new(pattern, block_size, all_rows, values).map(Self)
    }

    /// The caller must leave all values finite.
    pub(super) fn values_mut(&mut self) -> &mut [f64] {
        let Values::Shared(values) = &mut self.0.values else { unreachable!("a BlockMatrix owns its values") };
        Arc::make_mut(values).as_mut_slice()
    }

    /// Calls `use_rows` with this pattern and `values`, and with a visitor that copies a range of them into this matrix.
    /// Fails if a value is not finite, and does not copy its range.
    ///
    /// # Safety
    /// Concurrent calls of the visitor must have disjoint ranges.
    pub(crate) unsafe fn copy_on_visit<T>(
        &mut self,
        values: &[f64],
        use_rows: impl FnOnce(&BlockRows, &RangeVisitor) -> T,
    ) -> Result<T, ShapeError> {
        let (stored_values, is_finite) = (AtomicPtr::new(self.values_mut().as_mut_ptr()), AtomicBool::new(true));
        let copy_range = |range: Range<usize>| {
            let (source, target) = (&values[range.clone()], stored_values.load(Relaxed).wrapping_add(range.start));
            match check_finite(source, 0) {
                // SAFETY: both arrays have the same length, and nothing else accesses this range of the stored one.
                Ok(()) => copy_streaming(source, unsafe { std::slice::from_raw_parts_mut(target, source.len()) }),
                Err(_) => is_finite.store(false, Relaxed),
            }
        };
        let result = self.with_borrowed_values(values, |rows| use_rows(rows, &copy_range));
        if is_finite.into_inner() { Ok(result) } else { check_finite(values, 0).map(|()| result) }
    }

    /// `None` unless `rows` covers its whole pattern.
    pub(crate) fn from_rows(rows: BlockRows) -> Option<Self> {
        rows.is_whole().then_some(Self(rows))
    }

    /// A hash of the block size, the pattern, the values and `rhs`.
    pub fn compute_fingerprint(&self, rhs: &[f64]) -> u64 {
        self.hash_system([self.values()], rhs)
    }
}

impl Deref for BlockMatrix {
    type Target = BlockRows;

    fn deref(&self) -> &BlockRows {
        &self.0
    }
}

impl BlockRows {
    pub(crate) fn new(
        pattern: Arc<Pattern>,
        block_size: usize,
        stored_rows: Range<usize>,
        values: Vec<f64>,
    ) -> Result<Self, ShapeError> {
        if !(1..=MAX_BLOCK_SIZE).contains(&block_size) {
            return Err(ShapeError::BlockSize(block_size));
        }
        check_values(&values, pattern.block_range(stored_rows.clone()).len() * block_size * block_size)?;
        Ok(Self::from_checked_values(pattern, block_size, stored_rows, values))
    }

    /// The arguments must pass the checks of [`Self::new`].
    pub(crate) fn from_checked_values(
        pattern: Arc<Pattern>,
        block_size: usize,
        stored_rows: Range<usize>,
        values: Vec<f64>,
    ) -> Self {
        let first_block = pattern.block_range(stored_rows.clone()).start;
        Self { pattern, block_size, stored_rows, first_block, values: Values::Shared(Arc::new(values)) }
    }

    /// Calls `use_rows` with these rows' pattern and `values`, which are neither copied nor checked to be finite.
    pub(crate) fn with_borrowed_values<T>(&self, values: &[f64], use_rows: impl FnOnce(&Self) -> T) -> T {
        assert_eq!(values.len(), self.values.len());
        // SAFETY: the rows are only lent to `use_rows`, and their clones copy the values.
        let values = Values::Borrowed(unsafe { &*std::ptr::from_ref(values) });
        use_rows(&Self { pattern: Arc::clone(&self.pattern), stored_rows: self.stored_rows(), values, ..*self })
    }

    /// Checks that borrowed values are finite, as all others are.
    pub(crate) fn check_borrowed_values(&self) -> Result<(), ShapeError> {
        if let Values::Borrowed(values) = self.values { check_finite(values, 0) } else { Ok(()) }
    }

    /// The block rows that have values.
    pub fn stored_rows(&self) -> Range<usize> {
        self.stored_rows.clone()
    }

    pub(crate) fn is_whole(&self) -> bool {
        self.stored_rows.len() == self.block_row_count()
    }

    /// The block sparsity pattern.
    pub fn pattern(&self) -> &Arc<Pattern> {
        &self.pattern
    }

    /// The number of unknowns in a cell.
    pub fn block_size(&self) -> usize {
        self.block_size
    }

    /// The number of block rows, which are called cells.
    pub fn block_row_count(&self) -> usize {
        self.pattern.block_row_count()
    }

    /// The number of scalar rows.
    pub fn unknown_count(&self) -> usize {
        self.block_row_count() * self.block_size
    }

    /// The number of stored scalars, zeros inside blocks included.
    pub fn entry_count(&self) -> usize {
        self.pattern.block_count() * self.block_size * self.block_size
    }

    /// The blocks of the stored rows, in the pattern's order.
    #[inline]
    pub fn values(&self) -> &[f64] {
        &self.values
    }

    /// A hash of the system, given all of the matrix's values as consecutive `value_chunks`.
    pub(crate) fn hash_system(&self, value_chunks: impl IntoIterator<Item: AsRef<[f64]>>, rhs: &[f64]) -> u64 {
        let indices = [self.pattern.row_offsets(), self.pattern.column_indices()].map(bytemuck::cast_slice);
        let seed = indices.iter().fold(self.block_size as u64, |seed, bytes| xxh3_64_with_seed(bytes, seed));
        let mut hasher = Xxh3::with_seed(seed);
        for chunk in value_chunks {
            hasher.update(bytemuck::cast_slice(chunk.as_ref()));
        }
        xxh3_64_with_seed(bytemuck::cast_slice(rhs), hasher.digest())
    }

    /// The block at one index of the pattern.
    #[inline]
    pub fn get_block(&self, block_index: usize) -> &[f64] {
        let block_length = self.block_size * self.block_size;
        &self.values[(block_index - self.first_block) * block_length..][..block_length]
    }
}

/// Checks that there are `expected` values, all finite.
pub(crate) fn check_values(values: &[f64], expected: usize) -> Result<(), ShapeError> {
    if values.len() != expected {
        return Err(ShapeError::ValueCount { expected, found: values.len() });
    }
    let chunks = values.par_chunks(CHECKED_CHUNK_LENGTH).enumerate();
    chunks.find_map_first(|(index, chunk)| check_finite(chunk, index * CHECKED_CHUNK_LENGTH).err()).map_or(Ok(()), Err)
}

/// `first_position` is the index of `values[0]` among all values.
pub(crate) fn check_finite(values: &[f64], first_position: usize) -> Result<(), ShapeError> {
    // An exponent of all ones carries into the sign bit. Unlike a search, that pass vectorises.
    let carries = values.iter().fold(0, |carries, value| carries | (value.abs().to_bits() + (1 << 52)));
    if carries >> 63 == 0 {
        return Ok(());
    }
    Err(ShapeError::NotFinite {
        position: first_position + values.iter().take_while(|value| value.is_finite()).count(),
    })
}
