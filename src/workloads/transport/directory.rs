//! Reads and writes an ocean as a directory of files, in the format of `docs/transport.md`.

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use itertools::Itertools;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::ocean::{Column, Ocean, build_pattern};
use crate::io::market::write_matrix;
use crate::io::{get_system_name, is_matrix_file, read_system};
use crate::matrix::{ShapeError, write_atomically};
use crate::{BlockMatrix, Error};

const COLUMNS_FILE: &str = "columns.csv";
const LAYERS_FILE: &str = "layers.csv";
const EXPLICIT: &str = "explicit";
const IMPLICIT: &str = "implicit";

#[derive(Serialize, Deserialize)]
struct Layer {
    thickness: f64,
}

/// The files that [`Ocean::from_directory`] reads.
pub fn list_files(directory: &Path) -> Vec<PathBuf> {
    let matrices =
        [EXPLICIT, IMPLICIT].into_iter().flat_map(|kind| list_numbered_files(directory, kind)).map(|(_, path)| path);
    [COLUMNS_FILE, LAYERS_FILE].map(|name| directory.join(name)).into_iter().chain(matrices).collect()
}

/// The matrix files named `KIND-N`, with their `N`, in ascending order.
fn list_numbered_files(directory: &Path, kind: &str) -> Vec<(usize, PathBuf)> {
    let parse_number =
        |path: PathBuf| Some((get_system_name(&path).strip_prefix(kind)?.strip_prefix('-')?.parse().ok()?, path));
    let paths = fs::read_dir(directory).into_iter().flatten().flatten().map(|entry| entry.path());
    paths.filter(|path| is_matrix_file(path)).filter_map(parse_number).sorted().collect()
}

fn create_file_error(path: &Path, cause: impl Display) -> Error {
    Error::Invalid(format!("{}: {cause}", path.display()))
}

impl Ocean {
    /// Reads the columns, the layers and each month's two matrices.
    pub(super) fn from_directory(directory: &Path, warn: &mut dyn FnMut(String)) -> Result<Self, Error> {
        if !directory.is_dir() {
            return Err(create_file_error(
                directory,
                "no such directory; transport takes a directory of monthly matrices, or --grid",
            ));
        }
        let is_positive = |size: f64| size > 0.0 && size.is_finite();
        let layers = read_table(&directory.join(LAYERS_FILE), "a thickness above 0", |layer: &Layer| {
            is_positive(layer.thickness)
        })?;
        let expected = format!("1 to {} layers, a latitude from -90 to 90 and an area above 0", layers.len());
        let columns =
            read_table(&directory.join(COLUMNS_FILE), &expected, |&Column { layers: count, latitude, area }| {
                (1..=layers.len()).contains(&(count as usize)) && latitude.abs() <= 90.0 && is_positive(area)
            })?;
        let cell_count = columns.iter().map(|column| column.layers as usize).sum();

        let [explicit, implicit] = [EXPLICIT, IMPLICIT].map(|kind| list_numbered_files(directory, kind));
        let month_count = explicit.len().max(implicit.len()).max(1);
        for (kind, files) in [(EXPLICIT, &explicit), (IMPLICIT, &implicit)] {
            let count = |month| files.iter().filter(|(number, _)| *number == month).count();
            if let Some(month) = (1..=month_count).find(|&month| count(month) != 1) {
                let found = count(month);
                return Err(create_file_error(
                    directory,
                    format!("expected one file {kind}-{month:02}.mtx, and found {found}"),
                ));
            }
        }
        let (explicit, is_synthetic) = read_months(&explicit, cell_count, warn)?;
        let (implicit, _) = read_months(&implicit, cell_count, warn)?;
        let thicknesses = layers.iter().map(|layer| layer.thickness).collect();
        Ok(Self { columns, thicknesses, explicit, implicit, is_synthetic })
    }

    /// Writes the matrices and the geometry into `directory`, which must exist.
    pub fn write_directory(&self, directory: &Path, comment: &str) -> io::Result<()> {
        for (kind, matrices) in [(EXPLICIT, &self.explicit), (IMPLICIT, &self.implicit)] {
            for (month, matrix) in (1..).zip(matrices) {
                write_matrix(&directory.join(format!("{kind}-{month:02}.mtx")), matrix, comment)?;
            }
        }
        // Written last, so that an interrupted run does not leave a readable ocean with missing months.
        write_table(&directory.join(LAYERS_FILE), self.thicknesses.iter().map(|&thickness| Layer { thickness }))?;
        write_table(&directory.join(COLUMNS_FILE), self.columns.iter())
    }
}

fn read_table<T: DeserializeOwned>(
    path: &Path,
    expected: &str,
    is_valid: impl Fn(&T) -> bool,
) -> Result<Vec<T>, Error> {
    let reader = csv::ReaderBuilder::new().trim(csv::Trim::All).from_path(path);
    let rows = reader.and_then(|reader| reader.into_deserialize().collect::<Result<Vec<T>, _>>());
    let rows = rows.map_err(|error| create_file_error(path, error))?;
    match rows.iter().position(|row| !is_valid(row)) {
        Some(row) => Err(create_file_error(path, format!("row {} after the header: expected {expected}", row + 1))),
        None if rows.is_empty() => Err(create_file_error(path, "the table has no rows")),
        None => Ok(rows),
    }
}

fn write_table(path: &Path, rows: impl Iterator<Item = impl Serialize>) -> io::Result<()> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    for row in rows {
        writer.serialize(row)?;
    }
    let text = writer.into_inner().map_err(csv::IntoInnerError::into_error)?;
    write_atomically(path, |file| file.write_all(&text))
}

/// Also returns whether any of the matrices is synthetic.
fn read_months(
    files: &[(usize, PathBuf)],
    cell_count: usize,
    warn: &mut dyn FnMut(String),
) -> Result<(Vec<BlockMatrix>, bool), Error> {
    let (mut months, mut is_synthetic) = (Vec::new(), false);
    for (_, path) in files {
        let file = read_system(path, Some(1)).map_err(|error| match error.is_out_of_memory() {
            true => Error::OutOfMemory(error.to_string()),
            false => Error::Invalid(error.to_string()),
        })?;
        file.warnings.iter().for_each(|warning| warn(format!("{}: {warning}", path.display())));
        let row_count = file.matrix.unknown_count();
        if row_count != cell_count {
            return Err(create_file_error(
                path,
                format!("the matrix has {row_count} rows, but {COLUMNS_FILE} has {cell_count} cells"),
            ));
        }
        is_synthetic |= file.is_synthetic;
        months.push(file.matrix);
    }
    Ok((unify_patterns(months).map_err(|error| create_file_error(&files[0].1, error))?, is_synthetic))
}

/// Expands the matrices to the union of their patterns, which differ if their writer dropped zeros.
fn unify_patterns(months: Vec<BlockMatrix>) -> Result<Vec<BlockMatrix>, ShapeError> {
    let patterns = months.iter().map(|matrix| matrix.pattern()).dedup().collect_vec();
    let row = |cell| patterns.iter().map(|pattern| pattern.row_columns(cell).iter().copied()).kmerge().dedup();
    let union = build_pattern((0..months[0].block_row_count()).map(row))?;
    let expand_matrix = |month: BlockMatrix| {
        let (pattern, mut values) = (month.pattern(), Vec::with_capacity(union.block_count()));
        for cell in 0..pattern.block_row_count() {
            let mut entries = pattern.row_columns(cell).iter().zip(&month.values()[pattern.row_range(cell)]).peekable();
            let value = |column| entries.next_if(|entry| entry.0 == column).map_or(0.0, |entry| *entry.1);
            values.extend(union.row_columns(cell).iter().map(value));
        }
        BlockMatrix::new(Arc::clone(&union), 1, values)
    };
    months.into_iter().map(expand_matrix).collect()
}
