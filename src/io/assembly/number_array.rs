//! Arrays of numbers as a file stores them, decoded piece by piece so that no copy of the whole is needed.

use crate::io::error::Cause;
use crate::matrix::ShapeError;
use crate::runtime::memory::check_allocation;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum NumberKind {
    Signed,
    Unsigned,
    Float,
}

/// Integers of 1, 2, 4 or 8 bytes, or floats of 4 or 8.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Encoding {
    kind: NumberKind,
    size: usize,
    is_big_endian: bool,
}

impl Encoding {
    pub const U32_LITTLE: Self = Self { kind: NumberKind::Unsigned, size: 4, is_big_endian: false };
    pub const F64_LITTLE: Self = Self { kind: NumberKind::Float, size: 8, is_big_endian: false };
    pub const F64_BIG: Self = Self { kind: NumberKind::Float, size: 8, is_big_endian: true };

    pub fn new(kind: NumberKind, size: usize, is_big_endian: bool) -> Option<Self> {
        let is_supported = matches!(size, 4 | 8) || (matches!(size, 1 | 2) && kind != NumberKind::Float);
        is_supported.then_some(Self { kind, size, is_big_endian })
    }

    fn decode_bytes<T: Decoded>(self, bytes: &[u8], output: &mut [T]) {
        #[cfg(target_arch = "x86_64")]
        if is_x86_feature_detected!("avx2") {
            // SAFETY: the processor has AVX2.
            return unsafe { self.decode_with_avx2(bytes, output) };
        }
        self.decode_portably(bytes, output);
    }

    /// x86-64's baseline has no vector instruction that reverses bytes.
    #[cfg(target_arch = "x86_64")]
    #[target_feature(enable = "avx2")]
    fn decode_with_avx2<T: Decoded>(self, bytes: &[u8], output: &mut [T]) {
        self.decode_portably(bytes, output);
    }

    #[inline(always)]
    fn decode_portably<T: Decoded>(self, bytes: &[u8], output: &mut [T]) {
        macro_rules! decode_as {
            ($stored:ty, $convert:ident) => {{
                let pairs = output.iter_mut().zip(bytes.as_chunks().0);
                if self.is_big_endian {
                    for (target, &bytes) in pairs {
                        *target = T::$convert(<$stored>::from_be_bytes(bytes).into());
                    }
                } else {
                    for (target, &bytes) in pairs {
                        *target = T::$convert(<$stored>::from_le_bytes(bytes).into());
                    }
                }
            }};
        }
        match (self.kind, self.size) {
            (NumberKind::Signed, 1) => decode_as!(i8, from_signed),
            (NumberKind::Signed, 2) => decode_as!(i16, from_signed),
            (NumberKind::Signed, 4) => decode_as!(i32, from_signed),
            (NumberKind::Signed, _) => decode_as!(i64, from_signed),
            (NumberKind::Unsigned, 1) => decode_as!(u8, from_unsigned),
            (NumberKind::Unsigned, 2) => decode_as!(u16, from_unsigned),
            (NumberKind::Unsigned, 4) => decode_as!(u32, from_unsigned),
            (NumberKind::Unsigned, _) => decode_as!(u64, from_unsigned),
            (NumberKind::Float, 4) => decode_as!(f32, from_float),
            (NumberKind::Float, _) => decode_as!(f64, from_float),
        }
    }
}

/// An index or a value.
pub trait Decoded: Copy + Default {
    fn from_signed(number: i64) -> Self;
    fn from_unsigned(number: u64) -> Self;
    fn from_float(number: f64) -> Self;
}

/// A number that is no index becomes `u32::MAX`, which fails every range check.
impl Decoded for u32 {
    fn from_signed(number: i64) -> Self {
        number.try_into().unwrap_or(Self::MAX)
    }

    fn from_unsigned(number: u64) -> Self {
        number.try_into().unwrap_or(Self::MAX)
    }

    fn from_float(number: f64) -> Self {
        if f64::from(number as Self) == number { number as Self } else { Self::MAX }
    }
}

impl Decoded for f64 {
    fn from_signed(number: i64) -> Self {
        number as Self
    }

    fn from_unsigned(number: u64) -> Self {
        number as Self
    }

    fn from_float(number: f64) -> Self {
        number
    }
}

/// One array, which may be spread over the files of several ranks.
#[derive(Clone)]
pub struct NumberArray<'a> {
    /// The index of each part's first number, and its bytes.
    parts: Vec<(usize, &'a [u8])>,
    length: usize,
    encoding: Encoding,
}

impl<'a> NumberArray<'a> {
    /// Splits the file's `section`, which has `count` numbers, off `bytes`.
    pub fn take(bytes: &mut &'a [u8], encoding: Encoding, count: u64, section: &'static str) -> Result<Self, Cause> {
        let (expected, found) = (u128::from(count) * encoding.size as u128, bytes.len());
        let part = usize::try_from(expected).ok().and_then(|length| bytes.split_off(..length));
        let part = part.ok_or(Cause::TruncatedSection { section, expected, found })?;
        Ok(Self { parts: vec![(0, part)], length: count as usize, encoding })
    }

    pub fn from_parsed(numbers: &'a [f64]) -> Self {
        let encoding = if cfg!(target_endian = "big") { Encoding::F64_BIG } else { Encoding::F64_LITTLE };
        Self { parts: vec![(0, bytemuck::cast_slice(numbers))], length: numbers.len(), encoding }
    }

    /// Returns false, and appends nothing, if the encodings differ.
    pub fn append(&mut self, other: &Self) -> bool {
        if self.encoding == other.encoding {
            self.parts.extend(other.parts.iter().map(|&(first, bytes)| (self.length + first, bytes)));
            self.length += other.length;
        }
        self.encoding == other.encoding
    }

    pub fn len(&self) -> usize {
        self.length
    }

    /// Fills `output` with the numbers from index `first` on.
    pub fn decode_into<T: Decoded>(&self, mut first: usize, mut output: &mut [T]) {
        assert!(first + output.len() <= self.length);
        let part_index = self.parts.partition_point(|&(start, _)| start <= first) - 1;
        for &(start, bytes) in &self.parts[part_index..] {
            let bytes = &bytes[(first - start) * self.encoding.size..];
            let count = output.len().min(bytes.len() / self.encoding.size);
            self.encoding.decode_bytes(bytes, output.split_off_mut(..count).expect("count is within the output"));
            first += count;
            if output.is_empty() {
                break;
            }
        }
    }

    pub fn decode_all<T: Decoded>(&self) -> Result<Vec<T>, ShapeError> {
        check_allocation(self.length * size_of::<T>())?;
        let mut numbers = vec![T::default(); self.length];
        self.decode_into(0, &mut numbers);
        Ok(numbers)
    }
}

/// Splits a header of little-endian 64-bit fields off `bytes`.
pub fn take_fields<const N: usize>(bytes: &mut &[u8]) -> Result<[u64; N], Cause> {
    let truncated = Cause::TruncatedSection { section: "header fields", expected: 8 * N as u128, found: bytes.len() };
    let fields = bytes.split_off(..8 * N).ok_or(truncated)?.as_chunks().0;
    Ok(std::array::from_fn(|index| u64::from_le_bytes(fields[index])))
}

/// Stored indices along one axis, from `base` to `base + limit - 1`.
pub struct IndexArray<'a> {
    pub numbers: NumberArray<'a>,
    pub axis: &'static str,
    pub base: u32,
    pub limit: usize,
}

impl IndexArray<'_> {
    /// Fills `output` with zero-based, checked indices from position `first` on.
    pub fn decode_into(&self, first: usize, output: &mut [u32]) -> Result<(), Cause> {
        self.numbers.decode_into(first, output);
        let (base, limit) = (self.base, self.limit as u32);
        // Unlike a search, this pass vectorises.
        let mut has_invalid = false;
        for index in output.iter_mut() {
            *index = index.wrapping_sub(base);
            has_invalid |= *index >= limit;
        }
        if !has_invalid {
            return Ok(());
        }
        let position = first + output.iter().take_while(|&&index| index < limit).count();
        Err(Cause::StoredIndex { axis: self.axis, position, range: base as usize..=base as usize + self.limit - 1 })
    }

    pub fn decode_all(&self) -> Result<Vec<u32>, Cause> {
        check_allocation(self.numbers.len() * size_of::<u32>())?;
        let mut indices = vec![0; self.numbers.len()];
        self.decode_into(0, &mut indices).map(|()| indices)
    }
}
