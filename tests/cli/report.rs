//! `report` and `inspect --plot`

use std::fs;

use crate::workspace::{SMALL, Workspace};

const PEER_CSV: &str = "solver,matrix,device,precond,status,iterations,residual,analyse_ms,factor_ms,solve_ms,iteration_ms\n\
                    lib-block,a,card,ilu0,converged,1,1e-9,1,2,3,3\n";

/// Two studies, a peer's rows and an unrelated CSV file under `runs`.
fn create_studies() -> Workspace {
    let workspace =
        Workspace::with_files(&[("a.mtx", SMALL), ("runs/peer.csv", PEER_CSV), ("runs/other.csv", "x,y\n1,2\n")]);
    workspace.run_command("bench a.mtx --devices cpu --precond kk --out runs/1", 0);
    workspace.run_command("bench --grid 4x4x2 --devices cpu --precond none --out runs/deep/2", 0);
    workspace
}

#[test]
fn merges_shards_and_peers_without_duplicates() {
    let workspace = create_studies();
    workspace.run_command("bench a.mtx --devices cpu --precond ras --out runs/1/earlier/1", 0);
    fs::copy(workspace.get_path("runs/1/results.json"), workspace.get_path("runs/deep/results.json")).unwrap();
    let run = workspace.run_command("report runs runs/1 --baseline lib --out runs", 0);
    assert!(run.stdout.contains("as fast as lib on card (matched by name)"), "{}", run.stdout);

    let read_rows = |directory: &str| {
        workspace.read_file(&format!("{directory}/results.csv")).lines().map(String::from).collect::<Vec<_>>()
    };
    assert_eq!(read_rows("runs"), [&read_rows("runs/1")[..], &read_rows("runs/deep/2")[1..]].concat());
    assert!(workspace.read_file("runs/report.md").contains("(speedup-by-size.svg)"));
    assert!(workspace.get_path("runs/speedup-none.png").exists());

    workspace.run_command("report runs/1 --out runs", 0);
    assert!(!workspace.get_path("runs/speedup-none.png").exists(), "expected the stale chart to be deleted");
    assert_eq!(workspace.read_file("runs/peer.csv"), PEER_CSV);
}

#[test]
fn refuses_to_overwrite_results() {
    let workspace = create_studies();
    let study = workspace.read_file("runs/1/results.csv");
    workspace.run_command("report runs --out runs/1", 2).assert_one_error_line(&["results.json", "--out"]);
    assert_eq!(workspace.read_file("runs/1/results.csv"), study);

    fs::write(workspace.get_path("runs/results.csv"), PEER_CSV).unwrap();
    workspace.run_command("report runs --out runs", 2).assert_one_error_line(&["results.csv", "--out"]);
    assert_eq!(workspace.read_file("runs/results.csv"), PEER_CSV);
}

#[test]
fn rejects_invalid_input_without_writing() {
    let workspace = create_studies();
    fs::create_dir(workspace.get_path("empty")).unwrap();
    workspace.run_command("report missing --out new", 2).assert_one_error_line(&["missing"]);
    workspace.run_command("report runs empty --out new", 2).assert_one_error_line(&["empty", "results.json"]);
    workspace
        .run_command("report runs --baseline tpu --out new", 2)
        .assert_one_error_line(&["'tpu'", "'cpu'", "'lib'"]);
    fs::write(workspace.get_path("runs/peer.csv"), PEER_CSV.replace(",2,", ",two,")).unwrap();
    workspace.run_command("report runs --out new", 2).assert_one_error_line(&["peer.csv", "line: 2"]);
    fs::write(workspace.get_path("runs/1/results.json"), "{").unwrap();
    workspace.run_command("report runs/1 --out new", 2).assert_one_error_line(&["results.json"]);
    assert!(!workspace.get_path("new").exists());
}

#[test]
fn selects_plot_format_by_extension() {
    let workspace = Workspace::with_files(&[("a.mtx", SMALL)]);
    workspace.run_command("inspect quick:3k --plot p.svg --parts 4 --overlap 0", 0);
    assert!(workspace.read_file("p.svg").contains("in 4 subdomains, ordered by subdomain; overlap adds 0.0%"));
    workspace.run_command("inspect a.mtx --plot p.png", 0);
    assert!(fs::read(workspace.get_path("p.png")).unwrap().starts_with(b"\x89PNG"));
    workspace.run_command("inspect a.mtx --plot a.mtx", 2).assert_one_error_line(&[".svg or .png"]);
    workspace.run_command("inspect a.mtx --plot p.svg --parts 9", 2).assert_one_error_line(&["got 9"]);
}

#[test]
fn detects_missing_and_mismatched_shards() {
    let workspace = Workspace::with_files(&[("in/a.mtx", SMALL), ("in/b.mtx", SMALL)]);
    let report_after_shard = |shard: usize| {
        workspace.run_command(
            &format!("bench in --devices cpu --precond kk --runs 1 --shard {shard}/2 --out runs/{shard}"),
            0,
        );
        workspace.run_command("report runs --out merged", 0).stdout
    };
    assert!(report_after_shard(1).contains("shard 2 of 2 is missing"));
    fs::write(workspace.get_path("in/c.mtx"), SMALL).unwrap();
    assert!(report_after_shard(2).contains("cut from different inputs"));
    assert!(!report_after_shard(1).contains("shard"));
}

#[test]
fn reads_peer_csv_by_column_name() {
    let workspace = create_studies();
    fs::remove_file(workspace.get_path("runs/peer.csv")).unwrap();
    let exported = "\u{feff}\"Matrix\", solver,tol,device,precond,status,iterations,residual,analyse_ms,factor_ms,solve_ms,\
                    iteration_ms,comment\r\n\"a\",lib-block,1e-06,\"card, 2\",ilu0,converged,1,1e-9,1,2,3,3,\r\n";
    let utf16 = exported.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for contents in [exported.into(), exported.repeat(2).into_bytes(), utf16] {
        fs::write(workspace.get_path("runs/PEER_CSV.CSV"), contents).unwrap();
        let run = workspace.run_command("report runs --baseline lib --out merged", 0);
        assert!(run.stdout.contains("as fast as lib on card, 2"), "{}", run.stdout);
    }
}

#[test]
fn lists_unrecognised_csv_with_cause() {
    let workspace = create_studies();
    fs::create_dir(workspace.get_path("runs/peers")).unwrap();
    fs::write(workspace.get_path("runs/peers/short.csv"), PEER_CSV.replace("residual", "error")).unwrap();
    let expected = "short.csv: its comma-separated header lacks the peer columns residual";
    let run = workspace.run_command("report runs --out merged", 0);
    assert!(run.stderr.contains(expected) && !run.stderr.contains("skipped runs/1"), "{}", run.stderr);
    assert!(workspace.read_file("merged/report.html").contains(expected));
    workspace.run_command("report runs/1 runs/peers --out merged", 2).assert_one_error_line(&[expected]);
}
