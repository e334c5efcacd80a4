//! The header comments that identify darcybench's outputs, so that no other file is ever replaced.

use std::path::Path;

use super::header::{Header, Preamble, peek_preamble};
use crate::io::format::SYNTHETIC_COMMENT;
use crate::runtime::atomic_file::is_replaced_by_write;

const SIGNATURE: &str = "written by darcybench";
const SOLUTION_PREFIX: &str = "solution of ";
const RHS_PREFIX: &str = "right-hand side of ";

/// What an output file holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum OutputKind {
    /// The solution of a system.
    Solution,
    /// The right-hand side that a solve used.
    Rhs,
    /// The matrix that a solve used.
    Matrix,
    /// Any file with synthetic data.
    Synthetic,
}

impl OutputKind {
    /// The comment for such a file. `description` begins with the system's name.
    pub fn format_comment(self, description: &str) -> String {
        match self {
            Self::Solution => format!("{SOLUTION_PREFIX}{description}\n{SIGNATURE}"),
            Self::Rhs => format!("{RHS_PREFIX}{description}\n{SIGNATURE}"),
            Self::Matrix => format!("{description}\n{SIGNATURE}"),
            Self::Synthetic => format!("{SYNTHETIC_COMMENT}\n{description}"),
        }
    }

    /// Whether writing this output of `system_name` to `path` destroys nothing but an earlier output of the same kind.
    pub fn can_overwrite(self, path: &Path, system_name: &str) -> bool {
        if !is_replaced_by_write(path) || path.metadata().is_ok_and(|metadata| metadata.len() == 0) {
            return true;
        }
        matches!(peek_preamble(path), Some(Preamble::Header(header)) if self.is_declared_by(&header, system_name))
    }

    fn is_declared_by(self, header: &Header, system_name: &str) -> bool {
        let Some(first_comment) = header.comments.first() else { return false };
        let is_signed = header.comments.iter().any(|comment| comment == SIGNATURE);
        // Version 0.1.0 wrote no signature: its only comment names the system, followed by notes in parentheses.
        let is_own = |prefix| {
            first_comment.strip_prefix(prefix).is_some_and(|description| {
                let name = description.split(" (").next().unwrap_or_default();
                is_signed || (header.comments.len() == 1 && (name == system_name || !name.contains(' ')))
            })
        };
        match self {
            Self::Solution => is_own(SOLUTION_PREFIX),
            Self::Rhs => is_own(RHS_PREFIX),
            // Only matrices are written with a block shape.
            Self::Matrix => {
                header.block_shape.is_some() && (is_signed || header.is_synthetic || header.comments == [system_name])
            }
            Self::Synthetic => header.is_synthetic,
        }
    }
}

/// Whether `path` holds a seeded right-hand side that darcybench wrote.
pub fn is_seeded_rhs_file(path: &Path) -> bool {
    let is_seeded = |comment: &String| comment.starts_with(RHS_PREFIX) && comment.contains(" (seeded:");
    matches!(peek_preamble(path), Some(Preamble::Header(header)) if header.comments.first().is_some_and(is_seeded))
}
