//! What the two ways to run kernels have in common.

use std::time::Duration;

use crate::Error;

/// What a job holds of its device.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ResourceUsage {
    /// Native threads, or the OpenCL device's compute units.
    pub thread_count: usize,
    /// Work-items in a group; `None` on the native back end.
    pub work_group: Option<usize>,
    /// Building the device's program.
    pub compile_time: Duration,
    /// Memory on the device.
    pub device_bytes: u64,
}

pub(super) trait Executor {
    fn usage(&self) -> ResourceUsage;

    /// Times every launch from now on.
    fn start_profile(&mut self) -> Result<(), Error>;

    /// Stops timing, and returns each launch's time.
    fn finish_profile(&mut self) -> Result<Vec<Duration>, Error>;
}
