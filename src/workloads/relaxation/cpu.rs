//! The CPU kernels of the relaxation workload.

use super::Ordering;
use super::kernels::Kernels;
use super::layout::{Layout, PointRun};
use super::ordering::compute_inverse_pivots;
use super::schedule::{Schedule, Workers};
use crate::Error;
use crate::runtime::cpu::memory::Array;
use crate::workloads::cpu_executor::{CpuExecutor, Task};
use crate::workloads::executor::Executor;

pub struct CpuKernels {
    cores: CpuExecutor,
    schedule: Schedule,
    grid: Grid,
    /// One partial sum per task of the residual pass.
    partial_sums: Array<f64>,
}

/// The unsafe methods require that no other thread writes `run` or its neighbours, or reads a run being relaxed.
struct Grid {
    layout: Layout,
    factor: f64,
    u: Array<f64>,
    rhs: Array<f64>,
    inverse_pivots: Vec<f64>,
    /// Each thread's forward substitution results, preceded by a row of zeros.
    forward: Vec<Array<f64>>,
    /// The row stride of `forward`.
    max_line_count: usize,
}

impl CpuKernels {
    pub fn new(thread_count: usize, layout: Layout, factor: f64) -> Result<Self, Error> {
        let (schedule, height) = (Schedule::new(&layout, Workers::Cores(thread_count)), layout.dimensions[1]);
        let max_line_count =
            if layout.ordering == Ordering::Lines { schedule.sweep[0].runs[0].count as usize } else { 0 };
        let (cores, (grid, partial_sums)) = CpuExecutor::with_arrays(thread_count, |allocator| {
            let (u, rhs) = (
                allocator.allocate_zeroed(layout.storage_length())?,
                allocator.allocate_zeroed(layout.storage_length())?,
            );
            let forward = (0..thread_count)
                .map(|_| allocator.allocate_zeroed((height + 2) * max_line_count))
                .collect::<Result<_, _>>()?;
            let grid = Grid {
                layout,
                factor,
                u,
                rhs,
                inverse_pivots: compute_inverse_pivots(height),
                forward,
                max_line_count,
            };
            Ok((grid, allocator.allocate_zeroed(schedule.residual.task_count())?))
        })?;
        Ok(Self { cores, schedule, grid, partial_sums })
    }
}

#[allow(unsafe_op_in_unsafe_fn)]
impl Grid {
    #[inline(always)]
    unsafe fn get_slice(array: &Array<f64>, first: usize, count: usize) -> &[f64] {
        &array.get(first..first + count)[..count]
    }

    #[inline(always)]
    #[allow(clippy::mut_from_ref)]
    unsafe fn get_slice_mut(array: &Array<f64>, first: usize, count: usize) -> &mut [f64] {
        &mut array.get_mut(first..first + count)[..count]
    }

    /// `b`, and the neighbours in each direction.
    #[inline(always)]
    unsafe fn get_stencil_inputs(&self, run: &PointRun) -> [&[f64]; 5] {
        let ([a, b, c, d], count) = (run.neighbours, run.count as usize);
        [
            Self::get_slice(&self.rhs, run.first as usize, count),
            Self::get_slice(&self.u, a as usize, count),
            Self::get_slice(&self.u, b as usize, count),
            Self::get_slice(&self.u, c as usize, count),
            Self::get_slice(&self.u, d as usize, count),
        ]
    }

    /// `u += factor ((b + neighbours) / 4 - u)`
    #[inline(always)]
    unsafe fn relax_points(&self, run: &PointRun) {
        let (values, [rhs, a, b, c, d]) =
            (Self::get_slice_mut(&self.u, run.first as usize, run.count as usize), self.get_stencil_inputs(run));
        let (retained, weight) = (1.0 - self.factor, self.factor / 4.0);
        for k in 0..run.count as usize {
            values[k] = retained * values[k] + weight * (rhs[k] + (a[k] + b[k]) + (c[k] + d[k]));
        }
    }

    /// The same update in lexicographic order. The previous point is added last, to shorten the dependency chain.
    #[inline(always)]
    unsafe fn relax_sequentially(&self, run: &PointRun) {
        let (first, count) = (run.first as usize, run.count as usize);
        let (row, rhs) = (Self::get_slice_mut(&self.u, first, count + 1), Self::get_slice(&self.rhs, first, count));
        let below = Self::get_slice(&self.u, run.neighbours[2] as usize, count);
        let above = Self::get_slice(&self.u, run.neighbours[3] as usize, count);
        let (retained, weight, mut previous) = (1.0 - self.factor, self.factor / 4.0, 0.0);
        for k in 0..count {
            previous = retained * row[k] + weight * (rhs[k] + row[k + 1] + below[k] + above[k]) + weight * previous;
            row[k] = previous;
        }
    }

    /// The Thomas algorithm, vectorised over all lines that start in `run`.
    #[inline(always)]
    unsafe fn relax_lines(&self, run: &PointRun, thread: usize) {
        let (count, pitch, factor) = (run.count as usize, self.layout.pitch, self.factor);
        let (first, forward) = (run.first as usize, &self.forward[thread]);
        for (y, &pivot) in self.inverse_pivots.iter().enumerate() {
            let rhs = Self::get_slice(&self.rhs, first + y * pitch, count);
            let left = Self::get_slice(&self.u, run.neighbours[0] as usize + y * pitch, count);
            let right = Self::get_slice(&self.u, run.neighbours[1] as usize + y * pitch, count);
            let previous = Self::get_slice(forward, y * self.max_line_count, count);
            let current = Self::get_slice_mut(forward, (y + 1) * self.max_line_count, count);
            for k in 0..count {
                current[k] = pivot * (rhs[k] + left[k] + right[k] + previous[k]);
            }
        }
        let solved = Self::get_slice_mut(forward, (self.inverse_pivots.len() + 1) * self.max_line_count, count);
        solved.fill(0.0);
        for (y, &pivot) in self.inverse_pivots.iter().enumerate().rev() {
            let values = Self::get_slice_mut(&self.u, first + y * pitch, count);
            let current = Self::get_slice(forward, (y + 1) * self.max_line_count, count);
            for k in 0..count {
                solved[k] = current[k] + pivot * solved[k];
                values[k] += factor * (solved[k] - values[k]);
            }
        }
    }

    #[inline(always)]
    unsafe fn compute_squared_residual(&self, run: &PointRun) -> f64 {
        let (values, [rhs, a, b, c, d]) =
            (Self::get_slice(&self.u, run.first as usize, run.count as usize), self.get_stencil_inputs(run));
        let mut sum = 0.0;
        for k in 0..run.count as usize {
            let residual = rhs[k] - 4.0 * values[k] + a[k] + b[k] + c[k] + d[k];
            sum += residual * residual;
        }
        sum
    }
}

impl Kernels for CpuKernels {
    fn initialise_state(&mut self, rhs: &[f64]) -> Result<(), Error> {
        self.grid.rhs.as_mut_slice().copy_from_slice(rhs);
        self.grid.u.as_mut_slice().fill(0.0);
        Ok(())
    }

    fn run_sweeps(&mut self, sweep_count: usize) -> Result<(), Error> {
        let grid = &self.grid;
        for pass in (0..sweep_count).flat_map(|_| &self.schedule.sweep) {
            self.cores.run_kernel(
                pass.task_count(),
                #[inline(always)]
                |Task { index, thread, .. }| {
                    for run in pass.get_task_runs(index) {
                        // SAFETY: no task of a pass writes what another reads or writes.
                        unsafe {
                            match grid.layout.ordering {
                                Ordering::Natural => grid.relax_sequentially(run),
                                Ordering::RedBlack | Ordering::Diagonal => grid.relax_points(run),
                                Ordering::Lines => grid.relax_lines(run, thread),
                            }
                        }
                    }
                },
            );
        }
        Ok(())
    }

    fn compute_squared_residual(&mut self) -> Result<f64, Error> {
        let (grid, pass, partial_sums) = (&self.grid, &self.schedule.residual, &self.partial_sums);
        // SAFETY: nothing writes the grid, and each task writes only its own partial sum.
        self.cores.run_kernel(pass.task_count(), |Task { index, .. }| unsafe {
            partial_sums.get_mut(index..index + 1)[0] =
                pass.get_task_runs(index).iter().map(|run| grid.compute_squared_residual(run)).sum();
        });
        Ok(self.partial_sums.as_mut_slice().iter().sum())
    }

    fn download_solution(&mut self) -> Result<Vec<f64>, Error> {
        Ok(self.grid.u.as_mut_slice().to_vec())
    }

    fn get_schedule(&self) -> &Schedule {
        &self.schedule
    }

    fn executor(&mut self) -> &mut dyn Executor {
        &mut self.cores
    }
}
