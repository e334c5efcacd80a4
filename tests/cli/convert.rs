//! `convert`, and the other commands on converted and recorded files.

use std::fs;

use darcybench::generate::Field;
use darcybench::io::{Format, list_systems, read_system};
use darcybench::{Device, Settings, Solver, Stop};
use strum::VariantArray;

use crate::workspace::{CommandOutput, SMALL, SMALL_RHS, Workspace};

fn create_dump() -> Workspace {
    let second_matrix = SMALL.replace("3 3 4", "3 3 5");
    Workspace::with_files(&[
        ("dump/prob_1_time_86400_nit_2_matrix_istl.mm", SMALL),
        ("dump/prob_1_time_86400_nit_2_vector_istl.mm", SMALL_RHS),
        ("dump/prob_1_time_86400_nit_10_matrix_istl.mm", &second_matrix),
        ("dump/prob_1_time_86400_nit_10_vector_istl.mm", SMALL_RHS),
    ])
}

/// The name and the fingerprint of each step.
fn replay_steps(workspace: &Workspace, input: &str) -> Vec<[String; 2]> {
    let results = workspace.run_command(&format!("replay {input} --devices cpu --threads 1 --json"), 0).parse_json();
    let steps = results[0]["steps"].as_array().unwrap();
    steps.iter().map(|step| ["matrix", "fingerprint"].map(|field| step[field].as_str().unwrap().into())).collect()
}

#[test]
fn replays_dump_identically_in_every_format() {
    let workspace = create_dump();
    let expected = replay_steps(&workspace, "dump");
    assert!(expected.len() == 2 && expected[0][1] != expected[1][1]);
    for format in Format::VARIANTS {
        workspace.run_command(&format!("convert dump --out {format} --format {format}"), 0);
        assert_eq!(replay_steps(&workspace, &format.to_string()), expected, "{format}");
    }
    let record = workspace.run_command("solve sequence:2 --device cpu --json", 0).parse_json();
    assert_eq!(record["fingerprint"], expected[1][1]);
    workspace.run_command("solve sequence", 2).assert_one_error_line(&["holds 2 systems", "FILE:N"]);
    let bench = "bench sequence --devices cpu --precond none --case-time 0 --json --out study";
    assert_eq!(workspace.run_command(bench, 0).parse_json().as_array().unwrap().len(), 2);
}

#[test]
fn solves_binary_system_from_standard_input() {
    let workspace = Workspace::with_files(&[("A.mtx", SMALL), ("A_b.mtx", SMALL_RHS)]);
    workspace.run_command("convert A.mtx --out A.petsc", 0);
    let mut command = workspace.wrap_in_shell(r#"gzip <A.petsc | "$0" "$@""#, "solve - --device cpu --json");
    let expected = workspace.run_command("solve A.mtx --device cpu --json", 0).parse_json();
    assert_eq!(CommandOutput::from_command(&mut command, 0).parse_json()["fingerprint"], expected["fingerprint"]);
}

#[test]
fn never_replaces_a_file_or_invents_a_right_hand_side() {
    let workspace =
        Workspace::with_files(&[("A.mtx", SMALL), ("A_b.mtx", SMALL_RHS), ("B.mtx", SMALL), ("C_b.mtx", "mine")]);
    for (line, expected) in [
        ("A.mtx --out B.mtx", "B.mtx exists with other contents"),
        ("A.mtx --out C.mtx", "C_b.mtx exists with other contents"),
        ("A.mtx --out C.h5", "give --format"),
        ("A.mtx --out C.npz.gz", "not written with .gz compression"),
        ("A.mtx --out C.npz --ranks 2", "--ranks needs the format hypre"),
        ("A.mtx --out C --format hypre --ranks 4", "from 1 to the 3 cells, got 4"),
        (". --out C.npz", "cannot hold 2 systems"),
        ("absent.mtx --out C.dbseq", "absent.mtx: cannot read"),
    ] {
        workspace.run_command(&format!("convert {line}"), 2).assert_one_error_line(&[expected]);
    }
    assert_eq!(fs::read_dir(workspace.get_path("")).unwrap().count(), 4);
    assert_eq!([workspace.read_file("B.mtx"), workspace.read_file("C_b.mtx")], [SMALL, "mine"]);
    for _ in 0..2 {
        assert_eq!(workspace.run_command("convert B.mtx --out D.npz", 0).stdout, "D.npz\n");
    }
    assert_eq!(read_system(&workspace.get_path("D.npz"), None).unwrap().rhs, None);
}

#[test]
fn records_systems_of_successive_solvers() {
    let workspace = Workspace::with_files(&[("other.dbseq", "mine")]);
    let systems = [[3, 2, 2], [4, 2, 2]].map(|grid| Field::new(grid, 3, 1).generate().unwrap());
    let create_solver = |index: usize, name: &str| {
        let (offsets, columns) =
            (systems[index].matrix.pattern().row_offsets(), systems[index].matrix.pattern().column_indices());
        let mut solver = Solver::new(&Device::cpu(Some(1))?, 3, offsets, columns, &Settings::default())?;
        solver.record_to(&workspace.get_path(name)).map(|()| solver)
    };
    for (index, system) in systems.iter().enumerate() {
        let (mut solver, mut x) = (create_solver(index, "run.dbseq").unwrap(), vec![0.0; system.rhs.len()]);
        solver.update_and_solve(system.matrix.values(), &system.rhs, &mut x, &Stop::default()).unwrap();
        solver.update_values(system.matrix.values()).unwrap();
        solver.solve_into(&vec![f64::NAN; x.len()], &mut x, &Stop::default()).unwrap_err();
        solver.solve_into(&system.rhs, &mut x, &Stop::default()).unwrap();
    }
    assert_eq!(list_systems(&workspace.get_path("run.dbseq")).unwrap().len(), 4);
    let fingerprints =
        [0, 0, 1, 1].map(|index| format!("{:016x}", systems[index].matrix.compute_fingerprint(&systems[index].rhs)));
    let expected = (1..).zip(fingerprints).map(|(number, fingerprint)| [format!("run:{number}"), fingerprint]);
    assert_eq!(replay_steps(&workspace, "run.dbseq"), Vec::from_iter(expected));

    let message = create_solver(0, "other.dbseq").err().unwrap().to_string();
    assert!(message.contains("cannot record to") && workspace.read_file("other.dbseq") == "mine", "{message}");
}
