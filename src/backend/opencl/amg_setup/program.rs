//! The set-up's program and queue, and the operations of `cl/amg_common.cl`.

use crate::amg::{
    MAX_DISTRIBUTED_ROW_LENGTH, MAX_ROW_SUM, MAX_WEIGHT_COUNT, MIN_RELATIVE_DIAGONAL, MIN_RELATIVE_WEIGHT,
    STRENGTH_THRESHOLD,
};
use crate::error::Error;
use crate::runtime::opencl::OpenClDevice;
use crate::runtime::opencl::queue::{Buffer, Queue, arguments};
use crate::runtime::opencl::scratch::{Array, ScratchQueue};

const SOURCE: &str = concat!(
    include_str!("../../../../cl/amg_common.cl"),
    include_str!("../../../../cl/amg_splitting.cl"),
    include_str!("../../../../cl/amg_interpolation.cl"),
    include_str!("../../../../cl/amg_products.cl"),
    include_str!("../../../../cl/amg_plan.cl"),
);

/// The interpolation of a larger work-group would exceed 32 KiB of local memory.
const MAX_GROUP_SIZE: usize = 256;
/// Work-items that share a row of the interpolation.
const MAX_TEAM_SIZE: usize = 8;
/// Consecutive elements that a work-item of the prefix sum takes at a time.
const SCAN_ITEM_COUNT: usize = 8;
/// Up to this many elements for each work-item, one work-group scans an array faster than two launches would.
const SINGLE_GROUP_SCAN_ITEMS: usize = 32;
/// Each work-group of a prefix sum adds the totals of all earlier ones.
const MAX_SCAN_GROUP_COUNT: usize = 1024;

pub struct SetupProgram {
    pub scratch: ScratchQueue,
    /// One `u32` that a kernel writes and the host reads.
    pub result: Buffer,
}

impl SetupProgram {
    pub fn new(device: &'static OpenClDevice, group_size: usize) -> Result<Self, Error> {
        let group_size = group_size.min(MAX_GROUP_SIZE);
        let counts = [
            ("TEAM_SIZE", group_size.min(MAX_TEAM_SIZE)),
            ("GROUP_SIZE", group_size),
            ("SCAN_ITEM_COUNT", SCAN_ITEM_COUNT),
            ("MAX_WEIGHT_COUNT", MAX_WEIGHT_COUNT),
            ("MAX_DISTRIBUTED_ROW_LENGTH", MAX_DISTRIBUTED_ROW_LENGTH),
        ];
        let thresholds = [
            ("STRENGTH_THRESHOLD", STRENGTH_THRESHOLD),
            ("MAX_ROW_SUM", MAX_ROW_SUM),
            ("MIN_RELATIVE_WEIGHT", MIN_RELATIVE_WEIGHT),
            ("MIN_RELATIVE_DIAGONAL", MIN_RELATIVE_DIAGONAL),
        ];
        let defines = [
            counts.map(|(name, value)| format!("-D{name}={value}")).join(" "),
            thresholds.map(|(name, value)| format!("-D{name}={value:e}")).join(" "),
        ];
        let mut queue = Queue::new(device, SOURCE, &defines.join(" "))?;
        let result = queue.allocate_zeroed(size_of::<u32>())?;
        Ok(Self { scratch: ScratchQueue::new(queue, group_size)?, result })
    }

    /// The work-items that give each of `row_count` rows a team.
    pub fn count_team_items(&self, row_count: usize) -> usize {
        let group_size = self.scratch.group_size;
        row_count.div_ceil((group_size / MAX_TEAM_SIZE).max(1)) * group_size
    }

    /// Each array has one more element, as [`Self::scan_array`] needs.
    pub fn allocate_zeroed<const N: usize>(&mut self, lengths: [usize; N]) -> Result<[Array<u32>; N], Error> {
        let (arrays, byte_count) = self.scratch.allocate_arrays(lengths.map(|length| length + 1))?;
        let quad_count = byte_count / size_of::<[u32; 4]>();
        self.scratch.launch_kernel("clear_array", quad_count, &arguments![quad_count, &arrays[0]])?;
        Ok(arrays)
    }

    /// Queues an exclusive prefix sum of `count` elements in place. Their total becomes element `count`.
    pub fn scan_array(&mut self, elements: &Array<u32>, count: usize) -> Result<(), Error> {
        let Self { scratch, result } = self;
        let (group_size, tile_length) = (scratch.group_size, SCAN_ITEM_COUNT * scratch.group_size);
        let max_group_count = if count <= SINGLE_GROUP_SCAN_ITEMS * group_size { 1 } else { MAX_SCAN_GROUP_COUNT };
        let chunk_length = count.div_ceil(max_group_count).max(1).next_multiple_of(tile_length);
        let group_count = count.div_ceil(chunk_length);
        let chunk_sums = scratch.allocate_array::<u32>(group_count)?;
        let arguments = arguments![count, elements, chunk_length, &chunk_sums, &*result];
        if group_count > 1 {
            scratch.launch_kernel("sum_chunks", group_count * group_size, &arguments[..4])?;
        }
        scratch.launch_kernel("scan_chunks", group_count * group_size, &arguments)
    }

    /// [`Self::scan_array`], which then waits for the total.
    pub fn scan_and_read_total(&mut self, elements: &Array<u32>, count: usize) -> Result<usize, Error> {
        self.scan_array(elements, count)?;
        check_index_count(self.read_result()?)
    }

    pub fn read_result(&self) -> Result<usize, Error> {
        self.scratch.queue.read_value::<u32>(&self.result).map(|value| value as usize)
    }
}

/// The kernels' indices have 32 bits, and their sums saturate.
pub fn check_index_count(count: usize) -> Result<usize, Error> {
    const MAX_COUNT: usize = i32::MAX as usize;
    if count > MAX_COUNT {
        return Err(Error::OutOfMemory(format!("an array of the AMG set-up has over {MAX_COUNT} elements")));
    }
    Ok(count)
}
