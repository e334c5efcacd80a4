//! Writes a real unsymmetric assembled matrix.

use std::io::{self, Write};

use crate::io::format::SYNTHETIC_COMMENT;
use crate::io::sink::{CHUNK_LINES, Sink};
use crate::matrix::BlockMatrix;
use crate::runtime::memory::check_allocation;

const LINE_WIDTH: usize = 80;
/// With 17 significant digits, which read back exactly.
const VALUE_WIDTH: usize = 26;
/// A row and a column index and two values, while the rows become columns.
const BYTES_PER_ENTRY: usize = 32;

/// The file has no right-hand side, since Rutherford-Boeing readers and SciPy reject one.
pub fn write_matrix(sink: &mut Sink, matrix: &BlockMatrix, is_synthetic: bool) -> io::Result<()> {
    let (row_count, entry_count) = (matrix.unknown_count(), matrix.entry_count());
    check_allocation(entry_count * BYTES_PER_ENTRY)
        .map_err(|error| io::Error::new(io::ErrorKind::OutOfMemory, error))?;
    let (offsets, rows, values) = matrix.to_sprs().into_csc().into_raw_storage();
    let [offset_width, row_width] = [entry_count + 1, row_count].map(|largest| largest.ilog10() as usize + 2);
    let line_counts = [(offsets.len(), offset_width), (entry_count, row_width), (entry_count, VALUE_WIDTH)]
        .map(|(count, width)| count.div_ceil(LINE_WIDTH / width));
    let [offset_format, row_format] =
        [offset_width, row_width].map(|width| format!("({}I{width})", LINE_WIDTH / width));
    let title = if is_synthetic { SYNTHETIC_COMMENT } else { "converted by darcybench" };
    let [offset_lines, row_lines, value_lines] = line_counts;
    let total_lines = offset_lines + row_lines + value_lines;
    sink.write_bytes(format!(
        "{title:72}{key:8}\n{total_lines:14}{offset_lines:14}{row_lines:14}{value_lines:14}\n\
         {code:14}{row_count:14}{row_count:14}{entry_count:14}{:14}\n\
         {offset_format:16}{row_format:16}({}E{VALUE_WIDTH}.16)\n",
        0,
        LINE_WIDTH / VALUE_WIDTH,
        key = "0",
        code = "RUA",
    ))?;
    write_fields(sink, &offsets, offset_width, |offset, text| write!(text, "{:offset_width$}", offset + 1))?;
    write_fields(sink, &rows, row_width, |row, text| write!(text, "{:row_width$}", row + 1))?;
    write_fields(sink, &values, VALUE_WIDTH, |value, text| write!(text, "{value:VALUE_WIDTH$.16E}"))
}

fn write_fields<T: Sync>(
    sink: &mut Sink,
    fields: &[T],
    width: usize,
    encode: impl Fn(&T, &mut Vec<u8>) -> io::Result<()> + Sync,
) -> io::Result<()> {
    let fields_per_line = LINE_WIDTH / width;
    sink.write_chunks(fields.len(), CHUNK_LINES.next_multiple_of(fields_per_line), &|chunk, text| {
        for line in fields[chunk].chunks(fields_per_line) {
            line.iter().try_for_each(|field| encode(field, text)).expect("writing to a vector cannot fail");
            text.push(b'\n');
        }
    })
}
