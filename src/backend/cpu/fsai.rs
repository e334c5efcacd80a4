//! The factored sparse approximate inverse: one small dense elimination for each row, and two SpMVs to apply it.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use crate::backend::Operation;
use crate::backend::layout::{FsaiLayout, Layout, MAX_FSAI_ROW_LENGTH};
use crate::error::Error;
use crate::matrix::BlockRows;
use crate::matrix::dense::{self, Block};
use crate::preconditioner::FsaiFactor;
use crate::runtime::cpu::memory::{Allocator, Array};
use crate::runtime::cpu::prefetch::Prefetch;
use crate::runtime::cpu::runner::Runner;
use crate::runtime::cpu::simd::{BlockAccumulator, Isa};
use crate::runtime::cpu::storage_scalar::{StorageScalar, round_block};

/// The dense matrix `S` of one row.
type Submatrix<const B: usize> = [[Block<B>; MAX_FSAI_ROW_LENGTH]; MAX_FSAI_ROW_LENGTH];

pub struct Fsai<M, const B: usize> {
    layout: Arc<FsaiLayout>,
    blocks: Array<[[M; B]; B]>,
}

impl<M: StorageScalar, const B: usize> Fsai<M, B> {
    pub fn new(fsai: &Arc<FsaiLayout>, allocator: &mut Allocator) -> Result<Self, Error> {
        Ok(Self { layout: Arc::clone(fsai), blocks: allocator.allocate_zeroed(fsai.column_indices.len())? })
    }

    pub fn compute_factors<I: Isa>(
        &self,
        layout: &Layout,
        matrix: &BlockRows,
        runner: &mut Runner<I, Operation>,
    ) -> Result<(), Error> {
        let fsai = &*self.layout;
        let singular_row = AtomicUsize::new(usize::MAX);
        runner.run_chunks(Operation::Factor, layout.block_row_count(), |rows| {
            let mut submatrix = [[[[0.0; B]; B]; MAX_FSAI_ROW_LENGTH]; MAX_FSAI_ROW_LENGTH];
            for row in rows {
                let (start, end) = (fsai.row_offsets[row] as usize, fsai.row_offsets[row + 1] as usize);
                let (source_indices, last) =
                    (&fsai.source_indices[fsai.source_offsets[row] as usize..], end - start - 1);
                if eliminate_submatrix(&mut submatrix, last + 1, source_indices, dense::as_blocks(matrix.values()))
                    .is_none()
                {
                    singular_row.fetch_min(row, Relaxed);
                }
                // SAFETY: only this task accesses this row of G and this column of H.
                let store_block = |index: usize, block: &Block<B>| unsafe {
                    self.blocks.get_mut(index..index + 1)[0] = round_block(block)
                };
                (0..=last).for_each(|column| store_block(start + column, &submatrix[last][column]));
                for (blocks, &transpose_index) in submatrix.iter().zip(&fsai.transpose_indices[start..end - 1]) {
                    store_block(transpose_index as usize, &blocks[last].map(|values| values.map(|value| -value)));
                }
            }
        });
        match singular_row.into_inner() {
            usize::MAX => Ok(()),
            row => Err(layout.permutation.create_singular_pivot_error(row)),
        }
    }

    /// `output = G input` or `output = H input`
    ///
    /// # Safety
    /// `S` uses the instruction set `I`. `input` and `output` are whole vectors, which no other thread accesses.
    pub unsafe fn multiply_factor<I: Isa, S: BlockAccumulator<B>>(
        &self,
        factor: FsaiFactor,
        input: &Array<f64>,
        output: &Array<f64>,
        runner: &mut Runner<I, Operation>,
        prefetch: Prefetch,
    ) {
        assert!(!std::ptr::eq(input, output), "the FSAI product's input and output must be different vectors");
        let fsai = &*self.layout;
        let row_count = fsai.row_offsets.len() / 2;
        let first_row = if factor == FsaiFactor::Lower { 0 } else { row_count };
        runner.run_chunks(
            Operation::Inverse,
            row_count,
            #[inline(always)]
            // SAFETY: chunks are disjoint, only `output` is written, and columns are permuted indices.
            |rows: Range<usize>| unsafe {
                for (row, offsets) in rows.clone().zip(fsai.row_offsets[first_row + rows.start..].windows(2)) {
                    let mut sum = S::new();
                    let row_range = offsets[0] as usize..offsets[1] as usize;
                    for (index, &column) in row_range.clone().zip(&fsai.column_indices[row_range]) {
                        let (block, column) = (self.blocks.as_ptr().add(index), column as usize);
                        prefetch.fetch_stream(block);
                        sum = sum.add_product(block, input.as_ptr().add(column * B), None);
                    }
                    let (input_row, output_row) = (input.as_ptr().add(row * B), output.as_ptr().add(row * B));
                    sum.store_sum(output_row);
                    // H's unit diagonal is not stored.
                    if first_row > 0 {
                        (0..B).for_each(|entry| *output_row.add(entry) += *input_row.add(entry));
                    }
                }
            },
        );
    }
}

/// Gathers `S` and runs Gauss-Jordan elimination in place, except for the last step above the diagonal. The last row is
/// then the row of `G`, and the last column above it is minus the column of `H`. Returns `None` if a pivot is singular.
#[inline(never)]
fn eliminate_submatrix<const B: usize>(
    submatrix: &mut Submatrix<B>,
    size: usize,
    source_indices: &[u32],
    input_blocks: &[Block<B>],
) -> Option<()> {
    for (index, &source_index) in source_indices[..size * size].iter().enumerate() {
        submatrix[index / size][index % size] =
            input_blocks.get(source_index as usize).copied().unwrap_or([[0.0; B]; B]);
    }
    for step in 0..size {
        let inverse = dense::invert_block(&submatrix[step][step])?;
        for (column, block) in submatrix[step][..size].iter_mut().enumerate() {
            *block = if column == step { inverse } else { dense::multiply_blocks(&inverse, block) };
        }
        for row in (0..size).filter(|&row| row != step && step + 1 < size) {
            let [row, pivot_row] = submatrix.get_disjoint_mut([row, step]).ok()?;
            let multiplier = std::mem::replace(&mut row[step], [[0.0; B]; B]);
            // Most multipliers are zero, since a cell's neighbours are seldom adjacent to each other.
            if multiplier != [[0.0; B]; B] {
                row[..size]
                    .iter_mut()
                    .zip(pivot_row)
                    .for_each(|(block, term)| dense::subtract_product(block, &multiplier, term));
            }
        }
    }
    Some(())
}
