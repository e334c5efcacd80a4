//! Streams each sequence through the solvers of all cases. One thread reads and solves in turn, so that reading never
//! overlaps a timed call.

use std::collections::HashSet;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use itertools::Itertools;

use super::{ReplayResult, Sequence};
use crate::bench::InputError;
use crate::measure::{Case, Problem, RunEnvironment, SequenceSolver};
use crate::runtime::memory::find_exceeded_memory_limit;
use crate::{DeviceKind, Status};

/// A sequence ends after this many bad inputs in a row, since the rest would most likely repeat the error.
const MAX_CONSECUTIVE_INPUT_ERRORS: usize = 3;
/// By default the solvers that are alive together take at most the memory divided by this.
const MEMORY_DIVISOR: u64 = 4;
/// Longer than a native solver's workers spin after a call, which would slow the next solver down.
const WORKER_PARKING_DELAY: Duration = Duration::from_millis(3);

/// Every case on every sequence.
pub struct Replay {
    /// The inputs.
    pub sequences: Vec<Sequence>,
    /// The devices and settings.
    pub cases: Vec<Case>,
    /// The limit in bytes on the solvers that are alive together. The other cases wait for a later pass over the files.
    pub max_memory: Option<u64>,
    /// The fields that all records share.
    pub environment: RunEnvironment,
}

/// A notification from a running replay. None arrives during a timed call.
pub enum ReplayEvent<'a> {
    /// A pass over the named sequence has finished this many of its systems, out of this many.
    Progress(&'a str, usize, usize),
    /// This many cases did not fit in memory, and get another pass.
    Deferred(usize),
    /// A reader's warning, or the first failed solve of a case.
    Warning(&'a str),
    /// An input or a case's settings are invalid. The flag is set if memory ran out instead.
    Failed(&'a str, bool),
}

impl Replay {
    /// A result without steps for each sequence and case.
    pub fn create_results(&self) -> Vec<ReplayResult> {
        let pairs = self.sequences.iter().cartesian_product(&self.cases);
        pairs.map(|(sequence, case)| ReplayResult::new(sequence, case)).collect()
    }

    /// Adds each step to `results`, which come from [`Self::create_results`].
    ///
    /// `results` is locked only between steps, so another thread can lock it to end the replay at any time.
    pub fn run_sequences(&self, results: &Mutex<Vec<ReplayResult>>, notify: &mut dyn FnMut(ReplayEvent)) {
        for (sequence_index, sequence) in self.sequences.iter().enumerate() {
            let mut execution = SequenceExecution {
                replay: self,
                sequence,
                results,
                first_result_index: sequence_index * self.cases.len(),
                notify,
                reported_messages: HashSet::new(),
                active_cases: Vec::new(),
                pending_indices: (0..self.cases.len()).collect(),
            };
            execution.run_pass();
            while !execution.pending_indices.is_empty() {
                (execution.notify)(ReplayEvent::Deferred(execution.pending_indices.len()));
                execution.run_pass();
            }
        }
    }
}

/// The state of the passes over one sequence.
struct SequenceExecution<'a> {
    replay: &'a Replay,
    sequence: &'a Sequence,
    results: &'a Mutex<Vec<ReplayResult>>,
    first_result_index: usize,
    notify: &'a mut dyn FnMut(ReplayEvent),
    /// The readers' warnings and errors so far, since most recur for each file or each pass.
    reported_messages: HashSet<String>,
    /// The index and the solver of each case in this pass.
    active_cases: Vec<(usize, SequenceSolver<'a>)>,
    /// The cases for the next pass.
    pending_indices: Vec<usize>,
}

impl SequenceExecution<'_> {
    /// Reads each system once. At least one case finishes.
    fn run_pass(&mut self) {
        let Replay { cases, environment, .. } = self.replay;
        let create_solver = |index: usize| (index, SequenceSolver::new(&cases[index], environment));
        self.active_cases = self.pending_indices.drain(..).map(create_solver).collect();
        let (name, system_count) = (self.sequence.directory.display().to_string(), self.sequence.sources.len());
        let (mut block_size, mut error_count) = (None, 0);
        for index in 0..system_count {
            let remaining_count = system_count - index;
            if error_count == MAX_CONSECUTIVE_INPUT_ERRORS {
                let reason = format!("{error_count} bad inputs in a row; the remaining {remaining_count} were skipped");
                self.report_input_failure(format!("{name}: {reason}"), false);
                break;
            }
            let mut warnings = Vec::new();
            match self.sequence.load_system(index, block_size, |warning| warnings.push(warning)) {
                Ok(problem) => {
                    (block_size, error_count) = (Some(problem.matrix.block_size()), 0);
                    self.run_system(&problem, &warnings);
                }
                Err(error) => {
                    error_count += 1;
                    let has_own_file = self.sequence.sources[index].position().is_none();
                    let is_last_of_run = remaining_count == 1 && error_count == 1 && index > 0 && has_own_file;
                    self.report_input_failure(describe_input_error(&error, is_last_of_run), error.is_out_of_memory());
                }
            }
            if self.active_cases.is_empty() {
                break;
            }
            (self.notify)(ReplayEvent::Progress(&name, index + 1, system_count));
        }
        self.active_cases.clear();
    }

    fn run_system(&mut self, problem: &Problem, warnings: &[String]) {
        for warning in warnings.iter().filter(|&warning| self.reported_messages.insert(warning.clone())) {
            (self.notify)(ReplayEvent::Warning(warning));
        }
        let mut position = 0;
        while position < self.active_cases.len() {
            if self.run_step(position, problem, warnings) {
                position += 1;
            } else {
                self.active_cases.remove(position);
            }
        }
    }

    /// Runs the active case at `position`, and returns whether it stays in this pass.
    fn run_step(&mut self, position: usize, problem: &Problem, warnings: &[String]) -> bool {
        let case_index = self.active_cases[position].0;
        let (case, is_alone) = (&self.replay.cases[case_index], self.active_cases.len() == 1);
        let is_first_step = self.update_result(case_index, |result| result.steps.is_empty());
        if is_first_step && position > 0 && !self.has_memory_for(case, problem) {
            self.defer_case(case_index);
            return false;
        }
        let outcome = self.active_cases[position].1.measure_step(problem);
        let label = || format!("{}, {case}", problem.name);
        let mut step = match outcome {
            // A case must not fail because of the memory that the other solvers hold.
            Ok(step) if step.record.status == Status::OutOfMemory && !is_alone => {
                self.defer_case(case_index);
                return false;
            }
            Ok(step) => step,
            Err(error) => {
                let reason = format!("{}: {error}", label());
                (self.notify)(ReplayEvent::Failed(&reason, false));
                self.update_result(case_index, |result| result.not_run.push(reason));
                return false;
            }
        };
        let record = &mut step.record;
        record.set_warnings(warnings);
        if !record.status.is_success() && self.update_result(case_index, |result| result.failure_count == 0) {
            let cause = record.error.clone().unwrap_or_else(|| record.status.to_string());
            (self.notify)(ReplayEvent::Warning(&format!("{}: first failure: {cause}", label())));
        }
        if !is_alone && record.device_kind == DeviceKind::Native && record.threads > Some(1) {
            std::thread::sleep(WORKER_PARKING_DELAY);
        }
        self.update_result(case_index, |result| result.add_step(step));
        true
    }

    /// Whether one more solver, as large as the largest so far, fits beside the active ones.
    fn has_memory_for(&self, case: &Case, problem: &Problem) -> bool {
        let sizes = self.active_cases.iter().filter_map(|(_, solver)| solver.estimate_memory_bytes(problem));
        let required_bytes = sizes.clone().sum::<u64>() + sizes.max().unwrap_or(0);
        match self.replay.max_memory {
            Some(limit_bytes) => required_bytes <= limit_bytes,
            None => {
                let padded_bytes = required_bytes * MEMORY_DIVISOR;
                let fits_device = case.device.info().memory_bytes.is_none_or(|total_bytes| padded_bytes <= total_bytes);
                fits_device && find_exceeded_memory_limit(padded_bytes).is_none()
            }
        }
    }

    /// Discards a case's steps, and schedules it for the next pass.
    fn defer_case(&mut self, case_index: usize) {
        let empty_result = ReplayResult::new(self.sequence, &self.replay.cases[case_index]);
        self.update_result(case_index, |result| *result = empty_result);
        self.pending_indices.push(case_index);
    }

    fn report_input_failure(&mut self, reason: String, is_out_of_memory: bool) {
        for &(case_index, _) in &self.active_cases {
            self.update_result(case_index, |result| result.not_run.push(reason.clone()));
        }
        if self.reported_messages.insert(reason.clone()) {
            (self.notify)(ReplayEvent::Failed(&reason, is_out_of_memory));
        }
    }

    fn update_result<T>(&self, case_index: usize, update: impl FnOnce(&mut ReplayResult) -> T) -> T {
        update(&mut self.results.lock().unwrap_or_else(PoisonError::into_inner)[self.first_result_index + case_index])
    }
}

fn describe_input_error(error: &InputError, is_last_of_run: bool) -> String {
    let may_be_truncated =
        matches!(error, InputError::Read(_) | InputError::MissingRhs(_)) && !error.is_out_of_memory();
    match is_last_of_run && may_be_truncated {
        true => format!("{error} (this is the last system: if the simulator was killed while writing it, delete it)"),
        false => error.to_string(),
    }
}
