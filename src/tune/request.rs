//! The input of a tuning run.

use std::time::Duration;

use super::{Choice, Fixed};
use crate::Settings;
use crate::measure::Case;

/// The device, the fixed settings and the limits of a search.
#[derive(Clone)]
pub struct Request {
    /// The device, the stopping criterion, and the settings that are not searched.
    pub case: Case,
    /// The searchable settings that the user holds fixed.
    pub fixed: Fixed,
    /// No solve starts after this time, except that the default configuration always runs once.
    pub budget: Option<Duration>,
    /// Whether to sweep all subdomain counts and overlaps instead of a local search from the default.
    pub exhaustive: bool,
}

impl Request {
    /// Combines the request's settings with `configuration`.
    pub fn settings(&self, configuration: &Choice) -> Settings {
        let Choice { precond, parts, overlap, overlap_threshold, work_group } = *configuration;
        let (parts, overlap_threshold) = (Some(parts), Some(overlap_threshold));
        Settings { precond, parts, overlap, overlap_threshold, work_group, ..self.case.settings.clone() }
    }
}
