//! A fast path for C's `%e` format, which Flow writes. Every digit has a fixed offset.

const DECIMAL_COUNT: i32 = 6;
/// The powers of ten that a double holds exactly.
const POWERS_OF_TEN: [f64; 23] = [
    1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19, 1e20,
    1e21, 1e22,
];

/// Parses a value that ends its line, and returns the remaining text.
///
/// `None` unless a single division of exactly representable numbers gives the value, which rounds correctly.
#[inline(always)]
pub fn parse_scientific(text: &[u8]) -> Option<(f64, &[u8])> {
    let is_negative = *text.first()? == b'-';
    let (word, rest) = text[usize::from(is_negative)..].split_first_chunk()?;
    let &[first, b'.', a, b, c, d, e, f, b'e', sign @ (b'+' | b'-'), tens, ones, b'\n'] = word else { return None };
    let exponent = parse_digits([tens, ones])? * if sign == b'-' { -1 } else { 1 };
    let divisor = POWERS_OF_TEN.get(usize::try_from(DECIMAL_COUNT - exponent).ok()?)?;
    let magnitude = f64::from(parse_digits([first, a, b, c, d, e, f])?) / divisor;
    // A branch on the sign would often be mispredicted.
    Some((f64::from_bits(magnitude.to_bits() | u64::from(is_negative) << 63), rest))
}

#[inline(always)]
fn parse_digits<const N: usize>(digits: [u8; N]) -> Option<i32> {
    digits.into_iter().try_fold(0, |value, digit| Some(10 * value + char::from(digit).to_digit(10)? as i32))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn matches_std_parser_bit_for_bit() {
        let matches_std = |line: &[u8]| {
            let Some((value, rest)) = parse_scientific(line) else { return false };
            let word = str::from_utf8(&line[..line.len() - rest.len()]).unwrap().strip_suffix('\n').unwrap();
            assert_eq!(Ok(value.to_bits()), word.parse().map(f64::to_bits), "{word}");
            true
        };
        for exponent in -99..=99 {
            for mantissa in ["0.000000", "-0.000000", "1.000001", "-3.407393", "9.999999"] {
                let line = format!("{mantissa}e{exponent:+03}\n");
                assert_eq!(matches_std(line.as_bytes()), (-16..=6).contains(&exponent), "{line}");
            }
        }
        let line = *b"-3.407393e-03\n1";
        for (position, byte) in itertools::iproduct!(0..line.len(), 0..=u8::MAX) {
            let mut changed = line;
            changed[position] = byte;
            matches_std(&changed);
        }
    }
}
