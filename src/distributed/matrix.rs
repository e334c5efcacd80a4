//! A matrix whose values are split among ranks.

use std::ops::Deref;

use super::cluster::Cluster;
use crate::matrix::{BlockMatrix, BlockRows};

/// A matrix of which each rank holds the whole pattern, and the values of its own rows. It dereferences to those rows.
#[derive(Clone)]
pub struct DistributedMatrix {
    local_rows: BlockRows,
    /// `None` in a single process, which holds all rows.
    cluster: Option<Cluster>,
}

impl DistributedMatrix {
    /// `local_rows` is this rank's range of the [`RowDistribution`](super::RowDistribution).
    pub(crate) fn new(local_rows: BlockRows, cluster: Option<&Cluster>) -> Self {
        Self { local_rows, cluster: cluster.cloned() }
    }

    /// The whole matrix, if this process holds all of its rows. No values are copied.
    pub fn to_whole(&self) -> Option<BlockMatrix> {
        BlockMatrix::from_rows(self.local_rows.clone())
    }

    /// A hash of the block size, the pattern, the values and `rhs`, independent of the rank count. Collective.
    pub fn compute_fingerprint(&self, rhs: &[f64]) -> u64 {
        match &self.cluster {
            None => self.hash_system([self.values()], rhs),
            Some(cluster) => {
                self.hash_system((0..cluster.rank_count()).map(|rank| cluster.broadcast_vec(rank, self.values())), rhs)
            }
        }
    }
}

impl From<BlockMatrix> for DistributedMatrix {
    fn from(matrix: BlockMatrix) -> Self {
        Self::new(BlockRows::clone(&matrix), None)
    }
}

impl Deref for DistributedMatrix {
    type Target = BlockRows;

    fn deref(&self) -> &BlockRows {
        &self.local_rows
    }
}
