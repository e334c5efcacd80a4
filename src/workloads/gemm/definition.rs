//! Registers the matrix product workload.

use std::rc::Rc;

use strum::VariantArray;

use super::loop_orders::LoopOrder;
use super::product::Product;
use crate::Error;
use crate::workloads::Workload;
use crate::workloads::capacity::check_memory;
use crate::workloads::definition::{Instance, Method, ProblemSource, Units, WarningCallback, WorkloadDefinition};
use crate::workloads::simulation::create_instance;

/// The matrices then have 32-bit indices.
const MAX_EXTENT: usize = 32_768;

pub(in crate::workloads) static DEFINITION: WorkloadDefinition = WorkloadDefinition {
    list_methods,
    default_grids: &[[125; 3], [250; 3], [500; 3], [1000; 3]],
    format_grid_name: |[m, n, depth], _| format!("synthetic-product-{m}x{n}x{depth}"),
    count_grid_unknowns: |[m, n, _]| m.saturating_mul(n),
    list_files: |_| Vec::new(),
    load_instance,
    units: Some(Units { size: "entries of the product", throughput: "GFLOP/s" }),
};

fn list_methods() -> Vec<Method> {
    let to_method = |order: &LoopOrder| Method { is_serial: true, ..Method::for_simulation(order.into()) };
    LoopOrder::VARIANTS.iter().map(to_method).chain([Method::for_simulation("tiled")]).collect()
}

fn load_instance(source: &ProblemSource, _: WarningCallback) -> Result<Instance, Error> {
    let (grid @ [m, n, depth], seed) = source.require_grid(Workload::Gemm)?;
    if !grid.iter().all(|extent| (1..=MAX_EXTENT).contains(extent)) {
        return Err(Error::Invalid(format!("{m}x{n}x{depth}: gemm needs extents of 1 to {MAX_EXTENT}")));
    }
    // On the host and on the device.
    check_memory(grid, 8 * (m * n + (m + n) * depth) as u64)?;
    Ok(create_instance(Rc::new(Product::generate_random(grid, seed)), grid, m * n, m * n * depth.div_ceil(64)))
}
