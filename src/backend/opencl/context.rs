//! The solver's program, compiled for one layout, and what allocating buffers and binding kernels needs.

use std::sync::Arc;

use super::LaunchConfig;
use crate::backend::Operation;
use crate::backend::layout::{Layout, MAX_FSAI_ROW_LENGTH, StoragePrecision};
use crate::error::Error;
use crate::preconditioner::Precond;
use crate::runtime::opencl::OpenClDevice;
use crate::runtime::opencl::queue::{self, Grid};

pub type Queue = queue::Queue<Operation>;
pub type Launch = queue::Launch<Operation>;

/// Entries that a work-item of the multigrid cycle reads at a time.
pub const CYCLE_ITEM_ENTRIES: usize = 4;
/// The terms that one launch of `combine_vectors` adds.
pub const COMBINED_TERMS: usize = 20;
/// A packed matrix up to this size is assumed to stay in cache, since OpenCL does not report the last level's size.
const CACHED_MATRIX_BYTES: usize = 20 << 20;

const SOURCE: &str = concat!(
    include_str!("../../../cl/common.cl"),
    include_str!("../../../cl/scalars.cl"),
    include_str!("../../../cl/vectors.cl"),
    include_str!("../../../cl/basis.cl"),
    include_str!("../../../cl/spmv.cl"),
    include_str!("../../../cl/dense_block.cl"),
    include_str!("../../../cl/pack.cl"),
    include_str!("../../../cl/subdomain.cl"),
    include_str!("../../../cl/triangular_solve.cl"),
    include_str!("../../../cl/ilu_factor.cl"),
    include_str!("../../../cl/fsai.cl"),
    include_str!("../../../cl/step_schedule.cl"),
    include_str!("../../../cl/multigrid.cl"),
    include_str!("../../../cl/refresh.cl"),
    include_str!("../../../cl/pressure.cl"),
    include_str!("../../../cl/halo.cl"),
);

pub struct KernelContext {
    pub queue: Queue,
    pub layout: Arc<Layout>,
    pub config: LaunchConfig,
    pub precision: StoragePrecision,
    pub options: KernelOptions,
}

/// The compile-time choices that depend on the subdomains.
#[derive(Clone, Copy)]
pub struct KernelOptions {
    pub index_bytes: usize,
    /// Whether every subdomain's work vector fits local memory.
    pub has_local_work: bool,
    /// Whether the updates reduce the dot products themselves, instead of a separate launch.
    pub fuses_scalars: bool,
}

impl KernelOptions {
    fn new(layout: &Layout, config: &LaunchConfig) -> Self {
        let subdomains = layout.get_ilu().map_or(&[][..], |ilu| &ilu.subdomains);
        let max_rows = subdomains.iter().map(|subdomain| subdomain.row_count()).max().unwrap_or(0);
        let max_steps = subdomains.iter().map(|subdomain| subdomain.tasks.step_count() as usize).max().unwrap_or(0);
        Self {
            index_bytes: if max_rows.max(max_steps) <= u16::MAX.into() { 2 } else { 4 },
            has_local_work: max_rows <= config.count_local_rows(layout.block_size),
            fuses_scalars: layout.border.is_none()
                && layout.basis_size == 0
                && config.should_fuse_scalars(subdomains.len().max(1)),
        }
    }
}

impl KernelContext {
    pub fn new(
        device: &'static OpenClDevice,
        config: LaunchConfig,
        layout: Arc<Layout>,
        precision: StoragePrecision,
    ) -> Result<Self, Error> {
        let options = KernelOptions::new(&layout, &config);
        let defines = [
            ("BLOCK_SIZE", layout.block_size),
            ("GROUP_SIZE", config.group_size),
            ("SUBDOMAIN_GROUP_SIZE", config.subdomain_group_size),
            ("SLICE_SIZE", config.spmv_format.slice_height),
            ("LONG_ROW_LANES", config.spmv_format.lanes_per_long_row),
            ("MATRIX_BYTES", precision.matrix_bytes),
            ("FACTOR_BYTES", precision.factor_bytes),
            ("INDEX_BYTES", options.index_bytes),
            ("HAS_LOCAL_WORK", options.has_local_work.into()),
            ("FUSES_SCALARS", options.fuses_scalars.into()),
            ("SKIPS_ZEROS", layout.has_nonzero_masks().into()),
            (
                "STREAMS",
                (layout.block_count * layout.block_size.pow(2) * precision.matrix_bytes > CACHED_MATRIX_BYTES).into(),
            ),
            ("HAS_CPR", (layout.precond == Precond::Cpr).into()),
            ("PRESSURE_INDEX", layout.pressure_index),
            ("HAS_ILU", layout.get_ilu().is_some().into()),
            ("HAS_BASIS", (layout.basis_size > 0).into()),
            ("COMBINED_TERMS", COMBINED_TERMS),
            ("CHAINS_STEPS", config.chains_steps.into()),
            ("PIVOT_TERM_COUNT", config.count_pivot_terms(layout.block_size)),
            ("HAS_HALO", layout.border.is_some().into()),
            ("CYCLE_ITEM_ENTRIES", CYCLE_ITEM_ENTRIES),
            ("MAX_FSAI_ROW_BLOCKS", layout.get_fsai().map_or(0, |_| MAX_FSAI_ROW_LENGTH)),
        ];
        let queue = Queue::new(device, SOURCE, &defines.map(|(name, value)| format!("-D{name}={value}")).join(" "))?;
        Ok(Self { queue, layout, config, precision, options })
    }

    /// The grid of the kernels that take one unknown a work-item.
    pub fn get_vector_grid(&self) -> Grid {
        self.config.choose_grid(self.layout.unknown_count())
    }
}
