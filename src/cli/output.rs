//! Results go to standard output, everything else to standard error.

use std::fmt::Display;
use std::io::{self, ErrorKind, Write};
use std::process::ExitCode;

use darcybench::report::text::sanitise_text;
use indicatif::{ProgressBar, ProgressStyle};
use serde::Serialize;

use super::failure::{Failure, FailureCode};
use super::ranks;

pub fn print_line(result: impl Display) -> Result<(), Failure> {
    print_with(|stream| writeln!(stream, "{result}"))
}

/// Passes standard output to `write`. A broken pipe, as `head` causes, is not an error.
pub fn print_with(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<(), Failure> {
    match write(&mut io::stdout()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(Failure::new(FailureCode::Resource, format!("cannot write to standard output: {error}")))
        }
        _ => Ok(()),
    }
}

pub fn print_json(value: &impl Serialize) -> Result<(), Failure> {
    print_line(serde_json::to_string_pretty(value).map_err(|error| Failure::new(FailureCode::Resource, error))?)
}

pub fn print_fields(fields: &[(&str, String)]) -> Result<(), Failure> {
    print_line(format_fields(fields))
}

/// Formats one label and value per line, with the values aligned.
pub fn format_fields(fields: &[(&str, String)]) -> String {
    let width = fields.iter().map(|(label, _)| label.len()).max().unwrap_or(0);
    let lines: Vec<_> =
        fields.iter().map(|(label, value)| format!("{label:width$}  {}", sanitise_text(value))).collect();
    lines.join("\n")
}

/// The bar has no ticker thread, which would disturb the timings. It is hidden unless standard error is a terminal.
pub fn create_progress_bar() -> ProgressBar {
    let style =
        ProgressStyle::with_template("{bar:24} {pos}/{len} {elapsed} {wide_msg}").expect("the template is valid");
    ProgressBar::no_length().with_style(style)
}

pub fn print_note(message: &str) {
    // A failed write to standard error cannot be reported.
    if !ranks::is_non_root() {
        let _ = writeln!(io::stderr(), "{}", sanitise_text(message));
    }
}

pub fn print_warning(message: &str) {
    print_note(&format!("warning: {message}"));
}

pub fn print_error(message: &str) {
    print_note(&format!("error: {message}"));
}

/// Prints the failure's message, if it has one, and returns its exit code.
pub fn report_failure(failure: Failure) -> ExitCode {
    failure.message.iter().for_each(|message| print_error(message));
    ExitCode::from(failure.code as u8)
}
