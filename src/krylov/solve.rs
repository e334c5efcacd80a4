//! The start and the end of a solve, which all methods share.

use super::convergence::ConvergenceMonitor;
use super::{BicgstabKernels, IterationOptions, IterationResult, Krylov, Status, Stop, bicgstab, fgmres};
use crate::error::Error;
use crate::matrix::BlockRows;

/// Solves for the uploaded right-hand side, from `initial_guess` or from zero.
///
/// `trace` receives the recurrence's relative residual after each iteration, at the cost of a wait for each.
pub fn solve_system(
    method: Krylov,
    kernels: &mut dyn BicgstabKernels,
    matrix: &BlockRows,
    initial_guess: Option<&[f64]>,
    stop: &Stop,
    options: IterationOptions,
    trace: Option<&mut Vec<f64>>,
) -> Result<IterationResult, Error> {
    let rhs_norm = kernels.reset_solution()?.sqrt();
    let mut initial_norm = rhs_norm;
    if let Some(guess) = initial_guess.filter(|_| rhs_norm > 0.0) {
        kernels.upload_solution(guess)?;
        initial_norm = kernels.compute_residual(matrix)?.squared_norm.sqrt();
    }
    let mut monitor = ConvergenceMonitor::new(stop, rhs_norm, initial_norm, options);
    let result = match method {
        _ if initial_norm <= monitor.target_norm => monitor.create_result(Status::Converged, 0, initial_norm),
        Krylov::Bicgstab => bicgstab::solve_system(kernels, matrix, &mut monitor, options, trace)?,
        Krylov::Fgmres => fgmres::solve_system(kernels, matrix, &mut monitor, trace)?,
    };
    if result.residual.is_finite() {
        return Ok(result);
    }
    kernels.reset_solution()?;
    Ok(IterationResult { status: Status::Breakdown, residual: 1.0, reduction: 1.0, ..result })
}
