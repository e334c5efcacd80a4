//! Times the calls that a simulator makes for each system of a sequence.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::sample::to_milliseconds;
use super::{Case, Problem, ProblemMetadata, Record, RunEnvironment, StepRecord};
use crate::io::market::FlowStep;
use crate::matrix::Pattern;
use crate::{Analysis, Error, SolveResult, Solver};

/// One case's [`Solver`], which is replaced when the pattern changes. All systems have one block size.
pub(crate) struct SequenceSolver<'a> {
    case: &'a Case,
    environment: &'a RunEnvironment,
    solver: Option<Solver>,
    /// The pattern of the previous system.
    pattern: Option<Arc<Pattern>>,
}

/// The running totals of an [`Analysis`].
#[derive(Default)]
struct AnalysisTotals {
    analyse_time: Duration,
    compile_time: Duration,
    rebuild_time: Duration,
    rebuild_count: usize,
}

impl AnalysisTotals {
    fn from_analysis(analysis: &Analysis) -> Self {
        Self {
            analyse_time: analysis.analyse_time(),
            compile_time: analysis.compile_time(),
            rebuild_time: analysis.rebuild_time(),
            rebuild_count: analysis.rebuild_count(),
        }
    }

    fn subtract_totals(self, earlier: &Self) -> Self {
        Self {
            analyse_time: self.analyse_time.saturating_sub(earlier.analyse_time),
            compile_time: self.compile_time.saturating_sub(earlier.compile_time),
            rebuild_time: self.rebuild_time.saturating_sub(earlier.rebuild_time),
            rebuild_count: self.rebuild_count.saturating_sub(earlier.rebuild_count),
        }
    }
}

impl<'a> SequenceSolver<'a> {
    pub fn new(case: &'a Case, environment: &'a RunEnvironment) -> Self {
        Self { case, environment, solver: None, pattern: None }
    }

    /// The solver's memory on its device and its copy of the matrix; `None` before its first analysis.
    pub fn estimate_memory_bytes(&self, problem: &Problem) -> Option<u64> {
        Some(self.get_analysis()?.device_bytes() + size_of_val(problem.matrix.values()) as u64)
    }

    /// Updates the values and solves from zero. A failure is recorded in the step; only invalid input returns `Err`.
    pub fn measure_step(&mut self, problem: &Problem) -> Result<StepRecord, Error> {
        let previous_pattern = self.pattern.replace(Arc::clone(problem.matrix.pattern()));
        let pattern_changed = previous_pattern.is_some_and(|previous| previous != *problem.matrix.pattern());
        let earlier_totals = self.get_analysis().filter(|_| !pattern_changed).map(AnalysisTotals::from_analysis);
        // A simulator's vector is resident, whereas `vec![0.0; n]` would fault its pages in during the solve.
        let mut x = problem.rhs.clone();
        x.fill(0.0);

        let (case, start) = (self.case, Instant::now());
        let solver = self.prepare_solver(problem, pattern_changed);
        let creation_time = start.elapsed();
        let result = solver
            .and_then(|solver| solver.update_and_solve(problem.matrix.values(), &problem.rhs, &mut x, &case.stop));
        let elapsed = start.elapsed();

        let mut record = case.create_record(&ProblemMetadata::from_problem(problem), self.environment);
        record.analysis_reused = earlier_totals.is_some();
        self.record_outcome(&mut record, &result)?;
        let totals = self.get_analysis().map(AnalysisTotals::from_analysis).unwrap_or_default();
        let increase = totals.subtract_totals(&earlier_totals.unwrap_or_default());
        let total_time = elapsed.saturating_sub(increase.compile_time);

        // No phase gets more than what is left, so the phases add up even if a solve's time includes a rebuild.
        let mut remaining_time = total_time;
        let mut take_ms = |reported_time: Duration| {
            let time = reported_time.min(remaining_time);
            remaining_time -= time;
            Some(to_milliseconds(time))
        };
        record.compile_ms = Some(to_milliseconds(increase.compile_time));
        record.analyse_ms = take_ms(increase.analyse_time + creation_time * u32::from(!record.analysis_reused));
        record.rebuild_ms = take_ms(increase.rebuild_time).filter(|&time_ms| time_ms > 0.0);
        if let (Ok(result), Some(analysis)) = (&result, self.get_analysis()) {
            record.upload_ms = take_ms(analysis.upload_time() + result.upload_time);
            record.download_ms = take_ms(result.download_time);
            record.factor_ms = take_ms(analysis.factor_time());
            record.solve_ms = take_ms(result.solve_time);
        }
        let failed_iterations = result.map_or(0, |result| result.failed_iterations);
        if failed_iterations == 0 {
            record.derive_iteration_time();
        }
        Ok(StepRecord {
            record,
            flow_step: FlowStep::from_system_name(&problem.name),
            failed_iterations,
            rebuild_count: increase.rebuild_count,
            pattern_changed,
            other_ms: to_milliseconds(remaining_time),
            total_ms: to_milliseconds(total_time),
        })
    }

    fn get_analysis(&self) -> Option<&Analysis> {
        self.solver.as_ref()?.analysis()
    }

    fn prepare_solver(&mut self, problem: &Problem, pattern_changed: bool) -> Result<&mut Solver, Error> {
        let (Case { device, settings, .. }, pattern) = (self.case, problem.matrix.pattern());
        let create_solver = || {
            Solver::new(device, problem.matrix.block_size(), pattern.row_offsets(), pattern.column_indices(), settings)
        };
        // The previous solver is freed before the next one allocates.
        let solver = self.solver.take().filter(|_| !pattern_changed).map_or_else(create_solver, Ok)?;
        Ok(self.solver.insert(solver))
    }

    fn record_outcome(&self, record: &mut Record, result: &Result<SolveResult, Error>) -> Result<(), Error> {
        if let Some(analysis) = self.get_analysis() {
            record.set_resolved_settings(analysis);
        }
        record.precision_fallback = record.precision != self.case.settings.precision;
        record.runs = 1;
        match result {
            Ok(result) => {
                record.status = result.status;
                record.iterations = result.iterations;
                record.residual = Some(result.residual);
            }
            Err(error) => {
                record.status = error.status().ok_or_else(|| error.clone())?;
                record.error = Some(error.to_string());
            }
        }
        Ok(())
    }
}
