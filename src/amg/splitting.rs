//! Strength of connection, and the C/F splitting (first pass of Ruge and Stueben).

use std::collections::VecDeque;
use std::ops::Range;

use rayon::prelude::*;

use super::csr::CsrMatrix;
use crate::matrix::sample_indices;
use crate::runtime::PoolVec;
use crate::runtime::grouping::Groups;
use crate::runtime::parallel::{ELEMENTS_PER_TASK, map_elements, map_indices};

/// A coupling is strong if it is at least this fraction of its row's strongest.
pub const STRENGTH_THRESHOLD: f64 = 0.25;
/// A row whose sum reaches this fraction of its diagonal has no strong couplings: smoothing alone solves it.
pub const MAX_ROW_SUM: f64 = 0.9;
/// The splitting's chunks have at least this many points, and are at most this many.
const MIN_CHUNK_LENGTH: usize = 1024;
const MAX_CHUNK_COUNT: usize = 64;
/// With 1, all of a chunk is coupled to other chunks, which costs 3% more iterations.
const BANDWIDTHS_PER_CHUNK: usize = 2;
/// The rows from which the bandwidth is estimated, and the share of them that may exceed it, as wells do.
const BANDWIDTH_SAMPLE_COUNT: usize = 256;
const BANDWIDTH_OUTLIER_SHARE: f64 = 0.03;

/// Returns the entries on which each row strongly depends, in their original order.
pub fn build_strength_matrix(matrix: &CsrMatrix, diagonal: &[f64]) -> CsrMatrix {
    let sizes = [matrix.row_count(), matrix.row_count(), 2 * matrix.columns.len() / 3];
    CsrMatrix::from_row_ranges(sizes, 0, |rows, _, strong| {
        for i in rows {
            // The product with a value is positive for entries of M-matrix sign, and so negative for the diagonal.
            let sign = -diagonal[i].signum();
            let (mut row_sum, mut max_strength) = (0.0, 0.0);
            for (_, value) in matrix.iter_row(i) {
                row_sum += value;
                max_strength = if sign * value > max_strength { sign * value } else { max_strength };
            }
            if max_strength > 0.0 && diagonal[i] != 0.0 && row_sum / diagonal[i] < MAX_ROW_SUM {
                strong.push_entries_if(matrix.iter_row(i), |value| sign * value >= STRENGTH_THRESHOLD * max_strength);
            }
            strong.finish_row();
        }
    })
}

/// The discriminant is what a point adds to the measure of those on which it depends.
#[derive(Clone, Copy, PartialEq, Eq)]
enum PointState {
    Coarse = 0,
    Undecided = 1,
    Fine = 2,
}

/// Marks the C-points: repeatedly the undecided point of highest measure, whose dependants become F-points.
///
/// The points are split into chunks longer than the bandwidth, so that a chunk is coupled only to the two adjacent
/// ones. All even chunks are then processed in parallel, and the odd ones continue from their results.
pub fn select_coarse_points(strong: &CsrMatrix) -> PoolVec<bool> {
    let (dependants, point_count) = (&strong.group_rows_by_column(), strong.row_count());
    let mut states = map_indices(point_count, ELEMENTS_PER_TASK, |point| {
        let is_fine = strong.get_row_range(point).is_empty() | dependants.get_range(point).is_empty();
        if is_fine { PointState::Fine } else { PointState::Undecided }
    });
    let chunk_length =
        (BANDWIDTHS_PER_CHUNK * estimate_bandwidth(strong)).max(point_count / MAX_CHUNK_COUNT).max(MIN_CHUNK_LENGTH);
    for parity in 0..2 {
        let previous_states = states.clone();
        states.par_chunks_mut(chunk_length).enumerate().skip(parity).step_by(2).for_each(|(chunk, states)| {
            let points = chunk * chunk_length..chunk * chunk_length + states.len();
            let (measures, buckets) = Default::default();
            ChunkSplitter { strong, dependants, points, states, measures, buckets, max_measure: 0 }
                .split_points(&previous_states, parity == 1);
        });
    }
    map_elements(&states, |state| state == PointState::Coarse)
}

/// The distance between a row and its farthest column that few rows exceed.
fn estimate_bandwidth(matrix: &CsrMatrix) -> usize {
    let find_distance =
        |row: usize| matrix.get_row_columns(row).iter().fold(0, |max, &column| row.abs_diff(column as usize).max(max));
    let mut distances: Vec<usize> =
        sample_indices(matrix.row_count(), BANDWIDTH_SAMPLE_COUNT).map(find_distance).collect();
    let outlier_count = (BANDWIDTH_OUTLIER_SHARE * distances.len() as f64) as usize;
    *distances.select_nth_unstable_by(outlier_count, |a, b| b.cmp(a)).1
}

/// The splitting of one chunk, with a bucket queue. Arrays and the queue hold indices within the chunk.
struct ChunkSplitter<'a> {
    strong: &'a CsrMatrix,
    dependants: &'a Groups,
    points: Range<usize>,
    states: &'a mut [PointState],
    /// For each point, the number of its undecided dependants plus twice that of its F-point dependants.
    measures: PoolVec<u32>,
    /// Points by measure. Stale entries are skipped when popped.
    buckets: Vec<VecDeque<u32>>,
    max_measure: usize,
}

impl ChunkSplitter<'_> {
    /// `previous_states` are those of all points before this phase.
    fn split_points(mut self, previous_states: &[PointState], is_second_phase: bool) {
        let Self { strong, dependants, .. } = self;
        let get_state = |&point: &u32| previous_states[point as usize];
        let compute_measure =
            |point| dependants.get_group(point).iter().map(|other| get_state(other) as u32).sum::<u32>();
        self.measures.extend(self.points.clone().map(compute_measure));
        self.points.clone().for_each(|point| self.update_measure(point as u32, 0));
        for point in self.points.clone().filter(|_| is_second_phase) {
            if strong
                .get_row_columns(point)
                .iter()
                .fold(false, |found, other| found | (get_state(other) == PointState::Coarse))
            {
                self.mark_fine(point as u32);
            }
        }
        while let Some(point) = self.pop_max() {
            dependants.get_group(point).iter().for_each(|&dependant| self.mark_fine(dependant));
            strong.get_row_columns(point).iter().for_each(|&dependency| self.update_measure(dependency, -1));
        }
    }

    /// The index of `point` in the chunk, if it lies there and is undecided.
    #[inline(always)]
    fn find_undecided(&self, point: u32) -> Option<usize> {
        let index = (point as usize).wrapping_sub(self.points.start);
        (self.states.get(index) == Some(&PointState::Undecided)).then_some(index)
    }

    #[inline(always)]
    fn mark_fine(&mut self, point: u32) {
        if let Some(index) = self.find_undecided(point) {
            self.states[index] = PointState::Fine;
            self.strong
                .get_row_columns(point as usize)
                .iter()
                .for_each(|&dependency| self.update_measure(dependency, 1));
        }
    }

    #[inline(always)]
    fn update_measure(&mut self, point: u32, increment: i32) {
        let Some(index) = self.find_undecided(point) else { return };
        let measure = &mut self.measures[index];
        *measure = measure.saturating_add_signed(increment);
        let measure = *measure as usize;
        if measure >= self.buckets.len() {
            self.buckets.resize_with(measure + 1, VecDeque::new);
        }
        self.buckets[measure].push_back(index as u32);
        self.max_measure = self.max_measure.max(measure);
    }

    /// Removes the undecided point of highest positive measure, and makes it a C-point.
    fn pop_max(&mut self) -> Option<usize> {
        while self.max_measure > 0 {
            match self.buckets[self.max_measure].pop_front().map(|index| index as usize) {
                None => self.max_measure -= 1,
                Some(index) if self.states[index] != PointState::Undecided => {}
                Some(index) if self.measures[index] as usize != self.max_measure => {}
                Some(index) => {
                    self.states[index] = PointState::Coarse;
                    return Some(self.points.start + index);
                }
            }
        }
        None
    }
}
