//! Writes a system in any format, and never replaces a file.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};

use super::assembly::check_vector;
use super::format::{Format, SYNTHETIC_COMMENT};
use super::hypre::rank_files::{RankFile, RankSuffix};
use super::names::{COMPRESSION_EXTENSIONS, FileName, append_to_name, strip_compression};
use super::sink::{Sink, stage_file};
use super::{fasp, harwell_boeing, hypre, market, numpy, petsc};
use crate::matrix::BlockMatrix;
use crate::recording::{SequenceWriter, SystemLabel};
use crate::runtime::atomic_file::{StagedFile, is_replaced_by_write};

/// A system to write.
#[derive(Clone, Copy)]
pub struct OutputSystem<'a> {
    /// The matrix.
    pub matrix: &'a BlockMatrix,
    /// One finite value for each row.
    pub rhs: Option<&'a [f64]>,
    /// Whether to label the data as synthetic, where the format [has comments](Format::has_comments).
    pub is_synthetic: bool,
    /// The name that a sequence stores.
    pub name: &'a str,
    /// The warnings that a sequence stores, and repeats when it is read.
    pub warnings: &'a [String],
}

/// Writes a system with exact values, and returns the paths of its files, the matrix's first.
///
/// A right-hand side that the format cannot hold goes to `NAME_b` beside `path`. hypre's formats split the rows among
/// `rank_count` ranks, and append each rank to the name. A `path` that ends in `.gz` or `.zst` is compressed.
/// An existing file with other contents is an error, and then nothing is written.
pub fn write_system(path: &Path, system: OutputSystem, format: Format, rank_count: usize) -> io::Result<Vec<PathBuf>> {
    let OutputSystem { matrix, rhs, is_synthetic, .. } = system;
    check_output(path, format)?;
    check_rhs(&system)?;
    let comment = if is_synthetic { SYNTHETIC_COMMENT } else { "converted by darcybench" };
    let mut files = OutputFiles::default();
    match format {
        Format::MatrixMarket => files.stage(path, |sink| market::write_coordinate(sink, matrix, comment)),
        Format::Amgx => files.stage(path, |sink| market::write_amgx(sink, matrix, rhs, comment)),
        Format::Petsc => files.stage(path, |sink| petsc::write_system(sink, matrix, rhs)).and_then(|()| {
            let info = petsc::format_info(matrix.block_size(), is_synthetic);
            files.stage(&petsc::get_info_path(path), |sink| sink.write_bytes(info))
        }),
        Format::Hypre | Format::HypreBinary => stage_rank_files(&mut files, path, system, format, rank_count),
        Format::Fasp | Format::Opencaeporo => {
            files.stage(path, |sink| fasp::write_matrix(sink, matrix, format, is_synthetic))
        }
        Format::Npz => files.stage(path, |sink| numpy::write_system(sink.stream, matrix, rhs, is_synthetic)),
        Format::HarwellBoeing => files.stage(path, |sink| harwell_boeing::write_matrix(sink, matrix, is_synthetic)),
        Format::Sequence => return write_sequence(path, |append| append(system)).map(|()| vec![path.into()]),
    }?;
    if let Some(rhs) = rhs {
        match format {
            Format::MatrixMarket | Format::HarwellBoeing => {
                let extension = (format == Format::HarwellBoeing).then_some(".mtx");
                files.stage(&get_rhs_path(path, extension), |sink| market::write_column(sink, rhs, comment))?;
            }
            Format::Fasp | Format::Opencaeporo => {
                let count = if format == Format::Fasp { rhs.len() } else { matrix.block_row_count() };
                files.stage(&get_rhs_path(path, None), |sink| sink.write_counted_values(count, rhs))?;
            }
            _ => {}
        }
    }
    files.commit()
}

/// Writes a sequence file of the systems that `write` passes to its argument, in the manner of [`write_system`].
pub fn write_sequence(
    path: &Path,
    write: impl FnOnce(&mut dyn FnMut(OutputSystem) -> io::Result<()>) -> io::Result<()>,
) -> io::Result<()> {
    check_output(path, Format::Sequence)?;
    let (mut files, mut writer) = (OutputFiles::default(), SequenceWriter::default());
    files.stage(path, |sink| {
        write(&mut |system| {
            check_rhs(&system)?;
            let OutputSystem { matrix, rhs, is_synthetic, name, warnings } = system;
            writer.append_system(sink.stream, matrix, rhs, SystemLabel { name, warnings, is_synthetic })
        })
    })?;
    files.commit().map(drop)
}

fn reject_output(cause: impl ToString) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidInput, cause.to_string())
}

fn check_output(path: &Path, format: Format) -> io::Result<()> {
    if path.exists() && !is_replaced_by_write(path) {
        return Err(reject_output("a system needs regular files, since it may have several"));
    }
    let compression = FileName::from_path(path).compression.to_ascii_lowercase();
    let is_compressible = !matches!(format, Format::Npz | Format::Sequence);
    if compression.is_empty() || (is_compressible && COMPRESSION_EXTENSIONS.contains(&compression.as_str())) {
        return Ok(());
    }
    Err(reject_output(format!("the {format} format is not written with {compression} compression")))
}

fn check_rhs(system: &OutputSystem) -> io::Result<()> {
    let checked = system.rhs.map(|rhs| check_vector(rhs.into(), system.matrix.unknown_count()));
    checked.transpose().map(drop).map_err(reject_output)
}

/// `NAME_b` with the extensions of `path`, of which `extension` replaces the first.
fn get_rhs_path(path: &Path, extension: Option<&str>) -> PathBuf {
    let FileName { stem, format, compression } = FileName::from_path(path);
    path.with_file_name(format!("{stem}_b{}{compression}", extension.unwrap_or(&format)))
}

fn stage_rank_files(
    files: &mut OutputFiles,
    path: &Path,
    OutputSystem { matrix, rhs, .. }: OutputSystem,
    format: Format,
    rank_count: usize,
) -> io::Result<()> {
    let (cell_count, size, compression) =
        (matrix.block_row_count(), matrix.block_size(), FileName::from_path(path).compression);
    if !(1..=cell_count).contains(&rank_count) {
        return Err(reject_output(format!(
            "the rank count must be from 1 to the {cell_count} cells, got {rank_count}"
        )));
    }
    let (suffix, write_matrix, write_vector): (_, WriteRankMatrix, WriteRankVector) = match format {
        Format::Hypre => (RankSuffix::Text, hypre::text::write_matrix, hypre::text::write_vector),
        _ => (RankSuffix::Binary, hypre::binary::write_matrix, hypre::binary::write_vector),
    };
    let base_path = RankFile::from_path(path)
        .filter(|file| file.suffix == suffix && file.rank == 0)
        .map_or_else(|| strip_compression(path), |file| file.base_path);
    let [matrix_file, rhs_file] =
        [base_path.clone(), get_rhs_path(&base_path, None)].map(|base_path| RankFile { base_path, suffix, rank: 0 });
    for rank in 0..rank_count {
        let cells = cell_count * rank / rank_count..cell_count * (rank + 1) / rank_count;
        let get_path = |file: &RankFile| append_to_name(&file.format_path(rank), &compression);
        files.stage(&get_path(&matrix_file), |sink| write_matrix(sink, matrix, cells.clone()))?;
        if let Some(rhs) = rhs {
            files.stage(&get_path(&rhs_file), |sink| write_vector(sink, rhs, cells.start * size..cells.end * size))?;
        }
    }
    Ok(())
}

type WriteRankMatrix = fn(&mut Sink, &BlockMatrix, Range<usize>) -> io::Result<()>;
type WriteRankVector = fn(&mut Sink, &[f64], Range<usize>) -> io::Result<()>;

/// The files of one system, which appear only when all are complete.
#[derive(Default)]
struct OutputFiles {
    paths: Vec<PathBuf>,
    staged: Vec<StagedFile>,
}

impl OutputFiles {
    /// Keeps a file that already has these contents, so that an interrupted conversion can be repeated.
    fn stage(&mut self, path: &Path, write: impl FnOnce(&mut Sink) -> io::Result<()>) -> io::Result<()> {
        self.paths.push(path.into());
        if !is_replaced_by_write(path) || path.metadata()?.len() == 0 {
            return stage_file(path, write).map(|file| self.staged.push(file));
        }
        let mut comparer = FileComparer { path, file: BufReader::new(File::open(path)?) };
        write(&mut Sink::for_path(&mut comparer, path))?;
        if comparer.file.fill_buf()?.is_empty() { Ok(()) } else { Err(comparer.describe_conflict()) }
    }

    /// The matrix comes last, so that it is never found without its other files.
    fn commit(self) -> io::Result<Vec<PathBuf>> {
        self.staged.into_iter().rev().try_for_each(StagedFile::commit).map(|()| self.paths)
    }
}

/// Fails at the first written byte that differs from the file's.
struct FileComparer<'a> {
    path: &'a Path,
    file: BufReader<File>,
}

impl FileComparer<'_> {
    fn describe_conflict(&self) -> io::Error {
        let name = self.path.file_name().unwrap_or_default().display();
        io::Error::new(
            io::ErrorKind::AlreadyExists,
            format!("{name} exists with other contents; choose another name, or delete it"),
        )
    }
}

impl Write for FileComparer<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let stored = self.file.fill_buf()?;
        let length = stored.len().min(bytes.len());
        if stored[..length] != bytes[..length] || (length == 0 && !bytes.is_empty()) {
            return Err(self.describe_conflict());
        }
        self.file.consume(length);
        Ok(length)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
