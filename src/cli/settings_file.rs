//! `--settings FILE`, which supplies the settings that have no flag on the command line.

use std::path::Path;

use clap::ArgMatches;
use clap::parser::ValueSource;
use darcybench::tune::SavedSettings;

use super::failure::{Failure, FailureCode};

/// Reads the file at `path`, and drops the settings that a command-line flag overrides.
pub fn read_settings_file(path: Option<&Path>, matches: &ArgMatches) -> Result<SavedSettings, Failure> {
    let saved =
        path.map(SavedSettings::from_file).transpose().map_err(|error| Failure::new(FailureCode::BadInput, error))?;
    let mut saved = saved.unwrap_or_default();
    let is_overridden = |flag: &str| matches.value_source(flag) == Some(ValueSource::CommandLine);
    saved.precond.take_if(|_| is_overridden("precond"));
    saved.krylov.take_if(|_| is_overridden("krylov"));
    saved.weights.take_if(|_| is_overridden("weights"));
    saved.parts.take_if(|_| is_overridden("parts"));
    saved.overlap.take_if(|_| is_overridden("overlap"));
    saved.overlap_threshold.take_if(|_| is_overridden("overlap_threshold"));
    saved.pressure_index.take_if(|_| is_overridden("pressure_index"));
    saved.schedule.take_if(|_| is_overridden("schedule"));
    saved.precision.take_if(|_| is_overridden("precision"));
    saved.work_group.take_if(|_| is_overridden("work_group"));
    Ok(saved)
}
