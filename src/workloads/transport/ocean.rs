//! Water columns, and the monthly matrices that move tracers between their cells.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::matrix::{BlockMatrix, Pattern, ShapeError};

/// A transport problem. Cells are numbered from the surface down, column by column.
pub struct Ocean {
    pub(super) columns: Vec<Column>,
    /// The layer thicknesses, in metres.
    pub(super) thicknesses: Vec<f64>,
    /// `A_exp` of each month, with a common sparsity pattern.
    pub(super) explicit: Vec<BlockMatrix>,
    /// `A_imp`, likewise.
    pub(super) implicit: Vec<BlockMatrix>,
    /// Whether it was generated, now or before it was written to files.
    pub(super) is_synthetic: bool,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Column {
    /// The number of cells.
    pub layers: u32,
    /// In degrees north.
    pub latitude: f64,
    /// In an arbitrary unit, common to all columns.
    pub area: f64,
}

impl Ocean {
    /// The number of unknowns per tracer.
    pub(super) fn cell_count(&self) -> usize {
        self.explicit[0].block_row_count()
    }

    /// The entry count of one month's two matrices.
    pub(super) fn entry_count(&self) -> usize {
        self.explicit[0].entry_count() + self.implicit[0].entry_count()
    }

    pub(super) fn month_count(&self) -> usize {
        self.explicit.len()
    }

    /// The cell volumes. A tracer's mass is the volume-weighted sum of its values.
    pub(super) fn compute_volumes(&self) -> Vec<f64> {
        let iter_volumes = |column: &Column| {
            let area = column.area;
            self.thicknesses[..column.layers as usize].iter().map(move |thickness| area * thickness)
        };
        self.columns.iter().flat_map(iter_volumes).collect()
    }

    /// The first cell index of each column, followed by the cell count.
    pub(super) fn compute_column_offsets(&self) -> Vec<u32> {
        let ends = self.columns.iter().scan(0, |end, column| {
            *end += column.layers;
            Some(*end)
        });
        [0].into_iter().chain(ends).collect()
    }

    pub(super) fn compute_fingerprint(&self) -> u64 {
        let columns = self.columns.iter().flat_map(|column| [column.layers.into(), column.latitude, column.area]);
        let geometry: Vec<f64> = columns.chain(self.thicknesses.iter().copied()).collect();
        let matrices = self.explicit.iter().chain(&self.implicit);
        let hashes: Vec<u64> = matrices.map(|matrix| matrix.compute_fingerprint(&geometry)).collect();
        xxhash_rust::xxh3::xxh3_64(bytemuck::cast_slice(&hashes))
    }
}

pub fn build_pattern<R: Iterator<Item = u32>>(rows: impl Iterator<Item = R>) -> Result<Arc<Pattern>, ShapeError> {
    let (mut row_offsets, mut columns) = (vec![0], Vec::new());
    for row in rows {
        columns.extend(row);
        row_offsets.push(columns.len().try_into().map_err(|_| ShapeError::TooLarge)?);
    }
    Pattern::new(row_offsets, columns).map(Arc::new)
}
