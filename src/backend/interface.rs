//! What a back end provides beside the Krylov kernels: transfers, set-up, profiling, and access to its halo.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use super::Operation;
use crate::amg::PressureStage;
use crate::distributed::HaloMode;
use crate::error::Error;
use crate::krylov::{BicgstabKernels, Dots, Half, Update, Vector};
use crate::matrix::BlockRows;
use crate::runtime::RangeVisitor;

/// One analysed pattern on one device or on several ranks, with the vectors of a solve.
pub trait Backend: BicgstabKernels + Send {
    /// Copies the matrix's values to the device unchanged.
    fn upload_matrix(&mut self, matrix: &BlockRows) -> Result<(), Error>;

    /// As [`Self::upload_matrix`]. It also calls `visit` once on each part of the values, in the same pass if it can.
    fn upload_and_visit(&mut self, matrix: &BlockRows, visit: &RangeVisitor) -> Result<(), Error> {
        visit(0..matrix.values().len());
        self.upload_matrix(matrix)
    }

    /// Runs short tasks on the host's threads that this back end keeps awake.
    fn run_host_tasks(&mut self, task_count: usize, run_task: &(dyn Fn(usize) + Sync)) -> Result<(), Error> {
        (0..task_count).for_each(run_task);
        Ok(())
    }

    /// Runs the preconditioner's set-up stages on the uploaded values, and waits for them.
    ///
    /// `weights` are CPR's, for one cell and so for all, or for each cell; `None` computes quasi-IMPES weights.
    fn factor_matrix(&mut self, matrix: &BlockRows, weights: Option<&[f64]>) -> Result<(), Error>;

    /// Replaces CPR's hierarchy and its buffers; all others stay. [`Self::factor_matrix`] must follow.
    fn replace_hierarchy(&mut self, hierarchy: Arc<PressureStage>) -> Result<(), Error>;

    fn upload_rhs(&mut self, rhs: &[f64]) -> Result<(), Error>;

    /// Copies `x` out, in the matrix's ordering.
    fn download_solution(&mut self, solution: &mut [f64]) -> Result<(), Error>;

    /// The memory held on the device.
    fn device_bytes(&self) -> u64;

    /// Times every launch from now on.
    fn start_profile(&mut self) -> Result<(), Error>;

    /// Stops timing, and returns each launch.
    fn finish_profile(&mut self) -> Result<Vec<(Operation, Duration)>, Error>;
}

/// A back end on one device, in steps that halo exchanges fit between.
///
/// On a rank its vectors end in ghost cells. It updates the tracked ones as their owners do, so only results are sent.
pub trait LocalBackend: Backend {
    /// Runs a range of the preconditioner's apply stages.
    fn run_stages(&mut self, update: Update, stages: Range<usize>) -> Result<(), Error>;

    /// `v = A z` or `t = A z`. Returns the dot products over the owned rows, and leaves the scalars alone.
    fn multiply_and_dot(&mut self, half: Half) -> Result<Dots, Error>;

    /// Copies out the cells of `vector`, which is no basis vector, that an exchange sends.
    fn pack_halo(&mut self, vector: Vector, mode: HaloMode, values: &mut [f64]) -> Result<(), Error>;

    /// Stores or adds the cells of `vector` that an exchange has received.
    fn unpack_halo(&mut self, vector: Vector, mode: HaloMode, values: &[f64]) -> Result<(), Error>;
}
