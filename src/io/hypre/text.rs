//! IJ text. A matrix has its first and last row and column, and then `row column value` lines. A vector has its first
//! and last row, and then `row value` lines.

use std::io;
use std::ops::Range;
use std::path::Path;

use super::rank_files::{describe_missing_rank, join_row_ranges, read_ranks};
use crate::io::assembly::{Assembler, ParsedSystem};
use crate::io::error::{Cause, ParseError, ReadError};
use crate::io::input::{Input, strip_byte_order_mark};
use crate::io::sink::{CHUNK_LINES, Sink, push_index, push_value_line};
use crate::io::text::body::read_body;
use crate::io::text::line::{LineFormat, LineLayout, split_words};
use crate::io::text::line_reader::LineReader;
use crate::io::text::numbers::{extract_indexed_values, iter_data_lines, parse_numbers};
use crate::matrix::BlockMatrix;
use crate::matrix::assemble::check_square;
use crate::matrix::entries::{EncodedChunk, Entries, encode_entries};

/// Whether the start of a file is that of a matrix or of a vector; `None` for another format.
pub fn detect_matrix(text: &[u8]) -> Option<bool> {
    let mut lines = iter_data_lines(strip_byte_order_mark(text));
    let header = lines.next()?;
    let ranges = parse_ranges(&header)?;
    match (&ranges[..], lines.next()) {
        ([_, _], Some(entry)) => (entry.len() == 3 || entry.contains(&&b","[..])).then_some(true),
        ([_], Some(entry)) => (entry.len() == 2 && entry[0] == header[0]).then_some(false),
        ([rows, columns], None) => (rows == columns).then_some(true),
        ([rows], None) => rows.is_empty().then_some(false),
        _ => None,
    }
}

/// Parses pairs of a first and a last index. A rank without rows has `last = first - 1`.
fn parse_ranges(words: &[&[u8]]) -> Option<Vec<Range<usize>>> {
    let parse_index = |word: &[u8]| str::from_utf8(word).ok()?.parse::<i64>().ok();
    let parse_range = |pair: &[&[u8]]| {
        let start = usize::try_from(parse_index(pair[0])?).ok()?;
        let end = usize::try_from(parse_index(pair.get(1)?)?.checked_add(1)?).ok()?;
        (start <= end).then_some(start..end)
    };
    words.chunks(2).map(parse_range).collect()
}

fn read_header<const N: usize>(text: &[u8]) -> Result<[Range<usize>; N], Cause> {
    let ranges = iter_data_lines(strip_byte_order_mark(text)).next().and_then(|words| parse_ranges(&words));
    let cause =
        || Cause::Malformed(format!("expected hypre's first line, with the {} bounds of the rank's indices", 2 * N));
    ranges.and_then(|ranges| ranges.try_into().ok()).ok_or_else(cause)
}

pub fn read_system(path: &Path, input: Input, assembler: &mut Assembler) -> Result<ParsedSystem, ReadError> {
    // The matrix's size needs the header of every rank. Only a pipe stays open meanwhile.
    let is_reopenable = path.is_file();
    let parts =
        read_ranks(path, input, |input| Ok((read_header::<2>(&input.prefix)?, (!is_reopenable).then_some(input))))?;
    let rows = join_row_ranges(&parts, |([rows, _], _)| rows.clone())?;
    let column_count = parts.iter().map(|(_, ([_, columns], _))| columns.len()).fold(0, usize::saturating_add);
    let row_count = check_square(rows.len(), column_count).map_err(|error| Cause::from(error).with_path(path))?;
    let (rank_count, mut chunks) = (parts.len(), Vec::new());
    for (path, (_, input)) in parts {
        let input = input.map_or_else(|| Input::read_file(&path, Ok), Ok)?;
        let result = read_entries(input, rows.clone(), rank_count, assembler);
        chunks.extend(result.map_err(|error| error.with_path(&path))?);
    }
    let matrix = assembler.assemble_entries(Entries::new(row_count, chunks), assembler.block_size, 0);
    matrix.and_then(|matrix| ParsedSystem::new(matrix, None, false)).map_err(|cause| cause.with_path(path))
}

/// `indices` are those of the whole matrix.
fn read_entries(
    input: Input,
    indices: Range<usize>,
    rank_count: usize,
    assembler: &mut Assembler,
) -> Result<Vec<EncodedChunk>, ParseError> {
    let mut reader = LineReader::new(input);
    while reader.read_line()?.is_some_and(|line| split_words(strip_byte_order_mark(&line)).next().is_none()) {}
    let format = LineFormat { layout: LineLayout::RowColumnValue, max_indices: [indices.end - 1; 2] };
    let (shift, stored_rows) = (1 - indices.start as u32, assembler.distribution.get_scalar_rows(indices.len()));
    let body = read_body(reader, format, None, &mut assembler.warnings, |entries| {
        // The line parser has subtracted 1 from each index.
        for entry in entries.iter_mut() {
            (entry.row, entry.column) = (entry.row.wrapping_add(shift), entry.column.wrapping_add(shift));
            *entry = entry.zero_outside_rows(&stored_rows);
        }
        encode_entries(indices.len(), entries)
    });
    let body = body.map_err(|error| match error.cause {
        Cause::IndexOutOfRange { index, .. } if index > 0 => {
            let cause = format!(
                "index {index} is beyond the last row, {}, as if {}",
                indices.end - 1,
                describe_missing_rank(rank_count)
            );
            ParseError { cause: Cause::Malformed(cause), ..error }
        }
        _ => error,
    })?;
    match body.get_zero_index_error() {
        Some(error) if indices.start == 1 => Err(error),
        _ => Ok(body.chunk_results.into_iter().flatten().collect()),
    }
}

pub fn read_vector(path: &Path, input: Input, warnings: &mut Vec<String>) -> Result<Vec<f64>, ReadError> {
    let parts = read_ranks(path, input, |input| {
        let text = input.into_bytes()?;
        let [rows] = read_header(&text)?;
        let numbers = parse_numbers(strip_byte_order_mark(&text), 0, warnings)?;
        Ok((extract_indexed_values(&numbers[2..], rows.start, rows.len())?, rows))
    })?;
    join_row_ranges(&parts, |(_, rows)| rows.clone())?;
    Ok(parts.into_iter().flat_map(|(_, (values, _))| values).collect())
}

/// Writes one rank's block rows.
pub fn write_matrix(sink: &mut Sink, matrix: &BlockMatrix, cells: Range<usize>) -> io::Result<()> {
    let [first, end] = [cells.start, cells.end].map(|cell| cell * matrix.block_size());
    sink.write_bytes(format!("{first} {last} {first} {last}\n", last = end - 1))?;
    sink.write_scalar_rows(matrix, cells, |row, column, value, text| {
        push_index(row, b' ', text);
        push_index(column, b' ', text);
        push_value_line(value, text);
    })
}

pub fn write_vector(sink: &mut Sink, values: &[f64], rows: Range<usize>) -> io::Result<()> {
    sink.write_bytes(format!("{} {}\n", rows.start, rows.end - 1))?;
    sink.write_chunks(rows.len(), CHUNK_LINES, &|chunk, text| {
        for (row, &value) in (rows.start + chunk.start..).zip(&values[rows.start..][chunk]) {
            push_index(row, b' ', text);
            push_value_line(value, text);
        }
    })
}
