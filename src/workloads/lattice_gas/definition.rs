//! Registers the lattice gas workload.

use std::rc::Rc;

use strum::VariantArray;

use super::gas::Gas;
use super::lattice::{Boundary, SITES_PER_WORD};
use crate::Error;
use crate::workloads::Workload;
use crate::workloads::capacity::{check_grid, count_cells};
use crate::workloads::definition::{Instance, Method, ProblemSource, Units, WarningCallback, WorkloadDefinition};
use crate::workloads::simulation::create_instance;

const MAX_SITE_COUNT: u64 = 4_000_000_000;
/// The input, the output and two states.
const BYTES_PER_SITE: f64 = 3.0;

pub(in crate::workloads) static DEFINITION: WorkloadDefinition = WorkloadDefinition {
    list_methods: || Boundary::VARIANTS.iter().map(|boundary| Method::for_simulation(boundary.into())).collect(),
    default_grids: &[[512, 256, 1], [2048, 1024, 1], [8192, 4096, 1]],
    format_grid_name: |[x, y, _], _| format!("synthetic-gas-{x}x{y}"),
    count_grid_unknowns: count_cells,
    list_files: |_| Vec::new(),
    load_instance,
    units: Some(Units { size: "sites", throughput: "MLUPs/s" }),
};

fn load_instance(source: &ProblemSource, _: WarningCallback) -> Result<Instance, Error> {
    let (grid @ [x, y, z], seed) = source.require_grid(Workload::LatticeGas)?;
    if z != 1 || !x.is_multiple_of(SITES_PER_WORD) || !y.is_multiple_of(2) || y < 4 {
        return Err(Error::Invalid(format!(
            "{x}x{y}x{z}: lattice-gas needs a multiple of {SITES_PER_WORD} by an even number from 4 by 1, such as 512x256x1"
        )));
    }
    check_grid(grid, "sites", MAX_SITE_COUNT, BYTES_PER_SITE)?;
    Ok(create_instance(Rc::new(Gas::new(x / SITES_PER_WORD, y, seed)), grid, x * y, x * y))
}
