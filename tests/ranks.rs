//! Distributed solves against the same solves in one process. The ranks are threads; `.ci/mpi` repeats the comparison
//! under `mpirun`.

mod common;

use std::assert_matches;
use std::path::Path;

use common::systems::{
    compute_relative_error, compute_relative_residual, generate_irregular_matrix, generate_random_vector, map_entries,
};
use darcybench::bench::{Search, Source};
use darcybench::cluster::Cluster;
use darcybench::matrix::market::write_matrix;
use darcybench::measure::{BenchmarkRunner, Case, Protocol, RunEnvironment};
use darcybench::{BlockMatrix, Device, Error, Operand, Precision, Precond, Settings, Status, Stop};

fn find_source(name: impl AsRef<Path>) -> Source {
    Search { block_size: None, seed: None }.one(name.as_ref()).unwrap()
}

fn assert_matches_single_process(cluster: &Cluster) {
    let global = find_source("quick:3k").load(None, drop).unwrap();
    let local = find_source("quick:3k").load_across(Some(cluster), None, drop).unwrap();
    assert_eq!((&local.fingerprint, &local.rhs), (&global.fingerprint, &global.rhs));
    assert!(cluster.rank_count() == 1 || local.matrix.values().len() < global.matrix.values().len());

    let methods = [
        (Precond::Kk, 1, 0.1),
        (Precond::Kk, 2, 0.0),
        (Precond::Ras, 1, 0.0),
        (Precond::BlockJacobi, 0, 0.0),
        (Precond::None, 0, 0.0),
    ];
    for (device, (precond, overlap, threshold)) in itertools::iproduct!(common::list_devices(), methods) {
        let (parts, overlap_threshold, precision) = (Some(23), Some(threshold), Precision::Double);
        let settings = Settings { precond, parts, overlap, overlap_threshold, precision, ..Settings::default() };
        let case = format!("{} ranks of {device:?}, {settings:?}", cluster.rank_count());
        let mut serial = Device::cpu(None).unwrap().analyse(&global.matrix, &settings).unwrap();
        let mut distributed = device.across(cluster).analyse(&local.matrix, &settings).unwrap();
        let mut all_factors = [serial.factor(&global.matrix).unwrap(), distributed.factor(&local.matrix).unwrap()];

        let [expected, actual] = all_factors.each_mut().map(|factors| factors.precondition(&local.rhs).unwrap());
        let error = compute_relative_error(&actual, &expected);
        assert!(error < 1e-12, "relative error {error:e} in M^-1 r: {case}");
        let three_iterations = Stop { max_iterations: 3, ..Stop::default() };
        let [expected, actual] =
            all_factors.each_mut().map(|factors| factors.solve(&local.rhs, &three_iterations).unwrap().x);
        let error = compute_relative_error(&actual, &expected);
        assert!(error < 1e-8, "relative error {error:e} in x: {case}");
    }
    for device in common::list_devices() {
        let mut analysis = device.across(cluster).analyse(&local.matrix, &common::create_kk_settings()).unwrap();
        let solution = analysis.factor(&local.matrix).unwrap().solve(&local.rhs, &Stop::default()).unwrap();
        assert_eq!((solution.status, analysis.resolved().precision), (Status::Converged, Precision::Mixed));
        assert!(compute_relative_residual(&global.matrix.to_whole().unwrap(), &solution.x, &global.rhs) < 1.01e-6);
    }
}

#[test]
fn matches_single_process_on_one_to_four_ranks() {
    for rank_count in 1..=4 {
        Cluster::of_threads(rank_count, |cluster| assert_matches_single_process(&cluster));
    }
}

#[cfg(feature = "mpi")]
#[test]
#[ignore = "needs mpirun"]
fn matches_single_process_under_mpi() {
    let job = darcybench::cluster::Mpi::start().unwrap();
    assert_matches_single_process(&job.world());
}

/// Rewrites the indices of a Matrix Market coordinate file.
fn convert_to_zero_based(text: &str) -> String {
    let header_line_count = 1 + text.lines().take_while(|line| line.starts_with('%')).count();
    let mut lines: Vec<String> = text.lines().map(str::to_owned).collect();
    for line in &mut lines[header_line_count..] {
        let fields: Vec<&str> = line.split(' ').collect();
        let [row, column] = [0, 1].map(|index| fields[index].parse::<u32>().unwrap() - 1);
        *line = format!("{row} {column} {}", fields[2]);
    }
    lines.join("\n") + "\n"
}

#[test]
fn loads_only_local_rows_for_either_index_base() {
    let directory = tempfile::tempdir().unwrap();
    let [one_based, zero_based] = ["one.mtx", "zero.mtx"].map(|name| directory.path().join(name));
    write_matrix(&one_based, &generate_irregular_matrix(1300, 2, false, 1), "").unwrap();
    std::fs::write(&zero_based, convert_to_zero_based(&std::fs::read_to_string(&one_based).unwrap())).unwrap();

    let global = find_source(&one_based).load(None, drop).unwrap();
    for path in [&one_based, &zero_based] {
        let local_systems =
            Cluster::of_threads(3, |cluster| find_source(path).load_across(Some(&cluster), None, drop).unwrap());
        assert!(local_systems.iter().all(|local| local.fingerprint == global.fingerprint));
        let values: Vec<f64> = local_systems.iter().flat_map(|local| local.matrix.values()).copied().collect();
        assert_eq!(values, global.matrix.values());

        let is_rejected = Cluster::of_threads(2, |cluster| {
            find_source([&one_based, path][cluster.rank()]).load_across(Some(&cluster), None, drop).is_err()
        });
        assert_eq!(is_rejected, [path != &one_based; 2], "all ranks must read identical files");
    }
}

#[test]
fn solves_unsymmetric_patterns_at_extreme_magnitudes() {
    for (block_size, scale) in [(1, 1.0), (4, 1e150)] {
        let matrix = map_entries(&generate_irregular_matrix(900, block_size, false, 2), |_, _, value| scale * value);
        let rhs = generate_random_vector(matrix.unknown_count(), 3);
        let settings = Settings { parts: Some(40), overlap_threshold: Some(0.0), ..common::create_kk_settings() };
        Cluster::of_threads(5, |cluster| {
            let mut analysis = Device::cpu(Some(2)).unwrap().across(&cluster).analyse(&matrix, &settings).unwrap();
            let solution = analysis.factor(&matrix).unwrap().solve(&rhs, &Stop::default()).unwrap();
            assert!(compute_relative_residual(&matrix, &solution.x, &rhs) < 1.01e-6);
        });
    }
}

/// Analyses and factors on three ranks, and returns the error that all of them must report.
fn get_collective_error(matrix: &BlockMatrix, get_rank_settings: impl Fn(usize) -> Settings + Sync) -> Error {
    let errors = Cluster::of_threads(3, |cluster| {
        let analysis = Device::cpu(None).unwrap().across(&cluster).analyse(matrix, &get_rank_settings(cluster.rank()));
        analysis.and_then(|mut analysis| analysis.factor(matrix).map(drop)).unwrap_err()
    });
    assert!(errors.iter().all(|error| *error == errors[0]), "{errors:?}");
    errors[0].clone()
}

#[test]
fn propagates_setup_errors_to_all_ranks() {
    let matrix = generate_irregular_matrix(60, 1, false, 1);
    assert_matches!(
        get_collective_error(&matrix, |rank| Settings {
            max_memory: (rank == 2).then_some(1),
            ..common::create_kk_settings()
        }),
        Error::MemoryLimit { limit_bytes: 1, .. }
    );
    assert_matches!(
        get_collective_error(&matrix, |_| Settings { precond: Precond::Cpr, ..Settings::default() }),
        Error::InvalidSetting { name, expected, value }
            if name == "precond" && expected.contains("several ranks") && value == "cpr"
    );
    assert_matches!(
        get_collective_error(&matrix, |_| Settings { parts: Some(2), ..common::create_kk_settings() }),
        Error::InvalidSetting { name, expected, value }
            if name == "parts" && expected.contains("at least 3") && value == "2"
    );
    let zero_row = map_entries(&matrix, |row, _, value| if row == 41 { 0.0 } else { value });
    assert_matches!(
        get_collective_error(&zero_row, |_| Settings { precond: Precond::BlockJacobi, ..Settings::default() }),
        Error::SingularPivot { cell: 41, .. }
    );
}

#[test]
fn rejects_different_systems_on_all_ranks() {
    Cluster::of_threads(2, |cluster| {
        let source = find_source(["quick:3k", "quick:12k"][cluster.rank()]);
        let message = source.load_across(Some(&cluster), None, drop).err().unwrap().to_string();
        assert!(message.starts_with("on rank 1: "), "{message}");
    });
}

#[test]
fn propagates_solve_argument_errors_to_all_ranks() {
    let matrix = generate_irregular_matrix(60, 1, false, 1);
    Cluster::of_threads(2, |cluster| {
        let mut analysis =
            Device::cpu(None).unwrap().across(&cluster).analyse(&matrix, &common::create_kk_settings()).unwrap();
        let mut factors = analysis.factor(&matrix).unwrap();
        let mut get_error = |rhs_value: f64, stop| factors.solve(&[rhs_value; 60], &stop).unwrap_err();
        let rank_dependent_stop = Stop { max_iterations: 1 + cluster.rank(), ..Stop::default() };
        assert_matches!(get_error(1.0, rank_dependent_stop), Error::Invalid(message) if message.contains("same settings"));
        let error = get_error([1.0, f64::NAN][cluster.rank()], Stop::default());
        assert_eq!(error, Error::NotFinite { operand: Operand::Rhs, index: 0 });
    });
}

#[test]
fn measures_ranks_on_different_devices() {
    let devices = common::list_devices();
    Cluster::of_threads(devices.len(), |cluster| {
        let problem = find_source("quick:3k").load_across(Some(&cluster), None, drop).unwrap();
        let case =
            Case::new(devices[cluster.rank()].clone().across(&cluster), common::create_kk_settings(), Stop::default());
        let outcome = BenchmarkRunner::new(Protocol::ONCE, RunEnvironment::from_current_process())
            .measure_solve(&case, &problem, None)
            .unwrap();
        assert_eq!(outcome.measurement.record.status, Status::Converged);
    });
}
