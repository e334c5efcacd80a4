//! Atomic file replacement.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use tempfile::TempPath;

/// Lets `write` fill a temporary file, which replaces `path` only once it is complete and on disk.
///
/// A symbolic link is followed. Devices, pipes and file descriptors such as `/dev/stdout` are appended to directly.
pub fn write_atomically(path: &Path, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    StagedFile::write(path, write)?.commit()
}

/// Whether writing to `path` would replace a regular file.
pub(crate) fn is_replaced_by_write(path: &Path) -> bool {
    path.is_file() && !["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc"].iter().any(|prefix| path.starts_with(prefix))
}

/// Complete contents that are not yet visible under their target path. Dropping it discards them.
pub(crate) struct StagedFile {
    file: File,
    target: PathBuf,
    location: Location,
}

enum Location {
    /// An inode without a name, which the kernel frees even if the process is killed.
    #[cfg(target_os = "linux")]
    Anonymous,
    /// For file systems without `O_TMPFILE`, such as NFS.
    Temporary(TempPath),
    /// The target is a device, pipe or file descriptor, and has been written already.
    Stream,
}

impl StagedFile {
    pub fn write(path: &Path, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<Self> {
        let staged = Self::open(path)?;
        let mut writer = BufWriter::new(&staged.file);
        write(&mut writer)?;
        writer.into_inner()?;
        if !matches!(staged.location, Location::Stream) {
            staged.file.sync_all()?;
        }
        Ok(staged)
    }

    fn open(path: &Path) -> io::Result<Self> {
        let Ok(existing) = fs::metadata(path) else { return Self::create(std::path::absolute(path)?) };
        if !is_replaced_by_write(path) {
            let file = File::options().append(true).open(path)?;
            return Ok(Self { file, target: path.into(), location: Location::Stream });
        }
        let staged = Self::create(fs::canonicalize(path)?)?;
        // Some file systems store no permissions.
        let _ = staged.file.set_permissions(existing.permissions());
        Ok(staged)
    }

    fn create(target: PathBuf) -> io::Result<Self> {
        let directory = target.parent().unwrap_or(&target);
        #[cfg(target_os = "linux")]
        {
            use std::os::unix::fs::OpenOptionsExt;
            if let Ok(file) = File::options().write(true).custom_flags(libc::O_TMPFILE).open(directory) {
                return Ok(Self { file, target, location: Location::Anonymous });
            }
        }
        // `tempfile`'s own constructor would restrict the permissions to the owner.
        let (file, path) = tempfile::Builder::new().make_in(directory, |path| File::create_new(path))?.into_parts();
        Ok(Self { file, target, location: Location::Temporary(path) })
    }

    /// Deletes the file that `commit` would replace.
    pub fn remove_target(&self) -> io::Result<()> {
        if is_replaced_by_write(&self.target) { fs::remove_file(&self.target) } else { Ok(()) }
    }

    pub fn commit(self) -> io::Result<()> {
        match self.location {
            #[cfg(target_os = "linux")]
            Location::Anonymous => match link_descriptor(&self.file, &self.target) {
                // `linkat` cannot replace a file, but `rename` can.
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
                    let directory = self.target.parent().unwrap_or(&self.target);
                    let link = tempfile::Builder::new().make_in(directory, |path| link_descriptor(&self.file, path))?;
                    Ok(link.persist(&self.target)?)
                }
                result => result,
            },
            Location::Temporary(path) => Ok(path.persist(&self.target)?),
            Location::Stream => Ok(()),
        }
    }
}

#[cfg(target_os = "linux")]
fn link_descriptor(file: &File, path: &Path) -> io::Result<()> {
    use std::os::fd::AsRawFd;

    use rustix::fs::{AtFlags, CWD, linkat};
    Ok(linkat(CWD, format!("/proc/self/fd/{}", file.as_raw_fd()), CWD, path, AtFlags::SYMLINK_FOLLOW)?)
}
