//! The stages of each preconditioner, in execution order. A back end has one kernel, or one run of kernels, a stage.

use super::Precond;

/// One step from new matrix values to a preconditioner that can be applied.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SetupStage {
    /// Copies the matrix into the SpMV's layout and precision.
    PackMatrix,
    /// Computes the decoupling weights `W` and the pressure matrix `W A E`.
    DecouplePressure,
    /// Block ILU(0) of each subdomain.
    FactorIlu,
    /// Recomputes the AMG hierarchy's coarse matrices and smoothers; the interpolation stays.
    RefreshHierarchy,
    /// Computes the approximate inverse's factors `G` and `H`.
    FactorFsai,
}

/// One step of `z = M^-1 r`. The first stage that reads `r` also performs the vector update that produces it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ApplyStage {
    /// The vector update alone.
    UpdateInput,
    /// `b_p = W r`
    RestrictPressure,
    /// `x_p = cycle(b_p)`
    CyclePressure,
    /// `t = r - A E x_p`
    SubtractPressure,
    /// Makes the right-hand side available on overlap rows and ghost cells.
    PrepareOverlap(IluRhs),
    /// `z = U^-1 E L^-1 rhs` on each subdomain of the region.
    SolveSubdomains(Region, IluRhs),
    /// Adds the overlap rows' results to the region's cells of `z`.
    SumOverlap(Region),
    /// One product with a factor of the approximate inverse.
    MultiplyFsai(FsaiFactor),
}

/// The right-hand side of the triangular solves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IluRhs {
    /// `r`
    Input,
    /// `t`; the solves then also add `E x_p` to `z`.
    PressureRemainder,
}

/// A subset of a rank's subdomains.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Region {
    /// Those that hold a cell which another rank has too. Their halo exchange overlaps the interior's stages.
    Border,
    /// The rest; in a single process, all.
    Interior,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FsaiFactor {
    /// `t = G r`
    Lower,
    /// `z = H t`
    Upper,
}

impl Precond {
    pub(crate) fn get_setup_stages(self) -> &'static [SetupStage] {
        use SetupStage::*;
        match self {
            Self::None => &[PackMatrix],
            Self::Kk | Self::BlockJacobi | Self::Ras | Self::Ilu0 => &[PackMatrix, FactorIlu],
            Self::Cpr => &[PackMatrix, DecouplePressure, FactorIlu, RefreshHierarchy],
            Self::Ainv => &[PackMatrix, FactorFsai],
            Self::Auto => unreachable!("a layout has a resolved preconditioner"),
        }
    }

    pub(crate) fn get_apply_stages(self) -> &'static [ApplyStage] {
        use {ApplyStage::*, IluRhs::*, Region::*};
        match self {
            Self::None => &[UpdateInput],
            Self::Kk | Self::BlockJacobi | Self::Ras | Self::Ilu0 => &[
                PrepareOverlap(Input),
                SolveSubdomains(Border, Input),
                SumOverlap(Border),
                SolveSubdomains(Interior, Input),
                SumOverlap(Interior),
            ],
            Self::Cpr => &[
                RestrictPressure,
                CyclePressure,
                SubtractPressure,
                PrepareOverlap(PressureRemainder),
                SolveSubdomains(Interior, PressureRemainder),
                SumOverlap(Interior),
            ],
            Self::Ainv => &[UpdateInput, MultiplyFsai(FsaiFactor::Lower), MultiplyFsai(FsaiFactor::Upper)],
            Self::Auto => unreachable!("a layout has a resolved preconditioner"),
        }
    }
}
