//! The traits that kernels are generic over: an instruction set, and its accumulator of block-vector products.

use super::block_row::BlockRow;
use super::storage_scalar::StorageScalar;
use crate::error::MAX_BLOCK_SIZE;

/// An instruction set. A kernel is written once, and compiled for each implementation.
pub trait Isa: 'static {
    /// Whether this processor has the instructions.
    fn is_available() -> bool;

    /// Runs `kernel`, which must be inlined, with the instructions enabled.
    ///
    /// # Safety
    /// [`Self::is_available`] is true.
    unsafe fn run_kernel<R>(kernel: impl FnOnce() -> R) -> R;
}

/// The number of values that a block row occupies in a work vector, so that 3 becomes one whole register.
pub const fn get_padded_size(block_size: usize) -> usize {
    if block_size == 3 { 4 } else { block_size }
}

/// The values that [`BlockAccumulator::add_product`] subtracts from its vector: `mask values`, entry by entry.
#[derive(Clone, Copy)]
pub struct Origin<'a> {
    pub values: *const f64,
    /// Ones and zeros; zero beyond the block size.
    pub mask: &'a [f64; MAX_BLOCK_SIZE],
}

/// A running sum of products `block x`, with blocks of `B` by `B` values.
///
/// # Safety
/// For every method: the processor has the implementation's instruction set, the pointers are valid for the stated
/// lengths, and no other thread writes what it reads. A block is read up to three values past its end.
pub trait BlockAccumulator<const B: usize>: Copy + 'static {
    /// A block row in the same instruction set.
    type Row: BlockRow<B>;

    /// A sum of zero.
    unsafe fn new() -> Self;

    /// Adds `block (x - origin)`. It reads up to `get_padded_size(B)` values of `x` and `origin`, ignoring the padding.
    unsafe fn add_product<T: StorageScalar>(
        self,
        block: *const [[T; B]; B],
        x: *const f64,
        origin: Option<Origin>,
    ) -> Self;

    /// Adds `block x`. It reads exactly `B` values of `x`, so another thread may write the next one.
    #[inline(always)]
    unsafe fn add_unpadded_product<T: StorageScalar>(self, block: *const [[T; B]; B], x: *const f64) -> Self {
        // SAFETY: an implementation whose `add_product` reads more than `B` values overrides this method.
        unsafe { self.add_product(block, x, None) }
    }

    /// Writes `B` values.
    unsafe fn store_sum(self, output: *mut f64);

    /// Writes up to `get_padded_size(B)` values.
    #[inline(always)]
    unsafe fn store_padded_sum(self, output: *mut f64) {
        // SAFETY: the padded size is at least `B`.
        unsafe { self.store_sum(output) }
    }

    /// `output -= sum`, on up to `get_padded_size(B)` values.
    unsafe fn subtract_sum_from(self, output: *mut f64);
}

/// The baseline instructions of the compilation target.
pub struct Portable;

impl Isa for Portable {
    fn is_available() -> bool {
        true
    }

    #[inline(always)]
    unsafe fn run_kernel<R>(kernel: impl FnOnce() -> R) -> R {
        kernel()
    }
}

#[allow(unsafe_op_in_unsafe_fn)]
impl<const B: usize> BlockAccumulator<B> for [f64; B] {
    type Row = Self;

    #[inline(always)]
    unsafe fn new() -> Self {
        [0.0; B]
    }

    #[inline(always)]
    unsafe fn add_product<T: StorageScalar>(
        mut self,
        block: *const [[T; B]; B],
        x: *const f64,
        origin: Option<Origin>,
    ) -> Self {
        for column in 0..B {
            let x = *x.add(column) - origin.map_or(0.0, |origin| origin.mask[column] * *origin.values.add(column));
            for (sum, row) in self.iter_mut().zip(&*block) {
                *sum += row[column].to_f64() * x;
            }
        }
        self
    }

    #[inline(always)]
    unsafe fn store_sum(self, output: *mut f64) {
        *output.cast() = self;
    }

    #[inline(always)]
    unsafe fn subtract_sum_from(self, output: *mut f64) {
        for (row, sum) in self.into_iter().enumerate() {
            *output.add(row) -= sum;
        }
    }
}
