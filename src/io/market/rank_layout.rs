//! Maps the cells of each rank of a parallel Flow run to global indices.
//!
//! Each rank stores its owned cells and its halo cells. Only the rows of owned cells are complete.

use std::path::{Path, PathBuf};

use super::rank_files::{RankFile, find_index_sibling, resolve_rank_link};
use crate::io::error::{Cause, ParseError, RankCause, ReadError};
use crate::io::input::strip_byte_order_mark;
use crate::io::names::get_system_name;
use crate::io::text::line::split_words;
use crate::io::text::line_reader::{LineReader, read_file};
use crate::runtime::memory::check_allocation;

pub(super) struct RankLayout {
    pub ranks: Vec<RankPart>,
    /// The global cell count.
    pub cell_count: usize,
}

pub(super) struct RankPart {
    /// The rank's matrix or right-hand side.
    pub path: PathBuf,
    /// Sorted by local index.
    pub cells: Vec<Cell>,
}

#[derive(Clone, Copy)]
pub(super) struct Cell {
    pub global_index: usize,
    local_index: usize,
    pub is_owned: bool,
}

impl RankLayout {
    /// `None` for a file that holds a whole system.
    pub fn from_path(path: &Path, warnings: &mut Vec<String>) -> Result<Option<Self>, ReadError> {
        let path = &resolve_rank_link(path);
        let with_path = |cause: RankCause| ParseError::from(cause).with_path(path);
        let Some(file) = RankFile::from_path(path) else {
            return if has_halo_cells(path) { Err(with_path(RankCause::Renamed)) } else { Ok(None) };
        };
        let rank_count = file.count_ranks();
        if rank_count == 1 && file.rank == 0 && !has_halo_cells(path) {
            return Ok(None);
        }
        let missing_file_error =
            |rank, ending| with_path(RankCause::MissingFile { rank, name: file.format_stem(rank) + ending });
        let read_rank = |rank| {
            let data = file.find_data_file(rank).ok_or_else(|| missing_file_error(rank, ".mm"))?;
            let index = file.find_index_file(rank).ok_or_else(|| missing_file_error(rank, ".idx"))?;
            Ok(RankPart { path: data, cells: read_file(&index, read_index_file)? })
        };
        // If `path` lies beyond a gap in the ranks, reading one more rank reports the missing file.
        let ranks =
            (0..rank_count + usize::from(file.rank >= rank_count)).map(read_rank).collect::<Result<_, ReadError>>()?;
        Self::from_parts(ranks, warnings).map(Some).map_err(|cause| ParseError::from(cause).with_path(path))
    }

    /// Renumbers the owned cells of all ranks consecutively, in the order of their global indices.
    fn from_parts(mut ranks: Vec<RankPart>, warnings: &mut Vec<String>) -> Result<Self, Cause> {
        let listed_count = ranks.iter().map(|rank| rank.cells.len()).sum();
        check_allocation(listed_count * size_of::<(usize, usize)>())?;
        let mut owners = Vec::with_capacity(listed_count);
        for (rank, part) in ranks.iter().enumerate() {
            owners.extend(part.cells.iter().filter(|cell| cell.is_owned).map(|cell| (cell.global_index, rank)));
        }
        owners.sort_unstable();
        if let Some(&[(cell, first), (_, second)]) = owners.array_windows().find(|[a, b]| a.0 == b.0) {
            return Err(RankCause::TwoOwners { cell, first, second }.into());
        }
        let next_rank = ranks.len();
        for cell in ranks.iter_mut().flat_map(|rank| &mut rank.cells) {
            let position = owners.binary_search_by_key(&cell.global_index, |&(global, _)| global);
            cell.global_index = position.map_err(|_| RankCause::NoOwner { cell: cell.global_index, next_rank })?;
        }
        if owners.last().is_some_and(|&(last, _)| last >= owners.len()) {
            warnings.push(format!("the ranks' cell indices have gaps; the files of rank {next_rank} may be missing"));
        }
        Ok(Self { ranks, cell_count: owners.len() })
    }
}

/// Whether an `.idx` file beside `path` lists halo cells. Other programs use that extension too.
fn has_halo_cells(path: &Path) -> bool {
    let cells =
        find_index_sibling(path, &get_system_name(path)).and_then(|index| read_file(&index, read_index_file).ok());
    cells.is_some_and(|cells| cells.iter().any(|cell| !cell.is_owned))
}

/// A line is `global local attribute public`, and attribute 1 marks a cell that the rank owns.
fn read_index_file(mut reader: LineReader) -> Result<Vec<Cell>, ParseError> {
    let mut cells = Vec::new();
    while let Some(line) = reader.read_line()?.filter(|line| !line.trim_ascii_start().starts_with(b"neighbours:")) {
        let line = strip_byte_order_mark(&line);
        let numbers: Vec<Option<usize>> =
            split_words(line).map(|word| str::from_utf8(word).ok()?.parse().ok()).collect();
        if cells.len() == cells.capacity() {
            check_allocation(2 * size_of_val(&cells[..]))?;
        }
        match numbers[..] {
            [] => {}
            [Some(global), Some(local), Some(attribute @ 1..=3), Some(0 | 1)] => {
                cells.push(Cell { global_index: global, local_index: local, is_owned: attribute == 1 });
            }
            _ => return Err(Cause::from(RankCause::IndexLine).with_line(reader.line_number)),
        }
    }
    cells.sort_unstable_by_key(|cell| cell.local_index);
    match cells.iter().enumerate().position(|(local, cell)| cell.local_index != local) {
        Some(local) => Err(RankCause::LocalIndex(local.min(cells[local].local_index)).into()),
        None => Ok(cells),
    }
}
