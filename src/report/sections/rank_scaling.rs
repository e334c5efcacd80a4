//! Strong and weak scaling over MPI ranks, and a model that extrapolates them.

use std::collections::HashSet;
use std::{iter, ptr};

use itertools::Itertools;

use super::section::{ChartName, ERROR_BAR_NOTE, Section};
use crate::Operation;
use crate::measure::Record;
use crate::report::case::{Case, Phases, get_metric_name};
use crate::report::draw::{Axis, AxisScale, Curve, Drawing, Marker, PALETTE, Plot, sample_evenly};
use crate::report::solver_results::{SolverResults, select_median};
use crate::report::statistics::Estimate;
use crate::report::text::{format_count, format_ratio, format_significant};

/// Weak scaling compares runs whose unknowns per rank differ by less than this factor.
const MAX_LOAD_RATIO: f64 = 1.35;
/// The model's network.
const LATENCY_US: f64 = 2.0;
const NETWORK_GBS: f64 = 10.0;
/// The faces and the neighbours of an interior rank's region.
const FACE_COUNT: f64 = 6.0;
const NEIGHBOUR_COUNT: f64 = 14.0;
/// What Bogachev, Bogatyi and Lapin (2013) measured with this preconditioner.
const STUDY_CORE_COUNT: usize = 4096;
const STUDY_SPEEDUP: f64 = 1328.0;

/// The hardware and settings of one rank. It omits the host's core count, since a launcher binds ranks to a few cores.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
struct RankConfig<'a> {
    processor: &'a str,
    device: &'a str,
    thread_count: Option<usize>,
    settings: &'a str,
}

impl<'a> RankConfig<'a> {
    fn from_record(Record { processor, device, threads, chosen, .. }: &'a Record) -> Self {
        Self { processor, device, thread_count: *threads, settings: chosen }
    }
}

#[derive(Clone, Copy)]
struct ScalingPoint<'a> {
    record: &'a Record,
    case: &'a Case<'a>,
}

/// One system with one [`RankConfig`].
struct ScalingSeries<'a> {
    label: String,
    config: RankConfig<'a>,
    /// At least one, by ascending rank count.
    points: Vec<ScalingPoint<'a>>,
}

impl<'a> ScalingSeries<'a> {
    fn get_last_point(&self) -> ScalingPoint<'a> {
        self.points[self.points.len() - 1]
    }

    fn build_curve(&self, marker_index: usize, get_y: impl Fn(&Case) -> Option<Estimate>) -> Curve {
        let points = self.points.iter().filter_map(|point| Some((point.record.ranks as f64, get_y(point.case)?)));
        Curve::new(Marker::new(marker_index), &self.label, points.collect())
    }
}

pub fn build_section(results: &SolverResults) -> Section {
    let mut section = Section::new("Scaling over MPI ranks");
    let all_series = collect_scaling_series(results);
    let distributed = all_series.iter().filter(|series| series.get_last_point().record.ranks > 1).collect_vec();
    let Some(&largest) = distributed.last() else { return section };
    section.findings.extend(distributed.iter().rev().find_map(|series| describe_strong_scaling(series)));
    section.findings.extend(distributed.iter().rev().find_map(|series| compare_with_threads(series, &all_series)));

    let draw_plot = |title: &str, subtitle: &str, y_axis, curves| {
        let x_axis = Axis::new(AxisScale::Log2, "ranks");
        Plot { title: title.into(), subtitle: subtitle.into(), x_axis, y_axis, ..Plot::default() }.draw_lines(curves)
    };
    let sampled = sample_evenly(distributed, PALETTE.len());
    let mut curves = Vec::new();
    for series in sampled.iter().filter(|series| series.points.len() > 1) {
        curves.push(
            series.build_curve(curves.len(), |case| case.compute_speedup(series.points[0].case, Phases::Compute)),
        );
    }
    let rank_counts = sampled.iter().flat_map(|series| &series.points).map(|point| point.record.ranks as f64);
    if let Some((min, max)) = rank_counts.minmax().into_option().filter(|(min, max)| min < max) {
        curves.push(Curve::new(Marker::new(curves.len()), "ideal", vec![(min, 1.0.into()), (max, (max / min).into())]));
    }
    let (precond, metric) = (results.main_precond, get_metric_name(results.main_precond));
    let subtitle = format!("Speedup in {metric} with {precond}, at a fixed system size. {ERROR_BAR_NOTE}");
    let y_axis = Axis::new(AxisScale::Ratio, "speedup over the lowest rank count");
    section.add_chart(ChartName::StrongScaling, draw_plot("Strong scaling", &subtitle, y_axis, curves));

    let subtitle = "Time per iteration and local unknown, on systems that grow with the rank count.";
    let (y_axis, curves) = (Axis::new(AxisScale::Ratio, "efficiency"), build_weak_scaling_curves(&all_series));
    section.add_chart(ChartName::WeakScaling, draw_plot("Weak scaling", subtitle, y_axis, curves));

    let get_percent = |case: &Case| Some((100.0 * get_communication_fraction(case)?).into());
    let curves = sampled.iter().enumerate().map(|(index, series)| series.build_curve(index, get_percent)).collect();
    let subtitle =
        "On rank 0: halo exchanges and reductions that computation does not overlap, and waits for slower ranks.";
    let y_axis = Axis::new(AxisScale::Linear, "% of an iteration");
    section.add_chart(ChartName::Communication, draw_plot("Communication time", subtitle, y_axis, curves));

    let (model, note) = draw_scaling_model(largest).unzip();
    section.add_chart(ChartName::ScalingModel, model);
    section.notes.extend(note);
    section
}

/// By ascending system size.
fn collect_scaling_series<'a>(results: &'a SolverResults) -> Vec<ScalingSeries<'a>> {
    let cases = results.cases.iter().filter(|case| case.is_comparable_to(results.main_precond) && case.is_success());
    let keyed_cases =
        cases.filter_map(|case| Some(((case.system_index, RankConfig::from_record(case.as_record()?)), case)));
    let mut all_series = Vec::new();
    for ((system, config), cases) in keyed_cases.into_group_map().into_iter().sorted_by_key(|(key, _)| *key) {
        let by_rank_count = cases.into_iter().into_group_map_by(|case| case.as_record().map(|record| record.ranks));
        let medians = by_rank_count.into_values().filter_map(|repetitions| select_median(repetitions.into_iter()));
        let points = medians.filter_map(|case| Some(ScalingPoint { record: case.as_record()?, case }));
        let label = format!("{} on {} {}", results.systems[system].label, config.device, config.settings).trim().into();
        all_series.push(ScalingSeries {
            label,
            config,
            points: points.sorted_by_key(|point| point.record.ranks).collect(),
        });
    }
    all_series
}

/// At most one curve per series, starting at its first run that no earlier curve contains.
fn build_weak_scaling_curves(all_series: &[ScalingSeries]) -> Vec<Curve> {
    let records = all_series.iter().flat_map(|series| &series.points).map(|point| point.record);
    let distributed = records.filter(|record| record.ranks > 1).sorted_by_key(|record| record.ranks).collect_vec();
    let (mut curves, mut plotted) = (Vec::new(), HashSet::new());
    for series in all_series {
        let starts = series.points.iter().filter(|point| !plotted.contains(&ptr::from_ref(point.record)));
        let mut sequences = starts.map(|start| collect_weak_scaling_runs(start.record, &distributed));
        let Some(runs) = sequences.find(|runs| runs.len() > 1) else { continue };
        let get_cost = |record: &Record| Some(record.iteration_ms? / compute_unknowns_per_rank(record));
        let points =
            runs.iter().filter_map(|run| Some((run.ranks as f64, (get_cost(runs[0])? / get_cost(run)?).into())));
        curves.push((format!("from {}", series.label), points.collect()));
        plotted.extend(runs.into_iter().map(ptr::from_ref));
    }
    let sampled = sample_evenly(curves, PALETTE.len()).into_iter().enumerate();
    sampled.map(|(index, (label, points))| Curve::new(Marker::new(index), label, points)).collect()
}

fn compute_unknowns_per_rank(record: &Record) -> f64 {
    record.unknowns as f64 / record.ranks as f64
}

/// `first`, and for each higher rank count one of `candidates` with about as many unknowns per rank.
fn collect_weak_scaling_runs<'a>(first: &'a Record, candidates: &[&'a Record]) -> Vec<&'a Record> {
    let is_comparable = |record: &&Record| {
        record.ranks > first.ranks
            && RankConfig::from_record(record) == RankConfig::from_record(first)
            && (record.tol, record.block_size) == (first.tol, first.block_size)
            && (compute_unknowns_per_rank(record) / compute_unknowns_per_rank(first)).ln().abs() < MAX_LOAD_RATIO.ln()
    };
    iter::once(first).chain(candidates.iter().copied().filter(is_comparable).unique_by(|record| record.ranks)).collect()
}

fn get_communication_fraction(case: &Case) -> Option<f64> {
    let profile = case.as_measured()?.profile.as_ref()?;
    let line = profile.operations.iter().find(|line| line.operation == Operation::Communication.to_string())?;
    Some(line.time_ms / profile.iteration.time_ms).filter(|&fraction| fraction > 0.0 && fraction < 1.0)
}

fn describe_strong_scaling(series: &ScalingSeries) -> Option<String> {
    let (first, last) = (series.points[0], series.get_last_point());
    let (min_ranks, max_ranks) = (first.record.ranks, last.record.ranks);
    let speedup =
        format_ratio(last.case.compute_speedup(first.case, Phases::Compute).filter(|_| min_ranks < max_ranks)?.value);
    let mut finding = format!("For {}, {max_ranks} ranks are {speedup} as fast as {min_ranks}", series.label);
    if let Some(fraction) = get_communication_fraction(last.case) {
        finding += &format!("; communication takes {:.0}% of an iteration", 100.0 * fraction);
    }
    Some(finding + ".")
}

/// Compares the highest rank count with one process that has the same total thread count.
fn compare_with_threads(series: &ScalingSeries, all_series: &[ScalingSeries]) -> Option<String> {
    let ScalingPoint { record: Record { ranks, .. }, case } = series.get_last_point();
    let thread_count = ranks * series.config.thread_count?;
    let config = RankConfig { thread_count: Some(thread_count), ..series.config };
    let mut candidates = all_series.iter().filter(|other| other.config == config).map(|other| other.points[0]);
    let threaded = candidates.find(|point| point.record.ranks == 1 && point.case.system_index == case.system_index)?;
    let (label, ratio) = (&series.label, format_ratio(threaded.case.compute_speedup(case, Phases::Compute)?.value));
    Some(format!("For {label}, {ranks} ranks take {ratio} the time of one process with {thread_count} threads."))
}

/// Extrapolates the time per iteration from the halo and compute time of the highest rank count. Returns the chart and
/// a note with the assumptions.
fn draw_scaling_model(series: &ScalingSeries) -> Option<(Drawing, String)> {
    let ScalingPoint { record, case } = series.get_last_point();
    let thread_count = record.threads.filter(|_| record.work_group.is_none())?;
    let (rank_count, measured_cores) = (record.ranks, record.ranks * thread_count);
    let neighbour_count = record.neighbours.filter(|&count| count > 0)? as f64;
    let compute_us = 1e3 * record.iteration_ms? * (1.0 - get_communication_fraction(case)?);
    let interior_halo_bytes = record.halo_bytes? as f64 * (FACE_COUNT / neighbour_count).max(1.0);
    let predict_speedup = |core_count: usize| {
        let (growth, ranks) = (core_count as f64 / measured_cores as f64, core_count as f64 / thread_count as f64);
        let messages_per_application = 2.0 * NEIGHBOUR_COUNT.min(ranks - 1.0) + ranks.log2();
        let latency_us = LATENCY_US * messages_per_application * record.krylov.applications_per_iteration() as f64;
        let halo_us = interior_halo_bytes * growth.powf(-2.0 / 3.0) / (1e3 * NETWORK_GBS);
        compute_us * measured_cores as f64 / (compute_us / growth + latency_us + halo_us)
    };
    let core_counts = (0..=STUDY_CORE_COUNT.ilog2()).map(|power| 1 << power).filter(|&count| count >= measured_cores);
    let modelled = core_counts.map(|count| (count as f64, predict_speedup(count).into()));
    let first = series.points[0].record;
    let measured = series.points.iter().filter(|_| first.ranks * thread_count == 1).filter_map(|point| {
        Some((point.record.ranks as f64, (first.iteration_ms? / point.record.iteration_ms?).into()))
    });
    let network = format!("{LATENCY_US} µs per message and {NETWORK_GBS} GB/s per rank");
    let plot = Plot {
        title: "Scaling model (not measured)".into(),
        subtitle: format!("Extrapolated from {rank_count} ranks, with {network}."),
        x_axis: Axis::new(AxisScale::Log2, "cores"),
        y_axis: Axis::new(AxisScale::Log10, "modelled speedup in time per iteration over one core"),
        ..Plot::default()
    };
    let study = vec![(STUDY_CORE_COUNT as f64, STUDY_SPEEDUP.into())];
    let drawing = plot.draw_lines(vec![
        Curve::new(Marker::new(2), "measured", measured.collect()),
        Curve::new(Marker::new_hollow(0), format!("model of {}", series.label), modelled.collect()),
        Curve::new(Marker::new(1), "the 2013 study, measured on its own field", study),
    ])?;
    let note = format!(
        "A model, not a measurement: an iteration of {} would be {}× as fast on {} cores as on one, where the 2013 study \
         measured {STUDY_SPEEDUP}× on its own field. The model starts from {rank_count} ranks with a halo of {} bytes, and \
         assumes {network}. It ignores the extra iterations that more subdomains cause.",
        series.label,
        format_significant(predict_speedup(STUDY_CORE_COUNT)),
        format_count(STUDY_CORE_COUNT),
        format_count(record.halo_bytes? as usize),
    );
    Some((drawing, note))
}
