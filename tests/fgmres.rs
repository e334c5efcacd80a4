//! FGMRES, which exercises each back end's plain kernels: preconditioner, SpMV, dot products and linear combinations.

mod common;

use common::systems::{
    compute_relative_error, compute_relative_residual, generate_irregular_matrix, generate_random_vector,
};
use darcybench::cluster::Cluster;
use darcybench::generate::Field;
use darcybench::{Device, Krylov, Precision, Precond, Settings, Status, Stop};

fn create_settings(precond: Precond, precision: Precision) -> Settings {
    Settings { krylov: Some(Krylov::Fgmres), precond, precision, parts: Some(6), ..Settings::default() }
}

/// Only a correct Arnoldi process gives residual estimates that equal the true residual and never grow.
fn check_arnoldi_process(device: &Device, precond: Precond) -> Vec<f64> {
    let system = Field::new([10, 9, 5], 3, 1).generate().unwrap();
    let settings = Settings { overlap_threshold: Some(0.1), ..create_settings(precond, Precision::Double) };
    let mut analysis = device.analyse(&system.matrix, &settings).unwrap();
    let stop =
        Stop { tolerance: 1e-100, max_iterations: if precond == Precond::Cpr { 4 } else { 11 }, ..Stop::default() };
    let (solution, trace) = analysis.factor(&system.matrix).unwrap().trace(&system.rhs, &stop).unwrap();
    let true_residual = compute_relative_residual(&system.matrix, &solution.x, &system.rhs);
    assert_eq!(trace.len(), stop.max_iterations);
    assert!(trace.is_sorted_by(|earlier, later| earlier >= later), "{trace:?}");
    assert!(
        (trace[trace.len() - 1] / true_residual - 1.0).abs() < 1e-4,
        "{precond} on {device:?}: {true_residual:e}, {trace:?}"
    );
    solution.x
}

#[test]
fn minimises_residual_alike_on_every_device_and_on_ranks() {
    for precond in [Precond::None, Precond::Kk, Precond::Cpr] {
        let expected = check_arnoldi_process(&Device::cpu(Some(1)).unwrap(), precond);
        for device in common::list_devices() {
            assert!(
                compute_relative_error(&check_arnoldi_process(&device, precond), &expected) < 1e-6,
                "{precond} on {device:?}"
            );
            if precond != Precond::Cpr {
                let solutions =
                    Cluster::of_threads(2, |cluster| check_arnoldi_process(&device.clone().across(&cluster), precond));
                assert!(
                    compute_relative_error(&solutions[0], &expected) < 1e-6,
                    "{precond} on two ranks of {device:?}"
                );
            }
        }
    }
}

#[test]
fn converges_across_restarts_in_mixed_precision() {
    let system = Field::new([12, 10, 6], 3, 1).generate().unwrap();
    for (device, precond) in itertools::iproduct!(common::list_devices(), [Precond::Kk, Precond::Cpr]) {
        let mut analysis = device.analyse(&system.matrix, &create_settings(precond, Precision::Mixed)).unwrap();
        let stop = Stop { tolerance: 1e-10, ..Stop::default() };
        let solution = analysis.factor(&system.matrix).unwrap().solve(&system.rhs, &stop).unwrap();
        assert_eq!((solution.status, analysis.resolved().precision), (Status::Converged, Precision::Mixed));
        assert!(compute_relative_residual(&system.matrix, &solution.x, &system.rhs) < 1.01e-10);
        assert!(
            precond == Precond::Cpr || solution.iterations > 20,
            "no restart in {} iterations",
            solution.iterations
        );
    }
}

#[test]
fn stagnates_below_rounding_error() {
    let (matrix, rhs) = (generate_irregular_matrix(200, 3, false, 1), generate_random_vector(600, 2));
    let mut analysis =
        Device::cpu(None).unwrap().analyse(&matrix, &create_settings(Precond::Kk, Precision::Double)).unwrap();
    let solution =
        analysis.factor(&matrix).unwrap().solve(&rhs, &Stop { tolerance: 1e-20, ..Stop::default() }).unwrap();
    assert!(solution.status == Status::Stagnated && solution.residual < 1e-14, "{}", solution.status);
}
