//! Decides when a stale hierarchy or partition, or the wrong one of `auto`'s preconditioners, is worth replacing.
//!
//! A replacement is due once the time lost without it exceeds its own cost. Both are predicted from counts and sizes,
//! never read from a clock, so that runs repeat. A rate is the applications of the preconditioner for each decade of
//! residual reduction.

use super::cost_model::{CostModel, Costs};
use super::precond_choice::TYPICAL_CPR_RATE;
use crate::krylov::Krylov;
use crate::preconditioner::Precond;

/// The solves after a set-up that show the rate of a fresh one.
const FRESH_SOLVE_COUNT: usize = 2;
/// The weight of the latest solve in a running mean of rates.
const SMOOTHING: f64 = 0.25;
/// One very hard system raises a running mean as if its rate were this many times the mean.
const MAX_RATE_RATIO: f64 = 2.0;
/// A solve is left alone for this many applications beyond the expected ones, since short solves are irregular.
const SLACK_APPLICATIONS: f64 = 2.0;
/// A solve's remaining applications are extrapolated to at most this many times those so far, since plateaus end.
const MAX_EXTRAPOLATION: f64 = 2.0;

/// The work of a solve so far.
#[derive(Clone, Copy, Debug)]
pub struct Effort {
    pub application_count: f64,
    /// Decades of residual reduction: achieved, and still needed.
    pub decade_count: f64,
    pub remaining_decade_count: f64,
}

impl Effort {
    pub fn new(method: Krylov, iterations: usize, reduction: f64, remaining_reduction: f64) -> Self {
        let count_decades = |reduction: f64| (-reduction.log10()).clamp(f64::MIN_POSITIVE, 16.0);
        Self {
            application_count: (iterations * method.applications_per_iteration()) as f64,
            decade_count: count_decades(reduction),
            remaining_decade_count: count_decades(remaining_reduction),
        }
    }

    fn predict_remaining_applications(&self) -> f64 {
        self.application_count * (self.remaining_decade_count / self.decade_count).clamp(0.0, MAX_EXTRAPOLATION)
    }
}

pub struct ReusePolicy {
    model: CostModel,
    precond: Precond,
    /// Solves since the last set-up.
    age: usize,
    /// The running mean rate on a fresh set-up, and on any; `None` until one is known.
    fresh_rate: Option<f64>,
    recent_rate: Option<f64>,
    /// The last rate of the one of `kk` and `cpr` that is not in use. `kk` has none until it has run.
    alternative_rate: Option<f64>,
    /// The time lost against a fresh set-up, and against the alternative.
    staleness_loss: f64,
    alternative_loss: f64,
}

impl ReusePolicy {
    pub fn new(model: CostModel, precond: Precond) -> Self {
        let (fresh_rate, alternative_rate) =
            if precond == Precond::Cpr { (Some(TYPICAL_CPR_RATE), None) } else { (None, Some(TYPICAL_CPR_RATE)) };
        Self {
            model,
            precond,
            age: 0,
            fresh_rate,
            recent_rate: None,
            alternative_rate,
            staleness_loss: 0.0,
            alternative_loss: 0.0,
        }
    }

    pub fn get_costs(&self) -> Costs {
        self.model.predict_costs(self.precond)
    }

    pub fn get_alternative(&self) -> Precond {
        if self.precond == Precond::Cpr { Precond::Kk } else { Precond::Cpr }
    }

    /// Records a rebuild or a new analysis.
    pub fn record_setup(&mut self, precond: Precond) {
        if precond != self.precond {
            // CPR is judged by its fresh rate, so that one failure does not rule it out, while repeated ones add up.
            let (fresh_rate, alternative_rate) = match precond {
                Precond::Cpr => (self.alternative_rate, self.recent_rate),
                _ => (None, self.fresh_rate),
            };
            *self = Self { fresh_rate, alternative_rate, ..Self::new(self.model, precond) };
        }
        (self.age, self.staleness_loss) = (0, 0.0);
    }

    /// Records that the losses so far have no remedy, and so are the systems' own difficulty.
    pub fn accept_rate(&mut self) {
        (self.fresh_rate, self.staleness_loss) = (self.recent_rate, 0.0);
    }

    /// Records a solve or an interrupted part of one. Those of the set-up matrix only calibrate the rates.
    pub fn record_solve(&mut self, effort: Effort, is_setup_matrix: bool) {
        if effort.application_count == 0.0 {
            return;
        }
        if !is_setup_matrix {
            self.staleness_loss = self.compute_staleness_loss(effort.application_count, effort.decade_count);
            self.alternative_loss = self.compute_alternative_loss(effort.application_count, effort.decade_count);
        }
        // A solve that gains almost nothing has no meaningful rate, but must count as slow.
        let rate = effort.application_count / effort.decade_count.max(0.5);
        let blend = |mean: Option<f64>, max_ratio: f64| {
            Some(mean.map_or(rate, |mean| mean + SMOOTHING * (rate.min(max_ratio * mean) - mean)))
        };
        self.recent_rate = blend(self.recent_rate, f64::INFINITY);
        if is_setup_matrix || self.age < FRESH_SOLVE_COUNT {
            self.fresh_rate = blend(self.fresh_rate, MAX_RATE_RATIO);
        }
        // Rebuilds follow hard systems, which biases that mean upwards. A fresh set-up is no worse than a stale one.
        self.fresh_rate =
            self.fresh_rate.zip(self.recent_rate).map(|(fresh_rate, recent_rate)| fresh_rate.min(recent_rate));
        self.age += 1;
    }

    /// The time that a stale set-up has lost and, during a solve that is degrading, is predicted to lose in it.
    pub fn predict_staleness_loss(&self, running_solve: Option<Effort>) -> f64 {
        let Some(effort) = running_solve else { return self.staleness_loss };
        let decade_count = effort.decade_count + effort.remaining_decade_count;
        if self.fresh_rate.is_none_or(|rate| effort.application_count < rate * decade_count + SLACK_APPLICATIONS) {
            return 0.0;
        }
        let application_count = effort.application_count + effort.predict_remaining_applications();
        self.compute_staleness_loss(application_count, decade_count) - self.get_costs().factorisation
    }

    /// Whether the alternative would have repaid its analysis, or would within a running solve.
    pub fn is_alternative_due(&self, running_solve: Option<Effort>) -> bool {
        let loss = running_solve.map_or(self.alternative_loss, |effort| {
            let remaining_count = effort.predict_remaining_applications();
            self.compute_alternative_loss(remaining_count, effort.remaining_decade_count)
                - self.get_costs().factorisation
        });
        loss > self.model.predict_costs(self.get_alternative()).analysis
    }

    fn compute_staleness_loss(&self, application_count: f64, decade_count: f64) -> f64 {
        let excess_count = self.fresh_rate.map_or(0.0, |rate| application_count - rate * decade_count);
        (self.staleness_loss + excess_count * self.get_costs().application).max(0.0)
    }

    fn compute_alternative_loss(&self, application_count: f64, decade_count: f64) -> f64 {
        self.alternative_rate.map_or(0.0, |rate| {
            let alternative_cost = self.model.predict_costs(self.get_alternative()).predict_solve(rate * decade_count);
            (self.alternative_loss + self.get_costs().predict_solve(application_count) - alternative_cost).max(0.0)
        })
    }
}
