//! Extends a partition's subdomains by their overlap.

use rayon::prelude::*;

use super::overlap::{Overlap, SortedCells};
use super::subdomain_builder::{SubdomainBuilder, SubdomainInputs};
use super::{CouplingGraph, Partition, Schedule, SchwarzVariant, Subdomain};
use crate::error::Error;
use crate::matrix::Pattern;
use crate::runtime::parallel::map_with_state;

/// The symbolic, device-independent set-up of a Schwarz preconditioner.
#[derive(Debug)]
#[non_exhaustive]
pub struct DomainDecomposition {
    /// The subdomains, in elimination order.
    pub subdomains: Vec<Subdomain>,
    /// The subdomain that owns each cell.
    pub partition: Partition,
    /// How overlap results are combined.
    pub variant: SchwarzVariant,
    /// The row order within each subdomain.
    pub schedule: Schedule,
}

impl DomainDecomposition {
    /// Finds each subdomain's overlap, and schedules its rows.
    pub fn new(
        pattern: &Pattern,
        couplings: &CouplingGraph,
        partition: Partition,
        overlap: Overlap,
        schedule: Schedule,
    ) -> Self {
        Self::from_subset(pattern, couplings, partition, overlap, schedule, |_| true)
    }

    /// Builds only the subdomains whose index satisfies `is_selected`.
    pub(crate) fn from_subset(
        pattern: &Pattern,
        couplings: &CouplingGraph,
        partition: Partition,
        overlap: Overlap,
        schedule: Schedule,
        is_selected: impl Fn(usize) -> bool,
    ) -> Self {
        let (sorted_cells, inputs) =
            (SortedCells::new(&partition), SubdomainInputs { pattern, couplings, overlap, schedule });
        let selected: Vec<usize> = (0..partition.subdomain_count()).filter(|&index| is_selected(index)).collect();
        let subdomains = map_with_state(
            selected.len(),
            || SubdomainBuilder::new(inputs, &sorted_cells),
            |builder, index| builder.build_subdomain(selected[index]),
        );
        Self { subdomains, partition, variant: overlap.variant, schedule }
    }

    /// Fails if a subdomain has a clique so large that the cost of its ILU(0) is far from linear in its entries.
    pub fn check_factorization_cost(&self) -> Result<(), Error> {
        let first_error =
            self.subdomains.par_iter().find_map_first(|subdomain| subdomain.check_factorization_cost().err());
        first_error.map_or(Ok(()), Err)
    }

    /// The total row count of the subdomains, overlap included.
    pub fn count_rows(&self) -> usize {
        self.subdomains.iter().map(Subdomain::row_count).sum()
    }
}
