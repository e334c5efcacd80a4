//! The native kernel of the radiation workload.

use std::array::from_fn;

use super::optics::{INPUT_COUNT, OUTPUT_COUNT, compute_layer};
use crate::Error;
use crate::runtime::cpu::memory::{Allocator, Array};
use crate::workloads::cpu_executor::CpuExecutor;
use crate::workloads::simulation::{NativeKernels, StatelessKernels};

const COLUMNS_PER_TASK: usize = 2048;

pub fn create_kernels(
    column_count: usize,
    layer_count: usize,
    allocator: &mut Allocator,
) -> Result<Box<dyn NativeKernels>, Error> {
    let tasks_per_row = column_count.div_ceil(COLUMNS_PER_TASK);
    let kernel = move |cores: &mut CpuExecutor, input: &[f32], output: &Array<f32>| {
        cores.run_kernel(
            layer_count / column_count * tasks_per_row,
            #[inline(always)]
            |task| {
                let first_column = task.index % tasks_per_row * COLUMNS_PER_TASK;
                let length = COLUMNS_PER_TASK.min(column_count - first_column);
                let first = task.index / tasks_per_row * column_count + first_column;
                let get_range = |field: usize| field * layer_count + first..field * layer_count + first + length;
                // SAFETY: each layer belongs to one task.
                let [a, b, c, d, e] = from_fn(|field| unsafe { output.get_mut(get_range(field)) });
                let cosines = &input[INPUT_COUNT * layer_count + first_column..][..length];
                compute_row(from_fn(|field| &input[get_range(field)]), cosines, a, b, c, d, e);
            },
        );
    };
    StatelessKernels::create_boxed(
        [INPUT_COUNT * layer_count + column_count, OUTPUT_COUNT * layer_count],
        allocator,
        kernel,
    )
}

/// The outputs are separate arguments, since only then does the compiler know that they do not alias.
#[inline(always)]
fn compute_row(
    [depths, albedos, asymmetries]: [&[f32]; INPUT_COUNT],
    cosines: &[f32],
    direct_reflectances: &mut [f32],
    direct_transmittances: &mut [f32],
    diffuse_reflectances: &mut [f32],
    diffuse_transmittances: &mut [f32],
    beams: &mut [f32],
) {
    for (i, &mu) in cosines.iter().enumerate() {
        [
            direct_reflectances[i],
            direct_transmittances[i],
            diffuse_reflectances[i],
            diffuse_transmittances[i],
            beams[i],
        ] = compute_layer([depths[i], albedos[i], asymmetries[i]], mu);
    }
}
