//! Reads and generates systems, and loads a study's records.

use std::path::PathBuf;

use darcybench::generate::{Field, GenerateError};
use darcybench::{BlockMatrix, bench, io};
use numpy::{IntoPyArray, PyArray1, ToPyArray};
use pyo3::prelude::*;

use crate::errors::{InvalidInputError, OutOfMemoryError, ReadError};
use crate::threads::run_detached;

type Array<'py, T> = Bound<'py, PyArray1<T>>;
/// The block size, the values, the column indices and the row offsets.
type BlockCsr<'py> = (usize, Array<'py, f64>, Array<'py, u32>, Array<'py, u32>);

fn to_block_csr<'py>(py: Python<'py>, matrix: &BlockMatrix) -> BlockCsr<'py> {
    let [column_indices, row_offsets] =
        [matrix.pattern().column_indices(), matrix.pattern().row_offsets()].map(|indices| indices.to_pyarray(py));
    (matrix.block_size(), matrix.values().to_pyarray(py), column_indices, row_offsets)
}

/// Returns the matrix, the right-hand side and the warnings.
#[pyfunction]
pub fn read_system(
    py: Python<'_>,
    path: PathBuf,
    block_size: Option<usize>,
) -> PyResult<(BlockCsr<'_>, Option<Array<'_, f64>>, Vec<String>)> {
    let system = run_detached(py, || {
        io::read_system(&path, block_size).map_err(|error| match error.is_out_of_memory() {
            true => OutOfMemoryError::new_err(error.to_string()),
            false => ReadError::new_err(error.to_string()),
        })
    })?;
    Ok((to_block_csr(py, &system.matrix), system.rhs.map(|rhs| rhs.into_pyarray(py)), system.warnings))
}

#[pyfunction]
pub fn generate_system(
    py: Python<'_>,
    grid: [usize; 3],
    block_size: usize,
    seed: u64,
) -> PyResult<(BlockCsr<'_>, Array<'_, f64>)> {
    let system = run_detached(py, || {
        Field::new(grid, block_size, seed).generate().map_err(|error| match error {
            GenerateError::OutOfMemory { .. } => OutOfMemoryError::new_err(error.to_string()),
            _ => InvalidInputError::new_err(error.to_string()),
        })
    })?;
    Ok((to_block_csr(py, &system.matrix), system.rhs.into_pyarray(py)))
}

#[pyfunction]
pub fn load_records_json(py: Python, directory: PathBuf) -> PyResult<String> {
    run_detached(py, || {
        let cases = bench::load_results(&directory).map_err(|error| ReadError::new_err(error.to_string()))?;
        let records: Vec<_> = cases.into_iter().map(|case| case.record).collect();
        Ok(serde_json::to_string(&records).expect("a record has only named fields"))
    })
}
