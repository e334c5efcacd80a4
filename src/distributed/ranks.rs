//! Collectives that also serve a single process.

use std::fmt::Debug;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::cluster::{Cluster, propagate_rank_error};
use crate::error::Error;

/// The ranks of a cluster, or one process alone. Every rank must make the same calls.
#[derive(Clone, Default)]
pub struct Ranks(Option<Cluster>);

impl Ranks {
    pub fn from_cluster(cluster: &Cluster) -> Self {
        Self(Some(cluster.clone()))
    }

    pub fn cluster(&self) -> Option<&Cluster> {
        self.0.as_ref()
    }

    pub fn rank_count(&self) -> usize {
        self.cluster().map_or(1, Cluster::rank_count)
    }

    pub fn all_reduce_max(&self, local_value: f64) -> f64 {
        self.cluster().map_or(local_value, |cluster| cluster.all_reduce_max(local_value))
    }

    /// The longest of all ranks' times, so that they decide alike.
    pub fn reduce_max_time(&self, local_time: Duration) -> Duration {
        self.cluster()
            .map_or(local_time, |cluster| Duration::from_secs_f64(cluster.all_reduce_max(local_time.as_secs_f64())))
    }

    pub fn all_reduce_sum(&self, values: &mut [f64]) {
        self.cluster().iter().for_each(|cluster| cluster.all_reduce_sum(values));
    }

    /// Rank 0's value.
    pub fn broadcast_value<T: Serialize + DeserializeOwned>(&self, local_value: T) -> T {
        match self.cluster() {
            Some(cluster) => cluster.broadcast_value(0, &local_value),
            None => local_value,
        }
    }

    /// An error on one rank becomes an error on all.
    pub fn propagate_error<T>(&self, local_result: Result<T, Error>) -> Result<T, Error> {
        propagate_rank_error(self.cluster(), local_result)
    }

    /// Ranks with different `settings` would deadlock.
    pub fn require_equal_settings(&self, settings: impl Debug) -> Result<(), Error> {
        match self.cluster().is_none_or(|cluster| cluster.is_equal_on_all_ranks(settings)) {
            true => Ok(()),
            false => Err(Error::Invalid("the ranks do not all have the same settings and matrix size".into())),
        }
    }
}
