//! Launches the kernels of `cl/transport.cl`.

use super::calendar::ModelTime;
use super::kernels::Kernels;
use super::packed::{PackedMatrices, StorageSizes};
use super::source_terms::SourceTerms;
use super::{Model, Ocean, Tracers};
use crate::Error;
use crate::runtime::opencl::OpenClDevice;
use crate::runtime::opencl::queue::{Argument, Buffer, Launch, arguments};
use crate::workloads::executor::Executor;
use crate::workloads::opencl_executor::OpenClExecutor;

const SOURCE: &str = include_str!("../../../cl/transport.cl");
/// Upper bound on the work-items that share a row. Together they read whole cache lines of each array.
const MAX_LANES: usize = 8;
/// More than one, for load balancing.
const GROUPS_PER_CORE: usize = 8;

pub struct OpenClKernels {
    executor: OpenClExecutor,
    cell_count: usize,
    y: Buffer,
    sources: Launch,
    /// The explicit and the implicit SpMV for each interval between month midpoints.
    products: Vec<[Launch; 2]>,
}

impl OpenClKernels {
    pub fn new(
        device: &'static OpenClDevice,
        work_group: Option<usize>,
        ocean: &Ocean,
        sources: &SourceTerms,
        sizes: StorageSizes,
    ) -> Result<Self, Error> {
        let StorageSizes { value, index } = sizes;
        let defines =
            format!("-DMATRIX_BYTES={value} -DINDEX_BYTES={index} -DSTREAMS=1 {}", SourceTerms::format_defines());
        let mut executor = OpenClExecutor::new(device, work_group, SOURCE, &defines)?;
        let (cell_count, group, core_count) = (ocean.cell_count(), executor.group, executor.compute_units);
        let count_groups = |item_count: usize| {
            if group == 1 { item_count.min(GROUPS_PER_CORE * core_count) } else { item_count.div_ceil(group) }
        };

        let queue = &mut executor.queue;
        let [explicit, implicit] =
            PackedMatrices::pack_operators(ocean, sizes, &mut |bytes| queue.upload_slice(bytes))?;
        let (y, z) = (
            queue.allocate_zeroed(size_of::<Tracers>() * cell_count)?,
            queue.allocate_zeroed(size_of::<Tracers>() * cell_count)?,
        );
        let sources = match sources.model {
            Model::Decay => {
                let [iodine, caesium] = sources.decay.map(Argument::Double);
                executor.bind_kernel(
                    "apply_decay",
                    count_groups(cell_count),
                    &arguments![iodine, caesium, cell_count, &y, &z],
                )?
            }
            Model::Nutrients => {
                let (offsets, layers) =
                    (queue.upload_slice(&sources.column_offsets)?, queue.upload_slice(&sources.layers)?);
                let latitudes = queue.upload_slice(&sources.latitudes)?;
                let sun = Argument::Double(0.0);
                let arguments = arguments![sun, sun, sources.column_count(), &offsets, &latitudes, &layers, &y, &z];
                executor.bind_kernel("cycle_nutrients", count_groups(sources.column_count()), &arguments)?
            }
        };

        let bind_spmv = |matrix: &PackedMatrices<Buffer>,
                         month: usize,
                         from: &Buffer,
                         to: &Buffer,
                         accumulates: bool| {
            let PackedMatrices { quad_count, row_offsets, columns, values, diagonals } = matrix;
            let lane_count =
                quad_count.div_ceil(cell_count).next_power_of_two().min(MAX_LANES).min(1 << group.trailing_zeros());
            let next = (month + 1) % values.len();
            let counts = arguments![Argument::Double(0.0), cell_count, lane_count, accumulates];
            let buffers =
                [row_offsets, columns, &values[month], &values[next], &diagonals[month], &diagonals[next], from, to];
            let arguments = [&counts[..], &buffers.map(Argument::from)].concat();
            executor.bind_kernel("multiply_blended", count_groups(cell_count * lane_count), &arguments)
        };
        let bind_month =
            |month| Ok([bind_spmv(&explicit, month, &y, &z, true)?, bind_spmv(&implicit, month, &z, &y, false)?]);
        let products = (0..ocean.month_count()).map(bind_month).collect::<Result<_, Error>>()?;
        Ok(Self { executor, cell_count, y, sources, products })
    }
}

impl Kernels for OpenClKernels {
    fn upload_tracers(&mut self, tracers: &[Tracers]) -> Result<(), Error> {
        self.executor.queue.write_buffer(&self.y, tracers)
    }

    fn run_steps(&mut self, sources: &SourceTerms, step_count: usize) -> Result<(), Error> {
        self.executor.run_iterations(step_count, |queue, step| {
            let ModelTime { months: [month, _], weight, sun } = ModelTime::new(step, self.products.len());
            if sources.model == Model::Nutrients {
                (0..2).try_for_each(|index| self.sources.set_argument(index, Argument::Double(sun[index])))?;
            }
            queue.enqueue_launch(&self.sources)?;
            self.products[month].iter_mut().try_for_each(|product| {
                product.set_argument(0, Argument::Double(weight))?;
                queue.enqueue_launch(product)
            })
        })
    }

    fn download_tracers(&mut self) -> Result<Vec<Tracers>, Error> {
        self.executor.queue.download_values(&self.y, self.cell_count)
    }

    fn executor(&mut self) -> &mut dyn Executor {
        &mut self.executor
    }
}
