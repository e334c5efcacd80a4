//! The files of one hypre object: `NAME.00000`, `NAME.00000.bin`, or `NAME.0` from `hypre_ParVectorPrint`.

use std::ops::Range;
use std::path::{Path, PathBuf};

use crate::io::error::{Cause, ParseError, ReadError};
use crate::io::input::Input;
use crate::io::names::{COMPRESSION_EXTENSIONS, append_to_name, strip_compression};

const PADDED_WIDTH: usize = 5;

/// How a rank's number is appended to the object's name.
#[derive(Clone, Copy, PartialEq)]
pub enum RankSuffix {
    Text,
    Binary,
    Unpadded,
}

#[derive(Clone)]
pub struct RankFile {
    /// The path that was passed to hypre.
    pub base_path: PathBuf,
    pub suffix: RankSuffix,
    pub rank: usize,
}

impl RankFile {
    pub fn from_path(path: &Path) -> Option<Self> {
        let mut base_path = strip_compression(path);
        let is_binary = base_path.extension()? == "bin" && base_path.set_extension("");
        let digits = base_path.extension()?.to_str()?;
        let rank: usize = digits.parse().ok()?;
        let suffix = match (digits == format!("{rank:0PADDED_WIDTH$}"), is_binary) {
            (true, true) => RankSuffix::Binary,
            (true, false) => RankSuffix::Text,
            (false, false) if digits == rank.to_string() => RankSuffix::Unpadded,
            _ => return None,
        };
        base_path.set_extension("");
        Some(Self { base_path, suffix, rank })
    }

    pub fn format_path(&self, rank: usize) -> PathBuf {
        let suffix = match self.suffix {
            RankSuffix::Text => format!(".{rank:0PADDED_WIDTH$}"),
            RankSuffix::Binary => format!(".{rank:0PADDED_WIDTH$}.bin"),
            RankSuffix::Unpadded => format!(".{rank}"),
        };
        append_to_name(&self.base_path, &suffix)
    }

    /// The file of `rank`, plain or compressed.
    pub fn find_file(&self, rank: usize) -> Option<PathBuf> {
        let path = self.format_path(rank);
        let compressions = [""].into_iter().chain(COMPRESSION_EXTENSIONS);
        compressions.map(|compression| append_to_name(&path, compression)).find(|path| path.is_file())
    }

    /// Whether `hypre_ParVectorPrint` wrote this file, which it accompanies with `NAME.INFO.RANK`.
    pub fn is_printed_vector(&self) -> bool {
        self.suffix == RankSuffix::Unpadded && append_to_name(&self.base_path, ".INFO.0").is_file()
    }

    /// The files from rank 0 up to the first missing one.
    pub fn list_files(&self) -> Vec<PathBuf> {
        (0..).map_while(|rank| self.find_file(rank)).collect()
    }
}

/// Passes the file of each rank to `read`, in rank order. `input` is the opened `path`, which is any rank's file, or a
/// whole object under another name.
pub fn read_ranks<T>(
    path: &Path,
    input: Input,
    mut read: impl FnMut(Input) -> Result<T, ParseError>,
) -> Result<Vec<(PathBuf, T)>, ReadError> {
    let is_rank_file = |file: &RankFile| file.suffix != RankSuffix::Unpadded || file.is_printed_vector();
    let Some(file) = RankFile::from_path(path).filter(|file| path.is_file() && is_rank_file(file)) else {
        return Ok(vec![(path.into(), read(input).map_err(|error| error.with_path(path))?)]);
    };
    let paths = file.list_files();
    if paths.len() <= file.rank {
        return Err(describe_missing_rank(paths.len()).with_path(path));
    }
    paths.into_iter().map(|path| Input::read_file(&path, &mut read).map(|part| (path, part))).collect()
}

pub fn describe_missing_rank(rank: usize) -> Cause {
    Cause::Malformed(format!(
        "the file of hypre's rank {rank} is missing; keep all files under the names hypre gave them"
    ))
}

/// Checks that the ranks' rows follow each other from index 0 or 1, and returns all of them.
pub fn join_row_ranges<T>(
    parts: &[(PathBuf, T)],
    get_rows: impl Fn(&T) -> Range<usize>,
) -> Result<Range<usize>, ReadError> {
    let base = get_rows(&parts[0].1).start;
    if base > 1 {
        return Err(describe_missing_rank(0).with_path(&parts[0].0));
    }
    let mut end = base;
    for (path, part) in parts {
        let rows = get_rows(part);
        if rows.start != end {
            let cause =
                format!("its first row is {}, not {end}, so the ranks' files come from different runs", rows.start);
            return Err(Cause::Malformed(cause).with_path(path));
        }
        end = rows.end;
    }
    Ok(base..end)
}
