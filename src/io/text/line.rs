//! Parses one data line: a fast path for the common syntax, and a general path that diagnoses errors.

use super::scientific::parse_scientific;
use crate::io::error::{Cause, Excerpt};
use crate::matrix::entries::Entry;

/// The fields of a data line.
#[derive(Clone, Copy, PartialEq)]
pub enum LineLayout {
    Value,
    RowValue,
    RowColumnValue,
}

/// A layout, and the largest valid row and column index.
#[derive(Clone, Copy)]
pub struct LineFormat {
    pub layout: LineLayout,
    pub max_indices: [usize; 2],
}

/// Index 0 after the conversion to zero-based indices, which subtracts 1 and wraps.
pub const WRAPPED_ZERO_INDEX: u32 = u32::MAX;

impl LineFormat {
    /// Parses the first line of `text`, and returns the remaining text. `None` defers to [`Self::parse_line`].
    #[inline(always)]
    pub fn parse_fast(self, mut text: &[u8]) -> Option<(Entry, &[u8])> {
        let (mut row, mut column) = (0, 0);
        if self.layout != LineLayout::Value {
            (row, text) = parse_index_fast(skip_whitespace(text), self.max_indices[0])?;
        }
        if self.layout == LineLayout::RowColumnValue {
            (column, text) = parse_index_fast(skip_whitespace(text), self.max_indices[1])?;
        }
        text = skip_whitespace(text);
        if let Some((value, rest)) = parse_scientific(text) {
            return Some((Entry { row, column, value }, rest));
        }
        let (value, length) = fast_float2::parse_partial::<f64, _>(text).ok()?;
        let rest = skip_whitespace(&text[length..]).strip_prefix(b"\n")?;
        value.is_finite().then_some((Entry { row, column, value }, rest))
    }

    /// Parses any line. A blank line or a comment gives `None`.
    pub fn parse_line(self, line: &[u8]) -> Result<Option<Entry>, Cause> {
        let (index_count, expected) = match self.layout {
            LineLayout::Value => (0, "one value"),
            LineLayout::RowValue => (1, "a row and a value"),
            LineLayout::RowColumnValue => (2, "a row, a column and a value"),
        };
        let mut words = split_words(line).peekable();
        if words.peek().is_none() {
            return Ok(None);
        }
        let mut next_word = || words.next().ok_or(Cause::ShortLine(expected));
        let mut position = [0, 0];
        for (index, limit) in position.iter_mut().zip(self.max_indices).take(index_count) {
            *index = parse_index(next_word()?, limit)?;
        }
        let value = parse_value(next_word()?)?;
        match words.next() {
            Some(word) => Err(Cause::UnexpectedToken { found: Excerpt::new(word), expected }),
            None => Ok(Some(Entry { row: position[0], column: position[1], value })),
        }
    }
}

/// Splits a line at whitespace, and stops at a comment.
pub fn split_words(line: &[u8]) -> impl Iterator<Item = &[u8]> {
    line.split(u8::is_ascii_whitespace)
        .filter(|word| !word.is_empty())
        .take_while(|word| !matches!(word[0], b'%' | b'#'))
}

#[inline(always)]
fn skip_whitespace(mut text: &[u8]) -> &[u8] {
    while let [b' ' | b'\t' | b'\r', rest @ ..] = text {
        text = rest;
    }
    text
}

/// Parses an index in `1..=limit` and its separator.
#[inline(always)]
fn parse_index_fast(mut text: &[u8], limit: usize) -> Option<(u32, &[u8])> {
    let mut index = 0_u64;
    for _ in 0..12 {
        let (&byte, rest) = text.split_first()?;
        text = rest;
        match byte {
            b'0'..=b'9' => index = index * 10 + u64::from(byte - b'0'),
            b' ' | b'\t' if (1..=limit as u64).contains(&index) => return Some((index as u32 - 1, text)),
            _ => break,
        }
    }
    None
}

fn parse_index(word: &[u8], limit: usize) -> Result<u32, Cause> {
    let index = str::from_utf8(word).ok().and_then(|word| word.parse::<i128>().ok());
    match index.ok_or_else(|| Cause::IndexNotInteger(Excerpt::new(word)))? {
        0 => Ok(WRAPPED_ZERO_INDEX),
        index if (1..=limit as i128).contains(&index) => Ok(index as u32 - 1),
        index => Err(Cause::IndexOutOfRange { index, limit }),
    }
}

pub fn parse_size(word: &[u8]) -> Result<usize, Cause> {
    str::from_utf8(word).ok().and_then(|word| word.parse().ok()).ok_or_else(|| Cause::Size(Excerpt::new(word)))
}

pub fn parse_value(word: &[u8]) -> Result<f64, Cause> {
    let parse = |word: &[u8]| fast_float2::parse::<f64, _>(word).ok();
    match parse(word).or_else(|| parse(&normalize_fortran_exponent(word)?)) {
        Some(value) if value.is_finite() => Ok(value),
        Some(value) if value.is_nan() => Err(Cause::NaN(Excerpt::new(word))),
        Some(_) => Err(Cause::Infinite(Excerpt::new(word))),
        None if parse(String::from_utf8_lossy(word).replace(',', ".").as_bytes()).is_some() => {
            Err(Cause::DecimalComma(Excerpt::new(word)))
        }
        None => Err(Cause::NotNumber(Excerpt::new(word))),
    }
}

/// Fortran writes an exponent with `D` or `Q`, and one of three digits with no letter at all.
fn normalize_fortran_exponent(word: &[u8]) -> Option<Vec<u8>> {
    let (mantissa, exponent) = word.split_at(fast_float2::parse_partial::<f64, _>(word).ok()?.1);
    let exponent = match exponent {
        [b'd' | b'D' | b'q' | b'Q', exponent @ ..] => exponent,
        [b'+' | b'-', _, _, _] if mantissa.contains(&b'.') => exponent,
        _ => return None,
    };
    Some([mantissa, b"e", exponent].concat())
}
