//! Reads a matrix or a right-hand side with the reader that its contents call for.

use std::path::Path;

use super::assembly::{Assembler, IndexBase, ParsedSystem, check_vector};
use super::detect::{Content, detect_content};
use super::discovery::{find_generic_rhs, find_rhs_file};
use super::error::{Cause, ParseError, ReadError};
use super::format::Format;
use super::hypre::rank_files::{RankFile, read_ranks};
use super::input::Input;
use super::listing::{SystemPosition, list_offsets, list_systems};
use super::market::{self, ArchiveMember, VectorFile};
use super::names::append_to_name;
use super::{fasp, harwell_boeing, hypre, numpy, petsc, sequence};
use crate::distributed::RowDistribution;
use crate::matrix::{BlockMatrix, BlockRows};

/// A linear system as read from its files.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SystemFile {
    /// The matrix, with every stored zero of the file.
    pub matrix: BlockMatrix,
    /// The right-hand side in the same file or beside it, if there is one.
    pub rhs: Option<Vec<f64>>,
    /// Whether the file has the [`SYNTHETIC_COMMENT`](super::SYNTHETIC_COMMENT).
    pub is_synthetic: bool,
    /// Deviations from the format. They do not include the path.
    pub warnings: Vec<String>,
}

/// Reads a square real matrix in any [`Format`], and its right-hand side, on all of rayon's threads.
///
/// The contents identify the format. `path` may be any rank's file of a parallel run, or `FILE:N` for system `N`,
/// from 1, of a file that holds several. Without a `block_size`, it is the file's, or else found from the pattern.
pub fn read_system(path: &Path, block_size: Option<usize>) -> Result<SystemFile, ReadError> {
    let systems = list_systems(path)?;
    let [stored] = &systems[..] else { return Err(Cause::SeveralSystems(systems.len()).with_path(path)) };
    let LocalSystem { matrix, bundled_rhs, rhs_reader, is_synthetic, mut warnings } =
        read_local_system(&stored.path, stored.position, block_size, RowDistribution::WHOLE)?;
    let rhs = match (find_rhs_file(&stored.path), bundled_rhs) {
        (Some(path), _) => Some(rhs_reader.read_file(&path)?),
        (None, Some(bundled)) => Some(rhs_reader.read_bundled(bundled)?),
        (None, None) => None,
    };
    if let Some(path) = rhs.is_none().then(|| find_generic_rhs(&stored.path)).flatten() {
        warnings.push(format!("{} was not read, since it may belong to another matrix", path.display()));
    }
    let (rhs, rhs_warnings) = rhs.map(|file| (file.values, file.warnings)).unzip();
    warnings.extend(rhs_warnings.into_iter().flatten());
    Ok(SystemFile { matrix: BlockMatrix::from_rows(matrix).expect("all rows were read"), rhs, is_synthetic, warnings })
}

/// The whole pattern of a matrix, and the values of one rank's rows.
pub(crate) struct LocalSystem {
    pub matrix: BlockRows,
    pub bundled_rhs: Option<BundledRhs>,
    pub rhs_reader: RhsReader,
    pub is_synthetic: bool,
    pub warnings: Vec<String>,
}

/// A right-hand side that has no file of its own.
pub(crate) enum BundledRhs {
    Archived(ArchiveMember),
    Values(Vec<f64>),
}

pub(crate) fn read_local_system(
    path: &Path,
    position: Option<SystemPosition>,
    block_size: Option<usize>,
    distribution: RowDistribution,
) -> Result<LocalSystem, ReadError> {
    let (input, mut assembler) = (Input::read_file(path, Ok)?, Assembler::new(block_size, distribution));
    let content = detect_content(&input);
    let (system, archived_rhs) = match content {
        None => market::read_system_rows(path, input, &mut assembler)?,
        Some(Content { format, is_matrix: false }) if format.has_rank_files() => {
            return Err(Cause::NotMatrix.with_path(path));
        }
        Some(Content { format: Format::Hypre, .. }) => (hypre::text::read_system(path, input, &mut assembler)?, None),
        Some(Content { format: Format::HypreBinary, .. }) => {
            (hypre::binary::read_system(path, input, &mut assembler)?, None)
        }
        Some(Content { format, .. }) => {
            let suffix = position.map(|position| format!(":{}", position.number)).unwrap_or_default();
            let result = read_single_file(path, input, format, position, &mut assembler);
            (result.map_err(|error| error.with_path(&append_to_name(path, &suffix)))?, None)
        }
    };
    let ParsedSystem { matrix, rhs, is_synthetic, index_base } = system;
    let expects_count = content.is_some_and(|content| matches!(content.format, Format::Fasp | Format::Opencaeporo));
    let rhs_reader = RhsReader { row_count: matrix.unknown_count(), index_base, expects_count };
    let bundled_rhs = rhs.map(BundledRhs::Values).or(archived_rhs.map(BundledRhs::Archived));
    Ok(LocalSystem { matrix, bundled_rhs, rhs_reader, is_synthetic, warnings: assembler.warnings })
}

fn read_single_file(
    path: &Path,
    input: Input,
    format: Format,
    position: Option<SystemPosition>,
    assembler: &mut Assembler,
) -> Result<ParsedSystem, ParseError> {
    let (fasp_header, is_seekable) = (fasp::Header::detect(input.get_complete_lines()), input.seekable.is_some());
    let bytes = input.into_bytes()?;
    let find_offset = || match position.map_or_else(|| Err(list_offsets(&bytes, format).len()), Ok) {
        Ok(position) => Ok(position.offset),
        Err(0 | 1) => Ok(0),
        Err(count) if is_seekable => Err(Cause::SeveralSystems(count)),
        Err(count) => Err(Cause::SystemsInStream(count)),
    };
    Ok(match (format, fasp_header) {
        (Format::Petsc, _) => petsc::read_system(path, &bytes, find_offset()?, assembler)?,
        (Format::Sequence, _) => sequence::read_system(&bytes, find_offset()?, assembler)?,
        (Format::Npz, _) => numpy::read_system(&bytes, assembler)?,
        (Format::Fasp | Format::Opencaeporo, Some(header)) => fasp::read_system(&bytes, &header, assembler)?,
        _ => harwell_boeing::read_system(&bytes, assembler)?,
    })
}

/// Reads right-hand sides for one matrix.
pub(crate) struct RhsReader {
    row_count: usize,
    index_base: IndexBase,
    /// Whether the matrix's writer puts a count before a vector's values, which otherwise could be the first value.
    expects_count: bool,
}

impl RhsReader {
    pub fn new(row_count: usize) -> Self {
        Self { row_count, index_base: IndexBase::One, expects_count: false }
    }

    pub fn read_bundled(&self, rhs: BundledRhs) -> Result<VectorFile, ReadError> {
        match rhs {
            BundledRhs::Archived(member) => member.read_rhs(self.row_count, self.index_base),
            BundledRhs::Values(values) => Ok(VectorFile { values, warnings: Vec::new() }),
        }
    }

    /// Reads a vector in any format, or the right-hand side of a file that holds a system.
    pub fn read_file(&self, path: &Path) -> Result<VectorFile, ReadError> {
        let (input, mut warnings) = (Input::read_file(path, Ok)?, Vec::new());
        let with_path = |error: ParseError| error.with_path(path);
        let read_bytes = |input: Input| input.into_bytes().map_err(|error| with_path(error.into()));
        let count = fasp::peek_vector_count(input.get_complete_lines());
        let content = detect_content(&input).map(|content| (content.format, content.is_matrix));
        let values = match content {
            _ if RankFile::from_path(path).is_some_and(|file| file.is_printed_vector()) => {
                let parts = read_ranks(path, input, |input| fasp::read_vector(&input.into_bytes()?, &mut warnings))?;
                Ok(parts.into_iter().flat_map(|(_, values)| values).collect())
            }
            Some((Format::Petsc, _)) => petsc::read_vector(&read_bytes(input)?),
            Some((Format::Npz, _)) => numpy::read_vector(&read_bytes(input)?, &mut warnings),
            Some((Format::Hypre, false)) => Ok(hypre::text::read_vector(path, input, &mut warnings)?),
            Some((Format::HypreBinary, false)) => Ok(hypre::binary::read_vector(path, input)?),
            Some((Format::Hypre | Format::HypreBinary, true)) => Err(Cause::NoRhs),
            Some((format @ (Format::HarwellBoeing | Format::Sequence), _)) => {
                let mut assembler = Assembler::new(None, RowDistribution::WHOLE);
                read_single_file(path, input, format, None, &mut assembler).map_err(with_path)?.rhs.ok_or(Cause::NoRhs)
            }
            _ if self.expects_count && count.is_some() => {
                Ok(fasp::read_vector(&read_bytes(input)?, &mut warnings).map_err(with_path)?)
            }
            // The first number is a count only if enough values follow it.
            _ if count == Some(self.row_count) => {
                let bytes = read_bytes(input)?;
                match fasp::read_vector(&bytes, &mut warnings) {
                    Ok(values) => Ok(values),
                    Err(_) => {
                        let input = Input::from_bytes(bytes).map_err(|error| with_path(error.into()))?;
                        return market::read_rhs_from(path, input, self.row_count, self.index_base);
                    }
                }
            }
            _ => return market::read_rhs_from(path, input, self.row_count, self.index_base),
        };
        let values = values.and_then(|values| check_vector(values, self.row_count));
        Ok(VectorFile { values: values.map_err(|cause| cause.with_path(path))?, warnings })
    }
}
