//! Extended+i interpolation (De Sterck, Falgout, Nolting and Yang, 2008), which uses C-points up to distance two.

use std::hint::select_unpredictable;

use super::accumulator::RowAccumulator;
use super::csr::{CsrMatrix, number_selected};
use super::splitting::{build_strength_matrix, select_coarse_points};
use crate::runtime::PoolVec;

/// Truncation keeps at most this many weights per row, and none below this fraction of the largest.
pub const MAX_WEIGHT_COUNT: usize = 3;
pub const MIN_RELATIVE_WEIGHT: f64 = 0.2;
/// An F-neighbour with a longer row is treated as weak; otherwise the cost would be quadratic in its row length.
pub const MAX_DISTRIBUTED_ROW_LENGTH: usize = 256;

/// Returns `P`, with ascending columns in each row.
pub fn build_interpolation(matrix: &CsrMatrix, diagonal: &[f64]) -> CsrMatrix {
    let strong = build_strength_matrix(matrix, diagonal);
    let is_coarse = select_coarse_points(&strong);
    let (fine_to_coarse, coarse_count) = number_selected(&is_coarse);
    let (row_count, splitting) = (matrix.row_count(), Splitting { matrix, diagonal, strong, is_coarse });
    let sizes = [row_count, coarse_count, MAX_WEIGHT_COUNT * row_count];
    CsrMatrix::from_row_ranges(sizes, row_count, |rows, row, interpolation| {
        let (mut distributed, mut couplings) = (Vec::new(), [(0, 0.0); MAX_DISTRIBUTED_ROW_LENGTH]);
        for i in rows {
            if splitting.is_coarse[i] {
                interpolation.push_entry(fine_to_coarse[i], 1.0);
            } else {
                splitting.insert_interpolatory_set(i, row, &mut distributed);
                // Column `i` takes all that belongs to the diagonal. It is discarded, since the row sum implies it.
                let mut row_sum = 0.0;
                for (j, a_ij) in matrix.iter_row(i) {
                    row_sum += a_ij;
                    *row.get_sum_mut(select_unpredictable(row.has_column(j), j, i as u32)) = a_ij;
                }
                for (j, a_ij) in distributed.drain(..) {
                    splitting.distribute_coupling(j as usize, a_ij, row, &mut couplings);
                }
                row.remove_last_entry();
                let mut weights = LargestWeights::default();
                row.drain_entries(|k, weight| weights.insert_weight(fine_to_coarse[k as usize], weight));
                weights.append_truncated(1.0 / (weights.sum - row_sum), interpolation);
            }
            interpolation.finish_row();
        }
    })
}

/// Returns the truncated product `fine * coarse`.
pub fn compose_interpolations(fine: &CsrMatrix, coarse: &CsrMatrix) -> CsrMatrix {
    let row_count = fine.row_count();
    let sizes = [row_count, coarse.column_count, MAX_WEIGHT_COUNT * row_count];
    CsrMatrix::from_row_ranges(sizes, coarse.column_count, |rows, row, composed| {
        for i in rows {
            fine.add_product_row(i, coarse, row);
            let mut weights = LargestWeights::default();
            row.drain_entries(|column, weight| weights.insert_weight(column, weight));
            weights.append_truncated(1.0, composed);
            composed.finish_row();
        }
    })
}

/// A matrix with its strong couplings and C-points.
struct Splitting<'a> {
    matrix: &'a CsrMatrix,
    diagonal: &'a [f64],
    strong: CsrMatrix,
    is_coarse: PoolVec<bool>,
}

impl Splitting<'_> {
    /// Inserts the strong C-neighbours of `i`, those of its strong F-neighbours, and last `i` itself into `row`.
    /// Appends `(j, a_ij)` of those F-neighbours to `distributed`.
    #[inline]
    fn insert_interpolatory_set(&self, i: usize, row: &mut RowAccumulator, distributed: &mut Vec<(u32, f64)>) {
        for (j, a_ij) in self.strong.iter_row(i) {
            if self.is_coarse[j as usize] {
                row.insert_columns_if(&[j], |_| true);
            } else if self.matrix.get_row_range(j as usize).len() <= MAX_DISTRIBUTED_ROW_LENGTH {
                distributed.push((j, a_ij));
                self.matrix.prefetch_row(j as usize);
                row.insert_columns_if(self.strong.get_row_columns(j as usize), |k| self.is_coarse[k]);
            }
        }
        row.insert_columns_if(&[i as u32], |_| true);
    }

    /// Distributes `a_ij`, for an F-neighbour `j`, over the columns of `row` in proportion to `a_jk`.
    /// `couplings` is scratch.
    #[inline]
    fn distribute_coupling(
        &self,
        j: usize,
        a_ij: f64,
        row: &mut RowAccumulator,
        couplings: &mut [(u32, f64); MAX_DISTRIBUTED_ROW_LENGTH],
    ) {
        let (sign, mut count) = (self.diagonal[j].signum(), 0);
        for (k, a_jk) in self.matrix.iter_row(j) {
            couplings[count] = (k, a_jk);
            count += usize::from(row.has_column(k) & (a_jk * sign < 0.0));
        }
        let total: f64 = couplings[..count].iter().map(|(_, a_jk)| a_jk).sum();
        if total != 0.0 {
            let factor = a_ij / total;
            couplings[..count].iter().for_each(|&(k, a_jk)| *row.get_sum_mut(k) += factor * a_jk);
        }
    }
}

/// The weights of largest magnitude in one row, in descending order. Equal ones keep their insertion order.
#[derive(Default)]
struct LargestWeights {
    columns: [u32; MAX_WEIGHT_COUNT],
    /// Each weight's bits, rotated so that the sign is the lowest: their order is then that of the magnitudes.
    keys: [u64; MAX_WEIGHT_COUNT],
    /// The sum of all inserted weights.
    sum: f64,
}

impl LargestWeights {
    #[inline(always)]
    fn insert_weight(&mut self, column: u32, weight: f64) {
        self.sum += weight;
        let key = weight.to_bits().rotate_left(1);
        for rank in (0..MAX_WEIGHT_COUNT).rev() {
            let is_larger = key > self.keys[rank];
            if rank + 1 < MAX_WEIGHT_COUNT {
                self.keys[rank + 1] = select_unpredictable(is_larger, self.keys[rank], self.keys[rank + 1]);
                self.columns[rank + 1] = select_unpredictable(is_larger, self.columns[rank], self.columns[rank + 1]);
            }
            self.keys[rank] = select_unpredictable(is_larger, key, self.keys[rank]);
            self.columns[rank] = select_unpredictable(is_larger, column, self.columns[rank]);
        }
    }

    /// Appends those that reach [`MIN_RELATIVE_WEIGHT`], by ascending column. They are scaled to sum to `scale` times
    /// the whole row's sum, and rounded to `f32` as devices store them.
    #[inline(always)]
    fn append_truncated(&self, scale: f64, interpolation: &mut CsrMatrix) {
        let weights = self.keys.map(|key| f64::from_bits(key.rotate_right(1)));
        // A positive threshold also excludes the unused ranks.
        let threshold = (MIN_RELATIVE_WEIGHT * weights[0].abs()).max(f64::MIN_POSITIVE);
        let count = weights.iter().filter(|weight| weight.abs() >= threshold).count();
        let factor = scale * self.sum / weights[..count].iter().sum::<f64>();
        let mut sorted = [(0, 0.0); MAX_WEIGHT_COUNT];
        for (&column, weight) in self.columns.iter().zip(weights).take(count) {
            let is_smaller = |&rank: &usize| (rank < count) & (self.columns[rank] < column);
            sorted[(0..MAX_WEIGHT_COUNT).filter(is_smaller).count()] = (column, f64::from((factor * weight) as f32));
        }
        interpolation.push_entries_if(sorted[..count].iter().copied(), f64::is_finite);
    }
}
