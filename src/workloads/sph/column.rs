//! The column of water, and what its particles give.

use itertools::iproduct;

use super::tank::{Particle, Tank};
use super::{cpu, opencl, reference};
use crate::Error;
use crate::generate::noise::Noise;
use crate::runtime::cpu::memory::Allocator;
use crate::runtime::opencl::OpenClDevice;
use crate::workloads::Method;
use crate::workloads::job::LaunchCost;
use crate::workloads::simulation::verification::{ErrorNorm, sample_indices};
use crate::workloads::simulation::{Model, NativeKernels, OpenClKernels, RunPlan, StepRunner, Summary};

const DEFAULT_UPDATE_COUNT: usize = 4_000_000;
const VERIFIED_PARTICLE_COUNT: usize = 64;
/// Each launch of a step, with its bytes per particle.
const LAUNCHES: [(&str, usize); 6] =
    [("cell list", 20), ("cell list", 2), ("cell list", 40), ("cell list", 68), ("pressure", 20), ("forces", 68)];

/// The input and the output are the particles. The output's order is arbitrary.
pub struct WaterColumn {
    grid: [usize; 3],
    particles: Vec<Particle>,
}

impl WaterColumn {
    pub fn new(grid @ [nx, ny, nz]: [usize; 3]) -> Self {
        let create_particle = |(number, (z, y, x))| {
            let position = [x, y, z].map(|coordinate| coordinate as f32 + 0.5);
            Particle { position, pressure: 0.0, velocity: [0.0; 3], number: number as f32 }
        };
        Self { grid, particles: iproduct!(0..nz, 0..ny, 0..nx).enumerate().map(create_particle).collect() }
    }

    /// On the lattice and at rest, most forces would be zero.
    fn perturb_particles(&self) -> Vec<Particle> {
        let (mut particles, noise) = (self.particles.clone(), Noise::new(0, "particles"));
        let values =
            particles.iter_mut().flat_map(|particle| particle.position.iter_mut().chain(&mut particle.velocity));
        values.enumerate().for_each(|(index, value)| *value += noise.sample_uniform(index, -0.3, 0.3) as f32);
        particles
    }
}

impl Model for WaterColumn {
    fn get_input(&self) -> &[u32] {
        bytemuck::cast_slice(&self.particles)
    }

    fn plan_run(&self, _: Method) -> Result<RunPlan, Error> {
        let count = self.particles.len();
        Ok(RunPlan {
            output_length: self.get_input().len(),
            cycle_length: 1,
            launches: LAUNCHES.map(|(operation, bytes)| LaunchCost { operation, bytes: bytes * count }).into(),
            default_step_count: (DEFAULT_UPDATE_COUNT / count).clamp(10, 1000),
            stops_when_steady: false,
            work_per_step: count as f64 / 1e6,
        })
    }

    fn create_native_kernels(
        &self,
        method: Method,
        allocator: &mut Allocator,
    ) -> Result<Box<dyn NativeKernels>, Error> {
        cpu::create_kernels(Tank::new(self.grid, method.parse_name()?), self.particles.len(), allocator)
    }

    fn create_opencl_kernels(
        &self,
        method: Method,
        device: &'static OpenClDevice,
        group_size: usize,
    ) -> Result<OpenClKernels, Error> {
        opencl::create_kernels(Tank::new(self.grid, method.parse_name()?), self.particles.len(), device, group_size)
    }

    fn compute_reference_error(&self, method: Method, run_steps: StepRunner) -> Result<f64, Error> {
        let (tank, particles) = (Tank::new(self.grid, method.parse_name()?), self.perturb_particles());
        let mut output = run_steps(bytemuck::cast_slice(&particles), 1)?;
        let moved: &mut [Particle] = bytemuck::cast_slice_mut(&mut output);
        moved.sort_unstable_by_key(|particle| particle.number as u32);
        // Positions are far larger than the rest, and would hide its error.
        let [mut position_norm, mut other_norm] = [(); 2].map(|()| ErrorNorm::default());
        for index in sample_indices(particles.len(), VERIFIED_PARTICLE_COUNT) {
            let (position, velocity, pressure) = reference::move_particle(&tank, &particles, index);
            position_norm.add_values(&moved[index].position, &position);
            other_norm.add_values(&moved[index].velocity, &velocity);
            other_norm.add_values(&[moved[index].pressure], &[pressure]);
        }
        Ok(position_norm.compute_relative_error().max(other_norm.compute_relative_error()))
    }

    /// `x` has the centre of mass, and then the mean pressure in each unit of the column's height, from the bottom.
    fn summarise_output(&self, _: Method, output: &[u32]) -> Result<Summary, Error> {
        let (mut position_sums, mut layers) = ([0.0; 3], vec![(0.0, 0); self.grid[2]]);
        for particle in bytemuck::cast_slice::<u32, Particle>(output) {
            position_sums = std::array::from_fn(|axis| position_sums[axis] + f64::from(particle.position[axis]));
            if let Some((pressure_sum, count)) = layers.get_mut(particle.position[2] as usize) {
                *pressure_sum += f64::from(particle.pressure);
                *count += 1;
            }
        }
        let pressures = layers.into_iter().map(|(sum, count)| sum / f64::from(count.max(1)));
        let centre = position_sums.map(|sum| sum / self.particles.len() as f64);
        Ok(centre.into_iter().chain(pressures).collect::<Vec<_>>().into())
    }
}
