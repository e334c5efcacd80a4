//! Displays a study's progress.

use darcybench::bench::StudyEvent;
use darcybench::report::text::sanitise_text;
use indicatif::ProgressBar;

use crate::cli::output;

pub fn show_event(bar: &ProgressBar, event: StudyEvent) {
    match event {
        // A log file gets one line per system instead of the bar.
        StudyEvent::Loaded(name) if bar.is_hidden() => {
            output::print_note(&format!("{}/{} cases done; now {name}", bar.position(), bar.length().unwrap_or(0)));
        }
        StudyEvent::Loaded(_) => {}
        StudyEvent::Loading(name) => bar.set_message(sanitise_text(&format!("{name}, loading"))),
        StudyEvent::Running(name, case) => bar.set_message(sanitise_text(&format!("{name}, {case}"))),
        StudyEvent::Progress(completed_count, total_count) => {
            bar.set_length(total_count as u64);
            bar.set_position(completed_count as u64);
        }
        StudyEvent::Resumed(case_count) => bar.suspend(|| {
            output::print_note(&format!("resuming (cases done: {case_count}); --fresh restarts the study"))
        }),
        StudyEvent::Warning(message) => bar.suspend(|| output::print_warning(message)),
        StudyEvent::Failed(message) => bar.suspend(|| output::print_error(message)),
        StudyEvent::EarlierResultsMoved(archive) => {
            bar.suspend(|| output::print_note(&format!("moved the earlier results to {}", archive.display())));
        }
    }
}
