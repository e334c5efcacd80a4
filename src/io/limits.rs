//! Bounds that keep malformed input from consuming unbounded time or memory.

pub(super) const MAX_LINE_BYTES: usize = 1 << 20;
pub(super) const MAX_HEADER_LINES: usize = 1_000_000;
/// Applies to the header, and to the total size of the chunks that hold almost no entries.
pub(super) const MAX_PADDING_BYTES: usize = 1 << 27;
pub(super) const MAX_ARCHIVE_MEMBERS: usize = 10_000;
