//! The SpMV with the permuted matrix, and the true residual with the input matrix.

use std::ops::Range;

use crate::backend::layout::{Layout, SpmvLayout};
use crate::error::{Error, MAX_BLOCK_SIZE};
use crate::matrix::{BlockRows, dense};
use crate::runtime::cpu::block_row::BlockRow;
use crate::runtime::cpu::memory::{Allocator, Array};
use crate::runtime::cpu::prefetch::Prefetch;
use crate::runtime::cpu::simd::{BlockAccumulator, Origin};
use crate::runtime::cpu::storage_scalar::StorageScalar;

/// The prefetch distance in the input vector for its sequential accesses.
const PREFETCH_DISTANCE_ROWS: usize = 1536;
/// The same for its indirect accesses, which may reach other subdomains.
const PREFETCH_DISTANCE_BLOCKS: usize = 96;
/// The prefetch distance in the input matrix, whose rows are packed in permuted order.
const PACK_PREFETCH_DISTANCE_ROWS: usize = 8;

/// Each row holds its diagonal block and then the off-diagonal blocks. If `M` rounds, the diagonal block's pressure
/// column is the sum of the row's.
pub struct SpmvMatrix<M, const B: usize> {
    blocks: Array<[[M; B]; B]>,
    /// 1 for the pressure, and 0 for the other unknowns.
    pressure_mask: [f64; MAX_BLOCK_SIZE],
}

impl<M: StorageScalar, const B: usize> SpmvMatrix<M, B> {
    const IS_ROUNDED: bool = size_of::<M>() < 8;

    pub fn new(layout: &Layout, allocator: &mut Allocator) -> Result<Self, Error> {
        let pressure_mask = std::array::from_fn(|unknown| f64::from(unknown == layout.pressure_index));
        Ok(Self { blocks: allocator.allocate_zeroed(layout.block_count)?, pressure_mask })
    }

    /// Copies the permuted `rows` from `matrix`.
    ///
    /// # Safety
    /// The processor has `R`'s instruction set, and no other thread accesses `rows`.
    #[inline(always)]
    #[allow(unsafe_op_in_unsafe_fn)]
    pub unsafe fn pack_rows<R: BlockRow<B>>(&self, layout: &Layout, matrix: &BlockRows, rows: Range<usize>) {
        let input_blocks = dense::as_blocks::<B>(matrix.values());
        let SpmvLayout { slice_offsets: row_offsets, source_indices, diagonal_indices, .. } = &layout.spmv;
        let prefetch_block = |indices: &[u32], index: usize| {
            let block = input_blocks.as_ptr().wrapping_add(indices[index.min(indices.len() - 1)] as usize);
            Prefetch::ENABLED.fetch_value(block);
        };
        let mask = R::from_array(self.pressure_mask.first_chunk().expect("B is at most MAX_BLOCK_SIZE"));
        for row in rows {
            prefetch_block(diagonal_indices, row + PACK_PREFETCH_DISTANCE_ROWS);
            let off_diagonals = row_offsets[row] as usize..row_offsets[row + 1] as usize;
            let blocks = self.blocks.get_mut(off_diagonals.start + row..off_diagonals.end + row + 1);
            let mut diagonal = R::load_block(&input_blocks[diagonal_indices[row] as usize]);
            for (stored_block, index) in blocks[1..].iter_mut().zip(off_diagonals) {
                prefetch_block(source_indices, index + 6 * PACK_PREFETCH_DISTANCE_ROWS);
                Prefetch::ENABLED.fetch_stream(stored_block);
                let block = R::load_block(&input_blocks[source_indices[index] as usize]);
                R::store_block(block, stored_block);
                if Self::IS_ROUNDED {
                    for (sum, term) in diagonal.iter_mut().zip(block) {
                        *sum = sum.add_product(mask, term);
                    }
                }
            }
            R::store_block(diagonal, &mut blocks[0]);
        }
    }

    /// `output = A input` on `rows`. `prefetch_row(row)` lets the caller prefetch what it reads afterwards.
    ///
    /// # Safety
    /// The processor has `S`'s instruction set. `input` and `output` point to distinct whole vectors in [`Array`]s. No
    /// thread writes any of `input` or of the matrix, and no other thread accesses `rows` of `output`.
    #[inline(always)]
    pub unsafe fn multiply_rows<S: BlockAccumulator<B>>(
        &self,
        layout: &Layout,
        input: *const f64,
        output: *mut f64,
        rows: Range<usize>,
        prefetch: Prefetch,
        prefetch_row: impl Fn(usize),
    ) {
        let (row_offsets, columns) =
            (&layout.spmv.slice_offsets[rows.start..=rows.end], &layout.spmv.column_indices[..]);
        let mask = self.pressure_mask;
        // SAFETY: columns are permuted indices, and `blocks` was allocated for `layout`. Reads past a block or a row of
        // `input` stay inside their array's padded mapping, which no thread writes.
        unsafe {
            let get_input = |index: usize| input.add(*columns.get_unchecked(index) as usize * B);
            let mut block = self.blocks.as_ptr().add(row_offsets[0] as usize + rows.start).cast_const();
            for (row, offsets) in rows.zip(row_offsets.windows(2)) {
                let input_row = input.add(row * B);
                if prefetch.is_enabled {
                    prefetch.fetch_stream(block);
                    prefetch.fetch_stream(columns.as_ptr().add(offsets[0] as usize));
                    prefetch.fetch_stream(output.add(row * B));
                    prefetch.fetch_line(input_row.wrapping_add(PREFETCH_DISTANCE_ROWS * B));
                    prefetch_row(row);
                }
                let mut sum = S::new().add_product(block, input_row, None);
                let origin = Self::IS_ROUNDED.then_some(Origin { values: input_row, mask: &mask });
                for index in offsets[0] as usize..offsets[1] as usize {
                    block = block.add(1);
                    if prefetch.is_enabled {
                        prefetch.fetch_stream(block);
                        prefetch.fetch_line(get_input((index + PREFETCH_DISTANCE_BLOCKS).min(columns.len() - 1)));
                    }
                    sum = sum.add_product(block, get_input(index), origin);
                }
                block = block.add(1);
                sum.store_sum(output.add(row * B));
            }
        }
    }
}

/// One block row of `b - Ax`, in double precision and in the matrix's ordering.
///
/// # Safety
/// The processor has `R`'s instruction set.
#[inline(always)]
#[allow(unsafe_op_in_unsafe_fn)]
pub unsafe fn compute_row_residual<R: BlockRow<B>, const B: usize>(
    matrix: &BlockRows,
    b: &[[f64; B]],
    x: &[[f64; B]],
    row: usize,
) -> [f64; B] {
    let (pattern, mut products) = (matrix.pattern(), [R::from_scalar(0.0); B]);
    let blocks = &dense::as_blocks::<B>(matrix.values())[pattern.row_range(row)];
    for (block, &column) in blocks.iter().zip(pattern.row_columns(row)) {
        Prefetch::ENABLED.fetch_stream(block);
        let x = R::from_array(&x[column as usize]);
        for (product, values) in products.iter_mut().zip(R::load_block(block)) {
            *product = product.add_product(values, x);
        }
    }
    // b is added last: the huge terms of a singular system's iterate would absorb it, and then cancel to a false zero.
    let mut residual = b[row];
    for (residual, product) in residual.iter_mut().zip(products) {
        *residual -= product.to_array().iter().sum::<f64>();
    }
    residual
}
