//! Locates the files of a parallel Flow run: `STEP_TAG_RANK.mm` and `STEP_TAG_RANK.idx`, where `TAG` is
//! `matrix_istl`, `rhs_istl` or `vector_istl`.

use std::fs;
use std::path::{Path, PathBuf};

use crate::io::names::{
    COMPRESSION_EXTENSIONS, FLOW_MATRIX_TAG, FLOW_RHS_TAGS, FileName, INDEX_EXTENSION, MARKET_EXTENSIONS,
    get_system_name,
};

const TAGS: [&str; 3] = [FLOW_MATRIX_TAG, FLOW_RHS_TAGS[0], FLOW_RHS_TAGS[1]];

/// One rank's matrix or right-hand side.
pub struct RankFile<'a> {
    path: &'a Path,
    step: String,
    tag: &'static str,
    pub rank: usize,
}

impl<'a> RankFile<'a> {
    pub fn from_path(path: &'a Path) -> Option<Self> {
        let stem = get_system_name(path);
        let (prefix, digits) = stem.rsplit_once('_')?;
        let rank = digits.parse().ok().filter(|rank: &usize| rank.to_string() == digits)?;
        TAGS.into_iter().find_map(|tag| Some(Self { path, step: prefix.strip_suffix(tag)?.into(), tag, rank }))
    }

    /// The stem of the same file of `rank`.
    pub fn format_stem(&self, rank: usize) -> String {
        format!("{}{}_{rank}", self.step, self.tag)
    }

    pub fn find_data_file(&self, rank: usize) -> Option<PathBuf> {
        find_data_sibling(self.path, &self.format_stem(rank))
    }

    pub fn find_index_file(&self, rank: usize) -> Option<PathBuf> {
        find_index_sibling(self.path, &self.format_stem(rank))
    }

    /// Counts up to the first rank after rank 0 that has no file of any kind.
    pub fn count_ranks(&self) -> usize {
        let exists = |stem: &String| {
            find_data_sibling(self.path, stem).is_some() || find_index_sibling(self.path, stem).is_some()
        };
        let has_file = |rank: &usize| TAGS.map(|tag| format!("{}{tag}_{rank}", self.step)).iter().any(exists);
        1 + (1..).take_while(has_file).count()
    }

    /// For a matrix file, the right-hand side of the lowest rank that has one.
    pub fn find_any_rhs(&self) -> Option<PathBuf> {
        let stems =
            (0..self.count_ranks()).flat_map(|rank| FLOW_RHS_TAGS.map(|tag| format!("{}{tag}_{rank}", self.step)));
        stems.filter(|_| self.tag == FLOW_MATRIX_TAG).find_map(|stem| find_data_sibling(self.path, &stem))
    }
}

/// The file that represents a whole system: rank 0's for any rank of a parallel Flow run, else `path` itself.
pub fn find_primary_file(path: &Path) -> PathBuf {
    let later_rank = RankFile::from_path(path).filter(|file| file.rank > 0 && path.is_file());
    later_rank.and_then(|file| file.find_data_file(0)).unwrap_or_else(|| path.into())
}

/// `path`, followed by the other ranks' files and the `.idx` files that are read with it.
pub fn list_system_files(path: &Path) -> Vec<PathBuf> {
    let resolved = resolve_rank_link(path);
    let mut paths = vec![path.to_owned()];
    if let Some(file) = RankFile::from_path(&resolved) {
        let rank_paths =
            (0..file.count_ranks()).flat_map(|rank| [file.find_data_file(rank), file.find_index_file(rank)]);
        paths.extend(rank_paths.flatten().filter(|other| *other != resolved));
    }
    paths
}

/// Follows a symbolic link if only its target has an `.idx` file, since the other ranks' files are there too.
pub fn resolve_rank_link(path: &Path) -> PathBuf {
    let has_index = |path: &Path| find_index_sibling(path, &get_system_name(path)).is_some();
    let target = (path.is_symlink() && !has_index(path)).then(|| fs::canonicalize(path).ok()).flatten();
    target.filter(|target| has_index(target)).unwrap_or_else(|| path.into())
}

/// The MatrixMarket file named `stem` in the directory of `path`, preferably with the same extensions.
pub fn find_data_sibling(path: &Path, stem: &str) -> Option<PathBuf> {
    let name = FileName::from_path(path);
    let own_format = (!name.is_archive()).then_some(name.format.as_str());
    own_format.into_iter().chain(MARKET_EXTENSIONS).find_map(|format| find_sibling(path, stem, format))
}

pub fn find_index_sibling(path: &Path, stem: &str) -> Option<PathBuf> {
    find_sibling(path, stem, INDEX_EXTENSION)
}

fn find_sibling(path: &Path, stem: &str, format: &str) -> Option<PathBuf> {
    let own_compression = FileName::from_path(path).compression;
    let compressions = [own_compression.as_str(), ""].into_iter().chain(COMPRESSION_EXTENSIONS);
    compressions
        .map(|compression| path.with_file_name(format!("{stem}{format}{compression}")))
        .find(|candidate| candidate.is_file())
}
