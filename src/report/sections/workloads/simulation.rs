//! Any workload with a throughput: its speed and speedup against size, and its physical results.

use std::collections::HashMap;

use itertools::Itertools;

use super::common::{finish_table, format_estimate, start_table};
use super::flow_slices::draw_flow_slices;
use crate::DeviceKind;
use crate::report::draw::{Axis, AxisScale, Curve, Marker, Plot};
use crate::report::sections::section::{ChartName, ERROR_BAR_NOTE, Section};
use crate::report::solver_results::ProblemKey;
use crate::report::statistics::Estimate;
use crate::report::text::{format_ratio, format_significant};
use crate::report::workload_results::{WorkloadCase, WorkloadResults};
use crate::workloads::{Units, Workload};

/// The file names of a workload's charts of speedup and of throughput.
pub fn format_chart_names(workload: Workload) -> [String; 2] {
    ["speedup", "throughput"].map(|quantity| format!("{workload}-{quantity}"))
}

fn compute_throughput(case: &WorkloadCase) -> Option<Estimate> {
    case.compute_rate(case.record.throughput? * case.record.iteration_ms?)
}

/// For a kernel of a host's model, one step with its copies. The native back end would need none.
fn compute_ms_with_copies(case: &WorkloadCase) -> Option<f64> {
    let record = case.record;
    let copy_ms = if record.device_kind == DeviceKind::Native { 0.0 } else { record.upload_ms? + record.download_ms? };
    record.model_share.and(Some(record.iteration_ms? + copy_ms))
}

/// Amdahl's law.
fn compute_model_speedup(share: f64, kernel_speedup: f64) -> f64 {
    (1.0 - share + share / kernel_speedup).recip()
}

/// The name of a synthetic problem without its grid.
fn get_family<'a>(case: &WorkloadCase<'a>) -> &'a str {
    let name = case.record.matrix.as_str();
    let family = name.strip_prefix("synthetic-").and_then(|name| name.rsplit_once('-'));
    family.map_or(name, |(family, _)| family)
}

/// The fastest case of each problem and method on the baseline.
struct Baselines<'c, 'a>(HashMap<(ProblemKey<'a>, Option<&'a str>), &'c WorkloadCase<'a>>);

impl<'c, 'a> Baselines<'c, 'a> {
    fn new(results: &WorkloadResults, cases: &[&'c WorkloadCase<'a>]) -> Self {
        let baselines = cases.iter().copied().filter(|case| case.series_index == results.baseline);
        Self(baselines.into_grouping_map_by(|case| case.get_method_key()).max_by(|_, a, b| compare_throughput(a, b)))
    }

    fn compute_speedup(&self, case: &WorkloadCase<'a>) -> Option<Estimate> {
        Some(compute_throughput(case)? / compute_throughput(self.0.get(&case.get_method_key())?)?)
    }

    fn compute_speedup_with_copies(&self, case: &WorkloadCase<'a>) -> Option<f64> {
        let baseline = self.0.get(&case.get_method_key())?;
        Some(compute_ms_with_copies(baseline)? / compute_ms_with_copies(case)?)
    }

    /// Without and with the copies.
    fn format_model_gains(&self, case: &WorkloadCase<'a>) -> Option<[String; 2]> {
        let (share, speedups) =
            (case.record.model_share?, [self.compute_speedup(case)?.value, self.compute_speedup_with_copies(case)?]);
        Some(speedups.map(|speedup| format!("{:+.1}%", 100.0 * (compute_model_speedup(share, speedup) - 1.0))))
    }
}

fn compare_throughput(a: &WorkloadCase, b: &WorkloadCase) -> std::cmp::Ordering {
    a.record.throughput.unwrap_or(0.0).total_cmp(&b.record.throughput.unwrap_or(0.0))
}

/// A curve against size for each family, method and device.
fn build_curves<'a>(
    results: &WorkloadResults,
    cases: &[&WorkloadCase<'a>],
    create_marker: fn(usize) -> Marker,
    suffix: &str,
    quantity: &dyn Fn(&WorkloadCase<'a>) -> Option<Estimate>,
) -> Vec<Curve> {
    let has_families = !cases.iter().map(|case| get_family(case)).all_equal();
    let format_label = |case: &WorkloadCase| {
        let family = if has_families { format!("{}, ", get_family(case)) } else { String::new() };
        format!("{family}{} on {}{suffix}", case.format_method(), results.series[case.series_index].label)
    };
    let labels = cases.iter().map(|case| format_label(case)).collect_vec();
    let build_curve = |(index, label): (usize, &String)| {
        let members = cases.iter().zip(&labels).filter(|&(_, other)| other == label);
        let points = members.filter_map(|(case, _)| Some((case.record.unknowns as f64, quantity(case)?)));
        Curve::new(create_marker(index), label, points.collect())
    };
    labels.iter().unique().enumerate().map(build_curve).collect()
}

pub fn build_section(results: &WorkloadResults, workload: Workload, units: Units, cases: &[&WorkloadCase]) -> Section {
    let (mut section, baselines) = (Section::new(&workload.to_string()), Baselines::new(results, cases));
    let baseline_label = results.series.get(results.baseline).map_or("the baseline", |series| &series.label);
    let create_plot = |quantity: &str, y_axis| Plot {
        title: format!("{workload}: {quantity} against size"),
        subtitle: ERROR_BAR_NOTE.into(),
        x_axis: Axis::new(AxisScale::Log10, units.size),
        y_axis,
        ..Plot::default()
    };
    let [speedup_name, throughput_name] = format_chart_names(workload);
    let others = cases.iter().copied().filter(|case| case.series_index != results.baseline).collect_vec();
    let mut curves = build_curves(results, &others, Marker::new, "", &|case| baselines.compute_speedup(case));
    curves.extend(build_curves(results, &others, Marker::new_hollow, ", with copies", &|case| {
        baselines.compute_speedup_with_copies(case).map(Estimate::from)
    }));
    let plot = create_plot("speedup", Axis::new(AxisScale::Ratio, &format!("speedup over {baseline_label}")));
    section.add_chart(speedup_name, plot.draw_lines(curves));
    let plot = create_plot("throughput", Axis::new(AxisScale::Log10, units.throughput));
    section.add_chart(
        throughput_name,
        plot.draw_lines(build_curves(results, cases, Marker::new, "", &compute_throughput)),
    );
    section.add_chart(ChartName::LbmFlow, draw_flow_slices(cases));

    // The cases are in order of size, so this is each family's largest problem.
    for largest in cases.iter().rev().unique_by(|case| get_family(case)).collect_vec().into_iter().rev() {
        let same_problem = cases.iter().filter(|case| case.problem_key == largest.problem_key);
        let fastest = same_problem.clone().max_by(|a, b| compare_throughput(a, b)).unwrap_or(largest);
        let Some(throughput) = fastest.record.throughput.map(format_significant) else { continue };
        let (problem, method, device) =
            (fastest.format_problem(), fastest.format_method(), &results.series[fastest.series_index].label);
        let mut finding =
            format!("On {problem}, {workload} is fastest as {method} on {device}: {throughput} {}", units.throughput);
        if let Some(speedup) = baselines.compute_speedup(fastest).filter(|_| fastest.series_index != results.baseline) {
            finding += &format!(", {} as fast as {baseline_label}", format_ratio(speedup.value));
            if let (Some(share), Some([gain, copied_gain])) =
                (fastest.record.model_share, baselines.format_model_gains(fastest))
            {
                let share = format_significant(100.0 * share);
                finding += &format!(
                    ". A model of which it is {share}% changes speed by {gain}, or by {copied_gain} with the copies"
                );
            }
        }
        section.findings.push(finding + ".");
        section.findings.extend(same_problem.clone().find_map(|case| describe_medium(case)));
    }

    let table = start_table(results, cases, "steps")
        .with_number(units.throughput, |case| case.record.throughput.map(format_significant))
        .with_number("speedup", |case| format_estimate(baselines.compute_speedup(case)))
        .with_number("porosity", |case| case.record.porosity.map(format_significant))
        .with_number("permeability", |case| case.record.permeability.map(format_significant))
        .with_number("tortuosity", |case| case.record.tortuosity.map(format_significant))
        .with_number("ms/step", |case| case.record.model_share.and(case.record.iteration_ms).map(format_significant))
        .with_number("ms with copies", |case| compute_ms_with_copies(case).map(format_significant))
        .with_number("model gain", |case| baselines.format_model_gains(case).map(|[gain, _]| gain))
        .with_number("gain with copies", |case| baselines.format_model_gains(case).map(|[_, gain]| gain));
    section.table = Some(finish_table(table));
    section
}

fn describe_medium(case: &WorkloadCase) -> Option<String> {
    let record = case.record;
    let [porosity, permeability, tortuosity] =
        [record.porosity?, record.permeability?, record.tortuosity?].map(format_significant);
    Some(format!(
        "{} has porosity {porosity}, permeability {permeability} voxel² and tortuosity {tortuosity}, by {}.",
        case.format_problem(),
        case.format_method()
    ))
}
