//! Comparisons with other libraries' rows.

use super::*;

#[test]
fn uses_fastest_converged_peer_variant_as_baseline() {
    let rows = format!(
        "lib-slow,a,gpu,ilu0,converged,9,1e-7,1,10,30,3\n{}\n\
         lib-fast,a,gpu,ilu0,converged,9,1e-7,1,2,10,1\n\
         lib-broken,a,gpu,ilu0,breakdown,0,-nan,1,1,1,inf\n\
         lib-loose,a,gpu,ilu0,converged,2,9e-3,1,1,1,1\n\
         lib-cpr,a,gpu,cpr,converged,2,1e-7,1,1,1,1\n\
         lib-other,a,gpu,amg,converged,2,1e-7,1,1,1,1\n\
         lib-fast,unknown,gpu,ilu0,converged,9,1e-7,1,1,1,1\n",
        PEER_HEADER
    );
    let study = create_results(
        [create_record("a", "gpu", 2.0), Record { precond: Precond::Cpr, ..create_record("a", "gpu", 0.2) }],
        &rows,
    );
    let expected = [
        "with cpr: gpu is 5.00× as fast as lib",
        "gpu is 3.00× as fast as lib on gpu (matched by name)",
        "lib-other on a: no darcybench case uses the same method as precond amg",
        "lib-fast on unknown: no system has this name",
        "failed: breakdown",
        "failed: residual 9.0e-3",
    ];
    assert_contains_all(&render_summary(&study, Some("lib")), &expected);
}

#[test]
fn compares_peer_rows_only_at_equal_tolerance() {
    let loose = Record { tol: 1e-2, ..create_record("a", "gpu", 1.0) };
    let row_without_tol = "lib-x,a,gpu,ilu0,converged,9,1e-7,1,6,6,1\n";
    let study = create_results([loose.clone()], row_without_tol);
    let text = render_summary(&study, None);
    assert_contains_all(&text, &["1 peer row could not be compared", "tol 1e-6 differs from darcybench's 1e-2"]);
    assert!(!text.contains("as fast as"), "{text}");
    let error = Report::from_loaded(&study, Some("lib")).err().unwrap();
    assert_contains_all(&error.to_string(), &["'lib'", "tol 1e-6 differs"]);

    let rows = format!("{row_without_tol}{PEER_HEADER},tol\nlib-x,a,gpu,ilu0,converged,3,9e-3,1,2,2,1,0.01\n");
    let study = create_results([loose, create_record("a", "gpu", 2.0)], &rows);
    let speedups = list_speedups(&study, Some("lib"));
    assert_eq!(speedups, ["2.00x", "3.00x", "1.00x", "1.00x"]);
}

#[test]
fn omits_speedup_between_different_methods() {
    let records =
        [Precond::Kk, Precond::Cpr, Precond::Ainv].map(|precond| Record { precond, ..create_record("a", "gpu", 1.0) });
    let list_peer_speedups = |rows| list_speedups(&create_results(records.clone(), rows), Some("lib"));
    let ilu_row = "lib-x,a,gpu,ilu0,converged,9,1e-7,1,4,4,1";
    assert_eq!(list_peer_speedups(ilu_row), ["4.00x", "-", "-", "1.00x"]);
    assert!(!render_summary(&create_results(records.clone(), ilu_row), Some("lib")).contains("with cpr: gpu"));
    assert_eq!(list_peer_speedups("lib-x,a,gpu,cpr,converged,9,1e-7,1,4,4,1"), ["-", "4.00x", "-", "1.00x"]);

    let records = [create_record("a", "gpu", 8.0), Record { precond: Precond::Cpr, ..create_record("a", "gpu", 1.0) }];
    let study = create_results(records, "lib-x,a,gpu,cpr,converged,9,1e-7,1,2,2,1");
    assert_eq!(list_speedups(&study, None)[2], "0.500x");
}
