//! `replay`

use std::fs;

use darcybench::bench::replay::{ReplayResult, StoredReplay};
use darcybench::generate::Field;
use darcybench::matrix::market::{write_matrix, write_vector};
use darcybench::{Krylov, Precond, Settings, Solver, Status, Stop};

use crate::common;
use crate::common::systems::System;
use crate::workspace::{CommandOutput, SMALL, SMALL_RHS, Workspace, ZERO_PIVOT};

/// Flow's file names in time order, without their tags. That is not the order of their text.
const FLOW_STEPS: [&str; 4] = [
    "prob_2_time_999999.625_nit_0",
    "prob_2_time_000001000000_nit_2",
    "prob_2_time_000001000000_nit_10",
    "prob_10_time_000002000000_nit_0",
];

/// Systems with equal `grid` share their pattern, and differ in the time step.
fn generate_system(grid: [usize; 3], block_size: usize, step_index: usize) -> System {
    let mut field = Field::new(grid, block_size, 1);
    field.fluids.time_step *= 1.0 + step_index as f64;
    System::from_field(&field)
}

fn write_system(workspace: &Workspace, matrix_name: &str, rhs_name: &str, system: &System) {
    let matrix_path = workspace.get_path(matrix_name);
    fs::create_dir_all(matrix_path.parent().unwrap()).unwrap();
    write_matrix(&matrix_path, &system.matrix, "test").unwrap();
    write_vector(&workspace.get_path(rhs_name), &system.rhs, "test").unwrap();
}

/// Writes one system for each of [`FLOW_STEPS`] to `out/reports`.
fn create_flow_dump() -> (Workspace, Vec<System>) {
    let workspace = Workspace::with_files(&[]);
    let systems: Vec<_> = (0..FLOW_STEPS.len()).map(|index| generate_system([8, 7, 4], 3, index)).collect();
    for (step, system) in FLOW_STEPS.iter().zip(&systems) {
        let [matrix, rhs] = ["matrix", "vector"].map(|tag| format!("out/reports/{step}_flow__{tag}_istl.mm"));
        write_system(&workspace, &matrix, &rhs, system);
    }
    (workspace, systems)
}

/// Writes each matrix as `in/stepN.mtx`, with [`SMALL_RHS`].
fn create_small_sequence(matrices: &[&str]) -> Workspace {
    let workspace = Workspace::with_files(&[("in/notes.md", "")]);
    for (index, matrix) in matrices.iter().enumerate() {
        fs::write(workspace.get_path(&format!("in/step{index}.mtx")), matrix).unwrap();
        fs::write(workspace.get_path(&format!("in/step{index}_b.mtx")), SMALL_RHS).unwrap();
    }
    workspace
}

#[track_caller]
fn run_replay(workspace: &Workspace, arguments: &str, code: i32) -> (Vec<ReplayResult>, String) {
    let CommandOutput { stdout, stderr } = workspace.run_command(&format!("replay {arguments} --json"), code);
    (serde_json::from_str(&stdout).unwrap(), stderr)
}

fn list_system_names(result: &ReplayResult) -> Vec<&str> {
    result.steps.iter().map(|step| step.record.matrix.as_str()).collect()
}

fn list_residuals(result: &ReplayResult) -> Vec<Option<f64>> {
    result.steps.iter().map(|step| step.record.residual).collect()
}

fn load_stored_results(workspace: &Workspace, directory: &str) -> Vec<ReplayResult> {
    let stored: StoredReplay = serde_json::from_str(&workspace.read_file(&format!("{directory}/replay.json"))).unwrap();
    assert_eq!(stored.format_version, 1);
    stored.replays.into_owned()
}

#[test]
fn matches_library_solver_on_every_device() {
    let (workspace, systems) = create_flow_dump();
    for device in common::list_devices() {
        let (results, _) = run_replay(&workspace, &format!("out --devices {} --tol 1e-4", device.info().id), 0);
        let [result] = &results[..] else { panic!("expected one result, got {}", results.len()) };
        assert_eq!((&*result.sequence, result.precond), ("out/reports", Precond::Auto));
        assert_eq!((result.system_count, result.failure_count, result.pattern_change_count), (4, 0, 0));

        let pattern = systems[0].matrix.pattern();
        let mut solver =
            Solver::new(&device, 3, pattern.row_offsets(), pattern.column_indices(), &Settings::default()).unwrap();
        let (stop, mut iteration_count) = (Stop { tolerance: 1e-4, ..Stop::default() }, 0);
        for (System { matrix, rhs }, step) in systems.iter().zip(&result.steps) {
            let expected = solver.update_and_solve(matrix.values(), rhs, &mut vec![0.0; rhs.len()], &stop).unwrap();
            assert_eq!((step.record.iterations, step.record.residual), (expected.iterations, Some(expected.residual)));
            assert_eq!(step.record.precond, solver.analysis().unwrap().resolved().precond);
            assert!(step.record.precond_auto);
            iteration_count += expected.iterations + expected.failed_iterations;
        }
        assert_eq!(result.iterations, iteration_count);
        assert_eq!(result.rebuild_count, solver.analysis().unwrap().rebuild_count());
    }
}

#[test]
fn splits_total_into_phases_and_steps() {
    let (workspace, _) = create_flow_dump();
    for result in
        workspace.run_command("replay out --precond cpr --rebuild always --json", 0).parse_json().as_array().unwrap()
    {
        let steps = result["steps"].as_array().unwrap();
        let get_ms = |object: &serde_json::Value, phase: &str| object[format!("{phase}_ms")].as_f64().unwrap_or(0.0);
        let phases = ["analyse", "rebuild", "upload", "factor", "solve", "download", "other"];
        for object in steps.iter().chain([result]) {
            let sum: f64 = phases.iter().map(|phase| get_ms(object, phase)).sum();
            assert!((sum - get_ms(object, "total")).abs() < 1e-6, "{object}");
        }
        for phase in ["total", "analyse", "rebuild", "factor", "solve", "read"] {
            let sum: f64 = steps.iter().map(|step| get_ms(step, phase)).sum();
            assert!(sum > 0.0 && (sum - get_ms(result, phase)).abs() < 1e-6, "{phase}");
        }
        assert_eq!(get_ms(result, "analyse"), get_ms(&steps[0], "analyse"));
        assert_eq!(result["rebuild_count"], 3);
    }
}

#[test]
fn orders_every_flow_naming_scheme_by_time() {
    let workspace = Workspace::with_files(&[]);
    let system = generate_system([4, 3, 2], 2, 0);
    for step in FLOW_STEPS {
        let old_step = step.replace("_nit", "__nit");
        for (matrix, rhs) in [
            (format!("runs/a/{old_step}_matrix_istl_0.mm.zst"), format!("runs/a/{old_step}_rhs_istl_0.mm.zst")),
            (format!("runs/b/{step}_flow__matrix_istl_0.mm"), format!("runs/b/{step}_flow__vector_istl_0.mm")),
            (format!("runs/c/{step}_flow__matrix_istl.mm"), format!("runs/c/{step}_flow__vector_istl.mm")),
            (format!("runs/c/{step}_flow__matrix_istl.mm.gz"), format!("runs/c/{step}_flow__vector_istl.mm.gz")),
        ] {
            write_system(&workspace, &matrix, &rhs, &system);
        }
    }
    let (results, _) = run_replay(&workspace, "runs --devices cpu", 0);
    assert_eq!(results.iter().map(|result| &result.sequence).collect::<Vec<_>>(), ["runs/a", "runs/b", "runs/c"]);
    for result in results {
        let positions = result.steps.iter().map(|step| step.flow_step.unwrap());
        let positions: Vec<_> = positions.map(|step| (step.report_step, step.time_s, step.newton_iteration)).collect();
        assert_eq!(positions, [(2, 999999.625, 0), (2, 1e6, 2), (2, 1e6, 10), (10, 2e6, 0)]);
    }
}

#[test]
fn orders_other_names_naturally() {
    let (results, _) = run_replay(&create_small_sequence(&[SMALL; 12]), "in --devices cpu", 0);
    assert_eq!(list_system_names(&results[0]), (0..12).map(|index| format!("step{index}")).collect::<Vec<_>>());
    assert!(results[0].steps.iter().all(|step| step.flow_step.is_none()));
}

#[test]
fn counts_pattern_changes() {
    let workspace = Workspace::with_files(&[]);
    for (index, width) in [5, 5, 6, 6, 5].into_iter().enumerate() {
        let system = generate_system([width, 4, 3], 3, index);
        write_system(&workspace, &format!("in/{index}/A.mtx"), &format!("in/{index}/b.mtx"), &system);
    }
    let (results, _) = run_replay(&workspace, "in --devices cpu", 0);
    assert_eq!((results.len(), results[0].pattern_change_count, results[0].failure_count), (1, 2, 0));
    let analysed: Vec<_> = results[0].steps.iter().map(|step| step.record.analyse_ms > Some(0.0)).collect();
    assert_eq!(analysed, [true, false, true, false, true]);
}

#[test]
fn matches_solve_when_repartitioning_always() {
    let (workspace, _) = create_flow_dump();
    let settings = "--precond cpr --parts 5";
    let (results, _) = run_replay(&workspace, &format!("out --devices cpu {settings} --repartition always"), 0);
    assert_eq!(results[0].rebuild_count, 3);
    for step in &results[0].steps {
        let line = format!("solve out/reports/{}.mm --device cpu {settings} --json", step.record.matrix);
        assert_eq!(workspace.run_command(&line, 0).parse_json()["iterations"], step.record.iterations);
    }
}

#[test]
fn expands_lists_and_reads_each_file_once_per_pass() {
    let (workspace, _) = create_flow_dump();
    let arguments = "out --devices cpu --precond kk,cpr --krylov fgmres --rebuild never,always --repair on,off";
    let (shared, _) = run_replay(&workspace, arguments, 0);
    let labels: Vec<_> = shared.iter().map(|result| format!("{} {}", result.precond, result.variant)).collect();
    assert_eq!(labels[..3], ["kk repair=on", "kk repair=off", "cpr rebuild=never repair=on"]);
    assert_eq!((labels.len(), &*shared[5].chosen), (6, "krylov=fgmres rebuild=always repair=off"));
    assert!(shared.iter().all(|result| result.read_ms == shared[0].read_ms));
    assert!(shared.iter().flat_map(|result| &result.steps).all(|step| step.record.krylov == Krylov::Fgmres));

    let (separate, stderr) = run_replay(&workspace, &format!("{arguments} --max-memory 1"), 0);
    assert_eq!(stderr.matches("reading the files again").count(), 5, "{stderr}");
    assert_eq!(
        separate.iter().map(list_residuals).collect::<Vec<_>>(),
        shared.iter().map(list_residuals).collect::<Vec<_>>()
    );
}

#[test]
fn continues_after_singular_systems_and_exits_with_code_1() {
    let workspace = create_small_sequence(&[ZERO_PIVOT, SMALL, ZERO_PIVOT, SMALL]);
    let (results, stderr) = run_replay(&workspace, "in --block-size 1 --precond ilu0", 1);
    assert_eq!(results.len(), common::list_devices().len());
    for result in &results {
        let statuses: Vec<_> = result.steps.iter().map(|step| step.record.status).collect();
        assert_eq!(statuses, [Status::SingularPivot, Status::Converged].repeat(2));
        assert_eq!((result.system_count, result.failure_count), (4, 2));
    }
    assert_eq!(stderr.matches("singular pivot").count(), results.len(), "{stderr}");
}

#[test]
fn counts_iterations_of_unconverged_solves() {
    let (workspace, _) = create_flow_dump();
    let (results, stderr) = run_replay(&workspace, "out --devices cpu --precond none --max-iter 2", 1);
    assert_eq!((results[0].failure_count, results[0].iterations), (4, 8));
    assert!(stderr.ends_with("error: 4 of 4 solves failed\n"), "{stderr}");
}

#[test]
fn skips_bad_systems_and_exits_with_code_2() {
    let workspace = create_small_sequence(&[SMALL, SMALL, SMALL, SMALL, SMALL.strip_suffix("3 3 4\n").unwrap()]);
    fs::remove_file(workspace.get_path("in/step1_b.mtx")).unwrap();
    write_system(&workspace, "in/step2.mtx", "in/step2_b.mtx", &generate_system([4, 3, 2], 2, 0));
    let (results, stderr) = run_replay(&workspace, "in --devices cpu", 2);
    assert_eq!((list_system_names(&results[0]), results[0].skipped_count), (vec!["step0", "step3"], 3));
    let expected = [["step1.mtx", "no right-hand side"], ["step2.mtx", "block size is 2"], ["truncated", "killed"]];
    assert_eq!(results[0].not_run.len(), expected.len());
    for (message, phrases) in results[0].not_run.iter().zip(expected) {
        assert!(phrases.iter().all(|phrase| message.contains(phrase)), "{message}");
        assert!(stderr.contains(&format!("error: {message}")), "{stderr}");
    }
}

#[test]
fn ends_sequence_after_repeated_bad_input() {
    let (results, stderr) = run_replay(&create_small_sequence(&["nonsense"; 10]), "in --devices cpu", 2);
    assert_eq!((results[0].system_count, stderr.matches("error: ").count()), (0, 4));
    assert!(stderr.contains("the remaining 7 were skipped"), "{stderr}");
}

#[test]
fn rejects_invalid_arguments_with_exit_code_2() {
    let workspace = create_small_sequence(&[SMALL]);
    fs::create_dir(workspace.get_path("empty")).unwrap();
    for (arguments, expected) in [
        ("in empty", "empty: the directory holds no matrix files"),
        ("missing", "missing: not a directory"),
        ("in/step0.mtx", "not a directory"),
        ("in --parts tune", "--settings"),
        ("in --repair yes", "on, off"),
        ("in --parts 100", "parts must be from 1"),
    ] {
        workspace.run_command(&format!("replay {arguments} --devices cpu"), 2).assert_one_error_line(&[expected]);
    }
}

#[test]
fn prints_table_and_archives_earlier_results() {
    let workspace = create_small_sequence(&[SMALL; 2]);
    let (first, _) = run_replay(&workspace, "in --devices cpu --out saved", 0);
    workspace.run_command("replay in --devices cpu --parts 100 --out saved", 2);
    assert_eq!(load_stored_results(&workspace, "saved"), first);

    let run = workspace.run_command("replay in --devices cpu --tol 1e-2 --out saved", 0);
    assert!(["auto (", "iterations", "total"].iter().all(|text| run.stdout.contains(text)), "{}", run.stdout);
    assert!(run.stderr.contains("2/2 systems"), "{}", run.stderr);
    assert_eq!(load_stored_results(&workspace, "saved/earlier/1"), first);
    assert_eq!(load_stored_results(&workspace, "saved")[0].tol, 1e-2);
}

#[test]
fn refuses_to_replace_user_file() {
    let workspace = create_small_sequence(&[SMALL]);
    for contents in ["{}", "notes"] {
        fs::write(workspace.get_path("replay.json"), contents).unwrap();
        workspace
            .run_command("replay in --devices cpu --out .", 2)
            .assert_one_error_line(&["replay.json", "did not write"]);
        assert_eq!(workspace.read_file("replay.json"), contents);
    }
}

#[cfg(unix)]
#[test]
fn saves_finished_steps_on_sigint() {
    use std::io::{BufRead, BufReader};
    use std::process::{Command, Stdio};

    // Each sequence prints a long progress line, so the replay blocks on its unread standard error before it ends.
    let workspace = Workspace::with_files(&[]);
    let sequence_count = 1000;
    for index in 0..sequence_count {
        let directory = workspace.get_path(&format!("runs/{index:0200}"));
        fs::create_dir_all(&directory).unwrap();
        fs::write(directory.join("prob_0_time_0_nit_0_matrix_istl.mm"), SMALL).unwrap();
        fs::write(directory.join("prob_0_time_0_nit_0_rhs_istl.mm"), SMALL_RHS).unwrap();
    }
    let mut command = workspace.build_command("replay runs --devices cpu --out saved");
    let mut child = command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    let mut stderr = BufReader::new(child.stderr.take().unwrap()).lines();
    assert!(stderr.next().unwrap().unwrap().contains("1/1 systems"));
    CommandOutput::from_command(Command::new("sh").arg("-c").arg(format!("kill -INT {}", child.id())), 0);
    while !workspace.get_path("saved/replay.json").exists() && child.try_wait().unwrap().is_none() {
        std::thread::yield_now();
    }
    assert!(stderr.any(|line| line.unwrap().starts_with("interrupted")));
    assert_eq!(child.wait().unwrap().code(), Some(130));

    let results = load_stored_results(&workspace, "saved");
    let counts = [&results[0], &results[sequence_count - 1]].map(|result| (result.steps.len(), result.skipped_count));
    assert_eq!(counts, [(1, 0), (0, 1)]);
}
