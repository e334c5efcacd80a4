//! Recognises a file's format by its first bytes.

use std::path::Path;

use super::error::ReadError;
use super::format::Format;
use super::input::Input;
use super::{fasp, harwell_boeing, hypre, numpy, petsc, sequence};

/// A file in a format other than MatrixMarket.
#[derive(Clone, Copy)]
pub(super) struct Content {
    pub format: Format,
    /// Whether it begins with a matrix, as opposed to a vector.
    pub is_matrix: bool,
}

/// `None` leaves the file to the MatrixMarket reader, which also diagnoses unknown contents.
pub(super) fn detect_content(input: &Input) -> Option<Content> {
    let (prefix, lines) = (&input.prefix[..], input.get_complete_lines());
    let classify = |format, is_matrix: Option<bool>| is_matrix.map(|is_matrix| Content { format, is_matrix });
    classify(Format::Sequence, sequence::is_sequence(prefix).then_some(true))
        .or_else(|| classify(Format::Petsc, petsc::detect_first_matrix(prefix)))
        .or_else(|| classify(Format::HypreBinary, hypre::binary::detect_matrix(prefix)))
        .or_else(|| classify(Format::Npz, numpy::detect_matrix(prefix)))
        .or_else(|| classify(Format::HarwellBoeing, harwell_boeing::is_harwell_boeing(lines).then_some(true)))
        .or_else(|| {
            // The remaining formats have no signature, and could match the numbers of a MatrixMarket file.
            if has_comment(prefix, b"%matrixmarket") {
                return None;
            }
            classify(Format::Hypre, hypre::text::detect_matrix(lines))
                .or_else(|| classify(fasp::Header::detect(lines)?.format, Some(true)))
        })
}

/// The content of a regular file.
pub(super) fn peek_content(path: &Path) -> Option<Content> {
    detect_content(&Input::peek_file(path)?)
}

fn has_comment(prefix: &[u8], lowercase_comment: &[u8]) -> bool {
    memchr::memmem::find(&prefix.to_ascii_lowercase(), lowercase_comment).is_some()
}

/// The format of the matrix in `path`. Contents of no known format count as MatrixMarket, whose reader names the cause.
pub fn detect_format(path: &Path) -> Result<Format, ReadError> {
    Input::read_file(path, |input| {
        let is_amgx = has_comment(&input.prefix, b"%%amgx") || has_comment(&input.prefix, b"%%nvamg");
        let market_format = if is_amgx { Format::Amgx } else { Format::MatrixMarket };
        Ok(detect_content(&input).map_or(market_format, |content| content.format))
    })
}
