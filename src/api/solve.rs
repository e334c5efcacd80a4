//! Solving, which [`Solver`](super::Solver) and [`Factors`](super::Factors) share.
//!
//! Each method takes the matrix that was last passed to [`Analysis::set_matrix`].

use std::cell::Cell;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::analysis::Analysis;
use super::decoupled_rows::{ReducedSystem, compute_norm, compute_residual, eliminate_decoupled_rows};
use super::remedy::{Remedy, RemedySelector};
use super::reuse_policy::Effort;
use super::scaling::{choose_exponent, compute_max_norm, scale_vector, unscale_solution};
use super::timing::time_call;
use super::vector_scan::{ScannedVector, compute_finite_max_norm, has_nonzero_value};
use crate::distributed::Ranks;
use crate::error::{Error, Operand};
use crate::krylov::{self, IterationOptions, IterationResult, Status, Stop, Vector};
use crate::matrix::BlockRows;
use crate::preconditioner::Precond;

/// Returns true to end the running solve.
pub type CancellationCheck = Arc<dyn Fn() -> bool + Send + Sync>;

/// How a solve ended. Check `status` before using the solution.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct SolveResult {
    /// Why the solve stopped.
    pub status: Status,
    /// The iterations that led to the solution, rounded up, those before a repair included.
    pub iterations: usize,
    /// The iterations of failed attempts, whose iterate was discarded.
    pub failed_iterations: usize,
    /// `|b - Ax| / |b|`, recomputed in double precision from the caller's matrix.
    pub residual: f64,
    /// Checking the vectors, and copying the right-hand side to the device.
    pub upload_time: Duration,
    /// Iterating and verifying, and any failed attempt with its factorisation.
    pub solve_time: Duration,
    /// Copying the solution back.
    pub download_time: Duration,
}

impl Analysis {
    /// Solves `A x = rhs` from the initial guess in `x` if `reads_guess`, and else from zero.
    pub(super) fn solve_into(
        &mut self,
        matrix: &BlockRows,
        rhs: &[f64],
        x: &mut [f64],
        reads_guess: bool,
        stop: &Stop,
        trace: Option<&mut Vec<f64>>,
    ) -> Result<SolveResult, Error> {
        let ranks = self.device.ranks.clone();
        let (backend, start) = (self.get_factored_backend(matrix)?.0, Instant::now());
        let mut check_arguments = || {
            let scanned_rhs = ScannedVector::new(check_length(matrix, rhs, Operand::Rhs)?, Operand::Rhs, backend)?;
            let guess = check_length(matrix, x, Operand::InitialGuess)?;
            Ok((scanned_rhs, reads_guess && has_nonzero_value(guess, Operand::InitialGuess, backend)?))
        };
        let (scanned_rhs, has_guess) = ranks.propagate_error(check_arguments())?;
        ranks.require_equal_settings((stop, trace.is_some(), has_guess))?;
        stop.check_tolerances()?;

        let (reduced_system, check_time) = (eliminate_decoupled_rows(matrix, &scanned_rhs, &ranks), start.elapsed());
        let setup_time = self.rebuild_time + self.compile_time;
        let mut result = match reduced_system {
            None => self.solve_with_retries(
                matrix,
                Vectors { rhs, rhs_exponent: scanned_rhs.exponent, x, has_guess },
                stop,
                trace,
            )?,
            Some(system) => {
                self.solve_reduced_system(matrix, system, Vectors { rhs, rhs_exponent: 0, x, has_guess }, stop, trace)?
            }
        };
        // The solve gets all the time that no other phase has, so that the phases add up to the call.
        result.upload_time += check_time;
        let other_time =
            result.upload_time + result.download_time + (self.rebuild_time + self.compile_time - setup_time);
        Ok(SolveResult { solve_time: start.elapsed().saturating_sub(other_time), ..result })
    }

    /// Solves for the rows that are not fixed, and verifies the sum against the whole right-hand side.
    fn solve_reduced_system(
        &mut self,
        matrix: &BlockRows,
        ReducedSystem { fixed_values, remaining_rhs }: ReducedSystem,
        Vectors { rhs, x, has_guess, .. }: Vectors,
        stop: &Stop,
        trace: Option<&mut Vec<f64>>,
    ) -> Result<SolveResult, Error> {
        let ranks = self.device.ranks.clone();
        if has_guess {
            x.iter_mut().zip(&fixed_values).filter(|(_, fixed)| **fixed != 0.0).for_each(|(x, _)| *x = 0.0);
        }
        let rhs_exponent = choose_exponent(compute_max_norm(&remaining_rhs));
        let vectors = Vectors { rhs: &remaining_rhs, rhs_exponent, x, has_guess };
        let mut result = self.solve_with_retries(matrix, vectors, stop, trace)?;
        x.iter_mut().zip(&fixed_values).for_each(|(x, fixed)| *x += fixed);
        let (norm, rhs_norm) = (compute_norm(&compute_residual(matrix, rhs, x, &ranks)), compute_norm(rhs));
        result.residual = norm / rhs_norm;
        if result.status == Status::Converged && norm > stop.absolute_tolerance.max(stop.tolerance * rhs_norm) {
            result.status = Status::Stagnated;
        }
        Ok(result)
    }

    /// `output = M^-1 input`
    pub(super) fn apply_preconditioner(
        &mut self,
        matrix: &BlockRows,
        input: &[f64],
        output: &mut [f64],
    ) -> Result<(), Error> {
        let checked = check_length(matrix, output, Operand::Output).and(check_vector(matrix, input, Operand::Rhs));
        let input_exponent = choose_exponent(self.device.ranks.propagate_error(checked)?);
        let output_exponent = input_exponent - self.scaled_matrix.exponent;
        let (backend, _) = self.get_factored_backend(matrix)?;
        // x = 0;  r = input;  z = M^-1 r;  x += z
        backend.upload_rhs(&scale_vector(input, input_exponent))?;
        backend.reset_solution()?;
        backend.apply_preconditioner(Vector::Residual, Vector::Preconditioned)?;
        backend.update_solution(Vector::Preconditioned)?;
        backend.download_solution(output)?;
        unscale_solution(output, -output_exponent);
        Ok(())
    }

    /// Leaves `solve_time` to the caller.
    fn solve_with_retries(
        &mut self,
        matrix: &BlockRows,
        Vectors { rhs, rhs_exponent, x, has_guess }: Vectors,
        stop: &Stop,
        mut trace: Option<&mut Vec<f64>>,
    ) -> Result<SolveResult, Error> {
        let solution_exponent = rhs_exponent - self.scaled_matrix.exponent;
        let rhs = scale_vector(rhs, rhs_exponent);
        let mut guess = has_guess.then(|| scale_vector(x, solution_exponent));
        let stop = Stop { absolute_tolerance: libm::scalbn(stop.absolute_tolerance, rhs_exponent), ..*stop };
        let ranks = self.device.ranks.clone();

        // A switch between `kk` and `cpr` can be taken back once, unless the first one has failed.
        let (mut iterations, mut failed_iterations, mut remaining_switch_count) = (0, 0, 2);
        let mut upload_time = Duration::ZERO;
        let result = loop {
            let (backend, _) = self.get_factored_backend(matrix)?;
            upload_time += time_call(|| backend.upload_rhs(&rhs))?.1;
            let mut attempt_trace = trace.is_some().then(Vec::new);
            let Attempt { result, remedy, is_continued } = self.run_attempt(
                matrix,
                guess.as_deref(),
                &stop,
                iterations,
                remaining_switch_count > 0,
                attempt_trace.as_mut(),
            )?;
            if remedy.is_none() || is_continued {
                iterations += result.iterations;
                trace.iter_mut().zip(attempt_trace).for_each(|(trace, attempt_trace)| trace.extend(attempt_trace));
            } else {
                failed_iterations += result.iterations;
            }
            let Some(remedy) = remedy else { break result };
            if is_continued {
                let mut iterate = vec![0.0; rhs.len()];
                self.get_factored_backend(matrix)?.0.download_solution(&mut iterate)?;
                guess = Some(iterate.into());
            }
            self.try_remedy(remedy, matrix)?;
            if remedy == Remedy::SwitchPrecond {
                remaining_switch_count = if is_continued { remaining_switch_count - 1 } else { 0 };
            }
        };

        let (backend, scaled_matrix) = self.get_factored_backend(matrix)?;
        let ((), download_time) = time_call(|| backend.download_solution(x))?;
        let (mut status, mut residual) = (result.status, result.residual);
        let is_unverifiable = status == Status::Converged
            && result.has_residual_gap
            && is_dominated_by_rounding(scaled_matrix, x, &rhs, &ranks);
        if is_unverifiable || !unscale_solution(x, -solution_exponent) {
            x.fill(0.0);
            (status, residual) = (Status::Breakdown, 1.0);
        }
        let solve_time = Duration::ZERO;
        Ok(SolveResult { status, iterations, failed_iterations, residual, upload_time, solve_time, download_time })
    }

    /// Iterates on the uploaded right-hand side until the solve ends or a remedy is due.
    fn run_attempt(
        &mut self,
        matrix: &BlockRows,
        guess: Option<&[f64]>,
        stop: &Stop,
        earlier_iterations: usize,
        allows_switch: bool,
        trace: Option<&mut Vec<f64>>,
    ) -> Result<Attempt, Error> {
        // The selector borrows the analysis while the back end iterates.
        let mut backend = self.backend.take().expect("the right-hand side has been uploaded to it");
        let (selector, interruption) = (RemedySelector::new(self, matrix, allows_switch), Cell::new(None));
        let is_cancelled = Cell::new(false);
        let options = IterationOptions {
            has_rounded_matrix: self.get_storage_precision().has_rounded_matrix(),
            checks_every_iteration: self.resolved.precond == Precond::Cpr,
            should_interrupt: &|progress| {
                interruption.set(self.settings.repair.then(|| selector.select_during_solve(progress)).flatten());
                is_cancelled.update(|was| was || self.cancellation_check.as_ref().is_some_and(|check| check()));
                interruption.get().is_some() || is_cancelled.get()
            },
        };
        let scaled_matrix = self.scaled_matrix.get_matrix(matrix);
        let remaining_stop = Stop { max_iterations: stop.max_iterations - earlier_iterations, ..*stop };
        let attempt = krylov::solve_system(
            self.resolved.krylov,
            &mut *backend,
            scaled_matrix,
            guess,
            &remaining_stop,
            options,
            trace,
        )
        .map(|result| {
            if is_cancelled.get() {
                let result = IterationResult { status: Status::Cancelled, ..result };
                return Attempt { result, remedy: None, is_continued: false };
            }
            let interruption = interruption.get().filter(|_| result.status != Status::Converged);
            let remedy = interruption.or_else(|| selector.select_after_failure(&result, stop));
            Attempt { result, remedy, is_continued: interruption.is_some() && result.reduction < 1.0 }
        });
        self.backend = Some(backend);
        let attempt @ Attempt { result, .. } = attempt?;
        // A finite true residual proves the values finite.
        if result.status != Status::Converged || result.iterations == 0 {
            matrix.check_borrowed_values()?;
        }
        let effort = Effort::new(self.resolved.krylov, result.iterations, result.reduction, 1.0);
        let is_setup_matrix = self.matrix_hash == self.setup_hashes[0];
        self.reuse_policy.iter_mut().for_each(|policy| policy.record_solve(effort, is_setup_matrix));
        Ok(attempt)
    }
}

struct Attempt {
    result: IterationResult,
    /// `None` if it is the last.
    remedy: Option<Remedy>,
    /// Whether the next attempt starts from this one's iterate.
    is_continued: bool,
}

/// A validated right-hand side, and the initial guess that becomes the solution.
struct Vectors<'a> {
    rhs: &'a [f64],
    /// The power of two to multiply `rhs` by.
    rhs_exponent: i32,
    x: &'a mut [f64],
    /// Whether `x` is not zero.
    has_guess: bool,
}

fn check_length<'a>(matrix: &BlockRows, vector: &'a [f64], operand: Operand) -> Result<&'a [f64], Error> {
    match vector.len() == matrix.unknown_count() {
        true => Ok(vector),
        false => Err(Error::LengthMismatch { operand, expected: matrix.unknown_count(), actual: vector.len() }),
    }
}

/// Checks a vector's length and that it is finite, and returns its largest magnitude.
pub fn check_vector(matrix: &BlockRows, vector: &[f64], operand: Operand) -> Result<f64, Error> {
    compute_finite_max_norm(check_length(matrix, vector, operand)?, operand)
}

/// Whether `x` is so large, as on a singular system, that the rounding error of `A x` rivals `rhs`.
fn is_dominated_by_rounding(matrix: &BlockRows, x: &[f64], rhs: &[f64], ranks: &Ranks) -> bool {
    let (pattern, size) = (matrix.pattern(), matrix.block_size());
    let columns = &pattern.column_indices()[pattern.block_range(matrix.stored_rows())];
    let mut max_term = 0.0f64;
    for (block, &column) in matrix.values().chunks_exact(size * size).zip(columns) {
        let terms = block.iter().zip(x[column as usize * size..][..size].iter().cycle());
        max_term = terms.fold(max_term, |max_term, (value, x)| max_term.max((value * x).abs()));
    }
    ranks.all_reduce_max(max_term) * f64::EPSILON > 0.01 * compute_max_norm(rhs)
}
