//! A sparse triangular solve as a list of equally sized tasks.
//!
//! A task is `w[target] -= sum over k of block[k] w[source[k]]`, for a fixed number of blocks. A long row becomes
//! several tasks, so no loop depends on a row's length. The tasks of one step are independent.

use std::hint::select_unpredictable;

use crate::partition::{ABSENT, Schedule, Subdomain};
use crate::runtime::grouping::sort_by_counting;
use crate::runtime::{Arena, ArenaVec, PoolVec};

/// Half the neighbours of a cell in a three-dimensional grid.
pub const BLOCKS_PER_TASK: usize = 3;

/// Slots of a subdomain's work vector: the target, then the sources. A padding block is zero, and reads the target.
pub type Task<Slot = u32> = [Slot; 1 + BLOCKS_PER_TASK];

/// The tasks of one subdomain's forward solve and then of its backward solve, each sorted by step.
#[derive(Debug)]
pub struct TaskList {
    pub slots: ArenaVec<Task>,
    /// The edge index of each block, or [`ABSENT`] for padding.
    pub edge_indices: ArenaVec<[u32; BLOCKS_PER_TASK]>,
    /// Each task's step. Steps are consecutive from 1, across both solves.
    pub steps: ArenaVec<u32>,
    pub forward_task_count: usize,
}

/// One off-diagonal block of a triangular factor's row.
#[derive(Clone, Copy)]
struct Term {
    source_row: u32,
    edge_index: u32,
}

struct ScheduledTask {
    step: u32,
    slots: Task,
    edge_indices: [u32; BLOCKS_PER_TASK],
}

impl TaskList {
    pub fn step_count(&self) -> u32 {
        self.steps.last().copied().unwrap_or(0)
    }
}

/// Scratch arrays, which serve one subdomain after another.
#[derive(Default)]
pub struct TaskScheduler {
    tasks: PoolVec<ScheduledTask>,
    /// The step after which each row is final.
    final_steps: PoolVec<u32>,
    terms: Vec<Term>,
    step_ends: PoolVec<u32>,
}

impl TaskScheduler {
    pub fn schedule_tasks(
        &mut self,
        subdomain: &Subdomain,
        row_to_slot: &[u32],
        schedule: Schedule,
        arena: &Arena,
    ) -> TaskList {
        let (edges, rows) = (subdomain.edges(), 0..subdomain.row_count());
        self.tasks.clear();
        let forward_step_count = self.append_solve(rows.clone(), 0, row_to_slot, schedule, |row| {
            let lower_edges = subdomain.get_edge_range(row).filter(|&index| edges[index].lower_block != ABSENT);
            lower_edges.map(|index| Term { source_row: edges[index].earlier_row, edge_index: index as u32 })
        });
        let forward_task_count = self.tasks.len();
        let step_count = self.append_solve(rows.rev(), forward_step_count, row_to_slot, schedule, |row| {
            let upper_edges = subdomain
                .get_out_edges(row)
                .iter()
                .filter(|edge| edges[edge.edge_index as usize].upper_block != ABSENT);
            upper_edges.map(|edge| Term { source_row: edge.later_row, edge_index: edge.edge_index })
        });

        let task_count = self.tasks.len();
        let (mut slots, mut steps) = (arena.fill_array(Task::default(), task_count), arena.fill_array(0, task_count));
        let mut edge_indices = arena.fill_array([0; BLOCKS_PER_TASK], task_count);
        self.step_ends.clear();
        self.step_ends.resize(step_count as usize + 1, 0);
        sort_by_counting(self.tasks.iter().map(|task| (task.step, task)), &mut self.step_ends, |index, task| {
            (slots[index], edge_indices[index], steps[index]) = (task.slots, task.edge_indices, task.step);
        });
        TaskList { slots, edge_indices, steps, forward_task_count }
    }

    /// Schedules one solve after the step `previous_step`, and returns its last step. `iter_terms` yields a row's blocks.
    #[inline(always)]
    fn append_solve<I: Iterator<Item = Term>>(
        &mut self,
        rows: impl Iterator<Item = usize>,
        previous_step: u32,
        row_to_slot: &[u32],
        schedule: Schedule,
        iter_terms: impl Fn(usize) -> I,
    ) -> u32 {
        let Self { tasks, final_steps, terms, .. } = self;
        final_steps.clear();
        final_steps.resize(row_to_slot.len(), previous_step);
        let mut last_step = previous_step;
        for row in rows {
            terms.clear();
            iter_terms(row).for_each(|term| terms.push(term));
            if terms.len() > BLOCKS_PER_TASK {
                terms.sort_by_key(|term| final_steps[term.source_row as usize]);
            }
            // The padded task comes first, so that as few tasks as possible depend on the latest sources.
            for group in terms.rchunks(BLOCKS_PER_TASK).rev() {
                let padding = Term { source_row: row as u32, edge_index: ABSENT };
                let group: [Term; BLOCKS_PER_TASK] = std::array::from_fn(|k| {
                    select_unpredictable(k < group.len(), group[k.min(group.len() - 1)], padding)
                });
                let step = 1 + match schedule {
                    Schedule::Levels => group
                        .iter()
                        .fold(final_steps[row], |step, term| step.max(final_steps[term.source_row as usize])),
                    Schedule::Rows => last_step,
                };
                (final_steps[row], last_step) = (step, last_step.max(step));
                let slots =
                    std::array::from_fn(|k| row_to_slot[if k == 0 { row } else { group[k - 1].source_row as usize }]);
                tasks.push(ScheduledTask { step, slots, edge_indices: group.map(|term| term.edge_index) });
            }
        }
        last_step
    }
}
