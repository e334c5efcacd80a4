//! The threads that run the parallel host code of an analysis.

use std::sync::{Arc, OnceLock};

use rayon::{ThreadPool, ThreadPoolBuilder};

/// rayon's global pool by default, or a private pool that starts on first use.
#[derive(Clone, Default)]
pub struct HostThreads {
    thread_limit: Option<usize>,
    pool: Arc<OnceLock<Option<ThreadPool>>>,
}

impl HostThreads {
    pub fn new(thread_limit: Option<usize>) -> Self {
        Self { thread_limit, pool: Arc::default() }
    }

    pub fn is_limited(&self) -> bool {
        self.thread_limit.is_some()
    }

    pub fn is_serial(&self) -> bool {
        self.thread_limit == Some(1)
    }

    /// Runs `work`, whose rayon calls then stay within the limit.
    pub fn run_parallel<R: Send>(&self, work: impl FnOnce() -> R + Send) -> R {
        let build_pool = |thread_count| ThreadPoolBuilder::new().num_threads(thread_count).build().ok();
        match self.thread_limit.and_then(|limit| self.pool.get_or_init(|| build_pool(limit)).as_ref()) {
            Some(pool) => pool.install(work),
            None => work(),
        }
    }
}
