//! Binary IJ files: a header of little-endian 64-bit words, and then a matrix's rows, columns and values, or a vector's
//! values.

use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};

use super::rank_files::{describe_missing_rank, join_row_ranges, read_ranks};
use crate::io::assembly::number_array::{Encoding, NumberArray, NumberKind, take_fields};
use crate::io::assembly::{Assembler, ParsedSystem};
use crate::io::error::{Cause, ReadError};
use crate::io::input::Input;
use crate::io::sink::Sink;
use crate::matrix::BlockMatrix;
use crate::matrix::assemble::check_square;

const VERSION: u64 = 1;

/// Whether the start of a file is that of a matrix or of a vector; `None` for another format.
pub fn detect_matrix(mut prefix: &[u8]) -> Option<bool> {
    let [VERSION, 4 | 8 | 16, first, end, _, length] = take_header(&mut prefix).ok()? else { return None };
    // A matrix has its value size, row count and entry count in these words.
    Some(end.checked_sub(first) != Some(length))
}

fn take_header<const N: usize>(bytes: &mut &[u8]) -> Result<[u64; N], Cause> {
    let fields = take_fields::<N>(bytes)?;
    match fields[0] {
        VERSION => Ok(fields),
        version => Err(Cause::Malformed(format!("expected hypre's binary header version {VERSION}, found {version}"))),
    }
}

fn select_encoding(kind: NumberKind, size: u64) -> Result<Encoding, Cause> {
    let cause =
        || Cause::Malformed(format!("numbers of {size} bytes, as in complex builds of hypre, are not supported"));
    Encoding::new(kind, size as usize, false).ok_or_else(cause)
}

/// One rank's share of a matrix or a vector.
struct RankPart<'a, const N: usize> {
    rows: Range<usize>,
    global_row_count: usize,
    arrays: [NumberArray<'a>; N],
}

fn parse_matrix(mut bytes: &[u8]) -> Result<RankPart<'_, 3>, Cause> {
    let [_, index_size, value_size, row_count, column_count, _, count, first, last, _, _] = take_header(&mut bytes)?;
    let global_row_count = check_square(row_count as usize, column_count as usize)?;
    let indices = select_encoding(NumberKind::Unsigned, index_size)?;
    let arrays = [
        NumberArray::take(&mut bytes, indices, count, "row indices")?,
        NumberArray::take(&mut bytes, indices, count, "column indices")?,
        NumberArray::take(&mut bytes, select_encoding(NumberKind::Float, value_size)?, count, "values")?,
    ];
    check_end(bytes)?;
    Ok(RankPart { rows: first as usize..last.wrapping_add(1) as usize, global_row_count, arrays })
}

fn parse_vector(mut bytes: &[u8]) -> Result<RankPart<'_, 1>, Cause> {
    let [_, value_size, first, end, row_count, length, component_count, _] = take_header(&mut bytes)?;
    if component_count != 1 {
        return Err(Cause::Malformed(format!("the vector has {component_count} components, and only 1 is supported")));
    }
    let arrays = [NumberArray::take(&mut bytes, select_encoding(NumberKind::Float, value_size)?, length, "values")?];
    check_end(bytes)?;
    Ok(RankPart { rows: first as usize..end as usize, global_row_count: row_count as usize, arrays })
}

fn check_end(rest: &[u8]) -> Result<(), Cause> {
    if rest.is_empty() { Ok(()) } else { Err(Cause::Malformed(format!("{} bytes follow the values", rest.len()))) }
}

/// Joins the files of all ranks into one part, whose rows begin at the index base.
fn join_ranks<'a, const N: usize>(
    files: &'a [(PathBuf, impl AsRef<[u8]>)],
    parse: fn(&'a [u8]) -> Result<RankPart<'a, N>, Cause>,
) -> Result<RankPart<'a, N>, ReadError> {
    let parse_file = |(path, bytes): &'a (PathBuf, _)| match parse(AsRef::as_ref(bytes)) {
        Ok(part) => Ok((path.clone(), part)),
        Err(cause) => Err(cause.with_path(path)),
    };
    let mut parts = files.iter().map(parse_file).collect::<Result<Vec<_>, _>>()?;
    let rows = join_row_ranges(&parts, |part| part.rows.clone())?;
    let (first_path, mut whole) = parts.remove(0);
    for (path, part) in parts {
        let is_appended = whole.arrays.iter_mut().zip(&part.arrays).all(|(array, next)| array.append(next));
        if !is_appended || part.global_row_count != whole.global_row_count {
            let cause = "its header disagrees with rank 0's, so the ranks' files come from different runs";
            return Err(Cause::Malformed(cause.into()).with_path(&path));
        }
    }
    if rows.len() != whole.global_row_count {
        let cause = format!(
            "{} of {} rows were found, as if {}",
            rows.len(),
            whole.global_row_count,
            describe_missing_rank(files.len())
        );
        return Err(Cause::Malformed(cause).with_path(&first_path));
    }
    Ok(RankPart { rows, ..whole })
}

pub fn read_system(path: &Path, input: Input, assembler: &mut Assembler) -> Result<ParsedSystem, ReadError> {
    let files = read_ranks(path, input, |input| Ok(input.into_bytes()?))?;
    let RankPart { rows, arrays, .. } = join_ranks(&files, parse_matrix)?;
    let matrix = assembler.assemble_coordinates(rows.len(), arrays, rows.start as u32);
    matrix.and_then(|matrix| ParsedSystem::new(matrix, None, false)).map_err(|cause| cause.with_path(path))
}

pub fn read_vector(path: &Path, input: Input) -> Result<Vec<f64>, ReadError> {
    let files = read_ranks(path, input, |input| Ok(input.into_bytes()?))?;
    let [values] = join_ranks(&files, parse_vector)?.arrays;
    values.decode_all().map_err(|error| Cause::from(error).with_path(path))
}

fn write_header(sink: &mut Sink, fields: &[usize]) -> io::Result<()> {
    sink.write_bytes(VERSION.to_le_bytes())?;
    sink.write_items(fields, |field, bytes| bytes.extend((field as u64).to_le_bytes()))
}

/// Writes one rank's block rows. Every build of hypre reads 32-bit indices.
pub fn write_matrix(sink: &mut Sink, matrix: &BlockMatrix, cells: Range<usize>) -> io::Result<()> {
    let (size, row_count) = (matrix.block_size(), matrix.unknown_count());
    let (first, last) = (cells.start * size, cells.end * size - 1);
    let local_count = matrix.pattern().block_range(cells.clone()).len() * size * size;
    write_header(sink, &[4, 8, row_count, row_count, matrix.entry_count(), local_count, first, last, first, last])?;
    sink.write_scalar_rows(matrix, cells.clone(), |row, _, _, bytes| bytes.extend((row as u32).to_le_bytes()))?;
    sink.write_scalar_rows(matrix, cells.clone(), |_, column, _, bytes| bytes.extend((column as u32).to_le_bytes()))?;
    sink.write_scalar_rows(matrix, cells, |_, _, value, bytes| bytes.extend(value.to_le_bytes()))
}

pub fn write_vector(sink: &mut Sink, values: &[f64], rows: Range<usize>) -> io::Result<()> {
    write_header(sink, &[8, rows.start, rows.end, values.len(), rows.len(), 1, 0])?;
    sink.write_items(&values[rows], |value, bytes| bytes.extend(value.to_le_bytes()))
}
