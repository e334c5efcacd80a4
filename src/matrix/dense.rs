//! Arithmetic on single blocks.

/// A block with a higher condition number is numerically singular. `cl/dense_block.cl` has the same limit.
const MAX_CONDITION: f64 = 1e13;

/// Up to this loss of digits to cancellation, a 3 x 3 block is inverted by its cofactors.
const MAX_COFACTOR_CANCELLATION: f64 = 1e4;
/// A difference below this share of its operand is rounding error.
pub const CANCELLATION_TOLERANCE: f64 = 4.0 * f64::EPSILON;

/// A row-major block.
pub type Block<const B: usize> = [[f64; B]; B];

/// Evaluates `$body` with the constant `$B` set to a block size known only at run time.
macro_rules! with_block_size {
    ($size:expr, $B:ident => $body:expr) => {
        with_block_size!($size, $B => $body, 1 2 3 4 5 6 7 8)
    };
    ($size:expr, $B:ident => $body:expr, $($supported:literal)*) => {
        match $size {
            $($supported => {
                const $B: usize = $supported;
                $body
            })*
            _ => unreachable!("BlockRows::new validates block_size"),
        }
    };
}
pub(crate) use with_block_size;

/// Views a matrix's values as blocks.
#[inline(always)]
pub fn as_blocks<const B: usize>(values: &[f64]) -> &[Block<B>] {
    values.as_chunks::<B>().0.as_chunks::<B>().0
}

/// `a b`
#[inline(always)]
pub fn multiply_blocks<const B: usize>(a: &Block<B>, b: &Block<B>) -> Block<B> {
    let mut result = [[0.0; B]; B];
    for row in 0..B {
        for inner in 0..B {
            for column in 0..B {
                result[row][column] += a[row][inner] * b[inner][column];
            }
        }
    }
    result
}

/// `target -= a b`
#[inline(always)]
pub fn subtract_product<const B: usize>(target: &mut Block<B>, a: &Block<B>, b: &Block<B>) {
    let term = multiply_blocks(a, b);
    for (value, term) in target.as_flattened_mut().iter_mut().zip(term.as_flattened()) {
        *value -= term;
    }
}

/// Returns zero if `difference` is within rounding error of `original`, to distinguish singular pivots from small ones.
#[inline(always)]
pub fn flush_cancellation(difference: f64, original: f64) -> f64 {
    if difference.abs() <= CANCELLATION_TOLERANCE * original.abs() { 0.0 } else { difference }
}

/// The inverse, or `None` for a singular block.
#[inline(always)]
pub fn invert_block<const B: usize>(block: &Block<B>) -> Option<Block<B>> {
    let mut inverse = [[0.0; B]; B];
    invert_block_into(block, &mut inverse).then_some(inverse)
}

/// Returns false for a singular block. In a hot loop it saves the copy out of an `Option`, which stalls the loads.
#[inline(always)]
pub fn invert_block_into<const B: usize>(block: &Block<B>, inverse: &mut Block<B>) -> bool {
    B == 3 && invert_by_cofactors(block, inverse)
        || invert_by_elimination(*block).map(|result| *inverse = result).is_some()
}

/// For `B = 3`. It has no branches and one division. False if the determinant is inaccurate or out of range.
#[inline(always)]
fn invert_by_cofactors<const B: usize>(block: &Block<B>, inverse: &mut Block<B>) -> bool {
    let (mut adjugate, mut determinant, mut term_magnitudes) = ([[0.0; B]; B], 0.0, 0.0);
    for row in 0..B {
        for column in 0..B {
            let (upper, lower) = (&block[(row + 1) % B], &block[(row + 2) % B]);
            let (left, right) = ((column + 1) % B, (column + 2) % B);
            let (first, second) = (upper[left] * lower[right], upper[right] * lower[left]);
            adjugate[column][row] = first - second;
            if row == 0 {
                determinant += block[0][column] * (first - second);
                term_magnitudes += block[0][column].abs() * (first.abs() + second.abs());
            }
        }
    }
    let scale = 1.0 / determinant;
    inverse.as_flattened_mut().iter_mut().zip(adjugate.as_flattened()).for_each(|(value, term)| *value = scale * term);
    let is_in_range = (1e-100..1e100).contains(&term_magnitudes);
    is_in_range && term_magnitudes < MAX_COFACTOR_CANCELLATION * determinant.abs()
}

/// Gauss-Jordan elimination with row pivoting.
#[inline]
fn invert_by_elimination<const B: usize>(block: Block<B>) -> Option<Block<B>> {
    let mut left = block;
    let mut right = [[0.0; B]; B];
    for (index, row) in right.iter_mut().enumerate() {
        row[index] = 1.0;
    }
    for step in 0..B {
        for row in step + 1..B {
            if left[row][step].abs() > left[step][step].abs() {
                left.swap(row, step);
                right.swap(row, step);
            }
        }
        let scale = 1.0 / left[step][step];
        for column in 0..B {
            left[step][column] *= scale;
            right[step][column] *= scale;
        }
        for row in 0..B {
            if row != step {
                let factor = left[row][step];
                for column in 0..B {
                    left[row][column] =
                        flush_cancellation(left[row][column] - factor * left[step][column], left[row][column]);
                    right[row][column] -= factor * right[step][column];
                }
            }
        }
    }
    // The trace of `|inverse| |block|` is a condition number that does not depend on the scales of rows and columns.
    let condition: f64 =
        (0..B * B).map(|index| (right[index / B][index % B] * block[index % B][index / B]).abs()).sum();
    (condition < MAX_CONDITION).then_some(right)
}
