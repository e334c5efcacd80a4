//! A solver that a simulator owns for a whole run.

use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use super::remedy::Remedy;
use super::solve::{CancellationCheck, check_vector};
use super::{Analysis, Device, Settings, SolveResult, UpdatePolicy};
use crate::distributed::cluster::Cluster;
use crate::error::{Error, Operand};
use crate::krylov::Stop;
use crate::matrix::{BlockMatrix, BlockRows, CsrLayout, InputPattern};
use crate::recording::Recorder;
use crate::runtime::RangeVisitor;

/// A solver for a sequence of matrices on one block CSR pattern. It owns all that it needs, and is `Send`.
///
/// The first [`Solver::update_values`] analyses the pattern, since the values steer the partition. Later calls in a
/// single process neither allocate nor check the pattern, unless they rebuild, change precision, or meet a system
/// that needs scaling or has dominant Dirichlet rows.
pub struct Solver {
    input_pattern: InputPattern,
    /// The caller's values, with sorted columns.
    matrix: BlockMatrix,
    /// False until an update has succeeded, and after one has failed.
    has_values: bool,
    state: SequenceState,
}

/// All that does not depend on where the values are.
struct SequenceState {
    device: Device,
    settings: Settings,
    analysis: Option<Analysis>,
    /// The weights for the next update, if the caller has changed them; empty if they are to be computed.
    pending_weights: Option<Vec<f64>>,
    requested_remedy: Option<Remedy>,
    cancellation_check: Option<CancellationCheck>,
    /// `Some(None)` on the ranks after rank 0, which pass the same systems.
    recorder: Option<Option<Recorder>>,
}

impl Solver {
    /// Takes a block CSR pattern with zero-based indices of any integer type.
    ///
    /// A row's columns may come in any order. Repeated blocks are summed, and a missing diagonal block is zero.
    /// On a device across ranks, every rank passes the whole matrix and whole vectors.
    pub fn new<I: Copy + TryInto<u32> + Sync>(
        device: &Device,
        block_size: usize,
        row_offsets: &[I],
        column_indices: &[I],
        settings: &Settings,
    ) -> Result<Self, Error> {
        Self::with_layout(device, CsrLayout::RowMajorBlocks(block_size), row_offsets, column_indices, settings)
    }

    /// As [`Solver::new`], for column-major blocks or scalar CSR. All later values are in that layout.
    pub fn with_layout<I: Copy + TryInto<u32> + Sync>(
        device: &Device,
        layout: CsrLayout,
        row_offsets: &[I],
        column_indices: &[I],
        settings: &Settings,
    ) -> Result<Self, Error> {
        let create_matrix = || {
            let input_pattern = InputPattern::new(layout, row_offsets, column_indices)?;
            let matrix = input_pattern.allocate_matrix()?;
            Ok((input_pattern, matrix))
        };
        let (input_pattern, matrix) = device.ranks.propagate_error(device.host_threads.run_parallel(create_matrix))?;
        device.resolve_settings(&matrix, settings)?;
        let (device, settings) = (device.clone(), settings.clone());
        let state = SequenceState {
            device,
            settings,
            analysis: None,
            pending_weights: None,
            requested_remedy: None,
            cancellation_check: None,
            recorder: None,
        };
        Ok(Self { input_pattern, matrix, has_values: false, state })
    }

    /// The given or detected block size.
    pub fn block_size(&self) -> usize {
        self.matrix.block_size()
    }

    /// The length of a vector.
    pub fn unknown_count(&self) -> usize {
        self.matrix.unknown_count()
    }

    /// The length of an update's values.
    pub fn value_count(&self) -> usize {
        self.input_pattern.value_count()
    }

    /// Makes each solve call `is_cancelled` on its own thread, at least every 16 iterations, and end with
    /// [`Status::Cancelled`](crate::Status::Cancelled) if that returns true. All ranks must get the same answer.
    pub fn set_cancellation_check(&mut self, is_cancelled: impl Fn() -> bool + Send + Sync + 'static) {
        self.state.cancellation_check = Some(Arc::new(is_cancelled));
        if let Some(analysis) = &mut self.state.analysis {
            analysis.cancellation_check = self.state.cancellation_check.clone();
        }
    }

    /// Appends the matrix and the right-hand side of each following solve to a sequence file, for `darcybench replay`.
    ///
    /// The file must not exist, unless this process has created it: then a solver for a new pattern continues it.
    pub fn record_to(&mut self, path: &Path) -> Result<(), Error> {
        let device = &self.state.device;
        let recorder = device.cluster().is_none_or(Cluster::is_root).then(|| Recorder::open(path)).transpose();
        self.state.recorder = Some(device.ranks.propagate_error(recorder)?);
        Ok(())
    }

    /// Copies new values, and factors them. They are in the order of `column_indices`.
    pub fn update_values(&mut self, values: &[f64]) -> Result<(), Error> {
        self.has_values = false;
        if self.can_borrow_values(values) && self.state.device.opencl.is_some() {
            let state = &mut self.state;
            // SAFETY: the ranges are the chunks of one upload, as `Backend::upload_and_visit` requires.
            unsafe { self.matrix.copy_on_visit(values, |rows, visit| state.set_matrix(rows, Some(visit)).map(drop)) }??;
            self.has_values = true;
            return Ok(());
        }
        let (Self { input_pattern, matrix, state, .. }, start) = (&mut *self, Instant::now());
        let copied = input_pattern.copy_values(values, matrix, &state.device.host_threads);
        state.device.ranks.propagate_error(copied.map_err(Error::from))?;
        let copy_time = start.elapsed();
        state.set_matrix(matrix, None)?.factorisation.iter_mut().for_each(|times| times.factor_time += copy_time);
        self.has_values = true;
        Ok(())
    }

    fn can_borrow_values(&self, values: &[f64]) -> bool {
        self.input_pattern.is_canonical()
            && values.len() == self.matrix.values().len()
            && self.state.device.cluster().is_none()
    }

    /// Supplies CPR's decoupling weights, one for each unknown, for the following updates. `None` returns to the
    /// computed ones.
    pub fn set_weights(&mut self, weights: Option<&[f64]>) -> Result<(), Error> {
        let checked = weights.map(|weights| check_vector(&self.matrix, weights, Operand::Weights)).transpose();
        self.state.device.ranks.propagate_error(checked)?;
        self.state.pending_weights = Some(weights.unwrap_or_default().to_vec());
        Ok(())
    }

    /// Rebuilds CPR's hierarchy once, at the next update.
    pub fn request_rebuild(&mut self) {
        self.state.requested_remedy = self.state.requested_remedy.max(Some(Remedy::RebuildHierarchy));
    }

    /// Repartitions once, at the next update.
    pub fn request_repartition(&mut self) {
        self.state.requested_remedy = Some(Remedy::Repartition);
    }

    /// [`Solver::update_values`] and [`Solver::solve_into`] in one call. It saves the copy of `values` if each row's
    /// columns ascend and include the diagonal. A later `solve_into` needs an update first.
    pub fn update_and_solve(
        &mut self,
        values: &[f64],
        rhs: &[f64],
        x: &mut [f64],
        stop: &Stop,
    ) -> Result<SolveResult, Error> {
        if !self.can_borrow_values(values) {
            let result = self.update_values(values).and_then(|()| self.solve_into(rhs, x, stop));
            self.has_values = false;
            return result;
        }
        self.has_values = false;
        self.matrix.with_borrowed_values(values, |matrix| {
            self.state.record_system(matrix, rhs)?;
            let result = self
                .state
                .set_matrix(matrix, None)
                .and_then(|analysis| analysis.solve_into(matrix, rhs, x, true, stop, None));
            // A value that is not finite shows as a singular pivot.
            result.or_else(|error| matrix.check_borrowed_values().map_err(Error::from).and(Err(error)))
        })
    }

    /// Solves `A x = rhs`. `x` is the initial guess, and then the last iterate.
    ///
    /// A failed solve is repeated as in [`Factors::solve`](super::Factors::solve).
    pub fn solve_into(&mut self, rhs: &[f64], x: &mut [f64], stop: &Stop) -> Result<SolveResult, Error> {
        if self.has_values {
            self.state.record_system(&self.matrix, rhs)?;
        }
        let analysis = self.state.analysis.as_mut().filter(|_| self.has_values).ok_or(Error::NotFactored)?;
        analysis.solve_into(&self.matrix, rhs, x, true, stop, None)
    }

    /// `output = M^-1 input`, for the caller's own Krylov method.
    ///
    /// No iteration count then shows when CPR's hierarchy is stale, so `UpdatePolicy::Auto` rebuilds it at the next update.
    pub fn apply_preconditioner(&mut self, input: &[f64], output: &mut [f64]) -> Result<(), Error> {
        let analysis = self.state.analysis.as_mut().filter(|_| self.has_values).ok_or(Error::NotFactored)?;
        analysis.apply_preconditioner(&self.matrix, input, output)?;
        if self.state.settings.rebuild == UpdatePolicy::Auto {
            self.request_rebuild();
        }
        Ok(())
    }

    /// The analysis, with the settings in effect and its times; `None` before the first update.
    pub fn analysis(&self) -> Option<&Analysis> {
        self.state.analysis.as_ref()
    }
}

impl SequenceState {
    fn record_system(&mut self, matrix: &BlockRows, rhs: &[f64]) -> Result<(), Error> {
        let Some(recorder) = &mut self.recorder else { return Ok(()) };
        let result = recorder.as_mut().map_or(Ok(()), |recorder| recorder.record_system(matrix, rhs));
        self.device.ranks.propagate_error(result)
    }

    fn set_matrix(&mut self, matrix: &BlockRows, visit: Option<&RangeVisitor>) -> Result<&mut Analysis, Error> {
        match &mut self.analysis {
            Some(analysis) => {
                if let Some(weights) = self.pending_weights.take() {
                    // Quasi-IMPES weights need the row scales of a hierarchy that was built with them.
                    if weights.is_empty() != analysis.given_weights.is_empty() {
                        self.requested_remedy = self.requested_remedy.max(Some(Remedy::RebuildHierarchy));
                    }
                    analysis.given_weights = weights;
                }
                let result = analysis.set_matrix(matrix, self.requested_remedy, visit);
                // A request outlasts values that are refused, but not its own failure.
                if result.is_ok() || matrix.check_borrowed_values().is_ok() {
                    self.requested_remedy = None;
                }
                result.map(|()| analysis)
            }
            empty => {
                // Values that cannot be factored must not steer the partition of a whole run.
                let weights = self.pending_weights.clone().unwrap_or_default();
                let mut analysis = self.device.analyse_with_weights(matrix, &self.settings, weights)?;
                analysis.set_matrix(matrix, None, visit)?;
                analysis.cancellation_check = self.cancellation_check.clone();
                (self.pending_weights, self.requested_remedy) = (None, None);
                Ok(empty.insert(analysis))
            }
        }
    }
}
