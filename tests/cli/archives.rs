//! Tar archives, as the SuiteSparse collection and users pack them.

use std::fs;

use flate2::write::GzEncoder;

use crate::workspace::{SMALL, SMALL_RHS, Workspace};

fn create_archive_workspace(name: &str, members: &[(&str, &str)]) -> Workspace {
    let workspace = Workspace::with_files(&[]);
    let file = fs::File::create(workspace.get_path(name)).unwrap();
    let mut archive = tar::Builder::new(GzEncoder::new(file, flate2::Compression::none()));
    for (name, text) in members {
        let mut header = tar::Header::new_gnu();
        header.set_size(text.len() as u64);
        archive.append_data(&mut header, name, text.as_bytes()).unwrap();
    }
    archive.into_inner().unwrap().finish().unwrap();
    workspace
}

#[test]
fn reads_same_system_from_archive_and_files() {
    let solve = |workspace: &Workspace, file: &str| {
        workspace.run_command(&format!("solve {file} --device cpu --json"), 0).parse_json()
    };
    let plain = solve(&Workspace::with_files(&[("a.mtx", SMALL), ("a_b.mtx", SMALL_RHS)]), "a.mtx");
    let long = ["a.mtx", "a_b.mtx"].map(|name| format!("{}/{name}", "directory".repeat(20)));
    for (name, members) in [
        ("a.tar.gz", &[("a/a_b.mtx", SMALL_RHS), ("a/a_mass.mtx", ""), ("a/a.mtx", SMALL), ("a/a_x.mtx", "")][..]),
        ("renamed.tgz", &[("./._a.mtx", ""), ("./a.mtx", SMALL), ("old/a_b.mtx", ""), ("./a_b.mtx", SMALL_RHS)]),
        ("deep.tar", &[(&long[0], SMALL), (&long[1], SMALL_RHS)]),
    ] {
        let record = solve(&create_archive_workspace(name, members), name);
        assert_eq!([&record["fingerprint"], &record["rhs"]], [&plain["fingerprint"], &plain["rhs"]], "{name}");
    }
}

#[test]
fn accepts_and_preserves_archive_in_every_command() {
    let workspace = create_archive_workspace("a.tar.gz", &[("a/a.mtx", SMALL), ("a/a_b.mtx", SMALL_RHS)]);
    assert_eq!(workspace.run_command("inspect a.tar.gz --json", 0).parse_json()["matrix"], "a");
    workspace.run_command("solve a.tar.gz --device cpu -o a.tar.gz", 2).assert_one_error_line(&["another name"]);
    workspace.run_command("bench . --devices cpu --precond kk --out out", 0);
    assert!(workspace.read_file("out/results.csv").contains("a_b.mtx"));
}

#[test]
fn rejects_archive_without_exactly_one_valid_system() {
    let bad = SMALL.replace("2 2 4", "2 2 four");
    for (members, expected) in [
        (&[("a/a.rb", "")][..], "holds no plain .mtx"),
        (&[("a.mtx", SMALL), ("a_b.mtx", SMALL)], "holds 2 matrices"),
        (&[("n_matrix_istl_0.mm", SMALL), ("n_matrix_istl_0.idx", "")], "Flow run"),
        (&[("a/a.mtx", &bad)], "a.tar.gz/a/a.mtx, line 6"),
        (&[("a/a.mtx", SMALL), ("a/a_b.mtx", "1\n2\n")], "a.tar.gz/a/a_b.mtx: right-hand side has 2 rows"),
    ] {
        create_archive_workspace("a.tar.gz", members)
            .run_command("solve a.tar.gz --device cpu", 2)
            .assert_one_error_line(&[expected]);
    }
}

#[test]
fn detects_corruption_anywhere_in_archive() {
    let workspace = create_archive_workspace("a.tar.gz", &[("a/a.mtx", SMALL)]);
    let original = fs::read(workspace.get_path("a.tar.gz")).unwrap();
    let mut changed = original.clone();
    changed[memchr::memmem::find(&original, b"3 3 4").unwrap() + 4] = b'5';
    for bytes in [&changed, &original[..700], &original[..original.len() - 2], SMALL.repeat(9).as_bytes()] {
        fs::write(workspace.get_path("a.tar.gz"), bytes).unwrap();
        workspace.run_command("inspect a.tar.gz", 2).assert_one_error_line(&["damaged"]);
    }
}
