//! Measures the host's memory bandwidth and the thread pool's launch latency.

use std::time::Instant;

use super::memory::Allocator;
use super::thread_pool::SpinThreadPool;
use crate::error::Error;
use crate::runtime::Limits;

/// Each of the STREAM triad's three arrays has 256 MiB, so that they exceed any cache.
const TRIAD_LENGTH: usize = 32 << 20;
const TRIAD_REPETITIONS: usize = 5;
const EMPTY_LAUNCH_COUNT: u32 = 2000;

pub fn measure_limits(thread_count: usize) -> Result<Limits, Error> {
    let mut pool = SpinThreadPool::new(thread_count)?;
    let mut allocator = Allocator::new(&mut pool);
    let [a, b, c] = [
        allocator.allocate_zeroed::<f64>(TRIAD_LENGTH)?,
        allocator.allocate_zeroed(TRIAD_LENGTH)?,
        allocator.allocate_zeroed(TRIAD_LENGTH)?,
    ];
    let mut min_seconds = f64::INFINITY;
    for _ in 0..TRIAD_REPETITIONS {
        let start = Instant::now();
        pool.run_tasks(thread_count, &|task, _| {
            let range = TRIAD_LENGTH * task / thread_count..TRIAD_LENGTH * (task + 1) / thread_count;
            // SAFETY: the tasks' ranges are disjoint.
            let (a, b, c) = unsafe { (a.get_mut(range.clone()), b.get(range.clone()), c.get(range)) };
            a.iter_mut().zip(b).zip(c).for_each(|((a, b), c): ((_, &f64), &f64)| *a = b + 3.0 * c);
        });
        min_seconds = min_seconds.min(start.elapsed().as_secs_f64());
    }
    let start = Instant::now();
    (0..EMPTY_LAUNCH_COUNT).for_each(|_| pool.run_tasks(thread_count, &|_, _| {}));
    Ok(Limits { bandwidth: (3 * 8 * TRIAD_LENGTH) as f64 / min_seconds, launch: start.elapsed() / EMPTY_LAUNCH_COUNT })
}
