//! Chooses what to change before a matrix, during a degrading solve, and after a failed one.

use std::cell::OnceCell;

use super::analysis::Analysis;
use super::matrix_hash::{hash_all_rows, hash_sampled_rows};
use super::precision_policy::has_reduced_precision;
use super::reuse_policy::Effort;
use super::{Cutting, UpdatePolicy};
use crate::krylov::{FGMRES_RESTART_LENGTH, IterationResult, Krylov, Progress, Status, Stop};
use crate::matrix::BlockRows;
use crate::preconditioner::Precond;

/// A partition is stale once it cuts this many times the share of the coupling that it first did, and this much more.
const STALE_CUT_RATIO: f64 = 1.3;
const STALE_CUT_INCREASE: f64 = 0.005;
/// CPR's pressure stage spans the subdomains, so it bears more.
const CPR_STALE_CUT_INCREASE: f64 = 0.02;
/// With fewer decades than this in a cycle, restarts cost FGMRES more than BiCGStab's irregular steps would.
const MIN_DECADES_PER_CYCLE: f64 = 2.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Remedy {
    RebuildHierarchy,
    Repartition,
    SwitchPrecond,
    UseBicgstab,
    UseDoublePrecision,
}

/// The remedies that an analysis allows for one matrix. Tests that read the matrix run once, and only if needed.
pub struct RemedySelector<'a> {
    analysis: &'a Analysis,
    matrix: &'a BlockRows,
    /// Whether this solve may still switch between `kk` and `cpr`.
    allows_switch: bool,
    is_setup_matrix: OnceCell<bool>,
    is_partition_stale: OnceCell<bool>,
}

impl<'a> RemedySelector<'a> {
    pub fn new(analysis: &'a Analysis, matrix: &'a BlockRows, allows_switch: bool) -> Self {
        Self { analysis, matrix, allows_switch, is_setup_matrix: OnceCell::new(), is_partition_stale: OnceCell::new() }
    }

    /// What the earlier solves or, if given, the running one have made worth its cost.
    pub fn select_by_cost(&self, running_solve: Option<Effort>) -> Option<Remedy> {
        let policy = self.analysis.reuse_policy.as_ref()?;
        if self.can_switch() && policy.is_alternative_due(running_solve) {
            return Some(Remedy::SwitchPrecond);
        }
        let (loss, costs) = (policy.predict_staleness_loss(running_solve), policy.get_costs());
        let cost = if self.can_rebuild() { costs.rebuild } else { costs.analysis };
        if loss > cost { self.select_fresh_setup() } else { None }
    }

    pub fn select_during_solve(&self, progress: Progress) -> Option<Remedy> {
        if progress.is_limited_by_rounding {
            return self.analysis.get_storage_precision().has_rounded_matrix().then_some(Remedy::UseDoublePrecision);
        }
        let effort = Effort::new(
            self.analysis.resolved.krylov,
            progress.iterations,
            progress.reduction,
            progress.remaining_reduction,
        );
        let is_slow_cycle = progress.iterations == FGMRES_RESTART_LENGTH && effort.decade_count < MIN_DECADES_PER_CYCLE;
        self.select_by_cost(Some(effort)).or((is_slow_cycle && self.can_use_bicgstab()).then_some(Remedy::UseBicgstab))
    }

    pub fn select_after_failure(&self, result: &IterationResult, stop: &Stop) -> Option<Remedy> {
        let (resolved, widths) = (self.analysis.resolved(), self.analysis.get_storage_precision());
        if !is_worth_retrying(result, stop, resolved.precond) {
            return None;
        }
        let is_reduced = has_reduced_precision(resolved.precision, widths, resolved.precond);
        let remedies = [
            (is_reduced && result.has_residual_gap, Remedy::UseDoublePrecision),
            (self.can_use_bicgstab(), Remedy::UseBicgstab),
            (self.can_switch(), Remedy::SwitchPrecond),
            (is_reduced, Remedy::UseDoublePrecision),
        ];
        self.select_fresh_setup().or(remedies.into_iter().find_map(|(applies, remedy)| applies.then_some(remedy)))
    }

    fn select_fresh_setup(&self) -> Option<Remedy> {
        if self.analysis.reuse_policy.is_none() || self.is_setup_matrix() {
            None
        } else if *self.is_partition_stale.get_or_init(|| self.has_stale_partition()) {
            Some(Remedy::Repartition)
        } else {
            self.can_rebuild().then_some(Remedy::RebuildHierarchy)
        }
    }

    fn is_setup_matrix(&self) -> bool {
        let Analysis { device, setup_hashes: [sample_hash, full_hash], .. } = self.analysis;
        *self.is_setup_matrix.get_or_init(|| {
            hash_sampled_rows(self.matrix) == *sample_hash
                && device.host_threads.run_parallel(|| hash_all_rows(self.matrix)) == *full_hash
        })
    }

    fn has_stale_partition(&self) -> bool {
        let Analysis { settings, setup, resolved, .. } = self.analysis;
        let increase = if resolved.precond == Precond::Cpr { CPR_STALE_CUT_INCREASE } else { STALE_CUT_INCREASE };
        settings.repartition != UpdatePolicy::Never
            && settings.cutting == Cutting::Weighted
            && setup.estimate_cut_share(self.matrix) > STALE_CUT_RATIO * setup.initial_cut_share + increase
    }

    fn can_rebuild(&self) -> bool {
        self.analysis.resolved().precond == Precond::Cpr && self.analysis.settings.rebuild != UpdatePolicy::Never
    }

    fn can_switch(&self) -> bool {
        let Analysis { settings, reuse_policy, .. } = self.analysis;
        let is_allowed = settings.precond == Precond::Auto && settings.repartition != UpdatePolicy::Never;
        is_allowed && reuse_policy.is_some() && self.allows_switch
    }

    fn can_use_bicgstab(&self) -> bool {
        self.analysis.settings.krylov.is_none() && self.analysis.resolved().krylov == Krylov::Fgmres
    }
}

/// Whether any remedy could turn `result` into a converged solve.
fn is_worth_retrying(result: &IterationResult, stop: &Stop, precond: Precond) -> bool {
    // An iteration limit below the default is the caller's budget, unless rounding error has wasted it.
    let is_budget = stop.max_iterations < Stop::default().max_iterations;
    match (result.status, precond) {
        (Status::Converged, _) => false,
        // Unpreconditioned solves mostly fail far from the tolerance, in any precision.
        (Status::MaxIterations | Status::Diverged, Precond::None) => {
            !is_budget && result.residual.powi(2) < stop.tolerance
        }
        (Status::MaxIterations, _) => !is_budget || result.has_residual_gap && result.residual > 0.5,
        _ => true,
    }
}
