//! A record with the raw measurements behind it.

use serde::{Deserialize, Serialize};

use super::{Profile, Record, Sample};
use crate::workloads::FlowSlice;

/// The stored result of one case.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Measurement {
    /// The summary.
    #[serde(flatten)]
    pub record: Record,
    /// The timed runs, in execution order.
    pub samples: Vec<Sample>,
    /// Time and bytes per operation, from a separate short run.
    pub profile: Option<Profile>,
    /// The relative residual after each warm-up iteration, to three digits. Truncated at the time budget.
    pub trace: Vec<f64>,
    /// A plane of `lbm`'s flow.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub flow_slice: Option<FlowSlice>,
}

impl From<Record> for Measurement {
    fn from(record: Record) -> Self {
        Self { record, samples: Vec::new(), profile: None, trace: Vec::new(), flow_slice: None }
    }
}
