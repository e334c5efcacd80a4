//! Draws a plane of the flow of each lattice Boltzmann problem.

use std::cmp::Reverse;

use itertools::Itertools;

use crate::Status;
use crate::report::draw::{Drawing, HeatMap, draw_heat_maps};
use crate::report::text::format_quantity;
use crate::report::workload_results::WorkloadCase;
use crate::workloads::FlowSlice;

const MAX_SLICE_COUNT: usize = 4;

/// Steady flows come first, then those that have taken the most steps.
pub fn draw_flow_slices(cases: &[&WorkloadCase]) -> Option<Drawing> {
    let with_slices = cases.iter().filter_map(|case| Some((case, case.flow_slice?)));
    let by_progress = with_slices
        .sorted_by_key(|(case, _)| Reverse((case.record.status == Status::Converged, case.record.iterations)));
    let maps =
        by_progress.unique_by(|(case, _)| case.problem_key).take(MAX_SLICE_COUNT).map(|(case, FlowSlice(rows))| {
            let parse_row = |row: &String| row.chars().map(|digit| digit.to_digit(FlowSlice::LEVEL_COUNT)).collect();
            HeatMap {
                captions: [case.format_problem(), format!("after {}", format_quantity(case.record.iterations, "step"))],
                rows: rows.iter().map(parse_row).collect(),
            }
        });
    let subtitle = "The middle plane in y, with x to the right and z upwards. Colours run from rest to each plane's highest speed; solid is grey.";
    draw_heat_maps("lbm: speed of the flow", subtitle, FlowSlice::LEVEL_COUNT, &maps.collect_vec())
}
