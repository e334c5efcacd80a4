//! Writes what `scipy.sparse.load_npz` reads.

use std::io::{self, Write};

use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

use super::npy::format_header;
use super::read::RHS_ARRAYS;
use crate::io::format::SYNTHETIC_COMMENT;
use crate::matrix::BlockMatrix;
use crate::recording::to_little_endian;

/// Writes an uncompressed BSR array, or CSR at block size 1. SciPy ignores the right-hand side's array.
pub fn write_system(
    stream: &mut dyn Write,
    matrix: &BlockMatrix,
    rhs: Option<&[f64]>,
    is_synthetic: bool,
) -> io::Result<()> {
    let (size, pattern, row_count) = (matrix.block_size(), matrix.pattern(), matrix.unknown_count());
    let mut archive = ZipWriter::new_stream(stream);
    if is_synthetic {
        archive.set_comment(SYNTHETIC_COMMENT)?;
    }
    let mut write_array = |name: &str, data_type: &str, shape: &[usize], data: &[u8]| {
        let options = SimpleFileOptions::default().compression_method(CompressionMethod::Stored);
        archive.start_file(format!("{name}.npy"), options.large_file(data.len() > i32::MAX as usize))?;
        archive.write_all(&format_header(data_type, shape))?;
        archive.write_all(data)
    };
    let index_type = if i32::try_from(pattern.block_count()).is_ok() { "<i4" } else { "<u4" };
    for (name, indices) in [("indices", pattern.column_indices()), ("indptr", pattern.row_offsets())] {
        write_array(name, index_type, &[indices.len()], &to_little_endian(indices))?;
    }
    let (storage, shape) = if size == 1 {
        (b"csr", &[pattern.block_count()][..])
    } else {
        (b"bsr", &[pattern.block_count(), size, size][..])
    };
    write_array("format", "|S3", &[], storage)?;
    write_array("shape", "<i8", &[2], &to_little_endian(&[row_count as i64; 2]))?;
    write_array("data", "<f8", shape, &to_little_endian(matrix.values()))?;
    write_array("_is_array", "|b1", &[], &[1])?;
    if let Some(rhs) = rhs {
        write_array(RHS_ARRAYS[0], "<f8", &[rhs.len()], &to_little_endian(rhs))?;
    }
    Ok(archive.finish().map(drop)?)
}
