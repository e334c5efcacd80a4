//! One `Solver` along a sequence: weights, rebuilds, repairs, fallbacks and the choice of preconditioner.

mod common;

use common::systems::{
    System, compute_relative_residual, generate_irregular_matrix, generate_newton_sequence, generate_random_vector,
    map_entries, multiply_vector, scale_blocks,
};
use darcybench::generate::Field;
use darcybench::{
    Analysis, BlockMatrix, Device, ErrorKind, Krylov, Precision, Precond, Settings, SolveResult, Solver, Status, Stop,
    UpdatePolicy, Weights,
};

fn generate_system() -> System {
    System::from_field(&Field::new([30, 30, 10], 3, 1))
}

fn create_cpu() -> Device {
    Device::cpu(Some(1)).unwrap()
}

fn create_cpr_settings() -> Settings {
    Settings { precond: Precond::Cpr, ..Settings::default() }
}

fn create_solver(device: &Device, matrix: &BlockMatrix, settings: &Settings) -> Solver {
    let pattern = matrix.pattern();
    Solver::new(device, matrix.block_size(), pattern.row_offsets(), pattern.column_indices(), settings).unwrap()
}

fn get_analysis(solver: &Solver) -> &Analysis {
    solver.analysis().unwrap()
}

/// Solves from zero, and verifies the solution.
fn solve_system(solver: &mut Solver, matrix: &BlockMatrix, rhs: &[f64]) -> SolveResult {
    let mut x = vec![0.0; rhs.len()];
    let result = solver.update_and_solve(matrix.values(), rhs, &mut x, &Stop::default()).unwrap();
    assert_eq!(result.status, Status::Converged);
    assert!(compute_relative_residual(matrix, &x, rhs) < 1.01e-6);
    result
}

fn count_iterations(solver: &mut Solver, matrix: &BlockMatrix, rhs: &[f64]) -> usize {
    let result = solve_system(solver, matrix, rhs);
    result.iterations + result.failed_iterations
}

fn count_fresh_iterations(device: &Device, matrix: &BlockMatrix, rhs: &[f64], settings: &Settings) -> usize {
    count_iterations(&mut create_solver(device, matrix, settings), matrix, rhs)
}

/// Couplings too weak to coarsen, as in a simulation's first Jacobian.
fn weaken_couplings(matrix: &BlockMatrix) -> BlockMatrix {
    scale_blocks(matrix, |row, column| if row == column { 1.0 } else { 0.01 })
}

#[test]
fn keeps_setup_for_similar_matrices() {
    let System { matrix, rhs } = generate_system();
    let mut solver = create_solver(&create_cpu(), &matrix, &Settings::default());
    let fresh = count_iterations(&mut solver, &matrix, &rhs);
    for step in 0..6 {
        let similar_matrix = scale_blocks(&matrix, |row, _| 1.0 + 0.02 * ((row + step) as f64).sin());
        assert!(count_iterations(&mut solver, &similar_matrix, &rhs) <= fresh + 2);
    }
    assert_eq!(get_analysis(&solver).rebuild_count(), 0);
}

#[test]
fn repairs_degrading_solve_at_once() {
    let System { matrix, rhs } = generate_system();
    for device in common::list_devices() {
        let fresh = count_fresh_iterations(&device, &matrix, &rhs, &create_cpr_settings());
        let mut solver = create_solver(&device, &matrix, &create_cpr_settings());
        solve_system(&mut solver, &weaken_couplings(&matrix), &rhs);
        let repaired = count_iterations(&mut solver, &matrix, &rhs);
        assert!(repaired <= fresh + 20, "{repaired} iterations against {fresh} on {device:?}");
        assert!(count_iterations(&mut solver, &matrix, &rhs) <= fresh + 2);
    }
}

#[test]
fn rebuilds_at_next_update_if_repair_is_off() {
    let System { matrix, rhs } = generate_system();
    let settings = Settings { repair: false, krylov: Some(Krylov::Bicgstab), ..create_cpr_settings() };
    let mut solver = create_solver(&create_cpu(), &matrix, &settings);
    solve_system(&mut solver, &weaken_couplings(&matrix), &rhs);
    let degraded = count_iterations(&mut solver, &matrix, &rhs);
    assert_eq!(get_analysis(&solver).rebuild_count(), 0);
    let rebuilt = count_iterations(&mut solver, &matrix, &rhs);
    assert_eq!(get_analysis(&solver).rebuild_count(), 1);
    assert!(3 * rebuilt < degraded, "{rebuilt} iterations after {degraded}");
}

#[test]
fn forbids_forces_and_requests_rebuilds() {
    let System { matrix, rhs } = generate_system();
    let (rebuild, repartition) = (UpdatePolicy::Never, UpdatePolicy::Never);
    let mut solver = create_solver(&create_cpu(), &matrix, &Settings { rebuild, repartition, ..create_cpr_settings() });
    for matrix in [&weaken_couplings(&matrix), &matrix, &matrix] {
        solve_system(&mut solver, matrix, &rhs);
    }
    assert_eq!(get_analysis(&solver).rebuild_count(), 0);
    solver.request_rebuild();
    let rebuilt = count_iterations(&mut solver, &matrix, &rhs);
    solver.request_repartition();
    let repartitioned = count_iterations(&mut solver, &matrix, &rhs);
    assert_eq!(repartitioned, count_fresh_iterations(&create_cpu(), &matrix, &rhs, &create_cpr_settings()));
    assert!(rebuilt <= repartitioned + 2 && get_analysis(&solver).rebuild_count() == 2);

    let settings = Settings { rebuild: UpdatePolicy::Always, ..create_cpr_settings() };
    let mut solver = create_solver(&create_cpu(), &matrix, &settings);
    for expected_count in 0..3 {
        solve_system(&mut solver, &matrix, &rhs);
        assert_eq!(get_analysis(&solver).rebuild_count(), expected_count);
    }
}

#[test]
fn repartitions_once_partition_cuts_strong_couplings() {
    let System { matrix, rhs } = generate_system();
    // Inverting the couplings' strengths makes the partition cut the strongest.
    let get_strength = |row, column| matrix.get_block(matrix.pattern().find_block(row, column).unwrap())[4].abs();
    let misleading_matrix = scale_blocks(&matrix, |row, column| match row == column {
        true => 1.0,
        false => f64::from(get_strength(row, column) < 0.1 * get_strength(row, row)),
    });
    let settings = Settings { parts: Some(100), ..common::create_kk_settings() };
    let count_later_iterations = |repartition| {
        let mut solver = create_solver(&create_cpu(), &matrix, &Settings { repartition, ..settings.clone() });
        solve_system(&mut solver, &misleading_matrix, &rhs);
        solve_system(&mut solver, &matrix, &rhs);
        count_iterations(&mut solver, &matrix, &rhs)
    };
    let fresh = count_fresh_iterations(&create_cpu(), &matrix, &rhs, &settings);
    assert_eq!(count_later_iterations(UpdatePolicy::Auto), fresh);
    assert!(count_later_iterations(UpdatePolicy::Never) > fresh * 3 / 2);
}

#[test]
fn recomputes_true_impes_weights_for_each_matrix() {
    let System { matrix, rhs } = generate_system();
    // A change of the equations' units, which frozen weights would not follow.
    let units = [1e3, 1.0, 1e-3];
    let rescaled_matrix = map_entries(&matrix, |row, _, value| units[row % 3] * value);
    let rescaled_rhs: Vec<f64> = rhs.iter().zip(units.iter().cycle()).map(|(value, unit)| value * unit).collect();
    for device in common::list_devices() {
        let fresh = count_fresh_iterations(&device, &rescaled_matrix, &rescaled_rhs, &create_cpr_settings());
        let mut solver = create_solver(&device, &matrix, &create_cpr_settings());
        solve_system(&mut solver, &matrix, &rhs);
        let reused = count_iterations(&mut solver, &rescaled_matrix, &rescaled_rhs);
        assert!(reused <= fresh + 1 && fresh <= 20, "{reused} iterations against {fresh} on {device:?}");
        let analysis = get_analysis(&solver);
        assert_eq!((analysis.resolved().weights, analysis.rebuild_count()), (Some(Weights::TrueImpes), 0));
    }
}

#[test]
fn takes_quasi_impes_or_given_weights_for_scaled_rows() {
    let System { matrix, rhs } = System::from_field(&Field::new([20, 20, 8], 3, 1));
    let scales: Vec<f64> = generate_random_vector(rhs.len() / 3, 1).into_iter().map(|unit| 10f64.powf(unit)).collect();
    let scaled_matrix = scale_blocks(&matrix, |row, _| scales[row]);
    let scaled_rhs: Vec<f64> = rhs.iter().enumerate().map(|(row, value)| value * scales[row / 3]).collect();
    let weights: Vec<f64> = scales.iter().flat_map(|scale| [1.0, 1.0, 0.005].map(|weight| weight / scale)).collect();
    for device in common::list_devices() {
        let mut solver = create_solver(&device, &matrix, &create_cpr_settings());
        let quasi_impes = count_iterations(&mut solver, &scaled_matrix, &scaled_rhs);
        assert_eq!(get_analysis(&solver).resolved().weights, Some(Weights::QuasiImpes));
        let mut count_with_weights = |weights| {
            solver.set_weights(weights).unwrap();
            count_iterations(&mut solver, &scaled_matrix, &scaled_rhs)
        };
        let zeros = vec![0.0; weights.len()];
        let [given, useless, computed] = [Some(&weights[..]), Some(&zeros), None].map(&mut count_with_weights);
        assert!(given <= quasi_impes + 3 && useless > 2 * given, "{given}, {useless} and {quasi_impes} on {device:?}");
        assert_eq!(computed, quasi_impes);
        assert_eq!(solver.set_weights(Some(&weights[1..])).unwrap_err().kind(), ErrorKind::InvalidInput);
    }
}

#[test]
fn stays_in_reduced_precision_where_primary_variables_switch() {
    let System { matrix, rhs } = System::from_field(&Field::new([14, 12, 6], 3, 1));
    // In every other cell the third unknown is another quantity, in much smaller units.
    let matrix = map_entries(&matrix, |_, column, value| if column % 6 == 2 { 1e-12 * value } else { value });
    for (device, precond) in itertools::iproduct!(common::list_devices(), [Precond::Kk, Precond::Cpr]) {
        let settings = Settings { precond, pressure_index: Some(1), ..Settings::default() };
        let mut solver = create_solver(&device, &matrix, &settings);
        assert_eq!(solve_system(&mut solver, &matrix, &rhs).failed_iterations, 0);
        assert_eq!(get_analysis(&solver).resolved().precision, Precision::Mixed, "{precond} on {device:?}");
    }
}

#[test]
fn returns_to_reduced_precision_after_fallback() {
    let matrix = generate_irregular_matrix(200, 3, false, 1);
    let tiny_matrix = map_entries(&matrix, |row, _, value| if row < 300 { 1e-60 * value } else { value });
    let rhs = multiply_vector(&tiny_matrix.to_sprs(), &generate_random_vector(600, 2));
    let mut solver = create_solver(&create_cpu(), &matrix, &common::create_kk_settings());
    assert!(solve_system(&mut solver, &tiny_matrix, &rhs).failed_iterations <= 16);
    let precisions = [1.0, 2.0, 3.0, 4.0].map(|factor| {
        solve_system(&mut solver, &map_entries(&matrix, |_, _, value| factor * value), &rhs);
        get_analysis(&solver).resolved().precision
    });
    assert_eq!(precisions, [Precision::Double, Precision::Double, Precision::Double, Precision::Mixed]);
}

#[test]
fn chooses_kk_for_easy_systems_and_switches_to_cpr() {
    let System { matrix, rhs } = generate_system();
    let choose_precond =
        |matrix: &BlockMatrix| create_cpu().resolve_settings(matrix, &Settings::default()).unwrap().precond;
    assert_eq!(choose_precond(&matrix), Precond::Cpr);
    assert_eq!(choose_precond(&System::from_field(&Field::new([5, 5, 3], 3, 1)).matrix), Precond::Kk);

    // Couplings of both signs, as in central differences of strong convection.
    let convective_matrix =
        scale_blocks(&matrix, |row, column| 1.0 + 2.0 * (column as f64 - row as f64).clamp(-1.0, 1.0));
    assert_eq!(choose_precond(&convective_matrix), Precond::Kk);

    let mut solver = create_solver(&create_cpu(), &matrix, &Settings::default());
    let preconds = [&weaken_couplings(&matrix), &matrix, &matrix].map(|matrix| {
        solve_system(&mut solver, matrix, &rhs);
        get_analysis(&solver).resolved().precond
    });
    assert_eq!([preconds[0], preconds[2]], [Precond::Kk, Precond::Cpr]);
}

#[test]
fn returns_to_cpr_after_failed_solve() {
    let System { matrix, rhs } = generate_system();
    let mut solver = create_solver(&create_cpu(), &matrix, &Settings::default());
    let unattainable = Stop { tolerance: 1e-20, ..Stop::default() };
    let result = solver.update_and_solve(matrix.values(), &rhs, &mut vec![0.0; rhs.len()], &unattainable).unwrap();
    assert_eq!((result.status, get_analysis(&solver).resolved().precond), (Status::Stagnated, Precond::Kk));
    for factor in [1.1, 1.2] {
        solve_system(&mut solver, &scale_blocks(&matrix, |_, _| factor), &rhs);
    }
    assert_eq!(get_analysis(&solver).resolved().precond, Precond::Cpr);
}

#[test]
fn keeps_kk_if_cpr_exceeds_memory_limit() {
    let System { matrix, rhs } = generate_system();
    let kk_bytes = create_cpu().analyse(&matrix, &common::create_kk_settings()).unwrap().device_bytes();
    let settings = Settings { max_memory: Some(kk_bytes * 5 / 4), ..Settings::default() };
    let mut solver = create_solver(&create_cpu(), &matrix, &settings);
    for matrix in [&weaken_couplings(&matrix), &matrix, &matrix] {
        solve_system(&mut solver, matrix, &rhs);
    }
    assert_eq!(get_analysis(&solver).resolved().precond, Precond::Kk);
    let analysis = create_cpu().analyse(&matrix, &settings).unwrap();
    assert_eq!(analysis.resolved().precond, Precond::Kk);
}

#[test]
fn reads_values_in_place_with_same_results_and_errors() {
    let sequence = generate_newton_sequence();
    for device in common::list_devices() {
        let [mut borrowing, mut copying] =
            [(); 2].map(|()| create_solver(&device, &sequence[0].matrix, &Settings::default()));
        for (System { matrix, rhs }, invalid_value) in sequence.iter().zip([f64::NAN, f64::INFINITY, f64::NAN]) {
            let ([mut actual, mut expected], stop) = ([(); 2].map(|()| vec![0.0; rhs.len()]), Stop::default());
            let mut invalid_values = matrix.values().to_vec();
            invalid_values[1000] = invalid_value;
            let error = borrowing.update_and_solve(&invalid_values, rhs, &mut actual, &stop).unwrap_err();
            assert_eq!(error, copying.update_values(&invalid_values).unwrap_err());

            borrowing.update_and_solve(matrix.values(), rhs, &mut actual, &stop).unwrap();
            copying.update_values(matrix.values()).unwrap();
            assert_eq!(copying.solve_into(rhs, &mut expected, &stop).unwrap().status, Status::Converged);
            assert!(actual == expected, "{device:?}");
        }
    }
}
