//! An undirected weighted graph in CSR form.

use crate::runtime::PoolVec;
use crate::runtime::cpu::prefetch::Prefetch;
use crate::runtime::grouping::Groups;
use crate::runtime::parallel::map_with_state;

/// Vertices whose edges share an array; smaller graphs stay on one thread.
const CHUNK_SIZE: usize = 1024;
/// A contraction prefetches the edges of the vertex that it reads this many vertices later.
const PREFETCH_DISTANCE: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct WeightedEdge {
    pub target: u32,
    pub weight: f32,
}

#[derive(Debug)]
pub(super) struct Graph {
    chunks: Vec<Chunk>,
    vertex_count: usize,
}

/// The adjacency lists of `CHUNK_SIZE` vertices. Chunks are not concatenated, which would copy every edge again.
#[derive(Debug)]
struct Chunk {
    offsets: PoolVec<u32>,
    edges: PoolVec<WeightedEdge>,
}

impl Graph {
    /// Builds the graph in parallel. `append_edges` appends one vertex's edges, after those of other vertices.
    pub fn from_rows(vertex_count: usize, append_edges: impl Fn(usize, &mut PoolVec<WeightedEdge>) + Sync) -> Self {
        Self::from_rows_with_state(vertex_count, || (), |(), vertex, edges| append_edges(vertex, edges))
    }

    fn from_rows_with_state<State>(
        vertex_count: usize,
        create_state: impl Fn() -> State + Sync,
        append_edges: impl Fn(&mut State, usize, &mut PoolVec<WeightedEdge>) + Sync,
    ) -> Self {
        let create_state = || (create_state(), PoolVec::with_capacity(12 * CHUNK_SIZE.min(vertex_count)));
        let build_chunk = |(state, edges): &mut (State, PoolVec<WeightedEdge>), chunk: usize| {
            let vertices = chunk * CHUNK_SIZE..vertex_count.min((chunk + 1) * CHUNK_SIZE);
            let mut offsets = PoolVec::with_capacity(vertices.len() + 1);
            offsets.push(0);
            for vertex in vertices {
                append_edges(state, vertex, edges);
                offsets.push(edges.len() as u32);
            }
            let chunk = Chunk { offsets, edges: edges.clone() };
            edges.clear();
            chunk
        };
        Self { chunks: map_with_state(vertex_count.div_ceil(CHUNK_SIZE), create_state, build_chunk), vertex_count }
    }

    /// The quotient graph, whose vertices are the groups of `members`. An edge weighs the sum of `get_weight`, which must
    /// be positive, over the edges between two groups.
    pub fn contract_groups(
        &self,
        members: &Groups,
        vertex_to_group: &[u32],
        get_weight: impl Fn(&WeightedEdge) -> f32 + Sync,
    ) -> Self {
        let create_sums = || PoolVec::from_value(0.0f32, members.group_count());
        Self::from_rows_with_state(members.group_count(), create_sums, |sums, group, edges| {
            let (sums, first_edge, range) = (&mut sums[..], edges.len(), members.get_range(group));
            // A group is listed when its sum leaves zero, so this excludes the self-loop.
            sums[group] = 1.0;
            for index in range {
                if let Some(&later_member) = members.items.get(index + PREFETCH_DISTANCE) {
                    Prefetch::ENABLED.fetch_ends(self.get_edges(later_member as usize));
                }
                edges.extend_where(self.get_edges(members.items[index] as usize).iter().map(|edge| {
                    let target = vertex_to_group[edge.target as usize];
                    let sum = &mut sums[target as usize];
                    let is_new = std::mem::replace(sum, *sum + get_weight(edge)).to_bits() == 0;
                    (WeightedEdge { target, weight: 0.0 }, is_new)
                }));
            }
            sums[group] = 0.0;
            edges[first_edge..]
                .iter_mut()
                .for_each(|edge| edge.weight = std::mem::take(&mut sums[edge.target as usize]));
        })
    }

    /// Returns the subgraph induced by the selected vertices, and the original index of each of its vertices.
    pub fn extract_subgraph(&self, is_selected: impl Fn(usize) -> bool) -> (Self, Vec<u32>) {
        let new_to_old: Vec<u32> = (0..self.vertex_count as u32).filter(|&old| is_selected(old as usize)).collect();
        let mut old_to_new = vec![None; self.vertex_count];
        new_to_old.iter().zip(0..).for_each(|(&old, new)| old_to_new[old as usize] = Some(new));
        let renumber = |edge: &WeightedEdge| Some(WeightedEdge { target: old_to_new[edge.target as usize]?, ..*edge });
        let subgraph = Self::from_rows(new_to_old.len(), |vertex, row| {
            row.extend(self.get_edges(new_to_old[vertex] as usize).iter().filter_map(renumber));
        });
        (subgraph, new_to_old)
    }

    pub fn vertex_count(&self) -> usize {
        self.vertex_count
    }

    /// The edges of `vertex`, in the order in which they were appended.
    #[inline]
    pub fn get_edges(&self, vertex: usize) -> &[WeightedEdge] {
        let (chunk, row) = (&self.chunks[vertex / CHUNK_SIZE], vertex % CHUNK_SIZE);
        &chunk.edges[chunk.offsets[row] as usize..chunk.offsets[row + 1] as usize]
    }
}
