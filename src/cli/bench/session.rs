//! Publishes a study's results exactly once: on completion, or on SIGINT or SIGTERM.

use std::sync::{Arc, Mutex};

use darcybench::bench::{OutputDirectory, OutputError, RESULTS_FILE, ResultStore, StudyEvent};
use darcybench::report::{PAGE_FILE, Report};
use indicatif::ProgressBar;

use super::progress;
use crate::cli::failure::Failure;
use crate::cli::{interrupt, output};

/// The state that the running study shares with the signal-handling thread.
pub struct Session {
    pub store: Mutex<ResultStore>,
    pub progress_bar: ProgressBar,
    baseline_id: String,
    prints_json: bool,
}

impl Session {
    pub fn start(store: ResultStore, baseline_id: String, prints_json: bool) -> Result<Arc<Self>, Failure> {
        let session = Arc::new(Self {
            store: Mutex::new(store),
            progress_bar: output::create_progress_bar(),
            baseline_id,
            prints_json,
        });
        let handler_session = Arc::clone(&session);
        interrupt::exit_on_interrupt(move || handler_session.handle_interrupt())?;
        Ok(session)
    }

    /// The other thread can neither save nor publish afterwards.
    pub fn finish_with<T>(&self, finish: impl FnOnce(&mut ResultStore) -> T) -> T {
        finish(&mut interrupt::lock_until_exit(&self.store))
    }

    /// Publishes the completed cases without waiting for the running one.
    fn handle_interrupt(&self) {
        self.finish_with(|store| {
            self.progress_bar.finish_and_clear();
            let save_result = store.save_snapshot(|archive| {
                progress::show_event(&self.progress_bar, StudyEvent::EarlierResultsMoved(archive))
            });
            if let Err(failure) = self.publish_results(store, save_result) {
                let _ = output::report_failure(failure);
            }
            output::print_note("interrupted; the same command, without --fresh, resumes the study");
        });
    }

    /// Prints the results even if saving failed, and writes the report even if printing fails.
    pub fn publish_results(&self, store: &ResultStore, save_result: Result<(), OutputError>) -> Result<(), Failure> {
        let (cases, not_run) = (store.cases(), store.list_not_run());
        let report = (!cases.is_empty()).then(|| Report::new(cases, &self.baseline_id, &not_run));
        let write_result = match (save_result, &report) {
            (Ok(()), Some(report)) => write_report(report, store.directory()),
            (save_result, _) => save_result.map_err(Failure::from),
        };
        let print_result = if self.prints_json {
            output::print_json(&cases.iter().map(|case| &case.record).collect::<Vec<_>>())
        } else {
            report.map_or(Ok(()), |report| output::print_line(report.build_table()))
        };
        write_result.and(print_result)
    }
}

fn write_report(report: &Report, directory: &OutputDirectory) -> Result<(), Failure> {
    directory.replace_files(&report.render_files()?)?;
    output::print_note(&format!("wrote {RESULTS_FILE}, {PAGE_FILE} and the charts to {}", directory.path().display()));
    Ok(())
}
