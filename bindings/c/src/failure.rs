//! Turns errors and panics into return codes and the thread's last error.

use std::cell::RefCell;
use std::ffi::{CString, c_int};
use std::panic::{AssertUnwindSafe, catch_unwind};

use darcybench::{Error, FailureCode};

/// The call succeeded; a solve has converged.
pub const DARCYBENCH_OK: c_int = 0;
/// The solve did not converge, or the factorisation met a singular pivot.
pub const DARCYBENCH_NO_SOLUTION: c_int = 1;
/// An argument, an option or the order of the calls is invalid.
pub const DARCYBENCH_BAD_INPUT: c_int = 2;
/// A device is missing or has failed, memory ran out, or the library met an internal error.
pub const DARCYBENCH_RESOURCE_FAILURE: c_int = 3;

// The header needs literals.
const _: () = assert!(
    DARCYBENCH_NO_SOLUTION == FailureCode::NoSolution as c_int
        && DARCYBENCH_BAD_INPUT == FailureCode::BadInput as c_int
        && DARCYBENCH_RESOURCE_FAILURE == FailureCode::Resource as c_int
);

thread_local!(pub static LAST_ERROR: RefCell<CString> = RefCell::default());

pub struct Failure {
    pub code: FailureCode,
    pub message: String,
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self { code: error.kind().into(), message: error.to_string() }
    }
}

/// Runs the body of an exported function, and returns its code. No panic leaves it.
pub fn run_guarded(call: impl FnOnce() -> Result<(), Failure>) -> c_int {
    let Failure { code, message } = match catch_unwind(AssertUnwindSafe(call)) {
        Ok(Ok(())) => return DARCYBENCH_OK,
        Ok(Err(failure)) => failure,
        Err(payload) => {
            let cause = payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref().copied());
            let message = format!("internal error: {}", cause.unwrap_or("a panic without a message"));
            Failure { code: FailureCode::Resource, message }
        }
    };
    let message = CString::new(message.replace('\0', " ")).unwrap_or_default();
    // In an `atexit` handler the thread's storage is gone, and only the code remains.
    let _ = LAST_ERROR.try_with(|last_error| last_error.replace(message));
    code as c_int
}
