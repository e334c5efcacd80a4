//! The launches of `cl/amg_products.cl`.

use super::matrices::{Interpolation, Matrix};
use super::program::{SetupProgram, check_index_count};
use crate::amg::MAX_WEIGHT_COUNT;
use crate::error::Error;
use crate::runtime::opencl::queue::{Argument, arguments};
use crate::runtime::opencl::scratch::Array;

/// Returns `P^T`.
pub fn transpose_interpolation(
    program: &mut SetupProgram,
    interpolation: &Interpolation,
) -> Result<Matrix<f32>, Error> {
    let (slot_count, row_count) = (interpolation.slot_count(), interpolation.column_count);
    let [counts] = program.allocate_zeroed([row_count])?;
    let ([list_indices, lists], _) = program.scratch.allocate_arrays::<u32, _>([slot_count; 2])?;
    let arguments = arguments![interpolation, &counts, &list_indices];
    program.scratch.launch_kernel("count_column_entries", slot_count, &arguments)?;
    let restriction = Matrix::from_row_lengths(program, counts, row_count, None)?;
    let arguments = arguments![interpolation, &restriction, &list_indices, &lists];
    program.scratch.launch_kernel("list_column_entries", slot_count, &arguments)?;
    let arguments = arguments![interpolation, &restriction, &lists];
    program.scratch.launch_kernel("sort_column_entries", restriction.entry_count, &arguments)?;
    Ok(restriction)
}

/// Returns `A P`.
pub fn multiply_interpolation(
    program: &mut SetupProgram,
    matrix: &Matrix,
    interpolation: &Interpolation,
) -> Result<Matrix, Error> {
    let slot_count = check_index_count(MAX_WEIGHT_COUNT * matrix.entry_count)?;
    let kernels = ["insert_interpolated_columns", "multiply_interpolation"];
    multiply_factors(program, kernels, matrix, &arguments![interpolation], slot_count)
}

/// Returns `P^T (A P)`.
pub fn multiply_restriction(
    program: &mut SetupProgram,
    restriction: &Matrix<f32>,
    product: &Matrix,
) -> Result<Matrix, Error> {
    let table_offsets = program.scratch.allocate_array(restriction.row_count + 1)?;
    let arguments = arguments![restriction, product, &table_offsets];
    program.scratch.launch_kernel("compute_table_sizes", restriction.row_count, &arguments)?;
    let slot_count = program.scan_and_read_total(&table_offsets, restriction.row_count)?;
    let kernels = ["insert_restricted_columns", "multiply_restriction"];
    multiply_factors(program, kernels, restriction, &arguments[1..], slot_count)
}

/// Runs a product's symbolic and numeric kernel, which take `left` and then `right`. The rows' hash tables have
/// `slot_count` slots in all.
fn multiply_factors<Value>(
    program: &mut SetupProgram,
    [symbolic_kernel, numeric_kernel]: [&'static str; 2],
    left: &Matrix<Value>,
    right: &[Argument],
    slot_count: usize,
) -> Result<Matrix, Error> {
    let [counts, keys] = program.allocate_zeroed([left.row_count, slot_count])?;
    let lists: Array<u32> = program.scratch.allocate_array(slot_count)?;
    let sets = Argument::from_offsets(&[keys.offset, lists.offset, counts.offset]);
    program.scratch.launch_kernel(symbolic_kernel, left.entry_count, &[&arguments![left], right, &[sets]].concat())?;
    drop(keys);
    let product = Matrix::from_row_lengths(program, counts, left.row_count, None)?;
    let arguments = [&arguments![left], right, &arguments![&lists, &product]].concat();
    program.scratch.launch_kernel(numeric_kernel, product.entry_count, &arguments)?;
    Ok(product)
}
