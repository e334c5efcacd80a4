//! Recognises the arrays that can be read in place. In Python, these checks would cost a small solve a tenth of its time.

use numpy::{Element, PyArray1, PyArrayDyn, PyArrayMethods, PyReadonlyArray1, PyUntypedArrayMethods};
use pyo3::intern;
use pyo3::prelude::*;

/// A copy of a solver's pattern, since the caller may change its arrays in place.
pub struct PatternSnapshot {
    /// The rows of each entry: the block size of block CSR, or 1.
    entry_size: usize,
    row_offsets: Vec<u32>,
    column_indices: Vec<u32>,
}

impl PatternSnapshot {
    /// A solver must have accepted the indices, so that they fit.
    pub fn new(entry_size: usize, row_offsets: &[i64], column_indices: &[i64]) -> Self {
        let [row_offsets, column_indices] =
            [row_offsets, column_indices].map(|indices| indices.iter().map(|&index| index as u32).collect());
        Self { entry_size, row_offsets, column_indices }
    }

    /// The values of a CSR or BSR `matrix`, if it has this pattern and needs no conversion.
    pub fn get_matching_values<'py>(
        &self,
        matrix: &Bound<'py, PyAny>,
    ) -> PyResult<Option<Bound<'py, PyArrayDyn<f64>>>> {
        let (py, size) = (matrix.py(), self.entry_size);
        let unknown_count = size * (self.row_offsets.len() - 1);
        let has_pattern = matrix.getattr(intern!(py, "shape"))?.extract().ok() == Some((unknown_count, unknown_count))
            && has_indices(&matrix.getattr(intern!(py, "indptr"))?, &self.row_offsets)
            && has_indices(&matrix.getattr(intern!(py, "indices"))?, &self.column_indices);
        let values = matrix.getattr(intern!(py, "data"))?.cast_into::<PyArrayDyn<f64>>().ok();
        Ok(values.filter(|values| {
            let has_entry_shape =
                matches!((values.shape(), size), ([_], 1)) || values.shape().get(1..) == Some(&[size; 2]);
            has_pattern && has_entry_shape && values.is_c_contiguous() && values.is_aligned()
        }))
    }
}

fn has_indices(array: &Bound<PyAny>, expected: &[u32]) -> bool {
    has_typed_indices::<i32>(array, expected) || has_typed_indices::<i64>(array, expected)
}

fn has_typed_indices<I: Element + Copy + Into<i64>>(array: &Bound<PyAny>, expected: &[u32]) -> bool {
    let array = borrow_vector::<I>(array, expected.len());
    let Some(Ok(indices)) = array.as_ref().map(|array| array.as_slice()) else { return false };
    // Without an early exit, this vectorises.
    let pairs = indices.iter().zip(expected);
    pairs.fold(0, |difference, (&actual, &expected)| difference | (actual.into() ^ i64::from(expected))) == 0
}

fn borrow_vector<'py, T: Element>(array: &Bound<'py, PyAny>, length: usize) -> Option<PyReadonlyArray1<'py, T>> {
    let array = array.cast::<PyArray1<T>>().ok()?.try_readonly().ok()?;
    array.as_slice().is_ok_and(|slice| slice.len() == length).then_some(array)
}

/// `vector` itself, or else what `_arrays.to_vector` makes of it.
pub fn to_vector<'py>(name: &str, vector: &Bound<'py, PyAny>, length: usize) -> PyResult<PyReadonlyArray1<'py, f64>> {
    if let Some(array) = borrow_vector(vector, length) {
        return Ok(array);
    }
    vector.py().import("darcybench._arrays")?.call_method1("to_vector", (name, vector, length))?.extract()
}
