//! Measures a device's memory bandwidth and launch overhead.

use std::time::Instant;

use super::OpenClDevice;
use super::queue::{Grid, PADDING_BYTES, Queue, arguments};
use crate::error::Error;
use crate::runtime::Limits;

const TRIAD_REPETITIONS: usize = 7;
const EMPTY_LAUNCH_COUNT: u32 = 1000;
/// The `double2` that each work-item of the triad handles.
const ELEMENT_BYTES: usize = 16;

pub fn measure_limits(device: &'static OpenClDevice) -> Result<Limits, Error> {
    let mut queue = Queue::new(device, include_str!("../../../cl/limits.cl"), "")?;
    let group_size = device.max_group_size.min(256);
    let preferred_bytes: u64 = if device.is_cpu { 256 << 20 } else { 1 << 30 };
    let max_bytes = device.max_buffer_bytes.min(device.memory_bytes / 8).saturating_sub(PADDING_BYTES as u64);
    let groups = (preferred_bytes.min(max_bytes) as usize / (ELEMENT_BYTES * group_size)).max(1);
    let bytes = ELEMENT_BYTES * group_size * groups;
    // Not zeros, which memory compression moves faster than real data.
    let values: Vec<f64> = (0..bytes / 8).map(|index| 1.0 / (index as f64 + 3.0)).collect();
    let (a, b, c) = (queue.allocate_zeroed(bytes)?, queue.upload_slice(&values)?, queue.upload_slice(&values)?);
    let triad =
        queue.bind_kernel("compute_triad", (), Grid { group_count: groups, group_size }, &arguments![&a, &b, &c])?;
    let empty_launch = queue.bind_kernel("do_nothing", (), Grid { group_count: 1, group_size }, &arguments![0u32])?;

    queue.start_profile()?;
    queue.enqueue_launches([&triad; TRIAD_REPETITIONS])?;
    let min_time = queue.finish_profile()?.into_iter().map(|(_, time)| time).min().unwrap_or_default();
    queue.enqueue_launch(&empty_launch)?;
    queue.finish_commands()?;
    let start = Instant::now();
    (0..EMPTY_LAUNCH_COUNT).try_for_each(|_| queue.enqueue_launch(&empty_launch))?;
    queue.finish_commands()?;
    Ok(Limits { bandwidth: 3.0 * bytes as f64 / min_time.as_secs_f64(), launch: start.elapsed() / EMPTY_LAUNCH_COUNT })
}
