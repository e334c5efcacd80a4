//! The initial state of the gas, and its totals.

use super::lattice::{Boundary, DIRECTION_COUNT, Lattice, SITES_PER_WORD};
use super::{cpu, opencl, reference};
use crate::Error;
use crate::generate::noise::{Noise, map_indices};
use crate::runtime::cpu::memory::Allocator;
use crate::runtime::opencl::OpenClDevice;
use crate::workloads::Method;
use crate::workloads::job::LaunchCost;
use crate::workloads::simulation::verification::sample_indices;
use crate::workloads::simulation::{Model, NativeKernels, OpenClKernels, RunPlan, StepRunner, Summary};

/// Twice each direction's x component, and its y component in units of the row spacing.
const MOMENTA: [[i64; 2]; DIRECTION_COUNT] = [[2, 0], [1, 1], [-1, 1], [-2, 0], [-1, -1], [1, -1]];
const DEFAULT_UPDATE_COUNT: usize = 2_000_000_000;
const VERIFIED_SITE_COUNT: usize = 4096;

/// The input and the output are a state.
pub struct Gas {
    /// In words.
    width: usize,
    height: usize,
    state: Vec<u32>,
}

impl Gas {
    /// A quarter of the links are occupied, except in the first and the last row.
    pub fn new(width: usize, height: usize, seed: u64) -> Self {
        let noise = Noise::new(seed, "gas");
        let draw_bits = |index| noise.sample_uniform(index, 0.0, 2f64.powi(32)) as u32;
        let mut state = map_indices(DIRECTION_COUNT * width * height, |word| {
            if (1..height - 1).contains(&(word / width % height)) {
                draw_bits(2 * word) & draw_bits(2 * word + 1)
            } else {
                0
            }
        });
        state.push(0);
        Self { width, height, state }
    }

    fn create_lattice(&self, method: Method) -> Result<Lattice, Error> {
        Ok(Lattice::new(self.width, self.height, method.parse_name::<Boundary>()?))
    }
}

impl Model for Gas {
    fn get_input(&self) -> &[u32] {
        &self.state
    }

    fn plan_run(&self, _: Method) -> Result<RunPlan, Error> {
        let site_count = SITES_PER_WORD * self.width * self.height;
        Ok(RunPlan {
            output_length: self.state.len(),
            cycle_length: 2,
            launches: vec![LaunchCost { operation: "step", bytes: 2 * size_of_val(&self.state[..]) }],
            default_step_count: (DEFAULT_UPDATE_COUNT / site_count).clamp(20, 2000) & !1,
            stops_when_steady: false,
            work_per_step: site_count as f64 / 1e6,
        })
    }

    fn create_native_kernels(
        &self,
        method: Method,
        allocator: &mut Allocator,
    ) -> Result<Box<dyn NativeKernels>, Error> {
        cpu::create_kernels(self.create_lattice(method)?, allocator)
    }

    fn create_opencl_kernels(
        &self,
        method: Method,
        device: &'static OpenClDevice,
        group_size: usize,
    ) -> Result<OpenClKernels, Error> {
        opencl::create_kernels(self.create_lattice(method)?, device, group_size)
    }

    /// The share of the sampled sites that differ.
    fn compute_reference_error(&self, method: Method, run_steps: StepRunner) -> Result<f64, Error> {
        let (lattice, output) = (self.create_lattice(method)?, run_steps(&self.state, 2)?);
        let sites = sample_indices(SITES_PER_WORD * lattice.plane_length(), VERIFIED_SITE_COUNT);
        let positions = sites.iter().map(|site| [site / self.height, site % self.height]);
        let mismatches = positions.filter(|&position| {
            reference::compute_site(&lattice, &output, position, 0)
                != reference::compute_site(&lattice, &self.state, position, 2)
        });
        Ok(mismatches.count() as f64 / sites.len() as f64)
    }

    /// `x` has the mass, the two components of the momentum, and then each row's momentum along x.
    fn summarise_output(&self, _: Method, output: &[u32]) -> Result<Summary, Error> {
        let mut totals = vec![0; 3 + self.height];
        for (row, words) in output.chunks(self.width).take(DIRECTION_COUNT * self.height).enumerate() {
            let particle_count: i64 = words.iter().map(|word| i64::from(word.count_ones())).sum();
            let [x, y] = MOMENTA[row / self.height];
            for (index, amount) in [(0, 1), (1, x), (2, y), (3 + row % self.height, x)] {
                totals[index] += amount * particle_count;
            }
        }
        Ok(totals.into_iter().map(|total| total as f64).collect::<Vec<_>>().into())
    }
}
