//! Generated test systems, and error norms.

use std::collections::BTreeSet;

use darcybench::BlockMatrix;
use darcybench::generate::Field;
use darcybench::matrix::Pattern;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;

#[derive(Clone)]
pub struct System {
    pub matrix: BlockMatrix,
    pub rhs: Vec<f64>,
}

impl System {
    pub fn from_field(field: &Field) -> Self {
        let system = field.generate().unwrap();
        Self { matrix: system.matrix, rhs: system.rhs }
    }
}

/// A faulted three-phase field with multilateral wells.
pub fn generate_multilateral_system(grid: [usize; 3]) -> System {
    let mut field = Field::new(grid, 3, 1);
    (field.wells.cells_per_well, field.wells.sidetracks) = (1500, 3);
    System::from_field(&field)
}

/// Such a field with about the 44,431 active cells of the Norne benchmark.
pub fn generate_norne_sized_system() -> System {
    let system = generate_multilateral_system([46, 49, 22]);
    assert!((42_000..47_000).contains(&system.matrix.block_row_count()), "{}", system.matrix.block_row_count());
    system
}

/// Jacobians of one field on one pattern. The water front and the time step change, and so do the zero entries.
pub fn generate_newton_sequence() -> [System; 3] {
    [(0.1, 1.0), (0.3, 10.0), (0.6, 4.0)].map(|(flooded, time_step)| {
        let mut field = Field::new([24, 25, 8], 3, 1);
        (field.fluids.flooded, field.fluids.time_step) = (flooded, time_step);
        System::from_field(&field)
    })
}

/// Uniform in `[-1, 1)`.
pub fn generate_random_vector(length: usize, seed: u64) -> Vec<f64> {
    let mut rng = Pcg64::seed_from_u64(seed);
    (0..length).map(|_| rng.random_range(-1.0..1.0)).collect()
}

/// A band with random extra couplings, a clique like a well's, and explicit zeros. Unless `is_symmetric`, the pattern
/// is unsymmetric too, and the diagonal blocks need pivoting.
pub fn generate_irregular_matrix(cell_count: usize, block_size: usize, is_symmetric: bool, seed: u64) -> BlockMatrix {
    let mut rng = Pcg64::seed_from_u64(seed);
    let mut edges = BTreeSet::new();
    let well_cells: Vec<usize> = (0..cell_count).step_by(3).take(19).collect();
    for cell in 0..cell_count {
        let neighbours = [cell + 1, cell + 7, cell + 8, rng.random_range(0..4 * cell_count)];
        let perforations = well_cells.iter().copied().filter(|_| well_cells.contains(&cell));
        for neighbour in neighbours.into_iter().chain(perforations).filter(|&neighbour| neighbour < cell_count) {
            edges.insert((cell, neighbour));
            if is_symmetric || rng.random_bool(0.8) {
                edges.insert((neighbour, cell));
            }
        }
        edges.insert((cell, cell));
    }
    // Seeded by position, so that transposed entries can be equal.
    let sample_entry = |row: usize, column: usize| {
        let (row, column) = if is_symmetric { (row.min(column), row.max(column)) } else { (row, column) };
        let mut rng = Pcg64::seed_from_u64(seed ^ (row as u64) << 40 ^ (column as u64) << 16);
        if rng.random_bool(0.3) { 0.0 } else { rng.random_range(-1.0..0.3) }
    };
    let (mut row_offsets, mut column_indices, mut values) = (vec![0], Vec::new(), Vec::new());
    for cell in 0..cell_count {
        let columns: Vec<usize> = edges.range((cell, 0)..(cell + 1, 0)).map(|edge| edge.1).collect();
        for (&column, i, j) in itertools::iproduct!(&columns, 0..block_size, 0..block_size) {
            let is_pivot = j == (i + usize::from(!is_symmetric)) % block_size;
            values.push(match (column == cell, is_pivot) {
                (true, true) => 1.0 + 0.4 * (columns.len() * block_size) as f64,
                (true, false) if i == j => 0.0,
                _ => sample_entry(cell * block_size + i, column * block_size + j),
            });
        }
        column_indices.extend(columns.iter().map(|&column| column as u32));
        row_offsets.push(column_indices.len() as u32);
    }
    BlockMatrix::new(Pattern::new(row_offsets, column_indices).unwrap(), block_size, values).unwrap()
}

/// A scalar matrix from `(row, column, value)` triplets, whose duplicates are summed.
pub fn assemble_matrix(row_count: usize, entries: impl IntoIterator<Item = (usize, usize, f64)>) -> BlockMatrix {
    let mut triplets = sprs::TriMat::new((row_count, row_count));
    entries.into_iter().for_each(|(row, column, value)| triplets.add_triplet(row, column, value));
    BlockMatrix::from_sprs(triplets.to_csr().view(), Some(1)).unwrap()
}

/// The matrix on the same pattern whose entries are `transform(scalar row, scalar column, value)`.
pub fn map_entries(matrix: &BlockMatrix, transform: impl Fn(usize, usize, f64) -> f64) -> BlockMatrix {
    let (pattern, size) = (matrix.pattern(), matrix.block_size());
    let mut values = Vec::with_capacity(matrix.values().len());
    for cell in 0..pattern.block_row_count() {
        for (block_index, &column) in pattern.row_range(cell).zip(pattern.row_columns(cell)) {
            for (offset, &value) in matrix.get_block(block_index).iter().enumerate() {
                values.push(transform(cell * size + offset / size, column as usize * size + offset % size, value));
            }
        }
    }
    BlockMatrix::new(pattern.clone(), size, values).unwrap()
}

/// Multiplies each block by `get_factor(block row, block column)`.
pub fn scale_blocks(matrix: &BlockMatrix, get_factor: impl Fn(usize, usize) -> f64) -> BlockMatrix {
    let size = matrix.block_size();
    map_entries(matrix, |row, column, value| get_factor(row / size, column / size) * value)
}

pub fn scale_vector(vector: &[f64], factor: f64) -> Vec<f64> {
    vector.iter().map(|value| factor * value).collect()
}

/// `x + factor y`
pub fn add_scaled(x: &[f64], factor: f64, y: &[f64]) -> Vec<f64> {
    assert_eq!(x.len(), y.len());
    x.iter().zip(y).map(|(x, y)| x + factor * y).collect()
}

pub fn compute_dot(x: &[f64], y: &[f64]) -> f64 {
    x.iter().zip(y).map(|(x, y)| x * y).sum()
}

/// `|actual - expected| / |expected|`
pub fn compute_relative_error(actual: &[f64], expected: &[f64]) -> f64 {
    let difference = add_scaled(actual, -1.0, expected);
    (compute_dot(&difference, &difference) / compute_dot(expected, expected)).sqrt()
}

/// `A x`, by `sprs`.
pub fn multiply_vector(matrix: &sprs::CsMat<f64>, x: &[f64]) -> Vec<f64> {
    let mut product = vec![0.0; x.len()];
    sprs::prod::mul_acc_mat_vec_csr(matrix.view(), x, &mut product[..]);
    product
}

/// `|b - Ax| / |b|`, by `sprs`.
pub fn compute_relative_residual(matrix: &BlockMatrix, x: &[f64], rhs: &[f64]) -> f64 {
    compute_relative_error(&multiply_vector(&matrix.to_sprs(), x), rhs)
}
