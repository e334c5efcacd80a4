//! `bench --workload`

use std::fs;

use serde_json::Value;

use crate::common;
use crate::workspace::Workspace;

const SINGLE_RUN_FLAGS: &str = "--runs 1 --json";

fn run_bench(workspace: &Workspace, line: &str) -> Vec<Value> {
    serde_json::from_value(workspace.run_command(&format!("bench {line} {SINGLE_RUN_FLAGS}"), 0).parse_json()).unwrap()
}

#[test]
fn records_ranks_and_resumes_relaxation() {
    let workspace = Workspace::with_files(&[]);
    let line = "--workload relaxation --grid 40x25x1 --tol 1e-8 --out poisson";
    let first = run_bench(&workspace, line);
    // Natural order runs only on the native back end.
    assert_eq!(first.len(), 1 + 3 * common::list_devices().len());
    for record in &first {
        assert_eq!(
            [&record["workload"], &record["status"], &record["precision"]],
            ["relaxation", "converged", "double"]
        );
        assert!(record["residual"].as_f64().unwrap() <= 1e-8 && record["synthetic"] == true, "{record}");
    }
    assert!(workspace.read_file("poisson/report.md").contains("as fast as serial SOR"));
    assert!(workspace.read_file("poisson/relaxation-bandwidth.svg").contains("line-sor"));
    assert_eq!(run_bench(&workspace, line), first);
    let other = workspace.run_command(&format!("bench {line} {SINGLE_RUN_FLAGS} --method xsor"), 2);
    other.assert_one_error_line(&["another study", "settings"]);
}

#[test]
fn matches_cpu_with_wide_work_groups_on_long_rows_and_lines() {
    let workspace = Workspace::with_files(&[]);
    for group in [13, 256] {
        let line = format!("--workload relaxation --grid 1025x6x1,19x300x1 --work-group {group} --out {group}");
        let all = run_bench(&workspace, &line);
        for record in &all {
            let is_same_case = |other: &&Value| ["matrix", "method"].iter().all(|field| other[field] == record[field]);
            let first = all.iter().find(is_same_case).unwrap();
            let [actual, expected] = [record, first].map(|record| record["result_norm"].as_f64().unwrap());
            assert!((actual / expected - 1.0).abs() < 1e-12 && record["iterations"] == first["iterations"], "{record}");
        }
    }
}

#[test]
fn verifies_and_reports_ocean_read_from_files() {
    let workspace = Workspace::with_files(&[]);
    workspace.run_command("generate --ocean 8x6x4 --out sea", 0);
    let line = "--workload transport sea --method n-dop --steps 7 --devices cpu --out runs/sea";
    let [read, generated] = &run_bench(&workspace, &format!("{line} --grid 8x6x4"))[..] else { panic!("two cases") };
    assert!(
        ["fingerprint", "result_norm"].iter().all(|field| read[field] == generated[field] && !read[field].is_null())
    );
    assert_eq!([&read["matrix"], &read["method"], &read["status"]], ["sea", "n-dop", "completed"]);
    assert!(read["residual"].is_null() && read["reference_error"].as_f64().unwrap() <= 1e-6, "{read}");
    let strict = run_bench(&workspace, "--workload transport sea --steps 1 --tol 1e-30 --devices cpu --out strict");
    assert_eq!(strict[0]["status"], "verification-failed");
    assert!(read["iterations"] == 7 && read["synthetic"] == true && generated["synthetic"] == true);

    run_bench(&workspace, "--grid 6x5x4 --precond kk --devices cpu --out runs/solves");
    assert!(workspace.run_command("report runs --out report", 0).stdout.contains("model years per hour"));
    assert!(workspace.read_file("report/transport-operations.svg").contains("implicit"));
    assert!(!workspace.read_file("report/phases.svg").contains("ocean"));
}

#[test]
fn rejects_invalid_requests_and_ocean_files() {
    let workspace = Workspace::with_files(&[]);
    let assert_rejected = |line: &str, words: &[&str]| {
        workspace.run_command(&format!("bench --devices cpu --fresh --workload {line}"), 2).assert_one_error_line(words)
    };
    assert_rejected("relaxation --grid 8x8x8", &["8x8x1"]);
    assert_rejected("relaxation --grid 99999x99999x1", &["2 billion"]);
    assert_rejected("relaxation a.mtx", &["reads no files"]);
    assert_rejected("relaxation --method n-dop", &["n-dop", "red-black"]);
    assert_rejected("transport --precond kk", &["--precond"]);
    assert_rejected("transport --grid 9999x9999x99", &["ocean's grid"]);
    assert_rejected("transport sea", &["no such directory"]);
    workspace.run_command("generate --ocean 1x1x30000000 --out sea", 3).assert_one_error_line(&["smaller grid"]);

    workspace.run_command("generate --ocean 4x4x3 --out sea", 0);
    for (columns, words) in [
        ("layers,latitude,area\n1,0,1\n", ["explicit-01.mtx", "1 cells"]),
        ("layers,latitude,area\n1,0,1\n4,0,1\n", ["row 2", "1 to 3 layers"]),
        ("layers,latitude\n1,0\n", ["columns.csv", "area"]),
    ] {
        fs::write(workspace.get_path("sea/columns.csv"), columns).unwrap();
        assert_rejected("transport sea", &words);
    }
    workspace.run_command("generate --ocean 4x4x3 --out sea", 0);
    fs::remove_file(workspace.get_path("sea/implicit-07.mtx")).unwrap();
    assert_rejected("transport sea", &["implicit-07.mtx", "found 0"]);
}

/// Plates with a gap of 6 voxels, whose permeability is `(6^3 / 12 + 6 / 24) / 8` by the midpoint rule.
fn create_plate_image([pore, solid]: [u8; 2]) -> Vec<u8> {
    (0..8 * 8 * 8).map(|index| if index / 64 < 6 { pore } else { solid }).collect()
}

#[test]
fn reports_permeability_and_flow_of_voxel_images() {
    let workspace = Workspace::with_files(&[]);
    fs::write(workspace.get_path("plates.raw"), create_plate_image([0, 255])).unwrap();
    fs::write(workspace.get_path("Labels_16X4X8_uint8.raw"), create_plate_image([1, 2])).unwrap();
    let line = "--workload lbm plates.raw Labels_16X4X8_uint8.raw --method trt-fp32 --devices cpu --out runs/rock";
    let records = run_bench(&workspace, line);
    assert_eq!(records.len(), 2);
    for record in &records {
        assert!((record["permeability"].as_f64().unwrap() / (18.25 / 8.0) - 1.0).abs() < 1e-3, "{record}");
        assert!(record["porosity"] == 0.75 && record["status"] == "converged" && record["synthetic"] == false);
        assert_eq!(record["warning"].is_string(), record["matrix"] == "plates.raw");
    }

    run_bench(&workspace, "--grid 6x5x4 --precond kk --devices cpu --out runs/solves");
    workspace.run_command("report runs --out report", 0);
    let summary = workspace.read_file("report/report.md");
    let (solver_part, workload_part) = summary.split_once("## Companion workloads").unwrap();
    assert!(!solver_part.contains("plates") && workload_part.contains("permeability 2.28"), "{summary}");
    assert!(workspace.read_file("report/lbm-flow.svg").contains("plates.raw"));
}

#[test]
fn charts_speedup_and_model_gain_of_radiation() {
    let workspace = Workspace::with_files(&[]);
    let records =
        run_bench(&workspace, "--workload radiation --grid 20x3x1,90x3x1 --share 0.5 --work-group 24 --out sky");
    for record in &records {
        let expected = 1e-3 * record["unknowns"].as_f64().unwrap() / record["iteration_ms"].as_f64().unwrap();
        assert!((record["throughput"].as_f64().unwrap() / expected - 1.0).abs() < 1e-9, "{record}");
        assert!(
            record["status"] == "completed"
                && record["model_share"] == 0.5
                && record["max_iter"] == record["iterations"]
        );
    }
    assert!(workspace.read_file("sky/report.md").contains("gain with copies"));
    if common::list_devices().len() > 1 {
        assert!(workspace.read_file("sky/radiation-speedup.svg").contains("with copies"));
    }
}

#[test]
fn rejects_invalid_simulation_sizes_and_images() {
    let workspace = Workspace::with_files(&[]);
    let assert_rejected = |line: &str, words: &[&str]| {
        workspace.run_command(&format!("bench --devices cpu --fresh --workload {line}"), 2).assert_one_error_line(words)
    };
    assert_rejected("lbm --grid 9999999x9999999x9999999", &["200,000,000 cells"]);
    assert_rejected("lbm --grid 9x9x9 --porosity 0.001", &["no pore path"]);
    assert_rejected("sph --porosity 0.5", &["--porosity", "lbm"]);
    assert_rejected("sph --grid 999x999x999", &["particles"]);
    assert_rejected("lattice-gas --grid 100x64x1", &["multiple of 32"]);
    assert_rejected("radiation --grid 99999999x26x19", &["800,000,000"]);
    assert_rejected("gemm --grid 99999x1x1", &["32768"]);
    assert_rejected("gemm a.mtx", &["reads no files"]);
    let wide_voxels = create_plate_image([0, 1]).into_iter().flat_map(|voxel| u64::from(voxel).to_le_bytes()).collect();
    for (name, contents, cause) in [
        ("empty.raw", vec![], "empty"),
        ("slab.raw", vec![0; 100], "not a cube"),
        ("short_9x9x9.raw", vec![0; 100], "need 729 bytes"),
        ("wide_5x5x2.raw", vec![0; 100], "2 bytes per voxel"),
        ("wide.raw", wide_voxels, "64-bit"),
        ("grey.raw", (0..125).collect(), "125 distinct values"),
        // Its two dead ends would meet across the sides.
        ("ends_4x4x1.raw", [[0, 0, 0, 1], [1; 4], [1; 4], [1, 0, 0, 0]].concat(), "no pore path"),
        ("open.raw", vec![0; 125], "no solid"),
        ("packed.raw.gz", b"\x1f\x8b\x08".to_vec(), "gzip"),
    ] {
        fs::write(workspace.get_path(name), contents).unwrap();
        let output = workspace.run_command(&format!("bench --devices cpu --fresh --workload lbm {name}"), 2);
        assert!(output.stderr.lines().any(|line| line.contains(name) && line.contains(cause)), "{}", output.stderr);
    }
}
