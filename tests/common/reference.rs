//! Serial textbook implementations, which share no arithmetic with the library.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use darcybench::{BlockMatrix, Precond, Stop};

use super::systems::{add_scaled, compute_dot, multiply_vector, scale_vector};

/// `a b`, where `a` is `size x size` and `b` has `size` rows. All are row-major.
fn multiply_dense(a: &[f64], b: &[f64], size: usize) -> Vec<f64> {
    let column_count = b.len() / size;
    let compute_entry = |i: usize, j: usize| (0..size).map(|k| a[i * size + k] * b[k * column_count + j]).sum();
    (0..b.len()).map(|index| compute_entry(index / column_count, index % column_count)).collect()
}

/// Gauss-Jordan elimination with partial pivoting.
fn invert_dense(block: &[f64], size: usize) -> Vec<f64> {
    let mut rows: Vec<Vec<f64>> = block.chunks(size).map(<[f64]>::to_vec).collect();
    for (i, row) in rows.iter_mut().enumerate() {
        row.extend((0..size).map(|j| f64::from(i == j)));
    }
    for k in 0..size {
        let pivot_index = (k..size).max_by(|&a, &b| rows[a][k].abs().total_cmp(&rows[b][k].abs())).unwrap();
        rows.swap(k, pivot_index);
        let pivot_row: Vec<f64> = rows[k].iter().map(|value| value / rows[k][k]).collect();
        for row in &mut rows {
            *row = add_scaled(row, -row[k], &pivot_row);
        }
        rows[k] = pivot_row;
    }
    rows.iter().flat_map(|row| row[size..].to_vec()).collect()
}

/// Block ILU(0) of `V^T A V`, with unit `L`. `V` selects `cells`, in their order.
pub struct Ilu {
    cells: Vec<usize>,
    block_size: usize,
    /// The blocks of `L` and `U` by local column, with the diagonal blocks inverted.
    rows: Vec<BTreeMap<usize, Vec<f64>>>,
}

impl Ilu {
    pub fn new(matrix: &BlockMatrix, cells: Vec<usize>) -> Self {
        let (pattern, block_size) = (matrix.pattern(), matrix.block_size());
        let global_to_local: HashMap<usize, usize> = cells.iter().copied().zip(0..).collect();
        let mut rows: Vec<BTreeMap<usize, Vec<f64>>> = Vec::new();
        for (i, &cell) in cells.iter().enumerate() {
            let mut row = BTreeMap::new();
            for (block_index, &column) in pattern.row_range(cell).zip(pattern.row_columns(cell)) {
                if let Some(&j) = global_to_local.get(&(column as usize)) {
                    row.insert(j, matrix.get_block(block_index).to_vec());
                }
            }
            for k in row.range(..i).map(|entry| *entry.0).collect::<Vec<_>>() {
                let multiplier = multiply_dense(&row[&k], &rows[k][&k], block_size);
                for (j, upper) in rows[k].range(k + 1..) {
                    if let Some(block) = row.get_mut(j) {
                        *block = add_scaled(block, -1.0, &multiply_dense(&multiplier, upper, block_size));
                    }
                }
                row.insert(k, multiplier);
            }
            row.insert(i, invert_dense(&row[&i], block_size));
            rows.push(row);
        }
        Self { cells, block_size, rows }
    }

    /// Global block ILU(0) in natural order.
    pub fn from_matrix(matrix: &BlockMatrix) -> Self {
        Self::new(matrix, (0..matrix.block_row_count()).collect())
    }

    /// `z += V U^-1 E L^-1 V^T r` on the cells that pass `is_output`, where `E` zeroes the first `masked_count` cells.
    fn add_solution(&self, r: &[f64], masked_count: usize, is_output: impl Fn(usize) -> bool, z: &mut [f64]) {
        let size = self.block_size;
        let mut w: Vec<f64> = self.cells.iter().flat_map(|cell| &r[cell * size..][..size]).copied().collect();
        let subtract_product = |w: &mut [f64], i: usize, j: usize, block: &[f64]| {
            for k in 0..size {
                w[i * size + k] -= compute_dot(&block[k * size..][..size], &w[j * size..][..size]);
            }
        };
        for (i, row) in self.rows.iter().enumerate() {
            row.range(..i).for_each(|(&j, lower)| subtract_product(&mut w, i, j, lower));
        }
        w[..masked_count * size].fill(0.0);
        for (i, row) in self.rows.iter().enumerate().rev() {
            row.range(i + 1..).for_each(|(&j, upper)| subtract_product(&mut w, i, j, upper));
            let solved = multiply_dense(&row[&i], &w[i * size..][..size], size);
            w[i * size..][..size].copy_from_slice(&solved);
        }
        for (&cell, values) in self.cells.iter().zip(w.chunks(size)).filter(|(cell, _)| is_output(**cell)) {
            z[cell * size..].iter_mut().zip(values).for_each(|(z, value)| *z += value);
        }
    }

    /// `V U^-1 L^-1 V^T r`
    pub fn apply_inverse(&self, r: &[f64]) -> Vec<f64> {
        let mut z = vec![0.0; r.len()];
        self.add_solution(r, 0, |_| true, &mut z);
        z
    }
}

/// RAS, or else Kaporin-Konshin, on a given partition. The overlap follows every edge.
pub struct Schwarz {
    cell_to_subdomain: Vec<u32>,
    is_restricted: bool,
    subdomain_factors: Vec<Ilu>,
}

impl Schwarz {
    pub fn new(matrix: &BlockMatrix, cell_to_subdomain: &[u32], precond: Precond, overlap_depth: usize) -> Self {
        let (cell_count, is_restricted) = (matrix.block_row_count(), precond == Precond::Ras);
        // Each list includes its own cell, through the diagonal block.
        let mut neighbours = vec![Vec::new(); cell_count];
        for cell in 0..cell_count {
            for &column in matrix.pattern().row_columns(cell) {
                neighbours[cell].push(column as usize);
                neighbours[column as usize].push(cell);
            }
        }
        let mut subdomain_factors = Vec::new();
        for subdomain in 0..=*cell_to_subdomain.iter().max().unwrap() {
            let mut reached: BTreeSet<usize> =
                (0..cell_count).filter(|&cell| cell_to_subdomain[cell] == subdomain).collect();
            for _ in 0..overlap_depth {
                reached = reached.iter().flat_map(|&cell| neighbours[cell].iter().copied()).collect();
            }
            let mut cells = Vec::from_iter(reached);
            if !is_restricted {
                cells.retain(|&cell| cell_to_subdomain[cell] <= subdomain);
                cells.sort_by_key(|&cell| cell_to_subdomain[cell]);
            }
            subdomain_factors.push(Ilu::new(matrix, cells));
        }
        Self { cell_to_subdomain: cell_to_subdomain.to_vec(), is_restricted, subdomain_factors }
    }

    /// `M^-1 r`
    pub fn apply_inverse(&self, r: &[f64]) -> Vec<f64> {
        let mut z = vec![0.0; r.len()];
        for (subdomain, factors) in (0..).zip(&self.subdomain_factors) {
            let is_owned = |cell: usize| self.cell_to_subdomain[cell] == subdomain;
            if self.is_restricted {
                factors.add_solution(r, 0, is_owned, &mut z);
            } else {
                let overlap_count = factors.cells.iter().filter(|&&cell| !is_owned(cell)).count();
                factors.add_solution(r, overlap_count, |_| true, &mut z);
            }
        }
        z
    }
}

/// The factored approximate inverse as a sum over the cells: with `T` the inverse of `A` on a cell and its five
/// strongest earlier neighbours, each adds `T[:, last] T[last, last]^-1 T[last, :] r`.
pub fn apply_approximate_inverse(matrix: &BlockMatrix, r: &[f64]) -> Vec<f64> {
    let (pattern, size) = (matrix.pattern(), matrix.block_size());
    let get_entry = |i: usize, j: usize| {
        pattern.find_block(i / size, j / size).map_or(0.0, |index| matrix.get_block(index)[i % size * size + j % size])
    };
    let mut z = vec![0.0; r.len()];
    for cell in 0..matrix.block_row_count() {
        let compute_strength = |column| -> f64 {
            matrix.get_block(pattern.find_block(cell, column).unwrap()).iter().map(|value| value.abs()).sum()
        };
        let mut cells: Vec<usize> =
            pattern.row_columns(cell).iter().map(|&j| j as usize).filter(|&j| j < cell).collect();
        cells.sort_by(|&a, &b| compute_strength(b).total_cmp(&compute_strength(a)));
        let rows: Vec<usize> = cells.into_iter().take(5).chain([cell]).flat_map(|j| j * size..(j + 1) * size).collect();
        let submatrix: Vec<f64> = itertools::iproduct!(&rows, &rows).map(|(&i, &j)| get_entry(i, j)).collect();
        let inverse = invert_dense(&submatrix, rows.len());
        let (inverse_rows, last) = (inverse.chunks(rows.len()).collect::<Vec<_>>(), rows.len() - size);

        let local_r: Vec<f64> = rows.iter().map(|&i| r[i]).collect();
        let last_block: Vec<f64> = inverse_rows[last..].iter().flat_map(|row| row[last..].to_vec()).collect();
        let projection: Vec<f64> = inverse_rows[last..].iter().map(|row| compute_dot(row, &local_r)).collect();
        let coefficients = multiply_dense(&invert_dense(&last_block, size), &projection, size);
        rows.iter().zip(inverse_rows).for_each(|(&i, row)| z[i] += compute_dot(&row[last..], &coefficients));
    }
    z
}

pub struct BicgstabResult {
    pub x: Vec<f64>,
    pub iterations: usize,
}

/// Right-preconditioned BiCGStab from zero, without restarts. It stops on the recurrence's relative residual.
pub fn solve_bicgstab(
    matrix: &BlockMatrix,
    b: &[f64],
    stop: &Stop,
    precondition: impl Fn(&[f64]) -> Vec<f64>,
) -> BicgstabResult {
    let (a, target_squared) = (matrix.to_sprs(), stop.tolerance.powi(2) * compute_dot(b, b));
    let (mut x, mut r, mut p) = (vec![0.0; b.len()], b.to_vec(), b.to_vec());
    for iterations in 1..=stop.max_iterations {
        let rho = compute_dot(b, &r);
        let y = precondition(&p);
        let v = multiply_vector(&a, &y);
        let alpha = rho / compute_dot(b, &v);
        let s = add_scaled(&r, -alpha, &v);
        let z = precondition(&s);
        let t = multiply_vector(&a, &z);
        let omega = compute_dot(&t, &s) / compute_dot(&t, &t);
        x = add_scaled(&add_scaled(&x, alpha, &y), omega, &z);
        r = add_scaled(&s, -omega, &t);
        if compute_dot(&r, &r) <= target_squared {
            return BicgstabResult { x, iterations };
        }
        let beta = compute_dot(b, &r) / rho * alpha / omega;
        p = add_scaled(&r, beta, &add_scaled(&p, -omega, &v));
    }
    BicgstabResult { x, iterations: stop.max_iterations }
}

/// The median of `count_iterations` over multiples of `rhs`. They differ only in rounding, which alone can change a
/// count by a tenth.
pub fn compute_median_iterations(rhs: &[f64], mut count_iterations: impl FnMut(&[f64]) -> usize) -> usize {
    let mut counts = [1.0, 3.0, 5.0, 7.0, 9.0].map(|factor| count_iterations(&scale_vector(rhs, factor)));
    counts.sort_unstable();
    counts[2]
}
