//! `bench`, `tune` and `report` replace or delete only files that darcybench wrote.

use std::fs;

use darcybench::bench::load_results;

use crate::workspace::{SMALL, Workspace};

const BENCH: &str = "bench a.mtx --devices cpu --precond kk --runs 1";
const TUNE: &str = "tune a.mtx --device cpu --budget 0";
const USER_DATA: &str = "{\"owner\": \"user\"}";

#[test]
fn rejects_user_file_at_output_path() {
    let workspace = Workspace::with_files(&[("a.mtx", SMALL)]);
    workspace.run_command(&format!("{BENCH} --out study"), 0);
    let fresh_bench = format!("{BENCH} --fresh");
    let study_names = ["report.md", "report.html", "results.csv", "results.json", "results.journal"];
    let cases: [(&str, &[&str]); 4] = [
        (BENCH, &study_names),
        (&fresh_bench, &study_names),
        ("report study", &["report.md", "report.html", "results.csv", "phases.svg", "phases.png"]),
        (TUNE, &["settings.toml", "candidates.csv"]),
    ];
    for (command, names) in cases {
        for name in names {
            fs::create_dir(workspace.get_path("paper")).unwrap();
            fs::write(workspace.get_path("paper").join(name), USER_DATA).unwrap();
            workspace.run_command(&format!("{command} --out paper"), 2).assert_one_error_line(&[name, "--out"]);
            assert_eq!(workspace.read_file(&format!("paper/{name}")), USER_DATA);
            let paths = fs::read_dir(workspace.get_path("paper")).unwrap().map(|entry| entry.unwrap().path());
            assert_eq!(paths.filter(|path| !path.ends_with(".lock")).count(), 1, "{command} with {name}");
            fs::remove_dir_all(workspace.get_path("paper")).unwrap();
        }
    }
}

#[test]
fn keeps_user_file_named_like_unused_chart() {
    let user_files = ["study/cores.png", "merged/cores.png", "tuned/work-group-time.svg", "study/.lock"];
    let workspace =
        Workspace::with_files(&[&user_files.map(|name| (name, USER_DATA))[..], &[("a.mtx", SMALL)]].concat());
    for _ in 0..2 {
        workspace.run_command(&format!("{BENCH} --fresh --out study"), 0);
        workspace.run_command("report study --out merged", 0);
        workspace.run_command(&format!("{TUNE} --out tuned"), 0);
        assert_eq!(user_files.map(|name| workspace.read_file(name)), [USER_DATA; 4]);
    }
}

#[test]
fn saves_results_when_user_file_blocks_chart() {
    let workspace = Workspace::with_files(&[("a.mtx", SMALL), ("study/phases.svg", USER_DATA)]);
    let command = format!("{BENCH} --out study");
    assert!(workspace.run_command(&command, 2).stderr.contains("phases.svg"));
    assert_eq!(workspace.read_file("study/phases.svg"), USER_DATA);
    assert_eq!(load_results(&workspace.get_path("study")).unwrap().len(), 1);
    fs::remove_file(workspace.get_path("study/phases.svg")).unwrap();
    assert!(workspace.run_command(&command, 0).stderr.contains("resuming (cases done: 1)"));
}

#[test]
fn archives_but_never_overwrites_edited_output() {
    let workspace = Workspace::with_files(&[("a.mtx", SMALL)]);
    let command = format!("{BENCH} --out study");
    workspace.run_command(&command, 0);
    let edited = workspace.read_file("study/report.md").replacen("\n\n", "\n\nA remark.\n\n", 1);
    fs::write(workspace.get_path("study/report.md"), &edited).unwrap();
    workspace.run_command(&command, 2).assert_one_error_line(&["report.md", "modified"]);
    workspace.run_command(&format!("{command} --fresh"), 0);
    assert_eq!(workspace.read_file("study/earlier/1/report.md"), edited);
}
