//! Scaling over threads and ranks, and the share of the bandwidth.

use super::*;

#[test]
fn derives_equivalent_cores_from_thread_sweep() {
    let create_study = |gpu_ms| {
        create_results(
            [
                create_cpu_record(1, 12.0),
                create_cpu_record(2, 6.0),
                create_cpu_record(8, 3.0),
                create_record("a", "gpu", gpu_ms),
            ],
            "",
        )
    };
    assert_contains_all(
        &render_summary(&create_study(4.0), None),
        &["0.750× as fast as cpu (up to 8 threads)", "gpu equals 5.00 cores"],
    );
    assert_contains_all(
        &render_summary(&create_study(1.0), None),
        &["more than the 8 cores measured (about 24.0 by linear extrapolation"],
    );
}

#[test]
fn uses_highest_triad_at_maximum_thread_count() {
    let mut study =
        create_results([create_cpu_record(8, 1.0), create_cpu_record(8, 1.0), create_cpu_record(1, 9.0)], "");
    for (case, bandwidth_gbs) in study.cases.iter_mut().zip([100.0, 120.0, 10.0]) {
        let iteration =
            ProfileEntry { operation: "iteration".into(), calls: 0, time_ms: 1.0, bytes: 1, gbs: 60.0, share: 0.0 };
        case.profile = Some(Profile { bandwidth_gbs, operations: Vec::new(), iteration });
    }
    assert_contains_all(&render_summary(&study, None), &["50% of the 120 GB/s", "the lowest is 100)"]);
}

#[test]
fn reports_rank_scaling_and_labels_model() {
    let create_run = |matrix: &str, unknowns, ranks: usize, solve_ms| Record {
        unknowns,
        ranks,
        threads: Some(1),
        halo_bytes: (ranks > 1).then_some(10_000),
        neighbours: (ranks > 1).then_some(3),
        ..create_record(matrix, "cpu", solve_ms)
    };
    let threaded = Record { threads: Some(4), ..create_run("b", 4000, 1, 10.0) };
    let mut study = create_results(
        [create_run("a", 1000, 1, 10.0), create_run("b", 4000, 1, 40.0), create_run("b", 4000, 4, 12.5), threaded],
        "",
    );
    let create_line = |operation: &str, time_ms| ProfileEntry {
        operation: operation.into(),
        calls: 1,
        time_ms,
        bytes: 0,
        gbs: 0.0,
        share: 0.0,
    };
    let (operations, iteration) = (vec![create_line("communication", 1.0)], create_line("iteration", 5.0));
    study.cases[2].profile = Some(Profile { bandwidth_gbs: 1.0, operations, iteration });
    let expected = [
        "4 ranks are 3.20× as fast as 1",
        "4 ranks take 1.25× the time of one process with 4 threads",
        "20% of an iteration",
        "weak-scaling.svg",
        "A model, not a measurement",
        "1328",
    ];
    assert_contains_all(&render_summary(&study, None), &expected);
}

#[test]
fn omits_suffix_of_weak_scaling_curve() {
    let runs = [("a", 1), ("b", 2), ("c", 4)].map(|(name, ranks)| Record {
        unknowns: 1000 * ranks,
        ranks,
        threads: Some(1),
        ..create_record(name, "cpu", 1.0)
    });
    let chart = render_file(&create_results(runs, ""), "weak-scaling.svg");
    assert!(chart.contains("from a") && !chart.contains("from b"), "{chart}");
}
