//! Lists the systems in a file. A sequence or a PETSc file may hold many.

use std::path::{Path, PathBuf};

use super::detect::{Content, detect_content};
use super::discovery::{find_primary_file, get_logical_path};
use super::error::{Cause, ReadError};
use super::format::Format;
use super::input::Input;
use super::names::get_system_name;
use super::{petsc, sequence};

/// A system that has not been read.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct StoredSystem {
    /// The name in tables and charts.
    pub name: String,
    /// The matrix's file; rank 0's, if each rank has one.
    pub path: PathBuf,
    /// `None` if the file holds one system.
    pub position: Option<SystemPosition>,
}

/// One of the systems in a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SystemPosition {
    /// The `N` of `FILE:N`, from 1.
    pub number: usize,
    /// The number of systems in the file.
    pub system_count: usize,
    pub(super) offset: usize,
}

/// All systems in `path`, or the one that `FILE:N` names. An unreadable file counts as one, so that reading reports it.
pub fn list_systems(path: &Path) -> Result<Vec<StoredSystem>, ReadError> {
    let Some((file, number)) = split_system_number(path) else { return Ok(list_file_systems(path)) };
    let mut systems = list_file_systems(file);
    if !(1..=systems.len()).contains(&number) {
        let cause = format!("there is no system {number}; the file holds systems 1 to {}", systems.len());
        return Err(Cause::Malformed(cause).with_path(file));
    }
    Ok(vec![systems.swap_remove(number - 1)])
}

fn split_system_number(path: &Path) -> Option<(&Path, usize)> {
    let (file, number) = path.to_str()?.rsplit_once(':').filter(|_| !path.exists())?;
    Path::new(file).is_file().then_some((Path::new(file), number.parse().ok()?))
}

fn list_file_systems(path: &Path) -> Vec<StoredSystem> {
    let path = find_primary_file(path);
    let file_name = get_system_name(&get_logical_path(&path));
    let list_members = |input: Input| {
        let Content { format: format @ (Format::Petsc | Format::Sequence), .. } = detect_content(&input)? else {
            return None;
        };
        // A compressed file would be decompressed again for each of its systems.
        input.seekable.as_ref()?;
        Some(list_offsets(&input.into_bytes().ok()?, format)).filter(|members| !members.is_empty())
    };
    let members = Input::peek_file(&path).and_then(list_members).unwrap_or_else(|| vec![(0, None)]);
    let system_count = members.len();
    let create_system = |(number, (offset, name)): (usize, (usize, Option<String>))| {
        let position = (system_count > 1).then_some(SystemPosition { number, system_count, offset });
        let default_name = || position.map_or_else(|| file_name.clone(), |_| format!("{file_name}:{number}"));
        StoredSystem { name: name.unwrap_or_else(default_name), path: path.clone(), position }
    };
    (1..).zip(members).map(create_system).collect()
}

/// The offset and the stored name of each system in a sequence or a PETSc file.
pub(super) fn list_offsets(bytes: &[u8], format: Format) -> Vec<(usize, Option<String>)> {
    match format {
        Format::Sequence => sequence::list_systems(bytes),
        _ => petsc::list_system_offsets(bytes).into_iter().map(|offset| (offset, None)).collect(),
    }
}
