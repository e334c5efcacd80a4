//! The relaxation workload: time to solution and achieved bandwidth of each ordering.

use itertools::Itertools;

use super::common::{DeviceChart, finish_table, format_estimate, start_table};
use crate::report::draw::{Axis, AxisScale};
use crate::report::sections::section::{ChartName, Section};
use crate::report::text::{format_quantity, format_ratio, format_significant};
use crate::report::workload_results::{WorkloadCase, WorkloadResults, select_fastest};
use crate::workloads::relaxation::Ordering;

pub fn build_section(results: &WorkloadResults, mut cases: Vec<&WorkloadCase>) -> Section {
    let mut section = Section::new("Relaxation");
    let chart = DeviceChart {
        title: "Relaxation: time to a verified residual",
        subtitle: "The Poisson problem, with each ordering at its optimal relaxation factor.",
        axis: Axis::new(AxisScale::Log10, "ms"),
        quantity: |case| case.get_time_ms(),
    };
    section.add_chart(ChartName::Relaxation, chart.draw_cases(results, &cases));
    let chart = DeviceChart {
        title: "Relaxation: share of the measured bandwidth",
        subtitle: "The sweeps' minimum memory traffic over the run's time. A grid that fits in a cache can exceed 100%.",
        axis: Axis::new(AxisScale::Linear, "share of the device's triad bandwidth (%)"),
        quantity: |case| case.compute_bandwidth_percent(),
    };
    section.add_chart(ChartName::RelaxationBandwidth, chart.draw_cases(results, &cases));

    // The sorts are stable, so each problem's cases end up from the fastest to the slowest.
    let get_ms = |case: &WorkloadCase| case.get_time_ms().map_or(f64::INFINITY, |time| time.value);
    cases.sort_by(|a, b| get_ms(a).total_cmp(&get_ms(b)));
    cases.sort_by_key(|case| (case.record.unknowns, case.problem_key));
    let serial_cases = cases.iter().copied().filter(|case| case.record.method == Some(Ordering::Natural.to_string()));
    let serial_cases = select_fastest(serial_cases, |case| case.problem_key, |record| record.solve_ms);
    let compute_speedup =
        |case: &WorkloadCase| Some(serial_cases.get(&case.problem_key)?.get_time_ms()? / case.get_time_ms()?);
    for fastest in cases.iter().unique_by(|case| case.problem_key) {
        let Some(time) = fastest.get_time_ms() else { continue };
        let speedup =
            compute_speedup(fastest).map(|ratio| format!(", {} as fast as serial SOR", format_ratio(ratio.value)));
        section.findings.push(format!(
            "On {}, {} on {} is the fastest to reach {:e}: {} in {} ms{}.",
            fastest.format_problem(),
            fastest.format_method(),
            results.series[fastest.series_index].label,
            fastest.record.tol,
            format_quantity(fastest.record.iterations, "sweep"),
            format_significant(time.value),
            speedup.unwrap_or_default(),
        ));
    }
    let table = start_table(results, &cases, "sweeps")
        .with_number("ms", |case| format_estimate(case.get_time_ms()))
        .with_number("speedup over sor", |case| format_estimate(compute_speedup(case)));
    section.table = Some(finish_table(table));
    section
}
