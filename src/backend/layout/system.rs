//! The layout of a whole system: the row permutation, the SpMV's matrix and the preconditioner's factors.

use std::ops::Range;
use std::sync::Arc;

use super::block_ilu::BlockIluLayout;
use super::fsai::FsaiLayout;
use super::permutation::RowPermutation;
use super::spmv::{SpmvLayout, SpmvShape};
use crate::distributed::{Halo, HaloMode, Route};
use crate::matrix::Pattern;
use crate::partition::DomainDecomposition;
use crate::preconditioner::{Precond, Region};

/// The parameters of a layout, other than the pattern and the subdomains.
#[derive(Clone, Copy, Debug)]
pub struct LayoutOptions {
    pub block_size: usize,
    pub precond: Precond,
    /// The index of the pressure among a cell's unknowns.
    pub pressure_index: usize,
    /// The number of basis vectors that the Krylov method reserves.
    pub basis_size: usize,
    /// `None` on the native back end, which takes block CSR.
    pub opencl_spmv_shape: Option<SpmvShape>,
}

/// The sizes and indices of all of a back end's arrays, except those of CPR's hierarchy, which can be replaced.
#[derive(Debug)]
pub struct Layout {
    pub block_size: usize,
    pub block_count: usize,
    pub precond: Precond,
    pub pressure_index: usize,
    pub basis_size: usize,
    pub permutation: RowPermutation,
    pub spmv: SpmvLayout,
    pub preconditioner: PreconditionerLayout,
    /// `None` in a single process.
    pub border: Option<Border>,
}

/// The layout of a preconditioner's factors.
#[derive(Debug)]
pub enum PreconditionerLayout {
    Identity,
    BlockIlu(Arc<BlockIluLayout>),
    Fsai(Arc<FsaiLayout>),
}

/// A rank's interface with the other ranks.
#[derive(Debug)]
pub struct Border {
    /// By permuted index.
    pub halo: Halo,
    /// The number of leading subdomains that hold a halo cell.
    pub subdomain_count: usize,
    /// The number of leading ghost cells that are updated along with the owned cells.
    pub replicated_ghost_count: usize,
}

impl Layout {
    /// The preconditioner is block ILU(0) on the subdomains of `decomposition`, or else the identity.
    pub fn new(
        pattern: &Pattern,
        permutation: RowPermutation,
        decomposition: Option<DomainDecomposition>,
        border: Option<Border>,
        options: LayoutOptions,
    ) -> Self {
        let LayoutOptions { block_size, precond, pressure_index, basis_size, opencl_spmv_shape } = options;
        let halo_cells = border.as_ref().map_or_else(Vec::new, |border| border.halo.collect_cells());
        let (spmv, ilu) = rayon::join(
            || SpmvLayout::new(pattern, &permutation, opencl_spmv_shape.unwrap_or(SpmvShape::CSR)),
            || {
                decomposition
                    .map(|decomposition| Arc::new(BlockIluLayout::new(decomposition, &permutation, &halo_cells)))
            },
        );
        Self {
            block_size,
            block_count: pattern.block_count(),
            precond,
            pressure_index,
            basis_size,
            permutation,
            spmv,
            preconditioner: ilu.map_or(PreconditionerLayout::Identity, PreconditionerLayout::BlockIlu),
            border,
        }
    }

    pub fn get_ilu(&self) -> Option<&Arc<BlockIluLayout>> {
        if let PreconditionerLayout::BlockIlu(layout) = &self.preconditioner { Some(layout) } else { None }
    }

    pub fn get_fsai(&self) -> Option<&Arc<FsaiLayout>> {
        if let PreconditionerLayout::Fsai(layout) = &self.preconditioner { Some(layout) } else { None }
    }

    /// Whether there is a vector `z = M^-1 p`.
    pub fn is_preconditioned(&self) -> bool {
        !matches!(self.preconditioner, PreconditionerLayout::Identity)
    }

    pub fn get_route(&self, mode: HaloMode) -> &Route {
        self.border.as_ref().expect("only ranks exchange halos").halo.get_route(mode)
    }

    /// The index ranges of `region`'s subdomains and of its overlap targets.
    pub fn get_region_ranges(&self, ilu: &BlockIluLayout, region: Region) -> [Range<usize>; 2] {
        let border_subdomain_count = self.border.as_ref().map_or(0, |border| border.subdomain_count);
        let halo_target_count = ilu.overlap_sums.halo_target_count;
        match region {
            Region::Border => [0..border_subdomain_count, 0..halo_target_count],
            Region::Interior => [
                border_subdomain_count..ilu.subdomains.len(),
                halo_target_count..ilu.overlap_sums.overlap_targets.len(),
            ],
        }
    }

    /// The block rows that the SpMV computes: all but a rank's ghost cells.
    pub fn owned_row_count(&self) -> usize {
        self.permutation.get_owned_cells().len()
    }

    /// The block rows of a vector, including a rank's ghost cells.
    pub fn block_row_count(&self) -> usize {
        self.permutation.new_to_old.len()
    }

    pub fn unknown_count(&self) -> usize {
        self.block_row_count() * self.block_size
    }

    /// Whether the SpMV reads only a block's non-zero entries. That is faster only for interleaved lanes, and needs one
    /// mask bit for each entry in the 32 bits of the column index.
    pub fn has_nonzero_masks(&self) -> bool {
        let bit_count = self.block_size.pow(2) + self.block_row_count().next_power_of_two().ilog2() as usize;
        self.spmv.shape.slice_height > 1 && self.block_size > 1 && bit_count <= 32
    }

    /// The total over all subdomains.
    pub fn count_overlap_rows(&self) -> usize {
        self.get_ilu().map_or(0, |ilu| ilu.decomposition.count_rows() - self.owned_row_count())
    }
}
