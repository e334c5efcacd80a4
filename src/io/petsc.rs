//! PETSc's binary viewer format: big-endian objects, one after another, each of which begins with its class ID.
//!
//! A matrix has its row, column and entry counts, the length of each row, the columns and the values. A vector has its
//! length and its values. Integers have 32 or 64 bits, which the first class ID shows.

use std::io::{self, Read};
use std::iter::once;
use std::ops::Range;
use std::path::{Path, PathBuf};

use itertools::Itertools;

use super::assembly::number_array::{Encoding, NumberArray, NumberKind};
use super::assembly::{Assembler, CompressedArrays, ParsedSystem};
use super::error::Cause;
use super::format::{SYNTHETIC_COMMENT, has_synthetic_comment};
use super::input::Input;
use super::names::{append_to_name, strip_compression};
use super::sink::Sink;
use crate::matrix::BlockMatrix;
use crate::matrix::assemble::check_square;

const VECTOR_CLASS: i64 = 1_211_214;
const MATRIX_CLASS: i64 = 1_211_216;
const INDEX_SET_CLASS: i64 = 1_211_218;
const ALL_CLASSES: Range<i64> = 1_211_211..1_211_300;
/// The entry count of a matrix in the native dense format.
const DENSE_ENTRY_COUNT: i64 = -1;
const BLOCK_SIZE_OPTION: &str = "matload_block_size";
const MAX_INFO_BYTES: u64 = 1 << 20;

/// Whether the first object is a matrix; `None` for another format.
pub(super) fn detect_first_matrix(prefix: &[u8]) -> Option<bool> {
    let class = ObjectReader::new(prefix, 0).peek_integer()?;
    [VECTOR_CLASS, MATRIX_CLASS, INDEX_SET_CLASS].contains(&class).then_some(class == MATRIX_CLASS)
}

/// The offset of each matrix, up to the first damaged one. Reading that one reports the cause.
pub(super) fn list_system_offsets(bytes: &[u8]) -> Vec<usize> {
    let (mut reader, mut offsets) = (ObjectReader::new(bytes, 0), Vec::new());
    if reader.read_first_vector().is_ok() {
        while !reader.rest.is_empty() {
            offsets.push(bytes.len() - reader.rest.len());
            if reader.read_system().is_err() {
                break;
            }
        }
    }
    offsets
}

/// Whether a vector follows the first matrix, or there are several matrices, which no one vector beside the file fits.
pub(super) fn is_self_contained(bytes: &[u8]) -> bool {
    let mut reader = ObjectReader::new(bytes, 0);
    let Ok((_, rhs)) = reader.read_first_vector().and_then(|_| reader.read_system()) else { return false };
    !reader.rest.is_empty() || (rhs.is_some() && detect_first_matrix(bytes) == Some(true))
}

/// Reads the first matrix from `offset` on. Its right-hand side is the first vector after it.
pub(super) fn read_system(
    path: &Path,
    bytes: &[u8],
    offset: usize,
    assembler: &mut Assembler,
) -> Result<ParsedSystem, Cause> {
    let mut reader = ObjectReader::new(bytes, offset);
    reader.read_first_vector()?;
    if reader.rest.is_empty() {
        return Err(Cause::NotMatrix);
    }
    let ([row_lengths, columns, values], rhs) = reader.read_system()?;
    let ends = row_lengths.decode_all::<u32>()?.into_iter().scan(0_u32, |end, length| {
        *end = end.saturating_add(length);
        Some(*end)
    });
    let rows = CompressedArrays::new(once(0).chain(ends).collect(), columns, values, 0)?;
    let info = read_info(path);
    let matrix = assembler.assemble_rows(&rows, find_block_size(&info))?;
    // In a file that begins with a vector, a matrix's right-hand side may be before it or after it.
    let rhs = rhs.filter(|_| detect_first_matrix(bytes) == Some(true)).map(|rhs| rhs.decode_all()).transpose()?;
    ParsedSystem::new(matrix, rhs, has_synthetic_comment(&info))
}

/// Reads the file's first vector.
pub(super) fn read_vector(bytes: &[u8]) -> Result<Vec<f64>, Cause> {
    let mut reader = ObjectReader::new(bytes, 0);
    let mut vector = reader.read_first_vector()?;
    while vector.is_none() && !reader.rest.is_empty() {
        vector = reader.read_system()?.1;
    }
    Ok(vector.ok_or(Cause::NoRhs)?.decode_all()?)
}

/// The path of the options that PETSc writes beside a file. Compressing that file does not rename them.
pub(super) fn get_info_path(path: &Path) -> PathBuf {
    append_to_name(&strip_compression(path), ".info")
}

fn read_info(path: &Path) -> Vec<u8> {
    let read = |input: Input| {
        let mut text = Vec::new();
        input.stream.take(MAX_INFO_BYTES).read_to_end(&mut text).ok().map(|_| text)
    };
    Input::peek_file(&get_info_path(path)).and_then(read).unwrap_or_default()
}

/// The block size on which all matrices of the file agree, else 1. An option's name may have a prefix.
fn find_block_size(info: &[u8]) -> usize {
    let text = String::from_utf8_lossy(info);
    let options = text.split_whitespace().tuple_windows().filter(|(name, _)| name.ends_with(BLOCK_SIZE_OPTION));
    let size = options.map(|(_, sizes)| sizes.split(',').next()?.parse().ok()).all_equal_value();
    size.ok().flatten().unwrap_or(1)
}

struct ObjectReader<'a> {
    rest: &'a [u8],
    integer_size: usize,
}

impl<'a> ObjectReader<'a> {
    fn new(bytes: &'a [u8], offset: usize) -> Self {
        let integer_size = if bytes.starts_with(&[0; 4]) { 8 } else { 4 };
        Self { rest: bytes.get(offset..).unwrap_or_default(), integer_size }
    }

    fn peek_integer(&self) -> Option<i64> {
        match self.integer_size {
            4 => self.rest.first_chunk().map(|&bytes| i32::from_be_bytes(bytes).into()),
            _ => self.rest.first_chunk().map(|&bytes| i64::from_be_bytes(bytes)),
        }
    }

    fn take_integers(&mut self, count: usize, section: &'static str) -> Result<NumberArray<'a>, Cause> {
        let encoding = Encoding::new(NumberKind::Signed, self.integer_size, true).expect("the size is 4 or 8");
        NumberArray::take(&mut self.rest, encoding, count as u64, section)
    }

    fn read_count(&mut self) -> Result<usize, Cause> {
        let count = self.peek_integer().unwrap_or_default();
        self.take_integers(1, "header fields")?;
        usize::try_from(count).map_err(|_| Cause::Malformed(format!("a PETSc header has the negative size {count}")))
    }

    /// The file does not state its scalar type, so only what follows the values shows that they are real doubles.
    fn take_values(&mut self, count: usize) -> Result<NumberArray<'a>, Cause> {
        let is_object_end = |value_size: usize| {
            let rest = count.checked_mul(value_size).and_then(|length| self.rest.get(length..));
            let next_class = |rest| Self { rest, integer_size: self.integer_size }.peek_integer();
            rest.is_some_and(|rest| rest.is_empty() || next_class(rest).is_some_and(|id| ALL_CLASSES.contains(&id)))
        };
        let cause = match [8, 4, 16].into_iter().find(|&size| is_object_end(size)) {
            Some(4) => "the values have 4 bytes: the file is truncated, or PETSc was built in single precision",
            Some(16) => "the values have 16 bytes: complex and quadruple-precision builds of PETSc are not supported",
            _ => return NumberArray::take(&mut self.rest, Encoding::F64_BIG, count as u64, "values"),
        };
        Err(Cause::Malformed(cause.into()))
    }

    /// Passes all objects before the next matrix, and returns the first vector among them.
    fn read_first_vector(&mut self) -> Result<Option<NumberArray<'a>>, Cause> {
        let mut first_vector = None;
        while !self.rest.is_empty() && self.peek_integer() != Some(MATRIX_CLASS) {
            let class = self.peek_integer().unwrap_or_default();
            self.take_integers(1, "header fields")?;
            if class != VECTOR_CLASS && class != INDEX_SET_CLASS {
                return Err(Cause::Malformed(format!(
                    "expected a PETSc matrix, vector or index set, found the class ID {class}"
                )));
            }
            let count = self.read_count()?;
            if class == VECTOR_CLASS {
                first_vector.get_or_insert(self.take_values(count)?);
            } else {
                self.take_integers(count, "indices")?;
            }
        }
        Ok(first_vector)
    }

    /// Returns a matrix's row lengths, columns and values, and the first vector before the next matrix.
    fn read_system(&mut self) -> Result<([NumberArray<'a>; 3], Option<NumberArray<'a>>), Cause> {
        self.take_integers(1, "header fields")?;
        let row_count = check_square(self.read_count()?, self.read_count()?)?;
        if self.peek_integer() == Some(DENSE_ENTRY_COUNT) {
            let cause = "PETSc's native dense format is not supported; view the matrix without PETSC_VIEWER_NATIVE";
            return Err(Cause::Malformed(cause.into()));
        }
        let entry_count = self.read_count()?;
        let row_lengths = self.take_integers(row_count, "row lengths")?;
        let arrays = [row_lengths, self.take_integers(entry_count, "column indices")?, self.take_values(entry_count)?];
        Ok((arrays, self.read_first_vector()?))
    }
}

/// Writes the matrix and then the right-hand side, with the 32-bit integers of PETSc's default build.
pub(super) fn write_system(sink: &mut Sink, matrix: &BlockMatrix, rhs: Option<&[f64]>) -> io::Result<()> {
    let push_integer = |integer: usize, bytes: &mut Vec<u8>| bytes.extend((integer as u32).to_be_bytes());
    let (size, row_count, cells) = (matrix.block_size(), matrix.unknown_count(), 0..matrix.block_row_count());
    if i32::try_from(matrix.entry_count()).is_err() {
        let message = format!("{} entries exceed PETSc's 32-bit indices", matrix.entry_count());
        return Err(io::Error::new(io::ErrorKind::InvalidInput, message));
    }
    let row_lengths = (0..row_count).map(|row| matrix.pattern().row_range(row / size).len() * size);
    let header = [MATRIX_CLASS as usize, row_count, row_count, matrix.entry_count()];
    sink.write_items(&header.into_iter().chain(row_lengths).collect_vec(), push_integer)?;
    sink.write_scalar_rows(matrix, cells.clone(), |_, column, _, bytes| push_integer(column, bytes))?;
    sink.write_scalar_rows(matrix, cells, |_, _, value, bytes| bytes.extend(value.to_be_bytes()))?;
    let Some(rhs) = rhs else { return Ok(()) };
    sink.write_items(&[VECTOR_CLASS as usize, rhs.len()], push_integer)?;
    sink.write_items(rhs, |value, bytes| bytes.extend(value.to_be_bytes()))
}

pub(super) fn format_info(block_size: usize, is_synthetic: bool) -> String {
    let comment = if is_synthetic { format!("# {SYNTHETIC_COMMENT}\n") } else { String::new() };
    format!("{comment}-{BLOCK_SIZE_OPTION} {block_size}\n")
}
