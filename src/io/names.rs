//! File naming conventions. Nothing here accesses the file system.

use std::cmp::Ordering;
use std::path::{Path, PathBuf};

pub(super) const MARKET_EXTENSIONS: [&str; 2] = [".mtx", ".mm"];
pub(super) const TEXT_EXTENSIONS: [&str; 2] = [".txt", ".dat"];
/// They are removed from a system's name. The contents identify the format.
const OTHER_EXTENSIONS: [&str; 12] =
    [".petsc", ".bin", ".vec", ".npz", ".npy", ".rb", ".hb", ".rua", ".rsa", ".out", ".dbseq", ".csv"];
pub(super) const INDEX_EXTENSION: &str = ".idx";
pub(super) const COMPRESSION_EXTENSIONS: [&str; 2] = [".gz", ".zst"];
const ARCHIVE_EXTENSIONS: [&str; 2] = [".tar", ".tgz"];
/// Recognised so that a right-hand side in such a file causes an error and is not overlooked.
const UNSUPPORTED_COMPRESSIONS: [&str; 6] = [".bz2", ".xz", ".lz4", ".zip", ".7z", ".z"];

/// Appended to the matrix's stem, as in the SuiteSparse and Matrix Market collections.
pub(super) const RHS_SUFFIXES: [&str; 3] = ["b", "rhs", "rhs1"];
/// The solution and the node coordinates in those collections.
const OTHER_VECTOR_SUFFIXES: [&str; 2] = ["x", "coord"];
/// Flow, MRST, GEOS and FASP replace one of these words of the matrix's stem by one of [`RHS_WORDS`].
const MATRIX_WORDS: [&str; 4] = ["matrix", "mat", "bsrmat", "csrmat"];
const RHS_WORDS: [&str; 3] = ["rhs", "vector", "b"];

pub(super) const FLOW_MATRIX_TAG: &str = "matrix_istl";
/// Up to Flow 2024.10, and from Flow 2025.04.
pub(super) const FLOW_RHS_TAGS: [&str; 2] = ["rhs_istl", "vector_istl"];

/// A file name such as `norne`, `.mtx`, `.zst`. Both extensions may be empty.
pub(super) struct FileName {
    pub stem: String,
    pub format: String,
    pub compression: String,
}

impl FileName {
    pub fn from_path(path: &Path) -> Self {
        Self::parse(path.file_name().unwrap_or(path.as_os_str()).to_string_lossy().into_owned())
    }

    /// For comparisons: escapes the bytes that are not ASCII, so that names which are not UTF-8 stay distinct.
    pub fn from_path_escaped(path: &Path) -> Self {
        Self::parse(path.file_name().unwrap_or_default().as_encoded_bytes().escape_ascii().to_string())
    }

    fn parse(mut stem: String) -> Self {
        let mut split_extension = |known: &[&[&str]]| match stem.rfind('.') {
            Some(dot @ 1..) if known.iter().any(|list| is_among(&stem[dot..], list)) => stem.split_off(dot),
            _ => String::new(),
        };
        let compression = split_extension(&[&COMPRESSION_EXTENSIONS, &UNSUPPORTED_COMPRESSIONS]);
        let format = split_extension(&[
            &MARKET_EXTENSIONS,
            &TEXT_EXTENSIONS,
            &ARCHIVE_EXTENSIONS,
            &OTHER_EXTENSIONS,
            &[INDEX_EXTENSION],
        ]);
        Self { stem, format, compression }
    }

    pub fn has_format(&self, extensions: &[&str]) -> bool {
        is_among(&self.format, extensions)
    }

    pub fn is_archive(&self) -> bool {
        self.has_format(&ARCHIVE_EXTENSIONS)
    }

    pub fn has_unsupported_compression(&self) -> bool {
        is_among(&self.compression, &UNSUPPORTED_COMPRESSIONS)
    }

    /// Whether the stem follows one of the conventions for vectors.
    pub fn has_vector_stem(&self) -> bool {
        self.has_rhs_stem() || is_among(self.stem.rsplit('_').next().unwrap_or_default(), &OTHER_VECTOR_SUFFIXES)
    }

    /// Whether the stem follows one of the conventions for right-hand sides.
    pub fn has_rhs_stem(&self) -> bool {
        is_among(self.stem.rsplit('_').next().unwrap_or_default(), &RHS_SUFFIXES)
            || self.stem.split('_').any(|word| is_among(word, &["rhs", "vector", "testb"]))
    }

    /// The stems that this matrix's right-hand side may have, in order of preference.
    pub fn list_rhs_stems(&self) -> Vec<String> {
        let mut stems = Vec::from(RHS_SUFFIXES.map(|suffix| format!("{}_{suffix}", self.stem)));
        let words: Vec<&str> = self.stem.split(['_', '.']).collect();
        let matrix_word = words
            .iter()
            .rposition(|word| is_among(word, &MATRIX_WORDS))
            .or_else(|| words.iter().rposition(|&word| matches!(word, "A" | "testA") || self.stem == "a"));
        if let Some(index) = matrix_word.filter(|_| !self.is_archive()) {
            let start: usize = words[..index].iter().map(|word| word.len() + 1).sum();
            let (before, after) = (&self.stem[..start], &self.stem[start + words[index].len()..]);
            // OpenCAEPoro pairs `testA` with `testb`.
            let rhs_words = if words[index] == "testA" { &["testb"][..] } else { &RHS_WORDS };
            stems.extend(rhs_words.iter().map(|word| format!("{before}{word}{after}")));
        }
        stems
    }

    /// Whether this file can hold the right-hand side named `rhs_stem`. Words such as `rhs` match in any letter case.
    pub fn is_rhs_named(&self, rhs_stem: &str) -> bool {
        let is_match = |(word, expected): (&str, &str)| {
            let is_marker = RHS_SUFFIXES.contains(&expected) || RHS_WORDS.contains(&expected);
            word == expected || (is_marker && word.eq_ignore_ascii_case(expected))
        };
        self.stem.len() == rhs_stem.len()
            && self.stem.split('_').zip(rhs_stem.split('_')).all(is_match)
            && !self.is_archive()
            && !self.has_format(&[INDEX_EXTENSION])
    }
}

fn is_among(word: &str, list: &[&str]) -> bool {
    list.iter().any(|item| word.eq_ignore_ascii_case(item))
}

/// The path `-` denotes standard input.
pub(super) fn is_standard_input(path: &Path) -> bool {
    path.as_os_str() == "-"
}

/// `path` with `suffix` appended to its file name.
pub(super) fn append_to_name(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

/// `path` without an extension such as `.gz`.
pub(super) fn strip_compression(path: &Path) -> PathBuf {
    if FileName::from_path(path).compression.is_empty() { path.into() } else { path.with_extension("") }
}

/// The file name without its extensions: `norne` for `flow/norne.mtx.zst`.
pub fn get_system_name(path: &Path) -> String {
    if is_standard_input(path) { "stdin".into() } else { FileName::from_path(path).stem }
}

/// Splits `word` into runs of digits and of other bytes, with keys that put `step2` before `step10`.
fn list_natural_keys(word: &str) -> impl Iterator<Item = (Option<u128>, &[u8])> {
    let runs = word.as_bytes().chunk_by(|left, right| left.is_ascii_digit() == right.is_ascii_digit());
    runs.map(|run| match str::from_utf8(run).ok().and_then(|digits| digits.parse().ok()) {
        Some(number) => (Some(number), &[][..]),
        None => (None, run),
    })
}

/// Orders file names word by word, and numbers by value. That is time order for the dumps of Flow and GEOS.
pub fn compare_file_names(left: &Path, right: &Path) -> Ordering {
    let parse_number = |word: &str| word.parse::<f64>().ok().filter(|number| number.is_finite());
    let compare_words = |(left, right): (&str, &str)| match (parse_number(left), parse_number(right)) {
        (Some(left), Some(right)) => left.total_cmp(&right),
        (None, None) => list_natural_keys(left).cmp(list_natural_keys(right)),
        (left, right) => left.is_none().cmp(&right.is_none()),
    };
    let [left_stem, right_stem] = [left, right].map(get_system_name);
    let (left_words, right_words) = (left_stem.split('_'), right_stem.split('_'));
    let word_count_order = left_words.clone().count().cmp(&right_words.clone().count());
    let first_difference = left_words.zip(right_words).map(compare_words).find(|order| order.is_ne());
    first_difference.unwrap_or(word_count_order).then_with(|| left.cmp(right))
}
