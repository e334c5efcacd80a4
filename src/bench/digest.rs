//! Short hashes that identify values and file contents.

use serde::Serialize;
use xxhash_rust::xxh3::xxh3_64;

/// Hashes the JSON form of `value`. Pass paths as `OsStr`, since serde rejects a `Path` that is not UTF-8.
pub(super) fn compute_digest(value: impl Serialize) -> String {
    hash_bytes(&serde_json::to_vec(&value).expect("digest inputs are serialisable"))
}

/// XXH3-64 as 16 hexadecimal digits.
pub(super) fn hash_bytes(bytes: &[u8]) -> String {
    format!("{:016x}", xxh3_64(bytes))
}
