//! The speedup of each device over the baseline: on average, by size and per system.

use itertools::Itertools;

use super::comparison::{
    MeanSpeedup, Pair, build_legend, build_speedup_axis, build_speedup_cell, build_speedup_curve, build_system_row,
    collect_pairs, count_failures, draw_speedup_by_size, split_by_origin,
};
use super::crossover::Crossover;
use super::fastest::describe_fastest_device;
use super::section::{ChartName, ERROR_BAR_NOTE, Section};
use crate::report::case::{DOUBLE_VARIANT, Phases, get_metric_name};
use crate::report::draw::{DotChart, Drawing, Marker, Row};
use crate::report::solver_results::SolverResults;
use crate::report::table::{Table, TableBuilder};
use crate::report::text::{format_count, format_quantity, format_ratio};
use crate::{DeviceKind, Precond};

pub fn format_chart_name(precond: impl std::fmt::Display) -> String {
    format!("speedup-{precond}")
}

pub fn build_overview_section(results: &SolverResults) -> Section {
    let mut section = Section::new("Speedup");
    section.findings.extend(describe_fastest_device(results));
    let featured = results.list_featured_series().into_iter();
    let peers = results.iter_non_baseline().filter(|&series| results.is_peer(series));
    let against_peers = featured.clone().filter(|&series| !results.is_peer(series)).cartesian_product(peers);
    let comparisons = featured.map(|series| (series, results.baseline)).chain(against_peers.clone());
    for &precond in results.preconds.iter().filter(|&&precond| is_featured(results, precond)) {
        for (series, baseline) in comparisons.clone() {
            section.findings.extend(describe_speedup(results, series, baseline, precond));
        }
    }
    if section.findings.is_empty() {
        section.findings.extend(results.series_indices().filter_map(|series| describe_success_count(results, series)));
        section.findings.push("No system ran on both the baseline and another device, so there is no speedup.".into());
    }
    section.notes.extend(against_peers.filter_map(|(series, peer)| compare_in_double_precision(results, series, peer)));
    section.add_chart(ChartName::SpeedupBySize, draw_size_chart(results));
    section.table = build_mean_table(results);
    section
}

pub fn build_per_system_section(results: &SolverResults) -> Section {
    let mut section = Section::new("Speedup per system");
    for &precond in &results.preconds {
        let chart = draw_system_chart(results, results.baseline, precond, format_title(precond));
        section.add_chart(format_chart_name(precond), chart);
    }
    let first_gpu = results.series_indices().find(|&series| results.has_kind(series, DeviceKind::Gpu));
    if let Some(gpu) = first_gpu.filter(|&gpu| gpu != results.baseline && results.series.len() > 2) {
        let chart = draw_system_chart(results, gpu, results.main_precond, "Speedup over the GPU".into());
        section.add_chart(ChartName::AgainstGpu, chart);
    }
    section.add_chart(ChartName::Settings, draw_settings_chart(results));
    section
}

/// Whether `precond` gets its own findings.
fn is_featured(results: &SolverResults, precond: Precond) -> bool {
    [results.main_precond, Precond::Cpr, Precond::Auto, Precond::None].contains(&precond)
}

/// The sentence to append wherever a peer is compared with `precond`.
fn get_peer_note(results: &SolverResults, precond: Precond) -> &'static str {
    let has_peers = results.has_defaults.keys().any(|&(series, other)| other == precond && results.is_peer(series));
    match precond {
        _ if !has_peers || precond == Precond::None => "",
        Precond::Cpr => " Peers use their own CPR.",
        _ => " Peers use their own ILU(0).",
    }
}

fn format_method(precond: Precond) -> String {
    if precond == Precond::None { "Unpreconditioned BiCGStab".into() } else { format!("Solves with {precond}") }
}

fn format_title(precond: Precond) -> String {
    format!("{}: speedup in {}", format_method(precond), get_metric_name(precond))
}

/// The peers use double precision throughout, whereas darcybench defaults to mixed precision.
fn compare_in_double_precision(results: &SolverResults, series: usize, peer: usize) -> Option<String> {
    let pairs = results.system_indices().filter_map(|system| {
        let case = results.select_variant(series, system, results.main_precond, DOUBLE_VARIANT);
        Pair::new(results, case, results.get_representative(peer, system, results.main_precond))
    });
    let mean = MeanSpeedup::new(&pairs.collect_vec(), Phases::Compute)?;
    let (label, peer, speedup) = (results.get_label(series), results.get_label(peer), mean.format_value());
    Some(format!("In double precision, {label} is {speedup} as fast as {peer} ({}).", mean.format_coverage()))
}

/// The finding for a device that has nothing to be compared with.
fn describe_success_count(results: &SolverResults, series: usize) -> Option<String> {
    let precond = results.main_precond;
    let cases =
        results.system_indices().filter_map(|system| results.get_representative(series, system, precond)).collect_vec();
    cases.first()?;
    let successes = format_count(cases.iter().filter(|case| case.is_success()).count());
    let systems = format_quantity(cases.len(), "system");
    Some(format!("{}: {} succeeded on {successes} of {systems}.", format_method(precond), results.get_label(series)))
}

fn describe_speedup(results: &SolverResults, series: usize, baseline: usize, precond: Precond) -> Option<String> {
    let pairs = collect_pairs(results, series, baseline, precond);
    pairs.first()?;
    let (method, label, baseline_label) =
        (format_method(precond), results.get_label(series), results.get_label(baseline));
    let Some(mean) = MeanSpeedup::new(&pairs, Phases::Compute) else {
        let format_solved = |count: usize| if count == 0 { "none".into() } else { count.to_string() };
        return Some(format!(
            "{method}: {label} solved {} of {}, and {baseline_label} {}; no system gives a speedup.",
            format_solved(pairs.iter().filter(|pair| pair.case.is_success()).count()),
            format_quantity(pairs.len(), "system"),
            format_solved(pairs.iter().filter(|pair| pair.baseline.is_success()).count()),
        ));
    };
    let crossover = Crossover::from_pairs(&pairs).and_then(|crossover| crossover.format_finding());
    let crossover = crossover.unwrap_or_else(|| match mean.count_wins() {
        0 => "It is faster on none of them.".into(),
        win_count => format!("It is faster on {win_count} of them, but has no clear win on the largest system."),
    });
    let involves_peer = results.is_peer(series) || results.is_peer(baseline);
    let peer_note = if involves_peer { get_peer_note(results, precond) } else { "" };
    let (speedup, metric, coverage) = (mean.format_value(), get_metric_name(precond), mean.format_coverage());
    Some(format!(
        "{method}: {label} is {speedup} as fast as {baseline_label} in {metric} ({coverage}). {crossover}{peer_note}"
    ))
}

/// One series and preconditioner against the baseline.
struct MeanRow<'a> {
    precond: Precond,
    series_index: usize,
    all: Option<MeanSpeedup<'a>>,
    real: Option<MeanSpeedup<'a>>,
    synthetic: Option<MeanSpeedup<'a>>,
    failed_count: usize,
    crossover_size: Option<usize>,
    above_crossover: Option<MeanSpeedup<'a>>,
}

fn build_mean_table(results: &SolverResults) -> Option<Table> {
    let mut rows = Vec::new();
    for (&precond, series_index) in results.preconds.iter().cartesian_product(results.iter_non_baseline()) {
        let pairs = collect_pairs(results, series_index, results.baseline, precond);
        if pairs.is_empty() || (results.is_peer(series_index) && !is_featured(results, precond)) {
            continue;
        }
        let (real, synthetic) = split_by_origin(&pairs);
        let crossover = Crossover::from_pairs(&pairs).map(|crossover| (crossover.unknown_count, crossover.pairs_above));
        let ((crossover_size, above), failed_count) = (crossover.unzip(), count_failures(&pairs));
        let [all, real, synthetic, above_crossover] =
            [pairs, real, synthetic, above.unwrap_or_default()].map(|pairs| MeanSpeedup::new(&pairs, Phases::Compute));
        rows.push(MeanRow {
            precond,
            series_index,
            all,
            real,
            synthetic,
            failed_count,
            crossover_size,
            above_crossover,
        });
    }
    rows.first()?;
    let format_mean = |mean: &MeanSpeedup| format!("{} ({})", mean.format_value(), mean.speedups.len());
    let table = TableBuilder::new(&rows)
        .with_text("precond", |row| row.precond.to_string())
        .with_text("device", |row| results.get_label(row.series_index).to_string())
        .with_number("all", |row| row.all.as_ref().map(format_mean))
        .with_number("real", |row| row.real.as_ref().map(format_mean))
        .with_number("real unknowns", |row| row.real.as_ref().map(MeanSpeedup::format_size_range))
        .with_number("synthetic", |row| row.synthetic.as_ref().map(format_mean))
        .with_number("synthetic unknowns", |row| row.synthetic.as_ref().map(MeanSpeedup::format_size_range))
        .with_number("min", |row| row.all.as_ref()?.speedups.iter().copied().reduce(f64::min).map(format_ratio))
        .with_number("max", |row| row.all.as_ref()?.speedups.iter().copied().reduce(f64::max).map(format_ratio))
        .with_number("failed", |row| row.failed_count.to_string())
        .with_number("crossover unknowns", |row| row.crossover_size.map_or("-".into(), format_count))
        .with_number("above crossover", |row| row.above_crossover.as_ref().map_or("-".into(), format_mean));
    let note = format!(
        "Geometric means of the speedup over {}, with the number of systems in brackets. A system counts as failed if \
         either side failed. Unpreconditioned cases (none) are compared by time per iteration. A peer is compared only \
         within one method.",
        results.get_label(results.baseline)
    );
    Some(table.with_notes([note]).into_table())
}

fn draw_size_chart(results: &SolverResults) -> Option<Drawing> {
    let precond = results.main_precond;
    let mut curves = Vec::new();
    for series in results.iter_non_baseline() {
        let (real, synthetic) = split_by_origin(&collect_pairs(results, series, results.baseline, precond));
        let label = results.get_label(series);
        curves.push(build_speedup_curve(Marker::new(series), label, &real, Phases::Compute));
        let label = format!("{label}, synthetic");
        curves.push(build_speedup_curve(Marker::new_hollow(series), &label, &synthetic, Phases::Compute));
    }
    let systems = format_quantity(results.systems.len(), "system");
    let synthetic_count = results.systems.iter().filter(|system| system.record.synthetic).count();
    let subtitle = format!("{systems}, {synthetic_count} of them synthetic.{}", get_peer_note(results, precond));
    draw_speedup_by_size(results, format_title(precond), &subtitle, curves)
}

/// A row for each system that darcybench ran, with each series' speedup over `baseline`.
fn draw_system_chart(results: &SolverResults, baseline: usize, precond: Precond, title: String) -> Option<Drawing> {
    let build_row = |system| {
        let get_case = |series| results.get_representative(series, system, precond);
        results.series_indices().find_map(|series| get_case(series)?.as_record())?;
        let cells = results.series_indices().map(|series| build_speedup_cell(get_case(series), get_case(baseline)));
        Some(build_system_row(results, system, cells.collect()))
    };
    let metric = match precond {
        Precond::None => "Time per iteration, whether or not the solve converged.".into(),
        _ => format!("Factor + solve with {precond}, of converged solves only.{}", get_peer_note(results, precond)),
    };
    let label = results.get_label(baseline);
    let subtitle = format!(
        "{metric} Systems are listed with their unknowns. Right of the 1× line is faster than {label}. {ERROR_BAR_NOTE}"
    );
    let (axis, legend) = (build_speedup_axis(label), build_legend(results, results.series_indices()));
    DotChart { title, subtitle, axis, legend }.draw_rows(results.system_indices().filter_map(build_row).collect())
}

fn draw_settings_chart(results: &SolverResults) -> Option<Drawing> {
    let cases = results.cases.iter().filter(|case| !case.variant.is_empty());
    let variants = cases
        .filter_map(|case| Some((case.system_index, case.as_record()?.get_requested_precond(), &case.variant)))
        .unique();
    let mut rows = Vec::new();
    for (system, precond, variant) in variants.sorted_by_key(|&(system, ..)| system) {
        let baseline = results.get_representative(results.baseline, system, precond);
        let cases = results.series_indices().map(|series| results.select_variant(series, system, precond, variant));
        let cells = cases.map(|case| build_speedup_cell(case, baseline)).collect();
        rows.push(Row { detail: format!("{precond} {variant}"), ..build_system_row(results, system, cells) });
    }
    let chart = DotChart {
        title: "Speedup with non-default settings".into(),
        subtitle: format!("Time to solution; for none, time per iteration. {ERROR_BAR_NOTE}"),
        axis: build_speedup_axis(results.get_label(results.baseline)),
        legend: build_legend(results, results.series_indices()),
    };
    chart.draw_rows(rows)
}
