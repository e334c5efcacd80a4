//! Binds the kernels of `cl/lbm.cl`.

use super::flow::Flow;
use super::lattice::{DIRECTION_COUNT, Scheme, compute_stride};
use super::medium::LINK_BLOCK_LENGTH;
use crate::Error;
use crate::runtime::opencl::OpenClDevice;
use crate::runtime::opencl::queue::{Argument, arguments};
use crate::workloads::opencl_executor::OpenClExecutor;
use crate::workloads::simulation::OpenClKernels;

const SOURCE: &str = include_str!("../../../cl/lbm.cl");

pub fn create_kernels(
    flow: &Flow,
    scheme: Scheme,
    device: &'static OpenClDevice,
    group_size: usize,
) -> Result<OpenClKernels, Error> {
    let (storage_bytes, cell_count, physics) =
        (scheme.get_storage_bytes(), flow.cell_count(), flow.compute_physics(scheme));
    let (stride, [nx, ny, nz]) = (compute_stride(cell_count), flow.grid);
    let defines = format!("-DSTORAGE_BYTES={storage_bytes} -DLINK_BLOCK_LENGTH={LINK_BLOCK_LENGTH}");
    let mut executor = OpenClExecutor::for_simulation(device, group_size, SOURCE, &defines)?;
    let queue = &mut executor.queue;
    let populations = queue.allocate_zeroed(storage_bytes * DIRECTION_COUNT * stride)?;
    let (input, output) = (queue.allocate_zeroed(4)?, queue.allocate_zeroed(12 * cell_count)?);
    let links = flow.medium.as_ref().map(|medium| queue.upload_slice(&medium.links)).transpose()?;

    let lattice = arguments![&populations, cell_count, stride, Argument::Bytes(bytemuck::bytes_of(&physics))];
    let bind = |kernel, extra: &[Argument]| executor.bind_items(kernel, cell_count, &[&lattice, extra].concat());
    let (first_lid_cell, odd_step) = match &links {
        Some(links) => (cell_count, bind("stream_in_medium", &arguments![links])?),
        None => (cell_count - nx * ny, bind("stream_in_cavity", &arguments![nx, ny, nz])?),
    };
    let cycle = vec![bind("collide_locally", &arguments![first_lid_cell])?, odd_step];
    let prologue = Some(bind("initialise_populations", &arguments![&input])?);
    let epilogue = Some(bind("compute_velocities", &arguments![&output])?);
    Ok(OpenClKernels { executor, input, output, prologue, cycle, epilogue })
}
