//! Parses the data lines in parallel.

use std::sync::atomic::{AtomicUsize, Ordering};

use rayon::prelude::*;

use super::line::{LineFormat, WRAPPED_ZERO_INDEX};
use super::line_reader::{CHUNK_BYTES, ChunkReader, LineReader};
use crate::io::error::{Cause, ParseError};
use crate::io::limits::{MAX_LINE_BYTES, MAX_PADDING_BYTES};
use crate::matrix::ShapeError;
use crate::matrix::entries::Entry;
use crate::runtime::memory::check_allocation;

/// A chunk with more bytes per entry counts as padding.
const MAX_BYTES_PER_ENTRY: usize = 1024;
/// Limits are checked between batches of chunks. The batch size doubles up to this bound.
const MAX_BATCH_CHUNKS_PER_THREAD: usize = 32;
const INITIAL_BATCH_SIZE: usize = 4;
/// Worst case: each two-byte line becomes an eight-byte value.
const MAX_RESULT_BYTES_PER_CHUNK: usize = 4 * CHUNK_BYTES;

pub struct Body<T> {
    /// The result of `convert` for each chunk, in file order.
    pub chunk_results: Vec<T>,
    /// The number of the first line with index 0, and the largest valid index on that axis.
    first_zero_index: Option<(usize, usize)>,
}

impl<T> Body<T> {
    /// The error to report for index 0 if the file is not zero-based.
    pub fn get_zero_index_error(&self) -> Option<ParseError> {
        self.first_zero_index.map(|(line, limit)| Cause::IndexOutOfRange { index: 0, limit }.with_line(line))
    }
}

pub const ZERO_BASED_WARNING: &str = "the indices are zero-based, and were shifted by one";

pub fn format_duplicates_warning(count: usize) -> Option<String> {
    (count > 0).then(|| format!("duplicate entries were summed ({count} in total)"))
}

pub fn format_line_end_warning(line_number: usize) -> String {
    format!("line {line_number} has no line end; if the file is truncated, its last value is wrong")
}

/// Parses the remaining lines, and passes each chunk's entries to `convert`. `declared` is the expected entry count.
pub fn read_body<T: Send>(
    reader: LineReader,
    format: LineFormat,
    declared: Option<usize>,
    warnings: &mut Vec<String>,
    convert: impl Fn(&mut [Entry]) -> T + Sync,
) -> Result<Body<T>, ParseError> {
    let mut line_offset = reader.line_number;
    let max_entry_count = declared.unwrap_or(usize::MAX);
    let mut body = Body { chunk_results: Vec::new(), first_zero_index: None };
    let (mut found, mut padding_bytes) = (0, 0);
    let chunks = reader.into_chunks();
    let mut batch_size = choose_initial_batch_size(&chunks)?;
    loop {
        let parsed = parse_batch(&chunks, batch_size, format, &convert);
        let is_last = parsed.len() < batch_size;
        for (_, chunk) in parsed {
            let (summary, converted) =
                chunk.map_err(|error| ParseError { line: error.line.map(|line| line_offset + line), ..error })?;
            body.chunk_results.push(converted);
            body.first_zero_index =
                body.first_zero_index.or(summary.first_zero_index.map(|(line, limit)| (line_offset + line, limit)));
            line_offset += summary.line_count;
            found += summary.entry_count;
            padding_bytes += summary.padding_bytes;
            if found > max_entry_count {
                return Err(Cause::TooManyEntries(max_entry_count).into());
            }
            if padding_bytes > MAX_PADDING_BYTES {
                return Err(Cause::Padding.into());
            }
            if summary.ends_inside_number {
                warnings.push(format_line_end_warning(line_offset));
            }
        }
        if is_last {
            break;
        }
        batch_size =
            check_batch_memory((2 * batch_size).min(MAX_BATCH_CHUNKS_PER_THREAD * rayon::current_num_threads()))?;
    }
    match declared {
        Some(declared) if found < declared => Err(Cause::Truncated { declared, found }.into()),
        _ => Ok(body),
    }
}

/// Threads idle at the end of each batch. An uncompressed file has a known size, so it starts with a large batch.
fn choose_initial_batch_size(chunks: &ChunkReader) -> Result<usize, ShapeError> {
    // The extra chunk lets the batch detect the end of the file.
    let large_size = chunks.count_chunks().map(|count| (count + 1).min(MAX_PADDING_BYTES / CHUNK_BYTES));
    check_batch_memory(large_size.unwrap_or(INITIAL_BATCH_SIZE)).or_else(|_| check_batch_memory(INITIAL_BATCH_SIZE))
}

fn check_batch_memory(batch_size: usize) -> Result<usize, ShapeError> {
    check_allocation(batch_size * MAX_RESULT_BYTES_PER_CHUNK).map(|()| batch_size)
}

type ChunkResult<T> = Result<(ChunkSummary, T), ParseError>;

/// Parses up to `count` chunks. The results are sorted by chunk index.
fn parse_batch<T: Send>(
    chunks: &ChunkReader,
    count: usize,
    format: LineFormat,
    convert: impl Fn(&mut [Entry]) -> T + Sync,
) -> Vec<(usize, ChunkResult<T>)> {
    let claimed_count = AtomicUsize::new(0);
    let run_worker = |_| {
        let (mut buffer, mut entries, mut results) = (Vec::new(), Vec::new(), Vec::new());
        while claimed_count.fetch_add(1, Ordering::Relaxed) < count {
            let (chunk_index, summary) = match chunks.read_chunk(&mut buffer) {
                (_, Ok(false)) => break,
                (chunk_index, Ok(true)) => (chunk_index, parse_chunk(&buffer, format, &mut entries)),
                (chunk_index, Err(error)) => (chunk_index, Err(error.into())),
            };
            results.push((chunk_index, summary.map(|summary| (summary, convert(&mut entries)))));
        }
        results
    };
    let mut results: Vec<_> =
        (0..rayon::current_num_threads()).into_par_iter().with_max_len(1).flat_map_iter(run_worker).collect();
    results.sort_unstable_by_key(|(chunk_index, _)| *chunk_index);
    results
}

/// Line numbers are relative to the start of the chunk.
#[derive(Default)]
struct ChunkSummary {
    line_count: usize,
    entry_count: usize,
    padding_bytes: usize,
    first_zero_index: Option<(usize, usize)>,
    ends_inside_number: bool,
}

fn parse_chunk(mut text: &[u8], format: LineFormat, entries: &mut Vec<Entry>) -> Result<ChunkSummary, ParseError> {
    let (mut summary, byte_count) = (ChunkSummary::default(), text.len());
    entries.clear();
    while !text.is_empty() {
        summary.line_count += 1;
        if let Some((entry, rest)) = format.parse_fast(text) {
            entries.push(entry);
            text = rest;
            continue;
        }
        let line;
        (line, text) = text.split_at(memchr::memchr(b'\n', text).map_or(text.len(), |end| end + 1));
        if line.len() > MAX_LINE_BYTES {
            return Err(Cause::LongLine.with_line(summary.line_count));
        }
        if let Some(entry) = format.parse_line(line).map_err(|cause| cause.with_line(summary.line_count))? {
            let zero = [entry.row, entry.column].iter().position(|&index| index == WRAPPED_ZERO_INDEX);
            summary.first_zero_index =
                summary.first_zero_index.or(zero.map(|axis| (summary.line_count, format.max_indices[axis])));
            summary.ends_inside_number = !line[line.len() - 1].is_ascii_whitespace();
            entries.push(entry);
        }
    }
    let padding_bytes = if byte_count > MAX_BYTES_PER_ENTRY * entries.len() { byte_count } else { 0 };
    Ok(ChunkSummary { entry_count: entries.len(), padding_bytes, ..summary })
}
