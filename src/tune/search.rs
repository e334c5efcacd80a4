//! The search strategy. It sees only times, through [`CandidateEvaluator`], so tests can simulate a device.

use std::ops::Range;

use super::comparison::{SolveMeasurement, Trial, compute_time_ratio, select_best};
use super::space::{Choice, SearchSpace};
use crate::Precond;

/// The right-hand side indices for screening, and the unseen ones for the final comparison.
const SCREENING_RHS_INDICES: Range<usize> = 0..2;
const FINAL_RHS_INDICES: Range<usize> = 2..8;
/// A search solves at most this many systems of a sequence.
pub const MAX_SYSTEM_COUNT: usize = FINAL_RHS_INDICES.end;
const MAX_FINALIST_COUNT: usize = 3;
/// A candidate is eliminated if its time on one right-hand side exceeds this multiple of the fastest candidate's.
const ELIMINATION_TIME_RATIO: f64 = 1.25;
/// A line search continues while each step reduces the time to at most this fraction.
const IMPROVEMENT_TIME_RATIO: f64 = 0.97;
/// The fraction of the time budget that screening may use.
const SCREENING_BUDGET_FRACTION: f64 = 0.7;

/// Times configurations.
pub(super) trait CandidateEvaluator {
    /// Solves for right-hand side `rhs_index`. Returns `None` if the solve fails or exceeds `iteration_limit`.
    fn measure_solve(
        &mut self,
        configuration: &Choice,
        rhs_index: usize,
        iteration_limit: Option<usize>,
    ) -> Option<SolveMeasurement>;

    /// The fraction of the time budget that has been used.
    fn get_budget_fraction(&self) -> f64;

    /// Releases the resources of all configurations except `configurations`.
    fn retain_configurations(&mut self, configurations: &[Choice]);
}

pub(super) struct SearchResult {
    /// In evaluation order; the first is the default configuration.
    pub trials: Vec<Trial>,
    /// The selected trial, followed by those that tie with it. Empty if every trial failed.
    pub best_indices: Vec<usize>,
}

pub(super) fn search_configurations(
    space: &SearchSpace,
    evaluator: &mut dyn CandidateEvaluator,
    is_exhaustive: bool,
) -> SearchResult {
    let mut search = Search { space, evaluator, trials: Vec::new(), is_exhaustive };
    search.screen_candidate(space.get_default());
    if is_exhaustive {
        for configuration in space.list_sweep_configurations() {
            search.screen_candidate(configuration);
        }
        search.try_ras();
        search.try_cpr();
    } else {
        // CPR comes first: where it is faster the margin is large, and the other settings must be tuned for it.
        search.try_cpr();
        search.run_line_search(|configuration, is_increasing| {
            let parts = if is_increasing { configuration.parts * 2 } else { configuration.parts / 2 };
            Some(Choice { parts, ..configuration })
        });
        search.vary_overlap();
        search.try_ras();
    }
    search.run_line_search(|configuration, is_increasing| space.step_work_group(configuration, is_increasing));
    let finalists = search.measure_finalists();
    SearchResult { best_indices: select_best(&search.trials, finalists), trials: search.trials }
}

struct Search<'a> {
    space: &'a SearchSpace,
    evaluator: &'a mut dyn CandidateEvaluator,
    trials: Vec<Trial>,
    /// Disables early elimination, and screens on as many right-hand sides as the final comparison uses.
    is_exhaustive: bool,
}

impl Search<'_> {
    /// The time of trial `index` relative to the first successful trial; infinite if it failed.
    fn compute_score(&self, index: usize) -> f64 {
        match self.trials.iter().find(|trial| !trial.has_failed) {
            Some(baseline) if !self.trials[index].has_failed => compute_time_ratio(&self.trials[index], baseline),
            _ => f64::INFINITY,
        }
    }

    /// The indices of the successful trials, fastest first.
    fn rank_trials(&self) -> Vec<usize> {
        let mut ranking: Vec<usize> = (0..self.trials.len()).filter(|&index| !self.trials[index].has_failed).collect();
        ranking.sort_by(|&left, &right| self.compute_score(left).total_cmp(&self.compute_score(right)));
        ranking
    }

    fn find_fastest(&self) -> Choice {
        self.trials[self.rank_trials().first().copied().unwrap_or(0)].configuration
    }

    /// The fastest trials, and the default, which is the baseline of the reported speedup.
    fn select_finalists(&self) -> Vec<usize> {
        let ranking = self.rank_trials();
        let is_finalist = |&(rank, &index): &(usize, &usize)| {
            let is_competitive = self.compute_score(index) < ELIMINATION_TIME_RATIO * self.compute_score(ranking[0]);
            index == 0 || rank < MAX_FINALIST_COUNT && is_competitive
        };
        ranking.iter().enumerate().filter(is_finalist).map(|(_, &index)| index).collect()
    }

    fn is_screening_budget_spent(&self) -> bool {
        self.evaluator.get_budget_fraction() > SCREENING_BUDGET_FRACTION
    }

    /// Returns the score of `requested`, after measuring it unless it already has a trial.
    fn screen_candidate(&mut self, requested: Choice) -> f64 {
        let configuration = self.space.constrain_configuration(requested);
        if let Some(index) = self.trials.iter().position(|trial| trial.configuration == configuration) {
            return self.compute_score(index);
        } else if !self.trials.is_empty() && self.is_screening_budget_spent() {
            return f64::INFINITY;
        }
        let fastest_runs = match self.rank_trials().first() {
            Some(&index) if !self.is_exhaustive => self.trials[index].screening_runs.clone(),
            _ => Vec::new(),
        };
        let mut trial = Trial { configuration, screening_runs: Vec::new(), final_runs: Vec::new(), has_failed: false };
        for rhs_index in if self.is_exhaustive { 0..FINAL_RHS_INDICES.len() } else { SCREENING_RHS_INDICES } {
            let fastest_run = fastest_runs.get(rhs_index);
            let iteration_limit = fastest_run.map(|fastest| 2 * fastest.iteration_count + 10);
            let Some(run) = self.evaluator.measure_solve(&configuration, rhs_index, iteration_limit) else {
                trial.has_failed = true;
                break;
            };
            trial.screening_runs.push(run);
            let is_eliminated =
                fastest_run.is_some_and(|fastest| run.time_ms > ELIMINATION_TIME_RATIO * fastest.time_ms);
            if is_eliminated || self.is_screening_budget_spent() {
                break;
            }
        }
        self.trials.push(trial);
        let finalists: Vec<_> = self.select_finalists().iter().map(|&index| self.trials[index].configuration).collect();
        self.evaluator.retain_configurations(&finalists);
        self.compute_score(self.trials.len() - 1)
    }

    /// From the fastest trial, decreases one setting while the time improves, or else increases it.
    /// It keeps stepping while every trial fails.
    fn run_line_search(&mut self, step: impl Fn(Choice, bool) -> Option<Choice>) {
        let start = self.find_fastest();
        for is_increasing in [false, true] {
            let (mut current, mut best_score) = (start, self.screen_candidate(start));
            while let Some(next) = step(current, is_increasing).map(|next| self.space.constrain_configuration(next))
                && next != current
            {
                let score = self.screen_candidate(next);
                if score > IMPROVEMENT_TIME_RATIO * best_score || self.is_screening_budget_spent() {
                    break;
                }
                (current, best_score) = (next, score);
            }
            if current != start && best_score.is_finite() {
                return;
            }
        }
    }

    /// Tries overlap 0; unless that improves the time, threshold 0; and if that does, overlap 2.
    fn vary_overlap(&mut self) {
        let start = self.find_fastest();
        let target_score = IMPROVEMENT_TIME_RATIO * self.screen_candidate(start);
        if start.parts > 1
            && self.screen_candidate(Choice { overlap: 0, ..start }) >= target_score
            && self.screen_candidate(Choice { overlap_threshold: 0.0, ..start }) < target_score
        {
            self.screen_candidate(Choice { overlap: 2, ..self.find_fastest() });
        }
    }

    fn try_cpr(&mut self) {
        if let Some(configuration) = self.space.get_cpr_default() {
            self.screen_candidate(configuration);
        }
    }

    fn try_ras(&mut self) {
        let fastest = self.find_fastest();
        if fastest.precond == Precond::Kk {
            self.screen_candidate(Choice { precond: Precond::Ras, ..fastest });
        }
    }

    /// Interleaves the finalists' runs, so that drift in the machine's speed affects all equally.
    /// Returns the indices of the finalists that did not fail.
    fn measure_finalists(&mut self) -> Vec<usize> {
        let mut finalists = self.select_finalists();
        let first_rhs_index = if self.is_exhaustive { FINAL_RHS_INDICES.len() } else { FINAL_RHS_INDICES.start };
        for rhs_index in first_rhs_index..first_rhs_index + FINAL_RHS_INDICES.len() {
            if finalists.len() < 2 || self.evaluator.get_budget_fraction() > 1.0 {
                break;
            }
            for &index in &finalists {
                let trial = &mut self.trials[index];
                let run = self.evaluator.measure_solve(&trial.configuration, rhs_index, None);
                trial.has_failed = run.is_none();
                trial.final_runs.extend(run);
            }
            finalists.retain(|&index| !self.trials[index].has_failed);
        }
        finalists
    }
}
