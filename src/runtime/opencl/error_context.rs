//! Converts the driver's error codes into the crate's errors.

use std::fmt::Display;

use opencl3::error_codes::{CL_INVALID_BUFFER_SIZE, CL_MEM_OBJECT_ALLOCATION_FAILURE, CL_OUT_OF_HOST_MEMORY, ClError};

use crate::error::Error;

pub trait ErrorContext<T> {
    /// Names the action that failed, as in "allocate a buffer".
    fn with_action(self, action: impl Display) -> Result<T, Error>;
}

impl<T> ErrorContext<T> for Result<T, ClError> {
    fn with_action(self, action: impl Display) -> Result<T, Error> {
        self.map_err(|error| match error.0 {
            CL_MEM_OBJECT_ALLOCATION_FAILURE | CL_OUT_OF_HOST_MEMORY | CL_INVALID_BUFFER_SIZE => {
                Error::OutOfMemory(format!(
                    "the OpenCL device has too little free memory to {action} ({error}); \
                     try less overlap, mixed precision or another device"
                ))
            }
            code => Error::OpenCl { action: action.to_string(), code, code_name: error.to_string() },
        })
    }
}
