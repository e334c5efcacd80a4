//! A user's solver settings.

use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, VariantNames};

use crate::krylov::Krylov;
use crate::partition::Schedule;
use crate::preconditioner::{Precision, Precond, Weights};

/// How to solve. `None` lets a rule choose from the device and the matrix.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Settings {
    /// The preconditioner.
    pub precond: Precond,
    /// The Krylov method.
    pub krylov: Option<Krylov>,
    /// CPR's decoupling weights.
    pub weights: Weights,
    /// When CPR's hierarchy is rebuilt from a later matrix.
    pub rebuild: UpdatePolicy,
    /// When the partition, and all that depends on it, is recomputed from a later matrix.
    pub repartition: UpdatePolicy,
    /// Whether a degrading solve is stopped, repaired and continued.
    pub repair: bool,
    /// The number of subdomains, from 1 to the number of cells.
    pub parts: Option<usize>,
    /// The depth of each subdomain's overlap, in layers of cells.
    pub overlap: usize,
    /// The minimum weight of an edge that the overlap follows; 0 follows all. Weights lie between 0 and 2.
    pub overlap_threshold: Option<f64>,
    /// The zero-based index of the pressure among a cell's unknowns. It steers the partition and CPR.
    pub pressure_index: Option<usize>,
    /// The storage precision of the matrix and the factors.
    pub precision: Precision,
    /// Work-items in an OpenCL work-group.
    pub work_group: Option<usize>,
    /// How the cells are partitioned into subdomains.
    pub cutting: Cutting,
    /// How the triangular solves order a subdomain's rows.
    pub schedule: Schedule,
    /// Analysis fails, before it allocates on the device, if its memory estimate exceeds this many bytes.
    pub max_memory: Option<u64>,
}

/// How the cells are partitioned into subdomains.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub enum Cutting {
    /// By multilevel recursive bisection, across weak pressure couplings.
    #[default]
    Weighted,
    /// Into consecutive ranges, as for a matrix that is already ordered by subdomain.
    Ranges,
}

/// When a part of the analysis is recomputed along a sequence of matrices.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, Display, EnumString, VariantNames)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
pub enum UpdatePolicy {
    /// When that is predicted to pay.
    #[default]
    Auto,
    /// For each matrix.
    Always,
    /// Only at the caller's request.
    Never,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            precond: Precond::default(),
            krylov: None,
            weights: Weights::default(),
            rebuild: UpdatePolicy::default(),
            repartition: UpdatePolicy::default(),
            repair: true,
            parts: None,
            overlap: 1,
            overlap_threshold: None,
            pressure_index: None,
            precision: Precision::default(),
            work_group: None,
            cutting: Cutting::default(),
            schedule: Schedule::default(),
            max_memory: None,
        }
    }
}
