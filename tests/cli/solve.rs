//! `solve`

use std::fs;

use crate::workspace::{CommandOutput, SMALL, SMALL_RHS, Workspace, ZERO_PIVOT};
use crate::{common, oracle};

/// The default tolerance, plus a margin for another summation order.
const MAX_RESIDUAL: f64 = 1.001e-6;

fn create_small_workspace() -> Workspace {
    Workspace::with_files(&[("a.mtx", SMALL), ("a_b.mtx", SMALL_RHS)])
}

#[test]
fn writes_verified_solution_on_every_device() {
    let workspace = Workspace::with_files(&[]);
    let matrix_file = workspace.run_command("generate quick:3k --out .", 0).stdout.trim().to_owned();
    let matrix = oracle::read_matrix(&workspace.get_path(&matrix_file));
    let rhs = oracle::read_vector(&workspace.get_path(&matrix_file.replace(".mtx", "_b.mtx")));
    for device in common::list_devices() {
        let device_id = &device.info().id;
        workspace.run_command(&format!("solve {matrix_file} --device {device_id} -o x.mtx.zst"), 0);
        let residual = oracle::compute_residual(&matrix, &rhs, &oracle::read_vector(&workspace.get_path("x.mtx.zst")));
        assert!(residual <= MAX_RESIDUAL, "{device_id}: {residual:e}");
    }
}

#[test]
fn prints_every_documented_record_field() {
    let record = create_small_workspace()
        .run_command("solve a.mtx --device cpu --threads 1 --precond kk --json", 0)
        .parse_json();
    let fields = "workload matrix unknowns entries block_size rhs fingerprint tol device threads precond parts overlap \
                  overlap_threshold precision status iterations residual read_ms analyse_ms compile_ms upload_ms \
                  factor_ms solve_ms download_ms iteration_ms device_bytes";
    for field in fields.split_whitespace() {
        assert!(!record[field].is_null(), "{field}");
    }
    let expected = serde_json::json!({
        "workload": "bicgstab", "matrix": "a", "unknowns": 3, "rhs": "a_b.mtx", "tol": 1e-6, "max_iter": 1000,
        "device": "cpu", "threads": 1, "precond": "kk", "overlap": 1, "precision": "mixed", "status": "converged",
    });
    for (field, value) in expected.as_object().unwrap() {
        assert_eq!(&record[field], value, "{field}");
    }
}

#[test]
fn reports_what_auto_chose() {
    let workspace = Workspace::with_files(&[]);
    let record = workspace.run_command("solve quick:3k --device cpu --json", 0).parse_json();
    let precond = record["precond"].as_str().unwrap();
    assert!(["kk", "cpr"].contains(&precond) && record["precond_auto"] == true && record["chosen"] == "", "{record}");
    let summary = workspace.run_command("solve quick:3k --device cpu", 0).stdout;
    assert!(summary.contains(&format!("{precond} (chosen by auto)")), "{summary}");
}

#[test]
fn takes_krylov_method_and_weights_from_settings_file_or_flags() {
    let workspace =
        Workspace::with_files(&[("s.toml", "precond = 'cpr'\nkrylov = 'fgmres'\nweights = 'quasi-impes'\n")]);
    for (flags, krylov) in [("", "fgmres"), ("--krylov bicgstab", "bicgstab")] {
        let line = format!("solve quick:3k --device cpu --settings s.toml --json {flags}");
        let record = workspace.run_command(&line, 0).parse_json();
        assert_eq!([&record["krylov"], &record["weights"]], [krylov, "quasi-impes"]);
        assert_eq!(record["chosen"], format!("krylov={krylov} weights=quasi-impes"));
        assert_eq!(record["precond_auto"], false);
    }
}

#[test]
fn prefers_rhs_flag_then_sibling_file_then_seed() {
    let workspace = create_small_workspace();
    fs::write(workspace.get_path("other.mtx"), SMALL_RHS).unwrap();
    let get_rhs_origin = |flags: &str| {
        workspace.run_command(&format!("solve a.mtx --device cpu --json {flags}"), 0).parse_json()["rhs"].take()
    };
    assert_eq!(get_rhs_origin("--rhs other.mtx"), "other.mtx");
    assert_eq!(get_rhs_origin(""), "a_b.mtx");
    fs::remove_file(workspace.get_path("a_b.mtx")).unwrap();
    assert_eq!(get_rhs_origin(""), "seeded:1");
    assert_eq!(get_rhs_origin("--seed 9"), "seeded:9");
}

#[test]
fn writes_exact_solution() {
    let workspace = create_small_workspace();
    let run = workspace.run_command("solve a.mtx --device cpu --tol 1e-12 -o x.mtx", 0);
    assert!(run.stdout.contains("converged") && run.stderr.is_empty());
    let x = oracle::read_vector(&workspace.get_path("x.mtx"));
    assert!(x.len() == 3 && x.iter().zip([1.0, 2.0, 3.0]).all(|(x, exact)| (x - exact).abs() < 1e-10), "{x:?}");
}

#[test]
fn rejects_invalid_files_with_exit_code_2() {
    let wide = "%%MatrixMarket matrix coordinate real general\n2 3 2\n1 1 1\n2 2 1\n";
    let workspace = Workspace::with_files(&[("short.mtx", SMALL.strip_suffix("3 3 4\n").unwrap()), ("wide.mtx", wide)]);
    for (file, cause) in [("missing.mtx", "cannot read"), ("short.mtx", "truncated"), ("wide.mtx", "square")] {
        for command in ["solve --device cpu --json", "inspect"] {
            let run = workspace.run_command(&format!("{command} {file}"), 2);
            run.assert_one_error_line(&[file, cause]);
            assert_eq!(run.stdout, "");
        }
    }
}

#[test]
fn rejects_invalid_arguments_with_exit_code_2() {
    let workspace = create_small_workspace();
    for (line, expected) in [
        ("solve a.mtx --parts 0", "--parts"),
        ("solve a.mtx --tol nan", "--tol"),
        ("solve a.mtx --precond ilu9", "block-jacobi"),
        ("solve a.mtx --block-size 9", "1 to 8"),
        ("solve a.mtx --prats 2", "--parts"),
        ("solve a.mtx -o nowhere/x.mtx", "nowhere"),
        ("solve a.mtx -o .", "directory"),
        ("solve a.mtx -o - --json", "standard output"),
        ("solve a.mtx --write-rhs -", "only -o"),
        ("solve", "<MATRIX>"),
        ("solve quick", "one member"),
        ("solve quick:nothing", "no such member"),
        ("solve quick:3k --block-size 3", "block size 2"),
    ] {
        workspace.run_command(line, 2).assert_one_error_line(&[expected]);
    }
}

#[test]
fn reports_cell_of_singular_pivot() {
    let workspace = Workspace::with_files(&[("a.mtx", ZERO_PIVOT)]);
    for device in common::list_devices() {
        let line = format!("solve a.mtx --device {} --block-size 1 --precond ilu0 --json", device.info().id);
        let run = workspace.run_command(&line, 1);
        run.assert_one_error_line(&["singular", "cell 2"]);
        assert_eq!(run.parse_json()["status"], "singular-pivot");
    }
}

#[test]
fn writes_no_solution_without_convergence() {
    let workspace = Workspace::with_files(&[]);
    let run = workspace.run_command("solve quick:3k --device cpu --precond none --max-iter 3 -o x.mtx --json", 1);
    run.assert_one_error_line(&["max-iterations"]);
    assert_eq!((&run.parse_json()["iterations"], &run.parse_json()["synthetic"]), (&3.into(), &true.into()));
    assert!(!workspace.get_path("x.mtx").exists());
}

#[test]
fn advises_higher_iteration_limit_only_after_progress() {
    // The first iteration on this rotation increases the residual.
    let rotation =
        "%%MatrixMarket matrix coordinate real general\n3 3 6\n1 1 0.05\n1 2 1\n2 2 0.05\n2 3 1\n3 1 1\n3 3 0.05\n";
    let workspace = Workspace::with_files(&[("a.mtx", rotation), ("a_b.mtx", "1\n0\n0\n")]);
    let flags = "--device cpu --precond block-jacobi --json";
    for (input, has_progressed) in
        [("quick:3k --max-iter 20", true), ("a.mtx --block-size 1 --parts 3 --max-iter 1", false)]
    {
        let run = workspace.run_command(&format!("solve {input} {flags}"), 1);
        assert_eq!(run.stderr.contains("higher --max-iter"), has_progressed, "{}{}", run.stdout, run.stderr);
    }
}

#[test]
fn rejects_outputs_that_alias_inputs_or_each_other() {
    let workspace = create_small_workspace();
    fs::create_dir(workspace.get_path("sub")).unwrap();
    std::os::unix::fs::symlink("../a.mtx", workspace.get_path("sub/link.mtx")).unwrap();
    for flags in
        ["-o a.mtx", "-o sub/link.mtx", "-o sub/../a_b.mtx", "--write-rhs ./a.mtx", "-o x.mtx --write-rhs sub/../x.mtx"]
    {
        workspace.run_command(&format!("solve a.mtx --device cpu {flags}"), 2).assert_one_error_line(&["another name"]);
    }
    workspace.run_command("solve sub/link.mtx --device cpu -o a.mtx", 2).assert_one_error_line(&["another name"]);
    assert_eq!([workspace.read_file("a.mtx"), workspace.read_file("a_b.mtx")], [SMALL, SMALL_RHS]);
}

#[test]
fn accepts_directory_with_one_system() {
    let workspace = create_small_workspace();
    assert_eq!(workspace.run_command("solve . --device cpu --json", 0).parse_json()["rhs"], "a_b.mtx");
    fs::write(workspace.get_path("other.mtx"), SMALL).unwrap();
    workspace.run_command("solve . --device cpu", 2).assert_one_error_line(&["holds 2 systems", "a.mtx"]);
}

#[test]
fn writes_solution_despite_closed_pipe() {
    let workspace = create_small_workspace();
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let run =
        CommandOutput::from_command(workspace.build_command("solve a.mtx --device cpu -o x.mtx").stdout(writer), 0);
    assert_eq!(run.stderr, "");
    assert_eq!(oracle::read_vector(&workspace.get_path("x.mtx")).len(), 3);
}

#[test]
fn solves_all_rows_of_seeded_system_with_identity_boundary_rows() {
    // A 2D Laplacian of magnitude 1e-7, whose first and last grid lines are identity rows.
    let (width, row_count) = (20, 400);
    let mut entries = Vec::new();
    for row in 0..row_count {
        if row < width || row >= row_count - width {
            entries.push(format!("{0} {0} 1", row + 1));
            continue;
        }
        entries.push(format!("{0} {0} 4e-7", row + 1));
        entries.extend(
            [row - width, row - 1, row + 1, row + width].map(|column| format!("{} {} -1e-7", row + 1, column + 1)),
        );
    }
    let header = format!("%%MatrixMarket matrix coordinate real general\n{row_count} {row_count} {}", entries.len());
    let workspace = Workspace::with_files(&[("a.mtx", &format!("{header}\n{}\n", entries.join("\n")))]);
    workspace.run_command("solve a.mtx --device cpu -o x.mtx --write-rhs used.mtx", 0);

    let [rhs, x] = ["used.mtx", "x.mtx"].map(|name| oracle::read_vector(&workspace.get_path(name)));
    for (row, expected) in oracle::read_matrix(&workspace.get_path("a.mtx")).outer_iterator().zip(rhs) {
        let product: f64 = row.iter().map(|(column, value)| value * x[column]).sum();
        assert!((product - expected).abs() < 1e-11, "{product:e} differs from {expected:e}");
    }
}

#[cfg(unix)]
#[test]
fn preserves_permissions_and_writes_to_streams() {
    use std::os::unix::fs::PermissionsExt;
    let workspace =
        Workspace::with_files(&[("a.mtx", SMALL), ("a_b.mtx", SMALL_RHS), ("x.mtx", ""), ("log", "earlier\n")]);
    std::fs::set_permissions(workspace.get_path("x.mtx"), std::fs::Permissions::from_mode(0o600)).unwrap();
    workspace.run_command("solve a.mtx --device cpu -o x.mtx", 0);
    assert_eq!(std::fs::metadata(workspace.get_path("x.mtx")).unwrap().permissions().mode() & 0o777, 0o600);

    let printed = workspace.run_command("solve a.mtx --device cpu -o -", 0);
    assert_eq!(printed.stdout, workspace.read_file("x.mtx"));
    assert!(printed.stderr.contains("converged") && !workspace.get_path("-").exists());

    let to_stdout = "solve a.mtx --device cpu -o /dev/stdout";
    assert!(workspace.run_command(to_stdout, 0).stdout.starts_with("%%MatrixMarket"));
    let log = std::fs::File::options().append(true).open(workspace.get_path("log")).unwrap();
    assert!(workspace.build_command(to_stdout).stdout(log).status().unwrap().success());
    assert!(workspace.read_file("log").starts_with("earlier\n%%MatrixMarket"));
}
