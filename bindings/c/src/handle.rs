//! The state behind a `darcybench_solver` pointer.

use std::collections::BTreeMap;
use std::ffi::{c_char, c_int};
use std::ptr;

use darcybench::{ArrayRegistration, Device, FailureCode, Solver, Stop};

use crate::arguments::{check_count, read_options, reject_null};
use crate::failure::{Failure, run_guarded};
use crate::pattern::{DARCYBENCH_SCALAR_CSR, read_pattern, to_layout};

/// A solver for one pattern.
pub struct SolverHandle {
    pub solver: Solver,
    pub stop: Stop,
    pub device: Device,
    /// By address.
    pub registered_arrays: BTreeMap<usize, ArrayRegistration>,
    /// Set during each call, so that it stays set after a panic.
    pub has_panicked: bool,
}

/// The body of the exported functions that create a solver, with their contract.
pub unsafe fn create_handle<I: Copy + Into<i64>>(
    options: *const c_char,
    format: i32,
    block_size: i32,
    row_count: I,
    [row_offsets, column_indices]: [*const I; 2],
    handle: *mut *mut SolverHandle,
) -> c_int {
    // SAFETY: the caller's contract.
    run_guarded(|| unsafe {
        reject_null("solver", handle)?;
        handle.write(ptr::null_mut());
        let (options, layout) = (read_options(options)?, to_layout(format, block_size)?);
        let name = if format & DARCYBENCH_SCALAR_CSR == 0 { "block_row_count" } else { "row_count" };
        let row_count = check_count(name, row_count.into(), 1)?;
        let [row_offsets, column_indices] = read_pattern(format, row_count, row_offsets, column_indices)?;
        let device = options.select_device()?;
        let mut solver = Solver::with_layout(&device, layout, &row_offsets, &column_indices, &options.settings)?;
        if let Some(path) = &options.record {
            solver.record_to(path)?;
        }
        handle.write(Box::into_raw(Box::new(SolverHandle {
            solver,
            stop: options.stop,
            device,
            registered_arrays: BTreeMap::new(),
            has_panicked: false,
        })));
        Ok(())
    })
}

/// Runs `call` under [`run_guarded`]. `handle` must be null, or a live solver that no other call is using.
pub unsafe fn run_on_handle(
    handle: *mut SolverHandle,
    call: impl FnOnce(&mut SolverHandle) -> Result<(), Failure>,
) -> c_int {
    run_guarded(|| {
        reject_null("solver", handle)?;
        // SAFETY: the caller's contract.
        let handle = unsafe { &mut *handle };
        if std::mem::replace(&mut handle.has_panicked, true) {
            let message = "the solver is unusable after an internal error; destroy it and create another".into();
            return Err(Failure { code: FailureCode::Resource, message });
        }
        let result = call(handle);
        handle.has_panicked = false;
        result
    })
}

#[cfg(test)]
mod tests {
    use std::ffi::CStr;

    use super::*;
    use crate::failure::{DARCYBENCH_OK, DARCYBENCH_RESOURCE_FAILURE};
    use crate::*;

    #[test]
    fn catches_panic_and_refuses_later_calls() {
        let mut solver = ptr::null_mut();
        // SAFETY: the arrays describe a 1 x 1 matrix, and the solver is destroyed last.
        unsafe {
            let get_last_error = || CStr::from_ptr(darcybench_get_last_error()).to_str().unwrap().to_owned();
            darcybench_solver_create(c"device=cpu".as_ptr(), 1, 1, [0, 1].as_ptr(), &0, &mut solver);
            assert_eq!(darcybench_solver_update_values(solver, &2.0), DARCYBENCH_OK);

            let code = run_on_handle(solver, |handle| panic!("{} unknown", handle.solver.unknown_count()));
            assert_eq!((code, get_last_error()), (DARCYBENCH_RESOURCE_FAILURE, "internal error: 1 unknown".into()));
            assert_eq!(darcybench_solver_update_values(solver, &2.0), DARCYBENCH_RESOURCE_FAILURE);
            assert!(get_last_error().starts_with("the solver is unusable"));
            darcybench_solver_destroy(solver);
        }
    }
}
