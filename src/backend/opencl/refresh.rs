//! The launches of `cl/refresh.cl`, which recompute the AMG hierarchy's values.

use bytemuck::{Pod, Zeroable};

use super::LaunchConfig;
use super::context::{KernelContext, Launch};
use super::multigrid::MultigridLevels;
use super::step_schedule::{StepLaunch, StepSchedule, bind_step_launches};
use crate::amg::{JACOBI_WEIGHT, LevelOperands, MatrixRows, MultigridPlan, get_min_relative_pivot};
use crate::backend::Operation;
use crate::error::Error;
use crate::runtime::opencl::queue::{Argument, arguments};

/// A product with fewer entries for each compute unit is bound by its longest sum, which several work-items then share.
const LATENCY_BOUND_ENTRIES: usize = 4096;
const MAX_LANE_COUNT: usize = 16;
/// The entries for each work-item of a larger product, and of a smoothing step.
const ITEM_ENTRIES: usize = 3;

/// The step kinds of `cl/refresh.cl`.
#[derive(Clone, Copy)]
enum RefreshKind {
    Multiply,
    ComputeWeights,
    SmoothInterpolation,
    SmoothResidual,
}

/// The fields of `RefreshStep` in `cl/refresh.cl`, after its schedule.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct RefreshOperands {
    kind: u32,
    target: MatrixRows,
    left: u32,
    right: u32,
    weights: u32,
}

/// The launches that recompute all levels from new values of the finest matrix.
pub fn bind_refresh(
    levels: &MultigridLevels,
    context: &mut KernelContext,
    multigrid: &MultigridPlan,
) -> Result<Vec<Launch>, Error> {
    let MultigridLevels { row_offsets, columns, values, vectors } = levels;
    // On a CPU, each work-group has a dense accumulator for one row.
    let width = if context.config.group_size == 1 { multigrid.max_product_columns } else { 0 };
    let accumulators = context.queue.allocate_zeroed(8 * width * context.config.count_cpu_groups())?;
    let arguments =
        arguments![row_offsets, columns, values, vectors, Argument::Double(JACOBI_WEIGHT), width, &accumulators];
    let launches = plan_launches(multigrid, &context.config);
    let mut launches = bind_step_launches(context, "run_refresh_steps", Operation::Refresh, &launches, &arguments)?;

    let (size, entries) = (multigrid.coarsest.count as usize, multigrid.get_entry_range(multigrid.coarsest));
    let scratch = Argument::Local(8 * (2 * entries.len() + size).max(1));
    let min_relative_pivot = Argument::Double(get_min_relative_pivot(context.precision.matrix_bytes));
    let arguments = arguments![size, entries.start, values, scratch, min_relative_pivot];
    let grid = context.config.get_single_group_grid();
    launches.push(context.queue.bind_kernel("invert_level", Operation::Refresh, grid, &arguments)?);
    Ok(launches)
}

/// A level is smoothed, which overwrites its matrices, beside the first product of the next one.
fn plan_launches(multigrid: &MultigridPlan, config: &LaunchConfig) -> Vec<StepLaunch<RefreshOperands>> {
    use RefreshKind::*;
    let count_entries = |matrix| multigrid.get_entry_range(matrix).len();
    let (mut launches, mut smoothing) = (Vec::new(), Vec::new());
    for (index, level) in multigrid.levels.iter().enumerate() {
        let LevelOperands { matrix, interpolation, restriction, product, coarse, weights } = *level;
        let create_step = |kind, target: MatrixRows, left: MatrixRows, right: MatrixRows| {
            let spare_lanes = LATENCY_BOUND_ENTRIES * config.compute_units / count_entries(target).max(1);
            let useful_lanes = count_entries(left) / (2 * left.count as usize).max(1);
            let lane_bits = spare_lanes.min(useful_lanes).clamp(1, MAX_LANE_COUNT.min(config.group_size)).ilog2();
            let batch_entries = match kind {
                Multiply if spare_lanes > 0 => config.group_size >> lane_bits,
                // Each work-item takes a row.
                ComputeWeights => count_entries(target),
                _ => ITEM_ENTRIES * config.group_size,
            };
            let mut schedule = StepSchedule::new(config, target.count as usize, count_entries(target), batch_entries);
            schedule.lane_bits = lane_bits;
            (schedule, RefreshOperands { kind: kind as u32, target, left: left.first, right: right.first, weights })
        };
        let first_steps = [
            create_step(Multiply, product, matrix, interpolation),
            create_step(ComputeWeights, matrix, matrix, matrix),
        ];
        launches.push([&first_steps[..], &smoothing].concat());
        launches.push(vec![create_step(Multiply, coarse, restriction, product)]);
        smoothing = vec![create_step(SmoothInterpolation, product, interpolation, interpolation)];
        smoothing.extend((index > 0).then(|| create_step(SmoothResidual, matrix, matrix, matrix)));
    }
    launches.push(smoothing);
    launches.retain(|steps| steps.iter().any(|(schedule, _)| schedule.group_count > 0));
    launches.into_iter().map(|steps| StepLaunch { steps, is_single_group: false }).collect()
}
