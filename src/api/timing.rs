//! Wall-clock timing of a fallible call.

use std::time::{Duration, Instant};

use crate::error::Error;

pub fn time_call<T>(call: impl FnOnce() -> Result<T, Error>) -> Result<(T, Duration), Error> {
    let start = Instant::now();
    Ok((call()?, start.elapsed()))
}
