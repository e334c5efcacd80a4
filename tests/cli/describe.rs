//! `devices`, `inspect`, `generate` and `--help`

use crate::common;
use crate::workspace::{SMALL, Workspace};

#[test]
fn lists_cpu_device_first() {
    let workspace = Workspace::with_files(&[]);
    let (listed, table) =
        (workspace.run_command("devices --json", 0).parse_json(), workspace.run_command("devices", 0).stdout);
    assert_eq!(listed[0]["id"], "cpu");
    for device in common::list_devices() {
        assert!(listed.as_array().unwrap().iter().any(|entry| entry["id"] == device.info().id));
        assert!(table.contains(&device.info().name));
    }
}

#[test]
fn prints_matrix_statistics() {
    let workspace = Workspace::with_files(&[("a.mtx", SMALL)]);
    let expected = serde_json::json!({
        "matrix": "a", "synthetic": false, "unknowns": 3, "entries": 7, "longest_row": 3, "block_size": 1, "cells": 3,
        "stored_zeros": 0, "pattern_symmetry": 1.0, "components": 1, "dependency_levels": 3, "pressure_unknown": 0,
    });
    assert_eq!(workspace.run_command("inspect a.mtx --block-size 1 --json", 0).parse_json(), expected);
    assert!(workspace.run_command("inspect a.mtx --block-size 1", 0).stdout.contains("dependency levels  3"));
}

#[test]
fn generates_same_system_on_disk_and_in_memory() {
    let workspace = Workspace::with_files(&[]);
    let fingerprint = |input: &str| {
        workspace.run_command(&format!("solve {input} --device cpu --json"), 0).parse_json()["fingerprint"].take()
    };
    let file = workspace.run_command("generate quick:3k --seed 5 --out systems", 0).stdout;
    assert!(workspace.read_file(file.trim()).contains("synthetic"));
    assert_eq!(fingerprint(&file), fingerprint("quick:3k --seed 5"));
    assert_ne!(fingerprint(&file), fingerprint("quick:3k"));
}

#[test]
fn keeps_synthetic_label_under_any_file_name() {
    let workspace = Workspace::with_files(&[]);
    let file = workspace.run_command("generate --grid 6x5x4 --out .", 0).stdout;
    workspace.run_command(&format!("solve {file} --device cpu --write-matrix field.mtx.gz"), 0);
    assert_eq!(workspace.run_command("solve field.mtx.gz --device cpu --json", 0).parse_json()["synthetic"], true);
    assert!(workspace.run_command("inspect field.mtx.gz", 0).stdout.contains("field (synthetic)"));
}

#[test]
fn generates_field_from_grid() {
    let workspace = Workspace::with_files(&[]);
    let file = workspace.run_command("generate --grid 6x5x4 --block-size 2 --seed 3 --out .", 0).stdout;
    let description = workspace.run_command(&format!("inspect {file} --json"), 0).parse_json();
    assert_eq!((&description["matrix"], &description["block_size"]), (&"synthetic-6x5x4-b2-s3".into(), &2.into()));
}

#[test]
fn generates_field_from_permeability_file() {
    let text: String = (0..360).map(|index| format!("{}\n", 1 + index * 37 % 500)).collect();
    let workspace = Workspace::with_files(&[("rock.dat", &text)]);
    let command = "generate --permeability rock.dat --block-size 2 --out systems";
    let file = workspace.run_command(&format!("{command} --grid 6x5x4 --cell-size 20x10x2ft --layers 2-4"), 0).stdout;
    assert_eq!(file, "systems/synthetic-6x5x4-b2-s1-rock-layers2-4.mtx\n");
    let record = workspace.run_command(&format!("solve {file} --device cpu --json"), 0).parse_json();
    assert_eq!((record["unknowns"].as_u64(), record["synthetic"].as_bool()), (Some(180), Some(true)));
    for (arguments, expected) in [
        ("--grid 6x5x5 --cell-size 5x5x1m", "rock.dat: the file has 360 values"),
        ("--grid 6x5x4 --cell-size 20x10x2", "three sizes and a unit"),
        ("--grid 6x5x4 --cell-size 20x2x2ft", "the cell size along y, in metres, is 0.6096"),
        ("--grid 6x5x4 --cell-size 5x5x1m --layers 5", "within 1-4"),
        ("--grid 6x5x4", "--cell-size"),
        ("quick --cell-size 5x5x1m", "cannot be used with"),
    ] {
        workspace.run_command(&format!("{command} {arguments}"), 2).assert_one_error_line(&[expected]);
    }
}

#[test]
fn rejects_invalid_generate_arguments_without_output() {
    let workspace = Workspace::with_files(&[]);
    for (arguments, words) in [
        ("", "required"),
        ("../elsewhere", "no such set"),
        ("quick --grid 2x2x2", "cannot be used"),
        ("--grid 2x2", "three counts"),
        ("--grid 2x2x2 --block-size 5", "block size"),
    ] {
        workspace.run_command(&format!("generate {arguments} --out systems"), 2).assert_one_error_line(&[words]);
    }
    assert!(!workspace.get_path("systems").exists());
}

#[test]
fn completes_commands_and_values() {
    for shell in ["bash", "fish", "zsh"] {
        let script = Workspace::with_files(&[]).run_command(&format!("completions {shell}"), 0).stdout;
        assert!(["solve", "overlap-threshold", "block-jacobi"].iter().all(|word| script.contains(word)), "{shell}");
    }
}

#[test]
fn documents_examples_and_flags_of_every_command() {
    let workspace = Workspace::with_files(&[]);
    let documentation = include_str!("../../docs/commands.md");
    for command in ["devices", "inspect", "solve", "bench", "replay", "tune", "report", "generate", "completions"] {
        let help = workspace.run_command(&format!("{command} --help"), 0).stdout;
        assert!(help.contains(&format!("Examples:\n  darcybench {command}")), "{command}");
        let words = help.split(|letter: char| !letter.is_alphanumeric() && letter != '-');
        for flag in words.filter(|word| word.starts_with("--")) {
            assert!(documentation.contains(flag), "{command} {flag}");
        }
    }
}
