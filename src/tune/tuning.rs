//! Runs a search on a device, and reports every candidate.

use std::time::Instant;

use serde::Serialize;

use super::comparison::compute_time_ratio;
use super::evaluator::DeviceEvaluator;
use super::search::{SearchResult, search_configurations};
use super::space::SearchSpace;
use super::{Choice, Fixed, Request};
use crate::measure::{Problem, Record};
use crate::{DeviceKind, Error, Precond, Settings, Status};

/// Most drivers reject larger work-groups for these kernels.
const MAX_WORK_GROUP_SIZE: usize = 256;

/// A candidate's outcome in the search.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
pub enum Standing {
    /// The selected configuration.
    Best,
    /// Not significantly slower than the selected configuration.
    Tie,
    /// Significantly slower in the final comparison.
    Finalist,
    /// Eliminated in screening.
    ScreenedOut,
    /// Stopped after twice the iterations of the fastest candidate so far.
    Stopped,
    /// Found no solution, or could not run.
    Failed,
}

/// One evaluated configuration.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Candidate {
    /// Its solve of the first system with the original right-hand side, or the solve that failed.
    #[serde(flatten)]
    pub record: Record,
    /// Its outcome in the search.
    pub standing: Standing,
    /// The median ratio of its time to solution to the default's, over the right-hand sides that both solved.
    pub relative_time: Option<f64>,
    /// The number of right-hand sides that it solved.
    pub right_hand_sides: usize,
    /// The requested settings.
    #[serde(skip)]
    pub choice: Choice,
}

/// The result of a search.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Tuning {
    /// The selected candidate; `None` if no candidate found a solution.
    pub best: Option<Candidate>,
    /// All candidates in evaluation order. The first is the default.
    pub candidates: Vec<Candidate>,
    /// The time of the search, without compilation.
    pub search_ms: f64,
    /// The device's compute unit count.
    pub compute_units: usize,
}

impl Request {
    /// Tunes for `systems`, which must share one sparsity pattern. Calls `notify` before each solve.
    pub fn run(&self, systems: &[Problem], notify: &mut dyn FnMut(&Choice)) -> Result<Tuning, Error> {
        let start = Instant::now();
        let first = systems.first().ok_or_else(|| Error::Invalid("tuning needs at least one system".into()))?;
        if let Some(other) = systems.iter().find(|other| !first.has_same_pattern(other)) {
            return Err(Error::Invalid(format!(
                "{} and {} differ in sparsity pattern or block size, so they cannot be tuned together",
                first.name, other.name
            )));
        }
        let space = self.build_search_space(first)?;
        let mut evaluator = DeviceEvaluator::new(self, systems, notify);
        let result = search_configurations(&space, &mut evaluator, self.exhaustive);
        let search_ms = start.elapsed().as_secs_f64() * 1e3 - evaluator.compile_ms;
        let records = evaluator.into_records()?.into_iter().enumerate();
        let candidates: Vec<_> = records.map(|(index, record)| self.build_candidate(&result, index, record)).collect();
        let best = result.best_indices.first().map(|&index| candidates[index].clone());
        Ok(Tuning { best, candidates, search_ms, compute_units: space.compute_unit_count })
    }

    fn build_search_space(&self, system: &Problem) -> Result<SearchSpace, Error> {
        // The search replaces the rule behind `auto`.
        let fixed = Fixed { precond: self.fixed.precond.filter(|&precond| precond != Precond::Auto), ..self.fixed };
        let Fixed { precond, parts, overlap, overlap_threshold, work_group } = fixed;
        let (device, default) = (&self.case.device, Settings::default());
        let overlap = overlap.unwrap_or(default.overlap);
        let resolve_settings = |precond| {
            let settings = Settings { precond, parts, overlap, overlap_threshold, work_group, ..default };
            device.resolve_settings(&system.matrix, &settings)
        };
        let info = device.info();
        let has_wide_groups = matches!(info.kind, DeviceKind::Gpu | DeviceKind::Accelerator);
        let device_limit = info.max_work_group.filter(|_| has_wide_groups).unwrap_or(0);
        Ok(SearchSpace {
            default: resolve_settings(precond.unwrap_or(Precond::Kk))?,
            cpr_default: precond.is_none().then(|| resolve_settings(Precond::Cpr).ok()).flatten(),
            fixed,
            cell_count: system.matrix.block_row_count(),
            compute_unit_count: info.compute_units,
            max_work_group_size: MAX_WORK_GROUP_SIZE.min(device_limit as usize),
        })
    }

    fn build_candidate(&self, result: &SearchResult, index: usize, record: Record) -> Candidate {
        let (trial, default) = (&result.trials[index], &result.trials[0]);
        let was_stopped = record.status == Status::MaxIterations && record.max_iter < self.case.stop.max_iterations;
        let standing = match result.best_indices.iter().position(|&best_index| best_index == index) {
            Some(0) => Standing::Best,
            Some(_) => Standing::Tie,
            None if trial.has_failed && was_stopped => Standing::Stopped,
            None if trial.has_failed => Standing::Failed,
            None if trial.final_runs.is_empty() => Standing::ScreenedOut,
            None => Standing::Finalist,
        };
        Candidate {
            record,
            standing,
            relative_time: (!trial.has_failed && !default.has_failed).then(|| compute_time_ratio(trial, default)),
            right_hand_sides: trial.screening_runs.len() + trial.final_runs.len(),
            choice: trial.configuration,
        }
    }
}
