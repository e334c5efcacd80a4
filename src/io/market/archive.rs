//! Finds the system in a tar archive, such as the SuiteSparse collection's. Nothing is unpacked to disk.

use std::io::{self, Read};
use std::path::{Path, PathBuf};

use super::classify::is_matrix;
use super::header::read_preamble;
use crate::io::decompress;
use crate::io::error::{Cause, ParseError, ReadError};
use crate::io::input::Input;
use crate::io::limits::MAX_ARCHIVE_MEMBERS;
use crate::io::names::{FileName, INDEX_EXTENSION, get_system_name};
use crate::io::text::line_reader::LineReader;

const MAX_NAME_BYTES: usize = 4096;
/// The prefix of each member that is searched for its header.
const PEEK_BYTES: u64 = 1 << 16;

/// A file in an archive.
#[derive(Clone, Debug)]
pub struct ArchiveMember {
    archive: PathBuf,
    name: PathBuf,
    offset: u64,
    length: u64,
    is_matrix: bool,
}

impl ArchiveMember {
    /// The path inside the archive.
    pub fn name(&self) -> &Path {
        &self.name
    }

    /// Passes the member's text to `read`, and adds the archive and member paths to an error.
    pub(super) fn read_with<T>(&self, read: impl FnOnce(LineReader) -> Result<T, ParseError>) -> Result<T, ReadError> {
        let open = || {
            let (mut stream, _) = decompress::open_stream(&self.archive)?;
            io::copy(&mut stream.by_ref().take(self.offset), &mut io::sink())?;
            read(LineReader::new(Input::from_stream(Box::new(stream.take(self.length)), None)?))
        };
        open().map_err(|error| error.with_path(&self.archive.join(self.name.strip_prefix("/").unwrap_or(&self.name))))
    }
}

pub(super) struct Archive {
    pub matrix: ArchiveMember,
    pub rhs: Option<ArchiveMember>,
}

impl Archive {
    /// Selects the matrix `NAME/NAME.mtx`, or else the only one.
    pub fn open(path: &Path) -> Result<Self, ReadError> {
        list_members(path)
            .and_then(|members| Ok(Self::select_members(&members)?))
            .map_err(|error| error.with_path(path))
    }

    fn select_members(members: &[ArchiveMember]) -> Result<Self, Cause> {
        if members.iter().any(|member| FileName::from_path(&member.name).has_format(&[INDEX_EXTENSION])) {
            return Err(Cause::RanksInArchive);
        }
        let matrices: Vec<_> = members.iter().filter(|member| member.is_matrix).collect();
        let named_after_directory: Vec<_> = (matrices.iter().copied())
            .filter(|ArchiveMember { name, .. }| {
                name.parent().is_some_and(|directory| directory.ends_with(get_system_name(name)))
            })
            .collect();
        let matrix = match (&named_after_directory[..], &matrices[..]) {
            ([matrix], _) | (_, [matrix]) => *matrix,
            (_, []) => return Err(Cause::NoMatrixInArchive),
            _ => return Err(Cause::MatricesInArchive(matrices.len())),
        };
        let siblings =
            members.iter().filter(|member| !member.is_matrix && member.name.parent() == matrix.name.parent());
        let rhs_stems = FileName::from_path(&matrix.name).list_rhs_stems();
        let rhs = rhs_stems.iter().find_map(|stem| {
            let matches = siblings.clone().filter(|member| FileName::from_path(&member.name).is_rhs_named(stem));
            matches.min_by_key(|member| !FileName::from_path(&member.name).compression.is_empty())
        });
        Ok(Self { matrix: matrix.clone(), rhs: rhs.cloned() })
    }
}

fn list_members(path: &Path) -> Result<Vec<ArchiveMember>, ParseError> {
    let mut archive = tar::Archive::new(decompress::open_stream(path)?.0);
    let mut members = Vec::new();
    for (index, entry) in archive.entries()?.enumerate() {
        let mut entry = entry.map_err(Cause::from_archive_error)?;
        if index == MAX_ARCHIVE_MEMBERS {
            return Err(Cause::LongArchive.into());
        }
        if entry.header().entry_type().is_file() && entry.path_bytes().len() <= MAX_NAME_BYTES {
            let (name, offset, length) = (entry.path()?.into_owned(), entry.raw_file_position(), entry.size());
            let file_name = FileName::from_path(&name);
            let mut prefix = Vec::new();
            entry.by_ref().take(PEEK_BYTES).read_to_end(&mut prefix).map_err(Cause::from_archive_error)?;
            let peek = || read_preamble(&mut LineReader::new(Input::from_bytes(prefix).ok()?)).ok();
            let is_matrix = file_name.compression.is_empty() && is_matrix(&file_name, peek);
            members.push(ArchiveMember { archive: path.into(), name, offset, length, is_matrix });
        }
    }
    // A compressed file's checksum is at its very end.
    io::copy(&mut archive.into_inner(), &mut io::sink())?;
    Ok(members)
}
