//! The exported C functions. `include/darcybench.h` is generated from them.

// Each function's documentation gives the lengths of its arrays, which are its safety contract.
#![allow(clippy::missing_safety_doc)]

mod arguments;
mod failure;
mod handle;
mod pattern;
mod report;

use std::ffi::{c_char, c_int};

use darcybench::Stop;

use arguments::{check_count, read_array, read_vectors};
use failure::{LAST_ERROR, run_guarded};
use handle::{SolverHandle, create_handle, run_on_handle};
use report::{SolveReport, run_solve};

/// Creates a solver for a block CSR pattern with zero-based indices. `*solver` is NULL after an error.
///
/// `options` holds settings such as "device=cpu threads=1 tol=5e-3"; NULL selects the defaults. `block_size` is 1 to 8.
/// `row_offsets` has `block_row_count + 1` entries, and `column_indices` has `row_offsets[block_row_count]`.
/// A row's columns may come in any order. Repeated blocks are summed, and a missing diagonal block is zero.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn darcybench_solver_create(
    options: *const c_char,
    block_size: i32,
    block_row_count: i32,
    row_offsets: *const i32,
    column_indices: *const i32,
    solver: *mut *mut SolverHandle,
) -> c_int {
    // SAFETY: the caller's contract.
    unsafe { create_handle(options, 0, block_size, block_row_count, [row_offsets, column_indices], solver) }
}

/// darcybench_solver_create for other arrays. `format` is 0, DARCYBENCH_COLUMN_MAJOR or DARCYBENCH_SCALAR_CSR, plus
/// DARCYBENCH_ONE_BASED if that applies; all later values are in that format.
///
/// `row_count` counts block rows, or scalar rows under DARCYBENCH_SCALAR_CSR, where a `block_size` of 0 is detected.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn darcybench_solver_create_i32(
    options: *const c_char,
    format: i32,
    block_size: i32,
    row_count: i32,
    row_offsets: *const i32,
    column_indices: *const i32,
    solver: *mut *mut SolverHandle,
) -> c_int {
    // SAFETY: the caller's contract.
    unsafe { create_handle(options, format, block_size, row_count, [row_offsets, column_indices], solver) }
}

/// darcybench_solver_create_i32 for 64-bit indices.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn darcybench_solver_create_i64(
    options: *const c_char,
    format: i32,
    block_size: i32,
    row_count: i64,
    row_offsets: *const i64,
    column_indices: *const i64,
    solver: *mut *mut SolverHandle,
) -> c_int {
    // SAFETY: the caller's contract.
    unsafe { create_handle(options, format, block_size, row_count, [row_offsets, column_indices], solver) }
}

/// Copies a matrix and factors it. The first call also analyses the pattern.
///
/// `values` holds a row-major block of `block_size * block_size` entries for each entry of `column_indices`,
/// unless the solver has another format.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn darcybench_solver_update_values(solver: *mut SolverHandle, values: *const f64) -> c_int {
    // SAFETY: the caller's contract.
    unsafe {
        run_on_handle(solver, |handle| {
            Ok(handle.solver.update_values(read_array("values", values, handle.solver.value_count())?)?)
        })
    }
}

/// Solves `A x = rhs`. `x` is the initial guess, and then the last iterate.
///
/// `rhs` and `x` have `block_row_count * block_size` entries each, and must not overlap. `result` may be NULL.
/// Returns DARCYBENCH_NO_SOLUTION if the solve does not converge.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn darcybench_solver_solve(
    solver: *mut SolverHandle,
    rhs: *const f64,
    x: *mut f64,
    result: *mut SolveReport,
) -> c_int {
    // SAFETY: the caller's contract.
    unsafe {
        run_solve(solver, result, |handle| {
            let (rhs, x) = read_vectors(["rhs", "x"], rhs, x, handle.solver.unknown_count(), &[])?;
            Ok(handle.solver.solve_into(rhs, x, &handle.stop)?)
        })
    }
}

/// darcybench_solver_update_values and darcybench_solver_solve in one call, which may read `values` without a copy.
///
/// A later darcybench_solver_solve needs darcybench_solver_update_values first.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn darcybench_solver_update_and_solve(
    solver: *mut SolverHandle,
    values: *const f64,
    rhs: *const f64,
    x: *mut f64,
    result: *mut SolveReport,
) -> c_int {
    // SAFETY: the caller's contract.
    unsafe {
        run_solve(solver, result, |handle| {
            let values = read_array("values", values, handle.solver.value_count())?;
            let (rhs, x) = read_vectors(["rhs", "x"], rhs, x, handle.solver.unknown_count(), values)?;
            Ok(handle.solver.update_and_solve(values, rhs, x, &handle.stop)?)
        })
    }
}

/// `output = M^-1 input`, for the caller's own Krylov method. The vectors are as in darcybench_solver_solve.
///
/// Under "rebuild=auto", the next update then rebuilds CPR's hierarchy.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn darcybench_solver_apply_preconditioner(
    solver: *mut SolverHandle,
    input: *const f64,
    output: *mut f64,
) -> c_int {
    // SAFETY: the caller's contract.
    unsafe {
        run_on_handle(solver, |handle| {
            let (input, output) = read_vectors(["input", "output"], input, output, handle.solver.unknown_count(), &[])?;
            Ok(handle.solver.apply_preconditioner(input, output)?)
        })
    }
}

/// Replaces the stopping criteria: a solve has converged once `|b - Ax| <= max(tolerance |b|, absolute_tolerance)`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn darcybench_solver_set_stop(
    solver: *mut SolverHandle,
    tolerance: f64,
    absolute_tolerance: f64,
    max_iterations: i32,
) -> c_int {
    // SAFETY: the caller's contract.
    unsafe {
        run_on_handle(solver, |handle| {
            let max_iterations = check_count("max_iterations", max_iterations.into(), 0)?;
            let stop = Stop { tolerance, absolute_tolerance, max_iterations };
            stop.check_tolerances()?;
            handle.stop = stop;
            Ok(())
        })
    }
}

/// Copies CPR's decoupling weights, `block_row_count * block_size` of them, for the following updates.
///
/// NULL returns to the weights that the solver computes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn darcybench_solver_set_weights(solver: *mut SolverHandle, weights: *const f64) -> c_int {
    // SAFETY: the caller's contract.
    unsafe {
        run_on_handle(solver, |handle| {
            let weights = (!weights.is_null()).then(|| read_array("weights", weights, handle.solver.unknown_count()));
            Ok(handle.solver.set_weights(weights.transpose()?)?)
        })
    }
}

/// Pins `count` values, so that a GPU copies them directly whenever they are passed as a matrix's values or as a vector.
///
/// That serves every solver on this device, so register an array only once. A matrix's values gain only in `format` 0, with
/// each row's columns ascending and the diagonal among them.
/// The array must stay allocated until `darcybench_solver_unregister_array` or `darcybench_solver_destroy`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn darcybench_solver_register_array(
    solver: *mut SolverHandle,
    array: *const f64,
    count: i64,
) -> c_int {
    // SAFETY: the caller's contract.
    unsafe {
        run_on_handle(solver, |handle| {
            let values = read_array("array", array, check_count("count", count, 1)?)?;
            handle.registered_arrays.remove(&array.addr());
            handle.registered_arrays.insert(array.addr(), handle.device.register_array(values)?);
            Ok(())
        })
    }
}

/// Unpins an array that was registered with this solver.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn darcybench_solver_unregister_array(solver: *mut SolverHandle, array: *const f64) -> c_int {
    // SAFETY: the caller's contract.
    unsafe {
        run_on_handle(solver, |handle| match handle.registered_arrays.remove(&array.addr()) {
            Some(_) => Ok(()),
            None => Err(darcybench::Error::Invalid("array is not registered with this solver".into()).into()),
        })
    }
}

/// Makes the next update rebuild CPR's hierarchy.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn darcybench_solver_request_rebuild(solver: *mut SolverHandle) -> c_int {
    // SAFETY: the caller's contract.
    unsafe {
        run_on_handle(solver, |handle| {
            handle.solver.request_rebuild();
            Ok(())
        })
    }
}

/// Makes the next update partition the cells anew.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn darcybench_solver_request_repartition(solver: *mut SolverHandle) -> c_int {
    // SAFETY: the caller's contract.
    unsafe {
        run_on_handle(solver, |handle| {
            handle.solver.request_repartition();
            Ok(())
        })
    }
}

/// Frees a solver. NULL is ignored.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn darcybench_solver_destroy(solver: *mut SolverHandle) {
    if !solver.is_null() {
        run_guarded(|| {
            // SAFETY: darcybench_solver_create has allocated it.
            drop(unsafe { Box::from_raw(solver) });
            Ok(())
        });
    }
}

/// The message of the calling thread's last failed call, or "". It is valid until that thread's next failed call.
#[unsafe(no_mangle)]
pub extern "C" fn darcybench_get_last_error() -> *const c_char {
    LAST_ERROR.try_with(|message| message.borrow().as_ptr()).unwrap_or(c"".as_ptr())
}
