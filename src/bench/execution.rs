//! Runs the unfinished cases of a study. A failed input or case does not stop the others.

use std::path::Path;
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::input::{BenchmarkInput, LoadedInput, LoadedProblem};
use super::ranks::{CommandBroadcaster, RankCommand};
use super::store::SystemEntry;
use super::{OutputError, ResultStore, Study};
use crate::measure::{BenchmarkRunner, Case, CaseOutcome, Problem};
use crate::tune::{Fixed, Request};
use crate::{Error, ErrorKind, Precond, Settings};

/// A progress notification from a running study.
pub enum StudyEvent<'a> {
    /// The number of cases that are finished or skipped, and the total number.
    Progress(usize, usize),
    /// The number of results that were kept from a previous run.
    Resumed(usize),
    /// The named problem is being read or generated.
    Loading(&'a str),
    /// The named problem is in memory.
    Loaded(&'a str),
    /// A case starts on the named problem.
    Running(&'a str, &'a Case),
    /// A warning from a reader or the solver.
    Warning(&'a str),
    /// An input, a case's settings or a device failed.
    Failed(&'a str),
    /// The output directory's previous results were moved to this path.
    EarlierResultsMoved(&'a Path),
}

impl Study {
    /// Loads each problem that has unfinished cases, runs them, and saves the results after each case.
    ///
    /// `store` is locked only between cases, so another thread can lock it to end the study at any time.
    pub fn run_cases(&self, store: &Mutex<ResultStore>, notify: &mut dyn FnMut(StudyEvent)) -> Result<(), OutputError> {
        let (inputs, errors, shard_info) = self.selection.resolve_inputs();
        let mut execution = StudyExecution {
            study: self,
            broadcaster: self.get_communicator().map(CommandBroadcaster),
            store,
            notify,
            runner: BenchmarkRunner::new(self.protocol, self.environment.clone()),
            finished_case_count: 0,
            total_case_count: inputs.len() * self.cases.len(),
        };
        execution.lock_store().set_shard(shard_info);
        // A temporarily missing input, as on an unmounted drive, must not lose its results.
        let all_inputs_exist = errors.is_empty() && inputs.iter().filter_map(BenchmarkInput::path).all(Path::exists);
        if all_inputs_exist && execution.lock_store().retain_systems(&inputs) {
            (execution.notify)(StudyEvent::Warning("some systems have left the study, so their results are set aside"));
        }
        for error in errors {
            execution.report_failure(error.to_string(), error.is_out_of_memory());
        }
        let resumed_count =
            execution.lock_store().cases().iter().filter(|case| !case.record.status.is_resource_failure()).count();
        if resumed_count > 0 {
            (execution.notify)(StudyEvent::Resumed(resumed_count));
        }
        execution.advance_progress(0);
        // Finished inputs are counted first, so that an interrupted run stores the correct number of cases left.
        let unfinished_inputs: Vec<_> = inputs.iter().filter(|input| !execution.skip_if_finished(input)).collect();
        for input in unfinished_inputs {
            execution.run_input(input)?;
        }
        execution.save_results()
    }
}

/// The state of a running study.
struct StudyExecution<'a> {
    study: &'a Study,
    /// `None` for a single process.
    broadcaster: Option<CommandBroadcaster<'a>>,
    store: &'a Mutex<ResultStore>,
    notify: &'a mut dyn FnMut(StudyEvent),
    runner: BenchmarkRunner,
    finished_case_count: usize,
    total_case_count: usize,
}

impl<'a> StudyExecution<'a> {
    /// Returns true if the store shows, without loading `input`, that it has no case left to run.
    fn skip_if_finished(&mut self, input: &BenchmarkInput) -> bool {
        let Some(system) = self.lock_store().find_unchanged_system(input).cloned() else { return false };
        let is_finished = |case: &Case| {
            system.rejected_cases.contains_key(&case.to_string()) || self.lock_store().is_case_complete(&system, case)
        };
        if self.is_size_selected(&system) && !self.study.cases.iter().all(is_finished) {
            return false;
        }
        for reason in system.rejected_cases.into_values() {
            self.report_failure(reason, false);
        }
        self.advance_progress(self.study.cases.len());
        true
    }

    fn is_size_selected(&self, system: &SystemEntry) -> bool {
        self.study.selection.unknown_count_range.contains(&system.unknown_count)
    }

    fn run_input(&mut self, input: &BenchmarkInput) -> Result<(), OutputError> {
        let cases = &self.study.cases;
        let Some((system, loaded)) = self.load_input(input) else {
            self.advance_progress(cases.len());
            return Ok(());
        };
        let name = &loaded.metadata.name;
        (self.notify)(StudyEvent::Loaded(name));
        let pending_cases: Vec<_> =
            cases.iter().enumerate().filter(|(_, case)| !self.lock_store().is_case_complete(&system, case)).collect();
        self.advance_progress(cases.len() - pending_cases.len());
        for (case_index, case) in pending_cases {
            (self.notify)(StudyEvent::Running(name, case));
            match self.measure_case(case_index, &loaded) {
                Ok(CaseOutcome { mut measurement, x, warning, .. }) => {
                    if let Some(warning) = warning {
                        (self.notify)(StudyEvent::Warning(&format!("{name}, {case}: {warning}")));
                    }
                    if let Some(error) = x.err().filter(|_| measurement.record.status.is_resource_failure()) {
                        (self.notify)(StudyEvent::Failed(&format!("{name}, {case}: {error}")));
                    }
                    measurement.record.set_warnings(&loaded.warnings);
                    self.lock_store().insert_result(&system, case, measurement);
                }
                Err(error) => {
                    let reason = format!("{name}, {case}: {error}");
                    self.lock_store().record_rejected_case(input, case, &reason);
                    self.report_failure(reason, false);
                }
            }
            self.advance_progress(1);
            self.save_results()?;
        }
        Ok(())
    }

    /// Returns `None` if `input` cannot be loaded, or if its size is outside the selected range.
    fn load_input(&mut self, input: &BenchmarkInput) -> Option<(SystemEntry, LoadedInput)> {
        (self.notify)(StudyEvent::Loading(&input.format_name()));
        // Taken before reading, so that a file that is modified meanwhile is read again on resume.
        let stamp = input.compute_file_stamp();
        if let Some(broadcaster) = &self.broadcaster {
            broadcaster.broadcast_command(RankCommand::Load { key: input.compute_key(), name: input.format_name() });
        }
        let mut warn = |warning: &str| (self.notify)(StudyEvent::Warning(warning));
        let loaded = match input.load_problem(self.study.get_communicator(), &mut warn) {
            Ok(loaded) => loaded,
            Err(error) => {
                self.report_failure(error.to_string(), error.kind() == ErrorKind::OutOfMemory);
                return None;
            }
        };
        let (system, has_changed) = self.lock_store().register_system(input, stamp, &loaded.metadata);
        if has_changed {
            (self.notify)(StudyEvent::Warning(&format!("{} has changed, so its results are set aside", system.name)));
        }
        self.is_size_selected(&system).then_some((system, loaded))
    }

    fn measure_case(&mut self, case_index: usize, loaded: &LoadedInput) -> Result<CaseOutcome, Error> {
        let case = &self.study.cases[case_index];
        match &loaded.problem {
            LoadedProblem::Workload(instance) => self.runner.measure_workload(case, &loaded.metadata, instance),
            LoadedProblem::System(problem) if case.is_tuned => self.tune_and_measure(case, problem),
            LoadedProblem::System(problem) => {
                if let Some(broadcaster) = &self.broadcaster {
                    broadcaster.broadcast_command(RankCommand::Measure { case_index });
                }
                self.runner.measure_solve(case, problem, None)
            }
        }
    }

    fn tune_and_measure(&mut self, case: &Case, problem: &Problem) -> Result<CaseOutcome, Error> {
        if self.broadcaster.is_some() {
            return Err(Error::Invalid("tuning does not run over several ranks; give --parts a count".into()));
        }
        let Settings { precond, overlap, overlap_threshold, work_group, .. } = case.settings;
        let fixed =
            Fixed { precond: Some(precond), parts: None, overlap: Some(overlap), overlap_threshold, work_group };
        let request = Request { case: case.clone(), fixed, budget: None, exhaustive: false };
        let best = request.run(std::slice::from_ref(problem), &mut |_| {})?.best;
        let settings = best.map_or(case.settings.clone(), |best| request.settings(&best.choice));
        let mut outcome = self.runner.measure_solve(&Case { settings, ..case.clone() }, problem, None)?;
        outcome.measurement.record.precond_auto = precond == Precond::Auto;
        outcome.measurement.record.chosen = case.format_overrides();
        Ok(outcome)
    }

    fn advance_progress(&mut self, case_count: usize) {
        self.finished_case_count += case_count;
        self.lock_store().set_remaining_case_count(self.total_case_count - self.finished_case_count);
        (self.notify)(StudyEvent::Progress(self.finished_case_count, self.total_case_count));
    }

    fn report_failure(&mut self, reason: String, is_resource_failure: bool) {
        (self.notify)(StudyEvent::Failed(&reason));
        self.lock_store().record_not_run(reason, is_resource_failure);
    }

    fn save_results(&mut self) -> Result<(), OutputError> {
        self.lock_store().save_changes(|directory| (self.notify)(StudyEvent::EarlierResultsMoved(directory)))
    }

    fn lock_store(&self) -> MutexGuard<'a, ResultStore> {
        self.store.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
