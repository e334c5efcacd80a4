//! Runs the library without the GIL, also in a process that `multiprocessing` has forked.

use std::process;
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use pyo3::{PyResult, Python};
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::errors::DeviceError;

/// The process that owns rayon's global pool. A forked child inherits that pool without its threads.
static FIRST_PROCESS_ID: LazyLock<u32> = LazyLock::new(process::id);
/// A forked child's own pool, and its process ID.
static CHILD_POOL: Mutex<Option<(u32, Arc<ThreadPool>)>> = Mutex::new(None);

pub fn run_detached<T: Send>(py: Python, work: impl FnOnce() -> PyResult<T> + Send) -> PyResult<T> {
    if process::id() == *FIRST_PROCESS_ID {
        return py.detach(work);
    }
    let pool = get_child_pool()?;
    py.detach(|| pool.install(work))
}

fn get_child_pool() -> PyResult<Arc<ThreadPool>> {
    let mut child_pool = CHILD_POOL.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some((process_id, pool)) = &*child_pool
        && *process_id == process::id()
    {
        return Ok(Arc::clone(pool));
    }
    let pool = ThreadPoolBuilder::new().build();
    let pool = Arc::new(pool.map_err(|error| DeviceError::new_err(format!("cannot start threads: {error}")))?);
    // Dropping an inherited pool would signal threads that do not exist.
    std::mem::forget(child_pool.replace((process::id(), Arc::clone(&pool))));
    Ok(pool)
}
