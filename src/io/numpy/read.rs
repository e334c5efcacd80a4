//! Reads the archives of `scipy.sparse.save_npz`, and vectors from `numpy.save` and `numpy.savez`.

use std::borrow::Cow;
use std::io::{Cursor, Read};

use rayon::prelude::*;
use zip::{CompressionMethod, ZipArchive};

use super::npy::{MAGIC, NpyArray};
use crate::io::assembly::number_array::NumberArray;
use crate::io::assembly::symmetry::Symmetry;
use crate::io::assembly::{Assembler, BlockLayout, CompressedArrays, ParsedSystem};
use crate::io::decompress::{MAX_COMPRESSION_RATIO, is_decompression_bomb};
use crate::io::error::{Cause, Excerpt};
use crate::io::format::has_synthetic_comment;
use crate::matrix::BlockRows;
use crate::matrix::assemble::check_square;
use crate::runtime::memory::check_allocation;

const MATRIX_ARRAYS: [&str; 9] = ["format", "shape", "data", "indices", "indptr", "row", "col", "coords", "offsets"];
pub(super) const RHS_ARRAYS: [&str; 2] = ["b", "rhs"];
/// The offsets, in a zip member's header, of the length of its name and of the name.
const NAME_LENGTH_OFFSET: usize = 26;
const NAME_OFFSET: usize = 30;
const CHECKSUM_TASK_BYTES: usize = 1 << 20;

/// Whether the start of a file is that of a sparse matrix or of other arrays; `None` for another format.
pub fn detect_matrix(prefix: &[u8]) -> Option<bool> {
    if prefix.starts_with(MAGIC) {
        return Some(false);
    }
    let length = u16::from_le_bytes(*prefix.get(NAME_LENGTH_OFFSET..)?.first_chunk()?);
    let name = prefix.get(NAME_OFFSET..)?.get(..length.into())?.strip_suffix(b".npy")?;
    prefix.starts_with(b"PK\x03\x04").then(|| MATRIX_ARRAYS.iter().any(|array| array.as_bytes() == name))
}

#[derive(Clone)]
struct Archive<'a> {
    bytes: &'a [u8],
    directory: ZipArchive<Cursor<&'a [u8]>>,
}

fn describe_damage(cause: impl ToString) -> Cause {
    Cause::Malformed(format!("the .npz archive is truncated or damaged ({})", cause.to_string()))
}

impl<'a> Archive<'a> {
    fn open(bytes: &'a [u8]) -> Result<Self, Cause> {
        Ok(Self { bytes, directory: ZipArchive::new(Cursor::new(bytes)).map_err(describe_damage)? })
    }

    fn find_member(&self, array_name: &str) -> Option<usize> {
        self.directory.index_for_name(&format!("{array_name}.npy"))
    }

    fn find_rhs(&self) -> Option<usize> {
        RHS_ARRAYS.iter().find_map(|name| self.find_member(name))
    }

    fn read_array(&self, name: &str) -> Result<Cow<'a, [u8]>, Cause> {
        let missing =
            || Cause::Malformed(format!("the archive has no array `{name}`; write it with scipy.sparse.save_npz"));
        self.read_member(self.find_member(name).ok_or_else(missing)?)
    }

    /// An uncompressed member is borrowed.
    fn read_member(&self, index: usize) -> Result<Cow<'a, [u8]>, Cause> {
        let mut directory = self.directory.clone();
        let member = directory.by_index(index).map_err(describe_damage)?;
        let size = member.size();
        if member.compression() == CompressionMethod::Stored {
            let start = member.data_start().and_then(|start| self.bytes.get(usize::try_from(start).ok()?..));
            let bytes = start.and_then(|rest| rest.get(..usize::try_from(size).ok()?));
            let bytes = bytes.filter(|bytes| cfg!(fuzzing) || compute_checksum(bytes) == member.crc32());
            return bytes.map(Cow::Borrowed).ok_or_else(|| describe_damage("invalid checksum"));
        }
        if is_decompression_bomb(self.bytes.len() as u64, size) {
            let cause = format!("the compression ratio exceeds {MAX_COMPRESSION_RATIO}; save it with compressed=False");
            return Err(Cause::Malformed(cause));
        }
        check_allocation(size as usize)?;
        let mut bytes = Vec::with_capacity(size as usize);
        // The zip crate verifies the checksum when a read reaches the end.
        member.take(size + 1).read_to_end(&mut bytes).map_err(describe_damage)?;
        if bytes.len() as u64 == size { Ok(bytes.into()) } else { Err(describe_damage("invalid member size")) }
    }

    /// Decompresses the arrays in parallel.
    fn read_arrays(&self, names: &[&str]) -> Result<Vec<Cow<'a, [u8]>>, Cause> {
        names.par_iter().map(|name| self.read_array(name)).collect::<Vec<_>>().into_iter().collect()
    }
}

fn compute_checksum(bytes: &[u8]) -> u32 {
    let hash_chunk = |chunk| {
        let mut hasher = crc32fast::Hasher::new();
        hasher.update(chunk);
        hasher
    };
    let combine = |mut left: crc32fast::Hasher, right| {
        left.combine(&right);
        left
    };
    bytes.par_chunks(CHECKSUM_TASK_BYTES).map(hash_chunk).reduce(crc32fast::Hasher::new, combine).finalize()
}

pub fn has_rhs(bytes: &[u8]) -> bool {
    Archive::open(bytes).is_ok_and(|archive| archive.find_rhs().is_some())
}

pub fn read_system(bytes: &[u8], assembler: &mut Assembler) -> Result<ParsedSystem, Cause> {
    if bytes.starts_with(MAGIC) {
        let cause = "a .npy file can only be a right-hand side; write a matrix with scipy.sparse.save_npz";
        return Err(Cause::Malformed(cause.into()));
    }
    let archive = Archive::open(bytes)?;
    // The name is bytes or UTF-32.
    let storage: Vec<u8> =
        NpyArray::parse(&archive.read_array("format")?)?.data.iter().copied().filter(|&byte| byte != 0).collect();
    let row_count = match NpyArray::parse(&archive.read_array("shape")?)?.get_numbers()?.decode_all::<u32>()?[..] {
        [rows, columns] => check_square(rows as usize, columns as usize)?,
        _ => return Err(Cause::NotMatrix),
    };
    let names: &[&str] = match &storage[..] {
        b"csr" | b"csc" | b"bsr" => &["data", "indices", "indptr"],
        b"coo" if archive.find_member("coords").is_some() => &["data", "coords"],
        b"coo" => &["data", "row", "col"],
        b"dia" => &["data", "offsets"],
        name => return Err(Cause::Malformed(format!("the sparse format {} is not supported", Excerpt::new(name)))),
    };
    let members = archive.read_arrays(names)?;
    let arrays = members.iter().map(|bytes| NpyArray::parse(bytes)).collect::<Result<Vec<_>, _>>()?;
    let matrix = assemble_arrays(&storage, row_count, &arrays, assembler)?;
    let rhs = archive.find_rhs().map(|index| read_npy_vector(&archive.read_member(index)?, &mut assembler.warnings));
    ParsedSystem::new(matrix, rhs.transpose()?, has_synthetic_comment(archive.directory.comment()))
}

/// `arrays` are the values, and then the index arrays of the `storage` format.
fn assemble_arrays(
    storage: &[u8],
    row_count: usize,
    arrays: &[NpyArray],
    assembler: &mut Assembler,
) -> Result<BlockRows, Cause> {
    let get_numbers = |index: usize| arrays[index].get_numbers();
    let compress = |values| CompressedArrays::new(get_numbers(2)?.decode_all()?, get_numbers(1)?, values, 0);
    // Reordered values, so that each case below sees C's order.
    let reordered = arrays[0].is_fortran_order.then(|| arrays[0].decode_in_c_order()).transpose()?;
    let values = reordered.as_deref().map_or_else(|| get_numbers(0), |values| Ok(NumberArray::from_parsed(values)))?;
    let shapes: Vec<_> = arrays.iter().map(|array| &array.shape[..]).collect();
    match (storage, &shapes[..]) {
        (b"csr" | b"csc", &[&[count], &[index_count], &[offset_count]])
            if count == index_count && offset_count == row_count + 1 =>
        {
            match storage {
                b"csr" => assembler.assemble_rows(&compress(values)?, 1),
                _ => assembler.assemble_columns(compress(values)?, Symmetry::General),
            }
        }
        (b"bsr", &[&[count, height, width], &[index_count], &[offset_count]])
            if count == index_count
                && [height, width].iter().all(|&size| row_count.is_multiple_of(size))
                && offset_count == row_count / height + 1 =>
        {
            match height == width {
                true => assembler.assemble_block_rows(compress(values)?, height, BlockLayout::RowMajor),
                false => assembler.assemble_rectangular_blocks(compress(values)?, [height, width]),
            }
        }
        (b"coo", &[&[count], &[rows], &[columns]]) if count == rows && count == columns => {
            assembler.assemble_coordinates(row_count, [get_numbers(1)?, get_numbers(2)?, values], 0)
        }
        (b"coo", &[&[count], &[2, index_count]]) if count == index_count => {
            let coordinates = arrays[1].decode_in_c_order()?;
            let [rows, columns] = [&coordinates[..count], &coordinates[count..]].map(NumberArray::from_parsed);
            assembler.assemble_coordinates(row_count, [rows, columns, values], 0)
        }
        (b"dia", &[&[count, length], &[offset_count]]) if count == offset_count => {
            assembler.assemble_diagonals(row_count, &get_numbers(1)?.decode_all()?, &values, length)
        }
        _ => {
            let shapes: String = format!("{shapes:?}").chars().take(120).collect();
            Err(Cause::Malformed(format!("arrays of the shapes {shapes} do not form a matrix of {row_count} rows")))
        }
    }
}

/// Reads a `.npy` file, or an archive's array `b` or `rhs`, or its only array.
pub fn read_vector(bytes: &[u8], warnings: &mut Vec<String>) -> Result<Vec<f64>, Cause> {
    if bytes.starts_with(MAGIC) {
        return read_npy_vector(bytes, warnings);
    }
    let archive = Archive::open(bytes)?;
    let index = archive.find_rhs().or((archive.directory.len() == 1).then_some(0));
    let missing = || Cause::Malformed("the archive has no array `b` or `rhs`; write the vector with numpy.save".into());
    read_npy_vector(&archive.read_member(index.ok_or_else(missing)?)?, warnings)
}

fn read_npy_vector(bytes: &[u8], warnings: &mut Vec<String>) -> Result<Vec<f64>, Cause> {
    let array = NpyArray::parse(bytes)?;
    match array.shape[..] {
        [_] | [_, 1] | [1, _] => Ok(array.get_numbers()?.decode_all()?),
        [row_count, column_count @ (1..)] if row_count > column_count => {
            warnings.push(format!("the file has {column_count} columns; the first is used"));
            Ok(array.decode_in_c_order()?.into_iter().step_by(column_count).collect())
        }
        [row_count, column_count] => Err(Cause::NotVector { row_count, column_count }),
        _ => Err(Cause::Malformed(format!("an array of {} dimensions is not a right-hand side", array.shape.len()))),
    }
}
