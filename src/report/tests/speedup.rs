//! Mean speedups, crossovers and overheads.

use super::*;

#[test]
fn compares_unpreconditioned_cases_per_iteration() {
    let create_unpreconditioned = |device, status, iterations| Record {
        precond: Precond::None,
        status,
        iterations,
        ..create_record("a", device, 6.0)
    };
    let study = create_results(
        [
            create_unpreconditioned("cpu", Status::Diverged, 10),
            create_unpreconditioned("gpu", Status::MaxIterations, 30),
        ],
        "",
    );
    assert_contains_all(&render_summary(&study, None), &["gpu is 3.00× as fast as cpu in time per iteration"]);
    assert!(!render_summary(&study, None).contains("excluded as failed"));
}

#[test]
fn excludes_failures_from_mean_and_states_coverage() {
    let mark_failed = |record| Record { status: Status::MaxIterations, ..record };
    let ([cpu_c, gpu_c], [cpu_d, gpu_d]) = (create_record_pair("c", 200, 1.0), create_record_pair("d", 400, 1.0));
    let records = [
        create_record_pair("a", 100, 4.0),
        create_record_pair("b", 300, 1.0),
        [cpu_c, mark_failed(gpu_c)],
        [mark_failed(cpu_d), gpu_d],
    ];
    let study = create_results(records.into_iter().flatten(), "");
    let expected = [
        "gpu failed on 1 system that another device solved. Elsewhere it is the fastest",
        "both solved: 2 systems with cpu",
        "is 4.00× as fast",
        "2 systems with 100 to 300 unknowns, 2 synthetic; 2 excluded as failed",
        "last loss or tie is at 200 unknowns (failed: max-iterations), and the first clear win after it at 300 (8.00×)",
    ];
    assert_contains_all(&render_summary(&study, None), &expected);
    assert_contains_all(
        &render_file(&study, "speedup-kk.svg"),
        &["8.00×", "failed: max-iterations", "no baseline", "synthetic"],
    );
}

#[test]
fn compares_cpr_with_kk_on_same_device() {
    let records = [
        create_record("a", "cpu", 8.0),
        create_record("a", "gpu", 3.0),
        Record { precond: Precond::Cpr, ..create_record("a", "gpu", 1.0) },
    ];
    assert_contains_all(&render_summary(&create_results(records, ""), None), &["On gpu, cpr is 3.00× as fast as kk"]);
}

#[test]
fn includes_copies_and_analysis_on_both_sides() {
    let create_with_overheads = |device, solve_ms, copy_ms, analyse_ms| Record {
        upload_ms: Some(copy_ms),
        download_ms: Some(copy_ms),
        analyse_ms: Some(analyse_ms),
        ..create_record("a", device, solve_ms)
    };
    let study =
        create_results([create_with_overheads("cpu", 8.0, 1.0, 4.0), create_with_overheads("gpu", 1.0, 2.0, 38.0)], "");
    assert_contains_all(
        &render_summary(&study, None),
        &["3.00× with copies, and 0.500× with one analysis", "a median of 3 solves"],
    );
}

#[test]
fn reports_finding_without_speedup() {
    let failed = Record { status: Status::Breakdown, ..create_record("a", "gpu", 1.0) };
    let study = create_results([create_record("a", "cpu", 8.0), failed], "");
    assert_contains_all(&render_summary(&study, None), &["gpu solved none of 1 system, and cpu 1"]);
    assert_contains_all(
        &render_summary(&create_results([create_record("a", "cpu", 8.0)], ""), None),
        &["cpu succeeded on 1 of 1 system"],
    );
}

#[test]
fn requires_significant_win_for_crossover() {
    let create_study = || {
        create_results(
            [
                create_record_pair("a", 10, 16.0),
                create_record_pair("b", 20, 7.9),
                create_record_pair("c", 30, 4.0),
                create_record_pair("d", 40, 1.0),
            ]
            .concat(),
            "",
        )
    };
    let expected = [
        "at 20 unknowns (1.01×), and the first clear win after it at 30 (2.00×)",
        "is 4.00× as fast (geometric mean of 2 systems with 30 to 40 unknowns",
        "From 30 unknowns on it is 4.00× with copies, and 2.36× with one analysis",
    ];
    assert_contains_all(&render_summary(&create_study(), None), &expected);

    let mut noisy = create_study();
    noisy.cases[5].samples = vec![Sample { upload_ms: 0.0, factor_ms: 4.0, solve_ms: 13.0, download_ms: 0.0 }];
    assert_contains_all(
        &render_summary(&noisy, None),
        &["at 30 unknowns (2.00×, but as low as 0.941×), and the first clear win after it at 40"],
    );
}
