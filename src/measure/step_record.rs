//! The result of one system of a sequence.

use serde::{Deserialize, Serialize};

use super::Record;
use crate::io::market::FlowStep;

/// A record whose times are those of one step alone, so that they add up over a sequence.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct StepRecord {
    /// The settings, the outcome and the phase times.
    #[serde(flatten)]
    pub record: Record,
    /// The position in the simulation, if the file has Flow's name.
    #[serde(flatten)]
    pub flow_step: Option<FlowStep>,
    /// The iterations of failed attempts, which the record's `iterations` excludes.
    pub failed_iterations: usize,
    /// Rebuilds of CPR's hierarchy, repartitions and changes of preconditioner.
    pub rebuild_count: usize,
    /// Whether the pattern differs from the previous system's, so that a new solver was created.
    pub pattern_changed: bool,
    /// The part of `total_ms` outside the record's phases, such as argument checks and a failed factorisation.
    pub other_ms: f64,
    /// The wall time of the solver's calls, without compiling.
    pub total_ms: f64,
}
