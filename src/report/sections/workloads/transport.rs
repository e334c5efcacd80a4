//! The transport workload: each device's throughput, and the time per step by operation.

use itertools::Itertools;

use super::common::{DeviceChart, finish_table, format_estimate, start_table};
use crate::report::draw::{Axis, AxisScale, Row, StackedBarChart};
use crate::report::sections::section::{ChartName, Section};
use crate::report::statistics::Estimate;
use crate::report::text::{format_ratio, format_significant};
use crate::report::workload_results::{WorkloadCase, WorkloadResults, select_fastest};
use crate::workloads::transport::STEPS_PER_YEAR;

const MS_PER_HOUR: f64 = 3.6e6;

fn compute_years_per_hour(case: &WorkloadCase) -> Option<Estimate> {
    case.get_time_ms().and(case.compute_rate(MS_PER_HOUR / STEPS_PER_YEAR as f64))
}

fn compute_ms_per_call(case: &WorkloadCase, operation: &str) -> Option<f64> {
    let line = case.profile?.operations.iter().find(|line| line.operation == operation)?;
    Some(line.time_ms / line.calls.max(1) as f64)
}

pub fn build_section(results: &WorkloadResults, cases: &[&WorkloadCase]) -> Section {
    let mut section = Section::new("Transport");
    let chart = DeviceChart {
        title: "Transport: model years per hour",
        subtitle: &format!("Two tracers, and {STEPS_PER_YEAR} steps per year."),
        axis: Axis::new(AxisScale::Log10, "model years per hour"),
        quantity: compute_years_per_hour,
    };
    section.add_chart(ChartName::Transport, chart.draw_cases(results, cases));

    let profile_lines = cases.iter().filter_map(|case| case.profile).flat_map(|profile| &profile.operations);
    let operations = profile_lines.map(|line| line.operation.clone()).unique().collect_vec();
    let get_device = |case: &WorkloadCase| &results.series[case.series_index].label;
    let build_row = |case: &&WorkloadCase| {
        let cells: Vec<_> = operations.iter().map(|name| compute_ms_per_call(case, name)).collect::<Option<_>>()?;
        let detail = format!("{} on {}", case.format_method(), get_device(case));
        (!cells.is_empty()).then(|| Row { name: case.format_problem(), detail, cells })
    };
    let chart = StackedBarChart {
        title: "Transport: time per step by operation".into(),
        subtitle: "From a profiling run. Each SpMV interpolates between two monthly matrices as it reads them.",
        categories: operations.clone(),
    };
    section.add_chart(ChartName::TransportOperations, chart.draw_rows(cases.iter().filter_map(build_row).collect()));

    let fastest_cases =
        select_fastest(cases.iter().copied(), WorkloadCase::get_method_key, |record| record.iteration_ms);
    let baselines = cases.iter().copied().filter(|case| case.series_index == results.baseline);
    let baselines = select_fastest(baselines, WorkloadCase::get_method_key, |record| record.iteration_ms);
    let compute_speedup = |case: &WorkloadCase| {
        Some(compute_years_per_hour(case)? / compute_years_per_hour(baselines.get(&case.get_method_key())?)?)
    };
    for fastest in cases.iter().map(|case| case.get_method_key()).unique().filter_map(|key| fastest_cases.get(&key)) {
        let Some(years) = format_estimate(compute_years_per_hour(fastest)) else { continue };
        let (problem, method, device) = (fastest.format_problem(), fastest.format_method(), get_device(fastest));
        let mut finding = format!("On {problem}, {method} is fastest on {device}: {years} model years per hour");
        if let Some(speedup) = compute_speedup(fastest).filter(|_| fastest.series_index != results.baseline) {
            finding +=
                &format!(", {} as fast as {}", format_ratio(speedup.value), results.series[results.baseline].label);
        }
        section.findings.push(finding + ".");
    }

    let mut table = start_table(results, cases, "steps")
        .with_number("years/hour", |case| format_estimate(compute_years_per_hour(case)))
        .with_number("speedup", |case| format_estimate(compute_speedup(case)));
    for name in &operations {
        table =
            table.with_number(&format!("{name} ms"), |case| compute_ms_per_call(case, name).map(format_significant));
    }
    section.table = Some(finish_table(table));
    section
}
