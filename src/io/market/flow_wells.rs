//! Detects Flow dumps that lack the wells, which Flow by default applies as a separate operator.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use crate::io::names::{FLOW_MATRIX_TAG, get_system_name};
use crate::matrix::Pattern;

const CONSEQUENCE: &str =
    "this is not the system that Flow solves; run Flow with --matrix-add-well-contributions=true --linear-solver=ilu0";
/// Flow lists its parameters within this prefix of its log.
const LOG_PREFIX_BYTES: u64 = 1 << 16;
/// Smaller models, such as SPE1 and SPE5, often have only wells with a single perforation.
const MIN_CELL_COUNT: usize = 1000;
const STENCIL_ROW_LENGTH: usize = 7;

/// A warning if the log of the Flow run, or else the pattern, shows that the matrix at `path` lacks the wells.
pub(super) fn detect_missing_wells(path: &Path, pattern: &Pattern) -> Option<String> {
    if !get_system_name(path).contains(&format!("_{FLOW_MATRIX_TAG}")) {
        return None;
    }
    match read_wells_flag(path) {
        Some(true) => None,
        Some(false) => Some(format!("Flow's log shows that the wells are not in the matrix, so {CONSEQUENCE}")),
        None => is_seven_point_stencil(pattern)
            .then(|| format!("no well couples cells in this matrix; if one has 3 or more perforations, {CONSEQUENCE}")),
    }
}

/// The flag's value in `OUT/CASE.PRT` for a matrix in `OUT/reports/`, unless several logs disagree.
fn read_wells_flag(matrix_path: &Path) -> Option<bool> {
    let matrix_path = fs::canonicalize(matrix_path).ok()?;
    let output_directory = matrix_path.parent().filter(|directory| directory.ends_with("reports"))?.parent()?;
    let paths = fs::read_dir(output_directory).ok()?.flatten().map(|entry| entry.path());
    let logs = paths.filter(|path| path.extension().is_some_and(|extension| extension == "PRT") && path.is_file());
    let mut flags = logs.filter_map(|path| {
        let lines = BufReader::new(File::open(path).ok()?.take(LOG_PREFIX_BYTES)).lines();
        lines.map_while(Result::ok).find_map(|line| {
            let value = line.strip_prefix("MatrixAddWellContributions=\"")?.split('"').next()?;
            Some(["1", "true", "yes", "on"].contains(&value.to_ascii_lowercase().as_str()))
        })
    });
    let first_flag = flags.next()?;
    flags.all(|flag| flag == first_flag).then_some(first_flag)
}

/// A well couples all of its cells, so three perforations form a triangle, which a seven-point stencil never has.
fn is_seven_point_stencil(pattern: &Pattern) -> bool {
    let is_in_triangle = |cell: usize| {
        let neighbours =
            pattern.row_columns(cell).iter().map(|&other| other as usize).filter(move |&other| other != cell);
        neighbours
            .clone()
            .any(|first| neighbours.clone().any(|second| first < second && pattern.find_block(first, second).is_some()))
    };
    let cells = 0..pattern.block_row_count();
    cells.len() >= MIN_CELL_COUNT
        && cells.clone().map(|cell| pattern.row_columns(cell).len()).max() == Some(STENCIL_ROW_LENGTH)
        && !cells.into_iter().any(is_in_triangle)
}
