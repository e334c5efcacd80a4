//! Tells MatrixMarket matrices from vectors by their headers.

use std::path::Path;

use super::header::{Header, Preamble, peek_preamble};
use crate::io::names::{FileName, MARKET_EXTENSIONS, TEXT_EXTENSIONS};
use crate::io::text::line::LineLayout;

/// Whether this is an archive, or a file whose header declares a matrix.
///
/// The name decides only if the header is unreadable or ambiguous, so that a damaged matrix is reported.
pub(in crate::io) fn is_matrix_or_archive(path: &Path) -> bool {
    let name = FileName::from_path(path);
    if name.is_archive() { !name.stem.starts_with('.') } else { is_matrix(&name, || peek_preamble(path)) }
}

/// The row and column count that the header of a regular file declares.
pub(in crate::io) fn peek_shape(path: &Path) -> Option<[usize; 2]> {
    let Preamble::Header(header) = peek_preamble(path)? else { return None };
    Some([header.row_count, header.column_count])
}

/// Whether the header declares a right-hand side after the matrix, as AMGX's may.
pub(in crate::io) fn declares_rhs(path: &Path) -> bool {
    matches!(peek_preamble(path), Some(Preamble::Header(header)) if header.amgx.has_rhs)
}

/// `peek` is called only if the name allows a matrix.
pub(super) fn is_matrix(name: &FileName, peek: impl FnOnce() -> Option<Preamble>) -> bool {
    let is_market = name.has_format(&MARKET_EXTENSIONS);
    if name.stem.starts_with('.')
        || name.has_unsupported_compression()
        || !(is_market || name.has_format(&TEXT_EXTENSIONS))
    {
        return false;
    }
    match peek() {
        Some(Preamble::Header(header)) if header.is_square_matrix() => true,
        Some(Preamble::Header(header)) if is_vector_shaped(&header) => false,
        Some(Preamble::Value(_)) => false,
        _ => is_market && !name.has_vector_stem(),
    }
}

/// One row, one column, or several dense columns. A 1 x 1 file is ambiguous.
fn is_vector_shaped(header: &Header) -> bool {
    let is_single_line = header.row_count == 1 || header.column_count == 1;
    header.is_vector
        || (header.row_count != header.column_count && (is_single_line || header.layout == LineLayout::Value))
}
