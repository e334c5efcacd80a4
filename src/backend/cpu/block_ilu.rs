//! Block ILU(0) on subdomains: the stored factors, and the triangular solves in a work vector that stays in cache.

use std::ops::Range;
use std::sync::Arc;

use super::ilu_factorization::IluFactorization;
use super::vectors::Vectors;
use crate::backend::layout::{BLOCKS_PER_TASK, BlockIluLayout, Layout, Task};
use crate::error::Error;
use crate::krylov::{Scalars, Update, Vector};
use crate::matrix::BlockRows;
use crate::matrix::dense::Block;
use crate::runtime::cpu::memory::{Allocator, Array};
use crate::runtime::cpu::prefetch::Prefetch;
use crate::runtime::cpu::simd::{BlockAccumulator, get_padded_size};
use crate::runtime::cpu::storage_scalar::StorageScalar;

/// Rows that are updated at a time, so that they are still in the L1 cache when their pivots are applied.
const STRIP_LENGTH: usize = 64;

type TaskBlocks<F, const B: usize> = [[[F; B]; B]; BLOCKS_PER_TASK];

pub struct BlockIlu<M, F, const B: usize> {
    pub layout: Arc<BlockIluLayout>,
    /// `inv(D)`, by subdomain and slot.
    inverse_pivots: Array<[[M; B]; B]>,
    factors: Array<TaskBlocks<F, B>>,
    /// The tasks with 16-bit slots, if every subdomain is small enough.
    compact_tasks: Option<Array<Task<u16>>>,
    task_offsets: Vec<usize>,
    /// For the overlap rows of all subdomains: the right-hand side before the solves, and the result after them.
    overlap_values: Array<[f64; B]>,
    scratch: Vec<Scratch<B>>,
    prefetch: Prefetch,
}

/// The scratch arrays for one subdomain at a time.
struct Scratch<const B: usize> {
    work_vector: Array<f64>,
    pivots: Array<Block<B>>,
    triangle_blocks: Array<[Block<B>; 2]>,
}

impl<M: StorageScalar, F: StorageScalar, const B: usize> BlockIlu<M, F, B> {
    pub fn new(
        layout: &Layout,
        ilu: &Arc<BlockIluLayout>,
        thread_count: usize,
        prefetch: Prefetch,
        allocator: &mut Allocator,
    ) -> Result<Self, Error> {
        let (max_row_count, task_offsets) = (ilu.find_max_row_count(), ilu.compute_task_offsets());
        let task_count = task_offsets[ilu.subdomains.len()];
        let compact_tasks: Option<Array<Task<u16>>> =
            (max_row_count <= u16::MAX.into()).then(|| allocator.allocate_zeroed(task_count)).transpose()?;
        if let Some(compact_tasks) = &compact_tasks {
            allocator.run_tasks(ilu.subdomains.len(), |index| {
                // SAFETY: the subdomains' ranges are disjoint.
                let compact_tasks = unsafe { compact_tasks.get_mut(task_offsets[index]..task_offsets[index + 1]) };
                let pairs = compact_tasks.iter_mut().zip(&ilu.subdomains[index].tasks.slots);
                pairs.for_each(|(compact_task, task)| *compact_task = task.map(|slot| slot as u16));
            });
        }
        let scratch = (0..thread_count.min(ilu.subdomains.len())).map(|_| {
            Ok(Scratch {
                work_vector: allocator.allocate_zeroed(max_row_count * get_padded_size(B))?,
                pivots: allocator.allocate_zeroed(max_row_count)?,
                triangle_blocks: allocator.allocate_zeroed(ilu.find_max_scratch_edge_count())?,
            })
        });
        Ok(Self {
            scratch: scratch.collect::<Result<_, Error>>()?,
            inverse_pivots: allocator.allocate_zeroed(ilu.decomposition.count_rows())?,
            factors: allocator.allocate_zeroed(task_count)?,
            layout: Arc::clone(ilu),
            overlap_values: allocator.allocate_zeroed(layout.count_overlap_rows())?,
            compact_tasks,
            task_offsets,
            prefetch,
        })
    }

    /// There is one for each thread or one for each subdomain, whichever are fewer.
    fn get_scratch(&self, index: usize, thread_index: usize) -> &Scratch<B> {
        &self.scratch[if self.scratch.len() == self.layout.subdomains.len() { index } else { thread_index }]
    }

    /// Factors subdomain `index` and stores its factors. The error is the local row whose pivot is singular.
    ///
    /// # Safety
    /// The processor has `S`'s instruction set. No concurrent call has the same `index` or the same `thread_index`.
    #[inline(always)]
    pub unsafe fn factor_subdomain<S: BlockAccumulator<B>>(
        &self,
        matrix: &BlockRows,
        index: usize,
        thread_index: usize,
    ) -> Result<(), usize> {
        let (subdomain, layout) = (&self.layout.decomposition.subdomains[index], &self.layout.subdomains[index]);
        let (plan, scratch) = (&self.layout.plans[index], self.get_scratch(index, thread_index));
        // SAFETY: each range belongs to this subdomain or to this thread.
        unsafe {
            let mut factorization = IluFactorization {
                subdomain,
                plan,
                row_to_slot: &layout.row_to_slot,
                pivots: scratch.pivots.get_mut(0..subdomain.row_count()),
                triangle_blocks: scratch.triangle_blocks.get_mut(0..plan.count_triangle_edges()),
                stored_pivots: self
                    .inverse_pivots
                    .get_mut(layout.row_offset()..layout.row_offset() + subdomain.row_count()),
                stored_factors: self
                    .factors
                    .get_mut(self.task_offsets[index]..self.task_offsets[index + 1])
                    .as_flattened_mut(),
            };
            factorization.compute_factors::<S::Row>(matrix)
        }
    }

    /// Computes the right-hand side on subdomain `index`'s overlap rows, before their owners apply `update` in place.
    ///
    /// # Safety
    /// No concurrent call has the same `index`, and no thread writes `vectors`.
    #[inline(always)]
    pub unsafe fn gather_overlap(&self, vectors: &Vectors<M>, update: Update, scalars: &Scalars, index: usize) {
        let subdomain = &self.layout.subdomains[index];
        // SAFETY: the range belongs to this subdomain, and overlap rows are permuted indices.
        unsafe {
            let values = self
                .overlap_values
                .get_mut(subdomain.overlap_offset..subdomain.overlap_offset + subdomain.overlap_rows.len());
            for (value, &row) in values.iter_mut().zip(&subdomain.overlap_rows) {
                *value = vectors.compute_updated_row(update, scalars, row as usize);
            }
        }
    }

    /// Applies `update` to subdomain `index`'s owned rows, and `inv(I + U) E inv(I + L) inv(D)` to the result.
    ///
    /// # Safety
    /// The processor has `S`'s instruction set. Only calls of this method run concurrently, and none has the same
    /// `index` or the same `thread_index`.
    #[inline(always)]
    pub unsafe fn solve_subdomain<S: BlockAccumulator<B>>(
        &self,
        vectors: &Vectors<M>,
        update: Update,
        scalars: &Scalars,
        index: usize,
        thread_index: usize,
    ) {
        let subdomain = &self.layout.subdomains[index];
        let (first_row, owned_count, prefetch) =
            (subdomain.owned_rows.start, subdomain.owned_rows.len(), self.prefetch);
        let work_vector = self.get_scratch(index, thread_index).work_vector.as_ptr();
        // SAFETY: each access belongs to this subdomain or to this thread, and slots are below its row count. The next
        // subdomain's thread writes the values that follow `rhs` and `overlap`, which `apply_pivot` does not read.
        // Blocks are read past their end, but no thread writes them.
        unsafe {
            let get_slot = |slot: usize| work_vector.add(slot * get_padded_size(B));
            let pivots = self.inverse_pivots.as_ptr().add(subdomain.row_offset());
            let overlap = self.overlap_values.as_ptr().add(subdomain.overlap_offset);
            let rhs = vectors.get_update_output(update).as_ptr().add(first_row * B);
            let operands = [&vectors.s, &vectors.v, &vectors.u, &vectors.p, &vectors.t].map(Array::as_ptr);
            for start in (0..owned_count).step_by(STRIP_LENGTH) {
                let end = owned_count.min(start + STRIP_LENGTH);
                vectors.apply_update(update, scalars, (first_row + start) * B..(first_row + end) * B);
                for row in start..end {
                    if prefetch.is_enabled {
                        let prefetch_operand =
                            |vector: &*mut f64| prefetch.fetch_stream(vector.add((first_row + row) * B));
                        prefetch.fetch_stream(pivots.add(row));
                        match update {
                            Update::HalfStep => operands[..2].iter().for_each(prefetch_operand),
                            Update::Unchanged(_) => prefetch.fetch_stream(rhs.add(row * B)),
                            _ => operands.iter().for_each(prefetch_operand),
                        }
                    }
                    apply_pivot::<S, M, B>(pivots.add(row), rhs.add(row * B), row + 1 == owned_count, get_slot(row));
                }
            }
            for row in owned_count..subdomain.row_count() {
                let rhs = overlap.add(row - owned_count).cast();
                apply_pivot::<S, M, B>(pivots.add(row), rhs, row + 1 == subdomain.row_count(), get_slot(row));
            }

            match &self.compact_tasks {
                Some(tasks) => {
                    let tasks = tasks.get(self.task_offsets[index]..self.task_offsets[index + 1]);
                    self.run_triangular_solves::<S, u16>(index, tasks, work_vector);
                }
                None => self.run_triangular_solves::<S, u32>(index, &subdomain.tasks.slots, work_vector),
            }

            let z = vectors.get_vector(Vector::Preconditioned).as_ptr().cast::<[f64; B]>().add(first_row);
            for row in 0..owned_count {
                prefetch.fetch_stream(z.add(row));
                *z.add(row) = *get_slot(row).cast();
            }
            (owned_count..subdomain.row_count())
                .for_each(|row| *overlap.add(row - owned_count) = *get_slot(row).cast());
        }
    }

    /// # Safety
    /// The processor has `S`'s instruction set. `tasks` are subdomain `index`'s, and no other thread has `work_vector`.
    #[inline(always)]
    unsafe fn run_triangular_solves<S: BlockAccumulator<B>, Slot: Copy + Into<u32>>(
        &self,
        index: usize,
        tasks: &[Task<Slot>],
        work_vector: *mut f64,
    ) {
        let (subdomain, prefetch) = (&self.layout.subdomains[index], self.prefetch);
        let (forward_tasks, backward_tasks) = tasks.split_at(subdomain.tasks.forward_task_count);
        // SAFETY: each task has its factors, which no thread writes, and its padded slots lie inside the work vector.
        unsafe {
            let get_slot = |slot: Slot| work_vector.add(slot.into() as usize * get_padded_size(B));
            let mut factors = self.factors.as_ptr().add(self.task_offsets[index]);
            for (tasks, is_overlap_zeroed) in [(forward_tasks, false), (backward_tasks, self.layout.has_overlap_sums())]
            {
                if is_overlap_zeroed {
                    let overlap = work_vector.add(subdomain.owned_rows.len() * get_padded_size(B));
                    overlap.write_bytes(0, subdomain.overlap_rows.len() * get_padded_size(B));
                }
                for task @ [target, sources @ ..] in tasks {
                    prefetch.fetch_stream(factors);
                    prefetch.fetch_stream(task);
                    let mut sum = S::new();
                    for (k, &source) in sources.iter().enumerate() {
                        sum = sum.add_product(factors.cast::<[[F; B]; B]>().add(k), get_slot(source), None);
                    }
                    sum.subtract_sum_from(get_slot(*target));
                    factors = factors.add(1);
                }
            }
        }
    }

    /// Adds the overlap rows' results to `z`, for a range of the layout's overlap targets.
    ///
    /// # Safety
    /// `z` is a whole vector. Only calls of this method run concurrently, and their `targets` are disjoint.
    #[inline(always)]
    pub unsafe fn add_overlap(&self, z: &Array<f64>, targets: Range<usize>) {
        let sums = &self.layout.overlap_sums;
        for target in targets {
            // SAFETY: the targets are distinct permuted indices, and the terms are indices of overlap rows.
            unsafe {
                let z = &mut *z.as_ptr().cast::<[f64; B]>().add(sums.overlap_targets[target] as usize);
                for &index in
                    &sums.term_indices[sums.term_offsets[target] as usize..sums.term_offsets[target + 1] as usize]
                {
                    z.iter_mut()
                        .zip(*self.overlap_values.as_ptr().add(index as usize))
                        .for_each(|(z, term)| *z += term);
                }
            }
        }
    }
}

/// Stores `pivot rhs` in the work vector's `slot`. Another thread may write the value after a subdomain's last `rhs`.
///
/// # Safety
/// As for [`BlockAccumulator`]. Unless `is_last_row`, the value that follows `rhs` belongs to this thread.
#[inline(always)]
unsafe fn apply_pivot<S: BlockAccumulator<B>, M: StorageScalar, const B: usize>(
    pivot: *const [[M; B]; B],
    rhs: *const f64,
    is_last_row: bool,
    slot: *mut f64,
) {
    // SAFETY: only the last row's load could leave the subdomain, and it is unpadded.
    unsafe {
        let sum = if is_last_row {
            S::new().add_unpadded_product(pivot, rhs)
        } else {
            S::new().add_product(pivot, rhs, None)
        };
        sum.store_padded_sum(slot);
    }
}
