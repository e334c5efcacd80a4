//! Finding matrices in directories, and the right-hand side of each.

use std::fs;
use std::io::Write;
use std::os::unix::fs::symlink;

use darcybench::generate::Field;
use darcybench::matrix::market::write_matrix;

use crate::oracle;
use crate::workspace::{CommandOutput, SMALL, SMALL_RHS, Workspace};

const FLOW_MATRIX: &str = "prob_1_time_000002678400_nit_0_flow__matrix_istl.mm";
const WELLS_FLAG: &str = "--matrix-add-well-contributions=true";

/// Solves with `-o`, checks the solution of `SMALL` and `SMALL_RHS`, and returns the record's `rhs`.
#[track_caller]
fn solve_small_system(workspace: &Workspace, arguments: &str) -> String {
    let record =
        workspace.run_command(&format!("solve {arguments} --device cpu --tol 1e-12 -o x.out --json"), 0).parse_json();
    let x = oracle::read_vector(&workspace.get_path("x.out"));
    assert!(x.len() == 3 && x.iter().zip([1.0, 2.0, 3.0]).all(|(x, exact)| (x - exact).abs() < 1e-10), "{x:?}");
    record["rhs"].as_str().unwrap().into()
}

/// The matrix and the right-hand side of each record.
fn list_bench_systems(workspace: &Workspace, input: &str) -> Vec<String> {
    let records =
        workspace.run_command(&format!("bench {input} --devices cpu --precond kk --runs 1 --json"), 0).parse_json();
    let describe = |record: &serde_json::Value| format!("{} {}", record["matrix"], record["rhs"]).replace('"', "");
    records.as_array().unwrap().iter().map(describe).collect()
}

#[test]
fn finds_rhs_under_each_naming_convention() {
    for (matrix, rhs) in [
        (FLOW_MATRIX, "prob_1_time_000002678400_nit_0_flow__vector_istl.mm"),
        ("nit_0_flow__matrix_istl_0.mm", "nit_0_flow__vector_istl_0.mm"),
        ("nit_0_matrix_istl_0.mm", "nit_0_rhs_istl_0.mm"),
        ("matrix_istl.txt", "rhs_istl.txt"),
        ("flow_mat_000001_00.mtx", "flow_rhs_000001_00.mtx"),
        ("A.mtx", "b.mtx"),
        ("A_7.mtx", "b_7.dat"),
        ("A.MTX", "A_B.MTX"),
        ("c.mtx", "c_b.txt"),
        ("jacobian.mtx", "RHS.mtx"),
    ] {
        let workspace = Workspace::with_files(&[(matrix, SMALL), (rhs, SMALL_RHS)]);
        assert_eq!([matrix, "."].map(|input| solve_small_system(&workspace, input)), [rhs; 2]);
    }
}

#[test]
fn merges_ranks_under_current_flow_names() {
    let header = "%%MatrixMarket matrix coordinate real general\n";
    let workspace = Workspace::with_files(&[
        ("dump/s_flow__matrix_istl_0.mm", &format!("{header}2 2 3\n1 1 4\n1 2 -1\n2 2 9\n")),
        ("dump/s_flow__matrix_istl_1.mm", &format!("{header}3 3 6\n1 1 9\n2 1 -2\n2 2 4\n2 3 -1\n3 2 -2\n3 3 4\n")),
        ("dump/s_flow__vector_istl_0.mm", "2\n0\n"),
        ("dump/s_flow__vector_istl_1.mm", "0\n3\n8\n"),
    ]);
    for tag in ["matrix", "vector"] {
        for (rank, index) in ["0 0 1 1\n1 1 3 1\n", "0 0 3 1\n1 1 1 1\n2 2 1 0\n"].iter().enumerate() {
            fs::write(workspace.get_path(&format!("dump/s_flow__{tag}_istl_{rank}.idx")), index).unwrap();
        }
    }
    symlink("dump/s_flow__matrix_istl_0.mm", workspace.get_path("link.mtx")).unwrap();
    for input in ["dump", "dump/s_flow__matrix_istl_1.mm", "link.mtx", "dump --rhs dump/s_flow__vector_istl_0.mm"] {
        assert_eq!(solve_small_system(&workspace, input), "s_flow__vector_istl_0.mm", "{input}");
    }
    fs::remove_file(workspace.get_path("dump/s_flow__vector_istl_0.mm")).unwrap();
    workspace.run_command("solve dump --device cpu", 2).assert_one_error_line(&["s_flow__vector_istl_0.mm"]);
}

#[test]
fn finds_rhs_beside_link_target() {
    let workspace = Workspace::with_files(&[("data/case.mtx", SMALL), ("data/case_b.mtx", SMALL_RHS)]);
    symlink("data/case.mtx", workspace.get_path("latest.mtx")).unwrap();
    assert_eq!(solve_small_system(&workspace, "latest.mtx"), "case_b.mtx");
}

#[test]
fn reports_unreadable_or_ambiguous_rhs() {
    let workspace = Workspace::with_files(&[
        ("p.mtx", SMALL),
        ("q.mtx", SMALL),
        ("q_b.mtx.bz2", "BZh9"),
        ("r.mtx", SMALL),
        ("b.mtx", SMALL_RHS),
    ]);
    symlink("missing.mtx", workspace.get_path("p_b.mtx")).unwrap();
    workspace.run_command("solve p.mtx --device cpu", 2).assert_one_error_line(&["p_b.mtx", "cannot read"]);
    workspace.run_command("solve q.mtx --device cpu", 2).assert_one_error_line(&["q_b.mtx.bz2", "bzip2"]);
    workspace.run_command("solve r.mtx --device cpu", 2).assert_one_error_line(&["b.mtx", "--rhs"]);
    assert_eq!(solve_small_system(&workspace, "r.mtx --rhs b.mtx"), "b.mtx");
}

#[test]
fn writes_solution_of_seeded_rhs_only_on_request() {
    let workspace = Workspace::with_files(&[("A.mtx", SMALL)]);
    workspace.run_command("solve A.mtx --device cpu -o x.mtx", 2).assert_one_error_line(&["--rhs", "--seed"]);
    assert!(!workspace.get_path("x.mtx").exists());
    for (flags, rhs) in
        [("--seed 1", "seeded:1"), ("--write-rhs b.mtx", "seeded:1"), ("--write-rhs b.mtx --seed 2", "seeded:2")]
    {
        assert_eq!(
            workspace.run_command(&format!("solve A.mtx --device cpu -o x.mtx --json {flags}"), 0).parse_json()["rhs"],
            rhs
        );
    }
}

#[test]
fn applies_matrix_index_base_to_sparse_rhs() {
    let workspace = Workspace::with_files(&[
        ("identity.mtx", "%%MatrixMarket matrix coordinate real general\n3 3 3\n0 0 1\n1 1 1\n2 2 1\n"),
        ("vector.mtx", "%%MatrixMarket vector coordinate real general\n3 1\n1 5\n"),
        ("column_0.mtx", "%%MatrixMarket matrix coordinate real general\n3 1 1\n1 0 5\n"),
        ("column_1.mtx", "%%MatrixMarket matrix coordinate real general\n3 1 1\n1 1 5\n"),
        ("last_row.mtx", "%%MatrixMarket matrix coordinate real general\n3 1 2\n2 1 5\n3 1 0\n"),
    ]);
    for rhs in ["vector", "column_0", "last_row"] {
        workspace.run_command(&format!("solve identity.mtx --rhs {rhs}.mtx --device cpu --write-rhs used.mtx"), 0);
        assert_eq!(oracle::read_vector(&workspace.get_path("used.mtx")), [0.0, 5.0, 0.0], "{rhs}");
    }
    assert!(
        workspace
            .run_command("solve identity.mtx --rhs column_1.mtx --device cpu", 2)
            .stderr
            .contains("either index base")
    );
}

#[test]
fn classifies_files_by_header() {
    let workspace = Workspace::with_files(&[
        ("in/case.mtx", SMALL),
        ("in/case_a.mtx", SMALL),
        ("in/case_b.mtx", SMALL),
        ("in/perm_x.mtx", SMALL),
        ("in/perm_x_b.mtx", SMALL_RHS),
        ("in/pressure.mtx", SMALL_RHS),
        ("in/notes.txt", "three matrices"),
    ]);
    let expected = ["case seeded:1", "case_a seeded:1", "case_b seeded:1", "perm_x perm_x_b.mtx"];
    assert_eq!(list_bench_systems(&workspace, "in"), expected);
}

#[test]
fn runs_flow_dump_in_time_order() {
    let steps = [
        "prob_2_time_999999.62661659_nit_0",
        "prob_2_time_000001000000_nit_2",
        "prob_2_time_000001000000_nit_10",
        "prob_10_time_000002000000_nit_0",
    ];
    let workspace = Workspace::with_files(&[]);
    for step in steps {
        fs::write(workspace.get_path(&format!("{step}_flow__matrix_istl.mm")), SMALL).unwrap();
        fs::write(workspace.get_path(&format!("{step}_flow__vector_istl.mm")), SMALL_RHS).unwrap();
    }
    let expected = steps.map(|step| format!("{step}_flow__matrix_istl {step}_flow__vector_istl.mm"));
    assert_eq!(list_bench_systems(&workspace, "."), expected);
}

#[test]
fn detects_missing_wells_from_flow_log() {
    let matrix = format!("reports/{FLOW_MATRIX}");
    for (value, is_detected) in [(r#""0""#, true), (r#""true" # default: "0""#, false)] {
        let workspace =
            Workspace::with_files(&[(&matrix, SMALL), ("CASE.PRT", &format!("MatrixAddWellContributions={value}\n"))]);
        assert_eq!(workspace.run_command("inspect reports", 0).stderr.contains(WELLS_FLAG), is_detected);
    }
}

#[test]
fn detects_missing_wells_from_pattern() {
    let workspace = Workspace::with_files(&[]);
    for (rate_controlled, is_detected) in [(0.0, true), (1.0, false)] {
        let mut field = Field::new([16, 16, 6], 2, 1);
        (field.geology.faults, field.geology.inactive, field.wells.rate_controlled) = (0, 0.0, rate_controlled);
        write_matrix(&workspace.get_path(FLOW_MATRIX), &field.generate().unwrap().matrix, "").unwrap();
        assert_eq!(workspace.run_command("inspect .", 0).stderr.contains(WELLS_FLAG), is_detected);
    }
}

#[test]
fn reads_standard_input_and_long_zstd_windows() {
    let workspace = Workspace::with_files(&[("rhs_file.mtx", SMALL_RHS)]);
    let mut encoder = zstd::Encoder::new(fs::File::create(workspace.get_path("long.mtx.zst")).unwrap(), 1).unwrap();
    encoder.window_log(28).unwrap();
    encoder.write_all(SMALL.as_bytes()).unwrap();
    encoder.finish().unwrap();
    solve_small_system(&workspace, "long.mtx.zst --rhs rhs_file.mtx");

    let mut command = workspace.build_command("solve - --rhs rhs_file.mtx --device cpu --json");
    let record =
        CommandOutput::from_command(command.stdin(fs::File::open(workspace.get_path("long.mtx.zst")).unwrap()), 0)
            .parse_json();
    assert_eq!([&record["matrix"], &record["status"]], ["stdin", "converged"]);
    workspace.run_command("solve - --rhs - --device cpu", 2).assert_one_error_line(&["standard input"]);
}

#[test]
fn reads_set_file_with_upper_case_extension() {
    let workspace = Workspace::with_files(&[("set.TOML", "files = ['a.mtx']"), ("a.mtx", SMALL)]);
    assert_eq!(list_bench_systems(&workspace, "set.TOML"), ["a seeded:1"]);
}
