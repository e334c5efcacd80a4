//! Translates a preconditioner's stages into launches.

use std::ops::Range;
use std::sync::Arc;

use super::block_ilu::BlockIlu;
use super::context::{KernelContext, Launch, Queue};
use super::fsai::Fsai;
use super::halo::HaloExchange;
use super::pressure::PressureSolver;
use super::spmv::SpmvMatrix;
use super::vectors::{UpdateVariant, Vectors};
use crate::amg::PressureStage;
use crate::backend::layout::{Layout, PreconditionerLayout};
use crate::error::Error;
use crate::preconditioner::{ApplyStage, IluRhs, Precond, SetupStage};
use crate::runtime::opencl::queue::{Argument, Buffer};

const HAS_BUFFERS: &str = "each listed stage has its buffers";

/// The buffers of a stage that is in the preconditioner's list.
fn get_buffers<T>(buffers: &Option<T>) -> &T {
    buffers.as_ref().expect(HAS_BUFFERS)
}

/// A preconditioner's buffers and launches.
pub struct Stages {
    layout: Arc<Layout>,
    /// The first row with a singular pivot, or `u32::MAX`.
    singular_row: Buffer,
    /// `None` under CPR, whose decoupling packs the matrix.
    pack_launch: Option<Launch>,
    ilu: Option<BlockIlu>,
    fsai: Option<Fsai>,
    pressure: Option<PressureSolver>,
    /// By index in [`UpdateVariant::ALL`], and then by stage. The cycle's launches are the pressure stage's own.
    apply_launches: Vec<Vec<Option<Launch>>>,
}

impl Stages {
    /// [`Self::bind_apply_stages`] must follow, under CPR through [`Self::replace_hierarchy`].
    pub fn new(context: &mut KernelContext, matrix: &SpmvMatrix) -> Result<Self, Error> {
        let (layout, singular_row) = (Arc::clone(&context.layout), context.queue.allocate_zeroed(4)?);
        let input_matrix = &matrix.input_matrix;
        Ok(Self {
            pack_launch: (layout.precond != Precond::Cpr)
                .then(|| matrix.bind_packing(context, &singular_row, &[]))
                .transpose()?,
            ilu: layout.get_ilu().map(|ilu| BlockIlu::new(context, ilu, input_matrix, &singular_row)).transpose()?,
            fsai: layout.get_fsai().map(|fsai| Fsai::new(context, fsai, input_matrix, &singular_row)).transpose()?,
            pressure: None,
            apply_launches: Vec::new(),
            singular_row,
            layout,
        })
    }

    pub fn replace_hierarchy(
        &mut self,
        context: &mut KernelContext,
        matrix: &SpmvMatrix,
        vectors: &Vectors,
        hierarchy: &PressureStage,
    ) -> Result<(), Error> {
        // Launches keep their buffers alive, so they are dropped before the new buffers are allocated.
        self.apply_launches.clear();
        context.queue.allocated_bytes -= self.pressure.take().map_or(0, |pressure| pressure.allocated_bytes);
        self.pressure = Some(PressureSolver::new(context, hierarchy, matrix, vectors, &self.singular_row)?);
        self.bind_apply_stages(context, matrix, vectors)
    }

    pub fn bind_apply_stages(
        &mut self,
        context: &KernelContext,
        matrix: &SpmvMatrix,
        vectors: &Vectors,
    ) -> Result<(), Error> {
        for variant in UpdateVariant::ALL {
            let is_used = variant.pending_dots.is_none() || context.options.fuses_scalars;
            let stages = self.layout.precond.get_apply_stages().iter().filter(|_| is_used);
            let launches = stages.map(|&stage| self.bind_stage(context, matrix, vectors, stage, variant));
            self.apply_launches.push(launches.collect::<Result<_, _>>()?);
        }
        Ok(())
    }

    fn bind_stage(
        &self,
        context: &KernelContext,
        matrix: &SpmvMatrix,
        vectors: &Vectors,
        stage: ApplyStage,
        variant: UpdateVariant,
    ) -> Result<Option<Launch>, Error> {
        Ok(match stage {
            ApplyStage::UpdateInput => Some(vectors.bind_update(context, variant)?),
            ApplyStage::RestrictPressure => {
                Some(get_buffers(&self.pressure).bind_restriction(context, vectors, variant)?)
            }
            ApplyStage::CyclePressure => None,
            ApplyStage::SubtractPressure => {
                Some(get_buffers(&self.pressure).bind_subtraction(context, matrix, vectors, variant)?)
            }
            // The triangular solves compute their overlap rows themselves.
            ApplyStage::PrepareOverlap(_) if self.layout.border.is_none() => None,
            ApplyStage::PrepareOverlap(_) => Some(HaloExchange::bind_update(context, vectors, variant)?),
            ApplyStage::SolveSubdomains(region, rhs) => {
                let pressure = self.pressure.as_ref().filter(|_| rhs == IluRhs::PressureRemainder);
                get_buffers(&self.ilu).bind_solves(context, vectors, variant, region, pressure)?
            }
            ApplyStage::SumOverlap(region) => {
                get_buffers(&self.ilu).bind_overlap_sum(context, vectors, variant, region)?
            }
            ApplyStage::MultiplyFsai(factor) => {
                Some(get_buffers(&self.fsai).bind_multiplication(context, vectors, variant, factor)?)
            }
        })
    }

    /// Selects the input and the output of [`UpdateVariant::UNCHANGED`].
    pub fn set_unchanged_offsets(&mut self, offsets: Argument) -> Result<(), Error> {
        let mut launches = self.apply_launches[UpdateVariant::UNCHANGED.to_index()].iter_mut().flatten();
        launches.try_for_each(|launch| launch.set_argument(UpdateVariant::OFFSETS_ARGUMENT, offsets))
    }

    /// Queues the set-up stages.
    pub fn run_setup_stages(
        &mut self,
        context: &mut KernelContext,
        vectors: &Vectors,
        weights: Option<&[f64]>,
    ) -> Result<(), Error> {
        self.layout.precond.get_setup_stages().iter().try_for_each(|stage| match stage {
            SetupStage::PackMatrix => context.queue.enqueue_launches(&self.pack_launch),
            SetupStage::DecouplePressure => {
                self.pressure.as_mut().expect(HAS_BUFFERS).enqueue_decoupling(context, vectors, weights)
            }
            SetupStage::FactorIlu => context.queue.enqueue_launches(&get_buffers(&self.ilu).factor_launches),
            SetupStage::RefreshHierarchy => {
                context.queue.enqueue_launches(&get_buffers(&self.pressure).refresh_launches)
            }
            SetupStage::FactorFsai => context.queue.enqueue_launch(&get_buffers(&self.fsai).factor_launch),
        })
    }

    /// Waits for the set-up stages.
    pub fn check_pivots(&self, queue: &Queue) -> Result<(), Error> {
        match (queue.read_value::<u32>(&self.singular_row)?, &self.layout.preconditioner) {
            (u32::MAX, _) => Ok(()),
            (row, PreconditionerLayout::BlockIlu(ilu)) => Err(ilu.create_singular_pivot_error(row as usize)),
            (row, _) => Err(self.layout.permutation.create_singular_pivot_error(row as usize)),
        }
    }

    pub fn run_apply_stages(
        &self,
        queue: &mut Queue,
        variant: UpdateVariant,
        range: Range<usize>,
    ) -> Result<(), Error> {
        let (stages, launches) = (self.layout.precond.get_apply_stages(), &self.apply_launches[variant.to_index()]);
        range.into_iter().try_for_each(|index| match stages[index] {
            ApplyStage::CyclePressure => queue.enqueue_launches(&get_buffers(&self.pressure).cycle_launches),
            _ => queue.enqueue_launches(&launches[index]),
        })
    }
}
