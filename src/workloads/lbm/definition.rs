//! Registers the lattice Boltzmann workload.

use std::rc::Rc;

use strum::VariantArray;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::flow::Flow;
use super::image::read_mirrored_image;
use super::lattice::{DIRECTION_COUNT, MAX_CELL_COUNT, Scheme};
use super::medium::Medium;
use super::voxels::Voxels;
use crate::Error;
use crate::workloads::capacity::{check_grid, check_memory, count_cells};
use crate::workloads::definition::{Instance, Method, ProblemSource, Units, WarningCallback, WorkloadDefinition};
use crate::workloads::simulation::create_instance;

/// The populations, and the velocities on the device and on the host.
const BYTES_PER_CELL: f64 = 100.0;
/// As above, and the links on the device and on the host.
const BYTES_PER_PORE: f64 = 248.0;
/// The image, the search for percolating pores, and the index of the cells.
const BYTES_PER_VOXEL: f64 = 14.0;
/// Four times the unit roundoff of a 16-bit float.
const FP16_TOLERANCE: f64 = 2e-3;

pub(in crate::workloads) static DEFINITION: WorkloadDefinition = WorkloadDefinition {
    list_methods,
    default_grids: &[[32; 3], [64; 3], [128; 3]],
    format_grid_name: |[x, y, z], porosity| match porosity {
        Some(porosity) => format!("synthetic-porous-{porosity}-{x}x{y}x{z}"),
        None => format!("synthetic-cavity-{x}x{y}x{z}"),
    },
    count_grid_unknowns: count_cells,
    list_files: |path| vec![path.into()],
    load_instance,
    units: Some(Units { size: "cells", throughput: "MLUPs/s" }),
};

fn list_methods() -> Vec<Method> {
    let to_method = |&scheme: &Scheme| match Method::for_simulation(scheme.into()) {
        method if scheme.get_storage_bytes() == 2 => Method { default_tolerance: FP16_TOLERANCE, ..method },
        method => method,
    };
    Scheme::VARIANTS.iter().map(to_method).collect()
}

fn check_voxel_grid(grid: [usize; 3]) -> Result<(), Error> {
    check_grid(grid, "voxels", MAX_CELL_COUNT, BYTES_PER_VOXEL)
}

fn check_pore_memory(grid: [usize; 3], pore_count: f64) -> Result<(), Error> {
    check_memory(grid, (BYTES_PER_VOXEL * count_cells(grid) as f64 + BYTES_PER_PORE * pore_count) as u64)
}

fn load_instance(source: &ProblemSource, warn: WarningCallback) -> Result<Instance, Error> {
    match *source {
        ProblemSource::Grid { grid, fraction: None, .. } => {
            check_grid(grid, "cells", MAX_CELL_COUNT, BYTES_PER_CELL)?;
            Ok(create_flow_instance(Flow { grid, medium: None }))
        }
        ProblemSource::Grid { grid: grid @ [x, y, z], seed, fraction: Some(porosity) } => {
            check_voxel_grid(grid)?;
            check_pore_memory(grid, porosity * count_cells(grid) as f64)?;
            load_medium(&Voxels::generate_grains(grid, porosity, seed), &format!("the medium on {x}x{y}x{z}"))
        }
        ProblemSource::Path(ref path) => {
            let voxels = read_mirrored_image(path, check_voxel_grid, warn)?;
            check_pore_memory(voxels.grid, voxels.is_pore.iter().filter(|&&is_pore| is_pore).count() as f64)?;
            Ok(Instance { is_synthetic: false, ..load_medium(&voxels, &path.display().to_string())? })
        }
    }
}

pub(super) fn load_medium(voxels: &Voxels, name: &str) -> Result<Instance, Error> {
    let medium = Medium::new(voxels).map_err(|cause| Error::Invalid(format!("{name}: {cause}")))?;
    let instance = create_flow_instance(Flow { grid: voxels.grid, medium: Some(medium) });
    Ok(Instance {
        fingerprint: xxh3_64_with_seed(bytemuck::cast_slice(&voxels.is_pore), instance.fingerprint),
        ..instance
    })
}

fn create_flow_instance(flow: Flow) -> Instance {
    let (grid, entry_count) = (flow.grid, DIRECTION_COUNT * flow.cell_count());
    create_instance(Rc::new(flow), grid, count_cells(grid), entry_count)
}
