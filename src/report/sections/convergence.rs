//! The comparison of the preconditioners, and residual histories.

use itertools::Itertools;

use super::comparison::{MeanSpeedup, Pair, build_case_row, build_speedup_axis, build_speedup_cell};
use super::section::{ChartName, ERROR_BAR_NOTE, Section};
use crate::measure::{Measurement, Record};
use crate::report::case::{Case, Phases};
use crate::report::draw::{Axis, AxisScale, Cell, Curve, DotChart, Drawing, Marker, PALETTE, Plot};
use crate::report::solver_results::SolverResults;
use crate::report::text::format_precond;
use crate::{Krylov, Precond};

/// A case with a residual history.
struct TracedCase<'a> {
    series_index: usize,
    measured: &'a Measurement,
}

impl TracedCase<'_> {
    /// The trace of a slow case ends before its solve does.
    fn is_complete(&self) -> bool {
        let Measurement { record, trace, .. } = self.measured;
        trace.len() >= record.iterations || trace.last().is_some_and(|&residual| residual <= record.tol)
    }
}

pub fn build_section(results: &SolverResults) -> Section {
    let mut section = Section::new("Preconditioners and convergence");
    section.add_chart(ChartName::Preconditioners, draw_preconditioner_chart(results));
    for (&precond, series) in results.preconds.iter().skip(1).cartesian_product(results.series_indices()) {
        let destination = if precond == Precond::Cpr { &mut section.findings } else { &mut section.notes };
        destination.extend(compare_with_main_precond(results, series, precond));
    }

    // Prefers more traces, then more complete ones, then a real system, then a larger one.
    let candidates =
        results.system_indices().map(|system| (&results.systems[system], select_traced_cases(results, system)));
    let selected = candidates.max_by_key(|(system, cases)| {
        let main_cases =
            cases.iter().filter(|case| case.measured.record.get_requested_precond() == results.main_precond);
        (cases.len(), main_cases.filter(|case| case.is_complete()).count(), !system.record.synthetic)
    });
    let Some((system, cases)) = selected else { return section };
    let build_plot = |title: &str, x_axis| Plot {
        title: title.into(),
        subtitle: format!("{}. This is the recursive residual; convergence is decided on the true one.", system.label),
        x_axis,
        y_axis: Axis::new(AxisScale::Log10, "relative residual"),
        y_guide: Some((system.record.tol, format!("tolerance {:e}", system.record.tol))),
        ..Plot::default()
    };
    let plot = build_plot("Residual against iteration", Axis::new(AxisScale::Linear, "iterations"));
    let curves = build_residual_curves(results, &cases, |_, iteration| Some(iteration));
    section.add_chart(ChartName::ResidualByIteration, plot.draw_lines(curves));

    let time_axis = Axis::new(AxisScale::Log10, "factor time + iterations × mean time per iteration (ms)");
    let compute_elapsed_ms = |record: &Record, iteration| Some(record.factor_ms? + iteration * record.iteration_ms?);
    let curves = build_residual_curves(results, &cases, compute_elapsed_ms);
    section.add_chart(ChartName::ResidualByTime, build_plot("Residual against time", time_axis).draw_lines(curves));
    section
}

/// `get_x` maps an iteration number to the x axis.
fn build_residual_curves(
    results: &SolverResults,
    cases: &[TracedCase],
    get_x: fn(&Record, f64) -> Option<f64>,
) -> Vec<Curve> {
    // The main preconditioner has its device's marker; the others take markers that no device in the chart has.
    let mut unused_markers = (0..).filter(|&index| cases.iter().all(|case| case.series_index != index));
    let mut curves = Vec::new();
    for case @ TracedCase { series_index, measured: Measurement { record, trace, .. } } in cases {
        let marker_index =
            if record.get_requested_precond() == results.main_precond { None } else { unused_markers.next() };
        let mut label = format!("{} on {}", format_precond(record), results.get_label(*series_index));
        if record.krylov == Krylov::Fgmres {
            label += ", fgmres";
        }
        if !case.is_complete() {
            label += &format!(", truncated before iteration {}", record.iterations);
        }
        let residuals = (1u32..).zip(trace).filter(|(_, residual)| residual.is_finite());
        let points = residuals.filter_map(|(iteration, &y)| Some((get_x(record, iteration.into())?, y.into())));
        curves.push(Curve::new(Marker::new(marker_index.unwrap_or(*series_index)), label, points.collect()));
    }
    curves
}

/// The speedup of `precond` over the main preconditioner, on one darcybench device.
fn compare_with_main_precond(results: &SolverResults, series: usize, precond: Precond) -> Option<String> {
    if precond == Precond::None || results.is_peer(series) {
        return None;
    }
    let main_precond = results.main_precond;
    let get_case = |system, precond| results.get_representative(series, system, precond);
    let get_pair = |system| Pair::new(results, get_case(system, precond), get_case(system, main_precond));
    let mean = MeanSpeedup::new(&results.system_indices().filter_map(get_pair).collect_vec(), Phases::Compute)?;
    let (device, speedup, coverage) = (results.get_label(series), mean.format_value(), mean.format_coverage());
    Some(format!("On {device}, {precond} is {speedup} as fast as {main_precond} in time to solution ({coverage})."))
}

/// Every preconditioner on the fastest device, and the main one on the other devices, up to the palette's size.
fn select_traced_cases<'a>(results: &SolverResults<'a>, system: usize) -> Vec<TracedCase<'a>> {
    let has_trace = |case: &&Case| case.as_measured().is_some_and(|measured| !measured.trace.is_empty());
    let get_traced = |series, precond| results.get_representative(series, system, precond).filter(has_trace);
    let main_cases = results.series_indices().filter_map(|series| get_traced(series, results.main_precond));
    let mut main_cases = main_cases.sorted_by(|a, b| a.compare_time(b));
    let Some(fastest) = main_cases.next() else { return Vec::new() };
    let cases = results.preconds.iter().filter_map(|&precond| get_traced(fastest.series_index, precond));
    let to_traced =
        |case: &Case<'a>| Some(TracedCase { series_index: case.series_index, measured: case.as_measured()? });
    cases.chain(main_cases).filter_map(to_traced).take(PALETTE.len()).collect()
}

fn draw_preconditioner_chart(results: &SolverResults) -> Option<Drawing> {
    let preconds = results.preconds.iter().copied().filter(|&precond| precond != Precond::None).collect_vec();
    let mut rows = Vec::new();
    for (system, series) in results.system_indices().cartesian_product(results.series_indices()) {
        let cases = preconds.iter().map(|&precond| results.get_representative(series, system, precond)).collect_vec();
        let build_cell = |&case: &Option<&Case>| match (build_speedup_cell(case, cases[0]), case) {
            (Cell::Value(value, text), Some(case)) => {
                Cell::Value(value, format!("{text} ({})", case.format_iterations()))
            }
            (cell, _) => cell,
        };
        if !results.is_peer(series) && cases.iter().flatten().count() > 1 {
            rows.push(build_case_row(results, series, system, cases.iter().map(build_cell).collect()));
        }
    }
    let main_precond = results.main_precond.to_string();
    let chart = DotChart {
        title: "Preconditioner comparison".into(),
        subtitle: format!(
            "Time to solution relative to {main_precond} on the same device, with iterations in brackets. {ERROR_BAR_NOTE}"
        ),
        axis: build_speedup_axis(&main_precond),
        legend: (0..).map(Marker::new).zip(preconds.iter().map(Precond::to_string)).collect(),
    };
    chart.draw_rows(rows)
}
