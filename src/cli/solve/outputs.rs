//! Validates output paths before any work is done.

use std::fs;
use std::path::{Path, PathBuf};

use darcybench::bench::OutputError;
use darcybench::matrix::market::OutputKind;

use crate::cli::failure::{Failure, FailureCode};

/// Rejects an output that has no parent directory, or that coincides with an input or another output.
pub fn check_distinct_paths<'a>(
    inputs: impl Iterator<Item = &'a Path>,
    outputs: impl Iterator<Item = &'a Path>,
) -> Result<(), Failure> {
    let mut used_paths: Vec<_> = inputs.filter_map(|input| fs::canonicalize(input).ok()).collect();
    for output in outputs {
        let canonical_path = canonicalize_output(output).map_err(OutputError::with_path(output))?;
        if used_paths.contains(&canonical_path) {
            let message =
                format!("{} is already an input or output of this solve; choose another name", output.display());
            return Err(Failure::new(FailureCode::BadInput, message));
        }
        used_paths.push(canonical_path);
    }
    Ok(())
}

/// Rejects an output that would replace anything but an earlier output of the same kind.
pub fn check_overwrite(path: &Path, kind: OutputKind, system_name: &str) -> Result<(), Failure> {
    if kind.can_overwrite(path, system_name) { Ok(()) } else { Err(describe_conflict(path)) }
}

pub fn describe_conflict(path: &Path) -> Failure {
    let message = format!(
        "{} exists, and is not an earlier output of this kind from darcybench; choose another name, or delete it",
        path.display()
    );
    Failure::new(FailureCode::BadInput, message)
}

pub fn is_same_file(left: &Path, right: &Path) -> bool {
    matches!((fs::canonicalize(left), fs::canonicalize(right)), (Ok(left), Ok(right)) if left == right)
}

/// Resolves links and `..` in a path whose file may not exist yet.
fn canonicalize_output(path: &Path) -> std::io::Result<PathBuf> {
    let path = std::path::absolute(path)?;
    match (path.parent(), path.file_name()) {
        (Some(directory), Some(name)) if !path.exists() => Ok(fs::canonicalize(directory)?.join(name)),
        _ if path.is_dir() => Err(std::io::ErrorKind::IsADirectory.into()),
        _ if path.exists() && !path.is_file() => Ok(path),
        _ => fs::canonicalize(path),
    }
}
