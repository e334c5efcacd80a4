//! The two cases, and what their velocity fields give.

use super::lattice::{DIRECTION_COUNT, Physics, SCALE, Scheme};
use super::medium::Medium;
use super::voxels::to_index;
use super::{cpu, opencl, reference};
use crate::Error;
use crate::runtime::cpu::memory::Allocator;
use crate::runtime::opencl::OpenClDevice;
use crate::workloads::capacity::count_cells;
use crate::workloads::job::LaunchCost;
use crate::workloads::simulation::verification::{ErrorNorm, sample_indices};
use crate::workloads::simulation::{Model, NativeKernels, OpenClKernels, RunPlan, StepRunner, Summary};
use crate::workloads::{FlowSlice, Method, Observables};

// In lattice units.
pub const LID_SPEED: f64 = 0.1;
const REYNOLDS_NUMBER: f64 = 100.0;
/// BGK's walls move with the viscosity, and are nearly right at this one.
const BGK_MEDIUM_VISCOSITY: f64 = 1.0 / 6.0;
/// TRT's steady flow does not depend on the viscosity, so it takes one that damps the longest sound wave critically.
const DAMPING_FACTOR: f64 = 3.0;
const MIN_TRT_VISCOSITY: f64 = 0.02;
const MAX_TRT_VISCOSITY: f64 = 2.0;
/// Stokes flow is linear, so the force only has to keep the populations in the range of 16-bit floats.
const FORCE_PER_VISCOSITY: f64 = 6e-5;
/// In 16 bits, the flow stalls once a step's force is lost in rounding. Up to this ratio of the velocity to the
/// force, that costs about 1%.
const MAX_FP16_VELOCITY_PER_FORCE: f64 = 40.0;

/// The cavity's default run has about this many cell updates, up to the steps in which its flow becomes steady.
const DEFAULT_UPDATE_COUNT: usize = 500_000_000;
const MIN_CAVITY_STEP_COUNT: usize = 100;
const STEADY_STEPS_PER_CELL_WIDTH: usize = 200;
const MAX_MEDIUM_STEP_COUNT: usize = 100_000;

/// The noise on the populations in verification, in stored units; at rest, most cells would test nothing.
const NOISE_AMPLITUDE: f32 = 100.0;
const VERIFIED_CELL_COUNT: usize = 256;
const MAX_SLICE_EXTENT: usize = 96;

/// The input is the amplitude of the initial noise, and the output is each stored cell's velocity.
pub struct Flow {
    pub grid: [usize; 3],
    /// `None` for the driven cavity.
    pub medium: Option<Medium>,
}

impl Flow {
    /// The number of stored cells.
    pub fn cell_count(&self) -> usize {
        self.medium.as_ref().map_or(count_cells(self.grid), |medium| medium.cell_to_voxel.len())
    }

    pub fn find_cell(&self, position: [usize; 3]) -> Option<usize> {
        let voxel = to_index(self.grid, position);
        self.medium.as_ref().map_or(Some(voxel), |medium| medium.find_cell(voxel))
    }

    fn choose_viscosity(&self, scheme: Scheme) -> f64 {
        let length = self.grid[0] as f64;
        match &self.medium {
            None => LID_SPEED * length / REYNOLDS_NUMBER,
            Some(_) if scheme.is_bgk() => BGK_MEDIUM_VISCOSITY,
            Some(medium) => {
                (DAMPING_FACTOR * medium.estimated_mobility / length).clamp(MIN_TRT_VISCOSITY, MAX_TRT_VISCOSITY)
            }
        }
    }

    pub fn compute_physics(&self, scheme: Scheme) -> Physics {
        let viscosity = self.choose_viscosity(scheme);
        let [inertia, force, lid_speed] = match self.medium {
            Some(_) => [0.0, SCALE * FORCE_PER_VISCOSITY * viscosity, 0.0],
            None => [SCALE.recip(), 0.0, SCALE * LID_SPEED],
        };
        let [even_rate, odd_rate] = scheme.compute_rates(viscosity);
        Physics { even_rate, odd_rate, inertia: inertia as f32, force: force as f32, lid_speed: lid_speed as f32 }
    }

    /// The middle plane in y, with z upwards.
    fn sample_slice(&self, velocities: &[[f32; 3]]) -> FlowSlice {
        let [nx, ny, nz] = self.grid;
        let spacing = nx.max(nz).div_ceil(MAX_SLICE_EXTENT);
        let get_speed = |x, z| self.find_cell([x, ny / 2, z]).map(|cell| compute_speed(velocities[cell]));
        let sample_row = |z| (0..nx).step_by(spacing).map(|x| get_speed(x, z)).collect();
        FlowSlice::from_speeds(&(0..nz).rev().step_by(spacing).map(sample_row).collect::<Vec<_>>())
    }
}

fn compute_speed([x, y, z]: [f32; 3]) -> f32 {
    (x * x + y * y + z * z).sqrt()
}

impl Model for Flow {
    fn get_input(&self) -> &[u32] {
        const { &[0f32.to_bits()] }
    }

    fn plan_run(&self, method: Method) -> Result<RunPlan, Error> {
        let cell_count = self.cell_count();
        let bytes = 2 * DIRECTION_COUNT * method.parse_name::<Scheme>()?.get_storage_bytes() * cell_count;
        let link_bytes = self.medium.as_ref().map_or(0, |medium| size_of_val(&medium.links[..]));
        let cavity_step_count = (DEFAULT_UPDATE_COUNT / cell_count)
            .clamp(MIN_CAVITY_STEP_COUNT, STEADY_STEPS_PER_CELL_WIDTH * self.grid[0]);
        Ok(RunPlan {
            output_length: 3 * cell_count,
            cycle_length: 2,
            launches: [bytes, bytes + link_bytes].map(|bytes| LaunchCost { operation: "step", bytes }).into(),
            default_step_count: if self.medium.is_some() { MAX_MEDIUM_STEP_COUNT } else { cavity_step_count & !1 },
            stops_when_steady: self.medium.is_some(),
            work_per_step: cell_count as f64 / 1e6,
        })
    }

    fn create_native_kernels(
        &self,
        method: Method,
        allocator: &mut Allocator,
    ) -> Result<Box<dyn NativeKernels>, Error> {
        cpu::create_kernels(self, method.parse_name()?, allocator)
    }

    fn create_opencl_kernels(
        &self,
        method: Method,
        device: &'static OpenClDevice,
        group_size: usize,
    ) -> Result<OpenClKernels, Error> {
        opencl::create_kernels(self, method.parse_name()?, device, group_size)
    }

    fn compute_reference_error(&self, method: Method, run_steps: StepRunner) -> Result<f64, Error> {
        let physics = self.compute_physics(method.parse_name()?);
        let output = run_steps(&[NOISE_AMPLITUDE.to_bits()], 2)?;
        let (velocities, mut norm) = (bytemuck::cast_slice::<u32, [f32; 3]>(&output), ErrorNorm::default());
        for cell in sample_indices(self.cell_count(), VERIFIED_CELL_COUNT) {
            norm.add_values(&velocities[cell], &reference::compute_velocity(self, &physics, NOISE_AMPLITUDE, cell, 2));
        }
        Ok(norm.compute_relative_error())
    }

    /// `x` has the means over all voxels of the velocity along x and of the speed.
    fn summarise_output(&self, method: Method, output: &[u32]) -> Result<Summary, Error> {
        let (scheme, velocities) = (method.parse_name::<Scheme>()?, bytemuck::cast_slice::<u32, [f32; 3]>(output));
        let sums = velocities.iter().fold([0.0; 2], |[flux, speed], &velocity| {
            [flux + f64::from(velocity[0]), speed + f64::from(compute_speed(velocity))]
        });
        let voxel_count = self.medium.as_ref().map_or(count_cells(self.grid), |medium| medium.sample_voxel_count);
        let [flux, speed] = sums.map(|sum| sum / SCALE / voxel_count as f64);
        let mut observables = Observables { flow_slice: Some(self.sample_slice(velocities)), ..Default::default() };
        if let Some(medium) = &self.medium {
            observables.porosity = Some(medium.porosity);
            let permeability = flux / FORCE_PER_VISCOSITY;
            // Weighted by the flux, since one wide channel can carry most of it.
            let squared_sum: f64 = velocities.iter().map(|velocity| f64::from(velocity[0]).powi(2)).sum();
            let velocity_per_force = squared_sum / sums[0] / f64::from(self.compute_physics(scheme).force);
            if scheme.get_storage_bytes() > 2 || velocity_per_force <= MAX_FP16_VELOCITY_PER_FORCE {
                (observables.permeability, observables.tortuosity) = (Some(permeability), Some(speed / flux));
            }
        }
        Ok(Summary { x: vec![flux, speed], observables })
    }
}
