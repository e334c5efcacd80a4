//! Checks the hierarchy against `sprs`, and provides the textbook V-cycle that is the back ends' reference.

use itertools::Itertools;
use sprs::{CsMat, TriMat};

use super::accumulator::ColumnOrder;
use super::csr::{CsrMatrix, CsrPattern};
use super::hierarchy::{Hierarchy, Level};
use super::splitting::{build_strength_matrix, select_coarse_points};
use super::{JACOBI_WEIGHT, LevelOperands, MultigridPlan};

/// A seven-point stencil with `couplings` along the axes and homogeneous Dirichlet boundaries.
pub fn build_poisson(dimensions: [usize; 3], couplings: [f64; 3]) -> CsrMatrix {
    let (cell_count, strides) = (dimensions.iter().product(), [1, dimensions[0], dimensions[0] * dimensions[1]]);
    CsrMatrix::from_rows(cell_count, cell_count, |cell, row| {
        for ((size, stride), coupling) in dimensions.into_iter().zip(strides).zip(couplings) {
            let coordinate = cell / stride % size;
            let neighbours = [(coordinate > 0).then(|| cell - stride), (coordinate + 1 < size).then(|| cell + stride)];
            neighbours.into_iter().flatten().for_each(|other| row.add_value(other as u32, -coupling));
            row.add_value(cell as u32, 2.0 * coupling);
        }
    })
}

fn to_sprs<Value: Copy + Into<f64>>(matrix: &CsrMatrix<Value>) -> CsMat<f64> {
    let mut triplets = TriMat::new((matrix.row_count(), matrix.column_count));
    for row in 0..matrix.row_count() {
        for entry in matrix.get_row_range(row) {
            triplets.add_triplet(row, matrix.columns[entry] as usize, matrix.values[entry].into());
        }
    }
    triplets.to_csr()
}

pub fn multiply_vector(matrix: &CsMat<f64>, x: &[f64]) -> Vec<f64> {
    matrix.outer_iterator().map(|row| row.iter().map(|(column, value)| value * x[column]).sum()).collect()
}

pub fn add_scaled(a: &[f64], factor: f64, b: &[f64]) -> Vec<f64> {
    a.iter().zip(b).map(|(a, b)| a + factor * b).collect()
}

pub fn compute_norm(x: &[f64]) -> f64 {
    x.iter().map(|x| x * x).sum::<f64>().sqrt()
}

/// Each level's `P`, finest first.
pub fn extract_interpolations(multigrid: &MultigridPlan) -> Vec<CsMat<f64>> {
    extract_csr_interpolations(multigrid).iter().map(to_sprs).collect()
}

fn extract_csr_interpolations(multigrid: &MultigridPlan) -> Vec<CsrMatrix> {
    let first = multigrid.get_entry_range(multigrid.finest).end;
    let extract_matrix = |&LevelOperands { interpolation: weights, coarse, .. }: &LevelOperands| {
        CsrMatrix::from_rows(weights.count as usize, coarse.count as usize, |index, row| {
            let entries = multigrid.get_row_range(weights, index);
            entries.for_each(|entry| {
                row.add_value(multigrid.column_indices[entry], multigrid.transfer_values[entry - first].into())
            });
        })
    };
    multigrid.levels.iter().map(extract_matrix).collect()
}

fn compute_galerkin_product(matrix: &CsMat<f64>, interpolation: &CsMat<f64>) -> CsMat<f64> {
    &interpolation.transpose_view().to_csr() * &(matrix * interpolation)
}

fn solve_dense(matrix: &CsMat<f64>, b: &[f64]) -> Vec<f64> {
    let size = b.len();
    let get_augmented =
        |row: usize, column: usize| if column == size { b[row] } else { *matrix.get(row, column).unwrap_or(&0.0) };
    let mut rows: Vec<Vec<f64>> =
        (0..size).map(|row| (0..=size).map(|column| get_augmented(row, column)).collect()).collect();
    for (step, row) in itertools::iproduct!(0..size, 0..size).filter(|(step, row)| step != row) {
        rows[row] = add_scaled(&rows[row], -rows[row][step] / rows[step][step], &rows[step]);
    }
    (0..size).map(|row| rows[row][size] / rows[row][row]).collect()
}

/// A V-cycle from zero, with one pre-smoothing (except on the finest level) and one post-smoothing.
pub fn apply_v_cycle(matrix: &CsMat<f64>, interpolations: &[CsMat<f64>], b: &[f64], is_finest: bool) -> Vec<f64> {
    let [interpolation, coarser @ ..] = interpolations else { return solve_dense(matrix, b) };
    let compute_residual = |x: &[f64]| add_scaled(b, -1.0, &multiply_vector(matrix, x));
    let smooth = |x: &[f64]| -> Vec<f64> {
        let rows = matrix.outer_iterator().zip(compute_residual(x)).enumerate();
        let update_row = |(index, (row, r)): (usize, (sprs::CsVecView<f64>, f64))| {
            x[index] + r * row[index].signum() * (JACOBI_WEIGHT / row.l1_norm()).min(1.0 / row[index].abs())
        };
        rows.map(update_row).collect()
    };
    let zero = vec![0.0; b.len()];
    let x = if is_finest { zero } else { smooth(&zero) };
    let coarse_b = multiply_vector(&interpolation.transpose_view().to_csr(), &compute_residual(&x));
    let correction = apply_v_cycle(&compute_galerkin_product(matrix, interpolation), coarser, &coarse_b, false);
    smooth(&add_scaled(&x, 1.0, &multiply_vector(interpolation, &correction)))
}

#[test]
fn matches_sprs_on_transfers_and_product_patterns() {
    let finest = build_poisson([21, 17, 13], [1.0, 0.7, 9.0]);
    let mut matrix = to_sprs(&finest);
    let Hierarchy { levels } = Hierarchy::new(finest);
    assert!(levels.len() >= 3 && levels[levels.len() - 1].coarse.row_count() <= 40);
    let has_pattern = |actual: &CsrPattern, expected: &CsMat<f64>| {
        let rows = expected.outer_iterator().map(|row| row.indices().iter().map(|&column| column as u32).collect_vec());
        rows.eq((0..actual.row_count()).map(|row| actual.get_row_columns(row)))
    };
    for level in levels {
        let interpolation = to_sprs(&level.interpolation);
        assert_eq!(to_sprs(&level.restriction), interpolation.transpose_view().to_csr());
        assert!(has_pattern(&level.product, &(&matrix * &interpolation)));
        matrix = compute_galerkin_product(&matrix, &interpolation);
        assert!(has_pattern(&level.coarse, &matrix));
    }
}

/// The grid has several chunks, and its strongest couplings cross their boundaries.
#[test]
fn selects_a_maximal_independent_set_across_chunks() {
    let matrix = build_poisson([19, 17, 23], [1.0, 2.0, 5.0]);
    let strong = build_strength_matrix(&matrix, &matrix.extract_diagonal());
    let is_coarse = select_coarse_points(&strong);
    for point in 0..matrix.row_count() {
        let has_coarse_neighbour = strong.get_row_columns(point).iter().any(|&other| is_coarse[other as usize]);
        assert_ne!(is_coarse[point], has_coarse_neighbour, "point {point}");
    }
}

#[test]
fn interpolates_constants_exactly_for_zero_row_sums() {
    check_constant_interpolation(Hierarchy::new);
}

pub fn check_constant_interpolation(build_hierarchy: impl FnOnce(CsrMatrix) -> Hierarchy) {
    let mut matrix = build_poisson([15, 14, 13], [1.0, 2.0, 0.1]);
    for row in 0..matrix.row_count() {
        let diagonal = matrix.get_row_range(row).find(|&entry| matrix.columns[entry] as usize == row).unwrap();
        let row_sum: f64 = matrix.iter_row(row).map(|(_, value)| value).sum();
        matrix.values[diagonal] -= row_sum;
    }
    for level in build_hierarchy(matrix).levels {
        let constant = multiply_vector(&to_sprs(&level.interpolation), &vec![1.0; level.interpolation.column_count]);
        assert!(constant.iter().all(|value| (value - 1.0).abs() < 1e-4));
    }
}

/// The error reduction of the tenth V-cycle.
pub fn estimate_convergence_factor(matrix: &CsrMatrix, hierarchy: &Hierarchy) -> f64 {
    let plan = MultigridPlan::new(&matrix.clone().into_pattern(), hierarchy);
    let (matrix, interpolations) = (to_sprs(matrix), extract_interpolations(&plan));
    let mut error: Vec<f64> = (0..matrix.rows()).map(|row| 1.0 + (row as f64).powi(2).sin()).collect();
    let mut factor = 0.0;
    for _ in 0..10 {
        let correction = apply_v_cycle(&matrix, &interpolations, &multiply_vector(&matrix, &error), true);
        let next = add_scaled(&error, -1.0, &correction);
        (factor, error) = (compute_norm(&next) / compute_norm(&error), next);
    }
    factor
}

/// The hierarchy of `finest` that has the interpolations of `plan`. Each coarse diagonal entry must be non-zero.
pub fn derive_hierarchy(finest: &CsrMatrix, plan: &MultigridPlan) -> Hierarchy {
    let (mut matrix, mut levels) = (finest.clone(), Vec::new());
    for interpolation in extract_csr_interpolations(plan) {
        let restriction = interpolation.to_transposed(|weight| weight);
        let product = matrix.multiply_matrix(&interpolation, ColumnOrder::Ascending);
        matrix = restriction.multiply_matrix(&product, ColumnOrder::Ascending);
        assert!(matrix.extract_diagonal().iter().all(|diagonal| diagonal.abs() > 0.0));
        let [interpolation, restriction] =
            [interpolation, restriction].map(|transfer| transfer.convert_values(|weight| weight as f32));
        let [product, coarse] = [product, matrix.clone()].map(CsrMatrix::into_pattern);
        levels.push(Level { interpolation, restriction, product, coarse });
    }
    Hierarchy { levels }
}

pub fn create_permuted_plan(
    finest: &CsrMatrix,
    hierarchy: Hierarchy,
    new_to_old: &[u32],
    old_to_new: &[u32],
) -> MultigridPlan {
    let finest = finest.permute_rows(new_to_old).renumber_columns(old_to_new).into_pattern();
    MultigridPlan::new(&finest, &hierarchy.permute_finest(new_to_old, old_to_new))
}

/// The single smoothing on the finest level limits the convergence factor; that of the smoother alone exceeds 0.98.
/// It is highest, at 0.82, where the strong couplings cross the splitting's chunks.
#[test]
fn converges_on_poisson_problems_independently_of_grid_size() {
    for couplings in [[1.0, 1.0, 1.0], [1.0, 1.0, 1000.0], [1.0, 100.0, 100.0]] {
        for size in [16, 32] {
            let matrix = build_poisson([size; 3], couplings);
            let factor = estimate_convergence_factor(&matrix, &Hierarchy::new(matrix.clone()));
            assert!(factor < 0.85, "convergence factor {factor} on {size}^3 cells with couplings {couplings:?}");
        }
    }
}

/// The row lengths cover partial SIMD lanes, and both sorting methods.
#[test]
fn sorts_the_columns_of_product_rows_of_any_length() {
    const SIZE: usize = 211;
    let left = CsrMatrix::from_rows(SIZE, SIZE, |length, row| {
        (0..length).for_each(|index| row.add_value((index * 37 % SIZE) as u32, 1.0 + index as f64));
    });
    let right = build_poisson([SIZE, 1, 1], [1.0, 2.0, 0.0]);
    let product = left.multiply_matrix(&right, ColumnOrder::Ascending);
    assert!((0..SIZE).all(|row| product.get_row_columns(row).is_sorted_by(|a, b| a < b)));
    assert_eq!(to_sprs(&product), &to_sprs(&left) * &to_sprs(&right));
}

#[test]
fn builds_the_same_hierarchy_on_any_thread_count() {
    let build_hierarchy = |thread_count: usize| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(thread_count).build().unwrap();
        pool.install(|| Hierarchy::new(build_poisson([31, 23, 19], [1.0, 0.7, 9.0])))
    };
    let expected = build_hierarchy(1);
    for thread_count in [2, 5] {
        assert!(build_hierarchy(thread_count) == expected, "the hierarchy differs on {thread_count} threads");
    }
}

#[test]
fn drops_the_coarse_rows_of_closed_compartments() {
    check_closed_compartments(Hierarchy::new);
}

pub fn check_closed_compartments(build_hierarchy: impl FnOnce(CsrMatrix) -> Hierarchy) {
    // Ten pairs of cells with zero row sums, then a chain of cells with Dirichlet boundaries.
    const CLOSED_CELL_COUNT: usize = 20;
    let chain = build_poisson([50, 1, 1], [1.0, 0.0, 0.0]);
    let cell_count = CLOSED_CELL_COUNT + chain.row_count();
    let matrix = CsrMatrix::from_rows(cell_count, cell_count, |cell, row| match cell.checked_sub(CLOSED_CELL_COUNT) {
        None => row.add_rows([[(cell as u32, 1.0), (cell as u32 ^ 1, -1.0)]]),
        Some(index) => row.add_rows([chain.iter_row(index).map(|(j, value)| (j + CLOSED_CELL_COUNT as u32, value))]),
    });
    let interpolation = &build_hierarchy(matrix).levels[0].interpolation;
    assert!((0..cell_count).all(|cell| interpolation.get_row_range(cell).is_empty() == (cell < CLOSED_CELL_COUNT)));
}
