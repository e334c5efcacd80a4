//! The CPU back end's threads and arrays.

use std::marker::PhantomData;
use std::ops::Range;
use std::sync::Arc;

use super::block_ilu::BlockIlu;
use super::fsai::Fsai;
use super::pressure::PressureSolver;
use super::spmv::SpmvMatrix;
use super::vectors::Vectors;
use crate::backend::Operation;
use crate::backend::layout::Layout;
use crate::error::Error;
use crate::krylov::{DOTS, Scalars};
use crate::runtime::cpu::prefetch::Prefetch;
use crate::runtime::cpu::reduction::Reduction;
use crate::runtime::cpu::runner::Runner;
use crate::runtime::cpu::simd::{BlockAccumulator, Isa};
use crate::runtime::cpu::storage_scalar::StorageScalar;

/// `S` accumulates block products in the instruction set `I`. `M` stores the matrix and pivots, and `F` the factors.
pub struct CpuBackend<I, S, M, F, const B: usize> {
    pub layout: Arc<Layout>,
    pub runner: Runner<I, Operation>,
    pub thread_count: usize,
    pub reduction: Reduction<DOTS>,
    pub vectors: Vectors<M>,
    pub spmv_matrix: SpmvMatrix<M, B>,
    /// The arrays of those stages that the preconditioner has.
    pub ilu: Option<BlockIlu<M, F, B>>,
    pub pressure: Option<PressureSolver<M, B>>,
    pub fsai: Option<Fsai<M, B>>,
    pub scalars: Scalars,
    pub prefetch: Prefetch,
    /// Excludes the pressure solver's.
    pub allocated_bytes: usize,
    accumulator: PhantomData<fn() -> S>,
}

impl<I: Isa, S: BlockAccumulator<B>, M: StorageScalar, F: StorageScalar, const B: usize> CpuBackend<I, S, M, F, B> {
    pub fn new(layout: Arc<Layout>, thread_count: usize) -> Result<Self, Error> {
        let mut runner = Runner::new(thread_count)?;
        let allocator = &mut runner.create_allocator();
        let prefetch = Prefetch::new(layout.block_count * size_of::<[[M; B]; B]>(), thread_count);
        let create_ilu = |ilu, allocator| BlockIlu::new(&layout, ilu, thread_count, prefetch, allocator);
        Ok(Self {
            vectors: Vectors::new(&layout, allocator)?,
            spmv_matrix: SpmvMatrix::new(&layout, allocator)?,
            ilu: layout.get_ilu().map(|ilu| create_ilu(ilu, &mut *allocator)).transpose()?,
            fsai: layout.get_fsai().map(|fsai| Fsai::new(fsai, allocator)).transpose()?,
            pressure: None,
            reduction: Reduction::new(layout.block_row_count(), allocator)?,
            allocated_bytes: allocator.allocated_bytes + layout.count_host_bytes(),
            scalars: Scalars::default(),
            accumulator: PhantomData,
            layout,
            runner,
            thread_count,
            prefetch,
        })
    }

    pub fn to_scalar_range(cells: &Range<usize>) -> Range<usize> {
        cells.start * B..cells.end * B
    }
}
