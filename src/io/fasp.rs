//! The CSR and block CSR text of FASP and OpenCAEPoro: a header, the row offsets, the columns and the values.
//!
//! | dialect | header | arrays |
//! | --- | --- | --- |
//! | FASP's blocks | block rows, block columns, blocks; block size; 0 if row-major | each after its length |
//! | OpenCAEPoro's blocks | block rows; block size | |
//! | scalar, in both | rows | |
//!
//! The first offset is the index base. Wells are block rows like the cells.

use std::io;

use super::assembly::number_array::{Decoded, NumberArray};
use super::assembly::{Assembler, BlockLayout, CompressedArrays, ParsedSystem};
use super::error::{Cause, ParseError};
use super::format::{Format, SYNTHETIC_COMMENT, has_synthetic_comment};
use super::input::strip_byte_order_mark;
use super::sink::{Sink, push_index};
use super::text::line::parse_size;
use super::text::numbers::{extract_indexed_values, iter_data_lines, parse_numbers, take_numbers};
use crate::matrix::BlockMatrix;
use crate::matrix::assemble::check_square;

pub(super) struct Header {
    pub format: Format,
    /// The count of numbers before the first offset.
    length: usize,
    shape: [usize; 2],
    block_size: usize,
    layout: BlockLayout,
    has_array_lengths: bool,
}

impl Header {
    /// `None` for another format. `lines` is the start of a file.
    pub fn detect(lines: &[u8]) -> Option<Self> {
        let lines: Vec<_> = iter_data_lines(split_comments(lines).1).collect();
        let word_count = lines.iter().flatten().count();
        let integers: Vec<usize> = lines.iter().flatten().map_while(|word| parse_size(word).ok()).collect();
        let create_header = |format, length, row_count, block_size| {
            let (shape, layout) = ([row_count; 2], BlockLayout::RowMajor);
            Self { format, length, shape, block_size, layout, has_array_lengths: false }
        };
        let header = match (lines.first()?.len(), &integers[..]) {
            (3, &[rows, columns, _, size @ (1..), order @ (0 | 1), length, ..]) if lines[1].len() == 1 => {
                let layout = if order == 0 { BlockLayout::RowMajor } else { BlockLayout::ColumnMajor };
                let header = create_header(Format::Fasp, 6, rows, size);
                let header = Self { shape: [rows, columns], layout, has_array_lengths: true, ..header };
                return (length.checked_sub(1) == Some(rows)).then_some(header);
            }
            (1, &[rows @ (1..), size @ (1..), 0, ..] | &[rows @ (1..), size @ (1..), 1, ..]) => {
                create_header(Format::Opencaeporo, 2, rows, size)
            }
            (1, &[rows @ (1..), 0 | 1, ..]) => create_header(Format::Fasp, 1, rows, 1),
            _ => return None,
        };
        // A vector has one number fewer than these offsets, and seldom ascends.
        let offset_count = header.shape[0].saturating_add(1).min(word_count - header.length);
        let offsets = integers[header.length..].get(..offset_count)?;
        let is_whole_vector = word_count - 1 == header.shape[0];
        (offsets.len() > 1 && offsets.is_sorted_by(|left, right| left < right) && !is_whole_vector).then_some(header)
    }
}

/// Splits off the leading lines that are blank or begin with `%`, `!` or `/`.
fn split_comments(text: &[u8]) -> (&[u8], &[u8]) {
    let text = strip_byte_order_mark(text);
    let is_comment = |line: &&[u8]| line.trim_ascii().first().is_none_or(|first| b"%!/".contains(first));
    text.split_at(text.split_inclusive(|&byte| byte == b'\n').take_while(is_comment).map(<[u8]>::len).sum())
}

fn parse_after_comments(text: &[u8], warnings: &mut Vec<String>) -> Result<Vec<f64>, ParseError> {
    let (comments, data) = split_comments(text);
    parse_numbers(data, memchr::memchr_iter(b'\n', comments).count(), warnings)
}

pub(super) fn read_system(text: &[u8], header: &Header, assembler: &mut Assembler) -> Result<ParsedSystem, ParseError> {
    let row_count = check_square(header.shape[0], header.shape[1])?;
    let numbers = parse_after_comments(text, &mut assembler.warnings)?;
    let mut rest = &numbers[..];
    take_numbers(&mut rest, header.length, "header fields")?;
    let offsets =
        NumberArray::from_parsed(take_numbers(&mut rest, row_count + 1, "row offsets")?).decode_all::<u32>()?;
    let (base, block_size) = (offsets[0].min(1), header.block_size);
    let block_count = offsets[row_count].saturating_sub(base) as usize;
    let mut take_array = |count: usize, section| {
        let length = take_numbers(&mut rest, header.has_array_lengths.into(), "array lengths")?;
        match length {
            &[length] if length != count as f64 => {
                Err(Cause::Malformed(format!("the file declares {length} {section}, but its offsets imply {count}")))
            }
            _ => take_numbers(&mut rest, count, section).map(NumberArray::from_parsed),
        }
    };
    let columns = take_array(block_count, "column indices")?;
    let values = take_array(block_count.saturating_mul(block_size).saturating_mul(block_size), "values")?;
    if !rest.is_empty() {
        return Err(Cause::Malformed(format!("{} numbers follow the {} values", rest.len(), values.len())).into());
    }
    let rows = CompressedArrays::new(offsets, columns, values, base)?;
    let matrix = assembler.assemble_block_rows(rows, block_size, header.layout)?;
    Ok(ParsedSystem::new(matrix, None, has_synthetic_comment(split_comments(text).0))?)
}

/// The integer that stands alone on the first line, as a vector's length does.
pub(super) fn peek_vector_count(prefix: &[u8]) -> Option<usize> {
    let [word] = iter_data_lines(split_comments(prefix).1).next()?[..] else { return None };
    parse_size(word).ok()
}

/// Reads a count, and then values or pairs of an index and a value. OpenCAEPoro counts block rows.
pub(super) fn read_vector(text: &[u8], warnings: &mut Vec<String>) -> Result<Vec<f64>, ParseError> {
    let numbers = parse_after_comments(text, warnings)?;
    let (&count, values) = numbers.split_first().ok_or(Cause::Empty)?;
    let count = u32::from_float(count) as usize;
    if iter_data_lines(split_comments(text).1).nth(1).is_some_and(|words| words.len() == 2) {
        return Ok(extract_indexed_values(values, values[0].clamp(0.0, 1.0) as usize, count)?);
    }
    if values.len() < count || !values.len().is_multiple_of(count) {
        let cause = format!("the first line counts {count} rows or block rows, but {} values follow", values.len());
        return Err(Cause::Malformed(cause).into());
    }
    Ok(values.into())
}

pub(super) fn write_matrix(
    sink: &mut Sink,
    matrix: &BlockMatrix,
    format: Format,
    is_synthetic: bool,
) -> io::Result<()> {
    let (size, cell_count, pattern) = (matrix.block_size(), matrix.block_row_count(), matrix.pattern());
    let is_fasp = format == Format::Fasp;
    let comment = if is_synthetic { format!("% {SYNTHETIC_COMMENT}\n") } else { String::new() };
    sink.write_bytes(match size {
        _ if is_fasp => format!("{comment}{cell_count}  {cell_count}  {}\n{size}\n0\n", pattern.block_count()),
        1 => format!("{cell_count}\n"),
        _ => format!("{cell_count}\n{size}\n"),
    })?;
    let format_length = |length: usize| if is_fasp { format!("{length}\n") } else { String::new() };
    for indices in [pattern.row_offsets(), pattern.column_indices()] {
        sink.write_bytes(format_length(indices.len()))?;
        sink.write_items(indices, |index, text| push_index(index as usize + usize::from(!is_fasp), b'\n', text))?;
    }
    sink.write_bytes(format_length(matrix.entry_count()))?;
    sink.write_value_lines(matrix.values())
}
