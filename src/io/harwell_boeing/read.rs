//! Reads an assembled real matrix and its first right-hand side.

use rayon::prelude::*;

use super::fields::FieldFormat;
use crate::io::assembly::number_array::NumberArray;
use crate::io::assembly::symmetry::Symmetry;
use crate::io::assembly::{Assembler, CompressedArrays, ParsedSystem};
use crate::io::error::{Cause, ParseError};
use crate::io::format::has_synthetic_comment;
use crate::io::text::body::format_line_end_warning;
use crate::io::text::line::{parse_size, split_words};
use crate::matrix::assemble::check_square;
use crate::runtime::memory::check_allocation;

const LINES_PER_TASK: usize = 2048;
/// The index of the count of right-hand side lines on the second line. Rutherford-Boeing has none.
const RHS_LINE_COUNT_INDEX: usize = 4;

/// The third line begins with a type code such as `RUA`, and the fourth with a format.
pub fn is_harwell_boeing(prefix: &[u8]) -> bool {
    let [_, _, type_line, format_line] = Lines::new(prefix).take_header();
    let code = type_line.to_ascii_uppercase();
    matches!(
        code[..],
        [b'R' | b'C' | b'P' | b'I' | b'Q', b'S' | b'U' | b'H' | b'Z' | b'R', b'A' | b'E', b' ' | b'\t', ..]
    ) && format_line.starts_with(b"(")
}

pub fn has_rhs(prefix: &[u8]) -> bool {
    let [_, counts_line, ..] = Lines::new(prefix).take_header();
    split_words(counts_line).nth(RHS_LINE_COUNT_INDEX).is_some_and(|word| parse_size(word).is_ok_and(|count| count > 0))
}

pub fn read_system(text: &[u8], assembler: &mut Assembler) -> Result<ParsedSystem, ParseError> {
    let mut lines = Lines::new(text);
    let [title, _, type_line, format_line] = lines.take_header();
    let (symmetry, row_count, entry_count) = parse_type_line(type_line).map_err(|cause| cause.with_line(3))?;
    let formats = FieldFormat::parse_all(format_line).map_err(|cause| cause.with_line(4))?;
    let [offset_format, index_format, value_format, ..] = formats[..] else {
        return Err(Cause::ShortLine("the formats of the pointers, the indices and the values").with_line(4));
    };
    let rhs_line = has_rhs(text).then(|| lines.take_line().unwrap_or_default());
    let offsets = lines.read_numbers(offset_format, row_count + 1, "column pointers")?;
    let rows = lines.read_numbers(index_format, entry_count, "row indices")?;
    let values = lines.read_numbers(value_format, entry_count, "values")?;
    let rhs =
        rhs_line.map(|line| read_rhs(&mut lines, line, &formats, row_count, &mut assembler.warnings)).transpose()?;
    if lines.rest.is_empty() && !text.ends_with(b"\n") {
        assembler.warnings.push(format_line_end_warning(lines.line_number));
    }
    let [offsets, rows, values] = [&offsets, &rows, &values].map(|numbers| NumberArray::from_parsed(numbers));
    let matrix =
        assembler.assemble_columns(CompressedArrays::new(offsets.decode_all()?, rows, values, 1)?, symmetry)?;
    Ok(ParsedSystem::new(matrix, rhs, has_synthetic_comment(title))?)
}

/// Returns the symmetry, the row count and the entry count.
fn parse_type_line(line: &[u8]) -> Result<(Symmetry, usize, usize), Cause> {
    let mut words = split_words(line);
    let symmetry = match words.next().unwrap_or_default().to_ascii_uppercase()[..] {
        [b'P' | b'Q', ..] => return Err(Cause::PatternOnly),
        [b'C', ..] => return Err(Cause::Complex),
        [_, _, b'E'] => return Err(Cause::Malformed("elemental matrices are not supported; assemble it".into())),
        [_, b'S' | b'H', _] => Symmetry::Symmetric,
        [_, b'Z', _] => Symmetry::Skew,
        _ => Symmetry::General,
    };
    let mut parse_required = |name| parse_size(words.next().ok_or(Cause::ShortSizeLine(name))?);
    let row_count = check_square(parse_required("row count")?, parse_required("column count")?)?;
    Ok((symmetry, row_count, parse_required("entry count")?))
}

/// `header` is the fifth line. Its type is `F` for full vectors, or `M` for vectors that are stored like the matrix.
fn read_rhs(
    lines: &mut Lines,
    header: &[u8],
    formats: &[FieldFormat],
    row_count: usize,
    warnings: &mut Vec<String>,
) -> Result<Vec<f64>, ParseError> {
    let &[offset_format, index_format, _, rhs_format] = formats else {
        return Err(Cause::ShortLine("the format of the right-hand sides").with_line(4));
    };
    let sizes: Vec<_> = split_words(header).filter_map(|word| parse_size(word).ok()).collect();
    let (rhs_count, rhs) = match (header.to_ascii_uppercase().first(), &sizes[..]) {
        (Some(b'F'), &[count @ (1..), ..]) => {
            (count, lines.read_numbers(rhs_format, row_count, "right-hand side values")?)
        }
        (Some(b'M'), &[count @ (1..), entry_count]) => {
            let offsets = lines.read_numbers(offset_format, count.saturating_add(1), "right-hand side pointers")?;
            let rows = lines.read_numbers(index_format, entry_count, "right-hand side indices")?;
            let values = lines.read_numbers(rhs_format, entry_count, "right-hand side values")?;
            let mut rhs = vec![0.0; row_count];
            for (row, value) in rows.into_iter().zip(values).take((offsets[1] - offsets[0]) as usize) {
                let invalid_row = Cause::IndexOutOfRange { index: row as i128, limit: row_count };
                *rhs.get_mut((row as usize).wrapping_sub(1)).ok_or(invalid_row)? += value;
            }
            (count, rhs)
        }
        _ => return Err(Cause::ShortLine("the type, F or M, and the count of the right-hand sides").with_line(5)),
    };
    warnings.extend((rhs_count > 1).then(|| format!("the file has {rhs_count} right-hand sides; the first is used")));
    Ok(rhs)
}

struct Lines<'a> {
    rest: &'a [u8],
    /// The number of the line that was taken last.
    line_number: usize,
}

impl<'a> Lines<'a> {
    fn new(text: &'a [u8]) -> Self {
        Self { rest: text, line_number: 0 }
    }

    fn take_line(&mut self) -> Option<&'a [u8]> {
        let length = memchr::memchr(b'\n', self.rest).map_or(self.rest.len(), |end| end + 1);
        self.line_number += usize::from(length > 0);
        self.rest.split_off(..length).filter(|line| !line.is_empty())
    }

    fn take_header(&mut self) -> [&'a [u8]; 4] {
        [(); 4].map(|()| self.take_line().unwrap_or_default().trim_ascii())
    }

    /// Reads the lines that hold the next `count` numbers, in parallel.
    fn read_numbers(
        &mut self,
        format: FieldFormat,
        count: usize,
        section: &'static str,
    ) -> Result<Vec<f64>, ParseError> {
        // A number takes at least one byte, which bounds the allocations by the length of the text.
        check_allocation(count.min(self.rest.len()) * 2 * size_of::<f64>())?;
        let (mut lines, mut remaining_count) = (Vec::new(), count);
        while remaining_count > 0 {
            let truncated = || Cause::TruncatedNumbers { section, expected: count, found: count - remaining_count };
            let line = self.take_line().ok_or_else(truncated)?;
            if !line.trim_ascii().is_empty() {
                lines.push((line, remaining_count.min(format.fields_per_line), self.line_number));
                remaining_count = remaining_count.saturating_sub(format.fields_per_line);
            }
        }
        let parse_lines = |lines: &[(&[u8], usize, usize)]| {
            let mut numbers = Vec::new();
            for &(line, count, line_number) in lines {
                format.parse_line(line, count, &mut numbers).map_err(|cause| cause.with_line(line_number))?;
            }
            Ok::<_, ParseError>(numbers)
        };
        let results: Vec<_> = lines.par_chunks(LINES_PER_TASK).map(parse_lines).collect();
        Ok(results.into_iter().collect::<Result<Vec<_>, _>>()?.concat())
    }
}
