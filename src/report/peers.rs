//! The CSV rows that the drivers for other libraries (peers) print.

use std::io::Read;

use csv::StringRecord;
use encoding_rs_io::DecodeReaderBytes;
use itertools::Itertools;
use serde::Deserialize;

use crate::{Precond, Status};

const REQUIRED_COLUMNS: [&str; 11] = [
    "solver",
    "matrix",
    "device",
    "precond",
    "status",
    "iterations",
    "residual",
    "analyse_ms",
    "factor_ms",
    "solve_ms",
    "iteration_ms",
];

/// One variant of a peer on one system.
#[derive(Debug, Deserialize)]
pub struct PeerRow {
    /// `LIBRARY-VARIANT`
    pub solver: String,
    pub matrix: String,
    pub device: String,
    pub precond: String,
    #[serde(default = "get_default_tolerance")]
    pub tol: f64,
    pub status: Status,
    pub iterations: usize,
    pub residual: f64,
    pub analyse_ms: f64,
    pub factor_ms: f64,
    pub solve_ms: f64,
    pub iteration_ms: f64,
}

/// The drivers that printed no `tol` column ran to this tolerance.
fn get_default_tolerance() -> f64 {
    1e-6
}

impl PeerRow {
    pub fn get_library(&self) -> &str {
        self.solver.split_once('-').map_or(&self.solver, |(library, _)| library)
    }

    /// Whether the row uses the same method as `precond`. The domain decompositions of ILU(0) count as one method.
    pub fn is_comparable_to(&self, precond: Precond) -> bool {
        match precond {
            Precond::Kk | Precond::BlockJacobi | Precond::Ras | Precond::Ilu0 => {
                matches!(self.precond.as_str(), "ilu0" | "block-jacobi" | "ras")
            }
            Precond::Cpr | Precond::None => self.precond == precond.to_string(),
            Precond::Ainv | Precond::Auto => false,
        }
    }

    /// A library stops on its recursive residual, so the drivers accept a true residual of up to twice `tol`.
    pub fn is_within_tolerance(&self) -> bool {
        self.residual <= 2.0 * self.tol
    }
}

/// What a CSV file contains, according to its header.
pub enum CsvContents {
    PeerRows(Vec<PeerRow>),
    /// darcybench's export of the records in a result store.
    ExportedRecords,
    Unrecognised {
        cause: String,
    },
}

/// An invalid row in a peer's file.
#[derive(Debug, thiserror::Error)]
pub enum PeerRowError {
    #[error("line {line}: expected {expected} fields as in the header, got {actual}")]
    FieldCount { line: u64, expected: usize, actual: usize },
    #[error(transparent)]
    Csv(#[from] csv::Error),
}

/// Reads rows by column name. In concatenated outputs, each header applies to the rows after it.
pub fn parse_csv(file: impl Read) -> Result<CsvContents, PeerRowError> {
    let mut builder = csv::ReaderBuilder::new();
    let reader = builder.has_headers(false).flexible(true).trim(csv::Trim::All);
    let mut records = reader.from_reader(DecodeReaderBytes::new(file)).into_records();
    let mut header = match records.next() {
        Some(Ok(record)) => normalise_header(&record),
        Some(Err(error)) => return Ok(CsvContents::Unrecognised { cause: error.to_string() }),
        None => return Ok(CsvContents::Unrecognised { cause: "the file is empty".into() }),
    };
    let missing_columns = list_missing_columns(&header);
    if header.iter().contains(&"format_version") {
        return Ok(CsvContents::ExportedRecords);
    } else if !missing_columns.is_empty() {
        let cause = format!("its comma-separated header lacks the peer columns {}", missing_columns.join(", "));
        return Ok(CsvContents::Unrecognised { cause });
    }
    let mut rows = Vec::new();
    for record in records {
        let record = record?;
        let as_header = normalise_header(&record);
        if list_missing_columns(&as_header).is_empty() {
            header = as_header;
        } else if record.len() == header.len() {
            rows.push(record.deserialize(Some(&header))?);
        } else if record.iter().any(|field| !field.is_empty()) {
            let line = record.position().map_or(0, csv::Position::line);
            return Err(PeerRowError::FieldCount { line, expected: header.len(), actual: record.len() });
        }
    }
    Ok(CsvContents::PeerRows(rows))
}

/// Concatenation leaves a byte order mark in mid-file, where it also hides the first field's quotes from the parser.
fn normalise_header(record: &StringRecord) -> StringRecord {
    record.iter().map(|name| name.trim_matches(['\u{feff}', '"']).to_lowercase()).collect()
}

fn list_missing_columns(header: &StringRecord) -> Vec<&'static str> {
    REQUIRED_COLUMNS.into_iter().filter(|column| !header.iter().contains(column)).collect()
}
