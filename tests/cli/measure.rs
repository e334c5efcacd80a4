//! What a record's times include, and which warnings it stores.

use std::fmt::Write;

use serde_json::Value;

use crate::workspace::{SMALL, Workspace};

const CELL_COUNT: usize = 300;

/// A tridiagonal matrix with `compute_coupling(row)` between each row and the next.
fn format_tridiagonal(shift: f64, compute_coupling: impl Fn(usize) -> f64) -> String {
    let entry_count = 3 * CELL_COUNT - 2;
    let mut text = format!("%%MatrixMarket matrix coordinate real general\n{CELL_COUNT} {CELL_COUNT} {entry_count}\n");
    for row in 1..=CELL_COUNT {
        let (lower, upper) = (compute_coupling(row - 1), compute_coupling(row));
        writeln!(text, "{row} {row} {:e}", (lower + upper) * (1.0 + shift)).unwrap();
        if row < CELL_COUNT {
            writeln!(text, "{row} {0} {1:e}\n{0} {row} {1:e}", row + 1, -upper).unwrap();
        }
    }
    text
}

#[test]
fn analyses_each_system_of_a_sequence_separately() {
    let first = format_tridiagonal(10.0, |_| 1.0);
    let second = format_tridiagonal(1e-3, |row| 10f64.powi((row * 7 % 5) as i32));
    let workspace = Workspace::with_files(&[("in/a.mtx", &first), ("in/b.mtx", &second)]);
    let settings = "--block-size 1 --precond cpr --parts 20 --json";
    let records = workspace.run_command(&format!("bench in --devices cpu --runs 2 {settings}"), 0).parse_json();
    let expected = workspace.run_command(&format!("solve in/b.mtx --device cpu {settings}"), 0).parse_json();
    for field in ["matrix", "iterations", "residual", "analysis_reused", "rebuild_ms"] {
        assert_eq!(records[1][field], expected[field], "{field}");
    }
}

#[test]
fn records_precision_fallback() {
    // No precision reaches this tolerance, so mixed precision fails.
    let command = "bench --grid 6x5x4 --tol 1e-30 --devices cpu --precond kk --precision mixed,double --runs 2 --json";
    let records = Workspace::with_files(&[]).run_command(command, 0).parse_json();
    for (record, has_fallen_back) in [(&records[0], true), (&records[1], false)] {
        assert_eq!(record["precision"], "double");
        assert_eq!(record["precision_fallback"], has_fallen_back);
        assert_eq!(record["iteration_ms"].is_null(), has_fallen_back);
    }
}

#[test]
fn stores_reader_warning_with_record() {
    let workspace = Workspace::with_files(&[("in/complete.mtx", SMALL), ("in/truncated.mtx", SMALL.trim_end())]);
    let has_warning = |record: &Value| record["warning"].as_str().is_some_and(|text| text.contains("no line end"));
    // The second run resumes from the store, and reads no file.
    for _ in 0..2 {
        let records = workspace.run_command("bench in --devices cpu --precond kk --runs 1 --json", 0).parse_json();
        assert!(records[0]["warning"].is_null() && has_warning(&records[1]), "{records}");
    }
    assert!(has_warning(
        &workspace.run_command("tune in/truncated.mtx --device cpu --budget 0 --json", 0).parse_json()["best"]
    ));
}
