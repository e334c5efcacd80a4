//! Block size detection and matrix statistics, on matrices of known structure.

use darcybench::generate::Field;
use darcybench::matrix::market::{read_matrix, write_matrix};
use darcybench::matrix::{BlockMatrix, Statistics};
use sprs::{CsMat, TriMat};

fn create_pattern_matrix(unknowns: usize, positions: impl IntoIterator<Item = (usize, usize)>) -> CsMat<f64> {
    let mut matrix = TriMat::new((unknowns, unknowns));
    positions.into_iter().for_each(|(row, column)| matrix.add_triplet(row, column, 1.0));
    matrix.to_csr()
}

/// A seven-point stencil with full diagonal blocks, and the entries that `couples` picks in the others.
fn create_stencil_matrix([nx, ny, nz]: [usize; 3], size: usize, couples: fn(usize, usize) -> bool) -> CsMat<f64> {
    let cells = nx * ny * nz;
    let faces = (0..cells).flat_map(|cell| {
        let axes = [(1, nx), (nx, ny), (nx * ny, nz)].into_iter();
        axes.filter(move |(stride, length)| cell / stride % length > 0).map(move |(stride, _)| (cell, cell - stride))
    });
    let blocks = faces.flat_map(|(a, b)| [(a, b), (b, a)]).chain((0..cells).map(|cell| (cell, cell)));
    let positions = blocks.flat_map(|(a, b)| {
        let offsets = (0..size * size).map(move |offset| (offset / size, offset % size));
        offsets.filter(move |&(i, j)| a == b || couples(i, j)).map(move |(i, j)| (a * size + i, b * size + j))
    });
    create_pattern_matrix(cells * size, positions)
}

fn detect_block_size(matrix: &CsMat<f64>) -> usize {
    BlockMatrix::from_sprs(matrix.view(), None).unwrap().block_size()
}

#[test]
fn detects_block_size_of_stencils_with_and_without_zeros() {
    for size in 1..=8 {
        for grid in [[12, 10, 7], [9, 8, 1]] {
            assert_eq!(detect_block_size(&create_stencil_matrix(grid, size, |_, _| true)), size);
            assert_eq!(
                detect_block_size(&create_stencil_matrix(grid, size, |_, column| column == 0)),
                size,
                "{grid:?}"
            );
        }
    }
}

#[test]
fn detects_scalar_stencils_at_any_grid_width() {
    for nx in 1..=16 {
        for grid in [[nx, 12, 10], [nx, 120, 1], [nx, 2, 60], [nx * 840, 1, 1]] {
            assert_eq!(detect_block_size(&create_stencil_matrix(grid, 1, |_, _| true)), 1, "{grid:?}");
        }
    }
    assert_eq!(detect_block_size(&CsMat::eye(840)), 1);
}

#[test]
fn computes_statistics_of_grid() {
    let matrix =
        BlockMatrix::from_sprs(create_stencil_matrix([5, 4, 3], 2, |_, column| column == 0).view(), Some(2)).unwrap();
    let between_cells = 2 * (4 * 4 * 3 + 5 * 3 * 3 + 5 * 4 * 2);
    let expected = Statistics {
        unknowns: 120,
        entries: 4 * (60 + between_cells),
        longest_row: 14,
        block_size: 2,
        cells: 60,
        stored_zeros: 2 * between_cells,
        pattern_symmetry: 1.0,
        components: 1,
        dependency_levels: 5 + 4 + 3 - 2,
    };
    assert_eq!(Statistics::from_matrix(&matrix), expected);
}

#[test]
fn computes_statistics_of_unsymmetric_pattern() {
    let matrix =
        BlockMatrix::from_sprs(create_pattern_matrix(6, [(0, 1), (1, 2), (3, 4), (4, 3)]).view(), Some(1)).unwrap();
    let Statistics { pattern_symmetry, components, dependency_levels, .. } = Statistics::from_matrix(&matrix);
    assert_eq!((pattern_symmetry, components, dependency_levels), (0.5, 3, 3));
}

/// At this size, an algorithm that is quadratic in the row length would not finish.
#[test]
fn reads_dense_row_and_column_in_linear_time() {
    let unknowns = 600_000;
    let arrow =
        create_pattern_matrix(unknowns, (1..unknowns).flat_map(|index| [(0, index), (index, 0), (index, index)]));
    let matrix = BlockMatrix::from_sprs(arrow.view(), None).unwrap();
    let file = tempfile::NamedTempFile::new().unwrap();
    write_matrix(file.path(), &matrix, "").unwrap();
    let statistics = Statistics::from_matrix(&read_matrix(file.path(), None).unwrap().matrix);
    assert_eq!((statistics.block_size, statistics.longest_row, statistics.dependency_levels), (1, unknowns, 2));
}

#[test]
fn detects_block_size_of_jacobians_with_and_without_zeros() {
    for (grid, block_size) in [([10, 10, 3], 2), ([10, 10, 3], 3), ([24, 25, 15], 3)] {
        let matrix = Field::new(grid, block_size, 1).generate().unwrap().matrix.to_sprs();
        let nonzeros = matrix.iter().filter(|&(&value, _)| value != 0.0).map(|(_, position)| position);
        let without_zeros = create_pattern_matrix(matrix.rows(), nonzeros);
        assert_eq!([&matrix, &without_zeros].map(detect_block_size), [block_size; 2], "{grid:?}");
    }
}
