//! The choice of Krylov method.

use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, VariantNames};

/// The Krylov method.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, Display, EnumString, VariantNames)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
pub enum Krylov {
    /// BiCGStab, which applies the preconditioner twice an iteration.
    #[default]
    Bicgstab,
    /// Flexible GMRES, restarted every 20 iterations, which applies the preconditioner once an iteration.
    Fgmres,
}

impl Krylov {
    /// The applications of the preconditioner in one iteration.
    pub fn applications_per_iteration(self) -> usize {
        if self == Self::Fgmres { 1 } else { 2 }
    }

    /// The number of [`Vector::Basis`](super::Vector::Basis) vectors that it needs.
    pub(crate) fn basis_size(self) -> usize {
        if self == Self::Fgmres { super::fgmres::BASIS_SIZE } else { 0 }
    }
}
