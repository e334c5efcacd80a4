//! The configurations that a search may evaluate.

use crate::{Precond, Resolved};

/// The exhaustive sweep ends at subdomains of this many cells.
const MIN_SWEEP_SUBDOMAIN_CELLS: usize = 32;
const MIN_WORK_GROUP_SIZE: usize = 16;

/// One point of the search space.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Choice {
    /// The preconditioner.
    pub precond: Precond,
    /// The number of subdomains.
    pub parts: usize,
    /// The number of overlap layers.
    pub overlap: usize,
    /// The minimum weight of the edges that the overlap follows.
    pub overlap_threshold: f64,
    /// The OpenCL work-group size; `None` selects it automatically.
    pub work_group: Option<usize>,
}

/// The fields of [`Choice`] that the user holds fixed; `None` is searched.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[allow(missing_docs)]
pub struct Fixed {
    pub precond: Option<Precond>,
    pub parts: Option<usize>,
    pub overlap: Option<usize>,
    pub overlap_threshold: Option<f64>,
    pub work_group: Option<usize>,
}

/// The starting points and the bounds of a search.
pub(super) struct SearchSpace {
    /// The automatic settings, given `fixed`.
    pub default: Resolved,
    /// The same for CPR; `None` if the preconditioner is fixed or CPR does not support the matrix.
    pub cpr_default: Option<Resolved>,
    pub fixed: Fixed,
    pub cell_count: usize,
    pub compute_unit_count: usize,
    /// 0 if the work-group size is not searched on this device.
    pub max_work_group_size: usize,
}

impl SearchSpace {
    pub fn get_default(&self) -> Choice {
        self.to_configuration(self.default)
    }

    pub fn get_cpr_default(&self) -> Option<Choice> {
        self.cpr_default.map(|resolved| self.to_configuration(resolved))
    }

    fn to_configuration(&self, resolved: Resolved) -> Choice {
        let Resolved { precond, parts, overlap, overlap_threshold, .. } = resolved;
        self.constrain_configuration(Choice { precond, parts, overlap, overlap_threshold, work_group: None })
    }

    /// Applies the fixed settings and the bounds, and normalises, so that equivalent configurations compare equal.
    pub fn constrain_configuration(&self, requested: Choice) -> Choice {
        let fixed = &self.fixed;
        let overlap = fixed.overlap.unwrap_or(requested.overlap);
        let precond = fixed.precond.unwrap_or(match requested.precond {
            Precond::Cpr => Precond::Cpr,
            _ if overlap == 0 => Precond::BlockJacobi,
            Precond::BlockJacobi => Precond::Kk,
            other => other,
        });
        let overlap = if precond.has_overlap() { overlap } else { 0 };
        let parts = fixed.parts.unwrap_or(requested.parts.clamp(1, self.cell_count));
        let overlap_threshold = fixed.overlap_threshold.unwrap_or(requested.overlap_threshold);
        Choice {
            precond,
            parts: if precond.has_subdomains() { parts } else { 1 },
            overlap,
            overlap_threshold: if overlap > 0 { overlap_threshold } else { 0.0 },
            work_group: fixed.work_group.or(requested.work_group),
        }
    }

    /// Doubles or halves the work-group size. Returns `None` outside the device's range.
    pub fn step_work_group(&self, configuration: Choice, is_increasing: bool) -> Option<Choice> {
        let size = configuration.work_group.or(self.default.work_group)?;
        let size = if is_increasing { size * 2 } else { size / 2 };
        let is_supported = (MIN_WORK_GROUP_SIZE..=self.max_work_group_size).contains(&size);
        is_supported.then_some(Choice { work_group: Some(size), ..configuration })
    }

    /// Subdomain counts doubling from one per compute unit, with overlap 0 to 2 and thresholds 0 and 0.1.
    pub fn list_sweep_configurations(&self) -> Vec<Choice> {
        let mut configurations = Vec::new();
        let mut parts = self.compute_unit_count;
        loop {
            for (overlap, overlap_threshold) in [(0, 0.0), (1, 0.1), (1, 0.0), (2, 0.1), (2, 0.0)] {
                configurations.push(Choice { parts, overlap, overlap_threshold, ..self.get_default() });
            }
            parts *= 2;
            if parts * MIN_SWEEP_SUBDOMAIN_CELLS > self.cell_count {
                return configurations;
            }
        }
    }
}
