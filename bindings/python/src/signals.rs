//! Runs Python's signal handlers during a long solve, so that Ctrl-C ends it.

use std::cell::{Cell, RefCell};
use std::time::{Duration, Instant};

use pyo3::{PyErr, PyResult, Python};

/// A check takes the GIL, for which it may wait 5 ms if another thread is busy.
const CHECK_INTERVAL: Duration = Duration::from_millis(100);

thread_local! {
    static LAST_CHECK: Cell<Instant> = Cell::new(Instant::now());
    static IS_IN_HANDLER: Cell<bool> = const { Cell::new(false) };
    static HANDLER_EXCEPTION: RefCell<Option<PyErr>> = const { RefCell::new(None) };
}

/// A solver's cancellation check: whether a signal handler has raised an exception.
pub fn has_handler_raised() -> bool {
    if LAST_CHECK.get().elapsed() >= CHECK_INTERVAL {
        IS_IN_HANDLER.set(true);
        HANDLER_EXCEPTION.set(Python::try_attach(|py| py.check_signals().err()).flatten());
        IS_IN_HANDLER.set(false);
        LAST_CHECK.set(Instant::now());
    }
    HANDLER_EXCEPTION.with_borrow(Option::is_some)
}

/// Whether this thread runs a signal handler inside a solve, and so holds that solver's lock.
pub fn is_in_handler() -> bool {
    IS_IN_HANDLER.get()
}

/// Runs `solve`, and returns the exception that has cancelled it, if any.
pub fn run_interruptible<T>(solve: impl FnOnce() -> PyResult<T>) -> PyResult<T> {
    LAST_CHECK.set(Instant::now());
    let result = solve();
    HANDLER_EXCEPTION.take().map_or(result, Err)
}
