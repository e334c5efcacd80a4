//! The back-end traits, each method as one or a few launches on the thread pool.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use super::pressure::PressureSolver;
use super::spmv::compute_row_residual;
use super::state::CpuBackend;
use super::vectors::compute_dot;
use crate::amg::PressureStage;
use crate::backend::{Backend, LocalBackend, Operation};
use crate::distributed::HaloMode;
use crate::error::Error;
use crate::krylov::{BicgstabKernels, DOTS, Dots, Half, Kernels, Scalars, TrueResidual, Update, Vector};
use crate::matrix::BlockRows;
use crate::runtime::cpu::simd::{BlockAccumulator, Isa};
use crate::runtime::cpu::storage_scalar::StorageScalar;

impl<I: Isa, S: BlockAccumulator<B>, M: StorageScalar, F: StorageScalar, const B: usize> Kernels
    for CpuBackend<I, S, M, F, B>
{
    fn apply_preconditioner(&mut self, input: Vector, output: Vector) -> Result<(), Error> {
        self.update_and_precondition(Update::Unchanged(input))?;
        match (self.vectors.z.as_mut(), output) {
            (Some(z), Vector::Basis(index)) => {
                std::mem::swap(z, &mut self.vectors.basis[index]);
                Ok(())
            }
            (Some(_), _) => self.copy_vector(Vector::Preconditioned, output),
            (None, _) => self.copy_vector(input, output),
        }
    }

    fn multiply_matrix(&mut self, input: Vector, output: Vector) -> Result<(), Error> {
        self.run_spmv(Half::First, Some((input, output)));
        Ok(())
    }

    fn compute_dots(&mut self, vector: Vector, dots: &mut [f64]) -> Result<(), Error> {
        let Self { layout, runner, reduction, vectors, .. } = self;
        for (dots, basis) in dots.chunks_mut(DOTS).zip(vectors.basis.chunks(DOTS)) {
            let sums = reduction.sum_chunks(
                runner,
                Operation::Orthogonalisation,
                layout.owned_row_count(),
                #[inline(always)]
                // SAFETY: nothing is written.
                |cells| unsafe {
                    let (entries, mut sums) = (Self::to_scalar_range(&cells), [0.0; DOTS]);
                    for (sum, other) in sums.iter_mut().zip(&basis[..dots.len()]) {
                        *sum = compute_dot(other.get(entries.clone()), vectors.get_vector(vector).get(entries.clone()));
                    }
                    sums
                },
            );
            dots.copy_from_slice(&sums[..dots.len()]);
        }
        Ok(())
    }

    fn combine_vectors(
        &mut self,
        output: Vector,
        scale: f64,
        input: Vector,
        first_basis: usize,
        coefficients: &[f64],
    ) -> Result<(), Error> {
        let Self { layout, runner, vectors, .. } = self;
        let (output, input) = (vectors.get_vector(output), vectors.get_vector(input));
        let terms = &vectors.basis[first_basis..][..coefficients.len()];
        assert!(terms.iter().all(|term| !std::ptr::eq(term, output)), "the output is among the terms");
        runner.run_chunks(
            Operation::Orthogonalisation,
            layout.block_row_count(),
            #[inline(always)]
            // SAFETY: chunks are disjoint, and no other slice of the output is taken.
            |cells| unsafe {
                let entries = Self::to_scalar_range(&cells);
                let sums = output.get_mut(entries.clone());
                if std::ptr::eq(input, output) {
                    sums.iter_mut().for_each(|sum| *sum *= scale);
                } else {
                    sums.iter_mut().zip(input.get(entries.clone())).for_each(|(sum, value)| *sum = scale * value);
                }
                for (term, coefficient) in terms.iter().zip(coefficients) {
                    sums.iter_mut().zip(term.get(entries.clone())).for_each(|(sum, value)| *sum += coefficient * value);
                }
            },
        );
        Ok(())
    }

    fn reset_solution(&mut self) -> Result<f64, Error> {
        let Self { layout, runner, reduction, vectors, .. } = self;
        // SAFETY: chunks are disjoint, and nothing writes b.
        let [squared_norm, ..] =
            reduction.sum_chunks(runner, Operation::Start, layout.block_row_count(), |cells| unsafe {
                let b = vectors.b.get(0..layout.unknown_count()).as_chunks::<B>().0;
                let s = vectors.s.get_mut(Self::to_scalar_range(&cells));
                for (s, &cell) in s.as_chunks_mut::<B>().0.iter_mut().zip(&layout.permutation.new_to_old[cells.clone()])
                {
                    *s = b[cell as usize];
                }
                vectors.x.get_mut(Self::to_scalar_range(&cells)).fill(0.0);
                [compute_dot(s, s), 0.0, 0.0, 0.0, 0.0]
            });
        Ok(squared_norm)
    }

    fn upload_solution(&mut self, solution: &[f64]) -> Result<(), Error> {
        self.vectors.x.as_mut_slice().copy_from_slice(solution);
        Ok(())
    }

    fn update_solution(&mut self, correction: Vector) -> Result<(), Error> {
        let Self { layout, runner, vectors, .. } = self;
        // SAFETY: chunks are disjoint, and so are the cells that they are permuted from.
        runner.run_chunks(Operation::Correction, layout.block_row_count(), |cells| unsafe {
            let correction = vectors.get_vector(correction).get(Self::to_scalar_range(&cells)).as_chunks::<B>().0;
            for (correction, &cell) in correction.iter().zip(&layout.permutation.new_to_old[cells.clone()]) {
                let x = vectors.x.get_mut(cell as usize * B..(cell as usize + 1) * B);
                x.iter_mut().zip(correction).for_each(|(x, term)| *x += term);
            }
            vectors.u.get_mut(Self::to_scalar_range(&cells)).fill(0.0);
        });
        Ok(())
    }

    fn compute_residual(&mut self, matrix: &BlockRows) -> Result<TrueResidual, Error> {
        let Self { layout, runner, reduction, vectors, .. } = self;
        let [squared_norm, rho, ..] = reduction.sum_chunks(
            runner,
            Operation::Residual,
            layout.owned_row_count(),
            #[inline(always)]
            // SAFETY: chunks are disjoint, and so are their permuted indices; only s is written.
            |cells| unsafe {
                let [b, x] =
                    [&vectors.b, &vectors.x].map(|vector| vector.get(0..layout.unknown_count()).as_chunks::<B>().0);
                let mut dots = [0.0; DOTS];
                for cell in cells {
                    let index = layout.permutation.old_to_new[cell] as usize;
                    let r = compute_row_residual::<S::Row, B>(matrix, b, x, cell);
                    vectors.s.get_mut(index * B..(index + 1) * B).copy_from_slice(&r);
                    for (r, shadow) in r.iter().zip(vectors.shadow.get(index * B..(index + 1) * B)) {
                        dots[0] += r * r;
                        dots[1] += r * shadow.to_f64();
                    }
                }
                dots
            },
        );
        Ok(TrueResidual { squared_norm, rho })
    }
}

impl<I: Isa, S: BlockAccumulator<B>, M: StorageScalar, F: StorageScalar, const B: usize> BicgstabKernels
    for CpuBackend<I, S, M, F, B>
{
    fn restart_recurrence(&mut self, scale: f64) -> Result<(), Error> {
        let Self { layout, runner, vectors, .. } = self;
        // SAFETY: chunks are disjoint.
        runner.run_chunks(Operation::Start, layout.block_row_count(), |cells| unsafe {
            let entries = Self::to_scalar_range(&cells);
            for (shadow, s) in vectors.shadow.get_mut(entries.clone()).iter_mut().zip(vectors.s.get(entries.clone())) {
                *shadow = M::from_f64(scale * s);
            }
            for vector in [&vectors.u, &vectors.p, &vectors.v, &vectors.t] {
                vector.get_mut(entries.clone()).fill(0.0);
            }
        });
        Ok(())
    }

    fn write_scalars(&mut self, scalars: Scalars) -> Result<(), Error> {
        self.scalars = scalars;
        Ok(())
    }

    fn read_scalars(&mut self) -> Result<Scalars, Error> {
        Ok(self.scalars)
    }

    fn has_stopped(&self) -> bool {
        self.scalars.state != Scalars::RUNNING
    }

    fn update_and_precondition(&mut self, update: Update) -> Result<(), Error> {
        self.run_stages(update, 0..self.layout.precond.get_apply_stages().len())
    }

    fn multiply_and_reduce(&mut self, half: Half) -> Result<(), Error> {
        let dots = self.run_spmv(half, None);
        self.scalars.update_from_dots(half, dots);
        Ok(())
    }
}

impl<I: Isa, S: BlockAccumulator<B>, M: StorageScalar, F: StorageScalar, const B: usize> Backend
    for CpuBackend<I, S, M, F, B>
{
    /// The kernels read the caller's matrix in place.
    fn upload_matrix(&mut self, _: &BlockRows) -> Result<(), Error> {
        Ok(())
    }

    fn run_host_tasks(&mut self, task_count: usize, run_task: &(dyn Fn(usize) + Sync)) -> Result<(), Error> {
        self.runner.pool.run_tasks(task_count, &|task, _| run_task(task));
        Ok(())
    }

    fn factor_matrix(&mut self, matrix: &BlockRows, weights: Option<&[f64]>) -> Result<(), Error> {
        self.run_setup_stages(matrix, weights)
    }

    fn replace_hierarchy(&mut self, hierarchy: Arc<PressureStage>) -> Result<(), Error> {
        self.pressure = None;
        let allocator = &mut self.runner.create_allocator();
        self.pressure = Some(PressureSolver::new(&self.layout, hierarchy, self.thread_count, allocator)?);
        Ok(())
    }

    fn upload_rhs(&mut self, rhs: &[f64]) -> Result<(), Error> {
        self.vectors.b.as_mut_slice().copy_from_slice(rhs);
        Ok(())
    }

    fn download_solution(&mut self, solution: &mut [f64]) -> Result<(), Error> {
        solution.copy_from_slice(self.vectors.x.as_mut_slice());
        Ok(())
    }

    fn device_bytes(&self) -> u64 {
        (self.allocated_bytes + self.pressure.as_ref().map_or(0, |pressure| pressure.allocated_bytes)) as u64
    }

    fn start_profile(&mut self) -> Result<(), Error> {
        self.runner.start_profile();
        Ok(())
    }

    fn finish_profile(&mut self) -> Result<Vec<(Operation, Duration)>, Error> {
        Ok(self.runner.finish_profile())
    }
}

impl<I: Isa, S: BlockAccumulator<B>, M: StorageScalar, F: StorageScalar, const B: usize> LocalBackend
    for CpuBackend<I, S, M, F, B>
{
    fn run_stages(&mut self, update: Update, stages: Range<usize>) -> Result<(), Error> {
        self.layout.precond.get_apply_stages()[stages].iter().for_each(|&stage| self.run_apply_stage(stage, update));
        Ok(())
    }

    fn multiply_and_dot(&mut self, half: Half) -> Result<Dots, Error> {
        Ok(self.run_spmv(half, None))
    }

    fn pack_halo(&mut self, vector: Vector, mode: HaloMode, values: &mut [f64]) -> Result<(), Error> {
        // SAFETY: no kernel is running.
        let cells = unsafe { self.vectors.get_vector(vector).get(0..self.layout.unknown_count()) }.as_chunks::<B>().0;
        for (value, &index) in values.as_chunks_mut().0.iter_mut().zip(&self.layout.get_route(mode).sent.cells) {
            *value = cells[index as usize];
        }
        Ok(())
    }

    fn unpack_halo(&mut self, vector: Vector, mode: HaloMode, values: &[f64]) -> Result<(), Error> {
        // SAFETY: no kernel is running, and `self` is borrowed exclusively.
        let cells =
            unsafe { self.vectors.get_vector(vector).get_mut(0..self.layout.unknown_count()) }.as_chunks_mut::<B>().0;
        for (new, &index) in values.as_chunks::<B>().0.iter().zip(&self.layout.get_route(mode).received.cells) {
            let old = &mut cells[index as usize];
            *old = if mode == HaloMode::Sum { std::array::from_fn(|entry| old[entry] + new[entry]) } else { *new };
        }
        Ok(())
    }
}

impl<I: Isa, S: BlockAccumulator<B>, M: StorageScalar, F: StorageScalar, const B: usize> CpuBackend<I, S, M, F, B> {
    /// BiCGStab's SpMV for `half` with its dot products or, given `operands`, a plain SpMV from first to second.
    fn run_spmv(&mut self, half: Half, operands: Option<(Vector, Vector)>) -> Dots {
        let Self { layout, runner, reduction, vectors, spmv_matrix, .. } = self;
        let prefetch = self.prefetch;
        let (input, output) = match operands {
            Some((input, output)) => (vectors.get_vector(input), vectors.get_vector(output)),
            None => (vectors.get_spmv_input(half), vectors.get_vector(Vector::Product(half))),
        };
        assert!(!std::ptr::eq(input, output), "the SpMV's input and output must be different vectors");
        let has_dots = operands.is_none();
        reduction.sum_chunks(
            runner,
            Operation::from_spmv(half),
            layout.owned_row_count(),
            #[inline(always)]
            // SAFETY: chunks are disjoint, and only `output`, which is not `input`, is written.
            |rows| unsafe {
                let entries = Self::to_scalar_range(&rows);
                let (shadow, s) = (vectors.shadow.as_ptr(), vectors.s.as_ptr());
                spmv_matrix.multiply_rows::<S>(layout, input.as_ptr(), output.as_ptr(), rows, prefetch, |row| {
                    if has_dots {
                        prefetch.fetch_stream(shadow.add(row * B));
                    }
                    if half == Half::Second {
                        prefetch.fetch_stream(s.add(row * B));
                    }
                });
                let (shadow, t, s) =
                    (vectors.shadow.get(entries.clone()), output.get(entries.clone()), vectors.s.get(entries));
                match half {
                    _ if !has_dots => [0.0; DOTS],
                    Half::First => [compute_dot(shadow, t), 0.0, 0.0, 0.0, 0.0],
                    Half::Second => [
                        compute_dot(shadow, t),
                        compute_dot(shadow, s),
                        compute_dot(t, s),
                        compute_dot(t, t),
                        compute_dot(s, s),
                    ],
                }
            },
        )
    }
}
