//! Convergence, stagnation and divergence tests, shared by all methods. They read no clock, so that runs repeat.

use super::stop::MIN_TOLERANCE;
use super::{Status, Stop};

/// Consecutive restarts that may fail to halve the residual.
const MAX_UNPRODUCTIVE_RESTARTS: usize = 5;
/// BiCGStab recovers from short spikes, so a solve has diverged only once its residual has stayed this far above the
/// initial one, without a thousandfold decrease, for `DIVERGENCE_ITERATIONS`.
const DIVERGENCE_FACTOR: f64 = 1e4;
const DIVERGENCE_ITERATIONS: usize = 50;
/// It has also diverged once its residual has stayed above the initial one for this many iterations.
const SLOW_DIVERGENCE_ITERATIONS: usize = 500;

/// The state of a solve that has not converged yet.
#[derive(Clone, Copy, Debug)]
pub struct Progress {
    pub iterations: usize,
    /// The smallest residual norm so far over the initial one, and the target over that smallest.
    pub reduction: f64,
    pub remaining_reduction: f64,
    /// Whether the true residual has stopped following the recurrence's.
    pub is_limited_by_rounding: bool,
}

/// How the host checks the iteration.
#[derive(Clone, Copy)]
pub struct IterationOptions<'a> {
    /// The SpMV uses a rounded matrix, so the recurrence drifts from the true residual.
    pub has_rounded_matrix: bool,
    /// Iterations are few and expensive, so one queued in vain costs more than a wait for each.
    pub checks_every_iteration: bool,
    /// Called at each check. If it returns true, the solve ends as if at its iteration limit.
    pub should_interrupt: &'a dyn Fn(Progress) -> bool,
}

#[derive(Clone, Copy, Debug)]
pub struct IterationResult {
    pub status: Status,
    pub iterations: usize,
    /// The true `|b - Ax| / |b|`.
    pub residual: f64,
    /// The true residual norm over the initial one, which differs from `|b|` with an initial guess.
    pub reduction: f64,
    /// Whether the recurrence's residual norm was ever off the true one by a factor of two.
    pub has_residual_gap: bool,
}

pub(super) struct ConvergenceMonitor<'a> {
    pub rhs_norm: f64,
    pub target_norm: f64,
    pub max_iterations: usize,
    pub initial_norm: f64,
    best_restart_norm: f64,
    unproductive_restarts: usize,
    /// The last iteration that showed no divergence, and the largest residual norm since.
    last_progress: usize,
    peak_norm: f64,
    /// The last iteration whose residual was below the initial one.
    last_reduction: usize,
    has_diverged: bool,
    min_estimate: f64,
    min_true_norm: f64,
    should_interrupt: &'a dyn Fn(Progress) -> bool,
    has_residual_gap: bool,
}

impl<'a> ConvergenceMonitor<'a> {
    pub fn new(stop: &Stop, rhs_norm: f64, initial_norm: f64, options: IterationOptions<'a>) -> Self {
        Self {
            rhs_norm,
            target_norm: (stop.tolerance.max(MIN_TOLERANCE) * rhs_norm).max(stop.absolute_tolerance),
            max_iterations: stop.max_iterations.min(u32::MAX as usize),
            initial_norm,
            best_restart_norm: initial_norm,
            unproductive_restarts: 0,
            last_progress: 0,
            peak_norm: initial_norm,
            last_reduction: 0,
            has_diverged: false,
            min_estimate: initial_norm,
            min_true_norm: initial_norm,
            should_interrupt: options.should_interrupt,
            has_residual_gap: false,
        }
    }

    /// Takes the recurrence's residual norm. Returns whether the solve should stop iterating.
    pub fn check_estimate(&mut self, iterations: usize, norm: f64) -> bool {
        self.peak_norm = self.peak_norm.max(norm);
        if norm < DIVERGENCE_FACTOR * self.initial_norm || norm < 1e-3 * self.peak_norm {
            (self.last_progress, self.peak_norm) = (iterations, norm);
        }
        if norm < self.initial_norm {
            self.last_reduction = iterations;
        }
        self.has_diverged = iterations - self.last_progress >= DIVERGENCE_ITERATIONS
            || iterations - self.last_reduction >= SLOW_DIVERGENCE_ITERATIONS;
        self.min_estimate = self.min_estimate.min(norm);
        if !self.has_diverged && norm > self.target_norm {
            self.check_interruption(iterations, false);
        }
        self.has_diverged || iterations >= self.max_iterations
    }

    fn check_interruption(&mut self, iterations: usize, is_limited_by_rounding: bool) {
        let (reduction, remaining_reduction) =
            (self.min_estimate / self.initial_norm, self.target_norm / self.min_estimate);
        let progress = Progress { iterations, reduction, remaining_reduction, is_limited_by_rounding };
        if iterations < self.max_iterations && (self.should_interrupt)(progress) {
            self.max_iterations = iterations;
        }
    }

    /// Takes the true residual norm, and the recurrence's `estimate` of it. Returns the status if the solve has ended.
    pub fn check_true_residual(&mut self, iterations: usize, norm: f64, estimate: f64) -> Option<Status> {
        self.has_residual_gap |= !(0.5..2.0).contains(&(norm / estimate));
        if norm > self.target_norm && norm > 2.0 * estimate && norm > 0.5 * self.min_true_norm {
            self.check_interruption(iterations, true);
        }
        self.min_true_norm = self.min_true_norm.min(norm);
        if !norm.is_finite() {
            Some(Status::Breakdown)
        } else if norm <= self.target_norm {
            Some(Status::Converged)
        } else if self.has_diverged {
            Some(Status::Diverged)
        } else {
            (iterations >= self.max_iterations).then_some(Status::MaxIterations)
        }
    }

    /// Counts a restart from a true residual of `norm`. Returns whether restarts have stopped making progress.
    pub fn count_restart(&mut self, norm: f64) -> bool {
        if norm < 0.5 * self.best_restart_norm {
            (self.best_restart_norm, self.unproductive_restarts) = (norm, 0);
        } else {
            self.unproductive_restarts += 1;
        }
        self.unproductive_restarts > MAX_UNPRODUCTIVE_RESTARTS
    }

    pub fn create_result(&self, status: Status, iterations: usize, norm: f64) -> IterationResult {
        let residual = if self.rhs_norm > 0.0 { norm / self.rhs_norm } else { 0.0 };
        let reduction = if self.initial_norm > 0.0 { norm / self.initial_norm } else { 1.0 };
        IterationResult { status, iterations, residual, reduction, has_residual_gap: self.has_residual_gap }
    }
}
