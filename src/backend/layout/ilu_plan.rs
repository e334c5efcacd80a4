//! The symbolic phase of one subdomain's block ILU(0): where each factor is stored, and what updates it.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};

use super::triangular_solve::TaskList;
use crate::partition::{ABSENT, Subdomain};
use crate::runtime::{Arena, ArenaVec, PoolVec};

/// What the factorisation does with the edge (i, j), where j is the earlier row.
#[derive(Clone, Copy, Debug)]
pub struct EdgePlan {
    /// The indices of `L_ij` and `U_ji` among the subdomain's stored factors, or [`ABSENT`].
    pub factor_indices: [u32; 2],
    /// The index among the edges that lie in a triangle, or [`ABSENT`]. Only these keep their factors in scratch.
    pub triangle_index: u32,
}

/// Consecutive rows k that are adjacent to both i and j. A well's clique needs few runs, however large it is.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct UpdateRun {
    /// The triangle indices of the first edges (i, k) and (j, k).
    pub first_indices: [u32; 2],
    pub length: u32,
}

#[derive(Debug)]
pub struct IluPlan {
    pub edges: ArenaVec<EdgePlan>,
    /// By triangle index, followed by the run count.
    run_offsets: ArenaVec<usize>,
    runs: ArenaVec<UpdateRun>,
}

/// Scratch arrays, which serve one subdomain after another.
#[derive(Default)]
pub struct IluPlanner {
    /// For each row, one bit for each earlier neighbour, modulo 64. Rows with no common bit have no common neighbour.
    signatures: PoolVec<u64>,
    runs: PoolVec<UpdateRun>,
    /// The edge that each run updates.
    run_edges: PoolVec<u32>,
    run_offsets: PoolVec<usize>,
}

impl IluPlanner {
    pub fn plan_factorization(&mut self, subdomain: &Subdomain, tasks: &TaskList, arena: &Arena) -> IluPlan {
        let unused = EdgePlan { factor_indices: [ABSENT; 2], triangle_index: ABSENT };
        // A last element takes the tasks' padding.
        let edge_count = subdomain.edges().len();
        let mut edges = arena.fill_array(unused, edge_count + 1);
        let first_upper = tasks.edge_indices[..tasks.forward_task_count].as_flattened().len() as u32;
        for (&edge, index) in tasks.edge_indices.as_flattened().iter().zip(0..) {
            edges[edge_count.min(edge as usize)].factor_indices[usize::from(index >= first_upper)] = index;
        }
        edges.pop();
        self.find_runs(subdomain, &mut edges);
        let Self { runs, run_edges, run_offsets, .. } = self;
        run_offsets.clear();
        let mut first_run = 0;
        for (index, edge) in edges.iter_mut().enumerate().filter(|(_, edge)| edge.triangle_index != ABSENT) {
            edge.triangle_index = run_offsets.len() as u32;
            run_offsets.push(first_run);
            first_run += run_edges[first_run..].iter().take_while(|&&edge| edge as usize == index).count();
        }
        run_offsets.push(runs.len());
        let renumber_run = |run: &UpdateRun| UpdateRun {
            first_indices: run.first_indices.map(|edge| edges[edge as usize].triangle_index),
            ..*run
        };
        let runs = arena.collect_array(runs.iter().map(renumber_run));
        IluPlan { edges, run_offsets: arena.collect_array(run_offsets.iter().copied()), runs }
    }

    /// Finds the runs, which hold edge indices until all triangles are known, and marks the edges in a triangle.
    fn find_runs(&mut self, subdomain: &Subdomain, edges: &mut [EdgePlan]) {
        let Self { signatures, runs, run_edges, .. } = self;
        signatures.clear();
        runs.clear();
        run_edges.clear();
        for row in 0..subdomain.row_count() {
            let (edge_range, mut signature) = (subdomain.get_edge_range(row), 0);
            for edge in edge_range.clone() {
                let (earlier_row, first_run) = (subdomain.edges()[edge].earlier_row, runs.len());
                if signature & signatures[earlier_row as usize] != 0 {
                    visit_triangles(subdomain, edge_range.start..edge, |ik, jk| {
                        [edge, ik, jk].into_iter().for_each(|edge| edges[edge].triangle_index = 0);
                        let first_indices = [ik as u32, jk as u32];
                        match runs[first_run..].last_mut() {
                            Some(run) if run.first_indices.map(|first| first + run.length) == first_indices => {
                                run.length += 1
                            }
                            _ => runs.push(UpdateRun { first_indices, length: 1 }),
                        }
                    });
                    run_edges.resize(runs.len(), edge as u32);
                }
                signature |= 1 << (earlier_row % u64::BITS);
            }
            signatures.push(signature);
        }
    }
}

impl IluPlan {
    pub fn count_triangle_edges(&self) -> usize {
        self.run_offsets.len() - 1
    }

    pub fn runs(&self) -> &[UpdateRun] {
        &self.runs
    }

    #[inline(always)]
    pub fn get_run_range(&self, triangle_index: usize) -> Range<usize> {
        self.run_offsets[triangle_index]..self.run_offsets[triangle_index + 1]
    }

    #[inline(always)]
    pub fn get_runs(&self, triangle_index: usize) -> &[UpdateRun] {
        &self.runs[self.get_run_range(triangle_index)]
    }

    pub fn count_bytes(&self) -> usize {
        size_of_val(&*self.edges) + size_of_val(&*self.run_offsets) + size_of_val(&*self.runs)
    }
}

/// Calls `visit(ik, jk)` for each row k that is adjacent to both i and j. `ik_range` holds row i's edges before the
/// edge (i, j), and so ends at it. Both lists advance by binary search, as either may be long.
fn visit_triangles(subdomain: &Subdomain, mut ik_range: Range<usize>, mut visit: impl FnMut(usize, usize)) {
    let edges = subdomain.edges();
    let mut jk_range = subdomain.get_edge_range(edges[ik_range.end].earlier_row as usize);
    while !ik_range.is_empty() && !jk_range.is_empty() {
        let (i_neighbour, j_neighbour) = (edges[ik_range.start].earlier_row, edges[jk_range.start].earlier_row);
        if i_neighbour < j_neighbour {
            ik_range.start += edges[ik_range.clone()].partition_point(|edge| edge.earlier_row < j_neighbour);
        } else if j_neighbour < i_neighbour {
            jk_range.start += edges[jk_range.clone()].partition_point(|edge| edge.earlier_row < i_neighbour);
        } else {
            visit(ik_range.start, jk_range.start);
            (ik_range.start, jk_range.start) = (ik_range.start + 1, jk_range.start + 1);
        }
    }
}
