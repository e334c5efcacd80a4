//! The interface between the relaxation workload and its back ends.

use super::schedule::Schedule;
use crate::Error;
use crate::workloads::executor::Executor;

/// The operations that a back end provides. Arrays are in the layout's order.
pub(super) trait Kernels {
    /// Uploads `b` and sets `u = 0`.
    fn initialise_state(&mut self, rhs: &[f64]) -> Result<(), Error>;
    fn run_sweeps(&mut self, sweep_count: usize) -> Result<(), Error>;
    /// `(r, r)`, where `r = b - Au`.
    fn compute_squared_residual(&mut self) -> Result<f64, Error>;
    fn download_solution(&mut self) -> Result<Vec<f64>, Error>;
    fn get_schedule(&self) -> &Schedule;
    fn executor(&mut self) -> &mut dyn Executor;
}
