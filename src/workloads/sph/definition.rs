//! Registers the SPH workload.

use std::rc::Rc;

use strum::VariantArray;

use super::column::WaterColumn;
use super::tank::Scenario;
use crate::Error;
use crate::workloads::Workload;
use crate::workloads::capacity::{check_grid, count_cells};
use crate::workloads::definition::{Instance, Method, ProblemSource, Units, WarningCallback, WorkloadDefinition};
use crate::workloads::simulation::create_instance;

/// A float holds each particle's number exactly.
const MAX_PARTICLE_COUNT: u64 = 1 << 24;
/// Beyond it, a position in single precision is too coarse for a step.
const MAX_EXTENT: usize = 1024;
const BYTES_PER_PARTICLE: f64 = 200.0;
/// The particles in the 27 cells around each.
const CANDIDATE_COUNT: usize = 216;

pub(in crate::workloads) static DEFINITION: WorkloadDefinition = WorkloadDefinition {
    list_methods: || Scenario::VARIANTS.iter().map(|scenario| Method::for_simulation(scenario.into())).collect(),
    default_grids: &[[16; 3], [32; 3], [64; 3]],
    format_grid_name: |[x, y, z], _| format!("synthetic-column-{x}x{y}x{z}"),
    count_grid_unknowns: count_cells,
    list_files: |_| Vec::new(),
    load_instance,
    units: Some(Units { size: "particles", throughput: "M particle steps/s" }),
};

fn load_instance(source: &ProblemSource, _: WarningCallback) -> Result<Instance, Error> {
    let (grid @ [x, y, z], _) = source.require_grid(Workload::Sph)?;
    if grid.iter().any(|&extent| extent > MAX_EXTENT) {
        return Err(Error::Invalid(format!("{x}x{y}x{z}: sph needs extents of at most {MAX_EXTENT}")));
    }
    check_grid(grid, "particles", MAX_PARTICLE_COUNT, BYTES_PER_PARTICLE)?;
    Ok(create_instance(Rc::new(WaterColumn::new(grid)), grid, x * y * z, CANDIDATE_COUNT * x * y * z))
}
