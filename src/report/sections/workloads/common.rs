//! The table columns and the device chart that the workloads' sections share.

use itertools::Itertools;

use crate::report::draw::{Axis, Cell, DotChart, Drawing, Marker, Row};
use crate::report::sections::section::ERROR_BAR_NOTE;
use crate::report::statistics::Estimate;
use crate::report::table::{Table, TableBuilder};
use crate::report::text::{format_count, format_significant};
use crate::report::workload_results::{WorkloadCase, WorkloadResults};

pub fn format_estimate(estimate: Option<Estimate>) -> Option<String> {
    estimate.map(|estimate| format_significant(estimate.value))
}

/// The columns that identify a case and its outcome, and a note for each device.
pub fn start_table<'c, 'a>(
    results: &WorkloadResults,
    cases: &[&'c WorkloadCase<'a>],
    iteration_title: &str,
) -> TableBuilder<'c, WorkloadCase<'a>> {
    let series = cases.iter().map(|case| case.series_index).unique().map(|index| &results.series[index]);
    TableBuilder::new(cases.iter().copied())
        .with_text("problem", WorkloadCase::format_problem)
        .with_text("method", WorkloadCase::format_method)
        .with_text("device", |case| results.series[case.series_index].id.clone())
        .with_number("threads", |case| case.record.threads.map(format_count))
        .with_text("status", |case| case.record.status.to_string())
        .with_number(iteration_title, |case| format_count(case.record.iterations))
        .with_notes(series.map(|series| format!("{} is {}: {}.", series.id, series.label, series.platform)))
}

/// Appends the bandwidth, the spread and any messages.
pub fn finish_table(table: TableBuilder<WorkloadCase>) -> Table {
    table
        .with_number("GB/s", |case| format_estimate(case.compute_gbs()))
        .with_number("of bandwidth", |case| Some(format!("{:.0}%", case.compute_bandwidth_percent()?.value)))
        .with_number("spread", |case| Some(format!("{:.1}%", 100.0 * case.record.spread?)))
        .with_text("warning", |case| case.record.warning.clone())
        .with_text("error", |case| case.record.error.clone())
        .into_table()
}

/// A row for each problem and method, and a column for each device.
pub struct DeviceChart<'a> {
    pub title: &'a str,
    pub subtitle: &'a str,
    pub axis: Axis,
    pub quantity: fn(&WorkloadCase) -> Option<Estimate>,
}

impl DeviceChart<'_> {
    pub fn draw_cases(self, results: &WorkloadResults, cases: &[&WorkloadCase]) -> Option<Drawing> {
        let groups = cases.iter().into_group_map_by(|case| (case.problem_key, case.format_method(), case.series_index));
        let mut rows = Vec::new();
        for first in cases.iter().unique_by(|case| (case.problem_key, case.format_method())) {
            let build_cell = |series_index| {
                let key = (first.problem_key, first.format_method(), series_index);
                let Some(repetitions) = groups.get(&key) else { return Cell::Absent };
                let mut values = repetitions.iter().filter_map(|case| (self.quantity)(case)).collect_vec();
                values.sort_by(|a, b| a.value.total_cmp(&b.value));
                match values.get(values.len() / 2) {
                    Some(&median) => Cell::Value(median, format_significant(median.value)),
                    None => Cell::Failed(repetitions[0].record.status.to_string()),
                }
            };
            let cells = (0..results.series.len()).map(build_cell).collect();
            rows.push(Row { name: first.format_problem(), detail: first.format_method(), cells });
        }
        let legend = (0..).map(Marker::new).zip(results.series.iter().map(|series| series.label.clone())).collect();
        let subtitle = format!("{} {ERROR_BAR_NOTE}", self.subtitle);
        DotChart { title: self.title.into(), subtitle, axis: self.axis, legend }.draw_rows(rows)
    }
}
