//! Lets a long command publish its results on SIGINT or SIGTERM.

use std::mem::ManuallyDrop;
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::failure::{Failure, FailureCode};

/// On SIGINT or SIGTERM, runs `handler` on its own thread, and then exits without waiting for the main thread.
pub fn exit_on_interrupt(mut handler: impl FnMut() + Send + 'static) -> Result<(), Failure> {
    // `ctrlc` also traps SIGHUP, which would defeat `nohup`, so its disposition is restored.
    // SAFETY: `SIG_IGN` is a valid disposition.
    #[cfg(unix)]
    let hangup_disposition = unsafe { libc::signal(libc::SIGHUP, libc::SIG_IGN) };
    let result = ctrlc::set_handler(move || {
        handler();
        // SAFETY: `_exit` has no preconditions. `process::exit` would run a driver's destructors during its kernels.
        unsafe { libc::_exit(FailureCode::Interrupted as i32) }
    });
    // SAFETY: `signal` returned this disposition for the same signal.
    #[cfg(unix)]
    unsafe {
        libc::signal(libc::SIGHUP, hangup_disposition)
    };
    result.map_err(|error| Failure::new(FailureCode::Resource, error))
}

/// Locks `results` and never unlocks them, so that only one of the main thread and the handler publishes them.
pub fn lock_until_exit<T>(results: &Mutex<T>) -> ManuallyDrop<MutexGuard<'_, T>> {
    ManuallyDrop::new(results.lock().unwrap_or_else(PoisonError::into_inner))
}
