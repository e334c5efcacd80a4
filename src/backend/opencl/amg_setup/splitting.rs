//! The launches of `cl/amg_splitting.cl`.

use super::matrices::Matrix;
use super::program::SetupProgram;
use crate::error::Error;
use crate::runtime::opencl::queue::{Argument, arguments};
use crate::runtime::opencl::scratch::Array;

/// Rounds between two checks for undecided points.
const ROUNDS_PER_CHECK: usize = 3;

/// `Strength` of `cl/amg_splitting.cl`.
pub struct Strength {
    counts: Array<u32>,
    columns: Array<u32>,
    diagonal: Array<f64>,
    row_sums: Array<f64>,
}

impl From<&Strength> for Argument<'_> {
    fn from(Strength { counts, columns, diagonal, row_sums }: &Strength) -> Self {
        Self::from_offsets(&[counts.offset, columns.offset, diagonal.offset, row_sums.offset])
    }
}

/// Returns the strong couplings, and a flag for each C-point. One point in `2^seed_bits` is a seed in the first round,
/// and twice as many in each next one.
pub fn split_points(
    program: &mut SetupProgram,
    matrix: &Matrix,
    seed_bits: usize,
) -> Result<(Strength, Array<u32>), Error> {
    let row_count = matrix.row_count;
    let strength = Strength {
        counts: program.scratch.allocate_array(row_count)?,
        columns: program.scratch.allocate_array(matrix.entry_count)?,
        diagonal: program.scratch.allocate_array(row_count)?,
        row_sums: program.scratch.allocate_array(row_count)?,
    };
    let [is_coarse, measures, roles, lost_rounds] = program.allocate_zeroed([row_count; 4])?;
    let state = Argument::from_offsets(&[measures.offset, roles.offset, lost_rounds.offset]);
    program.scratch.launch_kernel("find_strong_couplings", row_count, &arguments![matrix, &strength, &measures])?;
    // Once all points are seeds, each round decides at least the one of highest priority.
    for round in 1.. {
        let is_checked = round > seed_bits + 1 && (round - seed_bits - 1).is_multiple_of(ROUNDS_PER_CHECK);
        let SetupProgram { scratch, result } = program;
        let arguments = arguments![
            matrix,
            &strength,
            state,
            round,
            seed_bits.saturating_sub(round - 1),
            &*result,
            &is_coarse,
            is_checked
        ];
        scratch.launch_kernel("compare_candidates", row_count, &arguments[..6])?;
        scratch.launch_kernel("decide_points", row_count, &arguments)?;
        if is_checked && program.read_result()? == 0 {
            break;
        }
    }
    Ok((strength, is_coarse))
}
