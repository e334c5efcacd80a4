//! Launches the kernels of `cl/relaxation.cl`.

use super::Ordering;
use super::kernels::Kernels;
use super::layout::Layout;
use super::ordering::compute_inverse_pivots;
use super::schedule::{POINTS_PER_ITEM, Pass, RUN_LANES, Schedule, Workers};
use crate::Error;
use crate::runtime::opencl::OpenClDevice;
use crate::runtime::opencl::queue::{Argument, Buffer, Launch, arguments};
use crate::workloads::executor::Executor;
use crate::workloads::opencl_executor::OpenClExecutor;

const SOURCE: &str = include_str!("../../../cl/relaxation.cl");
/// Enough to saturate the device, yet few enough that reading back the partial sums is cheap.
const RESIDUAL_GROUPS_PER_UNIT: usize = 32;

pub struct OpenClKernels {
    executor: OpenClExecutor,
    schedule: Schedule,
    length: usize,
    u: Buffer,
    rhs: Buffer,
    /// One partial sum per work-group of the residual pass.
    partial_sums: Buffer,
    residual_group_count: usize,
    sweep: Vec<Launch>,
    residual: Launch,
}

impl OpenClKernels {
    pub fn new(
        device: &'static OpenClDevice,
        work_group: Option<usize>,
        layout: Layout,
        factor: f64,
    ) -> Result<Self, Error> {
        let defines = format!("-DRUN_LANES={RUN_LANES} -DPOINTS_PER_ITEM={POINTS_PER_ITEM}");
        let mut executor = OpenClExecutor::new(device, work_group, SOURCE, &defines)?;
        let group = executor.group;
        let count_groups =
            |pass: &Pass| if group == 1 { pass.task_count() } else { (pass.task_count() * RUN_LANES).div_ceil(group) };
        let workers = match group {
            1 => Workers::Cores(executor.compute_units),
            size => Workers::Groups(size),
        };
        let (schedule, length, height) =
            (Schedule::new(&layout, workers), layout.storage_length(), layout.dimensions[1]);
        let residual_group_count =
            count_groups(&schedule.residual).min(RESIDUAL_GROUPS_PER_UNIT * executor.compute_units);
        let queue = &mut executor.queue;
        let (u, rhs) = (queue.allocate_zeroed(8 * length)?, queue.allocate_zeroed(8 * length)?);
        let partial_sums = queue.allocate_zeroed(8 * residual_group_count)?;
        let line_buffers = match layout.ordering {
            Ordering::Lines => {
                Some((queue.upload_slice(&compute_inverse_pivots(height))?, queue.allocate_zeroed(8 * length)?))
            }
            _ => None,
        };

        let mut sweep = Vec::new();
        for pass in &schedule.sweep {
            let runs = executor.queue.upload_slice(&pass.runs)?;
            let shared = arguments![&runs, &u, &rhs, Argument::Double(factor)];
            sweep.push(if let Some((pivots, forward)) = &line_buffers {
                let extra = arguments![layout.pitch, height, pivots, forward];
                executor.bind_kernel("relax_lines", pass.task_count(), &[shared, extra].concat())?
            } else {
                let task_offsets = executor.queue.upload_slice(&pass.task_offsets)?;
                let extra = arguments![&task_offsets, pass.task_count()];
                executor.bind_kernel("relax_points", count_groups(pass), &[&shared[..], &extra].concat())?
            });
        }
        let pass = &schedule.residual;
        let (runs, task_offsets) =
            (executor.queue.upload_slice(&pass.runs)?, executor.queue.upload_slice(&pass.task_offsets)?);
        let arguments = arguments![&runs, &u, &rhs, &task_offsets, &partial_sums, pass.task_count()];
        let residual = executor.bind_kernel("sum_squared_residual", residual_group_count, &arguments)?;
        Ok(Self { executor, schedule, length, u, rhs, partial_sums, residual_group_count, sweep, residual })
    }
}

impl Kernels for OpenClKernels {
    fn initialise_state(&mut self, rhs: &[f64]) -> Result<(), Error> {
        self.executor.queue.write_buffer(&self.rhs, rhs)?;
        self.executor.queue.write_buffer(&self.u, &vec![0.0f64; self.length])
    }

    fn run_sweeps(&mut self, sweep_count: usize) -> Result<(), Error> {
        self.executor.run_iterations(sweep_count, |queue, _| queue.enqueue_launches(&self.sweep))
    }

    fn compute_squared_residual(&mut self) -> Result<f64, Error> {
        self.executor.queue.enqueue_launch(&self.residual)?;
        Ok(self.executor.queue.download_values::<f64>(&self.partial_sums, self.residual_group_count)?.iter().sum())
    }

    fn download_solution(&mut self) -> Result<Vec<f64>, Error> {
        self.executor.queue.download_values(&self.u, self.length)
    }

    fn get_schedule(&self) -> &Schedule {
        &self.schedule
    }

    fn executor(&mut self) -> &mut dyn Executor {
        &mut self.executor
    }
}
