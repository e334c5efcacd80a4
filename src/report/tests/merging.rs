//! Which records form one device, one system and one case.

use super::*;

#[test]
fn uses_fastest_successful_thread_count() {
    let failed = Record { status: Status::Breakdown, ..create_cpu_record(4, 1.0) };
    let study = create_results(
        [failed, create_cpu_record(2, 16.0), create_cpu_record(1, 8.0), create_record("a", "gpu", 2.0)],
        "",
    );
    assert_contains_all(&render_summary(&study, None), &["gpu is 4.00× as fast"]);
    assert_eq!(list_speedups(&study, None), ["-", "0.500x", "1.00x", "4.00x"]);
}

#[test]
fn compares_only_equal_system_tolerance_and_preconditioner() {
    let gpu = create_record("a", "gpu", 2.0);
    let records = [
        create_record("a", "cpu", 8.0),
        Record { fingerprint: "other".into(), ..gpu.clone() },
        Record { tol: 1e-2, ..gpu.clone() },
        Record { precond: Precond::Ras, ..gpu },
    ];
    assert_eq!(list_speedups(&create_results(records, ""), None), ["1.00x", "-", "-", "-"]);
}

#[test]
fn merges_hosts_with_equal_hardware() {
    let create_run = |host: &str, processor: &str, name| Record {
        host: host.into(),
        processor: processor.into(),
        ..create_record(name, "cpu", 1.0)
    };
    let study = create_results(
        [create_run("north", "Xeon", "a"), create_run("south", "Xeon", "b"), create_run("laptop", "M4", "a")],
        "",
    );
    let series = Report::from_loaded(&study, None).unwrap().solves.series;
    let found: Vec<_> = series.iter().map(|series| format!("{} {}", series.id, series.hosts.join("+"))).collect();
    assert_eq!(found, ["cpu@north north+south", "cpu@laptop laptop"]);

    let find_baseline = |name| {
        Report::from_loaded(&study, Some(name)).map(|report| report.solves.baseline).map_err(|error| error.to_string())
    };
    assert_eq!([find_baseline("cpu@laptop"), find_baseline("south")], [Ok(1), Ok(0)]);
    assert_contains_all(&find_baseline("cpu").unwrap_err(), &["several devices", "'cpu@north'", "'cpu@laptop'"]);
    assert_contains_all(&find_baseline("tpu").unwrap_err(), &["no device", "'cpu@north'"]);
}

#[test]
fn separates_equal_cards_in_one_host() {
    let create_card_record =
        |id: &str, host: &str| Record { device_id: id.into(), host: host.into(), ..create_record("a", "card", 1.0) };
    let study = create_results(
        [
            create_card_record("opencl:0", "two"),
            create_card_record("opencl:1", "two"),
            create_card_record("opencl:3", "one"),
        ],
        "",
    );
    let solves = Report::from_loaded(&study, None).unwrap().solves;
    assert_eq!(solves.cases.iter().map(|case| case.series_index).collect::<Vec<_>>(), [0, 1, 0]);
}

#[test]
fn uses_median_of_repetitions() {
    let runs = [1.0, 8.0, 2.0].map(|ms| create_record("a", "gpu", ms));
    let study = create_results(runs.into_iter().chain([create_record("a", "cpu", 8.0)]), "");
    assert_contains_all(&render_summary(&study, None), &["gpu is 4.00× as fast", "1 case ran more than once"]);
}

#[test]
fn separates_hosts_by_core_count() {
    let count_series = |counts: &[Option<usize>]| {
        let study = create_results(counts.iter().map(|&cores| Record { cores, ..create_record("a", "cpu", 1.0) }), "");
        Report::from_loaded(&study, None).unwrap().solves.series.len()
    };
    assert_eq!(
        [count_series(&[None, None]), count_series(&[None, Some(16)]), count_series(&[Some(2), Some(16)])],
        [1, 1, 2]
    );
}

#[test]
fn treats_iteration_limit_as_variant() {
    let limited = Record { max_iter: 2, status: Status::MaxIterations, ..create_record("a", "cpu", 1.0) };
    let text = render_summary(&create_results([limited, create_record("a", "cpu", 8.0)], ""), None);
    assert!(text.contains("max-iter=2") && !text.contains("more than once"), "{text}");
}

#[test]
fn shortens_processor_label_and_matches_full_name() {
    let processor = "Intel(R) Xeon(R) Processor";
    let device = format!("cpu-skylake-avx512-{processor}");
    let pocl = Record {
        device,
        processor: processor.into(),
        device_kind: crate::DeviceKind::Cpu,
        ..create_record("a", "opencl:0", 1.0)
    };
    let study = create_results([create_record("a", "cpu", 8.0), pocl], "");
    assert_contains_all(&render_summary(&study, Some("skylake")), &["as fast as Intel Xeon (OpenCL) in"]);
}

#[test]
fn lists_names_of_identical_files() {
    let copy = Record { matrix: "copy".into(), ..create_record("a", "gpu", 1.0) };
    assert_contains_all(
        &render_summary(&create_results([create_record("a", "cpu", 2.0), copy], ""), None),
        &["a = copy"],
    );
}

#[test]
fn separates_cards_of_one_name_by_compute_units() {
    let create_card_record =
        |host: &str, threads| Record { host: host.into(), threads, ..create_record("a", "gfx90a", 1.0) };
    let failed = Record { status: Status::OutOfMemory, ..create_card_record("south", None) };
    let study =
        create_results([create_card_record("north", Some(104)), create_card_record("south", Some(110)), failed], "");
    let solves = Report::from_loaded(&study, None).unwrap().solves;
    assert_eq!(solves.cases.iter().map(|case| case.series_index).collect::<Vec<_>>(), [0, 1, 1]);
    assert_eq!(
        [solves.get_label(0), solves.get_label(1)],
        ["gfx90a (104 compute units)", "gfx90a (110 compute units)"]
    );
}
