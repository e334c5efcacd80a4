//! Times configurations on a real device.

use std::time::{Duration, Instant};

use super::comparison::SolveMeasurement;
use super::search::CandidateEvaluator;
use super::{Choice, Request};
use crate::generate::noise::Noise;
use crate::measure::{BenchmarkRunner, Case, CaseOutcome, Problem, Protocol, Record, RunEnvironment, Sample, WarmUp};
use crate::{Analysis, Error, Status, Stop};

/// Repeats a solve that is too short to time in one run.
const PROTOCOL: Protocol = Protocol { warm_up: WarmUp::Skipped, max_runs: 5, budget: Duration::from_millis(10) };
const MAX_PERTURBATION: f64 = 0.1;

/// Scales each cell's entries of `rhs` by a random factor in 0.9..1.1, which preserves the difficulty of the solve.
pub fn perturbed(rhs: &[f64], block_size: usize, seed: u64) -> Vec<f64> {
    let noise = Noise::new(seed, "perturbation");
    let perturb_entry = |(row, value): (usize, &f64)| {
        let factor = noise.sample_uniform(row / block_size, 1.0 - MAX_PERTURBATION, 1.0 + MAX_PERTURBATION);
        (factor * value).clamp(f64::MIN, f64::MAX)
    };
    rhs.iter().enumerate().map(perturb_entry).collect()
}

pub(super) struct DeviceEvaluator<'a> {
    request: &'a Request,
    systems: &'a [Problem],
    notify: &'a mut dyn FnMut(&Choice),
    runner: BenchmarkRunner,
    start: Instant,
    /// The analyses of the configurations that may run again.
    analysis_cache: Vec<(Choice, Analysis)>,
    /// Each configuration's first solve, or the solve that failed.
    records: Vec<(Choice, Record)>,
    /// An invalid-input error, which fails the whole search.
    input_error: Option<Error>,
    /// False for a singular system. `None` until a perturbed right-hand side has run without an iteration limit.
    is_perturbed_rhs_solvable: Option<bool>,
    pub compile_ms: f64,
}

impl<'a> DeviceEvaluator<'a> {
    pub fn new(request: &'a Request, systems: &'a [Problem], notify: &'a mut dyn FnMut(&Choice)) -> Self {
        Self {
            request,
            systems,
            notify,
            runner: BenchmarkRunner::new(PROTOCOL, RunEnvironment::from_current_process()),
            start: Instant::now(),
            analysis_cache: Vec::new(),
            records: Vec::new(),
            input_error: None,
            is_perturbed_rhs_solvable: None,
            compile_ms: 0.0,
        }
    }

    /// One record per configuration, in evaluation order.
    pub fn into_records(self) -> Result<Vec<Record>, Error> {
        self.input_error.map_or(Ok(self.records.into_iter().map(|(_, record)| record).collect()), Err)
    }

    fn measure_case(&mut self, configuration: &Choice, problem: &Problem, stop: Stop) -> Result<CaseOutcome, Error> {
        let cache_index = self.analysis_cache.iter().position(|(cached, _)| cached == configuration);
        let analysis = cache_index.map(|index| self.analysis_cache.swap_remove(index).1);
        let mut case = Case { settings: self.request.settings(configuration), stop, ..self.request.case.clone() };
        let cached_bytes: u64 = self.analysis_cache.iter().map(|(_, analysis)| analysis.device_bytes()).sum();
        case.settings.max_memory = case.settings.max_memory.map(|limit| limit.saturating_sub(cached_bytes));
        let outcome = self.runner.measure_solve(&case, problem, analysis)?;
        // A configuration must not fail because of the memory that cached analyses hold.
        if outcome.measurement.record.status == Status::OutOfMemory && cached_bytes > 0 {
            self.analysis_cache.clear();
            return self.measure_case(configuration, problem, stop);
        }
        Ok(outcome)
    }
}

impl CandidateEvaluator for DeviceEvaluator<'_> {
    /// The first indices are the systems' original right-hand sides; the others are perturbed copies.
    fn measure_solve(
        &mut self,
        configuration: &Choice,
        rhs_index: usize,
        iteration_limit: Option<usize>,
    ) -> Option<SolveMeasurement> {
        (self.notify)(configuration);
        let mut problem = self.systems[rhs_index % self.systems.len()].clone();
        let is_perturbed = rhs_index >= self.systems.len() && self.is_perturbed_rhs_solvable != Some(false);
        if is_perturbed {
            problem.rhs = perturbed(&problem.rhs, problem.matrix.block_size(), rhs_index as u64);
        }
        let stop = self.request.case.limit_iterations(iteration_limit.unwrap_or(usize::MAX));
        let outcome =
            self.measure_case(configuration, &problem, stop).map_err(|error| self.input_error = Some(error)).ok()?;
        let record = outcome.measurement.record;
        self.compile_ms += record.compile_ms.filter(|_| !record.analysis_reused).unwrap_or(0.0);
        self.analysis_cache.extend(outcome.reusable_analysis.map(|analysis| (*configuration, analysis)));
        let measurement = record.status.is_success().then(|| SolveMeasurement {
            // The minimum, since interference from other processes only adds time.
            time_ms: outcome.measurement.samples.iter().map(Sample::time_to_solution_ms).fold(f64::INFINITY, f64::min),
            iteration_count: record.iterations,
            device_bytes: record.device_bytes.unwrap_or(0),
        });
        if is_perturbed
            && iteration_limit.is_none()
            && !*self.is_perturbed_rhs_solvable.get_or_insert(measurement.is_some())
        {
            return self.measure_solve(configuration, rhs_index, iteration_limit);
        }
        match self.records.iter_mut().find(|(recorded, _)| recorded == configuration) {
            None => self.records.push((*configuration, record)),
            Some((_, first_record)) if measurement.is_none() => *first_record = record,
            Some(_) => {}
        }
        measurement
    }

    fn get_budget_fraction(&self) -> f64 {
        self.request.budget.map_or(0.0, |budget| self.start.elapsed().div_duration_f64(budget))
    }

    fn retain_configurations(&mut self, configurations: &[Choice]) {
        self.analysis_cache.retain(|(cached, _)| configurations.contains(cached));
    }
}
