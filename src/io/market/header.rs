//! Parses the banner, the comments and the size line.

use std::path::Path;

use super::amgx::AmgxOptions;
use crate::io::assembly::symmetry::Symmetry;
use crate::io::decompress::reject_compression;
use crate::io::error::{Cause, Excerpt, ParseError};
use crate::io::format::SYNTHETIC_COMMENT;
use crate::io::input::{Input, strip_byte_order_mark};
use crate::io::limits::{MAX_HEADER_LINES, MAX_PADDING_BYTES};
use crate::io::text::line::{LineFormat, LineLayout, parse_size, parse_value, split_words};
use crate::io::text::line_reader::LineReader;
use crate::matrix::{MAX_UNKNOWNS, ShapeError};

const MAX_STORED_COMMENTS: usize = 4;

pub(super) struct Header {
    pub is_vector: bool,
    pub layout: LineLayout,
    pub symmetry: Symmetry,
    pub row_count: usize,
    pub column_count: usize,
    /// The expected number of data lines. Only a `vector coordinate` file may omit it.
    pub entry_count: Option<usize>,
    /// The rows and columns of a block, from the comment that Dune and Flow write.
    pub block_shape: Option<[usize; 2]>,
    pub amgx: AmgxOptions,
    pub is_synthetic: bool,
    /// The first [`MAX_STORED_COMMENTS`] comments, without the banner and the block shape.
    pub comments: Vec<String>,
    pub size_line: usize,
}

impl Header {
    /// A 1 x 1 file does not count, since it may be a vector.
    pub fn is_square_matrix(&self) -> bool {
        self.row_count == self.column_count && self.row_count > 1
    }

    pub fn to_line_format(&self) -> LineFormat {
        LineFormat { layout: self.layout, max_indices: [self.row_count, self.column_count] }
    }
}

/// The start of a file.
pub(super) enum Preamble {
    Header(Header),
    /// A line with a single number, as in the vectors of PETSc and `numpy.savetxt`.
    Value(f64),
    /// Any other first line of a file without a banner.
    Unknown(Vec<u8>),
}

/// Reads the banner, the comments and the size line; without a banner, the first data line.
pub(super) fn read_preamble(reader: &mut LineReader) -> Result<Preamble, ParseError> {
    let mut banner = None;
    let (mut block_shape, mut amgx, mut is_synthetic) = (None, AmgxOptions::default(), false);
    let mut comments = Vec::new();
    while let Some(line) = reader.read_line()? {
        let line_number = reader.line_number;
        if line_number > MAX_HEADER_LINES {
            return Err(Cause::LongHeader.into());
        }
        if reader.bytes_read > MAX_PADDING_BYTES as u64 {
            return Err(Cause::Padding.into());
        }
        let line = strip_byte_order_mark(&line).trim_ascii();
        if banner.is_none() {
            check_is_text(line, line_number)?;
        }
        let comment = &line[line.iter().take_while(|&&byte| byte == b'%').count()..];
        if comment.len() < line.len() {
            is_synthetic |= comment.trim_ascii() == SYNTHETIC_COMMENT.as_bytes();
            let mut words = split_words(comment);
            match words.next().map(<[u8]>::to_ascii_lowercase).as_deref() {
                Some(b"matrixmarket") if banner.is_none() => {
                    banner = Some(Banner::parse(words).map_err(|cause| cause.with_line(line_number))?);
                }
                Some(b"istl_struct") => block_shape = block_shape.or(parse_block_shape(words)),
                Some(b"amgx" | b"nvamg") if line.starts_with(b"%%") => amgx.parse_words(words),
                Some(b"nvamgbinary") => {
                    let cause = "AMGX's binary format is not supported; set AMGX's matrix_writer to matrixmarket";
                    return Err(Cause::Malformed(cause.into()).into());
                }
                _ if comments.len() < MAX_STORED_COMMENTS => {
                    comments.push(String::from_utf8_lossy(comment.trim_ascii()).into_owned());
                }
                _ => {}
            }
        } else if split_words(line).next().is_some() {
            return match banner {
                Some(banner) => {
                    let header =
                        banner.parse_size_line(line, line_number).map_err(|cause| cause.with_line(line_number))?;
                    Ok(Preamble::Header(Header { block_shape, amgx, is_synthetic, comments, ..header }))
                }
                None => parse_bare_line(line).map_err(|cause| cause.with_line(line_number)),
            };
        }
    }
    Err(if banner.is_some() { Cause::NoSizeLine } else { Cause::Empty }.into())
}

/// Rejects binary data and invisible characters, which would otherwise be reported as a missing banner.
fn check_is_text(line: &[u8], line_number: usize) -> Result<(), ParseError> {
    let invalid_offset = line.iter().position(|byte| !byte.is_ascii_graphic() && !byte.is_ascii_whitespace());
    if line.get(257..262) == Some(b"ustar") && line.contains(&0) {
        Err(Cause::Archive.into())
    } else if line.starts_with(b"PK\x03\x04") {
        Err(reject_compression("zip").into())
    } else if line.contains(&0) || line.contains(&b'\r') {
        Err(Cause::NotText.into())
    } else if let (Some(invalid_offset), Some(_)) = (invalid_offset, memchr::memmem::find(line, b"%MatrixMarket")) {
        Err(Cause::NonAsciiBanner(Excerpt::new(&line[invalid_offset..])).with_line(line_number))
    } else {
        Ok(())
    }
}

/// Parses the first data line of a file without a banner.
fn parse_bare_line(line: &[u8]) -> Result<Preamble, Cause> {
    if let [word] = split_words(line).collect::<Vec<_>>()[..] {
        match parse_value(word) {
            Err(Cause::NotNumber(_)) => {}
            result => return result.map(Preamble::Value),
        }
    }
    Ok(Preamble::Unknown(line.into()))
}

/// The preamble of a regular file, if it is readable. A pipe is not opened, since it cannot be read twice.
pub(super) fn peek_preamble(path: &Path) -> Option<Preamble> {
    read_preamble(&mut LineReader::new(Input::peek_file(path)?)).ok()
}

/// Parses `blocked 3 3` after `ISTL_STRUCT`.
fn parse_block_shape<'a>(words: impl Iterator<Item = &'a [u8]>) -> Option<[usize; 2]> {
    words.skip(1).map(|word| parse_size(word).ok()).collect::<Option<Vec<_>>>()?.try_into().ok()
}

struct Banner {
    is_vector: bool,
    is_sparse: bool,
    symmetry: Symmetry,
}

impl Banner {
    fn parse<'a>(mut words: impl Iterator<Item = &'a [u8]>) -> Result<Self, Cause> {
        let mut next_word = || words.next().unwrap_or_default().to_ascii_lowercase();
        let invalid_word = |word: &[u8], expected| Cause::BannerWord { found: Excerpt::new(word), expected };
        let is_vector = match &next_word()[..] {
            b"matrix" => false,
            b"vector" => true,
            word => return Err(invalid_word(word, "`matrix` or `vector`")),
        };
        let is_sparse = match &next_word()[..] {
            b"coordinate" => true,
            b"array" => false,
            word => return Err(invalid_word(word, "`coordinate` or `array`")),
        };
        match &next_word()[..] {
            b"real" | b"double" | b"integer" | b"unsigned-integer" => {}
            b"pattern" => return Err(Cause::PatternOnly),
            b"complex" => return Err(Cause::Complex),
            word => return Err(invalid_word(word, "`real` or `integer`")),
        }
        let symmetry = match &next_word()[..] {
            b"general" => Symmetry::General,
            b"" if is_vector => Symmetry::General,
            b"symmetric" | b"hermitian" => Symmetry::Symmetric,
            b"skew-symmetric" => Symmetry::Skew,
            word => return Err(invalid_word(word, "`general`, `symmetric` or `skew-symmetric`")),
        };
        Ok(Self { is_vector, is_sparse, symmetry })
    }

    fn parse_size_line(self, line: &[u8], size_line: usize) -> Result<Header, Cause> {
        let Self { is_vector, is_sparse, symmetry } = self;
        let mut words = split_words(line);
        let mut parse_required = |name| parse_size(words.next().ok_or(Cause::ShortSizeLine(name))?);
        let row_count = parse_required("row count")?;
        let column_count = if is_vector { 1 } else { parse_required("column count")? };
        let (layout, entry_count) = match (is_sparse, is_vector) {
            (true, false) => (LineLayout::RowColumnValue, Some(parse_required("entry count")?)),
            (true, true) => (LineLayout::RowValue, words.next().map(parse_size).transpose()?),
            (false, _) => (LineLayout::Value, Some(symmetry.count_dense_entries(row_count, column_count))),
        };
        // Some writers give an array's size line an entry count too, or a vector's a column count.
        let is_redundant =
            |word| !is_sparse && parse_size(word).is_ok_and(|size| Some(size) == entry_count || size == column_count);
        if let Some(word) = words.find(|&word| !is_redundant(word)) {
            return Err(Cause::UnexpectedToken { found: Excerpt::new(word), expected: "the sizes" });
        }
        if row_count.max(column_count) > MAX_UNKNOWNS || entry_count > Some(u32::MAX as usize) {
            return Err(ShapeError::TooLarge.into());
        }
        Ok(Header {
            is_vector,
            layout,
            symmetry,
            row_count,
            column_count,
            entry_count,
            block_shape: None,
            amgx: AmgxOptions::default(),
            is_synthetic: false,
            comments: Vec::new(),
            size_line,
        })
    }
}
