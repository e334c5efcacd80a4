//! An output stream whose contents are encoded and compressed in parallel.

use core::fmt::NumBuffer;
use std::io::{self, Write};
use std::ops::Range;
use std::path::Path;

use flate2::write::GzEncoder;
use rayon::prelude::*;

use super::names::FileName;
use crate::matrix::BlockMatrix;
use crate::runtime::atomic_file::StagedFile;

/// The lines or numbers that one task encodes.
pub(super) const CHUNK_LINES: usize = 1 << 15;

pub(super) struct Sink<'a> {
    pub stream: &'a mut dyn Write,
    /// The extension that selects the compression.
    compression: String,
}

/// Appends the encoding of a range of items.
type EncodeItems<'a> = &'a (dyn Fn(Range<usize>, &mut Vec<u8>) + Sync);

pub(super) fn stage_file(path: &Path, write: impl FnOnce(&mut Sink) -> io::Result<()>) -> io::Result<StagedFile> {
    StagedFile::write(path, |stream| write(&mut Sink::for_path(stream, path)))
}

impl<'a> Sink<'a> {
    pub fn uncompressed(stream: &'a mut dyn Write) -> Self {
        Self { stream, compression: String::new() }
    }

    /// A `path` that ends in `.gz` or `.zst` selects that compression.
    pub fn for_path(stream: &'a mut dyn Write, path: &Path) -> Self {
        Self { stream, compression: FileName::from_path(path).compression.to_ascii_lowercase() }
    }

    pub fn write_bytes(&mut self, bytes: impl Into<Vec<u8>>) -> io::Result<()> {
        self.stream.write_all(&compress_chunk(bytes.into(), &self.compression)?)
    }

    /// Encodes each batch of chunks in parallel while the previous batch is being written.
    pub fn write_chunks(&mut self, item_count: usize, items_per_chunk: usize, encode: EncodeItems) -> io::Result<()> {
        let Self { stream, compression } = self;
        let encode_chunk = |&first: &usize| {
            let mut bytes = Vec::with_capacity(CHUNK_LINES * 32);
            encode(first..item_count.min(first + items_per_chunk), &mut bytes);
            compress_chunk(bytes, compression)
        };
        let chunk_starts: Vec<usize> = (0..item_count).step_by(items_per_chunk).collect();
        let mut write = |chunks: Vec<io::Result<Vec<u8>>>| chunks.into_iter().try_for_each(|c| stream.write_all(&c?));
        let mut ready = Vec::new();
        for batch in chunk_starts.chunks(2 * rayon::current_num_threads()) {
            let previous = std::mem::take(&mut ready);
            rayon::in_place_scope(|scope| {
                scope.spawn(|_| ready = batch.par_iter().map(encode_chunk).collect());
                write(previous)
            })?;
        }
        write(ready)
    }

    pub fn write_items<T: Copy + Sync>(
        &mut self,
        items: &[T],
        encode: impl Fn(T, &mut Vec<u8>) + Sync,
    ) -> io::Result<()> {
        self.write_chunks(items.len(), CHUNK_LINES, &|range, bytes| {
            items[range].iter().for_each(|&item| encode(item, bytes));
        })
    }

    pub fn write_value_lines(&mut self, values: &[f64]) -> io::Result<()> {
        self.write_items(values, push_value_line)
    }

    /// Writes a line with `count`, and then one for each value.
    pub fn write_counted_values(&mut self, count: usize, values: &[f64]) -> io::Result<()> {
        self.write_bytes(format!("{count}\n"))?;
        self.write_value_lines(values)
    }

    /// Passes the zero-based row, column and value of each scalar in the block rows `cells` to `encode`, row by row.
    pub fn write_scalar_rows(
        &mut self,
        matrix: &BlockMatrix,
        cells: Range<usize>,
        encode: impl Fn(usize, usize, f64, &mut Vec<u8>) + Sync,
    ) -> io::Result<()> {
        let (size, pattern) = (matrix.block_size(), matrix.pattern());
        let cells_per_chunk = (CHUNK_LINES * matrix.block_row_count()).div_ceil(matrix.entry_count());
        self.write_chunks(cells.len(), cells_per_chunk, &|chunk, bytes| {
            for row in (cells.start + chunk.start) * size..(cells.start + chunk.end) * size {
                for block in pattern.row_range(row / size) {
                    let columns = pattern.column_indices()[block] as usize * size..;
                    let values = &matrix.get_block(block)[row % size * size..][..size];
                    columns.zip(values).for_each(|(column, &value)| encode(row, column, value, bytes));
                }
            }
        })
    }
}

/// Appends the shortest decimal form that round-trips.
pub(super) fn push_value_line(value: f64, text: &mut Vec<u8>) {
    text.extend_from_slice(zmij::Buffer::new().format_finite(value).as_bytes());
    text.push(b'\n');
}

pub(super) fn push_index(index: usize, separator: u8, text: &mut Vec<u8>) {
    text.extend_from_slice(index.format_into(&mut NumBuffer::new()).as_bytes());
    text.push(separator);
}

/// gzip and zstd both allow a concatenation of independent frames.
fn compress_chunk(bytes: Vec<u8>, compression: &str) -> io::Result<Vec<u8>> {
    match compression {
        ".gz" => {
            let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::new(3));
            encoder.write_all(&bytes)?;
            encoder.finish()
        }
        ".zst" => {
            let mut encoder = zstd::bulk::Compressor::new(zstd::DEFAULT_COMPRESSION_LEVEL)?;
            encoder.include_checksum(true)?;
            encoder.compress(&bytes)
        }
        _ => Ok(bytes),
    }
}
