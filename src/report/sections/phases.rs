//! Time by phase and by operation, and the achieved memory bandwidth.

use std::collections::HashSet;

use itertools::Itertools;

use super::comparison::build_case_row;
use super::section::{ChartName, Section};
use crate::Operation;
use crate::measure::Profile;
use crate::report::case::Case;
use crate::report::draw::{Axis, AxisScale, Curve, Marker, Plot, Row, StackedBarChart, sample_evenly};
use crate::report::solver_results::SolverResults;
use crate::report::statistics::Estimate;
use crate::report::text::format_significant;

const MAX_SYSTEM_COUNT: usize = 6;
/// In the order of the legend, which has those that a case ran.
const ITERATION_OPERATIONS: [Operation; 12] = [
    Operation::Direction,
    Operation::HalfStep,
    Operation::Precondition,
    Operation::Overlap,
    Operation::FirstProduct,
    Operation::SecondProduct,
    Operation::Orthogonalisation,
    Operation::Scalars,
    Operation::Pressure,
    Operation::Sweeps,
    Operation::Inverse,
    Operation::Communication,
];

pub fn build_section(results: &SolverResults) -> Section {
    let mut section = Section::new("Time breakdown and bandwidth");
    let precond = results.main_precond;
    let indices = results.system_indices().cartesian_product(results.series_indices());
    let cases = indices.filter_map(|(system, series)| results.get_representative(series, system, precond));
    let cases = cases.filter(|case| case.is_success()).collect_vec();

    let chart = StackedBarChart {
        title: format!("Time by phase, with {precond}"),
        subtitle: "One solve, on a sample of the system sizes.",
        categories: ["upload", "factor", "solve", "download"].map(String::from).into(),
    };
    let rows = build_sampled_rows(results, &cases, |case| {
        let record = case.as_record()?;
        Some(vec![record.upload_ms?, record.factor_ms?, record.solve_ms?, record.download_ms?])
    });
    section.add_chart(ChartName::Phases, chart.draw_rows(rows));

    let entries = cases.iter().filter_map(|case| get_profile(case)).flat_map(|profile| &profile.operations);
    let profiled_names: HashSet<_> = entries.map(|entry| &entry.operation).collect();
    let chart = StackedBarChart {
        title: format!("Time per iteration by operation, with {precond}"),
        subtitle: "From a profiling run. Each product is an SpMV. The direction and the half step of BiCGStab, and the \
                   precondition step of FGMRES, include the triangular solves, unless the preconditioner is cpr or ainv.",
        categories: ITERATION_OPERATIONS
            .iter()
            .map(Operation::to_string)
            .filter(|name| profiled_names.contains(name))
            .collect(),
    };
    let rows = build_sampled_rows(results, &cases, |case| {
        let Profile { operations, iteration, .. } = get_profile(case).filter(|profile| profile.iteration.calls > 0)?;
        let get_ms =
            |name: &str| operations.iter().find(|line| line.operation == name).map_or(0.0, |line| line.time_ms);
        Some(chart.categories.iter().map(|name| get_ms(name) / iteration.calls as f64).collect())
    });
    section.add_chart(ChartName::Operations, chart.draw_rows(rows));
    add_bandwidth_chart(&mut section, results, &cases);
    section
}

fn add_bandwidth_chart(section: &mut Section, results: &SolverResults, cases: &[&Case]) {
    let mut curves = Vec::new();
    for series in results.series_indices() {
        let Some(triad) = compute_triad_range(results, series) else { continue };
        let (label, to_percent) = (results.get_label(series), |gbs: f64| 100.0 * gbs / triad.high);
        let cases = cases.iter().filter(|case| case.series_index == series);
        let bandwidths = cases.filter_map(|case| Some((case, get_profile(case)?.iteration.gbs))).collect_vec();
        if let Some(&(case, gbs)) = bandwidths.last() {
            let range = format!(" (the highest of its runs; the lowest is {})", format_significant(triad.low));
            section.notes.push(format!(
                "On its largest system, {}, the iterations of {label} reach {} GB/s{}: {:.0}% of the {} GB/s measured on it{}.",
                results.get_system(case).label,
                format_significant(gbs),
                if is_distributed(case) { " per rank" } else { "" },
                to_percent(gbs),
                format_significant(triad.high),
                if triad.low < triad.high { &range } else { "" }
            ));
        }
        let points =
            bandwidths.iter().map(|&(case, gbs)| (results.get_unknown_count(case) as f64, to_percent(gbs).into()));
        curves.push(Curve::new(Marker::new(series), label, points.collect()));
    }
    let plot = Plot {
        title: format!("Share of the measured bandwidth, with {}", results.main_precond),
        subtitle:
            "The iterations' minimum memory traffic over their time, relative to each device's highest STREAM triad. \
                   It can exceed 100%: the data may fit in a cache (hundreds of MB on a server CPU), and a CPU's triad \
                   has a third more traffic than it counts, because of write allocation."
                .into(),
        x_axis: Axis::new(AxisScale::Log10, "unknowns"),
        y_axis: Axis::new(AxisScale::Linear, "share of the device's triad bandwidth (%)"),
        ..Plot::default()
    };
    section.add_chart(ChartName::Bandwidth, plot.draw_points(curves));
}

/// The range of a device's measured bandwidth in GB/s, at its highest thread count only.
fn compute_triad_range(results: &SolverResults, series: usize) -> Option<Estimate> {
    let cases = results.cases.iter().filter(|case| case.series_index == series);
    let triads = cases.filter_map(|case| Some((case.get_thread_count(), get_profile(case)?.bandwidth_gbs)));
    let mut bandwidths = triads.max_set_by_key(|&(thread_count, _)| thread_count).into_iter().map(|(_, gbs)| gbs);
    Some(Estimate::from_samples(bandwidths.next()?, bandwidths))
}

fn get_profile<'a>(case: &Case<'a>) -> Option<&'a Profile> {
    case.as_measured()?.profile.as_ref()
}

fn is_distributed(case: &Case) -> bool {
    case.as_record().is_some_and(|record| record.ranks > 1)
}

/// The rows of the cases on at most [`MAX_SYSTEM_COUNT`] systems. `split_time` gives a case's cells.
fn build_sampled_rows(
    results: &SolverResults,
    cases: &[&Case],
    split_time: impl Fn(&Case) -> Option<Vec<f64>>,
) -> Vec<Row<f64>> {
    let splits = cases.iter().filter_map(|case| Some((case, split_time(case)?))).collect_vec();
    let systems = sample_evenly(splits.iter().map(|(case, _)| case.system_index).dedup().collect(), MAX_SYSTEM_COUNT);
    let sampled = splits.into_iter().filter(|(case, _)| systems.contains(&case.system_index));
    sampled.map(|(case, cells)| build_case_row(results, case.series_index, case.system_index, cells)).collect()
}
