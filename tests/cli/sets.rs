//! Users' set files, and the filters.

use crate::workspace::{SMALL, Workspace};

const SET: &str = r#"
files = ["a.mtx", "dumps"]

[[members]]
name = "my-field"
field = { grid = [8, 8, 4], block_size = 2, seed = 3 }
"#;

fn create_set_workspace() -> Workspace {
    Workspace::with_files(&[("sets/mine.toml", SET), ("sets/a.mtx", SMALL), ("sets/dumps/b.mtx", SMALL)])
}

fn list_bench_names(workspace: &Workspace, arguments: &str) -> Vec<String> {
    let run =
        workspace.run_command(&format!("bench {arguments} --devices cpu --precond kk --runs 1 --json --fresh"), 0);
    run.parse_json().as_array().unwrap().iter().map(|record| record["matrix"].as_str().unwrap().into()).collect()
}

#[test]
fn resolves_paths_relative_to_set_file() {
    let workspace = create_set_workspace();
    assert_eq!(list_bench_names(&workspace, "sets/mine.toml"), ["a", "b", "my-field"]);
    let generated = workspace.run_command("solve sets/mine.toml:field --device cpu --json", 0).parse_json();
    workspace.run_command("generate sets/mine.toml --out made", 0);
    let read = workspace.run_command("solve made/my-field.mtx --device cpu --json", 0).parse_json();
    assert_eq!(generated["fingerprint"], read["fingerprint"]);
}

#[test]
fn filters_systems_by_name_and_size() {
    let workspace = create_set_workspace();
    assert_eq!(list_bench_names(&workspace, "sets/mine.toml --filter b,my*"), ["b", "my-field"]);
    assert_eq!(list_bench_names(&workspace, "sets/mine.toml paper --min-unknowns 4 --max-unknowns 0.5k"), ["my-field"]);
    for arguments in ["paper --filter nothing", "sets/a.mtx --min-unknowns 4"] {
        workspace
            .run_command(&format!("bench {arguments} --devices cpu --out none"), 2)
            .assert_one_error_line(&["no system passes"]);
    }
}

#[test]
fn reports_path_and_line_of_invalid_set() {
    let workspace = Workspace::with_files(&[("bad.toml", "\nfile = 1"), ("files.toml", "files = ['a.mtx']")]);
    workspace.run_command("bench bad.toml --devices cpu", 2).assert_one_error_line(&["bad.toml", "line 2", "`files`"]);
    workspace.run_command("bench missing.toml --devices cpu", 2).assert_one_error_line(&["missing.toml"]);
    for line in ["solve files.toml", "inspect files.toml:a", "generate files.toml --out made"] {
        workspace.run_command(line, 2).assert_one_error_line(&["no synthetic members"]);
    }
}
