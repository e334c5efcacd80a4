//! Reading and solving under a memory limit.

#![cfg(target_os = "linux")]

use std::fs;

use crate::workspace::{CommandOutput, SMALL, Workspace};

#[test]
fn exits_with_code_3_when_file_exceeds_memory_limit() {
    let workspace = Workspace::with_files(&[("small.mtx", SMALL)]);
    let compress = |text: &str| zstd::bulk::compress(text.as_bytes(), 1).unwrap();
    let header = compress("%%MatrixMarket matrix array real general\n60000 60000\n");
    fs::write(workspace.get_path("large.mtx"), [header, compress(&"1\n".repeat(1 << 20)).repeat(60)].concat()).unwrap();
    let inspect = |file, code| {
        CommandOutput::from_command(&mut workspace.build_limited_command("-v 400000", &format!("inspect {file}")), code)
    };
    inspect("large.mtx", 3).assert_one_error_line(&["large.mtx", "not enough memory"]);
    assert_eq!(inspect("small.mtx", 0).stderr, "");
}

/// The limits fall in different phases: generating, analysing and allocating.
#[test]
fn never_aborts_when_cpr_exceeds_memory_limit() {
    let workspace = Workspace::with_files(&[]);
    let run_with_limit = |megabytes: usize| {
        let arguments = "solve scaling:100k --device cpu --threads 1 --precond cpr --tol 0.5";
        let mut command = workspace.build_limited_command(&format!("-d {megabytes}000"), arguments);
        command.env("RAYON_NUM_THREADS", "1").output().unwrap().status.code()
    };
    let codes = [30, 45, 60, 75, 2000].map(run_with_limit);
    assert!(
        matches!(codes, [Some(3), .., Some(0)]) && codes.iter().all(|code| matches!(code, Some(0 | 3))),
        "{codes:?}"
    );
}
