//! The AMG hierarchy on the device, and the launches of `cl/multigrid.cl`.

use bytemuck::{Pod, Zeroable};

use super::LaunchConfig;
use super::context::{CYCLE_ITEM_ENTRIES, KernelContext, Launch};
use super::step_schedule::{StepLaunch, StepSchedule, bind_step_launches};
use crate::amg::{CycleStep, MultigridPlan};
use crate::backend::Operation;
use crate::error::Error;
use crate::runtime::opencl::queue::{Buffer, arguments};

/// A step with more entries for each compute unit takes longer than a launch of its own costs.
const CHAINED_ENTRIES_PER_UNIT: usize = 6144;
/// Up to this many entries, one work-group finishes a step in less than a launch's overhead.
const SINGLE_GROUP_ENTRIES: usize = 4096;
const SINGLE_CORE_ENTRIES: usize = 32_768;
const MAX_LANE_COUNT: usize = 8;

/// The fields of `CycleStep` in `cl/multigrid.cl`, after its schedule.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct CycleOperands {
    step: CycleStep,
    awaited_vectors: u32,
}

pub struct MultigridLevels {
    pub row_offsets: Buffer,
    pub columns: Buffer,
    pub values: Buffer,
    pub vectors: Buffer,
}

impl MultigridLevels {
    pub fn new(context: &mut KernelContext, multigrid: &MultigridPlan) -> Result<Self, Error> {
        let KernelContext { queue, precision, .. } = context;
        let values = queue.allocate_zeroed(multigrid.entry_count() * precision.matrix_bytes)?;
        let (first_entry, transfer_values) =
            (multigrid.get_entry_range(multigrid.finest).end, &multigrid.transfer_values);
        let transfers = values.offset_by(first_entry * precision.matrix_bytes);
        match precision.matrix_bytes {
            4 => queue.write_buffer(transfers, transfer_values)?,
            _ => queue.write_generated(transfers, transfer_values.len(), |range, chunk: &mut [f64]| {
                chunk.iter_mut().zip(&transfer_values[range]).for_each(|(value, &weight)| *value = weight.into());
            })?,
        }
        Ok(Self {
            row_offsets: queue.upload_slice(&multigrid.row_offsets)?,
            columns: match &multigrid.device_columns {
                Some(columns) => queue.adopt_buffer(columns),
                None => queue.upload_slice(&multigrid.column_indices)?,
            },
            vectors: queue.allocate_zeroed(8 * multigrid.vector_storage_length)?,
            values,
        })
    }

    /// The launches of one cycle.
    pub fn bind_cycle(&self, context: &mut KernelContext, multigrid: &MultigridPlan) -> Result<Vec<Launch>, Error> {
        let Self { row_offsets, columns, values, vectors } = self;
        let counters = context.queue.allocate_zeroed(4 * multigrid.cycle_steps.len())?;
        let (launches, arguments) =
            (plan_launches(multigrid, &context.config), arguments![row_offsets, columns, values, vectors, &counters]);
        bind_step_launches(context, "run_cycle_steps", Operation::Pressure, &launches, &arguments)
    }
}

/// Consecutive small steps share a launch.
fn plan_launches(multigrid: &MultigridPlan, config: &LaunchConfig) -> Vec<StepLaunch<CycleOperands>> {
    let count_entries = |step: &CycleStep| multigrid.get_entry_range(step.matrix).len();
    let is_chained = |step: &CycleStep| {
        config.chains_steps && count_entries(step) <= CHAINED_ENTRIES_PER_UNIT * config.compute_units
    };
    let schedule_step = |step: &CycleStep| {
        // A batch that overflows takes a second pass, for which all later steps of a chain would wait.
        let batch_entries = CYCLE_ITEM_ENTRIES * config.group_size / if is_chained(step) { 2 } else { 1 };
        let mut schedule = StepSchedule::new(config, step.matrix.count as usize, count_entries(step), batch_entries);
        schedule.lane_bits = (config.group_size / schedule.batch_rows as usize).min(MAX_LANE_COUNT).ilog2();
        schedule
    };
    let is_small = |step: &CycleStep| match (config.chains_steps, config.group_size) {
        (true, _) => is_chained(step),
        (false, 1) => count_entries(step).max(step.matrix.count as usize) <= SINGLE_CORE_ENTRIES,
        (false, _) => count_entries(step).max(step.matrix.count as usize) <= SINGLE_GROUP_ENTRIES,
    };
    let plan_launch = |steps: &[CycleStep]| {
        let describe_step = |(index, step): (usize, &CycleStep)| {
            let weighted_vectors = (1..=step.weighted_vector_count).map(|k| step.weights + k * step.matrix.count);
            let is_awaited = |vector| steps[..index].iter().any(|earlier| earlier.output == vector);
            let vectors = [step.input].into_iter().chain(weighted_vectors).enumerate();
            let awaited_vectors = vectors.map(|(bit, vector)| u32::from(is_awaited(vector)) << bit).sum();
            (schedule_step(step), CycleOperands { step: *step, awaited_vectors })
        };
        let is_single_group = !config.chains_steps && is_small(&steps[0]);
        StepLaunch { steps: steps.iter().enumerate().map(describe_step).collect(), is_single_group }
    };
    let steps: Vec<CycleStep> = multigrid.cycle_steps.iter().copied().filter(|step| step.matrix.count > 0).collect();
    steps.chunk_by(|step, next| is_small(step) && is_small(next)).map(plan_launch).collect()
}
