//! The choice of preconditioner and storage precision.

use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, VariantNames};

use crate::partition::SchwarzVariant;

/// The preconditioner. All but `None` and `Ainv` have block ILU(0) on subdomains.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Hash,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    Display,
    EnumString,
    VariantNames,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
pub enum Precond {
    /// Unpreconditioned.
    None,
    /// Kaporin-Konshin: each subdomain overlaps earlier ones.
    Kk,
    /// Subdomains without overlap.
    BlockJacobi,
    /// Restricted additive Schwarz: each subdomain overlaps all its neighbours.
    Ras,
    /// One subdomain, in the matrix's own order.
    Ilu0,
    /// Constrained pressure residual: a multigrid cycle on the pressure, and then Kaporin-Konshin.
    Cpr,
    /// A factored sparse approximate inverse, applied as two products.
    Ainv,
    /// Chooses between `Kk` and `Cpr`, and may switch along a sequence.
    #[default]
    Auto,
}

impl Precond {
    /// Whether it has block ILU(0), and so a schedule.
    pub fn has_ilu(self) -> bool {
        !matches!(self, Self::None | Self::Ainv)
    }

    /// Whether the subdomain count applies.
    pub fn has_subdomains(self) -> bool {
        self.has_ilu() && self != Self::Ilu0
    }

    /// Whether the overlap and its threshold apply.
    pub fn has_overlap(self) -> bool {
        matches!(self, Self::Kk | Self::Ras | Self::Cpr)
    }

    pub(crate) fn to_schwarz_variant(self) -> SchwarzVariant {
        if self == Self::Ras { SchwarzVariant::Restricted } else { SchwarzVariant::KaporinKonshin }
    }
}

/// How CPR computes the weights that decouple a cell's pressure equation.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, Display, EnumString, VariantNames)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
pub enum Weights {
    /// True-IMPES where the matrix allows it, else quasi-IMPES.
    #[default]
    Auto,
    /// From the accumulation terms.
    TrueImpes,
    /// From the diagonal blocks.
    QuasiImpes,
}

/// How matrix and factors are stored. Arithmetic, vectors and the verified residual are always double.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Hash,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    Display,
    EnumString,
    VariantNames,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
pub enum Precision {
    /// Reduced-precision storage, with residual replacement.
    #[default]
    Mixed,
    /// Double precision throughout.
    Double,
}
