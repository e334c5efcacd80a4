//! Devices, generated systems and serial reference implementations for the integration tests.

// Each test file is a separate crate, which uses only some of these items.
#![allow(dead_code, unused_imports)]

mod device_list;
pub mod reference;
pub mod systems;

use darcybench::{BlockMatrix, Device, Error, Precond, Settings, Solution, Stop};
pub use device_list::list_devices;

/// The default settings, with `kk` in place of `auto`.
pub fn create_kk_settings() -> Settings {
    Settings { precond: Precond::Kk, ..Settings::default() }
}

/// Analyses, factors and solves.
pub fn solve_system(
    device: &Device,
    matrix: &BlockMatrix,
    rhs: &[f64],
    settings: &Settings,
    stop: &Stop,
) -> Result<Solution, Error> {
    device.analyse(matrix, settings)?.factor(matrix)?.solve(rhs, stop)
}
