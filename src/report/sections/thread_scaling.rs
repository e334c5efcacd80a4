//! Thread scaling of the native back end, and the number of cores that each other device equals.

use itertools::Itertools;

use super::comparison::{build_legend, build_system_row};
use super::section::{ChartName, ERROR_BAR_NOTE, Section};
use crate::DeviceKind;
use crate::report::case::{Case, Phases, get_metric_name};
use crate::report::draw::{Axis, AxisScale, Cell, Curve, DotChart, Marker, PALETTE, Plot, sample_evenly};
use crate::report::solver_results::{SolverResults, select_median};
use crate::report::statistics::{EquivalentCores, Estimate, interpolate_cores};
use crate::report::text::format_significant;

/// One system's times at two or more ascending thread counts.
struct ThreadSweep {
    system_index: usize,
    times: Vec<(usize, Estimate)>,
}

pub fn build_section(results: &SolverResults) -> Section {
    let mut section = Section::new("Thread scaling and equivalent cores");
    let baseline_first = [results.baseline].into_iter().chain(results.iter_non_baseline());
    let (cpus, devices): (Vec<_>, Vec<_>) =
        baseline_first.partition(|&series| results.has_kind(series, DeviceKind::Native));
    let mut sweeps_by_cpu = cpus.into_iter().map(|cpu| (results.get_label(cpu), collect_sweeps(results, cpu)));
    let Some((cpu_label, sweeps)) = sweeps_by_cpu.find(|(_, sweeps)| !sweeps.is_empty()) else { return section };
    let (precond, metric) = (results.main_precond, get_metric_name(results.main_precond));

    let build_row = |sweep: &ThreadSweep| {
        let cells = devices.iter().map(|&series| build_core_cell(results, series, sweep));
        build_system_row(results, sweep.system_index, cells.collect())
    };
    let chart = DotChart {
        title: format!("Equivalent CPU cores in {metric}"),
        subtitle: format!(
            "Interpolated between the measured thread counts of {cpu_label}, with one core per thread. Hollow markers \
             and bracketed counts are linear extrapolations, not measurements. {ERROR_BAR_NOTE}"
        ),
        axis: Axis::new(AxisScale::Log2, "cores"),
        legend: build_legend(results, devices.iter().copied()),
    };
    section.add_chart(ChartName::Cores, chart.draw_rows(sweeps.iter().map(build_row).collect()));
    for &gpu in devices.iter().filter(|&&series| results.has_kind(series, DeviceKind::Gpu)) {
        section.findings.extend(sweeps.iter().rev().find_map(|sweep| describe_equivalent_cores(results, gpu, sweep)));
    }

    let mut curves = Vec::new();
    for (index, ThreadSweep { system_index, times }) in sample_evenly(sweeps, PALETTE.len()).into_iter().enumerate() {
        let points = times.iter().map(|&(thread_count, time)| (thread_count as f64, times[0].1 / time));
        curves.push(Curve::new(Marker::new(index), &results.systems[system_index].label, points.collect()));
    }
    let plot = Plot {
        title: format!("Thread scaling of {cpu_label}"),
        subtitle: format!("Speedup in {metric} with {precond}. {ERROR_BAR_NOTE}"),
        x_axis: Axis::new(AxisScale::Log2, "threads in use"),
        y_axis: Axis::new(AxisScale::Ratio, "speedup over the lowest thread count"),
        ..Plot::default()
    };
    section.add_chart(ChartName::Threads, plot.draw_lines(curves));
    section
}

fn collect_sweeps(results: &SolverResults, cpu: usize) -> Vec<ThreadSweep> {
    let build_sweep = |system_index| {
        let variant = &results.get_representative(cpu, system_index, results.main_precond)?.variant;
        let cases = results.iter_cases(cpu, system_index, results.main_precond).filter(|case| case.variant == *variant);
        let mut times = Vec::new();
        for (thread_count, repetitions) in cases.into_group_map_by(|case| case.get_thread_count()) {
            let median = select_median(repetitions.into_iter());
            times.extend(thread_count.zip(median.and_then(|case: &Case| case.compute_time_ms(Phases::Compute))));
        }
        times.sort_by_key(|&(thread_count, _)| thread_count);
        (times.len() > 1).then_some(ThreadSweep { system_index, times })
    };
    results.system_indices().filter_map(build_sweep).collect()
}

fn build_core_cell(results: &SolverResults, series: usize, sweep: &ThreadSweep) -> Cell {
    let Some(case) = results.get_representative(series, sweep.system_index, results.main_precond) else {
        return Cell::Absent;
    };
    let Some(time) = case.compute_time_ms(Phases::Compute) else { return Cell::Failed(case.format_status()) };
    let [cores, max, min] = [time.value, time.low, time.high].map(|time| interpolate_cores(&sweep.times, time));
    let range = Estimate::from_samples(cores.count, [min.count, max.count].into_iter());
    match cores.extrapolated_from {
        Some(measured_count) => {
            Cell::Extrapolated(range, format!("> {measured_count} (~{})", format_significant(cores.count)))
        }
        None => Cell::Value(range, format_significant(cores.count)),
    }
}

fn describe_equivalent_cores(results: &SolverResults, gpu: usize, sweep: &ThreadSweep) -> Option<String> {
    let time =
        results.get_representative(gpu, sweep.system_index, results.main_precond)?.compute_time_ms(Phases::Compute)?;
    let EquivalentCores { count, extrapolated_from } = interpolate_cores(&sweep.times, time.value);
    let count = format_significant(count);
    let cores = match extrapolated_from {
        None => format!("{count} cores"),
        Some(max) => {
            format!("more than the {max} cores measured (about {count} by linear extrapolation, not measured)")
        }
    };
    let (system, gpu) = (&results.systems[sweep.system_index].label, results.get_label(gpu));
    Some(format!("On {system}, the largest system of the thread sweep, {gpu} equals {cores}."))
}
