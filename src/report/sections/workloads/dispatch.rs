//! Selects each workload's section. One that this version does not know gets a generic table.

use itertools::Itertools;

use super::common::{finish_table, format_estimate, start_table};
use super::{relaxation, simulation, transport};
use crate::report::sections::section::Section;
use crate::report::text::format_significant;
use crate::report::workload_results::{WorkloadCase, WorkloadResults};
use crate::workloads::Workload;

/// A section for each workload that ran, with a table of all its cases.
pub fn build_sections(results: &WorkloadResults) -> Vec<Section> {
    let groups = results.cases.iter().into_group_map_by(|case| case.record.workload.as_str());
    let sections = groups.into_iter().sorted_by_key(|&(name, _)| name).map(|(name, cases)| match name.parse() {
        Ok(Workload::Relaxation) => relaxation::build_section(results, cases),
        Ok(Workload::Transport) => transport::build_section(results, &cases),
        Ok(workload) if let Some(units) = workload.get_units() => {
            simulation::build_section(results, workload, units, &cases)
        }
        _ => build_generic_section(results, name, &cases),
    });
    sections.collect()
}

fn build_generic_section(results: &WorkloadResults, name: &str, cases: &[&WorkloadCase]) -> Section {
    let table = start_table(results, cases, "iterations")
        .with_number("ms", |case| format_estimate(case.get_time_ms()))
        .with_number("ms/iter", |case| case.get_time_ms().and(case.record.iteration_ms).map(format_significant));
    Section { table: Some(finish_table(table)), ..Section::new(name) }
}
