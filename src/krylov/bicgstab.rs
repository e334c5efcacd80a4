//! Right-preconditioned BiCGStab (van der Vorst, 1992), with residual replacement and restarts.

use super::convergence::ConvergenceMonitor;
use super::{BicgstabKernels, Half, IterationOptions, IterationResult, Scalars, Status, Update, Vector};
use crate::error::Error;
use crate::matrix::BlockRows;

/// Iterations that are queued between two reads of the scalars.
const FIRST_BATCH_SIZE: usize = 8;
const MAX_BATCH_SIZE: usize = 16;
/// With a rounded matrix, the true residual replaces the recurrence's after this reduction and this many iterations,
/// unless the solve is about to end. The replacement is then too small a change to disturb convergence.
const REPLACEMENT_REDUCTION: f64 = 0.2;
const REPLACEMENT_INTERVAL: usize = 12;
/// A fast solve that is still far from its target gets a replacement after this reduction, however early.
const MAX_UNREPLACED_REDUCTION: f64 = 1e-4;

/// One iteration. `z` holds the preconditioned vector, and `u` the correction that is still to be preconditioned.
fn run_iteration(kernels: &mut dyn BicgstabKernels) -> Result<(), Error> {
    // u += alpha p + omega s;  r = s - omega t     (completes the previous iteration)
    // p = r + beta (p - omega v);  z = M^-1 p
    kernels.update_and_precondition(Update::Direction)?;
    // v = A z;  alpha = rho / (shadow, v)
    kernels.multiply_and_reduce(Half::First)?;
    if kernels.has_stopped() {
        return Ok(());
    }
    // s = r - alpha v;  z = M^-1 s
    kernels.update_and_precondition(Update::HalfStep)?;
    // t = A z;  omega = (t, s) / (t, t)
    // rho' = (shadow, s - omega t);  beta = (rho' / rho) (alpha / omega)
    kernels.multiply_and_reduce(Half::Second)
}

/// Iterates from the kernels' `x` and `r`. Only the true residual decides convergence.
pub fn solve_system(
    kernels: &mut dyn BicgstabKernels,
    matrix: &BlockRows,
    monitor: &mut ConvergenceMonitor,
    options: IterationOptions,
    mut trace: Option<&mut Vec<f64>>,
) -> Result<IterationResult, Error> {
    let mut norm = monitor.initial_norm;
    let mut scalars = restart_recurrence(kernels, norm, monitor.target_norm, 0)?;
    loop {
        scalars = iterate_until_check(kernels, scalars, norm, monitor, options, trace.as_deref_mut())?;
        // x += M^-1 u;  r = b - A x
        kernels.update_and_precondition(Update::Correction)?;
        kernels.update_solution(Vector::Preconditioned)?;
        let residual = kernels.compute_residual(matrix)?;

        norm = residual.squared_norm.sqrt();
        let iterations = scalars.iterations as usize;
        if let Some(status) = monitor.check_true_residual(iterations, norm, scalars.residual_squared.sqrt()) {
            return Ok(monitor.create_result(status, iterations, norm));
        }
        let is_breakdown = scalars.state == Scalars::BREAKDOWN;
        let is_close = residual.squared_norm < 4.0 * scalars.residual_squared;
        let beta = scalars.beta * (residual.rho / scalars.rho);
        if !is_breakdown && is_close && scalars.omega != 0.0 && beta.is_finite() {
            // Residual replacement keeps the search direction.
            scalars = Scalars { rho: residual.rho, beta, pending: 0.0, state: Scalars::RUNNING, ..scalars };
        } else if monitor.count_restart(norm) {
            let status = if is_breakdown { Status::Breakdown } else { Status::Stagnated };
            return Ok(monitor.create_result(status, iterations, norm));
        } else {
            scalars = restart_recurrence(kernels, norm, monitor.target_norm, scalars.iterations)?;
        }
    }
}

/// `shadow = r / |r|; p = v = 0; rho = |r|`
fn restart_recurrence(
    kernels: &mut dyn BicgstabKernels,
    norm: f64,
    target_norm: f64,
    iterations: u32,
) -> Result<Scalars, Error> {
    kernels.restart_recurrence(1.0 / norm)?;
    let (residual_squared, target_squared) = (norm * norm, target_norm * target_norm);
    Ok(Scalars { rho: norm, residual_squared, target_squared, iterations, ..Scalars::default() })
}

/// Iterates from a true residual of `start_norm` until the true residual is due again.
fn iterate_until_check(
    kernels: &mut dyn BicgstabKernels,
    mut scalars: Scalars,
    start_norm: f64,
    monitor: &mut ConvergenceMonitor,
    options: IterationOptions,
    mut trace: Option<&mut Vec<f64>>,
) -> Result<Scalars, Error> {
    let first_iteration = scalars.iterations as usize;
    let pause_norm = start_norm * MAX_UNREPLACED_REDUCTION;
    let pauses = options.has_rounded_matrix && monitor.target_norm < 1e-3 * pause_norm;
    scalars.pause_squared = if pauses { pause_norm.powi(2) } else { 0.0 };
    kernels.write_scalars(scalars)?;
    loop {
        for _ in 0..choose_batch_size(&scalars, monitor, options) {
            run_iteration(kernels)?;
            if let Some(trace) = &mut trace {
                let current = kernels.read_scalars()?;
                trace.resize(current.iterations as usize, current.residual_squared.sqrt() / monitor.rhs_norm);
            }
            if kernels.has_stopped() {
                break;
            }
        }
        scalars = kernels.read_scalars()?;
        let (iterations, norm) = (scalars.iterations as usize, scalars.residual_squared.sqrt());
        let needs_replacement = options.has_rounded_matrix
            && iterations - first_iteration >= REPLACEMENT_INTERVAL
            && norm < REPLACEMENT_REDUCTION * start_norm
            && estimate_remaining_iterations(&scalars, monitor) > REPLACEMENT_INTERVAL / 2;
        if monitor.check_estimate(iterations, norm) || scalars.state != Scalars::RUNNING || needs_replacement {
            return Ok(scalars);
        }
    }
}

/// Extrapolates the mean convergence rate so far.
fn estimate_remaining_iterations(scalars: &Scalars, monitor: &ConvergenceMonitor) -> usize {
    let norm = scalars.residual_squared.sqrt();
    let rate = (monitor.initial_norm / norm).ln() / f64::from(scalars.iterations);
    if rate > 0.0 { ((norm / monitor.target_norm).ln() / rate).ceil() as usize } else { usize::MAX }
}

fn choose_batch_size(scalars: &Scalars, monitor: &ConvergenceMonitor, options: IterationOptions) -> usize {
    let iterations = scalars.iterations as usize;
    let batch_size = match iterations {
        _ if options.checks_every_iteration => 1,
        0 => FIRST_BATCH_SIZE,
        _ => estimate_remaining_iterations(scalars, monitor).clamp(2, MAX_BATCH_SIZE),
    };
    batch_size.min(monitor.max_iterations - iterations)
}
