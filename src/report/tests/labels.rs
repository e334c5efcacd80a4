//! The labels and notes that qualify a figure.

use super::*;

#[test]
fn counts_single_and_unstable_runs() {
    let create_timed_record = |name, runs, stable| Record { runs, stable, ..create_record(name, "cpu", 1.0) };
    let study = create_results(
        [
            create_timed_record("a", 1, false),
            create_timed_record("b", 3, false),
            create_timed_record("c", 9, true),
            create_timed_record("d", 0, false),
        ],
        "",
    );
    assert_contains_all(&render_summary(&study, None), &["3 timed cases, 1 ran only once", "2 are not stable"]);
}

#[test]
fn prefers_complete_traces_and_labels_truncated_ones() {
    let render_chart = |lengths: [usize; 4]| {
        let mut study =
            create_results([create_record_pair("small", 10, 1.0), create_record_pair("large", 20, 1.0)].concat(), "");
        study.cases.iter_mut().zip(lengths).for_each(|(case, length)| case.trace = vec![0.1; length]);
        render_file(&study, "residual-by-iteration.svg")
    };
    let whole = render_chart([10, 10, 3, 10]);
    assert_contains_all(&whole, &["small (synthetic)", "tolerance 1e-6"]);
    assert!(!whole.contains("truncated"));
    assert_contains_all(&render_chart([3, 10, 3, 10]), &["large (synthetic)", "kk on cpu, truncated"]);
}

#[test]
fn labels_seeded_systems() {
    let records =
        create_record_pair("a", 10, 1.0).map(|record| Record { rhs: "seeded:7".into(), synthetic: false, ..record });
    let study = create_results([records, create_record_pair("b", 20, 1.0)].concat(), "");
    assert_contains_all(
        &render_summary(&study, None),
        &["1 synthetic, 1 seeded", "| a (seeded) |", "| b (synthetic) |"],
    );
    assert_contains_all(&render_file(&study, "speedup-kk.svg"), &["a (seeded)"]);
}

#[test]
fn reports_rebuilds_fallbacks_and_escaped_warnings() {
    let records = [
        Record { rebuild_ms: Some(12.5), analysis_reused: true, ..create_record("a", "cpu", 1.0) },
        Record { precision_fallback: true, ..create_record("b", "cpu", 1.0) },
        Record { warning: Some("<b>c.mtx: truncated value".into()), ..create_record("c", "cpu", 1.0) },
    ];
    let study = create_results(records, "");
    let expected = ["1 case rebuilt", "1 case reused", "1 case fell back", "| 12.5 |", "\\<b\\>c.mtx: truncated value"];
    assert_contains_all(&render_summary(&study, None), &expected);
    assert_contains_all(&render_file(&study, PAGE_FILE), &["&lt;b&gt;c.mtx: truncated value"]);
    let table = Report::from_loaded(&study, None).unwrap().build_table().to_string();
    assert_contains_all(&table, &["rebuild ms", "12.5", "fallback", "double", "truncated value"]);
}
