//! Reads a file into a block matrix.

use std::path::Path;

use super::archive::{Archive, ArchiveMember};
use super::flow_wells::detect_missing_wells;
use super::header::{Header, Preamble, read_preamble};
use super::missing_banner::diagnose_missing_banner;
use super::rank_layout::{RankLayout, RankPart};
use super::read_vector::read_values;
use crate::distributed::RowDistribution;
use crate::io::assembly::symmetry::Symmetry;
use crate::io::assembly::{Assembler, IndexBase, ParsedSystem};
use crate::io::error::{Cause, ParseError, RankCause, ReadError};
use crate::io::input::Input;
use crate::io::names::FileName;
use crate::io::text::body::{ZERO_BASED_WARNING, read_body};
use crate::io::text::line::{LineLayout, WRAPPED_ZERO_INDEX};
use crate::io::text::line_reader::{LineReader, read_file};
use crate::matrix::assemble::{check_block_size, check_square};
use crate::matrix::entries::{BYTES_PER_COLLECTED_ENTRY, Entries, Entry, encode_entries};
use crate::matrix::{BlockMatrix, MAX_BLOCK_SIZE};
use crate::runtime::memory::check_allocation;

/// A matrix as read from a file.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct MatrixFile {
    /// The matrix, with every stored zero of the file.
    pub matrix: BlockMatrix,
    /// The right-hand side in the same archive.
    pub rhs: Option<ArchiveMember>,
    /// Whether it has the [`SYNTHETIC_COMMENT`](crate::io::SYNTHETIC_COMMENT).
    pub is_synthetic: bool,
    /// The base of the indices in the file, which [`read_rhs`](super::read_rhs) needs.
    pub index_base: IndexBase,
    /// Deviations from the standard format. They do not include the path.
    pub warnings: Vec<String>,
}

/// Reads a square real matrix from a MatrixMarket file, plain or compressed, on all of rayon's threads.
/// [`read_system`](crate::io::read_system) reads the other formats too.
///
/// The file may be a tar archive that holds one system, or any rank's file of a parallel Flow run.
/// Without a `block_size`, it is taken from the file's `ISTL_STRUCT` line, else found from the pattern.
pub fn read_matrix(path: &Path, block_size: Option<usize>) -> Result<MatrixFile, ReadError> {
    let mut assembler = Assembler::new(block_size, RowDistribution::WHOLE);
    let (ParsedSystem { matrix, is_synthetic, index_base, .. }, rhs) =
        read_system_rows(path, Input::read_file(path, Ok)?, &mut assembler)?;
    let matrix = BlockMatrix::from_rows(matrix).expect("all rows were read");
    Ok(MatrixFile { matrix, rhs, is_synthetic, index_base, warnings: assembler.warnings })
}

/// `input` is the opened `path`. Also returns the right-hand side of an archive.
pub(in crate::io) fn read_system_rows(
    path: &Path,
    input: Input,
    assembler: &mut Assembler,
) -> Result<(ParsedSystem, Option<ArchiveMember>), ReadError> {
    let Assembler { block_size, distribution, ref mut warnings } = *assembler;
    let (scalar_matrix, archived_rhs) = if FileName::from_path(path).is_archive() {
        let Archive { matrix, rhs } = Archive::open(path)?;
        (matrix.read_with(|reader| read_scalar_matrix(reader, block_size, distribution, warnings))?, rhs)
    } else if let Some(ranks) = RankLayout::from_path(path, warnings)? {
        (merge_rank_matrices(&ranks, block_size, distribution, warnings)?, None)
    } else {
        let result = read_scalar_matrix(LineReader::new(input), block_size, distribution, warnings);
        (result.map_err(|error| error.with_path(path))?, None)
    };
    let ScalarMatrix { entries, block_size, duplicate_count, rhs, is_synthetic, index_base } = scalar_matrix;
    let matrix =
        assembler.assemble_entries(entries, block_size, duplicate_count).map_err(|cause| cause.with_path(path))?;
    assembler.warnings.extend(detect_missing_wells(path, matrix.pattern()));
    Ok((ParsedSystem { matrix, rhs, is_synthetic, index_base }, archived_rhs))
}

/// A matrix before its assembly into blocks.
struct ScalarMatrix {
    entries: Entries,
    /// From the caller or the header.
    block_size: Option<usize>,
    /// The duplicates that were already summed.
    duplicate_count: usize,
    /// The right-hand side in an AMGX file.
    rhs: Option<Vec<f64>>,
    is_synthetic: bool,
    index_base: IndexBase,
}

/// Takes the rows of each rank's owned cells.
fn merge_rank_matrices(
    ranks: &RankLayout,
    block_size: Option<usize>,
    distribution: RowDistribution,
    warnings: &mut Vec<String>,
) -> Result<ScalarMatrix, ReadError> {
    let (mut pieces, mut duplicate_count, mut first_block_size, mut unknown_count) = (Vec::new(), 0, None, 0);
    for RankPart { path, cells } in &ranks.ranks {
        read_file(path, |reader| {
            let local = read_scalar_matrix(reader, None, RowDistribution::WHOLE, warnings)?;
            let row_count = local.entries.unknown_count;
            let size = (1..=MAX_BLOCK_SIZE)
                .find(|&size| {
                    size * cells.len() == row_count && local.block_size.is_none_or(|declared| declared == size)
                })
                .ok_or(RankCause::RowCount { row_count, cell_count: cells.len() })?;
            let expected = *first_block_size.get_or_insert(size);
            if size != expected {
                return Err(RankCause::BlockSize { found: size, expected }.into());
            }
            unknown_count = check_square(ranks.cell_count * size, ranks.cell_count * size)?;
            let to_global_index =
                |index: u32| (cells[index as usize / size].global_index * size + index as usize % size) as u32;
            let map_position =
                |row, column| cells[row as usize / size].is_owned.then(|| [row, column].map(to_global_index));
            pieces.extend(local.entries.remap_positions(
                unknown_count,
                distribution.get_scalar_rows(unknown_count),
                map_position,
            )?);
            duplicate_count += local.duplicate_count;
            Ok(())
        })?;
    }
    Ok(ScalarMatrix {
        entries: Entries::new(unknown_count, pieces),
        block_size: block_size.or(first_block_size),
        duplicate_count,
        rhs: None,
        is_synthetic: false,
        index_base: IndexBase::One,
    })
}

fn read_scalar_matrix(
    mut reader: LineReader,
    block_size: Option<usize>,
    distribution: RowDistribution,
    warnings: &mut Vec<String>,
) -> Result<ScalarMatrix, ParseError> {
    let header = match read_preamble(&mut reader)? {
        Preamble::Header(header) if header.is_vector => return Err(Cause::NotMatrix.into()),
        Preamble::Header(header) => header,
        Preamble::Value(_) => return Err(Cause::NoHeader.with_line(reader.line_number)),
        Preamble::Unknown(line) => return Err(diagnose_missing_banner(&line, reader)),
    };
    let unknown_count = check_square(header.row_count, header.column_count)
        .map_err(|error| Cause::from(error).with_line(header.size_line))?;
    let block_size = match block_size {
        Some(size) => Some(size),
        None => header.amgx.get_block_size()?.or_else(|| get_declared_block_size(&header, warnings)),
    };
    check_block_size(unknown_count, block_size.unwrap_or(1))?;

    let (reader, trailer) = header.amgx.split_trailer(reader, header.entry_count)?;
    let (mut entries, index_base) = match header.layout {
        LineLayout::Value => (read_array_entries(reader, &header, warnings)?, IndexBase::One),
        _ if header.symmetry == Symmetry::General => read_coordinate_entries(reader, &header, distribution, warnings)?,
        // Any row may contribute transposed entries.
        _ => read_coordinate_entries(reader, &header, RowDistribution::WHOLE, warnings)?,
    };
    let rhs = header.amgx.read_trailer(trailer, &mut entries, warnings)?;
    let (entries, duplicate_count) = header.symmetry.add_transposed_entries(entries, warnings)?;
    Ok(ScalarMatrix { entries, block_size, duplicate_count, rhs, is_synthetic: header.is_synthetic, index_base })
}

fn get_declared_block_size(header: &Header, warnings: &mut Vec<String>) -> Option<usize> {
    let [rows, columns] = header.block_shape?;
    let is_usable = rows == columns && check_block_size(header.row_count, rows).is_ok();
    if !is_usable {
        warnings.push(format!("the ISTL_STRUCT line's {rows} x {columns} blocks cannot be used, and were ignored"));
    }
    is_usable.then_some(rows)
}

fn read_coordinate_entries(
    reader: LineReader,
    header: &Header,
    distribution: RowDistribution,
    warnings: &mut Vec<String>,
) -> Result<(Entries, IndexBase), ParseError> {
    let rows = distribution.get_scalar_rows(header.row_count);
    // If the file is zero-based, every row is one too low, and row 0 has wrapped around.
    let stored_rows = rows.start.saturating_sub(1)..rows.end;
    let body = read_body(reader, header.to_line_format(), header.entry_count, warnings, |entries| {
        if distribution != RowDistribution::WHOLE {
            entries
                .iter_mut()
                .filter(|entry| entry.row != WRAPPED_ZERO_INDEX)
                .for_each(|entry| *entry = entry.zero_outside_rows(&stored_rows));
        }
        encode_entries(header.row_count, entries)
    })?;
    let zero_index_error = body.get_zero_index_error();
    let entries = Entries::new(header.row_count, body.chunk_results.into_iter().flatten());
    match zero_index_error {
        _ if header.amgx.is_zero_based && entries.has_last_index() => {
            let cause = format!("the file declares base0, but has the index {}", header.row_count);
            Err(Cause::Malformed(cause).into())
        }
        None if !header.amgx.is_zero_based => Ok((entries, IndexBase::One)),
        Some(error) if entries.has_last_index() => Err(error),
        _ => {
            warnings.extend((!header.amgx.is_zero_based).then(|| ZERO_BASED_WARNING.to_owned()));
            let shift_position = |row: u32, column: u32| Some([row.wrapping_add(1), column.wrapping_add(1)]);
            let pieces = entries.remap_positions(
                header.row_count,
                distribution.get_scalar_rows(header.row_count),
                shift_position,
            )?;
            Ok((Entries::new(header.row_count, pieces), IndexBase::Zero))
        }
    }
}

/// The pattern of a dense file is its nonzeros.
fn read_array_entries(reader: LineReader, header: &Header, warnings: &mut Vec<String>) -> Result<Entries, ParseError> {
    let values = read_values(reader, header.entry_count, warnings)?;
    check_allocation(values.iter().filter(|&&value| value != 0.0).count() * BYTES_PER_COLLECTED_ENTRY)?;
    Ok(Entries::from_lines(header.row_count, header.column_count, |column, entries| {
        let rows = header.symmetry.get_first_dense_row(column)..header.row_count;
        let stored = rows.zip(&values[header.symmetry.count_dense_entries(header.row_count, column)..]);
        let entry = |(row, &value): (usize, &f64)| Entry { row: row as u32, column: column as u32, value };
        entries.extend(stored.map(entry).filter(|entry| entry.value != 0.0));
    }))
}
