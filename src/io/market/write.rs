//! Writes matrices and vectors with the shortest decimal form that round-trips.

use core::fmt::NumBuffer;
use std::io::{self, Write};
use std::ops::Range;
use std::path::Path;

use crate::io::sink::{CHUNK_LINES, Sink, push_value_line, stage_file};
use crate::matrix::BlockMatrix;
use crate::matrix::block_matrix::check_values;

/// Writes `coordinate real general` block by block, as Flow does, with its `ISTL_STRUCT` line and all stored zeros.
///
/// A name that ends in `.gz` or `.zst` is compressed. The file is replaced atomically.
pub fn write_matrix(path: &Path, matrix: &BlockMatrix, comment: &str) -> io::Result<()> {
    stage_file(path, |sink| write_coordinate(sink, matrix, comment))?.commit()
}

/// Writes a matrix and its right-hand side. A failure or a signal never leaves a new file paired with an old one.
pub fn write_system(
    matrix_path: &Path,
    rhs_path: &Path,
    matrix: &BlockMatrix,
    rhs: &[f64],
    comment: &str,
) -> io::Result<()> {
    let staged_rhs = stage_file(rhs_path, |sink| write_column(sink, rhs, comment))?;
    let staged_matrix = stage_file(matrix_path, |sink| write_coordinate(sink, matrix, comment))?;
    // Two files cannot be replaced in one step, so no matrix exists while the right-hand side changes.
    staged_matrix.remove_target()?;
    staged_rhs.commit()?;
    staged_matrix.commit()
}

pub(in crate::io) fn write_coordinate(sink: &mut Sink, matrix: &BlockMatrix, comment: &str) -> io::Result<()> {
    write_blocks(sink, matrix, &format!("% ISTL_STRUCT blocked {0} {0}", matrix.block_size()), comment)
}

/// Writes AMGX's extension, which holds the right-hand side too.
pub(in crate::io) fn write_amgx(
    sink: &mut Sink,
    matrix: &BlockMatrix,
    rhs: Option<&[f64]>,
    comment: &str,
) -> io::Result<()> {
    let options = format!("%%AMGX {0} {0}{1}", matrix.block_size(), if rhs.is_some() { " rhs" } else { "" });
    write_blocks(sink, matrix, &options, comment)?;
    rhs.map_or(Ok(()), |rhs| sink.write_counted_values(rhs.len(), rhs))
}

fn write_blocks(sink: &mut Sink, matrix: &BlockMatrix, structure_line: &str, comment: &str) -> io::Result<()> {
    let (size, unknown_count, pattern) = (matrix.block_size(), matrix.unknown_count(), matrix.pattern());
    let header = format!(
        "%%MatrixMarket matrix coordinate real general\n{structure_line}\n{}{unknown_count} {unknown_count} {}\n",
        format_comment_lines(comment),
        matrix.entry_count()
    );
    let format = |positions: Range<usize>, text: &mut Vec<u8>| {
        let mut cell = pattern.row_offsets().partition_point(|&start| start as usize <= positions.start) - 1;
        let (mut row_digits, mut column_digits) = (NumBuffer::new(), NumBuffer::new());
        for position in positions {
            // No row is empty, so the next block is at most one row on.
            cell += usize::from(position == pattern.row_range(cell).end);
            let first_column = pattern.column_indices()[position] as usize * size + 1;
            for (row, values) in (cell * size + 1..).zip(matrix.get_block(position).chunks(size)) {
                let row = row.format_into(&mut row_digits);
                for (column, &value) in (first_column..).zip(values) {
                    for index in [row, column.format_into(&mut column_digits)] {
                        text.extend_from_slice(index.as_bytes());
                        text.push(b' ');
                    }
                    push_value_line(value, text);
                }
            }
        }
    };
    sink.write_bytes(header)?;
    sink.write_chunks(pattern.block_count(), CHUNK_LINES / (size * size), &format)
}

/// Writes finite values as one column of `array real general`, in the manner of [`write_matrix`].
pub fn write_vector(path: &Path, values: &[f64], comment: &str) -> io::Result<()> {
    stage_file(path, |sink| write_column(sink, values, comment))?.commit()
}

/// Writes what [`write_vector`] does to a stream, as plain text.
pub fn write_vector_to(stream: &mut dyn Write, values: &[f64], comment: &str) -> io::Result<()> {
    write_column(&mut Sink::uncompressed(stream), values, comment)
}

pub(in crate::io) fn write_column(sink: &mut Sink, values: &[f64], comment: &str) -> io::Result<()> {
    check_values(values, values.len()).map_err(|error| io::Error::new(io::ErrorKind::InvalidInput, error))?;
    let header =
        format!("%%MatrixMarket matrix array real general\n{}{} 1\n", format_comment_lines(comment), values.len());
    sink.write_bytes(header)?;
    sink.write_value_lines(values)
}

fn format_comment_lines(comment: &str) -> String {
    comment.lines().map(|line| format!("% {line}\n")).collect()
}
