//! `bench`

use darcybench::bench::load_results;
use darcybench::measure::{Measurement, Record};
use darcybench::{Krylov, Precond, Schedule, Status};

use crate::common;
use crate::workspace::{SMALL, SMALL_RHS, Workspace, ZERO_PIVOT};

fn read_csv_records(workspace: &Workspace, directory: &str) -> Vec<Record> {
    let mut reader = csv::Reader::from_path(workspace.get_path(directory).join("results.csv")).unwrap();
    reader.deserialize().map(Result::unwrap).collect()
}

#[test]
fn runs_default_preconditioners_on_every_device_and_writes_report() {
    let workspace = Workspace::with_files(&[]);
    let run = workspace.run_command("bench quick:3k --runs 2 --case-time 1000 --out study", 0);
    let records = read_csv_records(&workspace, "study");
    for device in common::list_devices() {
        let selected: Vec<_> = records.iter().filter(|record| record.device_id == device.info().id).collect();
        let cases: Vec<_> = selected.iter().map(|record| (record.precond, record.max_iter, record.runs)).collect();
        assert_eq!(cases, [(Precond::None, 200, 2), (Precond::Kk, 1000, 2), (Precond::Cpr, 1000, 2)]);
        assert_eq!(selected[1].status, Status::Converged);
    }
    assert!(run.stdout.contains("1.00x/iter") && run.stdout.contains("synthetic"), "{}", run.stdout);
    let charts = std::fs::read_dir(workspace.get_path("study")).unwrap().flatten();
    let charts = charts.filter(|file| file.path().extension().is_some_and(|extension| extension == "svg")).count();
    assert_eq!(workspace.read_file("study/report.html").matches("<svg").count(), charts);
    for chart in ["study/speedup-none", "study/speedup-kk"] {
        assert!(workspace.read_file(&format!("{chart}.svg")).contains("1.00×"));
        assert!(std::fs::read(workspace.get_path(&format!("{chart}.png"))).unwrap().starts_with(b"\x89PNG"));
    }
}

#[test]
fn defaults_to_quick_set_and_default_directory() {
    let workspace = Workspace::with_files(&[]);
    workspace.run_command("bench --devices cpu --precond none --max-iter 1 --runs 1", 0);
    let names: Vec<_> =
        read_csv_records(&workspace, "darcybench-results").into_iter().map(|record| record.matrix).collect();
    let quick = darcybench::generate::Set::from_built_in("quick").unwrap();
    assert_eq!(names, quick.members.into_iter().map(|member| member.name).collect::<Vec<_>>());
}

#[test]
fn expands_setting_lists_and_prints_json_equal_to_csv() {
    let workspace = Workspace::with_files(&[]);
    let line = "bench --grid 8x8x4 --seed 4 --devices cpu --precond none,kk --parts 2,4 --overlap 0,1 --runs 1 --json --out study";
    let records: Vec<Record> = serde_json::from_value(workspace.run_command(line, 0).parse_json()).unwrap();
    assert_eq!(records, read_csv_records(&workspace, "study"));
    assert_eq!((records[0].matrix.as_str(), records[0].precond), ("synthetic-8x8x4-b3-s4", Precond::None));
    let settings: Vec<_> = records[1..].iter().map(|record| (record.parts.unwrap(), record.overlap.unwrap())).collect();
    assert_eq!(settings, [(2, 0), (2, 1), (4, 0), (4, 1)]);
    assert!(records.iter().all(|record| record.read_ms == records[0].read_ms), "the system is loaded once");
}

#[test]
fn searches_directory_and_pairs_right_hand_sides() {
    let files = [("in/a.mtx", SMALL), ("in/a_b.mtx", SMALL_RHS), ("in/deep/c.mtx", SMALL), ("in/notes.md", "notes")];
    let workspace = Workspace::with_files(&files);
    workspace.run_command("bench in in/a.mtx --devices cpu --precond kk --out study", 0);
    let pairs: Vec<_> = read_csv_records(&workspace, "study")
        .iter()
        .map(|record| format!("{} {}", record.matrix, record.rhs))
        .collect();
    assert_eq!(pairs, ["a a_b.mtx", "c seeded:1"]);
}

#[test]
fn continues_after_unreadable_input_and_exits_with_code_2() {
    let workspace = Workspace::with_files(&[("a.mtx", SMALL), ("bad.mtx", "nonsense"), ("empty/notes.md", "")]);
    let run = workspace.run_command("bench missing.mtx bad.mtx empty quick:nothing a.mtx --devices cpu --out study", 2);
    assert_eq!(read_csv_records(&workspace, "study").len(), 3);
    for input in ["missing.mtx", "bad.mtx", "empty", "quick:nothing"] {
        assert!(run.stderr.contains(&format!("error: {input}")), "{input} in {}", run.stderr);
        assert!(workspace.read_file("study/report.html").contains(&format!("<li>{input}")));
    }
}

#[test]
fn reports_failed_case_without_speedup() {
    let workspace = Workspace::with_files(&[("a.mtx", ZERO_PIVOT)]);
    let run = workspace
        .run_command("bench a.mtx quick:3k --block-size 1 --devices cpu --precond ilu0 --max-iter 1 --out study", 0);
    for text in [run.stdout, workspace.read_file("study/speedup-ilu0.svg"), workspace.read_file("study/report.html")] {
        assert!(text.contains("failed: singular-pivot") && text.contains("failed: max-iterations"), "{text}");
        assert!(!text.contains("1.00x") && !text.contains("1.00×"), "{text}");
    }
}

#[test]
fn stores_samples_profile_trace_and_environment() {
    let workspace = Workspace::with_files(&[]);
    let line = "bench quick:3k --devices cpu --precond kk --runs 3 --case-time 1000 --out study";
    workspace.run_command(line, 0);
    let [Measurement { record, samples, profile, trace, .. }] =
        &load_results(&workspace.get_path("study")).unwrap()[..]
    else {
        panic!("expected exactly one case");
    };
    let mut solves: Vec<_> = samples.iter().map(|sample| sample.solve_ms).collect();
    solves.sort_by(f64::total_cmp);
    assert_eq!((solves.len(), Some(solves[1])), (3, record.solve_ms));
    assert!(record.spread.is_some() && !record.stable);
    assert_eq!(profile.as_ref().unwrap().iteration.calls, 10);
    assert_eq!(trace.len(), record.iterations);
    assert!(trace[0] > 1e-3 && trace[trace.len() - 1] <= record.tol, "{trace:?}");
    assert_eq!((record.command.clone(), &*record.version), (format!("darcybench {line}"), env!("CARGO_PKG_VERSION")));
    assert!(!workspace.read_file("study/results.json").contains(workspace.get_path("").to_str().unwrap()));
}

#[test]
fn solves_once_when_case_exceeds_time_budget() {
    let workspace = Workspace::with_files(&[]);
    workspace.run_command("bench quick:3k --devices cpu --precond kk --case-time 0 --out study", 0);
    let Measurement { record, trace, .. } = &load_results(&workspace.get_path("study")).unwrap()[0];
    assert_eq!((record.status, record.runs, record.spread, record.stable), (Status::Converged, 1, None, false));
    assert!(trace.len() == 10 && record.iterations > 10);
}

#[test]
fn converges_equally_with_both_schedules_on_every_device() {
    let workspace = Workspace::with_files(&[]);
    workspace
        .run_command("bench quick:3k --precond kk --parts 4 --precision double --schedule rows,levels --runs 1", 0);
    let records = read_csv_records(&workspace, "darcybench-results");
    assert_eq!(records.len(), 2 * common::list_devices().len());
    for [rows, levels] in records.as_chunks().0 {
        assert_eq!((rows.schedule, levels.schedule), (Schedule::Rows, Schedule::Levels));
        assert_eq!((rows.status, &*rows.variant), (Status::Converged, "schedule=rows"));
        assert!(rows.iterations.abs_diff(levels.iterations) <= levels.iterations / 10);
    }
    assert_eq!(
        workspace.run_command("solve quick:3k --device cpu --schedule rows --json", 0).parse_json()["schedule"],
        "rows"
    );
}

#[test]
fn runs_baseline_missing_from_device_list() {
    let workspace = Workspace::with_files(&[("a.mtx", SMALL)]);
    for device in common::list_devices().iter().map(|device| &device.info().id) {
        let run =
            workspace.run_command(&format!("bench a.mtx --devices cpu --baseline {device} --precond kk --fresh"), 0);
        let line = run.stdout.lines().find(|line| line.contains(device.as_str())).unwrap();
        assert!(line.ends_with(" 1.00x"), "{}", run.stdout);
    }
}

#[test]
fn reports_approximate_inverse_and_its_singular_pivots() {
    let workspace = Workspace::with_files(&[("a.mtx", ZERO_PIVOT), ("b.mtx", SMALL)]);
    workspace.run_command("bench a.mtx b.mtx --block-size 1 --precond ilu0,ainv --runs 1 --out study", 0);
    let records = read_csv_records(&workspace, "study");
    let selected: Vec<_> = records.iter().filter(|record| record.precond == Precond::Ainv).collect();
    assert_eq!(selected.len(), 2 * common::list_devices().len());
    for Record { matrix, status, error, .. } in selected {
        assert_eq!(*status, if matrix == "a" { Status::SingularPivot } else { Status::Converged });
        // Cells 2 and 3 both fail, and the shorter row is stored first.
        assert!(error.iter().all(|error| error.contains("cell 3")), "{error:?}");
    }
    let chart = workspace.read_file("study/preconditioners.svg");
    assert!(chart.contains("ainv") && chart.contains("failed"));
}

#[test]
fn keeps_auto_apart_from_its_choice_and_resumes_it() {
    let workspace = Workspace::with_files(&[]);
    let line = "bench quick:3k --devices cpu --precond kk,cpr,auto --runs 1 --out study";
    let table = workspace.run_command(line, 0).stdout;
    let records = read_csv_records(&workspace, "study");
    assert_eq!(records.iter().map(|record| record.precond_auto).collect::<Vec<_>>(), [false, false, true]);
    assert!(matches!(records[2].precond, Precond::Kk | Precond::Cpr));
    assert!(table.contains(&format!("auto ({})", records[2].precond)), "{table}");
    assert!(!workspace.read_file("study/report.md").contains("more than once"));
    workspace.run_command(line, 0);
    assert_eq!(read_csv_records(&workspace, "study"), records);
    workspace.run_command(&format!("{line} --weights quasi-impes"), 2).assert_one_error_line(&["differs in settings"]);
}

#[test]
fn profiles_fgmres_by_its_own_iterations() {
    let workspace = Workspace::with_files(&[]);
    let line = "bench quick:3k --precond none,kk,cpr --krylov fgmres --tol 1e-12 --precision double --max-iter 6 --runs 1 --out study";
    let table = workspace.run_command(line, 0).stdout;
    for Measurement { record, profile, .. } in load_results(&workspace.get_path("study")).unwrap() {
        assert_eq!(record.krylov == Krylov::Fgmres, record.precond != Precond::None);
        assert_eq!(profile.unwrap().iteration.calls, 6, "{} on {}", record.precond, record.device_id);
    }
    assert!(table.contains("6 fgmres"), "{table}");

    workspace.run_command("bench quick:3k --devices cpu --precond cpr --krylov fgmres --runs 1 --out cpr", 0);
    let chart = workspace.read_file("cpr/operations.svg");
    assert!(chart.contains("orthogonalisation") && !chart.contains("half-step"), "{chart}");
}

#[cfg(unix)]
#[test]
fn ignores_fifo_named_like_right_hand_side() {
    let workspace = Workspace::with_files(&[("in/a.mtx", SMALL)]);
    let fifos = ["in/b.mtx", "in/a_b.mtx"].map(|name| workspace.get_path(name));
    assert!(std::process::Command::new("mkfifo").args(fifos).status().unwrap().success());
    let records = workspace.run_command("bench in --devices cpu --precond kk --runs 1 --json", 0).parse_json();
    assert_eq!(records[0]["rhs"], "seeded:1");
}
