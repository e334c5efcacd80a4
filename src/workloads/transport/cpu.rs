//! The CPU kernels of the transport workload.

use bytemuck::Pod;

use super::calendar::ModelTime;
use super::kernels::Kernels;
use super::packed::{PackedMatrices, StorageSizes};
use super::source_terms::SourceTerms;
use super::spmv::InterpolatedSpmv;
use super::{Ocean, Tracers};
use crate::Error;
use crate::runtime::cpu::memory::{Allocator, Array};
use crate::runtime::cpu::prefetch::Prefetch;
use crate::runtime::cpu::storage_scalar::StorageScalar;
use crate::workloads::cpu_executor::CpuExecutor;
use crate::workloads::executor::Executor;

const ROWS_PER_TASK: usize = 512;
const COLUMNS_PER_TASK: usize = 128;

pub struct CpuKernels {
    cores: CpuExecutor,
    cell_count: usize,
    sizes: StorageSizes,
    prefetch: Prefetch,
    matrices: [PackedMatrices<Array<u8>>; 2],
    y: Array<Tracers>,
    z: Array<Tracers>,
}

pub fn allocate_matrices(
    ocean: &Ocean,
    sizes: StorageSizes,
    allocator: &mut Allocator,
) -> Result<[PackedMatrices<Array<u8>>; 2], Error> {
    PackedMatrices::pack_operators(ocean, sizes, &mut |bytes| {
        let mut array = allocator.allocate_zeroed(bytes.len())?;
        array.as_mut_slice().copy_from_slice(bytes);
        Ok(array)
    })
}

impl CpuKernels {
    pub fn new(thread_count: usize, ocean: &Ocean, sizes: StorageSizes) -> Result<Self, Error> {
        let cell_count = ocean.cell_count();
        let (cores, (matrices, y, z)) = CpuExecutor::with_arrays(thread_count, |allocator| {
            Ok((
                allocate_matrices(ocean, sizes, allocator)?,
                allocator.allocate_zeroed(cell_count)?,
                allocator.allocate_zeroed(cell_count)?,
            ))
        })?;
        let prefetch = Prefetch::new(sizes.count_spmv_bytes(&ocean.explicit[0], true), thread_count);
        Ok(Self { cores, cell_count, sizes, prefetch, matrices, y, z })
    }

    fn run_step<V: StorageScalar, I: Pod + Into<u32>>(&mut self, sources: &SourceTerms, time: &ModelTime) {
        let Self { cores, cell_count, prefetch, matrices: [explicit, implicit], y, z, .. } = self;
        let (cell_count, prefetch, y, z) = (*cell_count, *prefetch, &*y, &*z);
        cores.run_kernel(
            sources.column_count().div_ceil(COLUMNS_PER_TASK),
            #[inline(always)]
            |task| {
                for column in task.get_range(COLUMNS_PER_TASK, sources.column_count()) {
                    let range = sources.cell_range(column);
                    // SAFETY: nothing writes `y`, and columns share no cell.
                    unsafe { sources.evaluate_column(column, time, y.get(range.clone()), z.get_mut(range)) };
                }
            },
        );
        for (matrix, input, output, accumulates) in [(&*explicit, y, z, true), (&*implicit, z, y, false)] {
            cores.run_kernel(
                cell_count.div_ceil(ROWS_PER_TASK),
                #[inline(always)]
                |task| {
                    let rows = task.get_range(ROWS_PER_TASK, cell_count);
                    // SAFETY: nothing writes `input`, tasks share no row, and the caller chose the types by the widths.
                    unsafe {
                        let product = InterpolatedSpmv::<V, I>::new(matrix, time, input.get(0..cell_count), prefetch);
                        product.multiply_rows(rows.start, output.get_mut(rows), accumulates, task.has_avx2);
                    }
                },
            );
        }
    }
}

impl Kernels for CpuKernels {
    fn upload_tracers(&mut self, tracers: &[Tracers]) -> Result<(), Error> {
        self.y.as_mut_slice().copy_from_slice(tracers);
        Ok(())
    }

    fn run_steps(&mut self, sources: &SourceTerms, step_count: usize) -> Result<(), Error> {
        let step = match self.sizes {
            StorageSizes { value: 4, index: 2 } => Self::run_step::<f32, u16>,
            StorageSizes { value: 4, .. } => Self::run_step::<f32, u32>,
            StorageSizes { index: 2, .. } => Self::run_step::<f64, u16>,
            _ => Self::run_step::<f64, u32>,
        };
        let month_count = self.matrices[0].values.len();
        (0..step_count).for_each(|index| step(self, sources, &ModelTime::new(index, month_count)));
        Ok(())
    }

    fn download_tracers(&mut self) -> Result<Vec<Tracers>, Error> {
        Ok(self.y.as_mut_slice().to_vec())
    }

    fn executor(&mut self) -> &mut dyn Executor {
        &mut self.cores
    }
}
