//! Assigns a machine's devices and cores to the ranks that run on it.

use xxhash_rust::xxh3::xxh3_64;

use super::Device;
use crate::distributed::Ranks;
use crate::distributed::cluster::Cluster;
use crate::runtime::HostThreads;

impl Device {
    /// This rank's part in a device that all ranks make up together. Every rank must then make the same calls on it.
    ///
    /// Ranks on one machine get its OpenCL devices of this name round-robin. Unless a thread count was given, ranks
    /// with the same CPU affinity share those cores evenly.
    pub fn across(self, cluster: &Cluster) -> Self {
        let process_status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
        let affinity = process_status.lines().find(|line| line.starts_with("Cpus_allowed:")).unwrap_or_default();
        let local_rank = find_local_peers(cluster, "").iter().filter(|&&rank| rank < cluster.rank()).count();
        let sharing_rank_count = find_local_peers(cluster, affinity).len();

        let mut device = self.clone();
        if self.opencl.is_some() {
            let same_model: Vec<Self> = Self::iter_opencl().filter(|other| other.info.name == self.info.name).collect();
            let first_index = same_model.iter().take_while(|other| other.info.id != self.info.id).count();
            device = same_model[(first_index + local_rank) % same_model.len()].clone();
        } else if !self.host_threads.is_limited() {
            device.info.compute_units = (self.info.compute_units / sharing_rank_count).max(1);
            device.host_threads = HostThreads::new(Some(device.info.compute_units));
        }
        Self { ranks: Ranks::from_cluster(cluster), ..device }
    }

    /// The cluster that the device is distributed over.
    pub fn cluster(&self) -> Option<&Cluster> {
        self.ranks.cluster()
    }

    /// The number of ranks; 1 without a cluster.
    pub fn rank_count(&self) -> usize {
        self.ranks.rank_count()
    }
}

/// The ranks on this machine that pass the same `property`, this one included.
fn find_local_peers(cluster: &Cluster, property: &str) -> Vec<usize> {
    // 53 bits, so that the hash is exact as an `f64`.
    let key = (xxh3_64(format!("{:?} {property}", sysinfo::System::host_name()).as_bytes()) >> 11) as f64;
    let keys = cluster.all_gather(key);
    (0..keys.len()).filter(|&rank| keys[rank] == key).collect()
}
