//! The preconditioner that `auto` starts with, before any solve has been seen.

use super::cost_model::CostModel;
use crate::amg::estimate_pressure_dominance;
use crate::matrix::BlockRows;
use crate::preconditioner::Precond;

/// The applications of CPR for each decade of residual reduction, on a fresh hierarchy.
pub const TYPICAL_CPR_RATE: f64 = 1.5;
/// The solves that are assumed to share a hierarchy, and the decades of each.
const SOLVES_PER_REBUILD: f64 = 10.0;
const TYPICAL_DECADE_COUNT: f64 = 3.0;

/// `Kk` for a system that is small or diagonally dominant, and else `Cpr`.
pub fn choose_precond(matrix: &BlockRows, pressure_index: usize, model: &CostModel) -> Precond {
    // ILU's iterations grow with the distance that pressure diffuses, in cells. A GPU's small subdomains add to them.
    let diffusion_length = estimate_pressure_dominance(matrix, pressure_index).powf(-0.5);
    let kk_rate =
        diffusion_length.min((matrix.block_row_count() as f64).cbrt()) * if model.is_gpu() { 1.5 } else { 0.5 };
    let [kk, cpr] = [Precond::Kk, Precond::Cpr].map(|precond| model.predict_costs(precond));
    // A GPU seldom rebuilds, and a later switch to CPR would cost it another compilation.
    let rebuild_cost = if model.is_gpu() { 0.0 } else { cpr.rebuild / SOLVES_PER_REBUILD };
    let cpr_cost = cpr.predict_solve(TYPICAL_CPR_RATE * TYPICAL_DECADE_COUNT) + rebuild_cost;
    if kk.predict_solve(kk_rate * TYPICAL_DECADE_COUNT) < cpr_cost { Precond::Kk } else { Precond::Cpr }
}
