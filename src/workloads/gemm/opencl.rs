//! Binds the kernel of `cl/gemm.cl`.

use crate::Error;
use crate::runtime::opencl::OpenClDevice;
use crate::runtime::opencl::queue::arguments;
use crate::workloads::opencl_executor::OpenClExecutor;
use crate::workloads::simulation::OpenClKernels;

const SOURCE: &str = include_str!("../../../cl/gemm.cl");
const ITEM_EXTENT: usize = 8;
const MAX_GROUP_ROWS: usize = 16;

pub fn create_kernels(
    [m, n, depth]: [usize; 3],
    device: &'static OpenClDevice,
    group_size: usize,
) -> Result<OpenClKernels, Error> {
    let group_rows = (1..=MAX_GROUP_ROWS).rfind(|&rows| group_size.is_multiple_of(rows)).unwrap_or(1);
    let defines = format!("-DGROUP_ROWS={group_rows} -DITEM_EXTENT={ITEM_EXTENT}");
    let mut executor = OpenClExecutor::for_simulation(device, group_size, SOURCE, &defines)?;
    let input = executor.queue.allocate_zeroed(4 * (m + n) * depth)?;
    let output = executor.queue.allocate_zeroed(4 * m * n)?;
    let tile_count = m.div_ceil(ITEM_EXTENT * group_rows) * n.div_ceil(ITEM_EXTENT * group_size / group_rows);
    let cycle = vec![executor.bind_kernel("multiply_tiles", tile_count, &arguments![&input, &output, m, n, depth])?];
    Ok(OpenClKernels { executor, input, output, prologue: None, cycle, epilogue: None })
}
