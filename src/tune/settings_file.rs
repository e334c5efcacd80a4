//! Reads and writes settings as a TOML file, and formats them as flags.

use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::{Krylov, Precision, Precond, Schedule, Settings, Weights};

const FORMAT_VERSION: u32 = 1;

/// An unreadable or invalid settings file.
#[derive(Debug, thiserror::Error)]
#[error("{}: {cause}", path.display())]
pub struct SettingsFileError {
    path: PathBuf,
    cause: String,
}

/// The contents of a settings file. An absent key keeps its default.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[allow(missing_docs)]
pub struct SavedSettings {
    format_version: u32,
    pub precond: Option<Precond>,
    pub krylov: Option<Krylov>,
    pub weights: Option<Weights>,
    pub parts: Option<usize>,
    pub overlap: Option<usize>,
    pub overlap_threshold: Option<f64>,
    pub pressure_index: Option<usize>,
    pub schedule: Option<Schedule>,
    pub precision: Option<Precision>,
    pub work_group: Option<usize>,
}

impl SavedSettings {
    /// Keeps the fields of `settings` that apply to its preconditioner.
    pub fn of(settings: &Settings) -> Self {
        let (precond, default) = (settings.precond, Settings::default());
        Self {
            format_version: FORMAT_VERSION,
            precond: Some(precond),
            krylov: settings.krylov,
            weights: Some(settings.weights)
                .filter(|&weights| weights != default.weights && matches!(precond, Precond::Cpr | Precond::Auto)),
            parts: settings.parts.filter(|_| precond.has_subdomains()),
            overlap: precond.has_overlap().then_some(settings.overlap),
            overlap_threshold: settings.overlap_threshold.filter(|_| precond.has_overlap()),
            pressure_index: settings.pressure_index,
            schedule: Some(settings.schedule).filter(|&schedule| schedule != default.schedule),
            precision: Some(settings.precision).filter(|&precision| precision != default.precision),
            work_group: settings.work_group,
        }
    }

    /// Reads and validates the file at `path`.
    pub fn from_file(path: &Path) -> Result<Self, SettingsFileError> {
        let create_error = |cause: String| SettingsFileError { path: path.into(), cause };
        let text = fs::read_to_string(path).map_err(|error| create_error(error.to_string()))?;
        let saved: Self = toml::from_str(&text).map_err(|error| {
            let line = 1 + text[..error.span().map_or(0, |span| span.start)].matches('\n').count();
            create_error(format!("line {line}: {}", error.message()))
        })?;
        if saved.format_version > FORMAT_VERSION {
            return Err(create_error(format!(
                "format_version {} needs a newer darcybench; this one reads up to {FORMAT_VERSION}",
                saved.format_version
            )));
        }
        Ok(saved)
    }

    /// Formats the contents of a settings file.
    pub fn to_toml(&self) -> String {
        toml::to_string(self).expect("numbers and strings always serialise")
    }

    /// Formats the settings as flags of `solve` and `bench`.
    pub fn to_flags(&self) -> String {
        let flags = self.to_toml().replace('_', "-").replace('"', "").replace(" = ", " ");
        flags.lines().skip(1).map(|line| format!("--{line}")).collect::<Vec<_>>().join(" ")
    }
}
