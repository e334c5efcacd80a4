//! Time and memory traffic per operation, relative to the device's measured bandwidth.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::sample::to_milliseconds;
use crate::workloads::OperationTotal;
use crate::{Limits, Operation, OperationCost};

/// The time of a solve by operation. It comes from a separate run, because timing each launch adds overhead.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Profile {
    /// The device's measured triad bandwidth, in GB/s.
    pub bandwidth_gbs: f64,
    /// The operations, in order of first launch.
    pub operations: Vec<ProfileEntry>,
    /// The sum over the operations of the iteration loop; `calls` counts iterations.
    pub iteration: ProfileEntry,
}

/// The totals over all calls of one operation.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ProfileEntry {
    /// The operation's name.
    pub operation: String,
    /// The number of calls.
    pub calls: usize,
    /// The total time.
    pub time_ms: f64,
    /// The minimum total memory traffic.
    pub bytes: u64,
    /// `bytes` divided by the time, in GB/s.
    pub gbs: f64,
    /// `gbs` divided by the device's bandwidth. It can exceed 1 if the data stay in cache.
    pub share: f64,
}

impl Profile {
    pub(super) fn from_solver_costs(costs: &[OperationCost], limits: Limits) -> Self {
        let create_entry = |cost: &OperationCost| {
            ProfileEntry::new(&cost.operation.to_string(), cost.call_count, cost.time, cost.bytes, limits)
        };
        let time = select_iteration_costs(costs).map(|cost| cost.time).sum();
        let bytes = select_iteration_costs(costs).map(|cost| cost.bytes).sum();
        Self {
            bandwidth_gbs: limits.bandwidth / 1e9,
            operations: costs.iter().map(create_entry).collect(),
            iteration: ProfileEntry::new("iteration", count_iterations(costs), time, bytes, limits),
        }
    }

    /// A companion workload calls each of its operations once per iteration.
    pub(super) fn from_workload_costs(costs: &[OperationTotal], iteration_count: usize, limits: Limits) -> Self {
        let create_entry = |name, time, bytes| ProfileEntry::new(name, iteration_count, time, bytes, limits);
        let time = costs.iter().map(|cost| cost.time).sum();
        let bytes = costs.iter().map(|cost| cost.bytes).sum();
        Self {
            bandwidth_gbs: limits.bandwidth / 1e9,
            operations: costs.iter().map(|cost| create_entry(cost.operation, cost.time, cost.bytes)).collect(),
            iteration: create_entry("iteration", time, bytes),
        }
    }
}

impl ProfileEntry {
    fn new(operation: &str, calls: usize, time: Duration, bytes: u64, limits: Limits) -> Self {
        let time_ms = to_milliseconds(time);
        let gbs = if time_ms > 0.0 { bytes as f64 / time_ms / 1e6 } else { 0.0 };
        Self { operation: operation.into(), calls, time_ms, bytes, gbs, share: gbs / (limits.bandwidth / 1e9) }
    }
}

/// The mean time per iteration.
pub(super) fn compute_iteration_time(costs: &[OperationCost]) -> Duration {
    let total_time: Duration = select_iteration_costs(costs).map(|cost| cost.time).sum();
    total_time.div_f64(count_iterations(costs).max(1) as f64)
}

/// A BiCGStab iteration has one direction update. An FGMRES iteration has none, and one SpMV.
fn count_iterations(costs: &[OperationCost]) -> usize {
    let count_calls = |operation| costs.iter().find(|cost| cost.operation == operation).map(|cost| cost.call_count);
    [Operation::Direction, Operation::FirstProduct, Operation::SecondProduct]
        .into_iter()
        .find_map(count_calls)
        .unwrap_or(0)
}

fn select_iteration_costs(costs: &[OperationCost]) -> impl Iterator<Item = &OperationCost> {
    costs.iter().filter(|cost| cost.operation.is_iteration())
}
