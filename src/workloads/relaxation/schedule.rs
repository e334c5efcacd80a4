//! Splits a sweep into launches of independent tasks. Every schedule gives the same iterates.

use itertools::Itertools;

use super::Ordering;
use super::layout::{Layout, PointRun};

/// The number of work-items that share one chunk of a row, if work-groups have more than one.
pub const RUN_LANES: usize = 64;
/// The number of points that each of them loads at once.
pub const POINTS_PER_ITEM: usize = 4;
/// A grid has few lines, so a work-group takes only one cache line of them, to occupy more compute units.
const LINES_PER_GROUP: usize = 8;
/// Upper bound on a task's lines, so that its forward substitution is still in cache for the back substitution.
const MAX_LINES_PER_TASK: usize = 256;

/// The execution resources.
#[derive(Clone, Copy)]
pub enum Workers {
    /// This number of cores, each with a private cache.
    Cores(usize),
    /// Any number of work-groups of this size.
    Groups(usize),
}

/// One launch. A task processes its runs in order; for line relaxation, its only run is the lines' first row.
pub struct Pass {
    pub runs: Vec<PointRun>,
    /// The offset of each task in `runs`, followed by the total run count.
    pub task_offsets: Vec<u32>,
}

impl Pass {
    fn new<T: IntoIterator<Item = PointRun>>(tasks: impl Iterator<Item = T>) -> Self {
        let mut pass = Self { runs: Vec::new(), task_offsets: vec![0] };
        for task in tasks {
            pass.runs.extend(task);
            pass.task_offsets.push(pass.runs.len() as u32);
        }
        pass
    }

    fn from_chunks(run: Option<PointRun>, length: usize) -> Self {
        Self::new(run.into_iter().flat_map(|run| run.split_chunks(length)).map(|chunk| [chunk]))
    }

    /// A work-group gets vertically adjacent chunks, so that most neighbours are in its cache.
    fn from_tiles(rows: impl Iterator<Item = PointRun>, group_size: usize) -> Self {
        let chunks = rows.enumerate().flat_map(|(row, run)| {
            let band = row / group_size.div_ceil(RUN_LANES);
            run.split_chunks(RUN_LANES * POINTS_PER_ITEM)
                .enumerate()
                .map(move |(column, chunk)| ((band, column), chunk))
        });
        Self::new(chunks.sorted_by_key(|&(tile, _)| tile).map(|(_, chunk)| [chunk]))
    }

    pub fn task_count(&self) -> usize {
        self.task_offsets.len() - 1
    }

    pub fn get_task_runs(&self, index: usize) -> &[PointRun] {
        &self.runs[self.task_offsets[index] as usize..self.task_offsets[index + 1] as usize]
    }
}

pub struct Schedule {
    pub sweep: Vec<Pass>,
    /// Visits every point once.
    pub residual: Pass,
    /// The minimum memory traffic of a sweep: `u` in and out, `b`, and the other colour unless it is in cache.
    pub bytes_per_point: usize,
}

impl Schedule {
    pub fn new(layout: &Layout, workers: Workers) -> Self {
        let [width, height] = layout.dimensions;
        let rows = |colour| (1..=height).filter_map(move |y| layout.find_run(colour, y));
        let lines = |length| [0, 1].map(|colour| Pass::from_chunks(layout.find_run(colour, 1), length));
        let (sweep, bytes_per_point) = match (layout.ordering, workers) {
            (Ordering::Natural, _) => (vec![Pass::new([rows(0)].into_iter())], 24),
            (Ordering::Lines, Workers::Groups(size)) => (lines(size.min(LINES_PER_GROUP)).into(), 32),
            (Ordering::Lines, Workers::Cores(core_count)) => {
                let strip_count = width.div_ceil(2 * MAX_LINES_PER_TASK).next_multiple_of(core_count);
                (lines(width.div_ceil(2 * strip_count)).into(), 32)
            }
            (_, Workers::Groups(size)) => ([0, 1].map(|colour| Pass::from_tiles(rows(colour), size)).into(), 32),
            (_, Workers::Cores(core_count)) => (build_fused_passes(layout, core_count).into(), 24),
        };
        let whole_rows = (1..=height).map(|y| [0, 1].into_iter().flat_map(move |colour| layout.find_run(colour, y)));
        let residual = match workers {
            Workers::Groups(size) => Pass::from_tiles(whole_rows.flatten(), size),
            Workers::Cores(_) => Pass::new(whole_rows),
        };
        Self { sweep: sweep.into_iter().filter(|pass| !pass.runs.is_empty()).collect(), residual, bytes_per_point }
    }
}

/// In each core's band the second colour follows one row behind the first, so the grid is read only once.
/// Its first and last rows there border other bands, and are deferred to a second pass.
fn build_fused_passes(layout: &Layout, core_count: usize) -> [Pass; 2] {
    let height = layout.dimensions[1];
    let length = height.div_ceil(core_count);
    let bands = || (1..=height).step_by(length).map(|first| (first, height.min(first + length - 1)));
    let list_interior_runs = |(first, last): (usize, usize)| {
        let find_trailing_run = move |y: usize| (y > first + 1).then(|| layout.find_run(1, y - 1)).flatten();
        (first..=last).flat_map(move |y| layout.find_run(0, y).into_iter().chain(find_trailing_run(y)))
    };
    let list_border_runs = |(first, last)| [first, last].into_iter().dedup().filter_map(|y| layout.find_run(1, y));
    [Pass::new(bands().map(list_interior_runs)), Pass::new(bands().map(list_border_runs))]
}
