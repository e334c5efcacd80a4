//! Deals the rows of the multigrid's steps to work-groups, as `cl/step_schedule.cl` reads them.

use bytemuck::{Pod, Zeroable};

use super::LaunchConfig;
use super::context::{KernelContext, Launch};
use crate::backend::Operation;
use crate::error::Error;
use crate::runtime::opencl::queue::{Argument, Grid, arguments};

/// The struct of this name in `cl/step_schedule.cl`.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct StepSchedule {
    first_group: u32,
    pub group_count: u32,
    group_rows: u32,
    pub batch_rows: u32,
    pub lane_bits: u32,
}

impl StepSchedule {
    /// A wide work-group takes one batch of rows that hold about `batch_entries` of the `entry_count`.
    pub fn new(config: &LaunchConfig, row_count: usize, entry_count: usize, batch_entries: usize) -> Self {
        // Slightly fewer, so that few batches need a second pass.
        let batch_rows = (batch_entries * 7 / 8 * row_count / entry_count.max(1)).clamp(1, config.group_size);
        let group_rows =
            if config.group_size == 1 { row_count.div_ceil(config.count_cpu_groups()).max(1) } else { batch_rows };
        let [group_count, group_rows, batch_rows] =
            [row_count.div_ceil(group_rows), group_rows, batch_rows].map(|count| count as u32);
        Self { first_group: 0, group_count, group_rows, batch_rows, lane_bits: 0 }
    }
}

/// The steps of one launch, each with the fields that follow its schedule in the kernel's struct.
pub struct StepLaunch<Operands> {
    pub steps: Vec<(StepSchedule, Operands)>,
    /// Whether one work-group runs all steps in turn. Otherwise each step has work-groups of its own.
    pub is_single_group: bool,
}

/// `arguments` follow the kernel's range and array of steps. Each launch must have some rows.
pub fn bind_step_launches<Operands: Pod>(
    context: &mut KernelContext,
    kernel: &'static str,
    operation: Operation,
    launches: &[StepLaunch<Operands>],
    arguments: &[Argument],
) -> Result<Vec<Launch>, Error> {
    let (mut step_bytes, mut group_counts) = (Vec::<u8>::new(), Vec::new());
    for launch in launches {
        let mut end_group = 0;
        for &(schedule, operands) in &launch.steps {
            let schedule = match launch.is_single_group {
                true => {
                    StepSchedule { group_count: 1, group_rows: schedule.group_rows * schedule.group_count, ..schedule }
                }
                false => StepSchedule { first_group: end_group, ..schedule },
            };
            end_group = schedule.first_group + schedule.group_count;
            step_bytes.extend([bytemuck::bytes_of(&schedule), bytemuck::bytes_of(&operands)].concat());
        }
        group_counts.push(end_group as usize);
    }
    let (steps, mut end_step) = (context.queue.upload_slice(&step_bytes)?, 0);
    let bind_launch = |(launch, group_count): (&StepLaunch<Operands>, usize)| {
        end_step += launch.steps.len();
        let arguments = [&arguments![end_step - launch.steps.len(), end_step, &steps][..], arguments].concat();
        context.queue.bind_kernel(
            kernel,
            operation,
            Grid { group_count, group_size: context.config.group_size },
            &arguments,
        )
    };
    launches.iter().zip(group_counts).map(bind_launch).collect()
}
