//! Fortran's edit descriptors, such as `(16I5)` and `(1P,4D20.12)`, and the lines that they describe.

use crate::io::error::{Cause, Excerpt};
use crate::io::text::line::{parse_size, parse_value};

#[derive(Clone, Copy)]
pub struct FieldFormat {
    pub fields_per_line: usize,
    width: usize,
    /// The digits after the decimal point; 0 for integers.
    decimal_count: usize,
    /// The `k` of `kP`: a value without an exponent is divided by `10^k`.
    scale: i32,
}

impl FieldFormat {
    /// Parses the line with the descriptors, each of which is in parentheses.
    pub fn parse_all(line: &[u8]) -> Result<Vec<Self>, Cause> {
        let mut depth = 0;
        let is_last_byte = |byte: &u8| {
            depth += i32::from(*byte == b'(') - i32::from(*byte == b')');
            *byte == b')' && depth == 0
        };
        let parse = |text: &[u8]| {
            Self::parse(text).ok_or_else(|| {
                Cause::Malformed(format!("the Fortran format {} is not supported", Excerpt::new(text.trim_ascii())))
            })
        };
        line.trim_ascii().split_inclusive(is_last_byte).map(parse).collect()
    }

    fn parse(text: &[u8]) -> Option<Self> {
        let text = str::from_utf8(text).ok()?.to_ascii_uppercase().replace(' ', "");
        let (prefix, suffix) = text.split_once(['I', 'E', 'D', 'F', 'G'])?;
        // The prefix holds repeat counts and a scale factor, as in `(1P4`, `(1P,4` or `(4(1P`.
        let (mut fields_per_line, mut scale) = (1_usize, 0);
        for token in prefix.split(['(', ',']).flat_map(|token| token.split_inclusive('P')) {
            match token.strip_suffix('P') {
                Some(factor) => scale = factor.parse::<i8>().ok()?.into(),
                None => fields_per_line = fields_per_line.checked_mul(token.parse().ok()?)?,
            }
        }
        let sizes = suffix.trim_start_matches(['S', 'N']).trim_end_matches(')').split('E').next()?;
        let (width, decimal_count) = sizes.split_once('.').unwrap_or((sizes, "0"));
        let decimal_count = if text.contains('I') { 0 } else { decimal_count.parse().ok()? };
        let width = width.parse::<u16>().ok()?.into();
        (fields_per_line > 0 && width > 0).then_some(Self { fields_per_line, width, decimal_count, scale })
    }

    /// Appends the first `count` numbers of `line`.
    pub fn parse_line(self, line: &[u8], count: usize, numbers: &mut Vec<f64>) -> Result<(), Cause> {
        let line = line.trim_ascii_end();
        let words = line.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty());
        let mut push_number = |field: &[u8]| self.parse_field(field.trim_ascii()).map(|number| numbers.push(number));
        // Writers in other languages separate their fields, but often miss the width. SciPy's is one less.
        if words.clone().count() == count {
            return words.into_iter().try_for_each(push_number);
        }
        let is_narrow = self.width > 1 && Some(line.len()) == count.checked_mul(self.width - 1);
        let mut fields = line.chunks(self.width - usize::from(is_narrow));
        (0..count).try_for_each(|_| push_number(fields.next().ok_or(Cause::ShortLine("more numbers"))?))
    }

    fn parse_field(self, field: &[u8]) -> Result<f64, Cause> {
        if self.decimal_count == 0
            && self.scale == 0
            && let Ok(index) = parse_size(field)
        {
            return Ok(index as f64);
        }
        let value = parse_value(field).or_else(|cause| match field {
            // Old compilers write a blank for the sign of the exponent, as in `0.1E 01`.
            [mantissa @ .., b'E' | b'D', b' ', tens, ones] => parse_value(&[mantissa, &[b'e', *tens, *ones]].concat()),
            _ => Err(cause),
        })?;
        if self.decimal_count > 0 && value != 0.0 && !field.contains(&b'.') {
            return Err(Cause::Malformed(format!(
                "{} has no decimal point, so Fortran would divide it by 1e{}, and C would not; write the point",
                Excerpt::new(field),
                self.decimal_count
            )));
        }
        let has_exponent = || field[1..].iter().any(|byte| !byte.is_ascii_digit() && *byte != b'.');
        if self.scale == 0 || has_exponent() {
            return Ok(value);
        }
        parse_value(&[field, format!("e{}", -self.scale).as_bytes()].concat())
    }
}
