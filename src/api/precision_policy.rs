//! Decides how long the fallback to double precision lasts.

use crate::backend::layout::StoragePrecision;
use crate::preconditioner::{Precision, Precond};

/// The matrices that stay in double precision after the first fallback. Each further fallback doubles their number, so
/// a sequence that always needs double precision wastes few attempts.
const FIRST_FALLBACK_LENGTH: usize = 4;

#[derive(Default)]
pub struct PrecisionPolicy {
    fallback_length: usize,
    remaining_matrix_count: usize,
}

impl PrecisionPolicy {
    pub fn record_fallback(&mut self) {
        self.fallback_length = self.fallback_length.saturating_mul(2).max(FIRST_FALLBACK_LENGTH);
        self.remaining_matrix_count = self.fallback_length;
    }

    /// Records a new matrix during a fallback. Returns whether it should try reduced precision again.
    pub fn record_matrix(&mut self) -> bool {
        self.remaining_matrix_count = self.remaining_matrix_count.saturating_sub(1);
        self.remaining_matrix_count == 0
    }
}

/// Whether anything that a solve reads is stored in less than double precision.
pub fn has_reduced_precision(precision: Precision, widths: StoragePrecision, precond: Precond) -> bool {
    widths.has_rounded_matrix() || precision == Precision::Mixed && precond != Precond::None
}
