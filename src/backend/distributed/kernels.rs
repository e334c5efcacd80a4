//! The back-end traits over several ranks: the local back end's steps, with halo exchanges and global sums between them.
//!
//! A BiCGStab iteration has two global sums. The exchange of `z` overlaps the interior subdomains' triangular solves,
//! and that of an SpMV's result overlaps the sum.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::CommunicationPlan;
use crate::amg::PressureStage;
use crate::backend::{Backend, LocalBackend, Operation};
use crate::distributed::HaloMode;
use crate::distributed::cluster::{Cluster, propagate_rank_error};
use crate::error::Error;
use crate::krylov::{BicgstabKernels, Half, Kernels, Scalars, TrueResidual, Update, Vector};
use crate::matrix::BlockRows;
use crate::preconditioner::{ApplyStage, Precond, Region};

pub struct DistributedBackend {
    rank: Rank,
    plan: Arc<CommunicationPlan>,
    stages: &'static [ApplyStage],
    block_size: usize,
    /// The submatrix on this rank's cells, once a matrix has been uploaded.
    local_matrix: Option<BlockRows>,
    /// Scratch for one vector on this rank's cells, and for the messages of any one exchange.
    local_vector: Vec<f64>,
    send_buffer: Vec<f64>,
    receive_buffer: Vec<f64>,
    owned_rhs_squared_norm: f64,
    scalars: Scalars,
    /// The time of each exchange, without the work that it overlapped; `Some` while profiling.
    wait_times: Option<Vec<(Operation, Duration)>>,
    max_device_bytes: u64,
}

/// A rank that has failed keeps joining the collectives, or the others would deadlock. All stop at the next sum.
struct Rank {
    cluster: Cluster,
    backend: Box<dyn LocalBackend>,
    error: Option<Error>,
}

impl Rank {
    /// Runs `step` unless an earlier one has failed, and defers its error.
    fn try_step<T>(&mut self, step: impl FnOnce(&mut dyn LocalBackend) -> Result<T, Error>) -> Option<T> {
        let result = self.error.is_none().then(|| step(&mut *self.backend))?;
        result.map_err(|error| self.error = Some(error)).ok()
    }

    /// Sums `values` over all ranks, and returns any rank's deferred error.
    fn all_reduce_sum(&mut self, values: &mut [f64]) -> Result<(), Error> {
        let mut sums = [values, &[self.error.is_some().into()][..]].concat();
        self.cluster.all_reduce_sum(&mut sums);
        if sums.pop() > Some(0.0) {
            propagate_rank_error(Some(&self.cluster), self.error.take().map_or(Ok(()), Err))?;
        }
        values.copy_from_slice(&sums);
        Ok(())
    }

    /// Runs `step`, and returns any rank's error at once.
    fn run_checked(&mut self, step: impl FnOnce(&mut dyn LocalBackend) -> Result<(), Error>) -> Result<(), Error> {
        self.try_step(step);
        self.all_reduce_sum(&mut [])
    }

    /// Runs `step`, whose error surfaces at the next sum.
    fn run_deferred(&mut self, step: impl FnOnce(&mut dyn LocalBackend) -> Result<(), Error>) -> Result<(), Error> {
        self.try_step(step);
        Ok(())
    }
}

impl DistributedBackend {
    /// `backend` is laid out for the plan's local pattern.
    pub fn new(
        cluster: Cluster,
        backend: Box<dyn LocalBackend>,
        plan: Arc<CommunicationPlan>,
        precond: Precond,
        block_size: usize,
    ) -> Self {
        let message_buffer = vec![0.0; plan.halo.max_cell_count() * block_size];
        Self {
            max_device_bytes: cluster.all_reduce_max(backend.device_bytes() as f64) as u64,
            rank: Rank { cluster, backend, error: None },
            local_vector: vec![0.0; plan.index_map.local_to_global.len() * block_size],
            plan,
            stages: precond.get_apply_stages(),
            block_size,
            local_matrix: None,
            send_buffer: message_buffer.clone(),
            receive_buffer: message_buffer,
            owned_rhs_squared_norm: 0.0,
            scalars: Scalars::default(),
            wait_times: None,
        }
    }

    /// `overlapped_work` returns the share of its time that is not communication.
    fn exchange_halo(
        &mut self,
        vector: Vector,
        mode: HaloMode,
        overlapped_work: &mut dyn FnMut(&mut Rank) -> Duration,
    ) {
        let Self { rank, plan, block_size, .. } = self;
        let (route, count_values) = (plan.halo.get_route(mode), |cells: &[u32]| cells.len() * *block_size);
        let sent = &mut self.send_buffer[..count_values(&route.sent.cells)];
        let received = &mut self.receive_buffer[..count_values(&route.received.cells)];
        rank.try_step(|backend| backend.pack_halo(vector, mode, sent));
        let (start, mut work_time) = (Instant::now(), Duration::ZERO);
        let cluster = rank.cluster.clone();
        route.exchange_values(&cluster, sent, received, count_values, &mut || work_time = overlapped_work(rank));
        let wait_time = start.elapsed().saturating_sub(work_time);
        rank.try_step(|backend| backend.unpack_halo(vector, mode, received));
        self.wait_times.iter_mut().for_each(|times| times.push((Operation::Communication, wait_time)));
    }

    /// Copies a vector's ghost cells from their owners, and meanwhile sums `dots` over all ranks.
    fn copy_halo_and_sum(&mut self, vector: Vector, dots: &mut [f64]) -> Result<(), Error> {
        let mut result = Ok(());
        self.exchange_halo(vector, HaloMode::Copy, &mut |rank| {
            result = rank.all_reduce_sum(dots);
            Duration::ZERO
        });
        result
    }

    fn get_local_matrix(&self) -> BlockRows {
        self.local_matrix.clone().expect("a matrix is uploaded first")
    }

    /// Fills `local_vector` from a whole vector.
    fn gather_local_vector(&mut self, whole: &[f64]) {
        let size = self.block_size;
        for (local, &cell) in self.local_vector.chunks_mut(size).zip(&self.plan.index_map.local_to_global) {
            local.copy_from_slice(&whole[cell as usize * size..][..size]);
        }
    }
}

impl Kernels for DistributedBackend {
    fn apply_preconditioner(&mut self, input: Vector, output: Vector) -> Result<(), Error> {
        self.copy_vector(input, Vector::Correction)?;
        self.exchange_halo(Vector::Correction, HaloMode::Copy, &mut |_| Duration::ZERO);
        self.update_and_precondition(Update::Unchanged(Vector::Correction))?;
        self.copy_vector(Vector::Preconditioned, output)
    }

    fn multiply_matrix(&mut self, input: Vector, output: Vector) -> Result<(), Error> {
        self.rank.run_deferred(|backend| backend.multiply_matrix(input, output))
    }

    fn compute_dots(&mut self, vector: Vector, dots: &mut [f64]) -> Result<(), Error> {
        self.rank.try_step(|backend| backend.compute_dots(vector, dots));
        self.rank.all_reduce_sum(dots)
    }

    fn combine_vectors(
        &mut self,
        output: Vector,
        scale: f64,
        input: Vector,
        first_basis: usize,
        coefficients: &[f64],
    ) -> Result<(), Error> {
        self.rank.run_deferred(|backend| backend.combine_vectors(output, scale, input, first_basis, coefficients))
    }

    /// The local back end's own dot product would count the ghost cells.
    fn reset_solution(&mut self) -> Result<f64, Error> {
        self.rank.try_step(|backend| backend.reset_solution());
        let mut squared_norm = [self.owned_rhs_squared_norm];
        self.rank.all_reduce_sum(&mut squared_norm).map(|()| squared_norm[0])
    }

    fn upload_solution(&mut self, solution: &[f64]) -> Result<(), Error> {
        self.gather_local_vector(solution);
        self.rank.run_deferred(|backend| backend.upload_solution(&self.local_vector))
    }

    fn update_solution(&mut self, correction: Vector) -> Result<(), Error> {
        self.rank.run_deferred(|backend| backend.update_solution(correction))
    }

    fn compute_residual(&mut self, _: &BlockRows) -> Result<TrueResidual, Error> {
        let matrix = self.get_local_matrix();
        let local_residual = self.rank.try_step(|backend| backend.compute_residual(&matrix));
        let mut dots = local_residual.map_or([0.0; 2], |residual| [residual.squared_norm, residual.rho]);
        self.copy_halo_and_sum(Vector::Residual, &mut dots)?;
        Ok(TrueResidual { squared_norm: dots[0], rho: dots[1] })
    }
}

impl BicgstabKernels for DistributedBackend {
    fn restart_recurrence(&mut self, scale: f64) -> Result<(), Error> {
        self.rank.run_deferred(|backend| backend.restart_recurrence(scale))
    }

    fn write_scalars(&mut self, scalars: Scalars) -> Result<(), Error> {
        self.scalars = scalars;
        self.rank.run_deferred(|backend| backend.write_scalars(scalars))
    }

    fn read_scalars(&mut self) -> Result<Scalars, Error> {
        Ok(self.scalars)
    }

    fn has_stopped(&self) -> bool {
        self.scalars.state != Scalars::RUNNING
    }

    fn update_and_precondition(&mut self, update: Update) -> Result<(), Error> {
        let is_interior = |stage: &ApplyStage| matches!(stage, ApplyStage::SolveSubdomains(Region::Interior, _));
        let stage_count = self.stages.len();
        let interior_start = self.stages.iter().position(is_interior).unwrap_or(stage_count);
        self.rank.try_step(|backend| backend.run_stages(update, 0..interior_start));
        if interior_start < stage_count {
            self.exchange_halo(Vector::Preconditioned, HaloMode::Sum, &mut |rank| {
                let start = Instant::now();
                rank.try_step(|backend| backend.run_stages(update, interior_start..stage_count));
                start.elapsed()
            });
        }
        Ok(())
    }

    fn multiply_and_reduce(&mut self, half: Half) -> Result<(), Error> {
        let mut dots = self.rank.try_step(|backend| backend.multiply_and_dot(half)).unwrap_or_default();
        self.copy_halo_and_sum(Vector::Product(half), &mut dots)?;
        self.scalars.update_from_dots(half, dots);
        self.write_scalars(self.scalars)
    }
}

impl Backend for DistributedBackend {
    fn upload_matrix(&mut self, matrix: &BlockRows) -> Result<(), Error> {
        // Frees the previous submatrix before the next is allocated.
        self.local_matrix = None;
        let local_matrix = self.local_matrix.insert(self.plan.gather_submatrix(&self.rank.cluster, matrix));
        self.rank.run_checked(|backend| backend.upload_matrix(local_matrix))
    }

    fn factor_matrix(&mut self, _: &BlockRows, _: Option<&[f64]>) -> Result<(), Error> {
        let (matrix, cells) = (self.get_local_matrix(), &self.plan.index_map.local_to_global);
        self.rank.run_checked(|backend| match backend.factor_matrix(&matrix, None) {
            Err(Error::SingularPivot { cell, part }) => Err(Error::SingularPivot { cell: cells[cell] as usize, part }),
            result => result,
        })
    }

    fn replace_hierarchy(&mut self, hierarchy: Arc<PressureStage>) -> Result<(), Error> {
        self.rank.run_checked(|backend| backend.replace_hierarchy(hierarchy))
    }

    fn upload_rhs(&mut self, rhs: &[f64]) -> Result<(), Error> {
        self.gather_local_vector(rhs);
        let owned_entries = &self.local_vector[..self.plan.index_map.owned_count * self.block_size];
        self.owned_rhs_squared_norm = owned_entries.iter().map(|value| value * value).sum();
        self.rank.run_checked(|backend| backend.upload_rhs(&self.local_vector))
    }

    /// Every rank gets the whole solution.
    fn download_solution(&mut self, solution: &mut [f64]) -> Result<(), Error> {
        self.rank.run_checked(|backend| backend.download_solution(&mut self.local_vector))?;
        let (index_map, size) = (&self.plan.index_map, self.block_size);
        solution.fill(0.0);
        for (local, &cell) in self.local_vector.chunks(size).zip(&index_map.local_to_global[..index_map.owned_count]) {
            solution[cell as usize * size..][..size].copy_from_slice(local);
        }
        solution.chunks_mut(1 << 17).for_each(|chunk| self.rank.cluster.all_reduce_sum(chunk));
        Ok(())
    }

    fn device_bytes(&self) -> u64 {
        self.max_device_bytes
    }

    fn start_profile(&mut self) -> Result<(), Error> {
        self.wait_times = Some(Vec::new());
        self.rank.run_checked(|backend| backend.start_profile())
    }

    /// The launches of the two regions count as one call.
    fn finish_profile(&mut self) -> Result<Vec<(Operation, Duration)>, Error> {
        let launches = self.rank.try_step(|backend| backend.finish_profile()).unwrap_or_default();
        let (mut profile, mut steps): (Vec<_>, Vec<_>) =
            launches.into_iter().partition(|launch| launch.0 == Operation::Overlap);
        steps.dedup_by(|interior, border| {
            let is_pair = interior.0 == border.0
                && matches!(border.0, Operation::Direction | Operation::HalfStep | Operation::Precondition);
            border.1 += if is_pair { interior.1 } else { Duration::ZERO };
            is_pair
        });
        profile.extend(steps.into_iter().chain(self.wait_times.take().unwrap_or_default()));
        self.rank.all_reduce_sum(&mut []).map(|()| profile)
    }
}
