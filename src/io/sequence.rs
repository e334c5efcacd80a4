//! Reads sequence files, which `recording` writes.

use xxhash_rust::xxh3::xxh3_64;

use super::assembly::number_array::{Encoding, NumberArray, take_fields};
use super::assembly::{Assembler, BlockLayout, CompressedArrays, ParsedSystem};
use super::error::Cause;
use crate::matrix::BlockRows;
use crate::recording::layout::{
    FILE_HEADER_BYTES, FORMAT_VERSION, MAGIC, PATTERN_RECORD, RECORD_HEADER_BYTES, RecordHeader, SYNTHETIC_FLAG,
    SYSTEM_RECORD, VALUES_RECORD,
};

pub(super) fn is_sequence(prefix: &[u8]) -> bool {
    prefix.starts_with(&MAGIC)
}

struct Record<'a> {
    offset: usize,
    header: RecordHeader,
    payload: &'a [u8],
}

impl<'a> Record<'a> {
    /// Verifies the header, but not the payload.
    fn parse(file: &'a [u8], offset: usize) -> Result<Self, Cause> {
        let [_, version] = take_fields(&mut { file })?;
        if version != FORMAT_VERSION {
            let cause =
                format!("the sequence has format version {version}; this darcybench reads version {FORMAT_VERSION}");
            return Err(Cause::Malformed(cause));
        }
        let truncated = || {
            Cause::Malformed(format!(
                "truncated: the record at byte {offset} is incomplete; earlier systems are intact"
            ))
        };
        let start = file.get(offset..).unwrap_or_default();
        let mut rest = start;
        let [kind, payload_length, payload_checksum, _] = take_fields(&mut rest).map_err(|_| truncated())?;
        let header = RecordHeader { kind, payload_length, payload_checksum };
        if !cfg!(fuzzing) && !start.starts_with(&header.to_bytes()) {
            return Err(describe_damage(offset));
        }
        let payload = usize::try_from(payload_length).ok().and_then(|length| rest.get(..length));
        Ok(Self { offset, header, payload: payload.ok_or_else(truncated)? })
    }

    fn parse_kind(file: &'a [u8], offset: u64, kind: u64) -> Result<Self, Cause> {
        let record = Self::parse(file, usize::try_from(offset).unwrap_or(usize::MAX))?;
        if record.header.kind == kind { Ok(record) } else { Err(describe_damage(record.offset)) }
    }

    fn verify_payload(&self) -> Result<(), Cause> {
        let is_intact = cfg!(fuzzing) || xxh3_64(self.payload) == self.header.payload_checksum;
        if is_intact { Ok(()) } else { Err(describe_damage(self.offset)) }
    }

    fn get_end(&self) -> usize {
        self.offset + RECORD_HEADER_BYTES + self.payload.len()
    }
}

fn describe_damage(offset: usize) -> Cause {
    Cause::Malformed(format!("the record at byte {offset} is damaged"))
}

/// The fields of a system record.
struct SystemRecord<'a> {
    record: Record<'a>,
    pattern_offset: u64,
    values_offset: u64,
    is_synthetic: bool,
    /// The name, and then the warnings.
    lines: Vec<String>,
    rhs: &'a [u8],
}

impl<'a> SystemRecord<'a> {
    /// Finds the first system record from `offset` on.
    fn find_next(file: &'a [u8], offset: usize) -> Result<Self, Cause> {
        let mut record = Record::parse(file, offset)?;
        while record.header.kind != SYSTEM_RECORD {
            record = Record::parse(file, record.get_end())?;
        }
        let mut rest = record.payload;
        let [pattern_offset, values_offset, flags, text_length] = take_fields(&mut rest)?;
        let (text, rhs) = rest.split_at_checked(text_length as usize).ok_or_else(|| describe_damage(record.offset))?;
        let lines = String::from_utf8_lossy(text).split('\n').map(|line| line.replace(char::is_control, "?")).collect();
        Ok(Self { record, pattern_offset, values_offset, is_synthetic: flags & SYNTHETIC_FLAG != 0, lines, rhs })
    }
}

/// The offset and the name of each system, up to the first incomplete one. Reading that one reports the cause.
pub(super) fn list_systems(file: &[u8]) -> Vec<(usize, Option<String>)> {
    let (mut systems, mut offset) = (Vec::new(), FILE_HEADER_BYTES);
    while offset < file.len() {
        let Ok(mut system) = SystemRecord::find_next(file, offset) else {
            systems.push((offset, None));
            break;
        };
        systems.push((offset, Some(system.lines.swap_remove(0)).filter(|name| !name.is_empty())));
        offset = system.record.get_end();
    }
    systems
}

/// Reads the first system from `offset` on.
pub(super) fn read_system(file: &[u8], offset: usize, assembler: &mut Assembler) -> Result<ParsedSystem, Cause> {
    let system = SystemRecord::find_next(file, offset.max(FILE_HEADER_BYTES))?;
    system.record.verify_payload()?;
    let pattern = Record::parse_kind(file, system.pattern_offset, PATTERN_RECORD)?;
    let values = Record::parse_kind(file, system.values_offset, VALUES_RECORD)?;
    pattern.verify_payload()?;
    assembler.warnings.extend_from_slice(&system.lines[1..]);
    let (verified, matrix) = rayon::join(|| values.verify_payload(), || assemble_matrix(&pattern, &values, assembler));
    verified?;
    let (mut bytes, rhs_length) = (system.rhs, system.rhs.len().div_ceil(size_of::<f64>()) as u64);
    let rhs =
        NumberArray::take(&mut bytes, Encoding::F64_LITTLE, rhs_length, "right-hand side values")?.decode_all()?;
    ParsedSystem::new(matrix?, (rhs_length > 0).then_some(rhs), system.is_synthetic)
}

fn assemble_matrix(pattern: &Record, values: &Record, assembler: &mut Assembler) -> Result<BlockRows, Cause> {
    let mut bytes = pattern.payload;
    let [size @ (1..), cell_count, block_count] = take_fields(&mut bytes)? else {
        return Err(describe_damage(pattern.offset));
    };
    let offsets = NumberArray::take(&mut bytes, Encoding::U32_LITTLE, cell_count.saturating_add(1), "row offsets")?;
    let columns = NumberArray::take(&mut bytes, Encoding::U32_LITTLE, block_count, "column indices")?;
    let value_count = block_count.saturating_mul(size).saturating_mul(size);
    let values = NumberArray::take(&mut { values.payload }, Encoding::F64_LITTLE, value_count, "values")?;
    // Unlike in other formats, block size 1 is no default here.
    assembler.block_size = assembler.block_size.or((size == 1).then_some(1));
    let rows = CompressedArrays::new(offsets.decode_all()?, columns, values, 0)?;
    assembler.assemble_block_rows(rows, size as usize, BlockLayout::RowMajor)
}
