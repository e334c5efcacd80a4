//! The native kernels of the lattice Boltzmann workload.

use std::array::from_fn;

use super::collision::{Storage, compute_momentum};
use super::flow::Flow;
use super::lattice::{DIRECTION_COUNT, Physics, Scheme, compute_stride};
use super::medium::{LINK_BLOCK_LENGTH, LinkBlock};
use super::populations::Populations;
use super::{cavity_sweep, medium_sweep};
use crate::Error;
use crate::runtime::cpu::memory::{Allocator, Array};
use crate::workloads::cpu_executor::CpuExecutor;
use crate::workloads::simulation::NativeKernels;
use crate::workloads::simulation::lanes::{LANE_COUNT, Lanes};

/// A multiple of [`LANE_COUNT`].
const CELLS_PER_TASK: usize = 2048;

pub fn create_kernels(flow: &Flow, scheme: Scheme, allocator: &mut Allocator) -> Result<Box<dyn NativeKernels>, Error> {
    let physics = flow.compute_physics(scheme);
    Ok(match scheme.get_storage_bytes() {
        2 => Box::new(CpuKernels::<u16>::new(flow, physics, allocator)?),
        _ => Box::new(CpuKernels::<f32>::new(flow, physics, allocator)?),
    })
}

struct CpuKernels<S> {
    populations: Populations<S>,
    grid: [usize; 3],
    /// Includes the padding of the last link block.
    padded_cell_count: usize,
    /// With their reach; `None` for the cavity.
    links: Option<(Array<LinkBlock>, usize)>,
    velocities: Array<[f32; 3]>,
}

impl<S: Storage> CpuKernels<S> {
    fn new(flow: &Flow, physics: Physics, allocator: &mut Allocator) -> Result<Self, Error> {
        let (stride, padded_cell_count) =
            (compute_stride(flow.cell_count()), flow.cell_count().next_multiple_of(LINK_BLOCK_LENGTH));
        // The threads first touch their own cells of each direction when they initialise them.
        let populations = Populations { values: allocator.reserve_zeroed(DIRECTION_COUNT * stride)?, stride, physics };
        let mut links = None;
        if let Some(medium) = &flow.medium {
            let (array, _) = links.insert((allocator.allocate_zeroed(medium.links.len())?, medium.reach));
            array.as_mut_slice().copy_from_slice(&medium.links);
        }
        Ok(Self {
            populations,
            grid: flow.grid,
            padded_cell_count,
            links,
            velocities: allocator.allocate_zeroed(padded_cell_count)?,
        })
    }

    fn count_tasks(&self) -> usize {
        self.padded_cell_count.div_ceil(CELLS_PER_TASK)
    }
}

impl<S: Storage> NativeKernels for CpuKernels<S> {
    fn upload_input(&mut self, cores: &mut CpuExecutor, input: &[u32]) {
        let (populations, amplitude) = (&self.populations, f32::from_bits(input[0]));
        cores.run_kernel(
            self.count_tasks(),
            #[inline(always)]
            |task| {
                for i in 0..DIRECTION_COUNT {
                    for cell in task.get_range(CELLS_PER_TASK, self.padded_cell_count).step_by(LANE_COUNT) {
                        let values =
                            from_fn(|lane| populations.physics.compute_initial_population(cell + lane, i, amplitude));
                        // SAFETY: these are the task's own cells, and it knows the instruction set.
                        unsafe { *populations.get_slot(i, cell).cast() = S::encode_lanes(values, task.has_avx2) };
                    }
                }
            },
        );
    }

    fn run_cycle(&mut self, cores: &mut CpuExecutor) {
        match &mut self.links {
            Some((links, reach)) => medium_sweep::run_cycle(&self.populations, links.as_mut_slice(), *reach, cores),
            None => cavity_sweep::run_cycle(&self.populations, self.grid, cores),
        }
    }

    fn download_output(&mut self, cores: &mut CpuExecutor, output: &mut [u32]) {
        let populations = &self.populations;
        cores.run_kernel(
            self.count_tasks(),
            #[inline(always)]
            |task| {
                for cell in task.get_range(CELLS_PER_TASK, self.padded_cell_count).step_by(LANE_COUNT) {
                    let mut lanes: [Lanes; DIRECTION_COUNT] = Default::default();
                    for (i, values) in lanes.iter_mut().enumerate() {
                        // SAFETY: these are the task's own cells, and it knows the instruction set.
                        *values = unsafe { S::decode_lanes(*populations.get_slot(i, cell).cast(), task.has_avx2) };
                    }
                    // SAFETY: as above.
                    for (lane, velocity) in
                        unsafe { self.velocities.get_mut(cell..cell + LANE_COUNT) }.iter_mut().enumerate()
                    {
                        *velocity = compute_momentum(&from_fn(|i| lanes[i][lane]));
                        velocity[0] += populations.physics.force / 2.0;
                    }
                }
            },
        );
        output.copy_from_slice(&bytemuck::cast_slice(self.velocities.as_mut_slice())[..output.len()]);
    }
}
