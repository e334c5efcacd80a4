//! Resolves files, directories, sets and grids to systems.

use std::fs;
use std::path::Path;

use itertools::Itertools;
use walkdir::WalkDir;

use super::source::{DEFAULT_SEED, InputError, Source};
use crate::generate::{Field, Member, Set};
use crate::io::{StoredSystem, compare_file_names, find_primary_file, is_matrix_file, list_systems};

fn has_set_extension(name: &str) -> bool {
    name.to_ascii_lowercase().ends_with(".toml")
}

/// Loads `SET` or `SET:NAME`, where `SET` is built in or a file. `seed` replaces each member's seed.
pub fn load_set(input: &str, seed: Option<u64>) -> Result<Set, InputError> {
    let (set, name) = split_member_name(input);
    let mut set = match Set::from_built_in(set) {
        Some(set) => set,
        None if has_set_extension(set) => read_set(Path::new(set))?,
        None => return Err(InputError::UnknownSet(input.into())),
    };
    if let Some(name) = name {
        let member = set.find_member(name).ok_or_else(|| match set.members.first().zip(set.members.last()) {
            Some((first, last)) => {
                InputError::UnknownMember { input: input.into(), first: first.name.clone(), last: last.name.clone() }
            }
            None => InputError::NoMembers(input.into()),
        })?;
        set = Set { files: Vec::new(), members: vec![member.clone()] };
    }
    for member in &mut set.members {
        member.field.seed = seed.unwrap_or(member.field.seed);
    }
    Ok(set)
}

/// The file that defines the set of `SET` or `SET:NAME`, unless it is built in.
pub fn get_set_path(input: &Path) -> Option<&Path> {
    let (set, _) = split_member_name(input.to_str()?);
    has_set_extension(set).then(|| Path::new(set))
}

fn split_member_name(input: &str) -> (&str, Option<&str>) {
    let split = input.rsplit_once(':').filter(|_| !has_set_extension(input));
    split.map_or((input, None), |(set, name)| (set, Some(name)))
}

fn read_set(path: &Path) -> Result<Set, InputError> {
    let text = fs::read_to_string(path).map_err(|cause| InputError::UnreadableSet { path: path.into(), cause })?;
    let mut set: Set = text.parse().map_err(|cause| InputError::InvalidSet { path: path.into(), cause })?;
    set.files.iter_mut().for_each(|file| *file = path.with_file_name("").join(&file));
    Ok(set)
}

/// Options that apply to every system that is found.
#[derive(Clone, Copy, Debug, Default)]
pub struct Search {
    /// For files and grids. The members of a set have their own.
    pub block_size: Option<usize>,
    /// For sets, grids, and files without a right-hand side.
    pub seed: Option<u64>,
}

impl Search {
    /// Every system in a file, a directory, `SET` or `SET:NAME`. An existing path takes precedence over a set name.
    pub fn find_all(&self, input: &Path) -> Vec<Result<Source, InputError>> {
        match self.resolve_set(input) {
            Ok(Some(Set { files, members })) if !input.is_dir() => {
                let files = files.iter().flat_map(|path| self.find_at_path(path));
                files.chain(members.into_iter().map(|member| Ok(member.into()))).collect()
            }
            Err(error) if !input.is_dir() => vec![Err(error)],
            _ => self.find_at_path(input),
        }
    }

    /// The only system in a file, a directory or `SET:NAME`.
    pub fn one(&self, input: &Path) -> Result<Source, InputError> {
        let Some(set) = self.resolve_set(input)? else { return self.find_one_at_path(input) };
        match &set.members[..] {
            [] => Err(InputError::NoMembers(input.display().to_string())),
            [Member { name, field }] if self.block_size.is_some_and(|size| size != field.block_size) => {
                Err(InputError::FixedBlockSize { name: name.clone(), block_size: field.block_size })
            }
            [member] if set.files.is_empty() => Ok(member.clone().into()),
            [first, ..] => {
                Err(InputError::AmbiguousSet { set: input.display().to_string(), first: first.name.clone() })
            }
        }
    }

    /// The default field on a grid.
    pub fn create_grid_member(&self, grid: [usize; 3]) -> Member {
        let field =
            Field::new(grid, self.block_size.unwrap_or(Field::DEFAULT_BLOCK_SIZE), self.seed.unwrap_or(DEFAULT_SEED));
        Member { name: field.format_name(), field }
    }

    /// `None` if `input` is not a set, and so must be a matrix path.
    fn resolve_set(&self, input: &Path) -> Result<Option<Set>, InputError> {
        let name = input.to_string_lossy();
        match load_set(&name, self.seed) {
            _ if input.is_file() && !has_set_extension(&name) => Ok(None),
            Err(InputError::UnknownSet(_)) => Ok(None),
            result => result.map(Some),
        }
    }

    fn find_at_path(&self, path: &Path) -> Vec<Result<Source, InputError>> {
        if path.is_dir() { self.find_in_directory(path) } else { self.find_in_file(path) }
    }

    fn find_one_at_path(&self, path: &Path) -> Result<Source, InputError> {
        let sources = self.find_at_path(path).into_iter().collect::<Result<Vec<_>, _>>()?;
        <[Source; 1]>::try_from(sources).map(|[source]| source).map_err(|sources| {
            let (count, first) = (sources.len(), sources[0].path().unwrap_or(path));
            match sources[0].position() {
                Some(position) if position.system_count == count => {
                    InputError::AmbiguousFile { path: first.into(), count }
                }
                _ => InputError::AmbiguousDirectory { directory: path.into(), count, first: first.into() },
            }
        })
    }

    fn find_in_directory(&self, directory: &Path) -> Vec<Result<Source, InputError>> {
        let walk = WalkDir::new(directory)
            .follow_links(true)
            .sort_by(|left, right| compare_file_names(left.path(), right.path()))
            .into_iter();
        let sources: Vec<_> = walk
            .filter_entry(|entry| entry.depth() == 0 || !entry.is_hidden())
            .filter_ok(|entry| entry.file_type().is_file() && is_matrix_file(entry.path()))
            // The later ranks of a parallel run are read with the first.
            .filter_ok(|entry| find_primary_file(entry.path()) == entry.path())
            .flat_map(|entry| {
                entry.map_or_else(|error| vec![Err(error.into())], |entry| self.find_in_file(entry.path()))
            })
            .collect();
        if sources.is_empty() { vec![Err(InputError::EmptyDirectory(directory.into()))] } else { sources }
    }

    fn find_in_file(&self, path: &Path) -> Vec<Result<Source, InputError>> {
        let (block_size, seed) = (self.block_size, self.seed.unwrap_or(DEFAULT_SEED));
        let create_source =
            |StoredSystem { name, path, position }| Ok(Source::File { name, path, position, block_size, seed });
        list_systems(path)
            .map_or_else(|error| vec![Err(error.into())], |systems| systems.into_iter().map(create_source).collect())
    }
}

impl From<Member> for Source {
    fn from(member: Member) -> Self {
        Self::Synthetic(Box::new(member))
    }
}
