//! The interface between the transport workload and its back ends.

use super::source_terms::{SourceTerms, Tracers};
use crate::Error;
use crate::workloads::executor::Executor;

/// The operations that a back end provides. A step is three launches: `z = q(y)`, `z += A_exp y` and `y = A_imp z`.
pub(super) trait Kernels {
    fn upload_tracers(&mut self, tracers: &[Tracers]) -> Result<(), Error>;
    /// Runs `step_count` steps from the start of a year.
    fn run_steps(&mut self, sources: &SourceTerms, step_count: usize) -> Result<(), Error>;
    fn download_tracers(&mut self) -> Result<Vec<Tracers>, Error>;
    fn executor(&mut self) -> &mut dyn Executor;
}
