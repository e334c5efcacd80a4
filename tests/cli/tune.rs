//! `tune`, and the settings that it saves.

use crate::workspace::{SMALL, Workspace, ZERO_PIVOT};

const TUNE_COMMAND: &str = "tune quick:3k --device cpu --tol 1e-3";

#[test]
fn reproduces_best_candidate_from_settings_file_and_printed_flags() {
    let workspace = Workspace::with_files(&[]);
    let tuning = workspace.run_command(&format!("{TUNE_COMMAND} --parts 9 --json"), 0).parse_json();
    assert!(tuning["candidates"].as_array().unwrap().iter().all(|candidate| candidate["parts"] == 9));
    let solve = |flags: &str| {
        workspace.run_command(&format!("solve quick:3k --device cpu --tol 1e-3 --json {flags}"), 0).parse_json()
    };
    let saved = "--settings darcybench-tuning/settings.toml";
    let benched = workspace
        .run_command(&format!("bench quick:3k --devices cpu --tol 1e-3 --runs 1 --json {saved}"), 0)
        .parse_json();
    for field in ["precond", "parts", "overlap", "overlap_threshold", "iterations", "residual"] {
        assert_eq!([&solve(saved)[field], &benched[0][field]], [&tuning["best"][field]; 2], "{field}");
    }
    assert_eq!(solve(&format!("{saved} --parts 4"))["parts"], 4);
    assert_ne!(solve("")["parts"], 9, "tuning must not change the defaults");
    assert!(workspace.read_file("darcybench-tuning/parts-time.svg").contains("selected"));

    let printed = workspace.run_command(&format!("{TUNE_COMMAND} --parts 7"), 0).stdout;
    let flags = printed.lines().find_map(|line| line.strip_prefix("choice")).unwrap();
    assert_eq!(solve(flags)["parts"], 7);
    assert!(workspace.read_file("darcybench-tuning/earlier/1/settings.toml").contains("parts = 9"));
}

#[test]
fn sweeps_subdomain_counts_down_to_32_cells() {
    let tuning = Workspace::with_files(&[])
        .run_command(&format!("{TUNE_COMMAND} --threads 2 --overlap 0 --exhaustive --json"), 0)
        .parse_json();
    let candidates = tuning["candidates"].as_array().unwrap();
    let parts: Vec<_> = candidates.iter().map(|candidate| candidate["parts"].as_u64().unwrap()).collect();
    let cell_count = tuning["best"]["unknowns"].as_u64().unwrap() / tuning["best"]["block_size"].as_u64().unwrap();
    assert!(
        (1..20).map(|power| 1 << power).all(|count| parts.contains(&count) == (count * 32 <= cell_count)),
        "{parts:?}"
    );
}

#[test]
fn respects_time_and_memory_budgets() {
    let workspace = Workspace::with_files(&[]);
    let default = workspace.run_command(&format!("{TUNE_COMMAND} --budget 0 --json"), 0).parse_json();
    assert_eq!(default["candidates"].as_array().unwrap().len(), 1);
    let memory_limit = default["best"]["device_bytes"].as_u64().unwrap() * 3 / 2;
    let bounded = workspace
        .run_command(&format!("{TUNE_COMMAND} --exhaustive --max-memory {memory_limit} --json"), 0)
        .parse_json();
    let candidates = bounded["candidates"].as_array().unwrap();
    assert!(candidates.iter().any(|candidate| candidate["status"] == "out-of-memory"));
    assert!(candidates.iter().all(|candidate| candidate["device_bytes"].as_u64().unwrap_or(0) <= memory_limit));
    workspace
        .run_command(&format!("{TUNE_COMMAND} --max-memory 1k --out none"), 3)
        .assert_one_error_line(&["max_memory of 1000 bytes"]);
}

#[test]
fn tunes_each_pattern_separately() {
    let workspace = Workspace::with_files(&[("in/a.mtx", SMALL), ("in/b.mtx", SMALL)]);
    let tunings = workspace
        .run_command("tune in quick:3k --block-size 1 --device cpu --budget 0.2 --out out --json", 0)
        .parse_json();
    assert_eq!(tunings.as_array().unwrap().len(), 2);
    assert!(workspace.read_file("out/2/settings.toml").contains("synthetic"));
}

#[test]
fn continues_search_after_default_fails() {
    let workspace = Workspace::with_files(&[("a.mtx", ZERO_PIVOT)]);
    let tuning = workspace.run_command("tune a.mtx --block-size 1 --device cpu --overlap 0 --json", 0).parse_json();
    assert_eq!([&tuning["candidates"][0]["status"], &tuning["best"]["status"]], ["singular-pivot", "converged"]);
    workspace
        .run_command("tune a.mtx --block-size 1 --device cpu --precond ilu0 --out none", 1)
        .assert_one_error_line(&["cell 2"]);
}

#[test]
fn tunes_case_within_bench() {
    let command = "bench quick:3k --devices cpu --precond kk --tol 1e-3 --parts tune,auto --runs 1 --json";
    let records = Workspace::with_files(&[]).run_command(command, 0).parse_json();
    assert_eq!([&records[0]["chosen"], &records[1]["chosen"], &records[0]["status"]], ["parts=tune", "", "converged"]);
}

#[test]
fn rejects_invalid_settings_file_with_cause() {
    let files = [
        ("typo.toml", "parts = 2\nprats = 3\n"),
        ("new.toml", "format_version = 9\n"),
        ("ok.toml", "\u{feff}parts = 2\r\n"),
    ];
    let workspace = Workspace::with_files(&files);
    let solve = |file: &str, code| {
        workspace.run_command(&format!("solve quick:3k --device cpu --json --settings {file}"), code)
    };
    solve("typo.toml", 2).assert_one_error_line(&["line 2", "prats"]);
    solve("new.toml", 2).assert_one_error_line(&["newer"]);
    assert_eq!(solve("ok.toml", 0).parse_json()["parts"], 2);
}

#[test]
fn tunes_singular_system_on_unperturbed_rhs() {
    let singular =
        "%%MatrixMarket matrix coordinate real general\n3 3 7\n1 1 1\n1 2 -1\n2 1 -1\n2 2 2\n2 3 -1\n3 2 -1\n3 3 1\n";
    let workspace = Workspace::with_files(&[("a.mtx", singular), ("a_b.txt", "1\n0\n-1\n")]);
    let tuning = workspace
        .run_command("tune a.mtx --block-size 1 --device cpu --precond block-jacobi --parts 3 --json", 0)
        .parse_json();
    assert_eq!(tuning["best"]["right_hand_sides"], 2);
}
