//! Records the systems that a simulator passes to a solver.

use std::collections::BTreeSet;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use super::writer::{SequenceWriter, SystemLabel};
use crate::error::Error;
use crate::matrix::BlockRows;

/// The files that this process has created. A simulator replaces its solver when the pattern changes, and the new one
/// continues the file. The lock is held during each append, since several solvers may share a file.
static CREATED_PATHS: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());

pub struct Recorder {
    path: PathBuf,
    file: File,
    writer: SequenceWriter,
}

impl Recorder {
    /// Creates `path`, or continues it if this process has created it. Any other existing file is an error.
    pub fn open(path: &Path) -> Result<Self, Error> {
        let open_file = || {
            let path = std::path::absolute(path)?;
            let mut created_paths = CREATED_PATHS.lock().unwrap_or_else(PoisonError::into_inner);
            let file =
                File::options().append(true).create(true).create_new(!created_paths.contains(&path)).open(&path)?;
            created_paths.insert(path);
            Ok(file)
        };
        let file = open_file().map_err(|error: io::Error| {
            let advice =
                if error.kind() == io::ErrorKind::AlreadyExists { "; choose another name, or delete it" } else { "" };
            Error::Invalid(format!("cannot record to {}: {error}{advice}", path.display()))
        })?;
        Ok(Self { path: path.into(), file, writer: SequenceWriter::default() })
    }

    /// Skips a system that the solver rejects as invalid. After an error, the file ends with the previous system.
    pub fn record_system(&mut self, matrix: &BlockRows, rhs: &[f64]) -> Result<(), Error> {
        let is_finite = |values: &[f64]| values.iter().all(|value| value.is_finite());
        if rhs.len() != matrix.unknown_count() || !is_finite(rhs) || matrix.check_borrowed_values().is_err() {
            return Ok(());
        }
        let _lock = CREATED_PATHS.lock().unwrap_or_else(PoisonError::into_inner);
        let result = self.file.metadata().and_then(|metadata| {
            self.writer.offset = metadata.len();
            self.writer.append_system(&mut self.file, matrix, Some(rhs), SystemLabel::default()).inspect_err(|_| {
                self.writer = SequenceWriter::default();
                // If this fails too, a reader reports the incomplete record.
                let _ = self.file.set_len(metadata.len());
            })
        });
        result.map_err(|error| Error::Write(format!("cannot record to {}: {error}", self.path.display())))
    }
}
