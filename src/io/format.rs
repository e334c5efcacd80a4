//! The supported formats, and the extensions of their files.

use std::path::Path;

use strum::{Display, EnumString, VariantArray, VariantNames};

use super::names::FileName;

/// The comment that labels a file as synthetic, independently of its name.
pub const SYNTHETIC_COMMENT: &str = "synthetic data from darcybench";

/// A file format for linear systems.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString, VariantArray, VariantNames)]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
pub enum Format {
    /// MatrixMarket text.
    MatrixMarket,
    /// MatrixMarket with AMGX's block size and vectors.
    Amgx,
    /// PETSc's binary viewer format.
    Petsc,
    /// hypre's IJ text, in one file for each rank.
    Hypre,
    /// hypre's binary IJ format, in one file for each rank.
    HypreBinary,
    /// FASP's block CSR or CSR text.
    Fasp,
    /// OpenCAEPoro's block CSR text.
    Opencaeporo,
    /// SciPy's `.npz`, and NumPy's `.npy` for vectors.
    Npz,
    /// Harwell-Boeing or Rutherford-Boeing text.
    HarwellBoeing,
    /// darcybench's binary sequence of systems.
    Sequence,
}

impl Format {
    /// The format to write to `path`, if its extension denotes exactly one.
    pub fn from_extension(path: &Path) -> Option<Self> {
        match FileName::from_path(path).format.to_ascii_lowercase().as_str() {
            ".mtx" | ".mm" => Some(Self::MatrixMarket),
            ".petsc" => Some(Self::Petsc),
            ".npz" => Some(Self::Npz),
            ".rb" | ".hb" | ".rua" => Some(Self::HarwellBoeing),
            ".dbseq" => Some(Self::Sequence),
            _ => None,
        }
    }

    /// The usual extension, with its dot. hypre has none, since it appends the rank.
    pub fn get_extension(self) -> &'static str {
        match self {
            Self::MatrixMarket | Self::Amgx => ".mtx",
            Self::Petsc => ".petsc",
            Self::Hypre | Self::HypreBinary => "",
            Self::Fasp => ".dat",
            Self::Opencaeporo => ".out",
            Self::Npz => ".npz",
            Self::HarwellBoeing => ".rb",
            Self::Sequence => ".dbseq",
        }
    }

    /// Whether the format has a file for each rank.
    pub fn has_rank_files(self) -> bool {
        matches!(self, Self::Hypre | Self::HypreBinary)
    }

    /// Whether a file of this format can carry the [`SYNTHETIC_COMMENT`].
    pub fn has_comments(self) -> bool {
        !self.has_rank_files() && self != Self::Opencaeporo
    }
}

pub(super) fn has_synthetic_comment(text: &[u8]) -> bool {
    memchr::memmem::find(text, SYNTHETIC_COMMENT.as_bytes()).is_some()
}
