//! The `--out` directory of `bench`, `replay`, `tune` and `report`. Only files that darcybench wrote are replaced or deleted.

use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use super::manifest::{FileState, Manifest};
use crate::runtime::atomic_file::write_atomically;

/// The subdirectory that holds archived results.
pub const ARCHIVE_DIRECTORY: &str = "earlier";
const LOCK_FILE: &str = ".lock";

/// A file or directory could not be written.
#[derive(Debug, thiserror::Error)]
#[error("cannot write {}: {cause}", path.display())]
#[non_exhaustive]
pub struct OutputError {
    /// The file or directory.
    pub path: PathBuf,
    /// The underlying I/O error.
    pub cause: io::Error,
}

impl OutputError {
    /// Returns a `map_err` callback that attaches `path` to an I/O error.
    pub fn with_path(path: &Path) -> impl FnOnce(io::Error) -> Self {
        |cause| Self { path: path.into(), cause }
    }
}

/// An output directory, locked for this process.
pub struct OutputDirectory {
    path: PathBuf,
    output_names: Vec<String>,
    /// The operating system releases the lock however the process exits.
    _lock: File,
}

impl OutputDirectory {
    /// Creates and locks the directory. `output_names` lists every name that [`Self::replace_files`] may be given.
    pub fn open(path: &Path, output_names: Vec<String>) -> Result<Self, OutputError> {
        let lock = fs::create_dir_all(path).and_then(|()| acquire_lock(path)).map_err(OutputError::with_path(path))?;
        Ok(Self { path: path.into(), output_names, _lock: lock })
    }

    /// The directory's path.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Writes `files` in order, each atomically, and deletes generated outputs that are not among them.
    ///
    /// Changes nothing if that would overwrite a file that darcybench did not write.
    pub fn replace_files(&self, files: &[(String, Vec<u8>)]) -> Result<(), OutputError> {
        let omitted_names = self.output_names().filter(|name| files.iter().all(|(written, _)| written != name));
        let stale_names = self.find_files(omitted_names, &[FileState::Generated])?;
        self.write_files(files)?;
        for path in stale_names.into_iter().map(|name| self.path.join(name)) {
            fs::remove_file(&path).map_err(OutputError::with_path(&path))?;
        }
        Ok(())
    }

    /// Moves the outputs that darcybench wrote to `earlier/N`. Returns that directory, or `None` if there are none.
    pub fn archive_files(&self) -> Result<Option<PathBuf>, OutputError> {
        let names = self.find_archivable_files(self.output_names())?;
        (!names.is_empty()).then(|| self.create_archive(&[], &names)).transpose()
    }

    /// Fails if one of `names` is a file that darcybench did not write, which archiving would leave in place.
    pub fn check_archivable(&self, names: &[&str]) -> Result<(), OutputError> {
        self.reject_state(names, FileState::Foreign, "it exists and darcybench did not write it")
    }

    /// Fails unless each of `names` is absent, or exactly as darcybench wrote it.
    pub(super) fn check_replaceable(&self, names: &[&str]) -> Result<(), OutputError> {
        self.check_archivable(names)?;
        self.reject_state(names, FileState::Modified, "it was modified after darcybench wrote it")
    }

    fn reject_state(&self, names: &[&str], state: FileState, reason: &str) -> Result<(), OutputError> {
        let Some(name) = self.find_files(names.iter().copied(), &[state])?.pop() else { return Ok(()) };
        let cause = io::Error::new(ErrorKind::AlreadyExists, format!("{reason}; move it or choose another --out"));
        Err(OutputError { path: self.path.join(name), cause })
    }

    pub(super) fn write_files(&self, files: &[(String, Vec<u8>)]) -> Result<(), OutputError> {
        let names: Vec<&str> = files.iter().map(|(name, _)| name.as_str()).collect();
        let Some(first_name) = names.first() else { return Ok(()) };
        self.check_replaceable(&names)?;
        let mut manifest = self.load_manifest()?;
        for (name, contents) in files {
            manifest.register_file(&self.path, name, contents);
        }
        // The error names the file that the user asked for.
        manifest.save_manifest(&self.path).map_err(OutputError::with_path(&self.path.join(first_name)))?;
        for (name, contents) in files {
            let path = self.path.join(name);
            write_atomically(&path, |file| file.write_all(contents)).map_err(OutputError::with_path(&path))?;
        }
        Ok(())
    }

    pub(super) fn output_names(&self) -> impl Iterator<Item = &str> {
        self.output_names.iter().map(String::as_str)
    }

    pub(super) fn find_archivable_files<'a>(
        &self,
        names: impl IntoIterator<Item = &'a str>,
    ) -> Result<Vec<&'a str>, OutputError> {
        self.find_files(names, &[FileState::Generated, FileState::Modified])
    }

    fn find_files<'a>(
        &self,
        names: impl IntoIterator<Item = &'a str>,
        states: &[FileState],
    ) -> Result<Vec<&'a str>, OutputError> {
        let manifest = self.load_manifest()?;
        Ok(names.into_iter().filter(|name| states.contains(&manifest.classify_file(&self.path, name))).collect())
    }

    fn load_manifest(&self) -> Result<Manifest, OutputError> {
        Manifest::load(&self.path).map_err(OutputError::with_path(&self.path))
    }

    /// The first `earlier/N` that does not exist.
    pub(super) fn find_archive_path(&self) -> PathBuf {
        let mut candidates = (1u64..).map(|number| self.path.join(ARCHIVE_DIRECTORY).join(number.to_string()));
        candidates.find(|candidate| !candidate.exists()).expect("a directory has fewer than 2^64 entries")
    }

    /// Copies and moves files to a new `earlier/N`, and returns its path.
    pub(super) fn create_archive(&self, copied_names: &[&str], moved_names: &[&str]) -> Result<PathBuf, OutputError> {
        let archive = self.find_archive_path();
        let copy_file = |name: &&str| {
            write_atomically(&archive.join(name), |file| {
                io::copy(&mut File::open(self.path.join(name))?, file).map(drop)
            })
        };
        let move_file = |name: &&str| fs::rename(self.path.join(name), archive.join(name));
        fs::create_dir_all(&archive)
            .and_then(|()| copied_names.iter().try_for_each(copy_file))
            .and_then(|()| moved_names.iter().try_for_each(move_file))
            .map_err(OutputError::with_path(&archive))?;
        Ok(archive)
    }
}

fn acquire_lock(directory: &Path) -> io::Result<File> {
    let file = File::options().create(true).append(true).open(directory.join(LOCK_FILE))?;
    match file.try_lock() {
        Err(TryLockError::WouldBlock) => Err(io::Error::other("another run is using it; choose another --out")),
        // Lustre without `flock` and NFS without a lock daemon return an error. The run proceeds unlocked.
        Ok(()) | Err(TryLockError::Error(_)) => Ok(file),
    }
}
