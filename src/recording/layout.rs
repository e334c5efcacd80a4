//! The layout of a sequence file, which `docs/formats.md` specifies. All numbers are little-endian.

use std::borrow::Cow;

use bytemuck::Pod;
use xxhash_rust::xxh3::{Xxh3, xxh3_64};

pub const MAGIC: [u8; 8] = *b"DARCYSEQ";
pub const FORMAT_VERSION: u64 = 1;
/// The magic string and the version.
pub const FILE_HEADER_BYTES: usize = 16;
pub const RECORD_HEADER_BYTES: usize = 32;

/// The block size, the block row count and the block count; then the row offsets and the columns.
pub const PATTERN_RECORD: u64 = 1;
/// The row-major blocks.
pub const VALUES_RECORD: u64 = 2;
/// The offsets of a pattern record and a values record, the flags, and the length of the text; then the text and the
/// right-hand side, either of which may be empty. The text's lines are the name and the warnings.
pub const SYSTEM_RECORD: u64 = 3;
pub const SYNTHETIC_FLAG: u64 = 1;

/// It is stored with a checksum of its own, so that a damaged length is not followed.
#[derive(Clone, Copy, PartialEq)]
pub struct RecordHeader {
    pub kind: u64,
    pub payload_length: u64,
    pub payload_checksum: u64,
}

impl RecordHeader {
    /// The payload is the concatenation of `parts`.
    pub fn from_payload(kind: u64, parts: &[&[u8]]) -> Self {
        let mut hasher = Xxh3::new();
        parts.iter().for_each(|part| hasher.update(part));
        Self {
            kind,
            payload_length: parts.iter().map(|part| part.len() as u64).sum(),
            payload_checksum: hasher.digest(),
        }
    }

    pub fn to_bytes(self) -> Vec<u8> {
        let fields = [self.kind, self.payload_length, self.payload_checksum].map(u64::to_le_bytes);
        [fields.as_flattened(), &xxh3_64(fields.as_flattened()).to_le_bytes()].concat()
    }
}

pub fn to_little_endian<T: Pod>(numbers: &[T]) -> Cow<'_, [u8]> {
    let mut bytes = Cow::Borrowed(bytemuck::cast_slice(numbers));
    if cfg!(target_endian = "big") {
        bytes.to_mut().chunks_mut(size_of::<T>()).for_each(<[u8]>::reverse);
    }
    bytes
}
