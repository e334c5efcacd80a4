//! Reports a solve to a C caller.

use std::ffi::{c_char, c_int};
use std::time::Duration;

use darcybench::{Analysis, FailureCode, SolveResult, Status};

use crate::failure::Failure;
use crate::handle::{SolverHandle, run_on_handle};

/// Why a solve stopped.
#[repr(C)]
#[derive(Default)]
pub enum SolveStatus {
    /// An error ended the call; its return code and message say which.
    #[default]
    Error,
    /// The true residual meets the tolerance.
    Converged,
    /// The iteration limit was reached first.
    MaxIterations,
    /// Rounding error keeps the true residual above the tolerance.
    Stagnated,
    /// The residual grew far beyond its initial norm and stayed there.
    Diverged,
    /// The recurrence divided by zero or overflowed.
    Breakdown,
}

/// How a solve ended. Under DARCYBENCH_STATUS_ERROR, `residual` is NaN and all other fields are zero.
#[repr(C)]
#[derive(Default)]
pub struct SolveReport {
    /// Why the solve stopped.
    pub status: SolveStatus,
    /// The iterations that led to the solution, those before a repair included.
    pub iterations: i32,
    /// The iterations of earlier attempts.
    pub failed_iterations: i32,
    /// The solver's rebuilds so far, including repartitions and changes of preconditioner.
    pub rebuild_count: i32,
    /// `|b - Ax| / |b|`, recomputed in double precision.
    pub residual: f64,
    /// The preconditioner that ran, such as "kk" or "cpr"; never "auto".
    pub precond: [c_char; 16],
    /// Copying the current matrix to the device, which all solves with it share.
    pub matrix_copy_ms: f64,
    /// Packing and factoring the current matrix, which all solves with it share.
    pub factor_ms: f64,
    /// Copying this solve's vectors to and from the device.
    pub vector_copy_ms: f64,
    /// Iterating and verifying, with any failed attempt.
    pub solve_ms: f64,
    /// The solver's analysis so far.
    pub total_analyse_ms: f64,
    /// The solver's rebuilds so far.
    pub total_rebuild_ms: f64,
    /// Opening the device, and building or loading its kernels, so far.
    pub total_compile_ms: f64,
}

impl SolveReport {
    fn new(result: &SolveResult, analysis: &Analysis) -> Self {
        let to_ms = |time: Duration| 1e3 * time.as_secs_f64();
        let to_i32 = |count: usize| count.try_into().unwrap_or(i32::MAX);
        let mut report = Self {
            status: match result.status {
                Status::Converged => SolveStatus::Converged,
                Status::MaxIterations => SolveStatus::MaxIterations,
                Status::Stagnated => SolveStatus::Stagnated,
                Status::Diverged => SolveStatus::Diverged,
                Status::Breakdown => SolveStatus::Breakdown,
                _ => SolveStatus::Error,
            },
            iterations: to_i32(result.iterations),
            failed_iterations: to_i32(result.failed_iterations),
            rebuild_count: to_i32(analysis.rebuild_count()),
            residual: result.residual,
            precond: Default::default(),
            matrix_copy_ms: to_ms(analysis.upload_time()),
            factor_ms: to_ms(analysis.factor_time()),
            vector_copy_ms: to_ms(result.upload_time + result.download_time),
            solve_ms: to_ms(result.solve_time),
            total_analyse_ms: to_ms(analysis.analyse_time()),
            total_rebuild_ms: to_ms(analysis.rebuild_time()),
            total_compile_ms: to_ms(analysis.compile_time()),
        };
        let [characters @ .., _terminator] = &mut report.precond;
        let name = analysis.resolved().precond.to_string();
        characters.iter_mut().zip(name.bytes()).for_each(|(character, byte)| *character = byte as c_char);
        report
    }
}

/// Runs `solve` under [`run_on_handle`], and writes `output` unless it is null. Failing to converge is a failure.
pub unsafe fn run_solve(
    handle: *mut SolverHandle,
    output: *mut SolveReport,
    solve: impl FnOnce(&mut SolverHandle) -> Result<SolveResult, Failure>,
) -> c_int {
    let mut report = SolveReport { residual: f64::NAN, ..SolveReport::default() };
    let solve_and_report = |handle: &mut SolverHandle| {
        let result = solve(handle)?;
        report = SolveReport::new(&result, handle.solver.analysis().expect("a solve needs an analysis"));
        let SolveResult { status, iterations, residual, .. } = result;
        if status != Status::Converged {
            let message = format!("no solution: {status} after {iterations} iterations, at residual {residual:.2e}");
            return Err(Failure { code: FailureCode::NoSolution, message });
        }
        Ok(())
    };
    // SAFETY: the caller's contract.
    let code = unsafe { run_on_handle(handle, solve_and_report) };
    if !output.is_null() {
        // SAFETY: the caller's contract.
        unsafe { output.write(report) };
    }
    code
}
