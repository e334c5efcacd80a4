//! A loaded linear system, and the metadata that identifies any problem in a record.

use std::time::Duration;

use super::record::LINEAR_SOLVE;
use crate::distributed::DistributedMatrix;
use crate::workloads::{Instance, WorkloadInput};

/// A linear system in memory, with its provenance.
#[derive(Clone)]
pub struct Problem {
    /// The name in tables and charts.
    pub name: String,
    /// `A`
    pub matrix: DistributedMatrix,
    /// `b`
    pub rhs: Vec<f64>,
    /// The source of `b`: a file name, `generated` or `seeded:SEED`.
    pub rhs_origin: String,
    /// A hash of `A` and `b`.
    pub fingerprint: String,
    /// Whether the system was generated.
    pub synthetic: bool,
    /// The time to read or generate the system.
    pub read_time: Duration,
}

impl Problem {
    /// Whether `b` is pseudo-random, because none was found.
    pub fn has_seeded_rhs(&self) -> bool {
        self.rhs_origin.starts_with("seeded:")
    }

    /// Whether both systems have the same block size and sparsity pattern.
    pub fn has_same_pattern(&self, other: &Self) -> bool {
        self.matrix.block_size() == other.matrix.block_size() && self.matrix.pattern() == other.matrix.pattern()
    }
}

/// The fields of a [`Record`](super::Record) that describe the problem.
#[derive(Clone, Debug)]
pub(crate) struct ProblemMetadata {
    pub workload: String,
    pub name: String,
    pub unknown_count: usize,
    pub entry_count: usize,
    pub block_size: usize,
    pub rhs_origin: String,
    pub fingerprint: String,
    pub is_synthetic: bool,
    pub read_time: Duration,
}

impl ProblemMetadata {
    pub fn from_problem(problem: &Problem) -> Self {
        Self {
            workload: LINEAR_SOLVE.into(),
            name: problem.name.clone(),
            unknown_count: problem.matrix.unknown_count(),
            entry_count: problem.matrix.entry_count(),
            block_size: problem.matrix.block_size(),
            rhs_origin: problem.rhs_origin.clone(),
            fingerprint: problem.fingerprint.clone(),
            is_synthetic: problem.synthetic,
            read_time: problem.read_time,
        }
    }

    pub fn from_workload(input: &WorkloadInput, instance: &Instance, read_time: Duration) -> Self {
        Self {
            workload: input.workload.to_string(),
            name: input.format_name(),
            unknown_count: instance.unknown_count,
            entry_count: instance.entry_count,
            block_size: 1,
            rhs_origin: "generated".into(),
            fingerprint: format!("{:016x}", instance.fingerprint),
            is_synthetic: instance.is_synthetic,
            read_time,
        }
    }
}
