//! Errors of the readers.

use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::{fmt, io};

use super::limits::{MAX_ARCHIVE_MEMBERS, MAX_HEADER_LINES, MAX_LINE_BYTES, MAX_PADDING_BYTES};
use super::names::is_standard_input;
use crate::matrix::{MAX_BLOCK_SIZE, ShapeError};

/// A read failure. It displays as one line with the path, the line number if there is one, and the cause.
#[derive(Debug)]
pub struct ReadError {
    path: PathBuf,
    error: ParseError,
}

impl ReadError {
    /// The one-based number of the invalid line, if the error concerns a single line.
    pub fn line(&self) -> Option<usize> {
        self.error.line
    }

    /// Whether an allocation failed, so that the file itself may be valid.
    pub fn is_out_of_memory(&self) -> bool {
        match &self.error.cause {
            Cause::Io(error) => error.kind() == io::ErrorKind::OutOfMemory,
            cause => matches!(cause, Cause::Shape(ShapeError::OutOfMemory)),
        }
    }
}

impl fmt::Display for ReadError {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let line = self.error.line.map(|line| format!(", line {line}")).unwrap_or_default();
        let path = if is_standard_input(&self.path) { Path::new("standard input") } else { &self.path };
        let message = format!("{}{line}: {}", path.display(), self.error.cause);
        formatter.write_str(&message.replace(char::is_control, "?"))
    }
}

impl std::error::Error for ReadError {}

/// A [`ReadError`] without its path.
#[derive(Debug)]
pub(super) struct ParseError {
    pub line: Option<usize>,
    pub cause: Cause,
}

impl ParseError {
    pub fn with_path(self, path: &Path) -> ReadError {
        ReadError { path: path.to_owned(), error: self }
    }
}

impl<C: Into<Cause>> From<C> for ParseError {
    fn from(cause: C) -> Self {
        Self { line: None, cause: cause.into() }
    }
}

/// Rows and columns are one-based, as in the file.
#[derive(Debug, thiserror::Error)]
pub(super) enum Cause {
    #[error("cannot read the file: {0}")]
    Io(#[from] io::Error),
    #[error(transparent)]
    Shape(#[from] ShapeError),
    #[error(transparent)]
    Rank(#[from] RankCause),
    #[error("empty file")]
    Empty,
    #[error("the line is longer than {MAX_LINE_BYTES} bytes, so this is not a supported text format")]
    LongLine,
    #[error("there is no size line among the first {MAX_HEADER_LINES} lines")]
    LongHeader,
    #[error("the file has more than {} MiB of comments and whitespace", MAX_PADDING_BYTES >> 20)]
    Padding,
    #[error("this is a tar archive; give it a name that ends in .tar or .tar.gz, or unpack it")]
    Archive,
    #[error("not a tar archive, or a truncated or damaged one ({0})")]
    DamagedArchive(String),
    #[error("the archive has more than {MAX_ARCHIVE_MEMBERS} members; unpack it")]
    LongArchive,
    #[error("the archive holds no plain .mtx or .mm matrix; unpack it, or get the collection's Matrix Market version")]
    NoMatrixInArchive,
    #[error("the archive holds {0} matrices; unpack it, and name one or their directory")]
    MatricesInArchive(usize),
    #[error("the archive holds the .idx files of a Flow run; unpack it")]
    RanksInArchive,
    #[error("the archive holds no right-hand side, which would be NAME_b.mtx beside NAME.mtx")]
    NoRhsInArchive,
    /// A violation that is particular to one format.
    #[error("{0}")]
    Malformed(String),
    #[error("truncated: the {section} need {expected} bytes, but {found} remain")]
    TruncatedSection { section: &'static str, expected: u128, found: usize },
    #[error("truncated: the file has {found} of its {expected} {section}")]
    TruncatedNumbers { section: &'static str, expected: usize, found: usize },
    #[error("the offsets must ascend from {base} and span the {entry_count} entries")]
    Offsets { base: u32, entry_count: usize },
    #[error("stored {axis} index number {} is not an integer from {} to {}", position + 1, range.start(), range.end())]
    StoredIndex { axis: &'static str, position: usize, range: RangeInclusive<usize> },
    #[error("row {0} has a value that is not finite")]
    NotFiniteRow(usize),
    #[error(
        "the file declares block size {0}, and the largest supported is {MAX_BLOCK_SIZE}; give a block size that divides \
         it, such as 1, to ignore its cells"
    )]
    LargeBlock(usize),
    #[error("the file holds {0} systems; name one as FILE:N, with N from 1 to {0}")]
    SeveralSystems(usize),
    #[error("the file holds {0} systems, and is compressed or a pipe; decompress it to a regular file")]
    SystemsInStream(usize),
    #[error("the file holds no right-hand side")]
    NoRhs,
    #[error("unknown format: this is binary data, or text of mixed line ends; only gzip and zstd are decompressed")]
    NotText,
    #[error("the banner has a character that is not printable ASCII, such as a no-break space, at {0}")]
    NonAsciiBanner(Excerpt),
    #[error("no MatrixMarket banner; add the first line `%%MatrixMarket matrix {0} real general`")]
    NoBanner(&'static str),
    #[error(
        "no MatrixMarket banner, and only one triangle is stored; if the matrix is symmetric, add the first line \
         `%%MatrixMarket matrix {0} real symmetric`"
    )]
    NoBannerOnTriangle(&'static str),
    #[error("unknown format: there is no MatrixMarket banner, and this line is not a size line that fits the data")]
    NoHeader,
    #[error(
        "the matrix's indices are zero-based, but this sparse vector fits either index base; write it as a dense \
         `array`, or with column index 0"
    )]
    AmbiguousIndexBase,
    #[error("invalid banner: expected {expected}, found {found}")]
    BannerWord { found: Excerpt, expected: &'static str },
    #[error("a pattern file has no values, so there is no system to solve")]
    PatternOnly,
    #[error("complex values are not supported")]
    Complex,
    #[error("this is a vector, not a matrix")]
    NotMatrix,
    #[error("truncated: the file ends before the size line")]
    NoSizeLine,
    #[error("size line lacks the {0}")]
    ShortSizeLine(&'static str),
    #[error("invalid size line: expected an integer, found {0}")]
    Size(Excerpt),
    #[error("unexpected {found} after {expected}")]
    UnexpectedToken { found: Excerpt, expected: &'static str },
    #[error("incomplete line: expected {0}")]
    ShortLine(&'static str),
    #[error("index is not an integer: {0}")]
    IndexNotInteger(Excerpt),
    #[error("index {index} out of range 1 to {limit}")]
    IndexOutOfRange { index: i128, limit: usize },
    #[error("{0} is not a number")]
    NotNumber(Excerpt),
    #[error("{0} is not a number (decimal comma); write it with a point")]
    DecimalComma(Excerpt),
    #[error("value is not finite (NaN): {0}")]
    NaN(Excerpt),
    #[error("value is not finite (too large): {0}")]
    Infinite(Excerpt),
    #[error("entries at the same position sum to a value that is not finite (too large)")]
    InfiniteSum,
    #[error("truncated: {declared} entries declared, {found} found")]
    Truncated { declared: usize, found: usize },
    #[error("the file holds more than the {0} entries that its size line declares")]
    TooManyEntries(usize),
    #[error("declared {symmetry}, but a({row},{column}) and a({column},{row}) {conflict}; declare it `general`")]
    SymmetryConflict { symmetry: &'static str, conflict: &'static str, row: usize, column: usize },
    #[error("row {0} is empty, so the matrix is singular")]
    EmptyRow(usize),
    #[error("{entry_count} entries leave some of the {row_count} rows empty, so the matrix is singular")]
    TooFewEntries { entry_count: usize, row_count: usize },
    #[error("right-hand side has {found} rows, matrix has {expected}")]
    VectorLength { found: usize, expected: usize },
    #[error("right-hand side has more than the matrix's {0} rows")]
    LongVector(usize),
    #[error("this is a {row_count} x {column_count} matrix, not a right-hand side")]
    NotVector { row_count: usize, column_count: usize },
}

/// Inconsistencies among the files of a parallel Flow run. Cells are zero-based, as in the `.idx` files.
#[derive(Debug, thiserror::Error)]
pub(super) enum RankCause {
    #[error(
        "this is one rank's part of a parallel Flow run; keep the files of all ranks under the names Flow gave them"
    )]
    Renamed,
    #[error("a file of this parallel Flow run is missing: rank {rank} has no {name}")]
    MissingFile { rank: usize, name: String },
    #[error(
        "no rank of this parallel Flow run owns cell {cell}: the files of rank {next_rank} are missing, or {MIXED_RUNS}"
    )]
    NoOwner { cell: usize, next_rank: usize },
    #[error("ranks {first} and {second} both own cell {cell}, so {MIXED_RUNS}")]
    TwoOwners { cell: usize, first: usize, second: usize },
    #[error("expected a global cell, a local cell, an attribute from 1 to 3, and 0 or 1")]
    IndexLine,
    #[error("local cell {0} is not listed exactly once, so the file is truncated or damaged")]
    LocalIndex(usize),
    #[error(
        "its {row_count} rows do not fit the {cell_count} cells of its .idx file: that is truncated, or {MIXED_RUNS}"
    )]
    RowCount { row_count: usize, cell_count: usize },
    #[error("its cells have {found} unknowns and rank 0's have {expected}, so {MIXED_RUNS}")]
    BlockSize { found: usize, expected: usize },
    #[error("the {cell_count} cells of this right-hand side do not fit the matrix's {row_count} rows")]
    VectorCells { cell_count: usize, row_count: usize },
}

const MIXED_RUNS: &str = "the files come from different runs";

impl Cause {
    /// Truncates the message, since the `tar` crate quotes header fields of any length.
    pub fn from_archive_error(error: io::Error) -> Self {
        let text = error.to_string();
        match error.kind() {
            io::ErrorKind::OutOfMemory | io::ErrorKind::FileTooLarge => error.into(),
            _ => Self::DamagedArchive(text.split(':').next().unwrap_or_default().chars().take(120).collect()),
        }
    }

    /// Parsed values are finite, so a non-finite value is a sum of duplicates.
    pub fn from_assembly_error(error: ShapeError) -> Self {
        if matches!(error, ShapeError::NotFinite { .. }) { Self::InfiniteSum } else { error.into() }
    }

    pub fn with_path(self, path: &Path) -> ReadError {
        ParseError::from(self).with_path(path)
    }

    pub fn with_line(self, line: usize) -> ParseError {
        ParseError { line: Some(line), cause: self }
    }
}

/// A prefix of a token from the file, escaped for display.
#[derive(Debug)]
pub(super) struct Excerpt(Vec<u8>);

impl Excerpt {
    pub fn new(word: &[u8]) -> Self {
        Self(word.iter().copied().take(40).collect())
    }
}

impl fmt::Display for Excerpt {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self.0.as_slice() {
            [] => write!(formatter, "nothing"),
            word => write!(formatter, "`{}`", word.escape_ascii()),
        }
    }
}
