//! Block ILU(0) of one subdomain, in double precision: `M = D (I + L) (I + U)`.

use crate::backend::layout::IluPlan;
use crate::matrix::BlockRows;
use crate::matrix::dense::{self, Block, CANCELLATION_TOLERANCE};
use crate::partition::{ABSENT, Edge, Subdomain};
use crate::runtime::cpu::block_row::BlockRow;
use crate::runtime::cpu::prefetch::Prefetch;
use crate::runtime::cpu::storage_scalar::StorageScalar;

/// Rows in level order are scattered over the matrix, so their blocks are prefetched this many rows ahead.
const PREFETCH_DISTANCE_ROWS: usize = 6;
const PREFETCH_DISTANCE_EDGES: usize = 3 * PREFETCH_DISTANCE_ROWS;

/// One subdomain's symbolic phase, scratch arrays and stored factors.
pub struct IluFactorization<'a, M, F, const B: usize> {
    pub subdomain: &'a Subdomain,
    pub plan: &'a IluPlan,
    pub row_to_slot: &'a [u32],
    /// `inv(D)`, by row.
    pub pivots: &'a mut [Block<B>],
    /// `[D L, U]`, by triangle index.
    pub triangle_blocks: &'a mut [[Block<B>; 2]],
    /// `inv(D)`, by slot.
    pub stored_pivots: &'a mut [[[M; B]; B]],
    pub stored_factors: &'a mut [[[F; B]; B]],
}

#[allow(unsafe_op_in_unsafe_fn)]
impl<M: StorageScalar, F: StorageScalar, const B: usize> IluFactorization<'_, M, F, B> {
    /// The error is the local row whose pivot is singular.
    ///
    /// # Safety
    /// The processor has `R`'s instruction set.
    #[inline(always)]
    pub unsafe fn compute_factors<R: BlockRow<B>>(&mut self, matrix: &BlockRows) -> Result<(), usize> {
        let (subdomain, blocks) = (self.subdomain, dense::as_blocks::<B>(matrix.values()));
        let (all_edges, diagonal_indices) = (subdomain.edges(), subdomain.diagonal_indices());
        let get_block = |index: u32| blocks.get(index as usize).unwrap_or(&const { [[0.0; B]; B] });
        let prefetch_block = |index: u32| Prefetch::ENABLED.fetch_value(blocks.as_ptr().wrapping_add(index as usize));
        for (row, &diagonal_index) in diagonal_indices.iter().enumerate() {
            prefetch_block(diagonal_indices[(row + PREFETCH_DISTANCE_ROWS).min(diagonal_indices.len() - 1)]);
            let edge_range = subdomain.get_edge_range(row);
            let edges = all_edges[edge_range.clone()].iter().zip(&self.plan.edges[edge_range.clone()]);
            let mut pivot = R::load_block(get_block(diagonal_index));
            for (index, (edge, plan)) in edge_range.zip(edges.clone()) {
                let upcoming_edge = &all_edges[(index + PREFETCH_DISTANCE_EDGES).min(all_edges.len() - 1)];
                prefetch_block(upcoming_edge.lower_block);
                prefetch_block(upcoming_edge.upper_block);
                let (mut lower, mut upper) = (get_block(edge.lower_block), R::load_block(get_block(edge.upper_block)));
                if plan.triangle_index == ABSENT {
                    upper = R::multiply_blocks(&self.pivots[edge.earlier_row as usize], upper);
                } else {
                    upper = self.update_triangle_edge(edge, plan.triangle_index as usize, R::load_block(lower), upper);
                    lower = &self.triangle_blocks[plan.triangle_index as usize][0];
                }
                R::subtract_block_product(&mut pivot, lower, upper);
                if let Some(stored) = self.stored_factors.get_mut(plan.factor_indices[1] as usize) {
                    R::store_block(upper, stored);
                }
            }

            let mut flushed_pivot = [[0.0; B]; B];
            for (index, original) in R::load_block(get_block(diagonal_index)).into_iter().enumerate() {
                flushed_pivot[index] = pivot[index].zero_small_entries(original, CANCELLATION_TOLERANCE).to_array();
            }
            if !dense::invert_block_into(&flushed_pivot, &mut self.pivots[row]) {
                return Err(row);
            }
            for (edge, plan) in edges {
                let updated_blocks = self.triangle_blocks.get(plan.triangle_index as usize);
                let lower = updated_blocks.map_or(get_block(edge.lower_block), |[lower, _]| lower);
                if let Some(stored) = self.stored_factors.get_mut(plan.factor_indices[0] as usize) {
                    R::store_block(R::multiply_blocks(&self.pivots[row], R::load_block(lower)), stored);
                }
            }
        }
        for (pivot, &slot) in self.pivots.iter().zip(self.row_to_slot) {
            R::store_block(R::load_block(pivot), &mut self.stored_pivots[slot as usize]);
        }
        Ok(())
    }

    /// For the edge (i, j), each row k adjacent to both gives `L_ij -= L_ik U_kj` and `U_ji -= L_jk U_ki`. Faults and
    /// wells cause such triangles. Keeps both factors in scratch, and returns the upper one.
    #[inline(always)]
    unsafe fn update_triangle_edge<R: BlockRow<B>>(
        &mut self,
        edge: &Edge,
        triangle_index: usize,
        mut lower: [R; B],
        mut upper: [R; B],
    ) -> [R; B] {
        for run in self.plan.get_runs(triangle_index) {
            let [ik, jk] = run.first_indices;
            let ik_blocks = &self.triangle_blocks[ik as usize..][..run.length as usize];
            for ([l_ik, u_ki], [l_jk, u_kj]) in ik_blocks.iter().zip(&self.triangle_blocks[jk as usize..]) {
                if edge.lower_block != ABSENT {
                    R::subtract_block_product(&mut lower, l_ik, R::load_block(u_kj));
                }
                if edge.upper_block != ABSENT {
                    R::subtract_block_product(&mut upper, l_jk, R::load_block(u_ki));
                }
            }
        }
        let upper = R::multiply_blocks(&self.pivots[edge.earlier_row as usize], upper);
        let [kept_lower, kept_upper] = &mut self.triangle_blocks[triangle_index];
        R::store_block(lower, kept_lower);
        R::store_block(upper, kept_upper);
        upper
    }
}
