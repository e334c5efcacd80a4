//! Studies that version 0.1.0 wrote, in stored format 1.

use std::fs;

use darcybench::bench::load_results;
use serde_json::Value;

use crate::workspace::{SMALL, Workspace};

const UNFINISHED_COMMAND: &str = "bench a.mtx b.mtx --devices cpu --precond kk --runs 1 --out study";

/// A workspace with a copy of the fixture `name` in `study`.
fn copy_fixture(name: &str) -> Workspace {
    let workspace = Workspace::with_files(&[("a.mtx", SMALL), ("b.mtx", SMALL)]);
    fs::create_dir(workspace.get_path("study")).unwrap();
    for entry in fs::read_dir(format!("{}/tests/fixtures/format-1/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap() {
        let entry = entry.unwrap();
        fs::copy(entry.path(), workspace.get_path("study").join(entry.file_name())).unwrap();
    }
    workspace
}

#[test]
fn loads_every_field_of_every_record() {
    for name in ["published", "unfinished"] {
        let workspace = copy_fixture(name);
        let stored: Value = serde_json::from_str(&workspace.read_file("study/results.json")).unwrap();
        let stored_cases = stored["cases"].as_array().unwrap();
        let loaded_cases = load_results(&workspace.get_path("study")).unwrap();
        assert!(!loaded_cases.is_empty() && loaded_cases.len() == stored_cases.len());
        for (loaded, stored) in loaded_cases.iter().zip(stored_cases) {
            let loaded = serde_json::to_value(loaded).unwrap();
            for (field, expected) in stored.as_object().unwrap() {
                assert_eq!(loaded.get(field), Some(expected), "{field}");
            }
        }
        workspace.run_command("report study --out merged", 0);
        assert_eq!(workspace.read_file("merged/results.csv").lines().count(), 1 + stored_cases.len());
    }
}

#[test]
fn archives_unfinished_study_without_loss() {
    let workspace = copy_fixture("unfinished");
    let names = ["results.json", "results.csv", "report.md", "report.html", "phases.svg", "phases.png"];
    let read_files = |directory| names.map(|name| fs::read(workspace.get_path(directory).join(name)).unwrap());
    let expected = read_files("study");
    fs::write(workspace.get_path("study/cores.png"), "user data").unwrap();

    workspace.run_command(UNFINISHED_COMMAND, 2).assert_one_error_line(&["(it differs in build)", "--fresh"]);
    assert!(read_files("study") == expected);
    workspace.run_command(&format!("{UNFINISHED_COMMAND} --fresh"), 0);
    assert!(read_files("study/earlier/1") == expected);
    assert_eq!(load_results(&workspace.get_path("study")).unwrap().len(), 2);
    assert_eq!(workspace.read_file("study/cores.png"), "user data");
}

#[test]
fn replaces_report_without_manifest_but_not_user_files() {
    let workspace = copy_fixture("unfinished");
    fs::remove_file(workspace.get_path("study/results.json")).unwrap();
    // A valid PNG, but not a rendering of the SVG with its name.
    fs::copy(workspace.get_path("study/phases.png"), workspace.get_path("study/bandwidth.png")).unwrap();
    let previous_summary = workspace.read_file("study/report.md");
    workspace.run_command("bench a.mtx --devices cpu --precond kk --runs 1 --out new", 0);

    workspace.run_command("report new --out study", 2).assert_one_error_line(&["bandwidth.png", "did not write"]);
    assert_eq!(workspace.read_file("study/report.md"), previous_summary);
    fs::remove_file(workspace.get_path("study/bandwidth.png")).unwrap();
    workspace.run_command("report new --out study", 0);
    assert_eq!(workspace.read_file("study/results.csv"), workspace.read_file("new/results.csv"));
}
