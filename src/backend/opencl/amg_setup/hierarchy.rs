//! The loop over the levels, and the launches of `cl/amg_interpolation.cl`.

use std::time::Duration;

use super::matrices::{Interpolation, Matrix};
use super::products::{multiply_interpolation, multiply_restriction, transpose_interpolation};
use super::program::{SetupProgram, check_index_count};
use super::splitting::{Strength, split_points};
use crate::amg::{CsrMatrix, CsrPattern, MAX_COARSENING_RATIO, MAX_COARSEST_ROWS};
use crate::error::Error;
use crate::runtime::opencl::OpenClDevice;
use crate::runtime::opencl::queue::{Buffer, arguments};

/// The arena's initial size for each entry of the finest matrix. Reservoir grids need 60 to 75.
const ARENA_BYTES_PER_ENTRY: usize = 80;
/// `seed_bits` of [`split_points`]. Sparse seeds give a more regular and denser coarse level.
const FINEST_SEED_BITS: usize = 0;
const SKIPPED_SEED_BITS: usize = 7;
const COARSE_SEED_BITS: usize = 0;

/// `P`, `P^T`, `A P` and `P^T A P`. Only the first two have values.
type Level = [Matrix<f32>; 4];

/// A hierarchy in the set-up's arena, in the matrix's own cell order.
pub struct DeviceHierarchy {
    pub(super) program: SetupProgram,
    pub(super) finest: Matrix<f32>,
    /// The last `P^T A P` is dense.
    pub(super) levels: Vec<Level>,
    /// For the plan's columns. It is allocated here, while the host can still take over.
    pub(super) columns: Buffer,
}

impl DeviceHierarchy {
    /// The columns of `finest` must ascend.
    pub fn new(device: &'static OpenClDevice, group_size: usize, finest: &CsrMatrix) -> Result<Self, Error> {
        let mut program = SetupProgram::new(device, group_size)?;
        program.scratch.reserve_bytes(ARENA_BYTES_PER_ENTRY * finest.columns.len())?;
        let finest = Matrix::upload_matrix(&mut program, finest)?;
        let levels = build_levels(&mut program, &finest)?;
        let level_entries: usize = levels.as_flattened().iter().map(|matrix| matrix.entry_count).sum();
        let entry_count = check_index_count(finest.entry_count + level_entries)?;
        let columns = program.scratch.queue.allocate_zeroed(size_of::<u32>() * entry_count)?;
        Ok(Self { program, finest: finest.into_pattern(), levels, columns })
    }

    pub fn get_compile_time(&self) -> Duration {
        self.program.scratch.queue.compile_time
    }
}

fn build_levels(program: &mut SetupProgram, finest: &Matrix) -> Result<Vec<Level>, Error> {
    let (strength, mut interpolation) = build_interpolation(program, finest, FINEST_SEED_BITS)?;
    compose_with_next_level(program, finest, &strength, &mut interpolation)?;
    let (mut transfer, mut coarse) = build_level(program, finest, strength, interpolation)?;
    let mut levels = Vec::new();
    loop {
        let [interpolation, restriction, product] = transfer;
        if coarse.row_count <= MAX_COARSEST_ROWS {
            let dense = Matrix::upload_pattern(program, &CsrPattern::from_dense_size(coarse.row_count))?;
            levels.push([interpolation, restriction, product, dense]);
            return Ok(levels);
        }
        let (strength, next_interpolation) = build_interpolation(program, &coarse, COARSE_SEED_BITS)?;
        let next_level = build_level(program, &coarse, strength, next_interpolation)?;
        levels.push([interpolation, restriction, product, coarse.into_pattern()]);
        (transfer, coarse) = next_level;
    }
}

/// Returns `P`, `P^T` and the pattern of `A P`, and then `P^T A P`.
fn build_level(
    program: &mut SetupProgram,
    matrix: &Matrix,
    strength: Strength,
    mut interpolation: Interpolation,
) -> Result<([Matrix<f32>; 3], Matrix), Error> {
    let Products { restriction, product, coarse } = coarsen_matrix(program, matrix, &strength, &mut interpolation)?;
    let interpolation = interpolation.pack_weights(program, restriction.entry_count)?;
    Ok(([interpolation, restriction, product.into_pattern()], coarse))
}

/// `P` has no columns if the coarse level would exceed [`MAX_COARSENING_RATIO`].
fn build_interpolation(
    program: &mut SetupProgram,
    matrix: &Matrix,
    seed_bits: usize,
) -> Result<(Strength, Interpolation), Error> {
    let (row_count, (strength, mut numbers)) = (matrix.row_count, split_points(program, matrix, seed_bits)?);
    let mut coarse_count = program.scan_and_read_total(&numbers, row_count)?;
    if coarse_count as f64 > MAX_COARSENING_RATIO * row_count as f64 {
        ([numbers], coarse_count) = (program.allocate_zeroed([row_count])?, 0);
    }
    let interpolation = Interpolation::new(program, row_count, coarse_count)?;
    let item_count = program.count_team_items(row_count);
    let arguments = arguments![matrix, &strength, &numbers, &interpolation];
    program.scratch.launch_kernel("build_interpolation", item_count, &arguments)?;
    Ok((strength, interpolation))
}

/// Coarsens a second time, so that `first` skips a level.
fn compose_with_next_level(
    program: &mut SetupProgram,
    matrix: &Matrix,
    strength: &Strength,
    first: &mut Interpolation,
) -> Result<(), Error> {
    let skipped = coarsen_matrix(program, matrix, strength, first)?.coarse;
    if skipped.row_count <= MAX_COARSEST_ROWS {
        return Ok(());
    }
    let (_, second) = build_interpolation(program, &skipped, SKIPPED_SEED_BITS)?;
    if second.column_count == 0 {
        return Ok(());
    }
    first.column_count = second.column_count;
    program.scratch.launch_kernel("compose_interpolations", first.row_count, &arguments![&*first, &second])
}

/// `P^T`, `A P` and `P^T A P`.
struct Products {
    restriction: Matrix<f32>,
    product: Matrix,
    coarse: Matrix,
}

/// Removes the columns of `interpolation` that give singular coarse rows.
fn coarsen_matrix(
    program: &mut SetupProgram,
    matrix: &Matrix,
    strength: &Strength,
    interpolation: &mut Interpolation,
) -> Result<Products, Error> {
    loop {
        let restriction = transpose_interpolation(program, interpolation)?;
        let product = multiply_interpolation(program, matrix, interpolation)?;
        let coarse = multiply_restriction(program, &restriction, &product)?;
        let numbers = program.scratch.allocate_array(coarse.row_count + 1)?;
        let arguments = arguments![&coarse, &restriction, strength, &numbers];
        program.scratch.launch_kernel("mark_nonsingular_rows", coarse.row_count, &arguments)?;
        let nonsingular_count = program.scan_and_read_total(&numbers, coarse.row_count)?;
        if nonsingular_count == coarse.row_count {
            return Ok(Products { restriction, product, coarse });
        }
        interpolation.select_columns(program, &numbers, nonsingular_count)?;
    }
}
