//! Speedups that include host-device copies or the analysis.

use itertools::Itertools;

use super::comparison::{MeanSpeedup, Pair, build_speedup_curve, collect_pairs, draw_speedup_by_size};
use super::crossover::Crossover;
use super::section::{ChartName, Section};
use crate::Precond;
use crate::report::case::Phases;
use crate::report::draw::{Axis, AxisScale, Curve, Drawing, Marker, Plot};
use crate::report::solver_results::SolverResults;
use crate::report::statistics::count_break_even_solves;
use crate::report::text::{format_count, format_quantity};

pub fn build_section(results: &SolverResults) -> Section {
    let mut section = Section::new("Copies and analysis");
    if results.main_precond == Precond::None {
        return section;
    }
    let featured_series = results.list_featured_series();
    let mut break_even_curves = Vec::new();
    for series in results.iter_non_baseline() {
        let label = results.get_label(series);
        let pairs = collect_pairs(results, series, results.baseline, results.main_precond);
        let destination = if featured_series.contains(&series) { &mut section.findings } else { &mut section.notes };
        destination.extend(describe_overheads(label, &pairs));
        let points =
            pairs.iter().filter_map(|pair| Some((pair.system.unknowns as f64, compute_break_even(pair)?.into())));
        break_even_curves.push(Curve::new(Marker::new(series), label, points.collect()));
    }
    let subtitle = "Copies are the upload of the matrix and the right-hand side, and the download of the solution.";
    section.add_chart(ChartName::Copies, draw_overhead_chart(results, Phases::WithCopies, "copies", subtitle));
    let subtitle = "Both sides include one analysis per solve. A simulator amortises it over thousands of solves.";
    section.add_chart(ChartName::Analysis, draw_overhead_chart(results, Phases::WithAnalysis, "analysis", subtitle));

    let plot = Plot {
        title: "Solves needed to amortise the analysis".into(),
        subtitle:
            "Solves on one sparsity pattern until analysis, factorisations and solves together take less time than \
                   the baseline's, without copies. A system on which a device is slower has no point."
                .into(),
        x_axis: Axis::new(AxisScale::Log10, "unknowns"),
        y_axis: Axis::new(AxisScale::Log10, "solves"),
        ..Plot::default()
    };
    section.add_chart(ChartName::Payback, plot.draw_points(break_even_curves));
    section
}

fn draw_overhead_chart(results: &SolverResults, phases: Phases, overhead: &str, subtitle: &str) -> Option<Drawing> {
    let mut curves = Vec::new();
    for series in results.iter_non_baseline() {
        let pairs = collect_pairs(results, series, results.baseline, results.main_precond);
        let inclusive = build_speedup_curve(Marker::new_hollow(series), &format!("with {overhead}"), &pairs, phases);
        if !inclusive.points.is_empty() {
            curves.push(build_speedup_curve(Marker::new(series), results.get_label(series), &pairs, Phases::Compute));
            curves.push(Curve { failures: Vec::new(), ..inclusive });
        }
    }
    let title = format!("Time to solution with {}, without and with {overhead}", results.main_precond);
    draw_speedup_by_size(results, title, subtitle, curves)
}

fn compute_break_even(Pair { case, baseline, .. }: &Pair) -> Option<f64> {
    let saved_ms = baseline.compute_time_ms(Phases::Compute)?.value - case.compute_time_ms(Phases::Compute)?.value;
    count_break_even_solves(case.analyse_ms? - baseline.analyse_ms?, saved_ms)
}

fn describe_overheads(label: &str, pairs: &[Pair]) -> Option<String> {
    let mut finding = format!("The speedup of {label} is {}.", format_speedups(pairs)?);
    if let Some(Crossover { unknown_count, last_loss: Some(_), pairs_above }) = Crossover::from_pairs(pairs)
        && let Some(speedups) = format_speedups(&pairs_above)
    {
        finding += &format!(" From {} unknowns on it is {speedups}.", format_count(unknown_count));
    }
    let solve_counts = pairs.iter().filter_map(compute_break_even).map(|count| count as usize).sorted().collect_vec();
    if let Some(&median) = solve_counts.get(solve_counts.len() / 2) {
        let (systems, solves) = (format_quantity(solve_counts.len(), "system"), format_quantity(median, "solve"));
        finding +=
            &format!(" On the {systems} where it is faster, the analysis is amortised after a median of {solves}.");
    }
    Some(finding)
}

fn format_speedups(pairs: &[Pair]) -> Option<String> {
    let copies = MeanSpeedup::new(pairs, Phases::WithCopies).map(|mean| mean.format_value() + " with copies, and ");
    let mean = MeanSpeedup::new(pairs, Phases::WithAnalysis)?;
    let (speedup, coverage) = (mean.format_value(), mean.format_coverage());
    Some(format!("{}{speedup} with one analysis per solve ({coverage})", copies.unwrap_or_default()))
}
