//! Halo exchange for any vector: the lists of cells that ranks send each other.

use std::ops::Range;

use super::cluster::{Cluster, Message};

/// What an exchange does with the cells that it receives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HaloMode {
    /// An owner's value replaces those of the ranks that track the cell.
    Copy,
    /// Each rank's term of a cell is added on all other ranks that have the cell.
    Sum,
}

/// One list of cells for each of some ranks, concatenated. Both ends of a message list its cells in the same order.
#[derive(Clone, Debug, Default)]
pub struct CellLists {
    pub cells: Vec<u32>,
    ranges: Vec<(usize, Range<usize>)>,
}

impl CellLists {
    fn push_list(&mut self, rank: usize, cells: &[u32]) {
        if !cells.is_empty() {
            self.ranges.push((rank, self.cells.len()..self.cells.len() + cells.len()));
            self.cells.extend(cells);
        }
    }

    fn extract_chunk(&self, index: usize, chunk_count: usize) -> Self {
        let mut chunk = Self::default();
        for (rank, range) in self.iter_ranges() {
            let [start, end] = [index, index + 1].map(|index| range.start + range.len() * index / chunk_count);
            chunk.push_list(rank, &self.cells[start..end]);
        }
        chunk
    }

    /// Each rank, and the range of its list in `cells`. A list names no cell twice.
    pub fn iter_ranges(&self) -> impl Iterator<Item = (usize, Range<usize>)> {
        self.ranges.iter().cloned()
    }
}

/// The cells that one exchange sends and receives.
#[derive(Clone, Debug, Default)]
pub struct Route {
    pub sent: CellLists,
    pub received: CellLists,
}

impl Route {
    pub fn add_neighbour(&mut self, rank: usize, sent: &[u32], received: &[u32]) {
        self.sent.push_list(rank, sent);
        self.received.push_list(rank, received);
    }

    /// One of `chunk_count` equal chunks of every list.
    pub fn extract_chunk(&self, index: usize, chunk_count: usize) -> Self {
        let [sent, received] = [&self.sent, &self.received].map(|lists| lists.extract_chunk(index, chunk_count));
        Self { sent, received }
    }

    /// The values are in the order of the lists; `count_values` gives their number for one list.
    pub fn exchange_values(
        &self,
        cluster: &Cluster,
        mut sent: &[f64],
        mut received: &mut [f64],
        count_values: impl Fn(&[u32]) -> usize,
        overlapped_work: &mut dyn FnMut(),
    ) {
        const HAS_VALUES: &str = "there are values for every list";
        let sends = self.sent.iter_ranges().map(|(rank, range)| Message {
            rank,
            values: sent.split_off(..count_values(&self.sent.cells[range])).expect(HAS_VALUES),
        });
        let receives = self.received.iter_ranges().map(|(rank, range)| Message {
            rank,
            values: received.split_off_mut(..count_values(&self.received.cells[range])).expect(HAS_VALUES),
        });
        cluster.exchange_messages(&sends.collect::<Vec<_>>(), &mut receives.collect::<Vec<_>>(), overlapped_work);
    }
}

/// A rank's route for each [`HaloMode`].
#[derive(Clone, Debug)]
pub struct Halo {
    pub copy: Route,
    pub sum: Route,
}

impl Halo {
    pub fn get_route(&self, mode: HaloMode) -> &Route {
        if mode == HaloMode::Sum { &self.sum } else { &self.copy }
    }

    fn iter_lists(&self) -> impl Iterator<Item = &CellLists> {
        [&self.copy, &self.sum].into_iter().flat_map(|route| [&route.sent, &route.received])
    }

    /// The cells that another rank has too, some more than once.
    pub fn collect_cells(&self) -> Vec<u32> {
        self.iter_lists().flat_map(|lists| &lists.cells).copied().collect()
    }

    /// The most cells that one exchange sends or receives.
    pub fn max_cell_count(&self) -> usize {
        self.iter_lists().map(|lists| lists.cells.len()).max().unwrap_or(0)
    }

    pub fn renumber_cells(mut self, new_index: impl Fn(u32) -> u32) -> Self {
        let lists =
            [&mut self.copy, &mut self.sum].into_iter().flat_map(|route| [&mut route.sent, &mut route.received]);
        lists.flat_map(|lists| &mut lists.cells).for_each(|cell| *cell = new_index(*cell));
        self
    }
}
