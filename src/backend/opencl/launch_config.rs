//! Work-group sizes and grids: wide groups with interleaved data on a GPU, one work-item per subdomain on a CPU.

use crate::backend::layout::SpmvShape;
use crate::error::Error;
use crate::krylov::DOTS;
use crate::runtime::opencl::OpenClDevice;
use crate::runtime::opencl::queue::Grid;

/// Local memory that a driver may reserve.
const RESERVED_LOCAL_BYTES: usize = 256;
/// With up to this many cells per compute unit, a GPU is latency-bound rather than bandwidth-bound.
const SMALL_SYSTEM_CELLS: usize = 3072;
/// Work-items resident on a GPU's compute unit, as their registers allow. OpenCL 1.2 has no query for it.
const RESIDENT_ITEMS: usize = 768;
/// The same for the triangular solves, which use 96 registers on NVIDIA up to block size 2, and 128 above it.
const RESIDENT_SOLVE_ITEMS: [usize; 2] = [640, 512];
/// The number of interleaved records. This is only a memory layout, and is correct for any warp width.
const SLICE_SIZE: usize = 32;
const MAX_LONG_ROW_LANES: usize = 16;
/// The host adds up their partial sums.
const DOT_GROUPS_PER_UNIT: usize = 6;

#[derive(Clone, Copy, Debug)]
pub struct LaunchConfig {
    /// The work-group size of the vector and SpMV kernels.
    pub group_size: usize,
    /// Work-items that share a subdomain.
    pub subdomain_group_size: usize,
    pub spmv_format: SpmvShape,
    /// Whether the multigrid's small steps share a launch of work-groups that wait for each other.
    pub chains_steps: bool,
    /// A small system runs each kernel as one wave of work-groups.
    is_small: bool,
    pub(super) compute_units: usize,
    local_bytes: usize,
}

impl LaunchConfig {
    /// `work_group` overrides both group sizes.
    pub fn new(device: &OpenClDevice, cell_count: usize, work_group: Option<usize>) -> Result<Self, Error> {
        let is_small = cell_count <= SMALL_SYSTEM_CELLS * device.compute_units;
        let group_size = device.choose_group_size(work_group, 256)?;
        let subdomain_group_size = device.choose_group_size(work_group, if is_small { 128 } else { 64 })?;
        let spmv_format = match group_size {
            1 => SpmvShape::CSR,
            _ => SpmvShape {
                slice_height: SLICE_SIZE,
                lanes_per_long_row: MAX_LONG_ROW_LANES.min(1 << group_size.trailing_zeros()),
            },
        };
        let local_bytes =
            (device.local_memory_bytes as usize).saturating_sub(RESERVED_LOCAL_BYTES + 8 * DOTS * subdomain_group_size);
        Ok(Self {
            group_size,
            subdomain_group_size,
            spmv_format,
            chains_steps: device.can_chain_groups && group_size > 1,
            is_small,
            compute_units: device.compute_units,
            local_bytes,
        })
    }

    /// The maximum row count of a work vector in local memory.
    pub fn count_local_rows(&self, block_size: usize) -> usize {
        self.local_bytes / (8 * block_size)
    }

    /// The number of subdomains that a GPU solves concurrently.
    pub fn count_resident_subdomains(&self, block_size: usize) -> usize {
        let resident_items = RESIDENT_SOLVE_ITEMS[usize::from(block_size > 2)];
        self.compute_units * (resident_items / self.subdomain_group_size).clamp(1, 16)
    }

    /// A grid for `item_count` items: enough work-groups to fill the device, and few enough for a cheap reduction.
    pub(super) fn choose_grid(&self, item_count: usize) -> Grid {
        let (chunk_size, groups_per_unit) = match (self.group_size, self.is_small) {
            (1, _) => (1024, 8),
            (size, true) => (size, RESIDENT_ITEMS.div_ceil(size)),
            // Several waves, so that a partly filled last wave costs little.
            (size, false) => (size, (4 * RESIDENT_ITEMS).div_ceil(size)),
        };
        let chunk_count = item_count.div_ceil(chunk_size).max(1);
        let chunks_per_group = chunk_count.div_ceil(groups_per_unit * self.compute_units);
        Grid { group_count: chunk_count.div_ceil(chunks_per_group), group_size: self.group_size }
    }

    pub(super) fn get_single_group_grid(&self) -> Grid {
        Grid { group_count: 1, group_size: self.group_size }
    }

    /// Whether reducing the dot products in every work-group of an update is cheaper than a separate launch.
    pub(super) fn should_fuse_scalars(&self, subdomain_count: usize) -> bool {
        (self.is_small || self.group_size == 1) && subdomain_count <= 12 * self.compute_units
    }

    /// The work-groups of a multigrid step with a group size of 1. Each needs its own scratch.
    pub fn count_cpu_groups(&self) -> usize {
        4 * self.compute_units
    }

    /// The blocks that the factorisation keeps in local memory.
    pub(super) fn count_pivot_terms(&self, block_size: usize) -> usize {
        (self.local_bytes / 2 / (8 * block_size.pow(2))).clamp(1, self.subdomain_group_size)
    }

    /// The ranges of entries that `batch_count` batches of dot products each split a vector into.
    pub(super) fn count_dot_ranges(&self, unknown_count: usize, batch_count: usize) -> usize {
        let min_range_length = if self.group_size == 1 { 1024 } else { 2 * self.group_size };
        (DOT_GROUPS_PER_UNIT * self.compute_units / batch_count).min(unknown_count / min_range_length).max(1)
    }

    /// The size of `count` records, rounded up to whole slices.
    pub(super) fn count_record_bytes(&self, count: usize, bytes_per_record: usize) -> usize {
        count.max(1).next_multiple_of(self.spmv_format.slice_height) * bytes_per_record
    }
}
