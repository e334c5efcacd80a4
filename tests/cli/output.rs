//! A full disk, a closed pipe or a locked directory loses no finished result.

use std::fs::{self, File};
use std::process::Stdio;

use darcybench::bench::{OutputDirectory, load_results};

use crate::workspace::{CommandOutput, SMALL, SMALL_RHS, Workspace};

const BENCH: &str = "bench a.mtx --devices cpu --precond none,kk --runs 1 --out study";
const TUNE: &str = "tune a.mtx --device cpu --budget 0 --out tuned";
const REPORT: &str = "report study --out merged";
/// Commands in dependency order, each with a file that it writes.
const COMMANDS: [(&str, &str); 4] = [
    (BENCH, "study/report.html"),
    (TUNE, "tuned/settings.toml"),
    (REPORT, "merged/results.csv"),
    ("solve a.mtx --device cpu -o x.mtx", "x.mtx"),
];
const ZERO_FILE_SIZE_LIMIT: &str = "-f 0";

fn create_workspace() -> Workspace {
    Workspace::with_files(&[("a.mtx", SMALL), ("a_b.mtx", SMALL_RHS)])
}

fn create_closed_pipe() -> Stdio {
    std::io::pipe().unwrap().1.into()
}

#[test]
fn writes_files_despite_closed_pipes() {
    let workspace = create_workspace();
    for (line, file) in COMMANDS.into_iter().chain([("completions bash", "a.mtx"), ("--help", "a.mtx")]) {
        CommandOutput::from_command(
            workspace.build_command(line).stdout(create_closed_pipe()).stderr(create_closed_pipe()),
            0,
        );
        assert!(workspace.get_path(file).exists(), "{line}");
    }
}

#[test]
fn writes_files_despite_full_standard_output() {
    let workspace = create_workspace();
    for (line, file) in COMMANDS {
        let run =
            CommandOutput::from_command(workspace.build_command(line).stdout(File::create("/dev/full").unwrap()), 3);
        assert!(run.stderr.contains("error: cannot write to standard output"), "{}", run.stderr);
        assert!(workspace.get_path(file).exists(), "{line}");
    }
}

#[test]
fn prints_results_when_disk_is_full() {
    let workspace = create_workspace();
    let run =
        |line: &str| CommandOutput::from_command(&mut workspace.build_limited_command(ZERO_FILE_SIZE_LIMIT, line), 3);
    assert_eq!(run(&format!("{BENCH} --json")).parse_json()[0]["status"], "converged");
    assert_eq!(run(&format!("{TUNE} --json")).parse_json()["best"]["status"], "converged");
    let tuned = run(TUNE);
    tuned.assert_one_error_line(&["settings.toml", "free disk space"]);
    assert!(tuned.stdout.contains("--precond") && !tuned.stdout.contains("saved"), "{}", tuned.stdout);
    for directory in ["study", "tuned"] {
        assert_eq!(fs::read_dir(workspace.get_path(directory)).unwrap().count(), 1, "only the lock is in {directory}");
    }
}

#[test]
fn preserves_earlier_results_when_disk_is_full() {
    let workspace = create_workspace();
    for line in [BENCH, TUNE, REPORT] {
        workspace.run_command(line, 0);
    }
    let before =
        ["study/results.json", "tuned/settings.toml", "merged/report.html"].map(|file| workspace.read_file(file));
    for line in [BENCH, &format!("{BENCH} --fresh"), TUNE, REPORT] {
        assert!(
            CommandOutput::from_command(&mut workspace.build_limited_command(ZERO_FILE_SIZE_LIMIT, line), 3)
                .stderr
                .contains("free disk space"),
            "{line}"
        );
    }
    let after = ["study/results.json", "tuned/earlier/1/settings.toml", "merged/report.html"];
    assert_eq!(after.map(|file| workspace.read_file(file)), before);
    assert!(workspace.run_command(BENCH, 0).stderr.contains("resuming (cases done: 2)"));
}

#[test]
fn rejects_locked_output_directory() {
    let workspace = create_workspace();
    workspace.run_command(BENCH, 0);
    let before = load_results(&workspace.get_path("study")).unwrap();
    let _in_use = ["study", "tuned", "merged"].map(|name| OutputDirectory::open(&workspace.get_path(name), Vec::new()));
    for line in [&format!("{BENCH} --fresh"), TUNE, REPORT] {
        workspace.run_command(line, 3).assert_one_error_line(&["another run", "--out"]);
    }
    assert_eq!(load_results(&workspace.get_path("study")).unwrap(), before);
}
