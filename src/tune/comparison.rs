//! Compares candidates by the median of their paired time ratios, so that a disturbed run decides nothing.

use super::Choice;
use crate::measure::statistics::Quantiles;

/// Fewer pairs cannot outvote an outlier, and so give a tie.
const MIN_PAIR_COUNT: usize = 3;
/// Smaller relative differences are a tie, however little noise there is.
const MIN_SIGNIFICANT_DIFFERENCE: f64 = 0.01;
/// Widens the median's confidence interval, since it rests on few pairs and the fastest finalist is tested.
const HALF_WIDTH_FACTOR: f64 = 2.0;
/// A tied candidate that needs less memory is selected only up to this multiple of the fastest time.
const MAX_TIME_RATIO_FOR_LESS_MEMORY: f64 = 1.05;

/// The measurements of one solve.
#[derive(Clone, Copy, Debug)]
pub(super) struct SolveMeasurement {
    pub time_ms: f64,
    pub iteration_count: usize,
    pub device_bytes: u64,
}

/// All measurements of one configuration. Runs at the same index of different trials share a right-hand side.
#[derive(Debug)]
pub(super) struct Trial {
    pub configuration: Choice,
    pub screening_runs: Vec<SolveMeasurement>,
    pub final_runs: Vec<SolveMeasurement>,
    pub has_failed: bool,
}

fn compute_log_ratios(runs: &[SolveMeasurement], baseline_runs: &[SolveMeasurement]) -> Vec<f64> {
    runs.iter().zip(baseline_runs).map(|(run, baseline)| (run.time_ms / baseline.time_ms).ln()).collect()
}

/// Screening runs are biased towards the finalists that they selected, so they count only if final runs are lacking.
fn collect_log_ratios(trial: &Trial, baseline: &Trial) -> Vec<f64> {
    let mut log_ratios = compute_log_ratios(&trial.final_runs, &baseline.final_runs);
    if log_ratios.len() < MIN_PAIR_COUNT {
        log_ratios.extend(compute_log_ratios(&trial.screening_runs, &baseline.screening_runs));
    }
    log_ratios
}

/// The median ratio of the time of `trial` to that of `baseline`. Neither may have failed.
pub(super) fn compute_time_ratio(trial: &Trial, baseline: &Trial) -> f64 {
    Quantiles::new(collect_log_ratios(trial, baseline)).compute_median().exp()
}

fn is_significantly_slower(trial: &Trial, baseline: &Trial) -> bool {
    let log_ratios = collect_log_ratios(trial, baseline);
    let has_enough_pairs = log_ratios.len() >= MIN_PAIR_COUNT;
    let quantiles = Quantiles::new(log_ratios);
    let noise = HALF_WIDTH_FACTOR * quantiles.compute_half_width();
    has_enough_pairs && quantiles.compute_median() > noise.max(MIN_SIGNIFICANT_DIFFERENCE)
}

/// Returns the index of the selected finalist, followed by the indices of those that tie with it.
pub(super) fn select_best(trials: &[Trial], mut finalists: Vec<usize>) -> Vec<usize> {
    let Some(&baseline_index) = finalists.first() else { return finalists };
    let compute_ratio = |index: usize| compute_time_ratio(&trials[index], &trials[baseline_index]);
    finalists.sort_by(|&left, &right| compute_ratio(left).total_cmp(&compute_ratio(right)));
    let fastest = &trials[finalists[0]];

    let is_near_fastest = |&index: &usize| {
        !is_significantly_slower(&trials[index], fastest)
            && compute_time_ratio(&trials[index], fastest) <= MAX_TIME_RATIO_FOR_LESS_MEMORY
    };
    let near_fastest: Vec<_> = finalists.iter().copied().filter(is_near_fastest).collect();
    let get_bytes = |index: usize| trials[index].screening_runs[0].device_bytes;
    let min_bytes = near_fastest.iter().map(|&index| get_bytes(index)).min().unwrap_or(0);
    // The fastest of those within 1% of the least memory.
    let has_least_memory = |&index: &usize| get_bytes(index) <= min_bytes + min_bytes / 100;
    let best_index = near_fastest.into_iter().find(has_least_memory).unwrap_or(finalists[0]);

    finalists.retain(|&index| index != best_index && !is_significantly_slower(&trials[index], &trials[best_index]));
    finalists.insert(0, best_index);
    finalists
}
