//! Checks a C caller's pointers and counts, and turns them into slices.
//!
//! Each pointer must be null, or valid for its length until the exported function returns.

use std::ffi::{CStr, c_char};
use std::slice;

use darcybench::{Error, Options};

pub fn reject_null<T>(name: &str, pointer: *const T) -> Result<(), Error> {
    if pointer.is_null() { Err(Error::Invalid(format!("{name} must not be NULL"))) } else { Ok(()) }
}

pub fn check_count(name: &str, count: i64, minimum: i64) -> Result<usize, Error> {
    if count < minimum {
        return Err(Error::Invalid(format!("{name} must be >= {minimum}, got {count}")));
    }
    let count =
        u32::try_from(count).map_err(|_| Error::Invalid(format!("{name} must be <= {}, got {count}", u32::MAX)))?;
    Ok(count as usize)
}

pub unsafe fn read_options(text: *const c_char) -> Result<Options, Error> {
    if text.is_null() {
        return Ok(Options::default());
    }
    // SAFETY: the caller's contract.
    unsafe { CStr::from_ptr(text) }.to_string_lossy().parse()
}

fn check_array<T>(name: &str, pointer: *const T) -> Result<(), Error> {
    reject_null(name, pointer)?;
    if !pointer.is_aligned() {
        return Err(Error::Invalid(format!("{name} must be aligned to {} bytes, got {pointer:p}", align_of::<T>())));
    }
    Ok(())
}

pub unsafe fn read_array<'a, T>(name: &str, pointer: *const T, length: usize) -> Result<&'a [T], Error> {
    check_array(name, pointer)?;
    // SAFETY: the caller's contract.
    Ok(unsafe { slice::from_raw_parts(pointer, length) })
}

/// `x` may overlap neither `rhs` nor `values`, which the same call reads.
pub unsafe fn read_vectors<'a>(
    [rhs_name, x_name]: [&str; 2],
    rhs: *const f64,
    x: *mut f64,
    length: usize,
    values: &[f64],
) -> Result<(&'a [f64], &'a mut [f64]), Error> {
    // SAFETY: the caller's contract.
    let rhs = unsafe { read_array(rhs_name, rhs, length) }?;
    check_array(x_name, x)?;
    for (name, input) in [(rhs_name, rhs.as_ptr_range()), ("values", values.as_ptr_range())] {
        if input.start < x.wrapping_add(length) && x.cast_const() < input.end {
            return Err(Error::Invalid(format!("{x_name} must not overlap {name}")));
        }
    }
    // SAFETY: the caller's contract, and no other slice overlaps it.
    Ok((rhs, unsafe { slice::from_raw_parts_mut(x, length) }))
}
