//! The operations that a back end provides to the Krylov methods.

use super::scalars::{Half, Scalars};
use crate::error::Error;
use crate::matrix::BlockRows;

/// A vector in a back end's workspace, in the back end's ordering.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Vector {
    /// The residual `r`. BiCGStab's `s` shares it.
    Residual,
    /// The pending correction `u`.
    Correction,
    /// The preconditioner's output `z`. Without a preconditioner it is `u`.
    Preconditioned,
    /// BiCGStab's `v` or `t`. `t` is also the preconditioner's scratch vector.
    Product(Half),
    /// One of the vectors that the method has reserved.
    Basis(usize),
}

/// Dot products of the true residual `r = b - Ax`.
#[derive(Clone, Copy, Debug)]
pub struct TrueResidual {
    /// `(r, r)`
    pub squared_norm: f64,
    /// `(shadow, r)`, for BiCGStab.
    pub rho: f64,
}

/// The kernels of any Krylov method. Calls may be queued; those that return a value wait for all earlier ones.
pub trait Kernels {
    /// `output = M^-1 input`. It may overwrite `u`, `z` and `t`.
    fn apply_preconditioner(&mut self, input: Vector, output: Vector) -> Result<(), Error>;

    /// `output = A input`, where `input` is an output of the preconditioner and so has valid ghost cells. They must differ.
    fn multiply_matrix(&mut self, input: Vector, output: Vector) -> Result<(), Error>;

    /// `dots[k] = (vector, Basis(k))`
    fn compute_dots(&mut self, vector: Vector, dots: &mut [f64]) -> Result<(), Error>;

    /// `output = scale input + sum of coefficients[k] Basis(first_basis + k)`. `output` may be `input`, but no other term.
    fn combine_vectors(
        &mut self,
        output: Vector,
        scale: f64,
        input: Vector,
        first_basis: usize,
        coefficients: &[f64],
    ) -> Result<(), Error>;

    /// `x = 0; r = b`. Returns `(b, b)`.
    fn reset_solution(&mut self) -> Result<f64, Error>;

    /// Replaces `x` by `solution`, which is in the matrix's ordering.
    fn upload_solution(&mut self, solution: &[f64]) -> Result<(), Error>;

    /// `x += correction; u = 0`, where `correction` is `u` or `z`.
    fn update_solution(&mut self, correction: Vector) -> Result<(), Error>;

    /// `r = b - Ax` in double precision, with the caller's matrix.
    fn compute_residual(&mut self, matrix: &BlockRows) -> Result<TrueResidual, Error>;

    /// `output = input`
    fn copy_vector(&mut self, input: Vector, output: Vector) -> Result<(), Error> {
        if input == output { Ok(()) } else { self.combine_vectors(output, 1.0, input, 0, &[]) }
    }
}

/// A vector update that is fused into the preconditioner, whose input it produces.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Update {
    /// `u += alpha p + omega s; r = s - omega t; p = r + beta (p - omega v)`, giving `p`.
    Direction,
    /// `s = r - alpha v`, giving `s`.
    HalfStep,
    /// `u += alpha p + omega s`, giving `u`.
    Correction,
    /// No update; it gives the vector as it is.
    Unchanged(Vector),
}

/// BiCGStab's fused steps. The scalars stay on the device, so that the host need not wait for each iteration.
///
/// The iterate is kept as `x + M^-1 u`, so that an iteration updates only `u`, from vectors that it reads anyway.
pub trait BicgstabKernels: Kernels {
    /// `shadow = scale r; u = p = v = t = 0`
    fn restart_recurrence(&mut self, scale: f64) -> Result<(), Error>;

    fn write_scalars(&mut self, scalars: Scalars) -> Result<(), Error>;

    fn read_scalars(&mut self) -> Result<Scalars, Error>;

    /// Whether the recurrence is known to have stopped. A device that would have to wait for the answer returns false,
    /// and skips the remaining steps itself.
    fn has_stopped(&self) -> bool {
        false
    }

    /// Performs `update`, and sets `z` to `M^-1` of its result.
    fn update_and_precondition(&mut self, update: Update) -> Result<(), Error>;

    /// `v = A z` or `t = A z`, and then [`Scalars::update_from_dots`].
    fn multiply_and_reduce(&mut self, half: Half) -> Result<(), Error>;
}
