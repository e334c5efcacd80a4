//! NumPy's `.npy` format: a magic string, a version, and a Python dictionary that describes the bytes after it.

use crate::io::assembly::number_array::{Encoding, NumberArray, NumberKind};
use crate::io::error::{Cause, Excerpt};
use crate::runtime::memory::check_allocation;

pub const MAGIC: &[u8] = b"\x93NUMPY";
/// NumPy aligns the data to this many bytes.
const HEADER_ALIGNMENT: usize = 64;
/// NumPy's own limit.
const MAX_DIMENSION_COUNT: usize = 64;

pub struct NpyArray<'a> {
    /// NumPy's type string, such as `<f8`.
    data_type: &'a str,
    pub is_fortran_order: bool,
    pub shape: Vec<usize>,
    pub data: &'a [u8],
}

impl<'a> NpyArray<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self, Cause> {
        Self::parse_header(bytes)
            .ok_or_else(|| Cause::Malformed("a NumPy array's header is truncated or damaged".into()))
    }

    fn parse_header(bytes: &'a [u8]) -> Option<Self> {
        let (length, rest) = match *bytes.strip_prefix(MAGIC)? {
            [1, _, low, high, ref rest @ ..] => (u16::from_le_bytes([low, high]).into(), rest),
            [2 | 3, _, a, b, c, d, ref rest @ ..] => (u32::from_le_bytes([a, b, c, d]), rest),
            _ => return None,
        };
        let (dictionary, data) = rest.split_at_checked(length as usize)?;
        let dictionary = str::from_utf8(dictionary).ok()?;
        let find_value = |key| Some(dictionary.split_once(key)?.1.split_once(':')?.1.trim_start());
        let sizes = find_value("shape")?.strip_prefix('(')?.split_once(')')?.0.split_terminator(',');
        Some(Self {
            data_type: find_value("descr")?.split(['\'', '"']).nth(1)?,
            is_fortran_order: find_value("fortran_order")?.starts_with("True"),
            // Python 2 writes long integers with an `L`.
            shape: sizes
                .map(|size| size.trim().trim_end_matches('L').parse().ok())
                .collect::<Option<Vec<_>>>()
                .filter(|shape| shape.len() <= MAX_DIMENSION_COUNT)?,
            data,
        })
    }

    /// All elements, in storage order.
    pub fn get_numbers(&self) -> Result<NumberArray<'a>, Cause> {
        let (order, kind, size) = match *self.data_type.as_bytes() {
            [_, b'c', ..] => return Err(Cause::Complex),
            [order, b'f', size] => (order, NumberKind::Float, size),
            [order, b'i', size] => (order, NumberKind::Signed, size),
            [order, b'u' | b'b', size] => (order, NumberKind::Unsigned, size),
            _ => (0, NumberKind::Float, 0),
        };
        let encoding = Encoding::new(kind, size.wrapping_sub(b'0').into(), order == b'>').ok_or_else(|| {
            Cause::Malformed(format!("the NumPy type {} is not supported", Excerpt::new(self.data_type.as_bytes())))
        })?;
        let count = self.shape.iter().fold(1_u64, |count, &size| count.saturating_mul(size as u64));
        NumberArray::take(&mut { self.data }, encoding, count, "array elements")
    }

    /// All elements, with the last index varying fastest.
    pub fn decode_in_c_order(&self) -> Result<Vec<f64>, Cause> {
        let stored = self.get_numbers()?.decode_all()?;
        if !self.is_fortran_order {
            return Ok(stored);
        }
        check_allocation(size_of_val(&stored[..]))?;
        let get_element = |position: usize| {
            let reverse_digit = |(rest, index), size| (rest / size, index * size + rest % size);
            stored[self.shape.iter().rev().fold((position, 0), reverse_digit).1]
        };
        Ok((0..stored.len()).map(get_element).collect())
    }
}

pub fn format_header(data_type: &str, shape: &[usize]) -> Vec<u8> {
    let sizes: String = shape.iter().map(|size| format!("{size},")).collect();
    let dictionary = format!("{{'descr': '{data_type}', 'fortran_order': False, 'shape': ({sizes}), }}");
    let preamble_length = MAGIC.len() + 4;
    let length = (preamble_length + dictionary.len() + 1).next_multiple_of(HEADER_ALIGNMENT) - preamble_length;
    [MAGIC, &[1, 0], &(length as u16).to_le_bytes(), format!("{dictionary:0$}\n", length - 1).as_bytes()].concat()
}
