//! Opens a file or standard input, and decompresses it.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Take};
use std::path::Path;

use flate2::bufread::MultiGzDecoder;

use super::names::is_standard_input;

/// Above this output size, [`MAX_COMPRESSION_RATIO`] applies.
const MAX_UNCHECKED_BYTES: u64 = 1 << 27;
pub(super) const MAX_COMPRESSION_RATIO: u64 = 200;
/// The limit of `zstd --long`. The decoder defaults to 27.
const MAX_ZSTD_WINDOW_LOG: u32 = if usize::BITS < 64 { 30 } else { 31 };

pub(crate) type Stream = Box<dyn BufRead + Send>;
/// `Take` counts the compressed bytes that were consumed, which also works on a pipe.
type CountingReader = Take<BufReader<Box<dyn Read + Send>>>;

/// Also returns the length of an uncompressed regular file.
///
/// The magic number identifies the compression, since browsers decompress files and keep their names.
pub(crate) fn open_stream(path: &Path) -> io::Result<(Stream, Option<u64>)> {
    let (source, length): (Box<dyn Read + Send>, _) = if is_standard_input(path) {
        (Box::new(io::stdin()), None)
    } else {
        let file = File::open(path)?;
        let metadata = file.metadata()?;
        (Box::new(file), metadata.is_file().then_some(metadata.len()))
    };
    let mut file = BufReader::new(source).take(u64::MAX);
    Ok(match file.fill_buf()? {
        [b'B', b'Z', b'h', ..] => return Err(reject_compression("bzip2")),
        [0xfd, b'7', b'z', b'X', b'Z', ..] => return Err(reject_compression("xz")),
        [0x1f, 0x8b, ..] => (BoundedDecoder::create_stream(MultiGzDecoder::new(file), MultiGzDecoder::get_ref), None),
        // The second form is a skippable frame, with which `pzstd` begins.
        [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => {
            let mut decoder = zstd::Decoder::with_buffer(file)?;
            decoder.window_log_max(MAX_ZSTD_WINDOW_LOG)?;
            (BoundedDecoder::create_stream(decoder, zstd::Decoder::get_ref), None)
        }
        _ => (Box::new(file), length),
    })
}

pub(super) fn reject_compression(name: &str) -> io::Error {
    let message = format!("{name} compression is not supported; decompress the file, or use gzip or zstd");
    io::Error::new(io::ErrorKind::Unsupported, message)
}

pub(super) fn is_decompression_bomb(compressed_bytes: u64, output_bytes: u64) -> bool {
    output_bytes > MAX_UNCHECKED_BYTES && output_bytes / MAX_COMPRESSION_RATIO > compressed_bytes
}

/// Fails on a decompression bomb before it exhausts the memory.
struct BoundedDecoder<D> {
    decoder: D,
    get_source: fn(&D) -> &CountingReader,
    output_bytes: u64,
}

impl<D: Read + Send + 'static> BoundedDecoder<D> {
    fn create_stream(decoder: D, get_source: fn(&D) -> &CountingReader) -> Stream {
        Box::new(BufReader::new(Self { decoder, get_source, output_bytes: 0 }))
    }
}

impl<D: Read> Read for BoundedDecoder<D> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.decoder.read(buffer).map_err(|error| match error.kind() {
            io::ErrorKind::OutOfMemory => error,
            kind => io::Error::new(kind, format!("the compressed data are truncated or damaged ({error})")),
        })?;
        self.output_bytes += length as u64;
        let compressed_bytes = u64::MAX - (self.get_source)(&self.decoder).limit();
        if is_decompression_bomb(compressed_bytes, self.output_bytes) {
            let cause = format!("the compression ratio exceeds {MAX_COMPRESSION_RATIO}; decompress the file first");
            return Err(io::Error::new(io::ErrorKind::FileTooLarge, cause));
        }
        Ok(length)
    }
}
