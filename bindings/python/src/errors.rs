//! Turns the library's errors into the exceptions of `_errors.py`.

use darcybench::{Error, ErrorKind};
use pyo3::{PyErr, import_exception};

import_exception!(darcybench._errors, DeviceError);
import_exception!(darcybench._errors, InvalidInputError);
import_exception!(darcybench._errors, OutOfMemoryError);
import_exception!(darcybench._errors, ReadError);
import_exception!(darcybench._errors, SingularPivotError);

pub fn to_exception(error: Error) -> PyErr {
    let message = error.to_string();
    match error.kind() {
        ErrorKind::InvalidInput => InvalidInputError::new_err(message),
        ErrorKind::SingularPivot => SingularPivotError::new_err(message),
        ErrorKind::OutOfMemory => OutOfMemoryError::new_err(message),
        ErrorKind::Device => DeviceError::new_err(message),
    }
}
