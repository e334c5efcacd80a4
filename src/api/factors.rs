//! A borrowed matrix that is factored on an analysis, and solves with it.

use std::time::{Duration, Instant};

use super::profile::summarise_launches;
use super::scaling::unscale_solution;
use super::solve::check_vector;
use super::{Analysis, SolveResult};
use crate::backend::OperationCost;
use crate::error::{Error, Operand};
use crate::krylov::{Status, Stop, Vector};
use crate::matrix::BlockRows;
use crate::preconditioner::Precond;
use crate::runtime::memory::allocate_zeros_on_huge_pages;

/// A matrix and its preconditioner on a device, ready for any number of right-hand sides.
pub struct Factors<'a> {
    analysis: &'a mut Analysis,
    matrix: &'a BlockRows,
}

/// The end of a solve. Check `status` before using `x`.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Solution {
    /// The last iterate.
    pub x: Vec<f64>,
    /// Why the solve stopped.
    pub status: Status,
    /// Whole iterations, rounded up.
    pub iterations: usize,
    /// `|b - Ax| / |b|`, recomputed in double precision from the caller's matrix.
    pub residual: f64,
    /// Checking the right-hand side, and copying it to the device.
    pub upload_time: Duration,
    /// Iterating and verifying, and any failed attempt with its factorisation.
    pub solve_time: Duration,
    /// Allocating `x`, and copying it back.
    pub download_time: Duration,
}

impl Analysis {
    /// Copies a matrix on the analysed pattern to the device, and factors it there.
    ///
    /// If that is predicted to pay, CPR's hierarchy or the whole analysis is first rebuilt from this matrix.
    pub fn factor<'a>(&'a mut self, matrix: &'a BlockRows) -> Result<Factors<'a>, Error> {
        let check = if self.matches_pattern(matrix) {
            self.device.check_stored_rows(matrix)
        } else {
            Err(Error::PatternMismatch)
        };
        self.device.ranks.propagate_error(check)?;
        self.set_matrix(matrix, None, None)?;
        Ok(Factors { analysis: self, matrix })
    }
}

impl Factors<'_> {
    /// The time to copy the matrix to the device.
    pub fn upload_time(&self) -> Duration {
        self.analysis.upload_time()
    }

    /// The time of all other work on the matrix's values: packing, rounding and factoring.
    pub fn factor_time(&self) -> Duration {
        self.analysis.factor_time()
    }

    /// Solves `A x = rhs`, from zero.
    ///
    /// A solve that degrades or fails is repaired, as far as the settings allow: by a fresh set-up, by BiCGStab, by
    /// the other preconditioner, or in double precision. A failed attempt counts in the solve's time.
    pub fn solve(&mut self, rhs: &[f64], stop: &Stop) -> Result<Solution, Error> {
        self.solve_from_zero(rhs, stop, None)
    }

    /// Solves, and also returns the recurrence's relative residual after each iteration. That slows a GPU.
    pub fn trace(&mut self, rhs: &[f64], stop: &Stop) -> Result<(Solution, Vec<f64>), Error> {
        let mut trace = Vec::new();
        Ok((self.solve_from_zero(rhs, stop, Some(&mut trace))?, trace))
    }

    fn solve_from_zero(&mut self, rhs: &[f64], stop: &Stop, trace: Option<&mut Vec<f64>>) -> Result<Solution, Error> {
        let start = Instant::now();
        let mut x = allocate_zeros_on_huge_pages(self.matrix.unknown_count());
        let allocation_time = start.elapsed();
        let SolveResult { status, iterations, residual, upload_time, solve_time, download_time, .. } =
            self.analysis.solve_into(self.matrix, rhs, &mut x, false, stop, trace)?;
        Ok(Solution {
            x,
            status,
            iterations,
            residual,
            upload_time,
            solve_time,
            download_time: download_time + allocation_time,
        })
    }

    /// `M^-1 vector`: the preconditioner alone, by the kernels that a solve runs.
    pub fn precondition(&mut self, vector: &[f64]) -> Result<Vec<f64>, Error> {
        let analysis = &mut *self.analysis;
        analysis.device.ranks.propagate_error(check_vector(self.matrix, vector, Operand::Rhs))?;
        let exponent = if analysis.resolved().precond == Precond::None { 0 } else { analysis.scaled_matrix.exponent };
        let (backend, _) = analysis.get_factored_backend(self.matrix)?;
        backend.upload_rhs(vector)?;
        backend.reset_solution()?;
        backend.apply_preconditioner(Vector::Residual, Vector::Preconditioned)?;
        backend.update_solution(Vector::Preconditioned)?;
        let mut result = vec![0.0; vector.len()];
        backend.download_solution(&mut result)?;
        match unscale_solution(&mut result, exponent) {
            true => Ok(result),
            false => Err(Error::Invalid("the preconditioned vector is outside the range of f64".into())),
        }
    }

    /// Factors and solves once more, timing every launch. That slows the run, so take no other time from it.
    pub fn profile(&mut self, rhs: &[f64], stop: &Stop) -> Result<Vec<OperationCost>, Error> {
        // The first solve fixes the precision, and warms the device up.
        self.solve(rhs, stop)?;
        self.analysis.get_factored_backend(self.matrix)?.0.start_profile()?;
        let result = self.analysis.factor_uploaded_matrix(self.matrix).and_then(|()| self.solve(rhs, stop));
        let launches = self.analysis.get_factored_backend(self.matrix)?.0.finish_profile()?;
        result?;
        Ok(summarise_launches(self.analysis, self.matrix, &launches))
    }
}
