//! The library's `Solver`, on contiguous NumPy arrays.

use std::process;
use std::sync::Mutex;

use darcybench::{CsrLayout, Error, Options, Solver, Stop};
use numpy::{PyArray1, PyArrayDyn, PyArrayMethods, PyReadonlyArray1, PyReadonlyArrayDyn, PyReadwriteArray1};
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;

use crate::arrays::{PatternSnapshot, to_vector};
use crate::errors::{InvalidInputError, to_exception};
use crate::signals::{has_handler_raised, is_in_handler, run_interruptible};
use crate::threads::run_detached;

/// The fields of Python's `SolveResult` after `x`.
type SolveSummary = (String, usize, f64, usize, String, usize, f64, f64);

#[pyclass(frozen, module = "darcybench._native")]
pub struct NativeSolver {
    /// Locked only without the GIL, which a running solve takes to check for signals.
    solver: Option<Mutex<Solver>>,
    default_stop: Stop,
    process_id: u32,
    pattern: PatternSnapshot,
    #[pyo3(get)]
    unknown_count: usize,
    #[pyo3(get)]
    block_size: usize,
    #[pyo3(get)]
    device: String,
}

#[pymethods]
impl NativeSolver {
    /// The indices count blocks of `entry_size` rows. If that is 1, a `block_size` of `None` is detected.
    #[new]
    fn new(
        py: Python,
        entry_size: usize,
        block_size: Option<usize>,
        row_offsets: PyReadonlyArray1<i64>,
        column_indices: PyReadonlyArray1<i64>,
        option_pairs: Vec<(String, String)>,
    ) -> PyResult<Self> {
        let layout =
            if entry_size == 1 { CsrLayout::Scalar(block_size) } else { CsrLayout::RowMajorBlocks(entry_size) };
        let (row_offsets, column_indices) = (row_offsets.as_slice()?, column_indices.as_slice()?);
        let create_solver = || {
            let mut options = Options::default();
            option_pairs.iter().try_for_each(|(name, value)| options.set_option(name, value))?;
            options.stop.check_tolerances()?;
            let device = options.select_device()?;
            let mut solver = Solver::with_layout(&device, layout, row_offsets, column_indices, &options.settings)?;
            if let Some(path) = &options.record {
                solver.record_to(path)?;
            }
            solver.set_cancellation_check(has_handler_raised);
            Ok(Self {
                pattern: PatternSnapshot::new(entry_size, row_offsets, column_indices),
                unknown_count: solver.unknown_count(),
                block_size: solver.block_size(),
                solver: Some(Mutex::new(solver)),
                default_stop: options.stop,
                process_id: process::id(),
                device: device.info().id.clone(),
            })
        };
        run_detached(py, || create_solver().map_err(to_exception))
    }

    fn get_matching_values<'py>(&self, matrix: &Bound<'py, PyAny>) -> PyResult<Option<Bound<'py, PyArrayDyn<f64>>>> {
        self.pattern.get_matching_values(matrix)
    }

    fn update_values(&self, py: Python, values: PyReadonlyArrayDyn<f64>) -> PyResult<()> {
        let values = values.as_slice()?;
        self.run_locked(py, |solver| solver.update_values(values))
    }

    /// With `values`, it also updates. The `limits` are `rtol`, `atol` and `maxiter`; `None` keeps the solver's.
    fn solve<'py>(
        &self,
        values: Option<PyReadonlyArrayDyn<f64>>,
        b: &Bound<'py, PyAny>,
        x0: Option<&Bound<'py, PyAny>>,
        limits: (Option<f64>, Option<f64>, Option<i64>),
    ) -> PyResult<(Bound<'py, PyArray1<f64>>, SolveSummary)> {
        let (py, rhs) = (b.py(), to_vector("b", b, self.unknown_count)?);
        let x = match x0 {
            Some(x0) => PyArray1::from_slice(py, to_vector("x0", x0, self.unknown_count)?.as_slice()?),
            None => PyArray1::zeros(py, self.unknown_count, false),
        };
        let values = values.as_ref().map(|values| values.as_slice()).transpose()?;
        // SAFETY: no other reference to the new array exists before it is returned.
        let (rhs, solution) = (rhs.as_slice()?, unsafe { x.as_slice_mut() }?);
        let check_limit = |limit: i64| {
            limit.try_into().map_err(|_| InvalidInputError::new_err(format!("maxiter must be >= 0, got {limit}")))
        };
        let stop = Stop {
            tolerance: limits.0.unwrap_or(self.default_stop.tolerance),
            absolute_tolerance: limits.1.unwrap_or(self.default_stop.absolute_tolerance),
            max_iterations: limits.2.map_or(Ok(self.default_stop.max_iterations), check_limit)?,
        };
        let solve = |solver: &mut Solver| {
            let result = match values {
                Some(values) => solver.update_and_solve(values, rhs, solution, &stop),
                None => solver.solve_into(rhs, solution, &stop),
            }?;
            let analysis = solver.analysis().expect("a solve needs an analysis");
            Ok((
                result.status.to_string(),
                result.iterations,
                result.residual,
                result.failed_iterations,
                analysis.resolved().precond.to_string(),
                analysis.rebuild_count(),
                1e3 * (analysis.upload_time() + analysis.factor_time()).as_secs_f64(),
                1e3 * (result.upload_time + result.solve_time + result.download_time).as_secs_f64(),
            ))
        };
        let summary = run_interruptible(|| self.run_locked(py, solve))?;
        Ok((x, summary))
    }

    fn apply_preconditioner(
        &self,
        py: Python,
        vector: PyReadonlyArray1<f64>,
        mut output: PyReadwriteArray1<f64>,
    ) -> PyResult<()> {
        let (vector, output) = (vector.as_slice()?, output.as_slice_mut()?);
        self.run_locked(py, |solver| solver.apply_preconditioner(vector, output))
    }

    fn set_weights(&self, py: Python, weights: Option<PyReadonlyArray1<f64>>) -> PyResult<()> {
        let weights = weights.as_ref().map(|weights| weights.as_slice()).transpose()?;
        self.run_locked(py, |solver| solver.set_weights(weights))
    }

    fn request_update(&self, py: Python, is_repartition: bool) -> PyResult<()> {
        let request = if is_repartition { Solver::request_repartition } else { Solver::request_rebuild };
        self.run_locked(py, |solver| {
            request(solver);
            Ok(())
        })
    }
}

impl NativeSolver {
    fn run_locked<T: Send>(
        &self,
        py: Python,
        call: impl FnOnce(&mut Solver) -> Result<T, Error> + Send,
    ) -> PyResult<T> {
        let Some(solver) = self.solver.as_ref().filter(|_| self.process_id == process::id()) else {
            return Err(PyRuntimeError::new_err("this solver was created before a fork; create one in each process"));
        };
        if is_in_handler() {
            return Err(PyRuntimeError::new_err("a signal handler cannot call a solver while it interrupts a solve"));
        }
        run_detached(py, || {
            let message = "the solver is unusable after an internal error; create another";
            call(&mut *solver.lock().map_err(|_| PyRuntimeError::new_err(message))?).map_err(to_exception)
        })
    }
}

impl Drop for NativeSolver {
    fn drop(&mut self) {
        // A forked child lacks the threads that the solver would join.
        if self.process_id != process::id() {
            std::mem::forget(self.solver.take());
        }
    }
}
