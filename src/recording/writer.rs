//! Appends systems to a sequence file, and stores a pattern or values only when they have changed.

use std::io::{self, Write};
use std::sync::Arc;

use super::layout::{
    FORMAT_VERSION, MAGIC, PATTERN_RECORD, RECORD_HEADER_BYTES, RecordHeader, SYNTHETIC_FLAG, SYSTEM_RECORD,
    VALUES_RECORD, to_little_endian,
};
use crate::matrix::{BlockRows, Pattern};

/// What describes a system, apart from its numbers.
#[derive(Clone, Copy, Default)]
pub struct SystemLabel<'a> {
    /// Without a name, a reader numbers the system.
    pub name: &'a str,
    pub warnings: &'a [String],
    pub is_synthetic: bool,
}

#[derive(Default)]
pub struct SequenceWriter {
    /// The length of the file so far.
    pub offset: u64,
    /// The last pattern and block size, and the offset of their record.
    pattern: Option<((Arc<Pattern>, usize), u64)>,
    /// The header and the offset of the last values record.
    values: Option<(RecordHeader, u64)>,
}

impl SequenceWriter {
    /// `stream` is at [`Self::offset`]. After an error, the writer must be replaced.
    pub fn append_system(
        &mut self,
        stream: &mut dyn Write,
        matrix: &BlockRows,
        rhs: Option<&[f64]>,
        label: SystemLabel,
    ) -> io::Result<()> {
        if self.offset == 0 {
            let header = [MAGIC, FORMAT_VERSION.to_le_bytes()];
            stream.write_all(header.as_flattened())?;
            self.offset = size_of_val(&header) as u64;
        }
        let (pattern_offset, values_offset) =
            (self.append_pattern(stream, matrix)?, self.append_values(stream, matrix)?);
        let lines = [label.name].into_iter().chain(label.warnings.iter().map(String::as_str));
        let text = Vec::from_iter(lines.map(|line| line.replace('\n', " "))).join("\n");
        let fields = [pattern_offset, values_offset, u64::from(label.is_synthetic) * SYNTHETIC_FLAG, text.len() as u64];
        let payload = [&to_little_endian(&fields), text.as_bytes(), &to_little_endian(rhs.unwrap_or_default())];
        self.append_record(stream, RecordHeader::from_payload(SYSTEM_RECORD, &payload), &payload).map(drop)
    }

    fn append_pattern(&mut self, stream: &mut dyn Write, matrix: &BlockRows) -> io::Result<u64> {
        let (pattern, key) = (matrix.pattern(), (Arc::clone(matrix.pattern()), matrix.block_size()));
        if let Some((_, offset)) = self.pattern.as_ref().filter(|(previous, _)| *previous == key) {
            return Ok(*offset);
        }
        let sizes = [matrix.block_size(), pattern.block_row_count(), pattern.block_count()].map(|size| size as u64);
        let [offsets, columns] = [pattern.row_offsets(), pattern.column_indices()].map(to_little_endian);
        let payload = [&*to_little_endian(&sizes), &offsets, &columns];
        let offset = self.append_record(stream, RecordHeader::from_payload(PATTERN_RECORD, &payload), &payload)?;
        Ok(self.pattern.insert((key, offset)).1)
    }

    fn append_values(&mut self, stream: &mut dyn Write, matrix: &BlockRows) -> io::Result<u64> {
        let payload = [&*to_little_endian(matrix.values())];
        let header = RecordHeader::from_payload(VALUES_RECORD, &payload);
        let offset = match self.values {
            Some((previous, offset)) if previous == header => offset,
            _ => self.append_record(stream, header, &payload)?,
        };
        Ok(self.values.insert((header, offset)).1)
    }

    /// Returns the record's offset.
    fn append_record(&mut self, stream: &mut dyn Write, header: RecordHeader, payload: &[&[u8]]) -> io::Result<u64> {
        stream.write_all(&header.to_bytes())?;
        payload.iter().try_for_each(|part| stream.write_all(part))?;
        let end = self.offset + RECORD_HEADER_BYTES as u64 + header.payload_length;
        Ok(std::mem::replace(&mut self.offset, end))
    }
}
