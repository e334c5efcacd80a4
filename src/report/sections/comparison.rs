//! Speedups between pairs of cases: their means, and their chart cells and curves.

use itertools::Itertools;

use super::section::ERROR_BAR_NOTE;
use crate::Precond;
use crate::measure::Record;
use crate::report::case::{Case, Phases};
use crate::report::draw::{Axis, AxisScale, Cell, Curve, Drawing, LegendEntry, Marker, Plot, Row};
use crate::report::solver_results::SolverResults;
use crate::report::statistics::{Estimate, compute_geometric_mean};
use crate::report::text::{format_count, format_quantity, format_ratio, has_seeded_rhs};

/// A smaller speedup is within timing noise.
pub const MIN_SIGNIFICANT_SPEEDUP: f64 = 1.05;

/// Two cases on one system.
#[derive(Clone, Copy)]
pub struct Pair<'a> {
    pub case: &'a Case<'a>,
    pub baseline: &'a Case<'a>,
    /// A record of the system, for its size and origin.
    pub system: &'a Record,
}

impl<'a> Pair<'a> {
    /// `None` unless both cases ran.
    pub fn new(results: &'a SolverResults, case: Option<&'a Case>, baseline: Option<&'a Case>) -> Option<Self> {
        Some(Self { case: case?, baseline: baseline?, system: results.get_system(case?).record })
    }

    pub fn compute_speedup(&self, phases: Phases) -> Option<Estimate> {
        self.case.compute_speedup(self.baseline, phases)
    }

    fn has_failure(&self) -> bool {
        !self.case.is_success() || !self.baseline.is_success()
    }
}

/// The representatives of two series on each system that both ran, by ascending size.
pub fn collect_pairs<'a>(
    results: &'a SolverResults,
    series: usize,
    baseline: usize,
    precond: Precond,
) -> Vec<Pair<'a>> {
    let get_case = |series, system| results.get_representative(series, system, precond);
    let get_pair = |system| Pair::new(results, get_case(series, system), get_case(baseline, system));
    results.system_indices().filter_map(get_pair).collect()
}

/// The pairs on real systems, and those on synthetic ones.
pub fn split_by_origin<'a>(pairs: &[Pair<'a>]) -> (Vec<Pair<'a>>, Vec<Pair<'a>>) {
    pairs.iter().partition(|pair| !pair.system.synthetic)
}

/// The geometric mean of the speedups of some pairs.
pub struct MeanSpeedup<'a> {
    pub value: f64,
    pub speedups: Vec<f64>,
    /// The system of each speedup.
    systems: Vec<&'a Record>,
    failed_count: usize,
}

impl<'a> MeanSpeedup<'a> {
    /// `None` if no pair has a speedup.
    pub fn new(pairs: &[Pair<'a>], phases: Phases) -> Option<Self> {
        let timed = pairs.iter().filter_map(|pair| Some((pair.compute_speedup(phases)?.value, pair.system)));
        let (speedups, systems): (Vec<_>, _) = timed.unzip();
        Some(Self { value: compute_geometric_mean(&speedups)?, speedups, systems, failed_count: count_failures(pairs) })
    }

    pub fn format_value(&self) -> String {
        format_ratio(self.value)
    }

    pub fn count_wins(&self) -> usize {
        self.speedups.iter().filter(|&&speedup| speedup > 1.0).count()
    }

    pub fn format_size_range(&self) -> String {
        let sizes = self.systems.iter().map(|system| system.unknowns);
        sizes.clone().min().into_iter().chain(sizes.max()).dedup().map(format_count).join(" to ")
    }

    /// The systems that the mean includes and excludes.
    pub fn format_coverage(&self) -> String {
        let synthetic_count = self.systems.iter().filter(|system| system.synthetic).count();
        let seeded_count = self.systems.iter().filter(|system| has_seeded_rhs(system)).count();
        let (systems, sizes) = (format_quantity(self.systems.len(), "system"), self.format_size_range());
        let mut coverage = format!("geometric mean of {systems} with {sizes} unknowns, {synthetic_count} synthetic");
        coverage.extend((seeded_count > 0).then(|| format!(", {seeded_count} seeded")));
        coverage.extend((self.failed_count > 0).then(|| format!("; {} excluded as failed", self.failed_count)));
        coverage
    }
}

pub fn count_failures(pairs: &[Pair]) -> usize {
    pairs.iter().filter(|pair| pair.has_failure()).count()
}

/// A series has the same marker in every chart.
pub fn build_legend(results: &SolverResults, series: impl Iterator<Item = usize>) -> Vec<LegendEntry> {
    series.map(|series| (Marker::new(series), results.get_label(series).into())).collect()
}

pub fn build_system_row<T>(results: &SolverResults, system: usize, cells: Vec<T>) -> Row<T> {
    let system = &results.systems[system];
    Row { name: system.label.clone(), detail: format_count(system.record.unknowns), cells }
}

/// A row for one system on one device.
pub fn build_case_row<T>(results: &SolverResults, series: usize, system: usize, cells: Vec<T>) -> Row<T> {
    Row { detail: results.get_label(series).into(), ..build_system_row(results, system, cells) }
}

pub fn build_speedup_cell(case: Option<&Case>, baseline: Option<&Case>) -> Cell {
    let Some(case) = case else { return Cell::Absent };
    match baseline.and_then(|baseline| case.compute_speedup(baseline, Phases::Compute)) {
        Some(speedup) => Cell::Value(speedup, format_ratio(speedup.value)),
        None if !case.is_success() => Cell::Failed(case.format_status()),
        None if case.compute_time_ms(Phases::Compute).is_none() => Cell::Text("no time".into()),
        None => Cell::Text("no baseline".into()),
    }
}

/// The speedup of each pair against its number of unknowns.
pub fn build_speedup_curve(marker: Marker, label: &str, pairs: &[Pair], phases: Phases) -> Curve {
    let points = pairs.iter().filter_map(|pair| Some((pair.system.unknowns as f64, pair.compute_speedup(phases)?)));
    let failures = pairs.iter().filter(|pair| pair.has_failure()).map(|pair| pair.system.unknowns as f64);
    Curve { failures: failures.collect(), ..Curve::new(marker, label, points.collect()) }
}

pub fn build_speedup_axis(baseline_label: &str) -> Axis {
    Axis::new(AxisScale::Ratio, &format!("speedup over {baseline_label}"))
}

pub fn draw_speedup_by_size(
    results: &SolverResults,
    title: String,
    subtitle: &str,
    curves: Vec<Curve>,
) -> Option<Drawing> {
    let subtitle = format!("{subtitle} A system is marked failed if either side failed. {ERROR_BAR_NOTE}");
    let x_axis = Axis::new(AxisScale::Log10, "unknowns");
    let y_axis = build_speedup_axis(results.get_label(results.baseline));
    Plot { title, subtitle, x_axis, y_axis, ..Plot::default() }.draw_points(curves)
}
