//! One rank's local numbering of its owned cells and its ghost cells.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::{DomainDecomposition, Partition, SchwarzVariant, Subdomain};
use crate::matrix::Pattern;

const NOT_LOCAL: u32 = u32::MAX;

/// Maps between global and local cell indices. The local order is: owned cells, replicated ghosts, other ghosts,
/// each by ascending global index.
#[derive(Debug)]
pub struct LocalIndexMap {
    pub local_to_global: Vec<u32>,
    pub owned_count: usize,
    replicated_count: usize,
    accumulates_overlap: bool,
    global_to_local: Vec<u32>,
}

impl LocalIndexMap {
    /// `decomposition` contains only this rank's subdomains.
    pub fn new(pattern: &Pattern, owned: Vec<u32>, decomposition: Option<&DomainDecomposition>) -> Self {
        let mut global_to_local = vec![NOT_LOCAL; pattern.block_row_count()];
        owned.iter().zip(0..).for_each(|(&cell, local)| global_to_local[cell as usize] = local);
        let collect_ghosts = |cells: &mut dyn Iterator<Item = &u32>| {
            cells
                .copied()
                .filter(|&cell| global_to_local[cell as usize] == NOT_LOCAL)
                .sorted_unstable()
                .dedup()
                .collect_vec()
        };
        let mut other_ghosts = collect_ghosts(&mut owned.iter().flat_map(|&cell| pattern.row_columns(cell as usize)));
        let replicated = match decomposition {
            Some(decomposition) => {
                collect_ghosts(&mut decomposition.subdomains.iter().flat_map(Subdomain::cell_indices))
            }
            None => other_ghosts.clone(),
        };
        other_ghosts.retain(|cell| replicated.binary_search(cell).is_err());
        let ghosts = replicated.iter().chain(&other_ghosts);
        ghosts.zip(owned.len() as u32..).for_each(|(&cell, local)| global_to_local[cell as usize] = local);
        Self {
            owned_count: owned.len(),
            replicated_count: replicated.len(),
            accumulates_overlap: decomposition
                .is_some_and(|decomposition| decomposition.variant == SchwarzVariant::KaporinKonshin),
            local_to_global: [owned, replicated, other_ghosts].concat(),
            global_to_local,
        }
    }

    pub fn ghost_cells(&self) -> &[u32] {
        &self.local_to_global[self.owned_count..]
    }

    /// The ghosts whose vector updates this rank repeats: the overlap cells or, without subdomains, all ghosts.
    /// For the other ghosts it needs only `M^-1 r`.
    pub fn replicated_ghosts(&self) -> &[u32] {
        &self.ghost_cells()[..self.replicated_count]
    }

    /// The ghosts to which this rank's overlap results are added.
    pub fn accumulated_ghosts(&self) -> &[u32] {
        if self.accumulates_overlap { self.replicated_ghosts() } else { &[] }
    }

    pub fn find_local_index(&self, global_index: u32) -> Option<u32> {
        Some(self.global_to_local[global_index as usize]).filter(|&local| local != NOT_LOCAL)
    }

    /// Returns the pattern of the submatrix on the local cells, in local indices.
    pub fn extract_pattern(&self, global_pattern: &Pattern) -> Pattern {
        let (mut row_offsets, mut columns) = (vec![0], Vec::new());
        for &cell in &self.local_to_global {
            let row_start = columns.len();
            columns.extend(
                global_pattern.row_columns(cell as usize).iter().filter_map(|&column| self.find_local_index(column)),
            );
            columns[row_start..].sort_unstable();
            row_offsets.push(columns.len() as u32);
        }
        Pattern::new(row_offsets, columns).expect("a principal submatrix keeps its diagonal")
    }

    /// Converts `decomposition` to local indices, and moves the subdomains that contain any of `halo_cells` (local
    /// indices) to the front. Also returns the number of those boundary subdomains.
    pub fn localize_decomposition(
        &self,
        mut decomposition: DomainDecomposition,
        local_pattern: &Pattern,
        halo_cells: &[u32],
    ) -> (DomainDecomposition, usize) {
        let mut is_in_halo = vec![false; self.local_to_global.len()];
        halo_cells.iter().for_each(|&cell| is_in_halo[cell as usize] = true);
        let subdomains = &mut decomposition.subdomains;
        subdomains.iter_mut().for_each(|subdomain| subdomain.renumber_cells(&self.global_to_local, local_pattern));
        let is_interior =
            |subdomain: &Subdomain| !subdomain.cell_indices().iter().any(|&cell| is_in_halo[cell as usize]);
        subdomains.sort_by_cached_key(is_interior);
        let boundary_count = subdomains.partition_point(|subdomain| !is_interior(subdomain));
        let old_to_new: BTreeMap<u32, u32> = subdomains.iter().map(Subdomain::global_index).zip(0..).collect();
        let owners = self.local_to_global[..self.owned_count]
            .iter()
            .map(|&cell| old_to_new[&decomposition.partition.cell_to_subdomain()[cell as usize]]);
        decomposition.partition = Partition::from_assignment(owners.collect(), old_to_new.len());
        (decomposition, boundary_count)
    }
}
