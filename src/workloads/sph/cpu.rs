//! The native SPH kernels, which take a vector of candidate neighbours at a time.

use std::array::from_fn;

use super::cell_list::CellList;
use super::tank::{Particle, RADIUS, TIME_STEP, Tank, VISCOSITY, WALL_STIFFNESS};
use crate::Error;
use crate::runtime::cpu::memory::{Allocator, Array};
use crate::workloads::cpu_executor::CpuExecutor;
use crate::workloads::simulation::NativeKernels;
use crate::workloads::simulation::lanes::{LANE_COUNT, Lanes, multiply_add};

const PARTICLES_PER_TASK: usize = 64;
/// The first of the sorted fields of each kind.
const POSITION: usize = 0;
const VELOCITY: usize = 3;
const PRESSURE: usize = 6;
const NUMBER: usize = 7;

pub fn create_kernels(tank: Tank, count: usize, allocator: &mut Allocator) -> Result<Box<dyn NativeKernels>, Error> {
    // A vector of padding follows each field.
    let stride = count + LANE_COUNT;
    let sorted = SortedFields { values: allocator.allocate_zeroed((NUMBER + 1) * stride)?, stride };
    let cells = CellList::new(tank, count, allocator)?;
    Ok(Box::new(CpuKernels { tank, particles: allocator.allocate_zeroed(count)?, cells, sorted }))
}

struct CpuKernels {
    tank: Tank,
    particles: Array<Particle>,
    cells: CellList,
    sorted: SortedFields,
}

struct SortedFields {
    values: Array<f32>,
    stride: usize,
}

/// Its unsafe methods require particle indices below the count, and that no other task writes the fields that they read.
impl SortedFields {
    #[inline(always)]
    fn get_address(&self, field: usize, index: usize) -> *mut f32 {
        self.values.as_ptr().wrapping_add(field * self.stride + index)
    }

    #[inline(always)]
    unsafe fn load_vector(&self, field: usize, index: usize) -> [f32; 3] {
        // SAFETY: the caller's guarantee.
        from_fn(|axis| unsafe { *self.get_address(field + axis, index) })
    }

    #[inline(always)]
    unsafe fn load_lanes(&self, field: usize, first: usize) -> Lanes {
        // SAFETY: the caller's guarantee, and the padding.
        unsafe { *self.get_address(field, first).cast() }
    }

    /// The offsets of `position` from a vector of particles and their squared distances, which are `RADIUS^2` for
    /// particles out of reach or from `end` on.
    #[inline(always)]
    unsafe fn compute_offsets(&self, position: [f32; 3], first: usize, end: usize) -> ([Lanes; 3], Lanes) {
        let mut offsets = [Lanes::default(); 3];
        for axis in 0..3 {
            // SAFETY: the caller's guarantee.
            let others = unsafe { self.load_lanes(POSITION + axis, first) };
            offsets[axis] = from_fn(|lane| position[axis] - others[lane]);
        }
        let ([x, y, z], lane_count) = (offsets, (end - first) as i32);
        let squares = from_fn(|lane| {
            let square = multiply_add(x[lane], x[lane], multiply_add(y[lane], y[lane], z[lane] * z[lane]));
            if ((lane as i32) < lane_count) & (square < RADIUS * RADIUS) { square } else { RADIUS * RADIUS }
        });
        (offsets, squares)
    }

    #[inline(always)]
    unsafe fn compute_pressure(&self, tank: &Tank, cells: &CellList, index: usize) -> f32 {
        // SAFETY: the caller's guarantee.
        let (position, mut sums) = (unsafe { self.load_vector(POSITION, index) }, Lanes::default());
        for range in cells.find_neighbour_ranges(position) {
            for first in range.clone().step_by(LANE_COUNT) {
                // SAFETY: as above.
                let (_, squares) = unsafe { self.compute_offsets(position, first, range.end) };
                sums = from_fn(|lane| sums[lane] + (RADIUS * RADIUS - squares[lane]).powi(3));
            }
        }
        (tank.density_factor * (sums.iter().sum::<f32>() + tank.compute_wall_terms(position).0) - 1.0).max(0.0)
    }

    #[inline(always)]
    unsafe fn move_particle(&self, tank: &Tank, cells: &CellList, index: usize) -> Particle {
        // SAFETY: the caller's guarantee.
        let (position, velocity, pressure, number) = unsafe {
            let [pressure, number] = [PRESSURE, NUMBER].map(|field| *self.get_address(field, index));
            (self.load_vector(POSITION, index), self.load_vector(VELOCITY, index), pressure, number)
        };
        let mut sums = [Lanes::default(); 3];
        for range in cells.find_neighbour_ranges(position) {
            for first in range.clone().step_by(LANE_COUNT) {
                // SAFETY: as above.
                let ((offsets, squares), pressures) =
                    unsafe { (self.compute_offsets(position, first, range.end), self.load_lanes(PRESSURE, first)) };
                let distances: Lanes = from_fn(|lane| (squares[lane] + f32::MIN_POSITIVE).sqrt());
                let gaps: Lanes = from_fn(|lane| RADIUS - distances[lane]);
                let repulsions: Lanes = from_fn(|lane| (pressure + pressures[lane]) * gaps[lane] / distances[lane]);
                for axis in 0..3 {
                    // SAFETY: as above.
                    let others = unsafe { self.load_lanes(VELOCITY + axis, first) };
                    sums[axis] = from_fn(|lane| {
                        let friction = VISCOSITY * (others[lane] - velocity[axis]);
                        sums[axis][lane] + gaps[lane] * multiply_add(repulsions[lane], offsets[axis][lane], friction)
                    });
                }
            }
        }
        let (_, wall_gradient) = tank.compute_wall_terms(position);
        let velocity: [f32; 3] = from_fn(|axis| {
            let overlap = (0.5 - position[axis]).max(0.0) - (position[axis] - (tank.extents[axis] - 0.5)).max(0.0);
            let external = WALL_STIFFNESS * overlap - if axis == 2 { tank.gravity } else { 0.0 };
            let sum = sums[axis].iter().sum::<f32>() + pressure * wall_gradient[axis];
            velocity[axis] + TIME_STEP * (tank.gradient_factor * sum + external)
        });
        Particle { position: from_fn(|axis| position[axis] + TIME_STEP * velocity[axis]), pressure, velocity, number }
    }
}

impl NativeKernels for CpuKernels {
    fn upload_input(&mut self, _: &mut CpuExecutor, input: &[u32]) {
        self.particles.as_mut_slice().copy_from_slice(bytemuck::cast_slice(input));
    }

    fn run_cycle(&mut self, cores: &mut CpuExecutor) {
        let Self { tank, particles, cells, sorted } = self;
        let count = particles.as_mut_slice().len();
        cells.sort_particles(cores, particles.as_mut_slice(), |index, particle| {
            let Particle { position: [x, y, z], velocity: [u, v, w], pressure, number } = *particle;
            for (field, value) in [x, y, z, u, v, w, pressure, number].into_iter().enumerate() {
                // SAFETY: the particles' numbers differ, so each has its own index.
                unsafe { *sorted.get_address(field, index) = value };
            }
        });
        cores.run_kernel(
            count.div_ceil(PARTICLES_PER_TASK),
            #[inline(always)]
            |task| {
                for index in task.get_range(PARTICLES_PER_TASK, count) {
                    // SAFETY: this launch reads only positions, and the pressure is the task's own.
                    unsafe { *sorted.get_address(PRESSURE, index) = sorted.compute_pressure(tank, cells, index) };
                }
            },
        );
        cores.run_kernel(
            count.div_ceil(PARTICLES_PER_TASK),
            #[inline(always)]
            |task| {
                for index in task.get_range(PARTICLES_PER_TASK, count) {
                    // SAFETY: this launch writes no sorted field, and the particle is the task's own.
                    unsafe { *particles.as_ptr().add(index) = sorted.move_particle(tank, cells, index) };
                }
            },
        );
    }

    fn download_output(&mut self, _: &mut CpuExecutor, output: &mut [u32]) {
        output.copy_from_slice(bytemuck::cast_slice(self.particles.as_mut_slice()));
    }
}
