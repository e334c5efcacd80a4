//! An opened file, whose first bytes can be examined before a reader is chosen.

use std::fs::File;
use std::io::{self, BufReader, Cursor, Read};
use std::ops::Deref;
use std::path::{Path, PathBuf};

use encoding_rs_io::DecodeReaderBytes;
use memmap2::Mmap;

use super::decompress::{Stream, open_stream};
use super::error::{ParseError, ReadError};
use crate::runtime::memory::find_exceeded_memory_limit;

const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";
const PREFIX_BYTES: usize = 1 << 13;
/// A stream is read in pieces of this size, with a memory check before each but the first.
const PIECE_BYTES: usize = 1 << 26;

/// Decompressed contents. Text is UTF-8, and its lines end with LF.
pub(super) struct Input {
    /// The first [`PREFIX_BYTES`] of `stream`.
    pub prefix: Vec<u8>,
    pub stream: Stream,
    /// The path and length of a regular file that holds exactly the bytes of `stream`.
    pub seekable: Option<(PathBuf, u64)>,
}

impl Input {
    /// Passes the opened file to `read`, and adds the path to an error.
    pub fn read_file<T>(path: &Path, read: impl FnOnce(Self) -> Result<T, ParseError>) -> Result<T, ReadError> {
        let open = || {
            let (stream, length) = open_stream(path)?;
            read(Self::from_stream(stream, length.map(|length| (path.to_owned(), length)))?)
        };
        open().map_err(|error| error.with_path(path))
    }

    /// Opens a regular file. A pipe is not opened, since it cannot be read twice.
    pub fn peek_file(path: &Path) -> Option<Self> {
        path.is_file().then(|| Self::read_file(path, Ok).ok())?
    }

    pub fn from_bytes(bytes: impl AsRef<[u8]> + Send + 'static) -> io::Result<Self> {
        Self::from_stream(Box::new(Cursor::new(bytes)), None)
    }

    pub fn from_stream(stream: Stream, seekable: Option<(PathBuf, u64)>) -> io::Result<Self> {
        let input = Self::read_prefix(stream, seekable)?;
        let decoded: Stream = match &input.prefix[..] {
            // UTF-16, as PowerShell's `>` writes it. Only this goes through a decoder, which cannot seek.
            [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => Box::new(BufReader::new(DecodeReaderBytes::new(input.stream))),
            // Each binary format has a zero byte in its header.
            text if text.contains(&b'\r') && !text.contains(&b'\n') && !text.contains(&0) => {
                Box::new(BufReader::new(CarriageReturnTranslator(input.stream)))
            }
            _ => return Ok(input),
        };
        Self::read_prefix(decoded, None)
    }

    fn read_prefix(mut stream: Stream, seekable: Option<(PathBuf, u64)>) -> io::Result<Self> {
        let mut prefix = Vec::with_capacity(PREFIX_BYTES);
        stream.by_ref().take(PREFIX_BYTES as u64).read_to_end(&mut prefix)?;
        Ok(Self { stream: Box::new(Cursor::new(prefix.clone()).chain(stream)), prefix, seekable })
    }

    /// The prefix without a line that it cuts off.
    pub fn get_complete_lines(&self) -> &[u8] {
        let last_line_end = memchr::memrchr(b'\n', &self.prefix).filter(|_| self.prefix.len() == PREFIX_BYTES);
        &self.prefix[..last_line_end.unwrap_or(self.prefix.len())]
    }

    pub fn into_bytes(mut self) -> io::Result<FileBytes> {
        match self.seekable {
            // SAFETY: the readers treat all bytes as untrusted, and a recording only appends. As for any program that
            // maps its input, truncating the file meanwhile ends the process.
            Some((path, length)) if length > PREFIX_BYTES as u64 => {
                Ok(FileBytes::Mapped(unsafe { Mmap::map(&File::open(path)?) }?))
            }
            _ => read_all_bytes(&mut self.stream).map(FileBytes::Owned),
        }
    }
}

/// The whole contents of an [`Input`].
pub(super) enum FileBytes {
    Mapped(Mmap),
    Owned(Vec<u8>),
}

impl Deref for FileBytes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match self {
            Self::Mapped(bytes) => bytes,
            Self::Owned(bytes) => bytes,
        }
    }
}

impl AsRef<[u8]> for FileBytes {
    fn as_ref(&self) -> &[u8] {
        self
    }
}

/// Fails before an unbounded stream takes half of the machine's memory.
pub(super) fn read_all_bytes(stream: &mut dyn Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    while stream.take(PIECE_BYTES as u64).read_to_end(&mut bytes)? == PIECE_BYTES {
        if find_exceeded_memory_limit(2 * (bytes.len() + PIECE_BYTES) as u64).is_some() {
            return Err(io::ErrorKind::OutOfMemory.into());
        }
    }
    Ok(bytes)
}

/// Removes the UTF-8 byte order mark.
pub(super) fn strip_byte_order_mark(text: &[u8]) -> &[u8] {
    text.strip_prefix(BYTE_ORDER_MARK).unwrap_or(text)
}

/// Converts lone CR line ends, as in the "Macintosh" formats of spreadsheets, to LF.
struct CarriageReturnTranslator(Stream);

impl Read for CarriageReturnTranslator {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.0.read(buffer)?;
        buffer[..length].iter_mut().filter(|byte| **byte == b'\r').for_each(|byte| *byte = b'\n');
        Ok(length)
    }
}
