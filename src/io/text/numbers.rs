//! Text that is a list of numbers, regardless of its line structure.

use std::ops::Range;

use rayon::prelude::*;

use super::body::format_line_end_warning;
use super::line::{parse_value, split_words};
use super::line_reader::CHUNK_BYTES;
use crate::io::error::{Cause, ParseError};
use crate::runtime::memory::check_allocation;

/// Parses all words in parallel. `line_offset` lines precede `text`. Every valid index is exact as an `f64`.
pub fn parse_numbers(text: &[u8], line_offset: usize, warnings: &mut Vec<String>) -> Result<Vec<f64>, ParseError> {
    // At worst, each two bytes become a value, which is then copied once.
    check_allocation(text.len().saturating_mul(size_of::<f64>()))?;
    let find_line_number = |offset: usize| line_offset + 1 + memchr::memchr_iter(b'\n', &text[..offset]).count();
    let (mut chunks, mut start) = (Vec::new(), 0);
    while start < text.len() {
        let min_end = text.len().min(start + CHUNK_BYTES);
        let end = memchr::memchr(b'\n', &text[min_end..]).map_or(text.len(), |length| min_end + length + 1);
        chunks.push(std::mem::replace(&mut start, end)..end);
    }
    let results: Vec<_> = chunks.par_iter().map(|chunk| parse_chunk(&text[chunk.clone()])).collect();
    let locate_error = |(result, chunk): (Result<_, (usize, Cause)>, &Range<usize>)| {
        result.map_err(|(offset, cause)| cause.with_line(find_line_number(chunk.start + offset)))
    };
    let numbers = results.into_iter().zip(&chunks).map(locate_error).collect::<Result<Vec<_>, _>>()?.concat();
    if text.last().is_some_and(|byte| !byte.is_ascii_whitespace()) {
        warnings.push(format_line_end_warning(find_line_number(text.len())));
    }
    Ok(numbers)
}

/// An error comes with the offset of its line.
fn parse_chunk(text: &[u8]) -> Result<Vec<f64>, (usize, Cause)> {
    let (mut numbers, mut rest) = (Vec::new(), text);
    while !rest.is_empty() {
        if let Ok((number, length)) = fast_float2::parse_partial::<f64, _>(rest)
            && number.is_finite()
            && rest.get(length) == Some(&b'\n')
        {
            numbers.push(number);
            rest = &rest[length + 1..];
            continue;
        }
        let offset = text.len() - rest.len();
        let line;
        (line, rest) = rest.split_at(memchr::memchr(b'\n', rest).map_or(rest.len(), |end| end + 1));
        for word in split_words(line) {
            numbers.push(parse_value(word).map_err(|cause| (offset, cause))?);
        }
    }
    Ok(numbers)
}

/// Splits off the next `count` numbers, which are the file's `section`.
pub fn take_numbers<'a>(numbers: &mut &'a [f64], count: usize, section: &'static str) -> Result<&'a [f64], Cause> {
    let found = numbers.len();
    numbers.split_off(..count).ok_or(Cause::TruncatedNumbers { section, expected: count, found })
}

/// The lines of `text` that have words.
pub fn iter_data_lines(text: &[u8]) -> impl Iterator<Item = Vec<&[u8]>> {
    text.split(|&byte| byte == b'\n').map(|line| Vec::from_iter(split_words(line))).filter(|words| !words.is_empty())
}

/// The values of `count` pairs of an index and a value, whose indices must count up from `first_index`.
pub fn extract_indexed_values(pairs: &[f64], first_index: usize, count: usize) -> Result<Vec<f64>, Cause> {
    if pairs.len() != count.saturating_mul(2) {
        let cause = format!("expected {count} pairs of an index and a value, found {} numbers", pairs.len());
        return Err(Cause::Malformed(cause));
    }
    let check_pair = |(&[index, value], expected): (&[f64; 2], usize)| match index == expected as f64 {
        true => Ok(value),
        false => Err(Cause::Malformed(format!("expected the index {expected}, found {index}"))),
    };
    pairs.as_chunks().0.iter().zip(first_index..).map(check_pair).collect()
}
