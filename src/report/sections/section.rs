//! The contents of one section, independent of the output format.

use strum::{Display, VariantNames};

use crate::report::draw::Drawing;
use crate::report::table::Table;

pub const ERROR_BAR_NOTE: &str = "Error bars span the timed runs; a point without one may be a single run.";

/// The file names of the charts, except those that each preconditioner and each simulation has.
#[derive(Clone, Copy, Display, VariantNames)]
#[strum(serialize_all = "kebab-case")]
pub enum ChartName {
    SpeedupBySize,
    AgainstGpu,
    Settings,
    Copies,
    Analysis,
    Payback,
    Phases,
    Operations,
    Bandwidth,
    Threads,
    Cores,
    StrongScaling,
    WeakScaling,
    Communication,
    ScalingModel,
    Preconditioners,
    ResidualByIteration,
    ResidualByTime,
    #[strum(to_string = "algorithm-2013")]
    Algorithm2013,
    Relaxation,
    RelaxationBandwidth,
    Transport,
    TransportOperations,
    LbmFlow,
}

#[derive(Default)]
pub struct Section {
    pub title: String,
    /// Sentences for the top of the report.
    pub findings: Vec<String>,
    /// Each with its file name, without an extension.
    pub charts: Vec<(String, Drawing)>,
    pub table: Option<Table>,
    pub notes: Vec<String>,
    /// Whether the section is too long for the Markdown summary.
    pub is_html_only: bool,
}

impl Section {
    pub fn new(title: &str) -> Self {
        Self { title: title.into(), ..Self::default() }
    }

    /// Whether it has more than findings, and so needs a heading.
    pub fn has_body(&self) -> bool {
        !self.charts.is_empty() || self.table.is_some() || !self.notes.is_empty()
    }

    pub fn add_chart(&mut self, name: impl ToString, drawing: Option<Drawing>) {
        self.charts.extend(drawing.map(|drawing| (name.to_string(), drawing)));
    }
}
