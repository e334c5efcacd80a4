//! Executes a preconditioner's stages on the thread pool.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use itertools::Itertools;

use super::state::CpuBackend;
use crate::backend::Operation;
use crate::error::Error;
use crate::krylov::{Half, Update, Vector};
use crate::matrix::BlockRows;
use crate::preconditioner::{ApplyStage, FsaiFactor, IluRhs, Region, SetupStage};
use crate::runtime::cpu::simd::{BlockAccumulator, Isa};
use crate::runtime::cpu::storage_scalar::StorageScalar;

const SCRATCH: Vector = Vector::Product(Half::Second);
/// Rows that pass through the row-wise set-up stages together, so that all but the first stage read the L1 cache.
const STRIP_LENGTH: usize = 16;

/// The arrays of a stage that is in the preconditioner's list.
fn get_arrays<T>(arrays: &Option<T>) -> &T {
    arrays.as_ref().expect("each listed stage has its arrays")
}

impl<I: Isa, S: BlockAccumulator<B>, M: StorageScalar, F: StorageScalar, const B: usize> CpuBackend<I, S, M, F, B> {
    pub fn run_setup_stages(&mut self, matrix: &BlockRows, weights: Option<&[f64]>) -> Result<(), Error> {
        let mut stages = self.layout.precond.get_setup_stages();
        // The stages up to the ILU run subdomain by subdomain, so that they read the matrix from memory once.
        if let Some(index) = stages.iter().position(|&stage| stage == SetupStage::FactorIlu) {
            self.run_fused_setup(&stages[..index], matrix, weights)?;
            stages = &stages[index + 1..];
        }
        let Self { layout, runner, spmv_matrix, pressure, fsai, .. } = self;
        for stage in stages {
            match stage {
                SetupStage::PackMatrix => runner.run_chunks(
                    Operation::Pack,
                    layout.owned_row_count(),
                    #[inline(always)]
                    // SAFETY: chunks are disjoint.
                    |rows| unsafe { spmv_matrix.pack_rows::<S::Row>(layout, matrix, rows) },
                ),
                SetupStage::RefreshHierarchy => get_arrays(pressure).multigrid.refresh_levels(runner),
                SetupStage::FactorFsai => get_arrays(fsai).compute_factors(layout, matrix, runner)?,
                SetupStage::DecouplePressure | SetupStage::FactorIlu => {
                    unreachable!("{stage:?} runs in run_fused_setup")
                }
            }
        }
        Ok(())
    }

    /// Runs `row_stages`, and then the ILU, on each subdomain.
    fn run_fused_setup(
        &mut self,
        row_stages: &[SetupStage],
        matrix: &BlockRows,
        weights: Option<&[f64]>,
    ) -> Result<(), Error> {
        let Self { layout, runner, spmv_matrix, pressure, .. } = self;
        let ilu = get_arrays(&self.ilu);
        let subdomains = &ilu.layout.subdomains;
        let singular_row = AtomicUsize::new(usize::MAX);
        runner.run_tasks(
            Operation::Factor,
            subdomains.len(),
            #[inline(always)]
            // SAFETY: each subdomain has one task, and owns its rows.
            |index, thread| unsafe {
                let owned_rows = &subdomains[index].owned_rows;
                for (start, stage) in owned_rows.clone().step_by(STRIP_LENGTH).cartesian_product(row_stages) {
                    let rows = start..owned_rows.end.min(start + STRIP_LENGTH);
                    match stage {
                        SetupStage::PackMatrix => spmv_matrix.pack_rows::<S::Row>(layout, matrix, rows),
                        SetupStage::DecouplePressure => {
                            get_arrays(pressure).decouple_rows::<S::Row>(layout, matrix, weights, rows)
                        }
                        _ => unreachable!("{stage:?} cannot be fused with the ILU"),
                    }
                }
                if let Err(row) = ilu.factor_subdomain::<S>(matrix, index, thread) {
                    singular_row.fetch_min(subdomains[index].row_offset() + row, Relaxed);
                }
            },
        );
        match singular_row.into_inner() {
            usize::MAX => Ok(()),
            row => Err(ilu.layout.create_singular_pivot_error(row)),
        }
    }

    pub fn run_apply_stage(&mut self, stage: ApplyStage, update: Update) {
        let Self { layout, runner, vectors, scalars, pressure, prefetch, .. } = self;
        let (operation, input) = (Operation::from_update(update), vectors.get_update_output(update));
        let select_input = |rhs| if rhs == IluRhs::Input { update } else { Update::Unchanged(SCRATCH) };
        match stage {
            ApplyStage::UpdateInput => runner.run_chunks(
                operation,
                layout.block_row_count(),
                #[inline(always)]
                // SAFETY: chunks are disjoint.
                |cells| unsafe { vectors.apply_update(update, scalars, Self::to_scalar_range(&cells)) },
            ),
            ApplyStage::RestrictPressure => runner.run_chunks(
                operation,
                layout.block_row_count(),
                #[inline(always)]
                // SAFETY: chunks are disjoint.
                |cells| unsafe {
                    vectors.apply_update(update, scalars, Self::to_scalar_range(&cells));
                    get_arrays(pressure).restrict_rows(input, cells);
                },
            ),
            ApplyStage::CyclePressure => get_arrays(pressure).multigrid.run_cycle(runner, *prefetch),
            ApplyStage::SubtractPressure => runner.run_chunks(
                Operation::Pressure,
                layout.block_row_count(),
                #[inline(always)]
                // SAFETY: chunks are disjoint, and only the scratch vector is written.
                |cells| unsafe {
                    get_arrays(pressure).compute_remainder(input, vectors.get_vector(SCRATCH), cells, *prefetch)
                },
            ),
            ApplyStage::PrepareOverlap(rhs) => self.prepare_overlap(select_input(rhs)),
            ApplyStage::SolveSubdomains(region, rhs) => self.solve_subdomains(region, rhs, select_input(rhs)),
            ApplyStage::SumOverlap(region) => {
                let (ilu, output) = (get_arrays(&self.ilu), vectors.get_vector(Vector::Preconditioned));
                let [_, targets] = layout.get_region_ranges(&ilu.layout, region);
                // SAFETY: chunks are disjoint.
                runner.run_chunks(Operation::Overlap, targets.len(), |chunk| unsafe {
                    ilu.add_overlap(output, targets.start + chunk.start..targets.start + chunk.end)
                });
            }
            ApplyStage::MultiplyFsai(factor) => {
                let (scratch, output) = (vectors.get_vector(SCRATCH), vectors.get_vector(Vector::Preconditioned));
                let (input, output) = if factor == FsaiFactor::Lower { (input, scratch) } else { (scratch, output) };
                // SAFETY: `S` uses `I`, and `self` is borrowed exclusively.
                unsafe { get_arrays(&self.fsai).multiply_factor::<I, S>(factor, input, output, runner, *prefetch) };
            }
        }
    }

    fn prepare_overlap(&mut self, update: Update) {
        let Self { layout, runner, vectors, scalars, .. } = self;
        let ilu = get_arrays(&self.ilu);
        let task_count = if layout.count_overlap_rows() > 0 { ilu.layout.subdomains.len() } else { 0 };
        // SAFETY: each subdomain has one task, and none writes the vectors.
        runner.run_tasks(Operation::Overlap, task_count, |index, _| unsafe {
            ilu.gather_overlap(vectors, update, scalars, index);
        });
        let first_ghost = layout.owned_row_count();
        let replicated_count = layout.border.as_ref().map_or(0, |border| border.replicated_ghost_count);
        // SAFETY: chunks are disjoint.
        runner.run_chunks(Operation::Overlap, layout.block_row_count() - first_ghost, |ghosts| unsafe {
            let get_entry_range = |end: usize| (first_ghost + ghosts.start.min(end)) * B..(first_ghost + end) * B;
            vectors.apply_update(update, scalars, get_entry_range(ghosts.end.min(replicated_count)));
            vectors.get_vector(Vector::Preconditioned).get_mut(get_entry_range(ghosts.end)).fill(0.0);
        });
    }

    fn solve_subdomains(&mut self, region: Region, rhs: IluRhs, update: Update) {
        let Self { layout, runner, vectors, scalars, pressure, .. } = self;
        let ilu = get_arrays(&self.ilu);
        let [subdomains, _] = layout.get_region_ranges(&ilu.layout, region);
        runner.run_tasks(
            if rhs == IluRhs::Input { Operation::from_update(update) } else { Operation::Sweeps },
            subdomains.len(),
            #[inline(always)]
            // SAFETY: each subdomain has one task, which writes only its own rows, and `S` uses the runner's `I`.
            |task, thread| unsafe {
                let index = subdomains.start + task;
                ilu.solve_subdomain::<S>(vectors, update, scalars, index, thread);
                if rhs == IluRhs::PressureRemainder {
                    let rows = ilu.layout.subdomains[index].owned_rows.clone();
                    get_arrays(pressure).add_solution(vectors.get_vector(Vector::Preconditioned), rows);
                }
            },
        );
    }
}
