//! Which values each rank sends to which other rank.

use std::ops::Range;
use std::sync::Arc;

use itertools::Itertools;

use crate::backend::Traffic;
use crate::distributed::cluster::Cluster;
use crate::distributed::{Halo, Route, RowDistribution};
use crate::matrix::{BlockRows, Pattern};
use crate::partition::LocalIndexMap;

/// The matrix is sent in this many chunks, since page faults on one large buffer would cost more than the copies.
const UPLOAD_CHUNK_COUNT: usize = 32;

#[derive(Debug)]
pub struct CommunicationPlan {
    pub index_map: LocalIndexMap,
    /// The pattern of this rank's submatrix.
    pub local_pattern: Arc<Pattern>,
    /// By local index.
    pub halo: Halo,
    /// Matrix rows, from the rank that loaded them to each rank that has their cells.
    row_route: Route,
    pub traffic: Traffic,
}

impl CommunicationPlan {
    /// `owners` holds the rank of each cell. Without a preconditioner there are no terms to sum.
    pub fn new(
        cluster: &Cluster,
        matrix: &BlockRows,
        index_map: LocalIndexMap,
        owners: &[u32],
        is_preconditioned: bool,
    ) -> Self {
        let rank = cluster.rank();
        let loaded_rows: Vec<Range<usize>> =
            RowDistribution::iter_ranks(cluster).map(|distribution| distribution.get_block_rows(matrix)).collect();
        let get_owner = |cell: u32| owners[cell as usize] as usize;
        let owned_by = |rank, cells: &[u32]| filter_cells(cells, |cell| get_owner(cell) == rank);
        let loaded_by =
            |rank: usize, cells: &[u32]| filter_cells(cells, |cell| loaded_rows[rank].contains(&(cell as usize)));
        let mut loaded_rows_by_owner = vec![Vec::new(); cluster.rank_count()];
        loaded_rows[rank].clone().for_each(|cell| loaded_rows_by_owner[get_owner(cell as u32)].push(cell as u32));

        let (mut copy, mut sum, mut row_route) = (Route::default(), Route::default(), Route::default());
        for (peer, mut sent_rows) in loaded_rows_by_owner.into_iter().enumerate() {
            let [peer_ghosts, peer_tracked, peer_targets] =
                [index_map.ghost_cells(), index_map.replicated_ghosts(), index_map.accumulated_ghosts()]
                    .map(|cells| cluster.broadcast_vec(peer, cells));
            sent_rows.extend(loaded_by(rank, &peer_ghosts));
            row_route.add_neighbour(peer, &sent_rows, &loaded_by(peer, &index_map.local_to_global));
            if peer == rank {
                continue;
            }
            let mut common_cells = owned_by(peer, index_map.ghost_cells());
            common_cells.extend(filter_cells(&peer_ghosts, |cell| index_map.find_local_index(cell).is_some()));
            common_cells.sort_unstable();
            let cells_with_terms = |rank, targets: &[u32]| {
                filter_cells(&common_cells, |cell| get_owner(cell) == rank || targets.binary_search(&cell).is_ok())
            };
            if is_preconditioned {
                sum.add_neighbour(
                    peer,
                    &cells_with_terms(rank, index_map.accumulated_ghosts()),
                    &cells_with_terms(peer, &peer_targets),
                );
            }
            copy.add_neighbour(peer, &owned_by(rank, &peer_tracked), &owned_by(peer, index_map.replicated_ghosts()));
        }

        let sent_cell_count = copy.sent.cells.len() + sum.sent.cells.len();
        let neighbour_count = copy.sent.iter_ranges().count().max(sum.sent.iter_ranges().count());
        let traffic = Traffic {
            halo_bytes: cluster.all_reduce_max((2 * sent_cell_count * matrix.block_size() * 8) as f64) as u64,
            neighbour_count: cluster.all_reduce_max(neighbour_count as f64) as usize,
        };
        let halo =
            Halo { copy, sum }.renumber_cells(|cell| index_map.find_local_index(cell).expect("both ranks have it"));
        Self {
            local_pattern: Arc::new(index_map.extract_pattern(matrix.pattern())),
            index_map,
            halo,
            row_route,
            traffic,
        }
    }

    /// This rank's submatrix, from the rows that all ranks hold of `matrix`.
    pub fn gather_submatrix(&self, cluster: &Cluster, matrix: &BlockRows) -> BlockRows {
        let (pattern, local_pattern) = (matrix.pattern(), &self.local_pattern);
        let block_length = matrix.block_size().pow(2);
        let row_ranges = |cells: &[u32]| cells.iter().map(|&cell| pattern.row_range(cell as usize)).collect_vec();
        let count_values = |cells: &[u32]| row_ranges(cells).iter().map(|range| range.len() * block_length).sum();
        let (mut sent, mut received) = (Vec::new(), Vec::new());
        let mut values = vec![0.0; local_pattern.block_count() * block_length];
        for index in 0..UPLOAD_CHUNK_COUNT {
            let route = self.row_route.extract_chunk(index, UPLOAD_CHUNK_COUNT);
            sent.clear();
            row_ranges(&route.sent.cells).into_iter().flatten().for_each(|block| sent.extend(matrix.get_block(block)));
            received.resize(count_values(&route.received.cells), 0.0);
            route.exchange_values(cluster, &sent, &mut received, count_values, &mut || {});

            let mut blocks = received.chunks(block_length);
            for &cell in &route.received.cells {
                for (&column, block) in pattern.row_columns(cell as usize).iter().zip(&mut blocks) {
                    if let [Some(row), Some(column)] = [cell, column].map(|cell| self.index_map.find_local_index(cell))
                    {
                        let index =
                            local_pattern.find_block(row as usize, column as usize).expect("the submatrix has it");
                        values[index * block_length..][..block_length].copy_from_slice(block);
                    }
                }
            }
        }
        let all_rows = 0..local_pattern.block_row_count();
        BlockRows::new(Arc::clone(local_pattern), matrix.block_size(), all_rows, values)
            .expect("they come from a matrix")
    }
}

fn filter_cells(cells: &[u32], predicate: impl Fn(u32) -> bool) -> Vec<u32> {
    cells.iter().copied().filter(|&cell| predicate(cell)).collect()
}
