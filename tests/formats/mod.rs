//! The formats other than plain MatrixMarket.

mod dialects;
mod properties;

use std::path::Path;

use darcybench::io::{SystemFile, read_system};

/// The bits of the matrix's values and of the right-hand side, so that -0 differs from 0.
fn list_bits(values: &[f64]) -> Vec<u64> {
    values.iter().map(|value| value.to_bits()).collect()
}

#[track_caller]
fn assert_same_system(actual: &SystemFile, matrix: &darcybench::BlockMatrix, rhs: &[f64], label: &str) {
    assert!(actual.matrix.pattern() == matrix.pattern(), "{label}");
    assert!(list_bits(actual.matrix.values()) == list_bits(matrix.values()), "{label}");
    assert!(actual.rhs.as_deref().map(list_bits) == Some(list_bits(rhs)), "{label}");
}

#[track_caller]
fn assert_rejected(path: &Path, cause: &str) {
    let message = read_system(path, None).unwrap_err().to_string();
    let directory = path.parent().unwrap().to_str().unwrap();
    assert!(message.starts_with(directory) && message.contains(cause), "expected `{cause}` in: {message}");
}
