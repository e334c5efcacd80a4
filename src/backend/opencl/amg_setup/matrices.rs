//! The set-up's matrices on the device, and their copies from and to the host.

use bytemuck::Pod;

use super::program::{SetupProgram, check_index_count};
use crate::amg::{CsrMatrix, MAX_WEIGHT_COUNT};
use crate::error::Error;
use crate::runtime::opencl::queue::{Argument, arguments};
use crate::runtime::opencl::scratch::{Array, get_optional_offset};

/// `Matrix` of `cl/amg_common.cl`.
pub struct Matrix<Value = f64> {
    pub row_count: usize,
    pub entry_count: usize,
    row_offsets: Array<u32>,
    columns: Array<u32>,
    values: Option<Array<Value>>,
}

impl<Value> From<&Matrix<Value>> for Argument<'_> {
    fn from(Matrix { row_count, row_offsets, columns, values, .. }: &Matrix<Value>) -> Self {
        Self::from_offsets(&[*row_count, row_offsets.offset, columns.offset, get_optional_offset(values.as_ref())])
    }
}

impl<Value: Pod> Matrix<Value> {
    /// `row_lengths` become the row offsets. Without an `entry_count`, it waits for their sum.
    pub fn from_row_lengths(
        program: &mut SetupProgram,
        row_lengths: Array<u32>,
        row_count: usize,
        entry_count: Option<usize>,
    ) -> Result<Self, Error> {
        let entry_count = match entry_count {
            Some(count) => program.scan_array(&row_lengths, row_count).map(|()| count)?,
            None => program.scan_and_read_total(&row_lengths, row_count)?,
        };
        let scratch = &mut program.scratch;
        let (columns, values) = (scratch.allocate_array(entry_count)?, Some(scratch.allocate_array(entry_count)?));
        Ok(Self { row_count, entry_count, row_offsets: row_lengths, columns, values })
    }

    pub fn upload_matrix(program: &mut SetupProgram, matrix: &CsrMatrix<Value>) -> Result<Self, Error> {
        let pattern = Self::upload_pattern(program, matrix)?;
        Ok(Self { values: Some(program.scratch.upload_array(&matrix.values)?), ..pattern })
    }

    pub fn upload_pattern<T>(program: &mut SetupProgram, matrix: &CsrMatrix<T>) -> Result<Self, Error> {
        Ok(Self {
            row_count: matrix.row_count(),
            entry_count: matrix.columns.len(),
            row_offsets: program.scratch.upload_array(&matrix.row_offsets)?,
            columns: program.scratch.upload_array(&matrix.columns)?,
            values: None,
        })
    }

    /// Frees the values.
    pub fn into_pattern<T>(self) -> Matrix<T> {
        let Self { row_count, entry_count, row_offsets, columns, .. } = self;
        Matrix { row_count, entry_count, row_offsets, columns, values: None }
    }
}

/// `Interpolation` of `cl/amg_common.cl`.
pub struct Interpolation {
    pub row_count: usize,
    pub column_count: usize,
    columns: Array<u32>,
    values: Array<f32>,
}

impl From<&Interpolation> for Argument<'_> {
    fn from(interpolation: &Interpolation) -> Self {
        Self::from_offsets(&[interpolation.row_count, interpolation.columns.offset, interpolation.values.offset])
    }
}

impl Interpolation {
    /// The slots are undefined.
    pub fn new(program: &mut SetupProgram, row_count: usize, column_count: usize) -> Result<Self, Error> {
        let (scratch, slot_count) = (&mut program.scratch, check_index_count(MAX_WEIGHT_COUNT * row_count)?);
        let (columns, values) = (scratch.allocate_array(slot_count)?, scratch.allocate_array(slot_count)?);
        Ok(Self { row_count, column_count, columns, values })
    }

    pub fn slot_count(&self) -> usize {
        MAX_WEIGHT_COUNT * self.row_count
    }

    /// Keeps `column_count` columns. `numbers` is the prefix sum of their flags.
    pub fn select_columns(
        &mut self,
        program: &mut SetupProgram,
        numbers: &Array<u32>,
        column_count: usize,
    ) -> Result<(), Error> {
        self.column_count = column_count;
        program.scratch.launch_kernel("select_columns", self.row_count, &arguments![&*self, numbers])
    }

    /// `entry_count` is the number of used slots.
    pub fn pack_weights(&self, program: &mut SetupProgram, entry_count: usize) -> Result<Matrix<f32>, Error> {
        let row_lengths = program.scratch.allocate_array(self.row_count + 1)?;
        program.scratch.launch_kernel("count_weights", self.row_count, &arguments![self, &row_lengths])?;
        let packed = Matrix::from_row_lengths(program, row_lengths, self.row_count, Some(entry_count))?;
        program.scratch.launch_kernel("pack_weights", self.slot_count(), &arguments![self, &packed])?;
        Ok(packed)
    }
}
