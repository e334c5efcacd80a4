//! Which consecutive rows of a matrix each rank loads.

use std::ops::Range;

use super::cluster::Cluster;
use crate::matrix::BlockRows;
use crate::matrix::entries::compute_stripe_height;

/// One rank's range in an even split of the rows. On a small matrix it may be empty.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RowDistribution {
    rank: usize,
    rank_count: usize,
}

impl RowDistribution {
    /// All rows.
    pub const WHOLE: Self = Self { rank: 0, rank_count: 1 };

    /// This rank's range, or all rows without a cluster.
    pub fn from_cluster(cluster: Option<&Cluster>) -> Self {
        cluster.map_or(Self::WHOLE, |cluster| Self { rank: cluster.rank(), rank_count: cluster.rank_count() })
    }

    /// Each rank's range, in rank order.
    pub fn iter_ranks(cluster: &Cluster) -> impl Iterator<Item = Self> {
        let rank_count = cluster.rank_count();
        (0..rank_count).map(move |rank| Self { rank, rank_count })
    }

    /// Completes a vector of which each rank has computed its own rows.
    pub fn all_gather_rows(cluster: Option<&Cluster>, vector: &mut [f64]) {
        let Some(cluster) = cluster else { return };
        for distribution in Self::iter_ranks(cluster) {
            let rows = distribution.get_scalar_rows(vector.len());
            cluster.broadcast_slice(distribution.rank, &mut vector[rows]);
        }
    }

    /// The range's scalar rows. They are whole assembly stripes, and so whole block rows at every block size.
    pub fn get_scalar_rows(self, unknown_count: usize) -> Range<usize> {
        let height = compute_stripe_height(unknown_count);
        let stripe_count = unknown_count.div_ceil(height);
        let first_row = |rank: usize| (stripe_count * rank / self.rank_count * height).min(unknown_count);
        first_row(self.rank)..first_row(self.rank + 1)
    }

    /// The range's block rows in `matrix`.
    pub fn get_block_rows(self, matrix: &BlockRows) -> Range<usize> {
        let rows = self.get_scalar_rows(matrix.unknown_count());
        rows.start / matrix.block_size()..rows.end / matrix.block_size()
    }
}
