//! Statuses, errors, precision and profiles of solves through the public API, on every device.

mod common;

use std::assert_matches;

use common::reference::solve_bicgstab;
use common::solve_system;
use common::systems::{
    System, add_scaled, assemble_matrix, compute_relative_error, compute_relative_residual, generate_irregular_matrix,
    generate_newton_sequence, generate_random_vector, map_entries, multiply_vector, scale_vector,
};
use darcybench::generate::Field;
use darcybench::{
    BlockMatrix, Cutting, Device, DeviceKind, Error, Operand, Operation, Precision, Precond, Settings, Solution,
    Status, Stop,
};

fn assert_converges(device: &Device, matrix: &BlockMatrix, rhs: &[f64], settings: &Settings, stop: &Stop) -> Solution {
    let solution = solve_system(device, matrix, rhs, settings, stop).unwrap();
    assert_eq!(solution.status, Status::Converged, "{device:?}, {settings:?}");
    assert!(compute_relative_residual(matrix, &solution.x, rhs) <= stop.tolerance * 1.001, "{device:?}, {settings:?}");
    solution
}

fn create_settings(precond: Precond) -> Settings {
    Settings { precond, ..Settings::default() }
}

fn limit_iterations(max_iterations: usize) -> Stop {
    Stop { max_iterations, ..Stop::default() }
}

/// A scalar matrix that stores every entry.
fn assemble_dense<const N: usize>(rows: [[f64; N]; N]) -> BlockMatrix {
    assemble_matrix(N, itertools::iproduct!(0..N, 0..N).map(|(i, j)| (i, j, rows[i][j])))
}

#[test]
fn reuses_analysis_along_newton_sequence() {
    let [first, later @ ..] = generate_newton_sequence();
    let find_zeros = |matrix: &BlockMatrix| matrix.values().iter().map(|&value| value == 0.0).collect::<Vec<_>>();
    assert!(later.iter().all(|system| find_zeros(&system.matrix) != find_zeros(&first.matrix)));
    for device in common::list_devices() {
        let mut analysis =
            device.analyse(&first.matrix, &Settings { parts: Some(6), ..common::create_kk_settings() }).unwrap();
        for System { matrix, rhs } in &later {
            let solution = analysis.factor(matrix).unwrap().solve(rhs, &Stop::default()).unwrap();
            assert_eq!(solution.status, Status::Converged, "{device:?}");
            assert!(compute_relative_residual(matrix, &solution.x, rhs) <= 1e-6, "{device:?}");
        }
        assert_eq!(analysis.resolved().precision, Precision::Mixed);
    }
}

#[test]
fn reaches_tight_tolerance_reproducibly_in_mixed_precision() {
    let System { matrix, rhs } = System::from_field(&Field::new([24, 20, 9], 3, 5));
    let settings = Settings { parts: Some(12), ..common::create_kk_settings() };
    let stop = Stop { tolerance: 1e-10, ..Stop::default() };
    for device in common::list_devices() {
        let first = assert_converges(&device, &matrix, &rhs, &settings, &stop);
        let mut analysis = device.analyse(&matrix, &settings).unwrap();
        for _ in 0..2 {
            assert!(analysis.factor(&matrix).unwrap().solve(&rhs, &stop).unwrap().x == first.x, "{device:?}");
        }
        assert_eq!(analysis.resolved().precision, Precision::Mixed);
    }
    let [serial, parallel] = [1, 3].map(|thread_count| {
        assert_converges(&Device::cpu(Some(thread_count)).unwrap(), &matrix, &rhs, &settings, &stop).x
    });
    assert!(serial == parallel, "the solution depends on the thread count");
}

#[test]
fn stops_immediately_on_exact_solution() {
    // The constant vector is an eigenvector, and all norms and pivots are powers of two. So the half step is exact,
    // and omega would be 0 / 0.
    let matrix =
        assemble_dense([[2.0, 2.0, 0.0, 0.0], [-2.0, 6.0, 0.0, 0.0], [0.0, 0.0, 2.0, 2.0], [0.0, 0.0, -2.0, 6.0]]);
    for (device, precond) in itertools::iproduct!(common::list_devices(), [Precond::Kk, Precond::None]) {
        let solve_exactly = |matrix: &BlockMatrix, rhs: &[f64]| {
            let solution = solve_system(&device, matrix, rhs, &create_settings(precond), &Stop::default()).unwrap();
            (solution.status, solution.iterations, solution.x)
        };
        assert_eq!(solve_exactly(&matrix, &[2.0; 4]), (Status::Converged, 1, vec![0.5; 4]));
        assert_eq!(solve_exactly(&matrix, &[0.0; 4]), (Status::Converged, 0, vec![0.0; 4]));
        // A decoupled row is solved directly.
        assert_eq!(solve_exactly(&assemble_dense([[4.0]]), &[2.0]), (Status::Converged, 0, vec![0.5]));
    }
}

#[test]
fn distinguishes_iteration_limit_stagnation_and_breakdown() {
    let (matrix, rhs) = (generate_irregular_matrix(200, 3, false, 1), generate_random_vector(600, 2));
    let unpreconditioned = create_settings(Precond::None);
    // `(r, A r) = 0` for every `r`, so each restart breaks down too.
    let skew_symmetric =
        assemble_dense([[0.0, 1.0, 1.0, 0.0], [-1.0, 0.0, 0.0, 1.0], [-1.0, 0.0, 0.0, -1.0], [0.0, -1.0, 1.0, 0.0]]);
    for device in common::list_devices() {
        let solution = solve_system(&device, &matrix, &rhs, &unpreconditioned, &limit_iterations(3)).unwrap();
        assert_eq!((solution.status, solution.iterations), (Status::MaxIterations, 3));

        let unattainable = Stop { tolerance: 1e-20, ..Stop::default() };
        let solution = solve_system(&device, &matrix, &rhs, &create_settings(Precond::Kk), &unattainable).unwrap();
        assert_eq!(solution.status, Status::Stagnated);
        assert!(solution.residual < 1e-14 && solution.iterations < 200);

        let unit_rhs = [1.0, 0.0, 0.0, 0.0];
        let solution = solve_system(&device, &skew_symmetric, &unit_rhs, &unpreconditioned, &Stop::default()).unwrap();
        assert_eq!((solution.status, solution.residual), (Status::Breakdown, 1.0));
    }
}

/// With `b = e_1`, iteration 1 has `alpha = 1`, `s = (0, -1, -1)` and `t = (0, -1, -2)`, all without rounding. So
/// `rho = (b, s - omega t)` is exactly zero while the residual is not: iteration 2 has a Lanczos breakdown.
#[test]
fn restarts_after_lanczos_breakdown_and_converges() {
    let (matrix, rhs) = (assemble_dense([[1.0, 0.5, -0.5], [1.0, 1.0, 0.0], [1.0, 1.0, 1.0]]), [1.0, 0.0, 0.0]);
    let run_reference =
        |rhs: &[f64], iterations| solve_bicgstab(&matrix, rhs, &limit_iterations(iterations), <[f64]>::to_vec).x;
    assert!(run_reference(&rhs, 3).iter().all(|value| value.is_nan()), "plain BiCGStab must break down");
    let first_iterate = run_reference(&rhs, 1);
    let first_residual = add_scaled(&rhs, -1.0, &multiply_vector(&matrix.to_sprs(), &first_iterate));

    // The diagonal is 1, so Jacobi runs the preconditioner's kernels on the same recurrence.
    let jacobi = Settings { parts: Some(3), precision: Precision::Double, ..create_settings(Precond::BlockJacobi) };
    for (device, settings) in itertools::iproduct!(common::list_devices(), [create_settings(Precond::None), jacobi]) {
        // After the two iterations, the iterates are those of a new recurrence from the first iterate.
        for restarted_iterations in 0..=2 {
            let expected = add_scaled(&first_iterate, 1.0, &run_reference(&first_residual, restarted_iterations));
            let stop = limit_iterations(2 + restarted_iterations);
            let actual = solve_system(&device, &matrix, &rhs, &settings, &stop).unwrap().x;
            assert!(
                compute_relative_error(&actual, &expected) < 1e-12,
                "{actual:?}, expected {expected:?}: {stop:?}, {device:?}"
            );
        }
        let solution = assert_converges(&device, &matrix, &rhs, &settings, &Stop::default());
        assert_eq!(solution.iterations, 2 + matrix.unknown_count());
    }
}

#[test]
fn reports_cell_of_singular_pivot() {
    // 49 times its rounded reciprocal is not 1, so the pivot does not cancel exactly.
    let scalar_matrix = assemble_dense([[2.0, 0.0, 0.0], [0.0, 49.0, 49.0], [0.0, 49.0, 49.0]]);
    let block_matrix = BlockMatrix::from_sprs(scalar_matrix.to_sprs().view(), Some(3)).unwrap();
    for device in common::list_devices() {
        let get_error = |matrix, precond| {
            solve_system(&device, matrix, &[1.0; 3], &create_settings(precond), &Stop::default()).unwrap_err()
        };
        assert_eq!(get_error(&block_matrix, Precond::Kk), Error::SingularPivot { cell: 0, part: 0 });
        let error = get_error(&scalar_matrix, Precond::Ilu0);
        assert_eq!(error, Error::SingularPivot { cell: 2, part: 0 });
        assert!(error.to_string().contains("cell 3"), "{error}");
    }
}

#[test]
fn reports_same_singular_pivot_on_every_device() {
    let (matrix, rhs) = (generate_irregular_matrix(1000, 1, true, 1), generate_random_vector(1000, 2));
    let zero_diagonal = map_entries(&matrix, |row, column, value| if row + column == 0 { 0.0 } else { value });
    // Two cells that are coupled only to each other, and whose second pivot cancels.
    let singular_pair =
        map_entries(&matrix, |row, column, value| match [row, column].map(|cell| cell == 987 || cell == 988) {
            [true, true] => 49.0,
            [false, false] => value,
            _ => 0.0,
        });
    let four_ranges = Settings { parts: Some(4), cutting: Cutting::Ranges, ..create_settings(Precond::Kk) };
    for device in common::list_devices() {
        for (matrix, cell, part) in [(&zero_diagonal, 0, 0), (&singular_pair, 988, 3)] {
            let get_error = |settings| solve_system(&device, matrix, &rhs, settings, &Stop::default()).unwrap_err();
            let ilu0 = create_settings(Precond::Ilu0);
            assert_eq!(get_error(&ilu0), Error::SingularPivot { cell, part: 0 }, "{device:?}");
            assert_eq!(get_error(&four_ranges), Error::SingularPivot { cell, part }, "{device:?}");
        }
    }
}

#[test]
fn solves_system_with_dense_row_and_column() {
    const ROW_COUNT: usize = 2000;
    let (dense_row, sparse_matrix) = (ROW_COUNT / 2, generate_irregular_matrix(ROW_COUNT, 1, false, 1).to_sprs());
    let mut entries: Vec<_> = sparse_matrix.iter().map(|(&value, (row, column))| (row, column, value)).collect();
    for other in (0..ROW_COUNT).step_by(3) {
        entries.extend([(dense_row, other, -0.2), (other, dense_row, -0.1), (dense_row, dense_row, 0.2)]);
    }
    let (matrix, rhs) = (assemble_matrix(ROW_COUNT, entries), generate_random_vector(ROW_COUNT, 2));
    assert!(matrix.pattern().row_columns(dense_row).len() > 600);
    for (device, precond) in itertools::iproduct!(common::list_devices(), [Precond::Ilu0, Precond::Kk, Precond::Cpr]) {
        let settings = Settings { parts: Some(5), ..create_settings(precond) };
        assert_converges(&device, &matrix, &rhs, &settings, &Stop::default());
    }
}

#[test]
fn solves_systems_of_extreme_magnitude() {
    let (matrix, rhs) = (generate_irregular_matrix(200, 3, true, 1), generate_random_vector(600, 2));
    for (device, scale, precond) in
        itertools::iproduct!(common::list_devices(), [1e-150, 1e150], [Precond::Kk, Precond::None])
    {
        let (scaled_matrix, scaled_rhs) =
            (map_entries(&matrix, |_, _, value| scale * value), scale_vector(&rhs, scale));
        let solution =
            solve_system(&device, &scaled_matrix, &scaled_rhs, &create_settings(precond), &Stop::default()).unwrap();
        assert_eq!(solution.status, Status::Converged, "{scale:e}, {precond}, {device:?}");
        assert!(compute_relative_residual(&matrix, &solution.x, &rhs) <= 1e-6);
    }
}

#[test]
fn switches_to_double_for_values_outside_f32_range() {
    let matrix =
        map_entries(
            &generate_irregular_matrix(200, 3, false, 1),
            |row, _, value| if row < 300 { 1e-60 * value } else { value },
        );
    let rhs = multiply_vector(&matrix.to_sprs(), &generate_random_vector(600, 2));
    for device in common::list_devices() {
        let mut analysis = device.analyse(&matrix, &common::create_kk_settings()).unwrap();
        let solution = analysis.factor(&matrix).unwrap().solve(&rhs, &Stop::default()).unwrap();
        assert_eq!((solution.status, analysis.resolved().precision), (Status::Converged, Precision::Double));
        assert!(compute_relative_residual(&matrix, &solution.x, &rhs) <= 1e-6);
    }
}

#[test]
fn solves_badly_scaled_rows_and_columns_in_both_precisions() {
    let System { matrix, rhs } = System::from_field(&Field::new([10, 8, 5], 3, 2));
    for (device, decades) in itertools::iproduct!(common::list_devices(), [4.0, 12.0, 100.0]) {
        let scales: Vec<f64> =
            generate_random_vector(rhs.len(), 3).iter().map(|unit| 10f64.powf(decades * unit)).collect();
        let row_scaled = map_entries(&matrix, |row, _, value| scales[row] * value);
        let row_scaled_rhs: Vec<f64> = rhs.iter().zip(&scales).map(|(value, scale)| value * scale).collect();
        let column_scaled = map_entries(&matrix, |_, column, value| scales[column] * value);
        for (precision, max_iterations) in itertools::iproduct!([Precision::Double, Precision::Mixed], [100, 1000]) {
            let (settings, stop) =
                (Settings { precision, ..common::create_kk_settings() }, limit_iterations(max_iterations));
            assert_converges(&device, &row_scaled, &row_scaled_rhs, &settings, &stop);
            assert_converges(&device, &column_scaled, &rhs, &settings, &stop);
        }
    }
}

/// The Laplacian of a cycle graph with small integer weights, so that every row and column sums to exactly zero.
fn assemble_cycle_laplacian(cell_count: usize, seed: u64) -> BlockMatrix {
    let mut entries = Vec::new();
    for (i, sample) in generate_random_vector(cell_count, seed).into_iter().enumerate() {
        let (j, weight) = ((i + 1) % cell_count, (2.0 + sample).round());
        entries.extend([(i, i, weight), (j, j, weight), (i, j, -weight), (j, i, -weight)]);
    }
    assemble_matrix(cell_count, entries)
}

/// On an inconsistent system the iterate grows until its residual is only rounding error, which can be exactly zero.
#[test]
fn converges_on_singular_system_only_if_consistent() {
    for device in common::list_devices() {
        let seed_count = if device.info().kind == DeviceKind::Native { 300 } else { 6 };
        for seed in 0..seed_count {
            let cell_count = 4 + seed as usize % 9;
            let matrix = assemble_cycle_laplacian(cell_count, seed);
            let consistent_rhs = multiply_vector(&matrix.to_sprs(), &generate_random_vector(cell_count, 1));
            let inconsistent_rhs: Vec<f64> = (0..cell_count).map(|cell| f64::from(cell == 0)).collect();
            for settings in [Precond::None, Precond::Kk].map(create_settings) {
                assert_converges(&device, &matrix, &consistent_rhs, &settings, &Stop::default());
                let solution = solve_system(&device, &matrix, &inconsistent_rhs, &settings, &Stop::default()).unwrap();
                assert_ne!(solution.status, Status::Converged, "{solution:?}, seed {seed}, {device:?}");
                assert!(solution.residual.is_finite() && solution.x.iter().all(|value| value.is_finite()));
            }
        }
    }
}

#[test]
fn counts_each_iteration_once_in_profile_and_trace() {
    let System { matrix, rhs } = System::from_field(&Field::new([24, 20, 9], 3, 5));
    // The matrix in f32, its off-diagonal column indices, and the input, output and shadow vectors.
    let off_diagonal_count = matrix.pattern().block_count() - matrix.block_row_count();
    let max_bytes = 4 * matrix.entry_count() + 4 * off_diagonal_count + 20 * matrix.unknown_count();
    for device in common::list_devices() {
        let mut analysis =
            device.analyse(&matrix, &Settings { parts: Some(12), ..common::create_kk_settings() }).unwrap();
        let mut factors = analysis.factor(&matrix).unwrap();
        let iterations = factors.solve(&rhs, &Stop::default()).unwrap().iterations;
        let (solution, trace) = factors.trace(&rhs, &Stop::default()).unwrap();
        assert_eq!(trace.len(), solution.iterations);
        assert!(trace[0] > 1e-3 && (trace[trace.len() - 1] / solution.residual - 1.0).abs() < 0.1, "{trace:?}");

        let costs = factors.profile(&rhs, &Stop::default()).unwrap();
        let find_cost = |operation| costs.iter().find(|cost| cost.operation == operation).unwrap();
        assert_eq!(find_cost(Operation::Direction).call_count, iterations);
        assert_eq!(find_cost(Operation::SecondProduct).call_count, iterations);
        let spmv_bytes = find_cost(Operation::FirstProduct).bytes as usize / iterations;
        assert!(max_bytes / 2 < spmv_bytes && spmv_bytes <= max_bytes, "{spmv_bytes} of {max_bytes} on {device:?}");
    }
}

#[test]
fn overestimates_memory_by_at_most_25_percent() {
    let matrix = System::from_field(&Field::new([30, 30, 12], 3, 5)).matrix;
    for (device, (parts, overlap)) in itertools::iproduct!(common::list_devices(), [(1, 1), (30, 0), (300, 2)]) {
        let settings =
            Settings { parts: Some(parts), overlap, overlap_threshold: Some(0.0), ..common::create_kk_settings() };
        let allocated_bytes = device.analyse(&matrix, &settings).unwrap().device_bytes();
        let analyse_with_limit =
            |bytes| device.analyse(&matrix, &Settings { max_memory: Some(bytes), ..settings.clone() }).err();
        let error = analyse_with_limit(allocated_bytes - 1);
        let Some(Error::MemoryLimit { required_bytes, limit_bytes, limit_name }) = error else {
            panic!("expected MemoryLimit, got {error:?}: {parts} subdomains on {device:?}");
        };
        assert_eq!((limit_bytes, limit_name.as_str()), (allocated_bytes - 1, "max_memory"));
        assert!((allocated_bytes..=allocated_bytes / 4 * 5).contains(&required_bytes), "{parts} on {device:?}");
        assert_eq!(analyse_with_limit(required_bytes), None, "{parts} subdomains on {device:?}");
    }
}

#[test]
fn rejects_invalid_settings_with_their_values() {
    let (matrix, device) = (generate_irregular_matrix(20, 1, false, 1), Device::cpu(None).unwrap());
    let get_error = |settings, stop| solve_system(&device, &matrix, &[1.0; 20], &settings, &stop).unwrap_err();
    assert_matches!(
        get_error(Settings { parts: Some(21), ..common::create_kk_settings() }, Stop::default()),
        Error::InvalidSetting { name, expected, value }
            if name == "parts" && expected.contains("20 cells") && value == "21"
    );
    assert_matches!(
        get_error(Settings { overlap_threshold: Some(-1.0), ..common::create_kk_settings() }, Stop::default()),
        Error::InvalidSetting { name, value, .. } if name == "overlap_threshold" && value == "-1"
    );
    assert_matches!(
        get_error(common::create_kk_settings(), Stop { tolerance: f64::NAN, ..Stop::default() }),
        Error::InvalidSetting { name, value, .. } if name == "tolerance" && value == "NaN"
    );
}

#[test]
fn rejects_invalid_rhs_and_different_pattern() {
    let matrix = generate_irregular_matrix(20, 1, false, 1);
    let mut analysis = Device::cpu(None).unwrap().analyse(&matrix, &common::create_kk_settings()).unwrap();
    let mut factors = analysis.factor(&matrix).unwrap();
    let mut get_error = |rhs: &[f64]| factors.solve(rhs, &Stop::default()).unwrap_err();
    assert_eq!(get_error(&[1.0; 19]), Error::LengthMismatch { operand: Operand::Rhs, expected: 20, actual: 19 });
    let mut rhs = [1.0; 20];
    rhs[7] = f64::NAN;
    assert_eq!(get_error(&rhs), Error::NotFinite { operand: Operand::Rhs, index: 7 });
    assert_eq!(analysis.factor(&generate_irregular_matrix(20, 1, false, 2)).err(), Some(Error::PatternMismatch));
}
