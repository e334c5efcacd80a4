//! `darcybench replay`

mod arguments;
mod summary;

use std::sync::{Arc, Mutex};

use darcybench::bench::replay::{REPLAY_FILE, ReplayEvent, ReplayResult, StoredReplay};
use darcybench::bench::{OutputDirectory, OutputError};
use darcybench::report::text::{format_count, format_quantity, sanitise_text};
use indicatif::ProgressBar;

pub use self::arguments::Arguments;
use super::failure::{Failure, FailureCode};
use super::{interrupt, output};

/// A log file gets at most this many progress lines for each pass, instead of the bar.
const MAX_PROGRESS_LINE_COUNT: usize = 10;

/// The state that the running replay shares with the signal-handling thread.
struct Session {
    results: Mutex<Vec<ReplayResult>>,
    directory: Option<OutputDirectory>,
    progress_bar: ProgressBar,
    prints_json: bool,
}

pub fn run_replay(arguments: &Arguments, matches: &clap::ArgMatches) -> Result<(), Failure> {
    let replay = arguments.build_replay(matches)?;
    let directory =
        arguments.out.as_deref().map(|path| OutputDirectory::open(path, vec![REPLAY_FILE.into()])).transpose()?;
    directory.iter().try_for_each(|directory| directory.check_archivable(&[REPLAY_FILE]))?;
    let session = Arc::new(Session {
        results: Mutex::new(replay.create_results()),
        directory,
        progress_bar: output::create_progress_bar(),
        prints_json: arguments.json,
    });
    let handler_session = Arc::clone(&session);
    interrupt::exit_on_interrupt(move || handler_session.handle_interrupt())?;

    let mut is_out_of_memory = false;
    replay.run_sequences(&session.results, &mut |event| {
        is_out_of_memory |= matches!(event, ReplayEvent::Failed(_, true));
        show_event(&session.progress_bar, event);
    });
    let results = interrupt::lock_until_exit(&session.results);
    session.publish_results(&results)?;
    check_results(&results, is_out_of_memory)
}

impl Session {
    fn handle_interrupt(&self) {
        if let Err(failure) = self.publish_results(&interrupt::lock_until_exit(&self.results)) {
            let _ = output::report_failure(failure);
        }
        output::print_note("interrupted; the results cover the systems that had finished");
    }

    /// Saves the results even if printing fails, and prints them even if saving has failed.
    fn publish_results(&self, results: &[ReplayResult]) -> Result<(), Failure> {
        self.progress_bar.finish_and_clear();
        // A command that ran nothing leaves earlier results in place.
        let has_steps = results.iter().any(|result| !result.steps.is_empty());
        let save_result =
            self.directory.iter().filter(|_| has_steps).try_for_each(|directory| save_results(directory, results));
        let print_result = match (self.prints_json, has_steps) {
            (true, _) => output::print_json(&results),
            (false, true) => output::print_line(summary::format_summary(results)),
            (false, false) => Ok(()),
        };
        save_result.map_err(Failure::from).and(print_result)
    }
}

fn save_results(directory: &OutputDirectory, results: &[ReplayResult]) -> Result<(), OutputError> {
    let contents = serde_json::to_vec(&StoredReplay::new(results)).expect("numbers and strings always serialise");
    if let Some(archive) = directory.archive_files()? {
        output::print_note(&format!("moved the earlier results to {}", archive.display()));
    }
    directory.replace_files(&[(REPLAY_FILE.into(), contents)])?;
    output::print_note(&format!("wrote {}", directory.path().join(REPLAY_FILE).display()));
    Ok(())
}

/// A resource failure takes precedence over bad input, and that over a system without a solution.
fn check_results(results: &[ReplayResult], is_out_of_memory: bool) -> Result<(), Failure> {
    let statuses = results.iter().flat_map(|result| &result.steps).map(|step| step.record.status);
    let failure_count = statuses.clone().filter(|status| !status.is_success()).count();
    let code = if is_out_of_memory || statuses.clone().any(|status| status.is_resource_failure()) {
        FailureCode::Resource
    } else if results.iter().any(|result| !result.not_run.is_empty()) {
        FailureCode::BadInput
    } else if failure_count > 0 {
        FailureCode::NoSolution
    } else {
        return Ok(());
    };
    let message = format!("{} of {} failed", format_count(failure_count), format_quantity(statuses.count(), "solve"));
    Err(Failure { code, message: (failure_count > 0).then_some(message) })
}

fn show_event(bar: &ProgressBar, event: ReplayEvent) {
    match event {
        ReplayEvent::Progress(name, finished_count, total_count) if bar.is_hidden() => {
            if (total_count - finished_count).is_multiple_of(total_count.div_ceil(MAX_PROGRESS_LINE_COUNT)) {
                output::print_note(&format!("{name}: {finished_count}/{total_count} systems done"));
            }
        }
        ReplayEvent::Progress(name, finished_count, total_count) => {
            bar.set_message(sanitise_text(name));
            bar.set_length(total_count as u64);
            bar.set_position(finished_count as u64);
        }
        ReplayEvent::Deferred(case_count) => bar.suspend(|| {
            let cases = format_quantity(case_count, "case");
            output::print_note(&format!("reading the files again for {cases} that did not fit in memory"));
        }),
        ReplayEvent::Warning(message) => bar.suspend(|| output::print_warning(message)),
        ReplayEvent::Failed(message, _) => bar.suspend(|| output::print_error(message)),
    }
}
