//! A serial reference implementation on the unpacked double-precision matrices, which verifies every job.

use super::calendar::ModelTime;
use super::source_terms::SourceTerms;
use super::{Ocean, Tracers};
use crate::BlockMatrix;

/// The tracers after `step_count` steps from the initial state.
pub fn run_steps(ocean: &Ocean, sources: &SourceTerms, step_count: usize) -> Vec<Tracers> {
    let mut y = sources.build_initial_tracers();
    for time in (0..step_count).map(|step| ModelTime::new(step, ocean.month_count())) {
        let mut sum = vec![[0.0; 2]; y.len()];
        for column in 0..sources.column_count() {
            let cells = sources.cell_range(column);
            sources.evaluate_column(column, &time, &y[cells.clone()], &mut sum[cells]);
        }
        add_product(&ocean.explicit, &time, &y, &mut sum);
        y.fill([0.0; 2]);
        add_product(&ocean.implicit, &time, &sum, &mut y);
    }
    y
}

pub fn add_product(months: &[BlockMatrix], time: &ModelTime, x: &[Tracers], sums: &mut [Tracers]) {
    let (pattern, [earlier, later]) = (months[0].pattern(), time.months.map(|month| months[month].values()));
    for (row, sum) in sums.iter_mut().enumerate() {
        for (position, &column) in pattern.row_range(row).zip(pattern.row_columns(row)) {
            let value = (1.0 - time.weight) * earlier[position] + time.weight * later[position];
            *sum = [sum[0] + value * x[column as usize][0], sum[1] + value * x[column as usize][1]];
        }
    }
}

/// The larger of the two tracers' relative errors in the 2-norm.
pub fn compute_relative_error(actual: &[Tracers], expected: &[Tracers]) -> f64 {
    let compute_tracer_error = |tracer: usize| {
        let squared_error: f64 = actual.iter().zip(expected).map(|(a, b)| (a[tracer] - b[tracer]).powi(2)).sum();
        let squared_norm: f64 = expected.iter().map(|cell| cell[tracer].powi(2)).sum();
        (squared_error / squared_norm.max(f64::MIN_POSITIVE)).sqrt()
    };
    compute_tracer_error(0).max(compute_tracer_error(1))
}
