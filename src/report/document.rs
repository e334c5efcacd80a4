//! The report: its baseline, the order of its sections, and its files.

use std::iter::zip;

use rayon::prelude::*;
use strum::{IntoEnumIterator, VariantNames};

use super::draw::{DrawError, list_chart_files};
use super::html::{PAGE_FILE, render_html};
use super::load::LoadedResults;
use super::markdown::{SUMMARY_FILE, render_markdown};
use super::sections::{self, ChartName, Section, speedup, tables, workloads};
use super::series::{BaselineError, find_series};
use super::solver_results::SolverResults;
use super::table::Table;
use super::text::sanitise_text;
use super::workload_results::WorkloadResults;
use crate::Precond;
use crate::bench::ShardMetadata;
use crate::measure::Measurement;
use crate::workloads::Workload;

/// Results, compared with a baseline device.
pub struct Report<'a> {
    pub(super) solves: SolverResults<'a>,
    workloads: WorkloadResults<'a>,
    not_run: Vec<String>,
    /// Warnings about missing or mismatched shards.
    shard_warnings: Vec<String>,
}

impl<'a> Report<'a> {
    /// The report of one study. `baseline` is a `device_id`, which may have no record. `not_run` has a message for each
    /// input or case without a record.
    pub fn new(cases: &'a [Measurement], baseline: &str, not_run: &[String]) -> Self {
        let mut solves = SolverResults::new(cases, &[]);
        solves.baseline = find_series(&solves.series, baseline).unwrap_or(solves.series.len());
        let mut workloads = WorkloadResults::new(cases);
        workloads.baseline = find_series(&workloads.series, baseline).unwrap_or(workloads.series.len());
        Self { solves, workloads, not_run: not_run.into(), shard_warnings: Vec::new() }
    }

    /// The report of several studies and peers. The default `baseline` is the first `cpu`, or else the first device.
    pub fn from_loaded(loaded: &'a LoadedResults, baseline: Option<&str>) -> Result<Self, BaselineError> {
        let mut solves = SolverResults::new(&loaded.cases, &loaded.peer_rows);
        let mut workloads = WorkloadResults::new(&loaded.cases);
        match baseline {
            Some(name) if solves.cases.is_empty() => workloads.baseline = find_series(&workloads.series, name)?,
            Some(name) => {
                solves.set_baseline(name)?;
                workloads.baseline = find_series(&workloads.series, name).unwrap_or(workloads.baseline);
            }
            None => {}
        }
        let not_run = [&loaded.not_run[..], &loaded.skipped_files].concat();
        Ok(Self { solves, workloads, not_run, shard_warnings: ShardMetadata::describe_missing_shards(&loaded.shards) })
    }

    /// A row for each case of a study, which has one workload.
    pub fn build_table(&self) -> Table {
        let workload_table = workloads::build_sections(&self.workloads).pop().and_then(|section| section.table);
        workload_table.unwrap_or_else(|| tables::build_case_table(&self.solves))
    }

    /// The linear solver's findings, and then the companion workloads'.
    pub fn list_findings(&self) -> Vec<String> {
        self.build_sections()
            .iter()
            .flat_map(|section| &section.findings)
            .map(|finding| sanitise_text(finding))
            .collect()
    }

    /// The name and contents of the HTML page, the Markdown summary and each chart that has data.
    pub fn render_files(&self) -> Result<Vec<(String, Vec<u8>)>, DrawError> {
        let sections = self.build_page_sections();
        let charts = sections.par_iter().flat_map(|section| &section.charts);
        let chart_files: Result<Vec<_>, _> = charts.map(|(name, chart)| chart.render_files(name)).collect();
        let texts = [render_markdown(&sections).into_bytes(), render_html(&sections)?.into_bytes()];
        Ok(chart_files?.into_iter().flatten().chain(zip([SUMMARY_FILE.into(), PAGE_FILE.into()], texts)).collect())
    }

    /// Every file name that a report can have.
    pub fn list_file_names() -> Vec<String> {
        let speedup_charts = Precond::VARIANTS.iter().map(speedup::format_chart_name);
        let charts = speedup_charts.chain(ChartName::VARIANTS.iter().map(|&name| name.into()));
        let simulations = Workload::iter().filter(|workload| workload.get_units().is_some());
        let charts = charts.chain(simulations.flat_map(workloads::format_chart_names));
        charts.flat_map(|name| list_chart_files(&name)).chain([SUMMARY_FILE.into(), PAGE_FILE.into()]).collect()
    }

    pub(super) fn build_sections(&self) -> Vec<Section> {
        self.build_solver_sections().into_iter().chain(workloads::build_sections(&self.workloads)).collect()
    }

    /// Beside linear solves, the workloads' findings get their own heading instead of the top of the page.
    fn build_page_sections(&self) -> Vec<Section> {
        let (mut outline, mut workload_sections) =
            (self.build_solver_sections(), workloads::build_sections(&self.workloads));
        if !self.solves.cases.is_empty() {
            let notes = workload_sections.iter_mut().flat_map(|section| section.findings.drain(..)).collect();
            outline.push(Section { notes, ..Section::new("Companion workloads") });
        }
        outline.extend(workload_sections);
        outline
    }

    fn build_solver_sections(&self) -> Vec<Section> {
        let solves = &self.solves;
        let mut outline = vec![Section { findings: self.shard_warnings.clone(), ..Section::default() }];
        let not_run = Section { notes: self.not_run.clone(), ..Section::new("Not run") };
        if solves.cases.is_empty() {
            outline.push(not_run);
        } else {
            outline.extend([
                speedup::build_overview_section(solves),
                speedup::build_per_system_section(solves),
                sections::overheads::build_section(solves),
                sections::phases::build_section(solves),
                sections::thread_scaling::build_section(solves),
                sections::rank_scaling::build_section(solves),
                sections::convergence::build_section(solves),
                sections::ablation::build_section(solves),
                tables::build_failure_section(solves),
                sections::warnings::build_section(solves),
                not_run,
                tables::build_system_section(solves),
                sections::method::build_section(solves),
                Section { table: Some(tables::build_case_table(solves)), is_html_only: true, ..Section::new("Cases") },
            ]);
        }
        outline
    }
}
