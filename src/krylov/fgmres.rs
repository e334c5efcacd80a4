//! Restarted flexible GMRES (Saad, 1993), with classical Gram-Schmidt: one global sum an iteration.

use super::convergence::ConvergenceMonitor;
use super::{IterationResult, Kernels, Status, Vector};
use crate::error::Error;
use crate::matrix::BlockRows;

pub const RESTART_LENGTH: usize = 20;
/// `v_0 .. v_m`, and then `z_0 .. z_m-1`.
pub const BASIS_SIZE: usize = 2 * RESTART_LENGTH + 1;
const FIRST_Z: usize = RESTART_LENGTH + 1;
/// Classical Gram-Schmidt loses orthogonality beyond this residual reduction, so a cycle ends there.
const MAX_CYCLE_REDUCTION: f64 = 1e-7;

/// Iterates from the kernels' `x` and `r`. Only the true residual decides convergence.
pub fn solve_system(
    kernels: &mut dyn Kernels,
    matrix: &BlockRows,
    monitor: &mut ConvergenceMonitor,
    mut trace: Option<&mut Vec<f64>>,
) -> Result<IterationResult, Error> {
    let (mut norm, mut iterations) = (monitor.initial_norm, 0);
    loop {
        let mut problem = LeastSquares::new(norm);
        // v_0 = r / |r|
        kernels.combine_vectors(Vector::Basis(0), 1.0 / norm, Vector::Residual, 0, &[])?;
        let cycle_target = monitor.target_norm.max(MAX_CYCLE_REDUCTION * norm);
        while iterations < monitor.max_iterations {
            let projections = run_iteration(kernels, &mut problem)?;
            iterations += 1;
            trace.iter_mut().for_each(|trace| trace.push(problem.residual_norm() / monitor.rhs_norm));
            let (estimate, j) = (problem.residual_norm(), problem.column_count);
            let is_last =
                monitor.check_estimate(iterations, estimate) || estimate <= cycle_target || j == RESTART_LENGTH;
            let Some(h) = projections.filter(|_| !is_last) else { break };
            // v_j = (w - sum of h_i v_i) / h_j
            kernels.combine_vectors(
                Vector::Basis(j),
                1.0 / h[j],
                Vector::Basis(j),
                0,
                &h.map(|h_i| -h_i / h[j])[..j],
            )?;
        }
        // x += Z y;  r = b - A x
        let coefficients = &problem.solve_triangle()[..problem.column_count];
        kernels.combine_vectors(Vector::Correction, 0.0, Vector::Residual, FIRST_Z, coefficients)?;
        kernels.update_solution(Vector::Correction)?;
        norm = kernels.compute_residual(matrix)?.squared_norm.sqrt();

        let has_stalled = monitor.count_restart(norm);
        let status = monitor.check_true_residual(iterations, norm, problem.residual_norm());
        if let Some(status) = status.or(has_stalled.then_some(Status::Stagnated)) {
            return Ok(monitor.create_result(status, iterations, norm));
        }
    }
}

/// One Arnoldi step, up to the orthogonalisation of `w`. Returns its Hessenberg column, if it can extend the basis.
fn run_iteration(
    kernels: &mut dyn Kernels,
    problem: &mut LeastSquares,
) -> Result<Option<[f64; RESTART_LENGTH + 1]>, Error> {
    let j = problem.column_count;
    let (v, z, w) = (Vector::Basis(j), Vector::Basis(FIRST_Z + j), Vector::Basis(j + 1));
    // z_j = M^-1 v_j;  w = A z_j
    kernels.apply_preconditioner(v, z)?;
    kernels.multiply_matrix(z, w)?;
    // h_i = (w, v_i);  h_j+1 = sqrt((w, w) - sum of h_i^2)
    let mut h = [0.0; RESTART_LENGTH + 1];
    kernels.compute_dots(w, &mut h[..j + 2])?;
    let remainder = (h[j + 1] - h[..=j].iter().map(|h| h * h).sum::<f64>()).max(0.0).sqrt();
    h[j + 1] = remainder;
    Ok((problem.push_column(h) && remainder > 0.0).then_some(h))
}

/// `min | |r| e_0 - H y |`, with the Hessenberg matrix `H` kept triangular by Givens rotations.
struct LeastSquares {
    column_count: usize,
    columns: [[f64; RESTART_LENGTH + 1]; RESTART_LENGTH],
    /// The cosine and the sine of each rotation.
    rotations: [(f64, f64); RESTART_LENGTH],
    rhs: [f64; RESTART_LENGTH + 1],
}

impl LeastSquares {
    fn new(norm: f64) -> Self {
        let rhs = std::array::from_fn(|row| if row == 0 { norm } else { 0.0 });
        Self { column_count: 0, columns: Default::default(), rotations: Default::default(), rhs }
    }

    fn residual_norm(&self) -> f64 {
        self.rhs[self.column_count].abs()
    }

    /// Returns false, and changes nothing, if the column would make the triangle singular.
    fn push_column(&mut self, mut column: [f64; RESTART_LENGTH + 1]) -> bool {
        let rotate = |values: &mut [f64], (cos, sin): (f64, f64)| {
            (values[0], values[1]) = (cos * values[0] + sin * values[1], cos * values[1] - sin * values[0]);
        };
        let j = self.column_count;
        (0..j).for_each(|row| rotate(&mut column[row..], self.rotations[row]));
        let diagonal = column[j].hypot(column[j + 1]);
        if !diagonal.is_normal() {
            return false;
        }
        self.rotations[j] = (column[j] / diagonal, column[j + 1] / diagonal);
        rotate(&mut self.rhs[j..], self.rotations[j]);
        column[j] = diagonal;
        (self.columns[j], self.column_count) = (column, j + 1);
        true
    }

    /// `y`, by back substitution.
    fn solve_triangle(&self) -> [f64; RESTART_LENGTH + 1] {
        let mut y = self.rhs;
        for (j, column) in self.columns[..self.column_count].iter().enumerate().rev() {
            y[j] /= column[j];
            (0..j).for_each(|row| y[row] -= column[row] * y[j]);
        }
        y
    }
}
