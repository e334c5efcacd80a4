//! The linear solver as a [`Benchmark`].

use std::time::Duration;

use super::benchmark::{Benchmark, Diagnostics, PROFILED_ITERATION_COUNT, TimedRun};
use super::profile::compute_iteration_time;
use super::sample::to_milliseconds;
use super::{Case, Problem, Profile, Protocol, Record, Sample};
use crate::{Analysis, Error, Limits, Precond, Stop};

/// Factors and solves one system with the settings of one case.
pub(super) struct LinearSolveBenchmark<'a> {
    case: &'a Case,
    problem: &'a Problem,
    /// `None` only if replacing it has failed.
    analysis: Option<Analysis>,
    /// The set-up times of the first analysis; its replacements run with warm caches.
    analyse_time: Duration,
    compile_time: Duration,
    /// The rebuild time that a reused analysis had accumulated on other systems.
    prior_rebuild_time: Duration,
    /// What `auto` started with.
    initial_precond: Precond,
}

impl<'a> LinearSolveBenchmark<'a> {
    /// Analyses the matrix, unless the caller supplies an `analysis` of its pattern.
    pub fn new(case: &'a Case, problem: &'a Problem, analysis: Option<Analysis>) -> Result<Self, Error> {
        let analysis = analysis.map_or_else(|| case.device.analyse(&problem.matrix, &case.settings), Ok)?;
        Ok(Self {
            case,
            problem,
            analyse_time: analysis.analyse_time(),
            compile_time: analysis.compile_time(),
            prior_rebuild_time: analysis.rebuild_time(),
            initial_precond: analysis.resolved().precond,
            analysis: Some(analysis),
        })
    }

    /// The analysis, unless a solve has changed its precision or its preconditioner.
    pub fn into_reusable_analysis(self) -> Option<Analysis> {
        let has_changed = self.has_changed_method();
        self.analysis.filter(|_| !has_changed)
    }

    /// Solves to the case's stopping criterion with every launch timed.
    pub fn profile_solve(&mut self, limits: Limits) -> Result<Profile, Error> {
        let (problem, stop) = (self.problem, self.case.stop);
        let costs = self.get_analysis()?.factor(&problem.matrix)?.profile(&problem.rhs, &stop)?;
        Ok(Profile::from_solver_costs(&costs, limits))
    }

    fn has_fallen_back(&self) -> bool {
        self.analysis.as_ref().is_some_and(|analysis| analysis.resolved().precision != self.case.settings.precision)
    }

    fn has_changed_method(&self) -> bool {
        self.has_fallen_back()
            || self.analysis.as_ref().is_some_and(|analysis| analysis.resolved().precond != self.initial_precond)
    }

    fn get_analysis(&mut self) -> Result<&mut Analysis, Error> {
        let analyse = || self.case.device.analyse(&self.problem.matrix, &self.case.settings);
        let analysis = self.analysis.take().map_or_else(analyse, Ok)?;
        Ok(self.analysis.insert(analysis))
    }
}

impl Benchmark for LinearSolveBenchmark<'_> {
    fn run_once(&mut self, stop: &Stop) -> Result<TimedRun, Error> {
        // An analysis keeps the method that a solve switched to, so reusing it would skip the failed attempt.
        if self.has_changed_method() {
            self.analysis = None;
        }
        let (case, problem) = (self.case, self.problem);
        let mut factors = self.get_analysis()?.factor(&problem.matrix)?;
        let solution = factors.solve(&problem.rhs, stop)?;
        let reduce_to_slowest_ms = |time| to_milliseconds(case.device.ranks.reduce_max_time(time));
        Ok(TimedRun {
            sample: Sample {
                upload_ms: reduce_to_slowest_ms(factors.upload_time() + solution.upload_time),
                factor_ms: reduce_to_slowest_ms(factors.factor_time()),
                solve_ms: reduce_to_slowest_ms(solution.solve_time),
                download_ms: reduce_to_slowest_ms(solution.download_time),
            },
            status: solution.status,
            iteration_count: solution.iterations,
            residual: Some(solution.residual),
            reference_error: None,
            x: solution.x,
        })
    }

    fn collect_diagnostics(&mut self, protocol: &Protocol, limits: Option<Limits>) -> Result<Diagnostics, Error> {
        let (case, problem) = (self.case, self.problem);
        let mut factors = self.get_analysis()?.factor(&problem.matrix)?;
        let costs = factors.profile(&problem.rhs, &case.limit_iterations(PROFILED_ITERATION_COUNT))?;
        let iteration_time = case.device.ranks.reduce_max_time(compute_iteration_time(&costs));
        let iteration_limit = protocol.count_iterations_in_budget(iteration_time).max(PROFILED_ITERATION_COUNT);
        let (_, trace) = factors.trace(&problem.rhs, &case.limit_iterations(iteration_limit))?;
        Ok(Diagnostics {
            profile: limits.map(|limits| Profile::from_solver_costs(&costs, limits)),
            // JSON cannot represent infinity or NaN.
            trace: trace.into_iter().map(round_to_three_digits).take_while(|residual| residual.is_finite()).collect(),
        })
    }

    fn record_setup(&mut self, record: &mut Record) {
        record.analyse_ms = Some(to_milliseconds(self.analyse_time));
        record.compile_ms = Some(to_milliseconds(self.compile_time));
        record.precision_fallback = self.has_fallen_back();
        let Some(analysis) = &self.analysis else { return };
        record.set_resolved_settings(analysis);
        let rebuild_time = analysis.rebuild_time().saturating_sub(self.prior_rebuild_time);
        record.rebuild_ms = (!rebuild_time.is_zero()).then(|| to_milliseconds(rebuild_time));
    }
}

fn round_to_three_digits(value: f64) -> f64 {
    format!("{value:.2e}").parse().unwrap_or(value)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::generate::Field;
    use crate::{Device, Settings};

    #[test]
    fn starts_each_run_in_requested_precision_after_fallback() {
        let system = Field::new([6, 5, 4], 3, 1).generate().unwrap();
        let problem = Problem {
            name: "field".into(),
            matrix: system.matrix.into(),
            rhs: system.rhs,
            rhs_origin: "generated".into(),
            fingerprint: String::new(),
            synthetic: true,
            read_time: Duration::ZERO,
        };
        // No precision reaches this tolerance, so the solver falls back.
        let stop = Stop { tolerance: 1e-30, ..Stop::default() };
        let case =
            Case::new(Device::cpu(Some(1)).unwrap(), Settings { precond: Precond::Kk, ..Settings::default() }, stop);
        let mut benchmark = LinearSolveBenchmark::new(&case, &problem, None).unwrap();
        benchmark.run_once(&stop).unwrap();
        assert!(benchmark.has_fallen_back());
        benchmark.run_once(&Stop::default()).unwrap();
        assert!(!benchmark.has_fallen_back());
    }
}
