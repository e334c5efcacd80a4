//! Reads a segmented voxel image: one byte per voxel, x fastest, and no header.

use std::fs::{self, File};
use std::io::Read;
use std::path::Path;

use itertools::Itertools;

use super::voxels::{Voxels, to_index};
use crate::Error;
use crate::workloads::capacity::count_cells;
use crate::workloads::definition::WarningCallback;

/// The signatures of files that are mistaken for raw images.
const OTHER_FORMATS: [(&[u8], &str); 9] = [
    (b"\x1f\x8b", "gzip"),
    (b"\x28\xb5\x2f\xfd", "zstd"),
    (b"PK\x03\x04", "zip"),
    (b"II*\0", "TIFF"),
    (b"MM\0*", "TIFF"),
    (b"\x93NUMPY", "NumPy"),
    (b"\x89HDF", "HDF5"),
    (b"NRRD", "NRRD"),
    (b"ObjectType", "MetaImage header"),
];

/// Appends the image's mirror image along x, which makes it periodic in the direction of the flow. A solid layer seals
/// each other axis along which the image varies, or the lattice would join unrelated pores of opposite sides.
/// `check_grid` gets the grid of the result, and the first time before the voxels are read.
pub fn read_mirrored_image(
    path: &Path,
    check_grid: fn([usize; 3]) -> Result<(), Error>,
    warn: WarningCallback,
) -> Result<Voxels, Error> {
    let to_error = |cause: String| Error::Invalid(format!("{}: {cause}", path.display()));
    let named_grid = parse_grid_in_name(path);
    let [nx, ny, nz] = find_image_grid(path, named_grid).map_err(to_error)?;
    let check_mirrored_grid = |grid| {
        check_grid(grid).map_err(|error| match error {
            Error::Invalid(cause) => to_error(format!("with its mirror image it is {cause}")),
            other => other,
        })
    };
    check_mirrored_grid([nx.saturating_mul(2), ny, nz])?;
    let bytes = fs::read(path).map_err(|error| to_error(error.to_string()))?;
    if bytes.len() != nx * ny * nz {
        return Err(to_error("the file changed while it was read".into()));
    }
    let pore_value = find_pore_value(&bytes).map_err(to_error)?;
    if named_grid.is_none() {
        // A cube of 64-bit integers also has a cubic number of bytes.
        if nx % 2 == 0 && bytes.chunks(8).all(|word| word[1..] == [0; 7]) {
            return Err(to_error(format!("it seems to have 64-bit voxels; save it as uint8, or {NAME_ADVICE}")));
        }
        warn(format!("{}: its name has no grid, so it is read as a cube of {nx}x{ny}x{nz}", path.display()));
    }
    let varies_along_y = bytes.chunks(nx * ny).any(|plane| !plane.chunks(nx).all_equal());
    let varies_along_z = !bytes.chunks(nx * ny).all_equal();
    let grid = [2 * nx, ny + usize::from(varies_along_y), nz + usize::from(varies_along_z)];
    check_mirrored_grid(grid)?;
    let mut is_pore = vec![false; count_cells(grid)];
    for (index, row) in bytes.chunks(nx).enumerate() {
        let voxels = is_pore[to_index(grid, [0, index % ny, index / ny])..].iter_mut();
        voxels.zip(row.iter().chain(row.iter().rev())).for_each(|(is_pore, &byte)| *is_pore = byte == pore_value);
    }
    Ok(Voxels { grid, seal_count: is_pore.len() - 2 * bytes.len(), is_pore })
}

const NAME_ADVICE: &str = "put its grid in its name, as in rock_300x200x100.raw";

/// The last `NXxNYxNZ` in the file name.
fn parse_grid_in_name(path: &Path) -> Option<[usize; 3]> {
    let name = path.file_name()?.to_string_lossy().to_lowercase();
    name.rsplit(|character: char| !character.is_ascii_digit() && character != 'x').find_map(|word| {
        let extents = word.trim_matches('x').split('x').map(|extent| extent.parse().ok());
        extents.collect::<Option<Vec<usize>>>()?.try_into().ok()
    })
}

/// Reads only the length and the signature.
fn find_image_grid(path: &Path, named_grid: Option<[usize; 3]>) -> Result<[usize; 3], String> {
    let metadata = fs::metadata(path).map_err(|error| error.to_string())?;
    if !metadata.is_file() {
        return Err("expected a raw voxel image, but it is not a regular file".into());
    }
    let mut signature = Vec::new();
    File::open(path).and_then(|file| file.take(16).read_to_end(&mut signature)).map_err(|error| error.to_string())?;
    if let Some((_, format)) = OTHER_FORMATS.iter().find(|(magic, _)| signature.starts_with(magic)) {
        return Err(format!("it is a {format} file; lbm reads raw voxels of one byte each, without a header"));
    }
    let length = usize::try_from(metadata.len()).unwrap_or(usize::MAX);
    let grid @ [nx, ny, nz] = named_grid.unwrap_or([(length as f64).cbrt().round() as usize; 3]);
    match count_cells(grid) {
        _ if length == 0 => Err("the file is empty".into()),
        count if count == length => Ok(grid),
        _ if named_grid.is_none() => {
            Err(format!("its {length} bytes are not a cube of one-byte voxels; {NAME_ADVICE}"))
        }
        count if length.is_multiple_of(count) => {
            Err(format!("it has {} bytes per voxel of {nx}x{ny}x{nz}; save it as uint8", length / count))
        }
        count => Err(format!("{nx}x{ny}x{nz} voxels need {count} bytes, but the file has {length}")),
    }
}

/// The lower of two values, or 0 if there is only one.
fn find_pore_value(bytes: &[u8]) -> Result<u8, String> {
    let mut is_present = [false; 256];
    bytes.iter().for_each(|&byte| is_present[usize::from(byte)] = true);
    match is_present.iter().positions(|&is_present| is_present).collect_vec()[..] {
        [] | [_] => Ok(0),
        [lower, _] => Ok(lower as u8),
        ref values => Err(format!(
            "it has {} distinct values; segment it into two, the lower for pores and the higher for solid",
            values.len()
        )),
    }
}
