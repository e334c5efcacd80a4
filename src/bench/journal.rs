//! `results.journal`: an append-only log of the changes since `results.json` was last written.
//!
//! The first line holds the hash of the snapshot that the journal extends. Each further line is one JSON value.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::digest::hash_bytes;
use crate::runtime::atomic_file::write_atomically;

pub(super) const JOURNAL_FILE: &str = "results.journal";
pub(super) const JOURNAL_SIGNATURE: &str = "darcybench journal of snapshot ";

/// A journal that is open for appending.
pub(super) struct Journal {
    file: File,
    byte_count: usize,
    snapshot_byte_count: usize,
}

impl Journal {
    /// Replaces the journal at `path` with an empty one that extends `snapshot`.
    pub fn create(path: &Path, snapshot: &[u8]) -> io::Result<Self> {
        write_atomically(path, |file| file.write_all(format_header(snapshot).as_bytes()))?;
        Ok(Self { file: File::options().append(true).open(path)?, byte_count: 0, snapshot_byte_count: snapshot.len() })
    }

    pub fn append_entry(&mut self, entry: &impl Serialize) -> io::Result<()> {
        let mut line = serde_json::to_vec(entry)?;
        line.push(b'\n');
        self.byte_count += line.len();
        self.file.write_all(&line)?;
        self.file.sync_data()
    }

    /// Whether it is larger than its snapshot. Compacting only then keeps the total bytes written linear.
    pub fn is_full(&self) -> bool {
        self.byte_count > self.snapshot_byte_count
    }
}

fn format_header(snapshot: &[u8]) -> String {
    format!("{JOURNAL_SIGNATURE}{}\n", hash_bytes(snapshot))
}

/// Parses the entries up to the first truncated one. The journal of another snapshot has none.
pub(super) fn parse_entries<T: DeserializeOwned>(journal: &[u8], snapshot: &[u8]) -> impl Iterator<Item = T> {
    let body = journal.strip_prefix(format_header(snapshot).as_bytes()).unwrap_or_default();
    serde_json::Deserializer::from_slice(body).into_iter().map_while(Result::ok)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ignores_truncated_entry_and_stale_journal() {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join(JOURNAL_FILE);
        let mut journal = Journal::create(&path, b"snapshot").unwrap();
        journal.append_entry(&[1, 2]).unwrap();
        journal.append_entry(&[3, 4]).unwrap();
        let bytes = std::fs::read(path).unwrap();
        let parse = |journal, snapshot| parse_entries(journal, snapshot).collect::<Vec<[u32; 2]>>();
        assert_eq!(parse(&bytes, b"snapshot"), [[1, 2], [3, 4]]);
        assert_eq!(parse(&bytes[..bytes.len() - 2], b"snapshot"), [[1, 2]]);
        assert!(parse(&bytes, b"later snapshot").is_empty());
    }
}
