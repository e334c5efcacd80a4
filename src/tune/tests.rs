//! Tests of the search on a simulated device, with noise and failures.

use super::comparison::{SolveMeasurement, compute_time_ratio};
use super::search::{CandidateEvaluator, SearchResult, search_configurations};
use super::space::{Choice, Fixed, SearchSpace};
use crate::generate::noise::Noise;
use crate::{Precision, Precond, Resolved};

/// Fastest at `optimal_parts`, overlap 1, threshold 0 and work-group size 64.
struct SimulatedDevice {
    optimal_parts: f64,
    /// Makes every configuration equally fast.
    has_constant_cost: bool,
    noise_amplitude: f64,
    /// The probability that a run is preempted, and takes 100 times as long.
    outlier_probability: f64,
    cpr_cost_factor: f64,
    should_fail: fn(&Choice) -> bool,
    noise: Noise,
    run_count: usize,
    elapsed_ms: f64,
    budget_ms: f64,
}

impl SimulatedDevice {
    fn new(optimal_parts: usize, noise_amplitude: f64, seed: u64) -> Self {
        Self {
            optimal_parts: optimal_parts as f64,
            has_constant_cost: false,
            noise_amplitude,
            outlier_probability: 0.0,
            cpr_cost_factor: 3.0,
            should_fail: |_| false,
            noise: Noise::new(seed, "timing"),
            run_count: 0,
            elapsed_ms: 0.0,
            budget_ms: f64::INFINITY,
        }
    }

    /// The cost relative to the optimum of `kk`.
    fn compute_cost(&self, configuration: &Choice) -> f64 {
        let ratio = configuration.parts as f64 / self.optimal_parts;
        let overlap_factor = [1.5, 1.0, 1.2][configuration.overlap];
        let threshold_factor = if configuration.overlap_threshold > 0.0 { 1.2 } else { 1.0 };
        let group_factor = if configuration.work_group == Some(64) { 1.0 } else { 1.2 };
        let precond_factor = match configuration.precond {
            Precond::Ras => 1.3,
            Precond::Cpr => self.cpr_cost_factor,
            _ => 1.0,
        };
        let cost = (ratio + 1.0 / ratio) / 2.0 * overlap_factor * threshold_factor * group_factor * precond_factor;
        if self.has_constant_cost { 1.0 } else { cost }
    }
}

impl CandidateEvaluator for SimulatedDevice {
    fn measure_solve(
        &mut self,
        configuration: &Choice,
        rhs_index: usize,
        _: Option<usize>,
    ) -> Option<SolveMeasurement> {
        self.run_count += 1;
        let jitter = 1.0 + self.noise_amplitude * self.noise.sample_uniform(2 * self.run_count, -1.0, 1.0);
        let is_outlier = self.noise.sample_uniform(2 * self.run_count + 1, 0.0, 1.0) < self.outlier_probability;
        // Right-hand sides differ in difficulty, as in a Newton sequence.
        let difficulty = (1 + rhs_index % 3) as f64;
        let time_ms = self.compute_cost(configuration) * difficulty * jitter * if is_outlier { 100.0 } else { 1.0 };
        self.elapsed_ms += time_ms;
        let device_bytes = (configuration.parts * (1 + configuration.overlap)) as u64;
        (!(self.should_fail)(configuration)).then_some(SolveMeasurement { time_ms, iteration_count: 100, device_bytes })
    }

    fn get_budget_fraction(&self) -> f64 {
        self.elapsed_ms / self.budget_ms
    }

    fn retain_configurations(&mut self, _: &[Choice]) {}
}

fn run_search(device: &mut SimulatedDevice, fixed: Fixed, is_exhaustive: bool) -> SearchResult {
    let default = Resolved {
        krylov: crate::Krylov::default(),
        weights: None,
        precond: Precond::Kk,
        parts: 512,
        overlap: 1,
        overlap_threshold: 0.1,
        pressure_index: Some(0),
        precision: Precision::Mixed,
        work_group: Some(128),
        threads: 64,
    };
    let space = SearchSpace {
        default,
        cpr_default: fixed.precond.is_none().then_some(Resolved {
            precond: Precond::Cpr,
            overlap_threshold: 0.5,
            ..default
        }),
        fixed,
        cell_count: 300_000,
        compute_unit_count: 64,
        max_work_group_size: 256,
    };
    search_configurations(&space, device, is_exhaustive)
}

fn run_default_search(device: &mut SimulatedDevice) -> SearchResult {
    run_search(device, Fixed::default(), false)
}

fn get_best(result: &SearchResult) -> Choice {
    result.trials[result.best_indices[0]].configuration
}

/// The speedup that `tune` prints; `None` if the default is the best or ties with it.
fn compute_reported_speedup(result: &SearchResult) -> Option<f64> {
    let best = &result.trials[result.best_indices[0]];
    (!result.best_indices.contains(&0)).then(|| compute_time_ratio(&result.trials[0], best))
}

#[test]
fn finds_noise_free_optimum_in_a_quarter_of_the_sweep_time() {
    for optimal_parts in [64, 512, 4096] {
        let [search_ms, sweep_ms] = [false, true].map(|is_exhaustive| {
            let mut device = SimulatedDevice::new(optimal_parts, 0.0, 0);
            let best = get_best(&run_search(&mut device, Fixed::default(), is_exhaustive));
            assert_eq!(device.compute_cost(&best), 1.0, "{best:?}");
            device.elapsed_ms
        });
        assert!(search_ms < sweep_ms / 4.0);
    }
}

#[test]
fn tunes_other_settings_for_cpr_when_it_is_faster() {
    let mut device = SimulatedDevice { cpr_cost_factor: 0.2, ..SimulatedDevice::new(2048, 0.0, 0) };
    let best = get_best(&run_default_search(&mut device));
    assert_eq!(device.compute_cost(&best), 0.2, "{best:?}");
}

#[test]
fn stays_near_optimum_under_15_percent_noise() {
    let compute_best_cost = |seed| {
        let mut device = SimulatedDevice::new([128, 512, 2048][seed as usize % 3], 0.15, seed);
        let best = get_best(&run_default_search(&mut device));
        device.compute_cost(&best)
    };
    let mean_cost = (0..300).map(compute_best_cost).sum::<f64>() / 300.0;
    assert!(mean_cost < 1.1, "{mean_cost}");
}

/// The reported speedups of 500 searches with 15% noise, in which one run in 20 is an outlier.
fn collect_noisy_speedups(has_constant_cost: bool) -> Vec<f64> {
    let compute_speedup = |seed| {
        let device = SimulatedDevice::new(4096, 0.15, seed);
        let mut device = SimulatedDevice { has_constant_cost, outlier_probability: 0.05, ..device };
        compute_reported_speedup(&run_default_search(&mut device))
    };
    (0..500).filter_map(compute_speedup).collect()
}

#[test]
fn reports_noise_and_outliers_as_tie() {
    let speedups = collect_noisy_speedups(true);
    assert!(speedups.len() <= 25 && speedups.iter().all(|&speedup| speedup < 1.3), "{speedups:?}");
}

#[test]
fn reports_real_speedup_despite_outliers() {
    // The true speedup of the optimum is 5.85.
    let speedups = collect_noisy_speedups(false);
    assert!(speedups.len() >= 400 && speedups.iter().all(|&speedup| speedup < 7.5), "{speedups:?}");
}

#[test]
fn records_failures_and_continues_search() {
    let should_fail = |configuration: &Choice| configuration.parts > 100;
    let mut device = SimulatedDevice { should_fail, ..SimulatedDevice::new(512, 0.0, 0) };
    let result = run_default_search(&mut device);
    assert_eq!(get_best(&result).parts, 64);
    assert_eq!(result.trials.iter().filter(|trial| trial.has_failed).count(), 4);

    device.should_fail = |_| true;
    assert!(run_default_search(&mut device).best_indices.is_empty());
}

#[test]
fn keeps_fixed_settings_constant() {
    let fixed = Fixed { parts: Some(77), work_group: Some(32), precond: Some(Precond::Kk), ..Fixed::default() };
    for is_exhaustive in [false, true] {
        let trials = run_search(&mut SimulatedDevice::new(512, 0.1, 0), fixed, is_exhaustive).trials;
        assert!(trials.len() > 1);
        for Choice { parts, work_group, precond, .. } in trials.iter().map(|trial| trial.configuration) {
            assert_eq!((parts, work_group, precond), (77, Some(32), Precond::Kk));
        }
    }
}

#[test]
fn returns_best_so_far_when_budget_expires() {
    let mut device = SimulatedDevice { budget_ms: 30.0, ..SimulatedDevice::new(128, 0.0, 0) };
    let result = run_default_search(&mut device);
    assert!(get_best(&result).parts < 512 && device.elapsed_ms < 50.0, "{}", device.elapsed_ms);

    device.budget_ms = 0.0;
    assert_eq!(run_default_search(&mut device).trials.len(), 1);
}

#[test]
fn breaks_tie_by_memory_use() {
    let fixed = Fixed { overlap_threshold: Some(0.0), work_group: Some(64), ..Fixed::default() };
    // 727 is near the geometric mean of 512 and 1024; 1024 is faster by less than 1%.
    let result = run_search(&mut SimulatedDevice::new(727, 0.0, 0), fixed, false);
    let parts: Vec<_> = result.best_indices.iter().map(|&index| result.trials[index].configuration.parts).collect();
    assert_eq!(parts, [512, 1024]);
}
