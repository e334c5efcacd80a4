//! Binds the kernels of `cl/sph.cl`.

use super::tank::{Particle, RADIUS, TIME_STEP, Tank, VISCOSITY, WALL_STIFFNESS};
use crate::Error;
use crate::runtime::opencl::OpenClDevice;
use crate::runtime::opencl::queue::{Argument, arguments};
use crate::workloads::opencl_executor::OpenClExecutor;
use crate::workloads::simulation::OpenClKernels;

const SOURCE: &str = include_str!("../../../cl/sph.cl");

pub fn create_kernels(
    tank: Tank,
    count: usize,
    device: &'static OpenClDevice,
    group_size: usize,
) -> Result<OpenClKernels, Error> {
    let defines = format!(
        "-DRADIUS={RADIUS:?}f -DTIME_STEP={TIME_STEP:?}f -DVISCOSITY={VISCOSITY:?}f -DWALL_STIFFNESS={WALL_STIFFNESS:?}f"
    );
    let mut executor = OpenClExecutor::for_simulation(device, group_size, SOURCE, &defines)?;
    let (cell_count, row_count) = (tank.cell_count(), tank.cell_count() / tank.cell_counts[0] as usize);
    // In the order of `SPH_ARGUMENTS`.
    let sizes = [
        size_of::<Particle>() * count,
        4 * (cell_count + 1),
        4 * cell_count,
        4 * count,
        4 * count,
        16 * count,
        16 * count,
        4 * count,
    ];
    let buffers = sizes.iter().map(|&bytes| executor.queue.allocate_zeroed(bytes)).collect::<Result<Vec<_>, _>>()?;
    let mut arguments = arguments![Argument::Bytes(bytemuck::bytes_of(&tank)), count, cell_count].to_vec();
    arguments.extend(buffers.iter().map(Argument::from));
    let kernels = [
        ("count_particles", count),
        ("scan_rows", row_count),
        ("list_members", count),
        ("sort_particles", count),
        ("compute_pressures", count),
        ("move_particles", count),
    ];
    let cycle = kernels
        .iter()
        .map(|&(kernel, item_count)| executor.bind_items(kernel, item_count, &arguments))
        .collect::<Result<_, _>>()?;
    Ok(OpenClKernels {
        executor,
        input: buffers[0].clone(),
        output: buffers[0].clone(),
        prologue: None,
        cycle,
        epilogue: None,
    })
}
