//! Registers the radiation workload.

use std::rc::Rc;

use super::atmosphere::Atmosphere;
use crate::Error;
use crate::workloads::Workload;
use crate::workloads::capacity::{check_grid, count_cells};
use crate::workloads::definition::{Instance, Method, ProblemSource, Units, WarningCallback, WorkloadDefinition};
use crate::workloads::simulation::create_instance;

/// The kernel's share of the Community Atmosphere Model, according to Peixoto.
const DEFAULT_MODEL_SHARE: f64 = 0.036;
/// The output then has 32-bit indices.
const MAX_LAYER_COUNT: u64 = 800_000_000;
/// The input and the output, on the host and on the device.
const BYTES_PER_LAYER: f64 = 64.0;

pub(in crate::workloads) static DEFINITION: WorkloadDefinition = WorkloadDefinition {
    list_methods: || vec![Method::for_simulation("delta-eddington")],
    default_grids: &[[500, 26, 19], [4000, 26, 19], [32_000, 26, 19]],
    format_grid_name: |[x, y, z], share| match share {
        Some(share) => format!("synthetic-atmosphere-{share}-{x}x{y}x{z}"),
        None => format!("synthetic-atmosphere-{x}x{y}x{z}"),
    },
    count_grid_unknowns: count_cells,
    list_files: |_| Vec::new(),
    load_instance,
    units: Some(Units { size: "columns × layers × intervals", throughput: "M layers/s" }),
};

fn load_instance(source: &ProblemSource, _: WarningCallback) -> Result<Instance, Error> {
    let (grid, seed) = source.require_grid(Workload::Radiation)?;
    check_grid(grid, "columns times layers times intervals", MAX_LAYER_COUNT, BYTES_PER_LAYER)?;
    let model_share =
        if let ProblemSource::Grid { fraction: Some(share), .. } = source { *share } else { DEFAULT_MODEL_SHARE };
    let count = count_cells(grid);
    Ok(create_instance(Rc::new(Atmosphere::generate_synthetic(grid, seed, model_share)), grid, count, 8 * count))
}
