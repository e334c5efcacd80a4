//! The storage format of the monthly matrices for SpMV, on every device.
//!
//! A row's off-diagonal entries are stored in zero-padded groups of four (quads). The diagonal is stored separately in
//! double precision, and compensates for the rounding errors of its column, so that single precision conserves mass.

use bytemuck::Pod;

use super::Ocean;
use crate::matrix::Pattern;
use crate::runtime::cpu::storage_scalar::StorageScalar;
use crate::{BlockMatrix, Error, Precision};

pub const QUAD: usize = 4;

/// The sizes in bytes of a stored value and a column index.
#[derive(Clone, Copy)]
pub struct StorageSizes {
    pub value: usize,
    pub index: usize,
}

impl StorageSizes {
    pub fn new(ocean: &Ocean, precision: Precision) -> Self {
        Self {
            value: if precision == Precision::Mixed { 4 } else { 8 },
            index: if ocean.cell_count() <= 1 << 16 { 2 } else { 4 },
        }
    }

    /// The minimum memory traffic of one SpMV: two months, the pattern, and the tracers in and out.
    pub fn count_spmv_bytes(self, matrix: &BlockMatrix, accumulates: bool) -> usize {
        let bytes_per_row = 4 + 2 * 8 + 16 * if accumulates { 3 } else { 2 };
        (matrix.entry_count() - matrix.block_row_count()) * (2 * self.value + self.index)
            + matrix.block_row_count() * bytes_per_row
    }
}

/// `M` is the device's buffer type.
pub struct PackedMatrices<M> {
    pub quad_count: usize,
    /// The first quad of each row, followed by `quad_count`.
    pub row_offsets: M,
    pub columns: M,
    pub values: Vec<M>,
    pub diagonals: Vec<M>,
}

type Upload<'a, M> = &'a mut dyn FnMut(&[u8]) -> Result<M, Error>;

impl<M> PackedMatrices<M> {
    /// `A_exp` and `A_imp`.
    pub fn pack_operators(ocean: &Ocean, sizes: StorageSizes, upload: Upload<M>) -> Result<[Self; 2], Error> {
        let volumes = ocean.compute_volumes();
        Ok([Self::new(&ocean.explicit, &volumes, sizes, upload)?, Self::new(&ocean.implicit, &volumes, sizes, upload)?])
    }

    fn new(months: &[BlockMatrix], volumes: &[f64], sizes: StorageSizes, upload: Upload<M>) -> Result<Self, Error> {
        let pattern = months[0].pattern();
        let mut row_offsets = vec![0];
        (0..pattern.block_row_count()).for_each(|row| {
            row_offsets.push(row_offsets[row] + (pattern.row_columns(row).len() - 1).div_ceil(QUAD) as u32)
        });
        let columns = match sizes.index {
            2 => pack_entries(pattern, &row_offsets, |_, position| pattern.column_indices()[position] as u16),
            _ => pack_entries(pattern, &row_offsets, |_, position| pattern.column_indices()[position]),
        };
        let (mut values, mut diagonals) = (Vec::new(), Vec::new());
        for month in months {
            let pack_values = if sizes.value == 4 { pack_values::<f32> } else { pack_values::<f64> };
            let (off_diagonal, diagonal) = pack_values(month, &row_offsets, volumes);
            values.push(upload(&off_diagonal)?);
            diagonals.push(upload(bytemuck::cast_slice(&diagonal))?);
        }
        let quad_count = row_offsets[pattern.block_row_count()] as usize;
        Ok(Self {
            quad_count,
            row_offsets: upload(bytemuck::cast_slice(&row_offsets))?,
            columns: upload(&columns)?,
            values,
            diagonals,
        })
    }
}

fn pack_values<T: StorageScalar>(matrix: &BlockMatrix, row_offsets: &[u32], volumes: &[f64]) -> (Vec<u8>, Vec<f64>) {
    let (pattern, values) = (matrix.pattern(), matrix.values());
    let mut rounding_errors = vec![0.0; volumes.len()];
    let packed = pack_entries(pattern, row_offsets, |row, position| {
        let rounded = T::from_f64(values[position]);
        rounding_errors[pattern.column_indices()[position] as usize] +=
            volumes[row] * (values[position] - rounded.to_f64());
        rounded
    });
    (
        packed,
        (0..volumes.len())
            .map(|cell| values[pattern.find_diagonal(cell)] + rounding_errors[cell] / volumes[cell])
            .collect(),
    )
}

/// Packs `get_field(row, position)` of each off-diagonal entry into quads.
fn pack_entries<T: Pod>(
    pattern: &Pattern,
    row_offsets: &[u32],
    mut get_field: impl FnMut(usize, usize) -> T,
) -> Vec<u8> {
    let mut bytes = vec![0; QUAD * size_of::<T>() * row_offsets[pattern.block_row_count()] as usize];
    for (row, &start) in row_offsets[..pattern.block_row_count()].iter().enumerate() {
        let (slots, diagonal) = (&mut bytes[QUAD * size_of::<T>() * start as usize..], pattern.find_diagonal(row));
        let positions = pattern.row_range(row).filter(|&position| position != diagonal);
        for (slot, position) in slots.chunks_exact_mut(size_of::<T>()).zip(positions) {
            slot.copy_from_slice(bytemuck::bytes_of(&get_field(row, position)));
        }
    }
    bytes
}
