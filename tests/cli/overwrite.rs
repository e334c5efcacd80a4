//! `solve`, `generate` and `inspect` replace only their own earlier outputs, and never partially.

use std::fs;

use crate::workspace::{CommandOutput, SMALL, SMALL_RHS, Workspace};

const WRITE_ALL: &str = "solve a.mtx --device cpu -o x.mtx --write-rhs used.mtx --write-matrix copy.mtx";
const SET: &str =
    "[[members]]\nname = 'first'\nfield.grid = [3, 3, 2]\n[[members]]\nname = 'a'\nfield.grid = [8, 8, 4]";

/// The name and the contents of each file, including hidden ones.
fn read_directory(workspace: &Workspace, directory: &str) -> Vec<(String, String)> {
    let names = fs::read_dir(workspace.get_path(directory))
        .unwrap()
        .map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let mut files: Vec<_> =
        names.map(|name| (name.clone(), workspace.read_file(&format!("{directory}/{name}")))).collect();
    files.sort();
    files
}

#[test]
fn preserves_files_from_other_sources() {
    let reference = SMALL_RHS.replace("general\n", "general\n% solution of the reference solver\n");
    let workspace = Workspace::with_files(&[
        ("a.mtx", SMALL),
        ("a_b.mtx", SMALL_RHS),
        ("other.mtx", SMALL_RHS),
        ("reference.mtx", &reference),
        ("explicit-01.mtx", SMALL),
        ("set.toml", SET),
        ("figure.svg", "<svg/>"),
    ]);
    let before = read_directory(&workspace, ".");
    for (line, file) in [
        ("solve a.mtx --device cpu --rhs other.mtx -o a_b.mtx", "a_b.mtx"),
        ("solve a.mtx --device cpu -o reference.mtx", "reference.mtx"),
        ("solve a.mtx --device cpu --write-rhs other.mtx", "other.mtx"),
        ("solve a.mtx --device cpu --write-matrix explicit-01.mtx", "explicit-01.mtx"),
        ("inspect a.mtx --plot figure.svg", "figure.svg"),
        ("generate set.toml --out .", "a.mtx"),
        ("generate --ocean 8x6x3 --out .", "explicit-01.mtx"),
    ] {
        workspace.run_command(line, 2).assert_one_error_line(&[file, "another name"]);
    }
    assert_eq!(read_directory(&workspace, "."), before);
}

#[test]
fn replaces_own_outputs_of_same_kind() {
    let workspace = Workspace::with_files(&[("a.mtx", SMALL), ("a_b.mtx", SMALL_RHS), ("set.toml", SET)]);
    for line in [
        WRITE_ALL,
        "solve a.mtx --device cpu -o x.mtx.zst",
        "inspect a.mtx --plot pattern.png",
        "generate set.toml --out made",
        "generate --ocean 8x6x3 --out ocean",
    ] {
        workspace.run_command(line, 0);
        workspace.run_command(line, 0);
    }
    workspace.run_command("solve set.toml:first --device cpu -o x.mtx", 0);
    workspace.run_command("solve a.mtx --device cpu -o made/a_b.mtx", 2).assert_one_error_line(&["another name"]);
}

#[test]
fn replaces_outputs_of_version_0_1_0() {
    let add_comment = |text: &str, comment: &str| text.replace("general\n", &format!("general\n% {comment}\n"));
    let workspace = Workspace::with_files(&[
        ("a.mtx", SMALL),
        ("a_b.mtx", SMALL_RHS),
        ("x.mtx", &add_comment(SMALL_RHS, "solution of a")),
        ("used.mtx", &add_comment(SMALL_RHS, "right-hand side of a (a_b.mtx)")),
        ("copy.mtx", &add_comment(SMALL, "ISTL_STRUCT blocked 1 1\n% a")),
    ]);
    workspace.run_command(WRITE_ALL, 0);
    for file in ["x.mtx", "used.mtx", "copy.mtx"] {
        assert!(workspace.read_file(file).contains("% written by darcybench"), "{file}");
    }
}

#[test]
fn keeps_old_pair_when_generate_fails() {
    let workspace = Workspace::with_files(&[("set.toml", SET)]);
    workspace.run_command("generate set.toml:a --out made", 0);
    let before = read_directory(&workspace, "made");
    // 40 KiB hold the right-hand side, but not the matrix.
    assert!(before[0].1.len() > 40 << 10 && before[1].1.len() < 20 << 10);
    CommandOutput::from_command(
        &mut workspace.build_limited_command("-f 40", "generate set.toml:a --seed 2 --out made"),
        3,
    );
    assert_eq!(read_directory(&workspace, "made"), before);
}

#[test]
fn rejects_members_with_colliding_files() {
    let workspace = Workspace::with_files(&[("set.toml", &SET.replace("first", "a_b"))]);
    workspace.run_command("generate set.toml --out made", 2).assert_one_error_line(&["two members", "a_b.mtx"]);
}
