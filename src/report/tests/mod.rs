//! Builds reports from synthetic records, for the tests of each section.

mod ablation;
mod document;
mod labels;
mod merging;
mod peers;
mod scaling;
mod speedup;

use super::peers::{CsvContents, parse_csv};
use super::*;
use crate::measure::{Measurement, Profile, ProfileEntry, Record, Sample};
use crate::{Precision, Precond, Schedule, Status};

/// The header of the drivers that printed no `tol` column.
const PEER_HEADER: &str =
    "solver,matrix,device,precond,status,iterations,residual,analyse_ms,factor_ms,solve_ms,iteration_ms";

/// Its time to solution is twice `solve_ms`.
fn create_record(matrix: &str, device: &str, solve_ms: f64) -> Record {
    Record::create_example(matrix, device, solve_ms)
}

fn create_cpu_record(threads: usize, solve_ms: f64) -> Record {
    Record { threads: Some(threads), ..create_record("a", "cpu", solve_ms) }
}

fn create_results(records: impl IntoIterator<Item = Record>, peer_rows: &str) -> LoadedResults {
    let contents = parse_csv(format!("{PEER_HEADER}\n{peer_rows}").as_bytes()).unwrap();
    let CsvContents::PeerRows(peer_rows) = contents else { panic!("expected peer rows") };
    let cases = records.into_iter().map(Measurement::from).collect();
    LoadedResults { cases, peer_rows, not_run: vec!["<i>lost</i>".into()], ..LoadedResults::default() }
}

fn render_summary(study: &LoadedResults, baseline: Option<&str>) -> String {
    markdown::render_markdown(&Report::from_loaded(study, baseline).unwrap().build_sections())
}

fn render_file(study: &LoadedResults, name: &str) -> String {
    let files = Report::from_loaded(study, None).unwrap().render_files().unwrap();
    assert!(files.iter().all(|(name, _)| Report::list_file_names().contains(name)));
    String::from_utf8(files.into_iter().find(|(found, _)| found == name).unwrap().1).unwrap()
}

fn list_speedups(study: &LoadedResults, baseline: Option<&str>) -> Vec<String> {
    Report::from_loaded(study, baseline).unwrap().build_table().columns.pop().unwrap().cells
}

/// A system that the cpu solves in 8 ms.
fn create_record_pair(name: &str, unknowns: usize, gpu_ms: f64) -> [Record; 2] {
    [("cpu", 8.0), ("gpu", gpu_ms)].map(|(device, ms)| Record {
        unknowns,
        analyse_ms: Some(4.0),
        ..create_record(name, device, ms)
    })
}

#[track_caller]
fn assert_contains_all(text: &str, expected: &[&str]) {
    for phrase in expected {
        assert!(text.contains(phrase), "{phrase:?} in {text}");
    }
}
