//! Reads a file into a right-hand side.

use std::path::Path;

use super::archive::{Archive, ArchiveMember};
use super::header::{Header, Preamble, read_preamble};
use super::missing_banner::diagnose_missing_banner;
use super::rank_layout::{RankLayout, RankPart};
use crate::io::assembly::IndexBase;
use crate::io::assembly::symmetry::Symmetry;
use crate::io::error::{Cause, ParseError, RankCause, ReadError};
use crate::io::input::Input;
use crate::io::names::FileName;
use crate::io::text::body::{ZERO_BASED_WARNING, format_duplicates_warning, read_body};
use crate::io::text::line::{LineFormat, LineLayout};
use crate::io::text::line_reader::{LineReader, read_file};
use crate::runtime::memory::check_allocation;

/// A vector as read from a file.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct VectorFile {
    /// One finite value for each row.
    pub values: Vec<f64>,
    /// Deviations from the standard format. They do not include the path.
    pub warnings: Vec<String>,
}

/// Reads the right-hand side for a matrix of `row_count` rows: dense or sparse MatrixMarket, or one number a line.
///
/// The file may be a tar archive that holds a system, or any rank's file of a parallel Flow run.
pub fn read_vector(path: &Path, row_count: usize) -> Result<VectorFile, ReadError> {
    read_rhs(path, row_count, IndexBase::One)
}

/// As [`read_vector`], but a sparse file whose indices fit either base gets `matrix_base`, or is rejected.
pub fn read_rhs(path: &Path, row_count: usize, matrix_base: IndexBase) -> Result<VectorFile, ReadError> {
    read_rhs_from(path, Input::read_file(path, Ok)?, row_count, matrix_base)
}

/// `input` is the opened `path`.
pub(in crate::io) fn read_rhs_from(
    path: &Path,
    input: Input,
    row_count: usize,
    matrix_base: IndexBase,
) -> Result<VectorFile, ReadError> {
    let with_path = |cause: Cause| cause.with_path(path);
    if FileName::from_path(path).is_archive() {
        return Archive::open(path)?
            .rhs
            .ok_or_else(|| with_path(Cause::NoRhsInArchive))?
            .read_rhs(row_count, matrix_base);
    }
    let mut warnings = Vec::new();
    let Some(RankLayout { ranks, cell_count }) = RankLayout::from_path(path, &mut warnings)? else {
        return parse_vector(LineReader::new(input), row_count, matrix_base).map_err(|error| error.with_path(path));
    };
    if row_count < cell_count || cell_count == 0 || !row_count.is_multiple_of(cell_count) {
        return Err(with_path(RankCause::VectorCells { cell_count, row_count }.into()));
    }
    check_allocation(row_count * size_of::<f64>()).map_err(|error| with_path(error.into()))?;
    let (size, mut values) = (row_count / cell_count, vec![0.0; row_count]);
    for RankPart { path, cells } in ranks {
        let local = read_file(&path, |reader| parse_vector(reader, cells.len() * size, matrix_base))?;
        for (cell, block) in cells.iter().zip(local.values.chunks(size)).filter(|(cell, _)| cell.is_owned) {
            values[cell.global_index * size..][..size].copy_from_slice(block);
        }
        warnings.extend(local.warnings);
    }
    Ok(VectorFile { values, warnings })
}

impl ArchiveMember {
    /// Reads the member as [`read_rhs`] reads a file.
    pub fn read_rhs(&self, row_count: usize, matrix_base: IndexBase) -> Result<VectorFile, ReadError> {
        self.read_with(|reader| parse_vector(reader, row_count, matrix_base))
    }
}

fn parse_vector(mut reader: LineReader, row_count: usize, matrix_base: IndexBase) -> Result<VectorFile, ParseError> {
    let mut warnings = Vec::new();
    let values = match read_preamble(&mut reader)? {
        Preamble::Unknown(line) => return Err(diagnose_missing_banner(&line, reader)),
        Preamble::Value(first) => read_headerless_values(reader, first, row_count, &mut warnings)?,
        Preamble::Header(header) => {
            check_shape(&header, row_count, &mut warnings).map_err(|cause| cause.with_line(header.size_line))?;
            let mut values = match header.layout {
                LineLayout::Value => read_values(reader, header.entry_count, &mut warnings)?,
                _ => read_coordinate_values(reader, &header, row_count, matrix_base, &mut warnings)?,
            };
            values.truncate(row_count);
            values
        }
    };
    Ok(VectorFile { values, warnings })
}

fn check_shape(header: &Header, expected: usize, warnings: &mut Vec<String>) -> Result<(), Cause> {
    let Header { row_count, column_count, .. } = *header;
    // A square file is probably the matrix, passed twice.
    if column_count == 0
        || (column_count > 1 && row_count == column_count)
        || (header.symmetry != Symmetry::General && row_count > 1)
    {
        return Err(Cause::NotVector { row_count, column_count });
    }
    let found = if row_count == 1 { column_count } else { row_count };
    if found != expected {
        return Err(Cause::VectorLength { found, expected });
    }
    if row_count > 1 && column_count > 1 {
        warnings.push(format!("the file has {column_count} columns; the first is used"));
    }
    Ok(())
}

/// `row_count` replaces the size line, so that an unbounded stream is rejected.
fn read_headerless_values(
    reader: LineReader,
    first: f64,
    row_count: usize,
    warnings: &mut Vec<String>,
) -> Result<Vec<f64>, ParseError> {
    let remaining_count = row_count.checked_sub(1).ok_or(Cause::LongVector(row_count))?;
    let rest = read_values(reader, Some(remaining_count), warnings).map_err(|error| match error.cause {
        Cause::Truncated { found, .. } => Cause::VectorLength { found: found + 1, expected: row_count }.into(),
        Cause::TooManyEntries(_) => Cause::LongVector(row_count).into(),
        _ => error,
    })?;
    Ok([vec![first], rest].concat())
}

/// Reads the remaining lines, each with one value.
pub(super) fn read_values(
    reader: LineReader,
    declared: Option<usize>,
    warnings: &mut Vec<String>,
) -> Result<Vec<f64>, ParseError> {
    let format = LineFormat { layout: LineLayout::Value, max_indices: [0, 0] };
    let body =
        read_body(reader, format, declared, warnings, |entries| Vec::from_iter(entries.iter().map(|e| e.value)))?;
    check_allocation(body.chunk_results.iter().map(|values| size_of_val(&values[..])).sum())?;
    Ok(body.chunk_results.concat())
}

fn read_coordinate_values(
    reader: LineReader,
    header: &Header,
    row_count: usize,
    matrix_base: IndexBase,
    warnings: &mut Vec<String>,
) -> Result<Vec<f64>, ParseError> {
    let body = read_body(reader, header.to_line_format(), header.entry_count, warnings, |entries| entries.to_vec())?;
    let has_columns = header.layout == LineLayout::RowColumnValue;
    let mut is_zero_based = body.get_zero_index_error().is_some();
    let has_last_row =
        || body.chunk_results.iter().flatten().any(|entry| entry.row.max(entry.column) as usize + 1 == row_count);
    if !is_zero_based && matrix_base == IndexBase::Zero && header.entry_count != Some(0) && !has_last_row() {
        // Column index 1 suggests base 1, but may be a constant beside zero-based rows.
        if has_columns {
            return Err(Cause::AmbiguousIndexBase.into());
        }
        is_zero_based = true;
    }
    let shift = u32::from(is_zero_based);
    check_allocation(row_count * size_of::<(Option<f64>, f64)>())?;
    let mut values = vec![None; row_count];
    let mut duplicate_count = 0;
    for entry in body.chunk_results.iter().flatten() {
        let row = entry.row.wrapping_add(shift) as usize;
        let column = if has_columns { entry.column.wrapping_add(shift) as usize } else { 0 };
        if (row >= header.row_count || column >= header.column_count)
            && let Some(error) = body.get_zero_index_error()
        {
            return Err(error);
        }
        if header.row_count == 1 || column == 0 {
            let value = &mut values[row + column];
            duplicate_count += usize::from(value.is_some());
            *value = Some(value.map_or(entry.value, |earlier: f64| earlier + entry.value));
        }
    }
    warnings.extend((shift == 1).then(|| ZERO_BASED_WARNING.to_owned()));
    warnings.extend(format_duplicates_warning(duplicate_count));
    let listed_count = values.iter().flatten().count();
    if header.entry_count.is_none() && listed_count < row_count {
        warnings.push(format!(
            "only {listed_count} of {row_count} rows are listed, with no entry count; the others were set to 0"
        ));
    }
    let check_finite = |value: f64| if value.is_finite() { Ok(value) } else { Err(Cause::InfiniteSum.into()) };
    values.into_iter().map(|value| check_finite(value.unwrap_or(0.0))).collect()
}
