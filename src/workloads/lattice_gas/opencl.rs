//! Binds the kernel of `cl/lattice_gas.cl`.

use super::lattice::Lattice;
use crate::Error;
use crate::runtime::opencl::OpenClDevice;
use crate::runtime::opencl::queue::{Buffer, arguments};
use crate::workloads::opencl_executor::OpenClExecutor;
use crate::workloads::simulation::OpenClKernels;

const SOURCE: &str = include_str!("../../../cl/lattice_gas.cl");

pub fn create_kernels(
    lattice: Lattice,
    device: &'static OpenClDevice,
    group_size: usize,
) -> Result<OpenClKernels, Error> {
    let mut executor = OpenClExecutor::for_simulation(device, group_size, SOURCE, "")?;
    let state = executor.queue.allocate_zeroed(4 * lattice.state_length())?;
    let scratch = executor.queue.allocate_zeroed(4 * lattice.state_length())?;
    let Lattice { width, height, has_walls, force_threshold } = lattice;
    let bind = |source: &Buffer, target: &Buffer| {
        executor.bind_items(
            "update_gas",
            width * height,
            &arguments![source, target, width, height, has_walls, force_threshold],
        )
    };
    let cycle = vec![bind(&state, &scratch)?, bind(&scratch, &state)?];
    Ok(OpenClKernels { executor, input: state.clone(), output: state, prologue: None, cycle, epilogue: None })
}
