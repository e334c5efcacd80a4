//! Registers the relaxation workload.

use strum::VariantArray;

use super::solve::Relaxation;
use super::{Ordering, Poisson};
use crate::workloads::capacity::count_cells;
use crate::workloads::definition::{Instance, Method, ProblemSource, WarningCallback, WorkloadDefinition};
use crate::workloads::{Job, Workload};
use crate::{Error, Stop};

/// Far more than any ordering needs on a grid that it can solve in reasonable time.
const DEFAULT_MAX_SWEEPS: usize = 100_000;

pub(in crate::workloads) static DEFINITION: WorkloadDefinition = WorkloadDefinition {
    list_methods,
    default_grids: &[[128, 128, 1], [512, 512, 1]],
    format_grid_name: |[x, y, _], _| format!("synthetic-poisson-{x}x{y}"),
    count_grid_unknowns: count_cells,
    list_files: |_| Vec::new(),
    load_instance,
    units: None,
};

fn list_methods() -> Vec<Method> {
    let to_method = |&ordering: &Ordering| Method {
        name: ordering.into(),
        is_serial: ordering == Ordering::Natural,
        has_matrix: false,
        default_max_iterations: DEFAULT_MAX_SWEEPS,
        default_tolerance: Stop::default().tolerance,
    };
    Ordering::VARIANTS.iter().map(to_method).collect()
}

fn load_instance(source: &ProblemSource, _: WarningCallback) -> Result<Instance, Error> {
    let ([x, y, z], _) = source.require_grid(Workload::Relaxation)?;
    if z != 1 {
        return Err(Error::Invalid(format!("{x}x{y}x{z}: relaxation needs a 2D grid, such as {x}x{y}x1")));
    }
    let poisson = Poisson::new([x, y])?;
    Ok(Instance {
        unknown_count: poisson.point_count(),
        entry_count: poisson.entry_count(),
        fingerprint: poisson.compute_fingerprint(),
        is_synthetic: true,
        job_factory: Box::new(move |method, device, settings| {
            Relaxation::new(poisson, method.parse_name()?, device, settings.work_group).map(Job::new)
        }),
    })
}
