//! Registers the transport workload.

use std::sync::Arc;

use strum::VariantArray;

use super::calendar::STEPS_PER_YEAR;
use super::directory::list_files;
use super::generate::{METOS3D_GRID, count_wet_cells};
use super::spin_up::SpinUp;
use super::{Model, Ocean};
use crate::workloads::Job;
use crate::workloads::definition::{Instance, Method, ProblemSource, WarningCallback, WorkloadDefinition};
use crate::{Error, Stop};

pub(in crate::workloads) static DEFINITION: WorkloadDefinition = WorkloadDefinition {
    list_methods,
    default_grids: &[METOS3D_GRID],
    format_grid_name: |[x, y, z], _| format!("synthetic-ocean-{x}x{y}x{z}"),
    count_grid_unknowns: count_wet_cells,
    list_files,
    load_instance,
    units: None,
};

fn list_methods() -> Vec<Method> {
    let to_method = |&model: &Model| Method {
        name: model.into(),
        is_serial: false,
        has_matrix: true,
        // One model month.
        default_max_iterations: STEPS_PER_YEAR / 12,
        default_tolerance: Stop::default().tolerance,
    };
    Model::VARIANTS.iter().map(to_method).collect()
}

fn load_instance(source: &ProblemSource, warn: WarningCallback) -> Result<Instance, Error> {
    let ocean = Arc::new(match source {
        &ProblemSource::Grid { grid, seed, .. } => Ocean::generate_synthetic(grid, seed)?,
        ProblemSource::Path(path) => Ocean::from_directory(path, warn)?,
    });
    Ok(Instance {
        // Those of one tracer.
        unknown_count: ocean.cell_count(),
        entry_count: ocean.entry_count(),
        fingerprint: ocean.compute_fingerprint(),
        is_synthetic: ocean.is_synthetic,
        job_factory: Box::new(move |method, device, settings| {
            SpinUp::new(Arc::clone(&ocean), method.parse_name()?, device, settings).map(Job::new)
        }),
    })
}
