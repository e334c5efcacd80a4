//! Tells matrices from other files, finds all files of a system, and pairs each matrix with its right-hand side.

use std::fs;
use std::path::{Path, PathBuf};

use itertools::iproduct;

use super::detect::{Content, detect_content, peek_content};
use super::format::Format;
use super::hypre::rank_files::{RankFile as HypreFile, RankSuffix};
use super::input::Input;
use super::market::rank_files::{self as flow_files, RankFile as FlowFile, find_data_sibling};
use super::names::{FileName, MARKET_EXTENSIONS, TEXT_EXTENSIONS, is_standard_input};
use super::{harwell_boeing, market, numpy, petsc};

/// Stems of right-hand sides that do not name their matrix.
const GENERIC_RHS_STEMS: [&str; 2] = ["b", "rhs"];

/// Whether a directory search takes this file as a system: an archive, or a file that begins with a matrix.
///
/// The name decides only if the contents are unreadable or ambiguous, so that a damaged matrix is reported.
pub fn is_matrix_file(path: &Path) -> bool {
    let name = FileName::from_path(path);
    match peek_content(path) {
        _ if name.stem.starts_with('.') => false,
        // An ascending vector of integers begins like these.
        Some(Content { format: Format::Fasp | Format::Opencaeporo, .. }) => !name.has_rhs_stem(),
        Some(content) => content.is_matrix,
        None if name.has_format(&[".petsc", ".npz", ".dbseq"]) => !name.has_vector_stem(),
        None => market::is_matrix_or_archive(path),
    }
}

fn parse_hypre_file(path: &Path) -> Option<HypreFile> {
    let has_rank_format = || peek_content(path).is_some_and(|content| content.format.has_rank_files());
    HypreFile::from_path(path).filter(|file| match file.suffix {
        RankSuffix::Unpadded => file.is_printed_vector(),
        _ => has_rank_format(),
    })
}

/// `path` without the rank that hypre appends.
pub(super) fn get_logical_path(path: &Path) -> PathBuf {
    parse_hypre_file(path).map_or_else(|| path.into(), |file| file.base_path)
}

/// The file that represents a whole system: rank 0's for any rank of a parallel run, else `path` itself.
///
/// For a hypre matrix, `path` may also be the name that was passed to hypre, to which it appends the ranks.
pub fn find_primary_file(path: &Path) -> PathBuf {
    let hypre_file =
        if path.exists() { parse_hypre_file(path).and_then(|file| file.find_file(0)) } else { find_hypre_file(path) };
    hypre_file.unwrap_or_else(|| flow_files::find_primary_file(path))
}

/// Rank 0's file of the hypre object that was written to `base_path`.
fn find_hypre_file(base_path: &Path) -> Option<PathBuf> {
    let create_file = |suffix| HypreFile { base_path: base_path.into(), suffix, rank: 0 };
    let suffixes = [RankSuffix::Binary, RankSuffix::Text, RankSuffix::Unpadded];
    suffixes.map(create_file).iter().filter_map(|file| file.find_file(0)).find(|path| parse_hypre_file(path).is_some())
}

/// `path`, followed by the other files that are read with it.
pub fn list_system_files(path: &Path) -> Vec<PathBuf> {
    let mut paths = flow_files::list_system_files(path);
    paths.extend(parse_hypre_file(path).iter().flat_map(HypreFile::list_files).filter(|other| other != path));
    paths.extend(Some(petsc::get_info_path(path)).filter(|info_path| info_path.is_file()));
    paths
}

/// The right-hand side that belongs to a matrix by the naming conventions in `docs/files.md`, unless the matrix's
/// file holds one itself.
///
/// The result may be unreadable, such as a dangling link: reading it then reports the cause.
pub fn find_rhs_file(matrix_path: &Path) -> Option<PathBuf> {
    // Of the two checks, the cheaper comes first: the search may list the directory, and the other decompress the file.
    let is_compressed = !FileName::from_path(matrix_path).compression.is_empty();
    if is_standard_input(matrix_path) || (!is_compressed && is_self_contained(matrix_path)) {
        return None;
    }
    let link_target = || matrix_path.is_symlink().then(|| fs::canonicalize(matrix_path).ok())?;
    find_named_rhs(matrix_path)
        .or_else(|| find_named_rhs(&link_target()?))
        .filter(|_| !is_compressed || !is_self_contained(matrix_path))
        .or_else(|| find_generic_rhs(matrix_path).filter(|_| is_only_matrix(matrix_path)))
}

fn is_self_contained(matrix_path: &Path) -> bool {
    let Some(input) = Input::peek_file(matrix_path) else { return false };
    match detect_content(&input).map(|content| content.format) {
        None => market::declares_rhs(matrix_path),
        Some(Format::Sequence) => true,
        Some(Format::HarwellBoeing) => harwell_boeing::has_rhs(&input.prefix),
        Some(Format::Petsc) => input.into_bytes().is_ok_and(|bytes| petsc::is_self_contained(&bytes)),
        Some(Format::Npz) => input.into_bytes().is_ok_and(|bytes| numpy::has_rhs(&bytes)),
        Some(_) => false,
    }
}

fn find_named_rhs(matrix_path: &Path) -> Option<PathBuf> {
    let logical_path = get_logical_path(matrix_path);
    // Exact names first: listing the directory for each of its systems would take quadratic time.
    let stems = FileName::from_path(&logical_path).list_rhs_stems();
    let find_array =
        |stem: &String| Some(matrix_path.with_file_name(format!("{stem}.npy"))).filter(|path| path.is_file());
    let mut exact_matches =
        stems.iter().filter_map(|stem| find_data_sibling(&logical_path, stem).or_else(|| find_array(stem)));
    find_hypre_rhs(matrix_path, &stems)
        .or_else(|| exact_matches.find(|path| is_rhs_candidate(path, matrix_path)))
        .or_else(|| scan_for_rhs(matrix_path, &FileName::from_path_escaped(&logical_path).list_rhs_stems()))
        // Reading a later rank's file reports that rank 0's is missing.
        .or_else(|| FlowFile::from_path(matrix_path)?.find_any_rhs())
}

/// For a hypre matrix, rank 0's file of a vector with one of `stems`, preferably in the matrix's format.
fn find_hypre_rhs(matrix_path: &Path, stems: &[impl AsRef<str>]) -> Option<PathBuf> {
    let matrix_file = parse_hypre_file(matrix_path)?;
    let extension = FileName::from_path(&matrix_file.base_path).format;
    let suffixes = [matrix_file.suffix, RankSuffix::Binary, RankSuffix::Text, RankSuffix::Unpadded];
    iproduct!(stems, suffixes).find_map(|(stem, suffix)| {
        let base_path = matrix_path.with_file_name(format!("{}{extension}", stem.as_ref()));
        let file = HypreFile { base_path, suffix, rank: 0 };
        // Reading rank 1's file reports that rank 0's is missing.
        file.find_file(0).or_else(|| file.find_file(1)).filter(|path| is_rhs_candidate(path, matrix_path))
    })
}

/// A file named `b` or `rhs` in the matrix's directory, unless the headers declare different row counts.
pub fn find_generic_rhs(matrix_path: &Path) -> Option<PathBuf> {
    let row_count = market::peek_shape(matrix_path).map(|[row_count, _]| row_count);
    if row_count.is_none() {
        peek_content(matrix_path)?;
    }
    find_hypre_rhs(matrix_path, &GENERIC_RHS_STEMS)
        .or_else(|| scan_for_rhs(matrix_path, &GENERIC_RHS_STEMS))
        .filter(|path| row_count.zip(market::peek_shape(path)).is_none_or(|(count, shape)| shape.contains(&count)))
        .filter(|_| !is_self_contained(matrix_path))
}

fn scan_for_rhs(matrix_path: &Path, stems: &[impl AsRef<str>]) -> Option<PathBuf> {
    let candidates = list_siblings(matrix_path).filter_map(|path| {
        let name = FileName::from_path_escaped(&path);
        let preference = stems.iter().position(|stem| name.is_rhs_named(stem.as_ref()))?;
        let is_text = name.has_format(&MARKET_EXTENSIONS) || name.has_format(&TEXT_EXTENSIONS);
        let is_supported = (is_text && !name.has_unsupported_compression()) || peek_content(&path).is_some();
        is_rhs_candidate(&path, matrix_path).then_some((!is_supported, preference, path))
    });
    candidates.min().map(|(.., path)| path)
}

fn is_rhs_candidate(path: &Path, matrix_path: &Path) -> bool {
    // Opening a FIFO blocks until it has a writer, which only a matrix that is itself a FIFO implies.
    let is_stray_stream = path.exists() && !path.is_file() && matrix_path.is_file();
    let is_matrix = || match peek_content(path) {
        Some(_) => is_matrix_file(path),
        None => market::peek_shape(path).is_some_and(|[rows, columns]| rows == columns && rows > 1),
    };
    !path.is_dir() && !is_stray_stream && !is_matrix()
}

fn is_only_matrix(matrix_path: &Path) -> bool {
    let is_other_system =
        |path: &Path| parse_hypre_file(path).is_none_or(|file| file.base_path != get_logical_path(matrix_path));
    !list_siblings(matrix_path).any(|path| is_matrix_file(&path) && is_other_system(&path))
}

/// The other entries of the directory that holds `path`.
fn list_siblings(path: &Path) -> impl Iterator<Item = PathBuf> {
    let entries = fs::read_dir(path.with_file_name(".")).into_iter().flatten().flatten();
    entries.map(|entry| path.with_file_name(entry.file_name())).filter(move |sibling| sibling != path)
}
