//! Selects CPR's decoupling weights: the caller's, true-IMPES or quasi-IMPES.

use super::Resolved;
use crate::amg::TrueImpesWeights;
use crate::matrix::BlockRows;
use crate::preconditioner::Weights;

impl Weights {
    /// Replaces `Auto`. A scalar system has nothing to decouple, and quasi-IMPES also balances its rows.
    pub(super) fn resolve(self, matrix: &BlockRows, pressure_index: usize) -> Self {
        let is_suitable = || TrueImpesWeights::new(matrix, pressure_index).is_suitable(matrix, pressure_index);
        match self {
            Self::Auto if matrix.block_size() > 1 && is_suitable() => Self::TrueImpes,
            Self::Auto => Self::QuasiImpes,
            _ => self,
        }
    }
}

impl Resolved {
    /// Calls `use_weights` with the weights for `matrix` as a back end takes them. `given_weights` may be empty.
    pub(super) fn with_weights<T>(
        &self,
        matrix: &BlockRows,
        given_weights: &[f64],
        use_weights: impl FnOnce(Option<&[f64]>) -> T,
    ) -> T {
        match self.weights.zip(self.pressure_index) {
            Some(_) if !given_weights.is_empty() => use_weights(Some(given_weights)),
            Some((Weights::TrueImpes, index)) => use_weights(Some(TrueImpesWeights::new(matrix, index).as_slice())),
            _ => use_weights(None),
        }
    }
}
