//! The ranks of a distributed solve, and their collective operations.

#[cfg(feature = "mpi")]
mod mpi;
mod threads;

use std::fmt::Debug;
use std::sync::Arc;

use bytemuck::Pod;
use serde::Serialize;
use serde::de::DeserializeOwned;

#[cfg(feature = "mpi")]
pub use self::mpi::Mpi;

/// A broadcast is split into messages of this size, since MPI's counts have 32 bits.
const MAX_MESSAGE_BYTES: usize = 1 << 30;

/// A message transport. Every rank makes the same calls in the same order.
pub trait Communicator: Send + Sync {
    /// This process's rank, from 0.
    fn rank(&self) -> usize;
    /// The number of ranks.
    fn ranks(&self) -> usize;
    /// Copies `bytes` from rank `root` to all ranks.
    fn broadcast(&self, root: usize, bytes: &mut [u8]);
    /// Replaces each value by its sum over the ranks, which must be bitwise identical on all ranks.
    fn sum(&self, values: &mut [f64]);
    /// Exchanges point-to-point messages, and runs `overlapped_work` while they are in flight.
    fn exchange(
        &self,
        sends: &[Message<&[f64]>],
        receives: &mut [Message<&mut [f64]>],
        overlapped_work: &mut dyn FnMut(),
    );
}

/// A point-to-point message.
pub struct Message<Values> {
    /// The destination or source rank.
    pub rank: usize,
    /// The buffer, whose length is the same on both ranks.
    pub values: Values,
}

/// One rank's communicator handle. Every rank must call its collective methods.
#[derive(Clone)]
pub struct Cluster(Arc<dyn Communicator>);

impl Cluster {
    /// Creates a cluster on `communicator`.
    pub fn new(communicator: Arc<dyn Communicator>) -> Self {
        Self(communicator)
    }

    /// This process's rank, from 0.
    pub fn rank(&self) -> usize {
        self.0.rank()
    }

    /// The number of ranks.
    pub fn rank_count(&self) -> usize {
        self.0.ranks()
    }

    /// Replaces each value by its sum over all ranks.
    pub fn all_reduce_sum(&self, values: &mut [f64]) {
        self.0.sum(values);
    }

    /// Exchanges messages with some ranks, and runs `overlapped_work` while they are in flight.
    pub fn exchange_messages(
        &self,
        sends: &[Message<&[f64]>],
        receives: &mut [Message<&mut [f64]>],
        overlapped_work: &mut dyn FnMut(),
    ) {
        self.0.exchange(sends, receives, overlapped_work);
    }

    /// Whether this is rank 0, which writes the output.
    pub fn is_root(&self) -> bool {
        self.rank() == 0
    }

    /// Returns every rank's `local_value`, by rank.
    pub fn all_gather(&self, local_value: f64) -> Vec<f64> {
        let mut values = vec![0.0; self.rank_count()];
        values[self.rank()] = local_value;
        self.all_reduce_sum(&mut values);
        values
    }

    /// Returns the maximum of `local_value` over all ranks.
    pub fn all_reduce_max(&self, local_value: f64) -> f64 {
        self.all_gather(local_value).into_iter().fold(local_value, f64::max)
    }

    /// Copies `values` from rank `root` to all ranks.
    pub fn broadcast_slice<T: Pod>(&self, root: usize, values: &mut [T]) {
        bytemuck::cast_slice_mut(values).chunks_mut(MAX_MESSAGE_BYTES).for_each(|chunk| self.0.broadcast(root, chunk));
    }

    /// Returns `local_values` of rank `root`; the other ranks need not know its length.
    pub fn broadcast_vec<T: Pod>(&self, root: usize, local_values: &[T]) -> Vec<T> {
        let mut length = [local_values.len() as u64];
        self.broadcast_slice(root, &mut length);
        let mut values =
            if root == self.rank() { local_values.to_vec() } else { bytemuck::zeroed_vec(length[0] as usize) };
        self.broadcast_slice(root, &mut values);
        values
    }

    /// Returns `local_value` of rank `root`.
    pub fn broadcast_value<T: Serialize + DeserializeOwned>(&self, root: usize, local_value: &T) -> T {
        let json =
            self.broadcast_vec(root, &serde_json::to_vec(local_value).expect("broadcast values serialise to JSON"));
        serde_json::from_slice(&json).expect("all ranks broadcast the same type")
    }

    /// Whether `local_value` equals that of rank 0.
    pub fn matches_root(&self, local_value: &str) -> bool {
        self.broadcast_vec(0, local_value.as_bytes()) == local_value.as_bytes()
    }

    /// Whether `local_value` has the same debug output on all ranks. All ranks return the same result.
    pub fn is_equal_on_all_ranks(&self, local_value: impl Debug) -> bool {
        self.all_reduce_max(if self.matches_root(&format!("{local_value:?}")) { 0.0 } else { 1.0 }) == 0.0
    }
}

/// If any rank has an error, all ranks return that of the lowest such rank. Otherwise returns `local_result`.
pub fn propagate_rank_error<T, E: Serialize + DeserializeOwned>(
    cluster: Option<&Cluster>,
    local_result: Result<T, E>,
) -> Result<T, E> {
    let Some(cluster) = cluster else { return local_result };
    match cluster.all_gather(local_result.is_err().into()).iter().position(|&failed| failed > 0.0) {
        None => local_result,
        Some(rank) => {
            Err(cluster.broadcast_value(rank, &local_result.err()).expect("the failed rank broadcasts its error"))
        }
    }
}
