//! A thread pool whose workers spin between launches, since a launch may last only microseconds.

use std::cell::UnsafeCell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use crossbeam_utils::CachePadded;

use crate::error::Error;

/// Spins before a waiting thread starts to yield.
const SPIN_COUNT: usize = 1000;
/// Spins before the caller takes over from a worker that missed the previous job; enough if it is scheduled again.
const LATE_WORKER_SPIN_COUNT: usize = 50;
/// Idle time after which a worker parks.
const IDLE_TIMEOUT: Duration = Duration::from_millis(2);
/// With fewer tasks for each thread, work stealing costs more than it saves.
const MIN_TASKS_FOR_STEALING: usize = 4;

/// Takes a task index and a thread index. Concurrent calls have different thread indices.
type Kernel<'a> = dyn Fn(usize, usize) + Sync + 'a;

#[derive(Clone, Copy)]
struct Job {
    kernel: *const Kernel<'static>,
    task_count: usize,
}

pub struct SpinThreadPool {
    state: Arc<PoolState>,
    workers: Vec<JoinHandle<()>>,
    /// Whether a worker missed the previous job.
    has_late_worker: bool,
}

struct PoolState {
    /// The number of published jobs. `job` is written before it is incremented, and read after.
    epoch: CachePadded<AtomicUsize>,
    /// `None` makes the workers exit.
    job: UnsafeCell<Option<Job>>,
    /// The workers' task ranges that are not finished.
    pending_count: CachePadded<AtomicUsize>,
    parked_count: AtomicUsize,
    has_panicked: AtomicBool,
    /// For each thread, the last epoch in which its task range was claimed, by that thread or by the caller.
    claimed_epochs: Vec<CachePadded<AtomicUsize>>,
    /// The next task in each thread's range, under work stealing.
    next_tasks: Vec<CachePadded<AtomicUsize>>,
}

// SAFETY: `job` is written only while no task range is pending, and its kernel is `Sync`.
unsafe impl Send for PoolState {}
// SAFETY: as above.
unsafe impl Sync for PoolState {}

impl SpinThreadPool {
    /// `thread_count` includes the caller's thread, which has index 0.
    pub fn new(thread_count: usize) -> Result<Self, Error> {
        let state = Arc::new(PoolState {
            epoch: CachePadded::default(),
            job: UnsafeCell::new(None),
            pending_count: CachePadded::default(),
            parked_count: AtomicUsize::new(0),
            has_panicked: AtomicBool::new(false),
            claimed_epochs: (0..thread_count).map(|_| CachePadded::default()).collect(),
            next_tasks: (0..thread_count).map(|_| CachePadded::default()).collect(),
        });
        let mut pool = Self { state, workers: Vec::new(), has_late_worker: false };
        for thread_index in 1..thread_count {
            let state = Arc::clone(&pool.state);
            let worker = thread::Builder::new().spawn(move || state.run_worker(thread_index));
            pool.workers
                .push(worker.map_err(|error| Error::Device(format!("cannot start {thread_count} threads: {error}")))?);
        }
        Ok(pool)
    }

    pub fn thread_count(&self) -> usize {
        self.state.next_tasks.len()
    }

    /// Runs each task once. A thread starts on the same range of tasks in every call, which keeps its cache warm.
    pub fn run_tasks(&mut self, task_count: usize, kernel: &Kernel) {
        if self.workers.is_empty() || task_count <= 1 {
            return (0..task_count).for_each(|task| kernel(task, 0));
        }
        let state = &self.state;
        if state.is_work_stealing(task_count) {
            (0..self.thread_count())
                .for_each(|index| state.next_tasks[index].store(state.get_first_task(index, task_count), Relaxed));
        }
        // SAFETY: workers use the pointer only while a range is pending, and this call returns or unwinds only after.
        let erased_kernel = unsafe { std::mem::transmute::<*const Kernel, *const Kernel<'static>>(kernel) };
        let epoch = self.publish_job(Some(Job { kernel: erased_kernel, task_count }));
        state.run_task_range(0, task_count, kernel);
        let is_done = || state.pending_count.load(Acquire) == 0;
        let spin_count = if std::mem::take(&mut self.has_late_worker) { LATE_WORKER_SPIN_COUNT } else { SPIN_COUNT };
        // A worker that has not started by now is descheduled, possibly for milliseconds.
        if !spin_until(is_done, spin_count) {
            for thread_index in (1..self.thread_count()).filter(|&index| state.claim_task_range(index, epoch)) {
                state.run_task_range(thread_index, task_count, kernel);
                state.pending_count.fetch_sub(1, Relaxed);
                self.has_late_worker = true;
            }
        }
        wait_until(is_done, thread::yield_now);
        assert!(!state.has_panicked.swap(false, Relaxed), "a kernel panicked");
    }

    /// Returns the job's epoch.
    fn publish_job(&self, job: Option<Job>) -> usize {
        // SAFETY: no range is pending, and a worker reads `job` only after it has claimed its range in the new epoch.
        unsafe { *self.state.job.get() = job };
        self.state.pending_count.store(self.workers.len(), Relaxed);
        let epoch = self.state.epoch.fetch_add(1, SeqCst) + 1;
        if self.state.parked_count.load(SeqCst) > 0 {
            self.workers.iter().for_each(|worker| worker.thread().unpark());
        }
        epoch
    }
}

impl Drop for SpinThreadPool {
    fn drop(&mut self) {
        self.publish_job(None);
        self.workers.drain(..).for_each(|worker| drop(worker.join()));
    }
}

impl PoolState {
    fn run_worker(&self, thread_index: usize) {
        let mut last_epoch = 0;
        loop {
            let has_new_job = || self.epoch.load(SeqCst) != last_epoch;
            let mut idle_since = None;
            wait_until(has_new_job, || {
                if idle_since.get_or_insert_with(Instant::now).elapsed() < IDLE_TIMEOUT {
                    return thread::yield_now();
                }
                self.parked_count.fetch_add(1, SeqCst);
                if !has_new_job() {
                    thread::park();
                }
                self.parked_count.fetch_sub(1, SeqCst);
            });
            last_epoch = self.epoch.load(Acquire);
            if !self.claim_task_range(thread_index, last_epoch) {
                continue;
            }
            // SAFETY: the caller keeps `job` unchanged, and its kernel alive, until `pending_count` is zero.
            let Some(Job { kernel, task_count }) = (unsafe { *self.job.get() }) else { return };
            // SAFETY: as above.
            self.run_task_range(thread_index, task_count, unsafe { &*kernel });
            self.pending_count.fetch_sub(1, Release);
        }
    }

    /// Returns true only for the first call in `epoch`. A finished job has all its ranges claimed, so it gives false.
    fn claim_task_range(&self, thread_index: usize, epoch: usize) -> bool {
        let claimed_epoch = &self.claimed_epochs[thread_index];
        claimed_epoch.load(Relaxed) < epoch && claimed_epoch.fetch_max(epoch, Relaxed) < epoch
    }

    fn is_work_stealing(&self, task_count: usize) -> bool {
        task_count >= MIN_TASKS_FOR_STEALING * self.next_tasks.len()
    }

    fn get_first_task(&self, thread_index: usize, task_count: usize) -> usize {
        (task_count * thread_index).div_ceil(self.next_tasks.len())
    }

    /// Runs a thread's tasks and then, under work stealing, the other threads' remaining ones. It catches panics.
    fn run_task_range(&self, thread_index: usize, task_count: usize, kernel: &Kernel) {
        let thread_count = self.next_tasks.len();
        let result = catch_unwind(AssertUnwindSafe(|| {
            if !self.is_work_stealing(task_count) {
                let tasks =
                    self.get_first_task(thread_index, task_count)..self.get_first_task(thread_index + 1, task_count);
                return tasks.for_each(|task| kernel(task, thread_index));
            }
            for owner in (thread_index..thread_count).chain(0..thread_index) {
                let (next_task, end) = (&self.next_tasks[owner], self.get_first_task(owner + 1, task_count));
                while next_task.load(Relaxed) < end {
                    let task = next_task.fetch_add(1, Relaxed);
                    if task < end {
                        kernel(task, thread_index);
                    }
                }
            }
        }));
        if result.is_err() {
            self.has_panicked.store(true, Relaxed);
        }
    }
}

/// Returns false if `is_done` is still false after `spin_count` spins.
fn spin_until(is_done: impl Fn() -> bool, spin_count: usize) -> bool {
    for _ in 0..spin_count {
        if is_done() {
            return true;
        }
        std::hint::spin_loop();
    }
    false
}

fn wait_until(is_done: impl Fn() -> bool, mut back_off: impl FnMut()) {
    if !spin_until(&is_done, SPIN_COUNT) {
        while !is_done() {
            back_off();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn runs_each_task_once_after_workers_parked() {
        let mut pool = SpinThreadPool::new(3).unwrap();
        for task_count in [0, 1, 2, 3, 11, 12, 1000] {
            let run_counts: Vec<AtomicUsize> = (0..task_count).map(|_| AtomicUsize::new(0)).collect();
            pool.run_tasks(task_count, &|task, _| _ = run_counts[task].fetch_add(1, Relaxed));
            assert!(run_counts.iter().all(|count| count.load(Relaxed) == 1));
            thread::sleep(2 * IDLE_TIMEOUT);
        }
    }

    #[test]
    fn propagates_task_panic_and_stays_usable() {
        let mut pool = SpinThreadPool::new(3).unwrap();
        // In the caller's range and in a worker's, without work stealing and with it.
        for (task_count, failing_task) in [(3, 0), (3, 2), (12, 0), (12, 11)] {
            let completed_count = AtomicUsize::new(0);
            let kernel = |task: usize, _: usize| {
                assert_ne!(task, failing_task, "injected failure");
                thread::sleep(Duration::from_millis(1));
                completed_count.fetch_add(1, Relaxed);
            };
            let payload = catch_unwind(AssertUnwindSafe(|| pool.run_tasks(task_count, &kernel))).unwrap_err();
            assert_eq!(payload.downcast_ref(), Some(&"a kernel panicked"));
            // The kernel borrows the caller's stack, so `run_tasks` must wait for all other tasks before it unwinds.
            assert_eq!(completed_count.swap(0, Relaxed), task_count - 1);

            pool.run_tasks(task_count, &|_, _| _ = completed_count.fetch_add(1, Relaxed));
            assert_eq!(completed_count.into_inner(), task_count);
        }
    }
}
