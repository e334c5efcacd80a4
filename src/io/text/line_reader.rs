//! Reads a file line by line, and then in chunks on many threads.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::line::split_words;
use crate::io::decompress::Stream;
use crate::io::error::{Cause, ParseError, ReadError};
use crate::io::input::{Input, read_all_bytes};
use crate::io::limits::MAX_LINE_BYTES;

/// Small enough that a chunk and its entries stay in a core's cache.
pub const CHUNK_BYTES: usize = 1 << 18;

/// Passes a file's text to `read`, and adds the path to an error.
pub fn read_file<T>(path: &Path, read: impl FnOnce(LineReader) -> Result<T, ParseError>) -> Result<T, ReadError> {
    Input::read_file(path, |input| read(LineReader::new(input)))
}

pub struct LineReader {
    stream: Stream,
    /// The path and length of an uncompressed file, in which each thread seeks independently.
    seekable: Option<(PathBuf, u64)>,
    pub bytes_read: u64,
    pub line_number: usize,
}

impl LineReader {
    pub fn new(Input { stream, seekable, .. }: Input) -> Self {
        Self { stream, seekable, bytes_read: 0, line_number: 0 }
    }

    /// The next line, or `None` at the end of the file.
    pub fn read_line(&mut self) -> Result<Option<Vec<u8>>, ParseError> {
        let mut line = Vec::new();
        let length = read_to_line_end(&mut self.stream, &mut line)?;
        self.bytes_read += length as u64;
        self.line_number += 1;
        if length > MAX_LINE_BYTES {
            return Err(Cause::LongLine.with_line(self.line_number));
        }
        Ok((length > 0).then_some(line))
    }

    /// Splits the remaining text after `count` lines that are neither blank nor comments. Returns a reader of those
    /// lines, the text after them, and the number of lines before that text.
    pub fn split_after_data_lines(mut self, count: usize) -> io::Result<(Self, Vec<u8>, usize)> {
        let mut text = read_all_bytes(&mut self.stream)?;
        let (mut offset, mut line_count, mut data_line_count) = (0, self.line_number, 0);
        while data_line_count < count && offset < text.len() {
            let end = memchr::memchr(b'\n', &text[offset..]).map_or(text.len(), |length| offset + length + 1);
            data_line_count += usize::from(split_words(&text[offset..end]).next().is_some());
            (offset, line_count) = (end, line_count + 1);
        }
        let rest = text.split_off(offset);
        Ok((Self { stream: Box::new(io::Cursor::new(text)), seekable: None, ..self }, rest, line_count))
    }

    /// Splits the remaining text.
    pub fn into_chunks(self) -> ChunkReader {
        let source = match self.seekable {
            Some((path, end)) => Source::Seekable { path, start: self.bytes_read, end },
            None => Source::Sequential(Mutex::new(self.stream)),
        };
        ChunkReader { source, next_index: AtomicUsize::new(0) }
    }
}

/// Distributes chunks to threads in file order. A chunk ends at a line end, unless the line is too long.
pub struct ChunkReader {
    source: Source,
    next_index: AtomicUsize,
}

enum Source {
    Seekable { path: PathBuf, start: u64, end: u64 },
    Sequential(Mutex<Stream>),
}

impl ChunkReader {
    /// `None` if the length of the text is unknown.
    pub fn count_chunks(&self) -> Option<usize> {
        let Source::Seekable { start, end, .. } = self.source else { return None };
        Some(end.saturating_sub(start).div_ceil(CHUNK_BYTES as u64) as usize)
    }

    /// Reads the next chunk into `buffer`. Returns its index, and `false` past the end of the text.
    pub fn read_chunk(&self, buffer: &mut Vec<u8>) -> (usize, io::Result<bool>) {
        buffer.clear();
        match &self.source {
            Source::Seekable { path, start, end } => {
                let index = self.next_index.fetch_add(1, Ordering::Relaxed);
                let offset = start + index as u64 * CHUNK_BYTES as u64;
                if offset >= *end {
                    return (index, Ok(false));
                }
                (index, read_chunk_at(path, offset, index > 0, buffer).map(|()| true))
            }
            Source::Sequential(stream) => {
                let mut stream = stream.lock().expect("reading does not panic");
                let index = self.next_index.fetch_add(1, Ordering::Relaxed);
                (index, read_lines(&mut *stream, CHUNK_BYTES, buffer).map(|()| !buffer.is_empty()))
            }
        }
    }
}

/// Skips the partial first line, which belongs to the preceding chunk.
fn read_chunk_at(path: &Path, offset: u64, has_predecessor: bool, buffer: &mut Vec<u8>) -> io::Result<()> {
    let mut file = BufReader::with_capacity(512, File::open(path)?);
    file.seek(SeekFrom::Start(offset))?;
    let skipped = if has_predecessor { read_to_line_end(&mut file, &mut Vec::new())? } else { 0 };
    CHUNK_BYTES.checked_sub(skipped).map_or(Ok(()), |byte_count| read_lines(&mut file, byte_count, buffer))
}

/// Reads `byte_count` bytes and the remainder of the last line.
fn read_lines(stream: &mut impl BufRead, byte_count: usize, buffer: &mut Vec<u8>) -> io::Result<()> {
    buffer.reserve(byte_count);
    stream.take(byte_count as u64).read_to_end(buffer)?;
    read_to_line_end(stream, buffer).map(drop)
}

/// Reads at most one byte more than [`MAX_LINE_BYTES`].
fn read_to_line_end(stream: &mut impl BufRead, buffer: &mut Vec<u8>) -> io::Result<usize> {
    stream.take(MAX_LINE_BYTES as u64 + 1).read_until(b'\n', buffer)
}
