//! Distinguishes the files that darcybench wrote from a user's own.

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, ErrorKind};
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::digest::hash_bytes;
use super::journal::JOURNAL_SIGNATURE;
use super::store::STORE_FILE;
use crate::runtime::atomic_file::write_atomically;

const MANIFEST_FILE: &str = ".darcybench-files.json";

/// Who wrote the file at an output path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum FileState {
    Absent,
    /// Written by darcybench. It may be replaced or deleted.
    Generated,
    /// Written by darcybench and edited since. It may only be archived.
    Modified,
    /// Not written by darcybench. It is never touched.
    Foreign,
}

/// The content hashes that darcybench wrote under each file name of one directory.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Manifest(BTreeMap<String, Vec<String>>);

impl Manifest {
    pub fn load(directory: &Path) -> io::Result<Self> {
        let parse_error =
            |cause| io::Error::new(ErrorKind::InvalidInput, format!("{MANIFEST_FILE}: {cause}; delete it"));
        match fs::read(directory.join(MANIFEST_FILE)) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Self::default()),
            contents => serde_json::from_slice(&contents?).map_err(parse_error),
        }
    }

    pub fn save_manifest(&self, directory: &Path) -> io::Result<()> {
        write_atomically(&directory.join(MANIFEST_FILE), |file| Ok(serde_json::to_writer(file, self)?))
    }

    /// Registers `contents` before they replace `name`. The current contents stay registered, so that the manifest
    /// is valid whether or not the write completes.
    pub fn register_file(&mut self, directory: &Path, name: &str, contents: &[u8]) {
        let current = read_regular_file(&directory.join(name));
        self.0.insert(name.into(), current.as_deref().into_iter().chain([contents]).map(hash_bytes).collect());
    }

    /// A file without a manifest entry is classified by its signature: directories from version 0.1.0 and copies
    /// without hidden files have no manifest.
    pub fn classify_file(&self, directory: &Path, name: &str) -> FileState {
        let path = directory.join(name);
        let Some(contents) = read_regular_file(&path) else {
            return if path.symlink_metadata().is_ok() { FileState::Foreign } else { FileState::Absent };
        };
        match self.0.get(name) {
            Some(hashes) if hashes.contains(&hash_bytes(&contents)) => FileState::Generated,
            _ if !has_signature(&path, &contents) => FileState::Foreign,
            Some(_) => FileState::Modified,
            None => FileState::Generated,
        }
    }
}

/// Reading a FIFO would block.
fn read_regular_file(path: &Path) -> Option<Vec<u8>> {
    path.is_file().then(|| fs::read(path).ok()).flatten()
}

/// Whether `contents` have the header that darcybench writes to files with the extension of `path`.
fn has_signature(path: &Path, contents: &[u8]) -> bool {
    let contains = |text: &str| memchr::memmem::find(contents, text.as_bytes()).is_some();
    match path.extension().and_then(|extension| extension.to_str()) {
        // Invalid JSON counts as a corrupt store, which `--fresh` archives.
        Some("json") => {
            contains("\"format_version\"")
                || path.ends_with(STORE_FILE) && serde_json::from_slice::<serde_json::Value>(contents).is_err()
        }
        Some("journal") => contents.starts_with(JOURNAL_SIGNATURE.as_bytes()),
        // The export of a study without cases is empty.
        Some("csv") => contents.is_empty() || contents.starts_with(b"workload,matrix,unknowns,entries,block_size,rhs,"),
        Some("toml") => contents.starts_with(b"# Tuned for "),
        Some("md") => contents.starts_with(b"# darcybench report\n") && contents.ends_with(b"(report.html).\n"),
        Some("html") => contains("<title>darcybench report</title>"),
        Some("svg") => parse_chart_size(contents).is_some(),
        // A PNG has no signature. It is rendered from the SVG beside it, at one or two pixels per unit.
        Some("png") => {
            let svg_size = read_regular_file(&path.with_extension("svg")).and_then(|svg| parse_chart_size(&svg));
            let is_rendering = |(svg, png): ([u32; 2], [u32; 2])| png == svg || png.map(|side| side / 2) == svg;
            svg_size.zip(parse_png_size(contents)).is_some_and(is_rendering)
        }
        _ => false,
    }
}

/// The width and height of a chart, or `None` for an SVG from another program.
fn parse_chart_size(svg: &[u8]) -> Option<[u32; 2]> {
    let svg = str::from_utf8(svg).ok().filter(|svg| svg.contains("font-family=\"DejaVu Sans,Verdana,sans-serif\""))?;
    let (width, rest) = svg.strip_prefix("<svg width=\"")?.split_once("\" height=\"")?;
    Some([width.parse().ok()?, rest.split_once('"')?.0.parse().ok()?])
}

/// The width and height in the IHDR chunk, at bytes 16 to 23.
fn parse_png_size(png: &[u8]) -> Option<[u32; 2]> {
    let [width, height] = png.get(16..24)?.as_chunks().0 else { return None };
    Some([*width, *height].map(u32::from_be_bytes))
}
