//! Reading the dump of a parallel Flow run.

use std::fs;

use crate::workspace::{SMALL, SMALL_RHS, Workspace};

const SOLVE: &str = "solve reports/n_matrix_istl_0.mm --device cpu --json";

/// [`SMALL`] with one cell per rank. Each rank numbers its owned cell first; its halo rows hold arbitrary values.
fn create_three_rank_dump() -> Workspace {
    let workspace = Workspace::with_files(&[("global.mtx", SMALL), ("global_b.mtx", SMALL_RHS)]);
    fs::create_dir(workspace.get_path("reports")).unwrap();
    let ranks = [
        ("0 0 1 1\n1 1 3 1\n", "2 2 3\n1 1 4\n1 2 -1\n2 2 9\n", "2 1\n2\n9\n"),
        ("0 2 3 1\n1 0 1 1\n2 1 3 1\n", "3 3 5\n1 1 4\n1 2 -1\n1 3 -2\n2 2 9\n3 1 9\n", "3 1\n3\n9\n9\n"),
        ("1 1 3 1\n2 0 1 1\n", "2 2 3\n1 1 4\n1 2 -2\n2 2 9\n", "2 1\n8\n9\n"),
    ];
    for (rank, (index, matrix, rhs)) in ranks.into_iter().enumerate() {
        for (kind, format, body) in [("matrix", "coordinate", matrix), ("rhs", "array", rhs)] {
            let path = workspace.get_path(&format!("reports/n_{kind}_istl_{rank}.mm"));
            fs::write(&path, format!("%%MatrixMarket matrix {format} real general\n{body}")).unwrap();
            fs::write(path.with_extension("idx"), format!("{index}neighbours: 1")).unwrap();
        }
    }
    workspace
}

#[test]
fn assembles_global_system_from_any_rank_file_or_directory() {
    let workspace = create_three_rank_dump();
    for name in ["reports/n_matrix_istl_1.mm", "reports/n_rhs_istl_2.idx"] {
        let compressed = zstd::bulk::compress(workspace.read_file(name).as_bytes(), 1).unwrap();
        fs::write(workspace.get_path(&format!("{name}.zst")), compressed).unwrap();
        fs::remove_file(workspace.get_path(name)).unwrap();
    }
    let fingerprint = |input| {
        workspace.run_command(&format!("solve {input} --device cpu --json"), 0).parse_json()["fingerprint"].take()
    };
    for input in ["reports/n_matrix_istl_0.mm", "reports/n_matrix_istl_2.mm", "reports"] {
        assert_eq!(fingerprint(input), fingerprint("global.mtx"), "{input}");
    }
    workspace.run_command("bench reports --devices cpu --precond kk --out out", 0);
    assert_eq!(workspace.read_file("out/results.csv").lines().count(), 2);
}

#[test]
fn names_missing_rank_file() {
    let list_rank_files = |rank| {
        ["matrix_istl_R.mm", "matrix_istl_R.idx", "rhs_istl_R.mm", "rhs_istl_R.idx"].map(|name| name.replace('R', rank))
    };
    let missing_files = ["0", "1", "2"].into_iter().flat_map(list_rank_files).map(|name| (vec![name.clone()], name));
    let missing_ranks =
        ["1", "2"].map(|rank| (list_rank_files(rank).to_vec(), format!("files of rank {rank} are missing")));
    for (removed_names, expected_message) in missing_files.chain(missing_ranks) {
        let workspace = create_three_rank_dump();
        removed_names
            .iter()
            .for_each(|name| fs::remove_file(workspace.get_path(&format!("reports/n_{name}"))).unwrap());
        let line = if removed_names[0] == "matrix_istl_0.mm" { SOLVE.replace("_0", "_1") } else { SOLVE.into() };
        workspace.run_command(&line, 2).assert_one_error_line(&["missing", &expected_message]);
    }
}

#[test]
fn rejects_inconsistent_rank_files() {
    let block_size_2 = "%%MatrixMarket matrix coordinate real general\n4 4 0\n";
    for (file, text, expected_message) in [
        ("matrix_istl_2.idx", "1 0 1 1\n2 1 1 1\n", "ranks 1 and 2 both own cell 1"),
        ("matrix_istl_2.idx", "0 2 3 1\n1 1 3 1\n2 0 1 1\n", "_2.mm: its 2 rows do not fit the 3 cells"),
        ("matrix_istl_2.idx", "1 0 3 1\n2 0 1 1\n", "local cell 0 is not listed exactly once"),
        ("matrix_istl_2.idx", "1 1 3 1\n2 0\n", "_2.idx, line 2"),
        ("matrix_istl_2.mm", block_size_2, "2 unknowns and rank 0's have 1"),
        ("rhs_istl_1.mm", "1\n2\n", "rhs_istl_1.mm: right-hand side has 2 rows"),
    ] {
        let workspace = create_three_rank_dump();
        fs::write(workspace.get_path(&format!("reports/n_{file}")), text).unwrap();
        workspace.run_command(SOLVE, 2).assert_one_error_line(&[expected_message]);
    }
}

#[test]
fn accepts_single_rank_only_without_halo_cells() {
    let (serial, with_halo) = ("0 0 1 1\n1 1 1 1\n2 2 1 1\nneighbours:", "0 0 1 1\n1 1 1 1\n7 2 3 1\nneighbours:");
    let inspect = |name: &str, index, code| {
        let workspace = Workspace::with_files(&[(&format!("{name}.mm"), SMALL), (&format!("{name}.idx"), index)]);
        workspace.run_command(&format!("inspect {name}.mm --json"), code)
    };
    assert_eq!(inspect("n_matrix_istl_0", serial, 0).parse_json()["unknowns"], 3);
    inspect("n_matrix_istl_0", with_halo, 2).assert_one_error_line(&["rank 1 are missing"]);
    inspect("renamed", with_halo, 2).assert_one_error_line(&["one rank's part"]);
}

#[test]
fn rejects_output_path_equal_to_rank_file() {
    let workspace = create_three_rank_dump();
    for file in ["matrix_istl_2.mm", "matrix_istl_0.idx", "rhs_istl_1.mm", "rhs_istl_2.idx"] {
        workspace.run_command(&format!("{SOLVE} -o reports/n_{file}"), 2).assert_one_error_line(&["another name"]);
    }
}

#[test]
fn assembles_block_system_from_two_ranks() {
    let workspace = Workspace::with_files(&[]);
    let matrix_path = workspace.run_command("generate --grid 4x3x2 --out serial", 0).stdout.trim().to_owned();
    let read_data_lines = |path: &str| -> Vec<String> {
        workspace.read_file(path).lines().filter(|line| !line.starts_with('%')).skip(1).map(String::from).collect()
    };
    let (entries, rhs) = (read_data_lines(&matrix_path), read_data_lines(&matrix_path.replace(".mtx", "_b.mtx")));
    let (row_count, cell_count) = (rhs.len(), rhs.len() / 3);

    fs::create_dir(workspace.get_path("reports")).unwrap();
    for rank in 0..2 {
        // Each rank owns every other cell. The rest is its halo, whose rows hold arbitrary values.
        let is_owned = |row: usize| row / 3 % 2 == rank;
        let mut index = String::new();
        for cell in 0..cell_count {
            index += &format!("{cell} {cell} {} 1\n", if is_owned(3 * cell) { 1 } else { 3 });
        }
        let mut matrix =
            format!("coordinate real general\n% ISTL_STRUCT blocked 3 3\n{row_count} {row_count} {}\n", entries.len());
        for entry in &entries {
            let [row, column, value] = entry.split(' ').collect::<Vec<_>>()[..] else { panic!("{entry}") };
            let value = if is_owned(row.parse::<usize>().unwrap() - 1) { value } else { "9" };
            matrix += &format!("{row} {column} {value}\n");
        }
        let mut vector = format!("array real general\n% ISTL_STRUCT blocked 3 1\n{row_count} 1\n");
        for (row, value) in rhs.iter().enumerate() {
            vector += &format!("{}\n", if is_owned(row) { value } else { "9" });
        }
        for (kind, text) in [("matrix", matrix), ("rhs", vector)] {
            let path = workspace.get_path(&format!("reports/n_{kind}_istl_{rank}.mm"));
            fs::write(&path, format!("%%MatrixMarket matrix {text}")).unwrap();
            fs::write(path.with_extension("idx"), format!("{index}neighbours:")).unwrap();
        }
    }
    let [parallel, serial] = ["reports", &matrix_path]
        .map(|input| workspace.run_command(&format!("solve {input} --device cpu --json"), 0).parse_json());
    for field in ["unknowns", "entries", "block_size", "fingerprint", "iterations"] {
        assert_eq!(parallel[field], serial[field], "{field}");
    }
}
