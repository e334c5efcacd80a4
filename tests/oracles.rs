//! Identities that the Kaporin-Konshin preconditioner must satisfy. A misplaced mask would still converge, so they
//! are checked on `M^-1 r` itself.

mod common;

use std::sync::LazyLock;

use common::reference::{Ilu, Schwarz, compute_median_iterations, solve_bicgstab};
use common::systems::{
    System, compute_dot, compute_relative_error, generate_irregular_matrix, generate_multilateral_system,
    generate_norne_sized_system, generate_random_vector, map_entries,
};
use darcybench::generate::Field;
use darcybench::partition::{CouplingGraph, Partition};
use darcybench::{BlockMatrix, Cutting, Device, Precision, Precond, Settings, Status, Stop};

static LARGE_SYSTEM: LazyLock<System> = LazyLock::new(generate_norne_sized_system);
/// A sixth of that size, for the tests that run the slow serial reference or the full overlap many times.
static MEDIUM_SYSTEM: LazyLock<System> = LazyLock::new(|| generate_multilateral_system([19, 20, 22]));

/// Double precision, with an overlap that follows every edge.
fn create_settings(precond: Precond, parts: usize, overlap: usize) -> Settings {
    let precision = Precision::Double;
    Settings { precond, parts: Some(parts), overlap, overlap_threshold: Some(0.0), precision, ..Settings::default() }
}

fn apply_preconditioner(device: &Device, matrix: &BlockMatrix, settings: &Settings, r: &[f64]) -> Vec<f64> {
    device.analyse(matrix, settings).unwrap().factor(matrix).unwrap().precondition(r).unwrap()
}

fn generate_irregular_system(cell_count: usize, block_size: usize) -> System {
    System {
        matrix: generate_irregular_matrix(cell_count, block_size, false, 1),
        rhs: generate_random_vector(cell_count * block_size, 2),
    }
}

fn generate_systems(field_system: &System) -> [System; 3] {
    [generate_irregular_system(101, 1), generate_irregular_system(67, 3), field_system.clone()]
}

fn partition_matrix(matrix: &BlockMatrix, subdomain_count: usize) -> Partition {
    Partition::from_couplings(&CouplingGraph::from_matrix(matrix), subdomain_count)
}

/// Checks `M^-1 rhs` on every device, under each of the settings.
fn assert_preconditioned_rhs(System { matrix, rhs }: &System, expected: &[f64], all_settings: &[Settings]) {
    for (device, settings) in itertools::iproduct!(common::list_devices(), all_settings) {
        let error = compute_relative_error(&apply_preconditioner(&device, matrix, settings, rhs), expected);
        assert!(error < 1e-9, "relative error {error:e}: {} cells, {device:?}, {settings:?}", matrix.block_row_count());
    }
}

#[test]
fn equals_global_ilu0_on_one_subdomain() {
    for system in generate_systems(&LARGE_SYSTEM) {
        let expected = Ilu::from_matrix(&system.matrix).apply_inverse(&system.rhs);
        let settings = [create_settings(Precond::Kk, 1, 1), create_settings(Precond::Ilu0, 9, 1)];
        assert_preconditioned_rhs(&system, &expected, &settings);
    }
}

#[test]
fn equals_block_jacobi_without_overlap() {
    for system in generate_systems(&MEDIUM_SYSTEM) {
        let partition = partition_matrix(&system.matrix, 13);
        let reference = Schwarz::new(&system.matrix, partition.cell_to_subdomain(), Precond::BlockJacobi, 0);
        let settings = [create_settings(Precond::Kk, 13, 0), create_settings(Precond::BlockJacobi, 13, 1)];
        assert_preconditioned_rhs(&system, &reference.apply_inverse(&system.rhs), &settings);
    }
}

#[test]
fn equals_global_ilu0_in_subdomain_order_with_full_overlap() {
    let create_full_overlap = |parts| create_settings(Precond::Kk, parts, usize::MAX);
    for system in generate_systems(&MEDIUM_SYSTEM) {
        let expected = Ilu::from_matrix(&system.matrix).apply_inverse(&system.rhs);
        let ranges = [2, 5].map(|parts| Settings { cutting: Cutting::Ranges, ..create_full_overlap(parts) });
        assert_preconditioned_rhs(&system, &expected, &ranges);

        let new_to_old = partition_matrix(&system.matrix, 4).group_cells().concat();
        let reference = Ilu::new(&system.matrix, new_to_old.into_iter().map(|cell| cell as usize).collect());
        assert_preconditioned_rhs(&system, &reference.apply_inverse(&system.rhs), &[create_full_overlap(4)]);
    }
}

#[test]
fn matches_formula_with_partial_overlap() {
    for system in generate_systems(&LARGE_SYSTEM) {
        let partition = partition_matrix(&system.matrix, 29);
        for (precond, depth) in [(Precond::Kk, 1), (Precond::Kk, 2), (Precond::Ras, 1)] {
            let reference = Schwarz::new(&system.matrix, partition.cell_to_subdomain(), precond, depth);
            let expected = reference.apply_inverse(&system.rhs);
            assert_preconditioned_rhs(&system, &expected, &[create_settings(precond, 29, depth)]);
        }
    }
}

/// Symmetric, diagonally dominant values on the symmetric pattern of `matrix`.
fn generate_symmetric_values(matrix: &BlockMatrix) -> BlockMatrix {
    let size = matrix.block_size();
    map_entries(matrix, |row, column, _| match row == column {
        true => (size * matrix.pattern().row_columns(row / size).len()) as f64,
        false => -(((row * column + row + column) % 11) as f64) / 11.0,
    })
}

#[test]
fn is_symmetric_for_symmetric_matrix() {
    for matrix in [
        generate_irregular_matrix(90, 1, true, 3),
        generate_irregular_matrix(75, 3, true, 4),
        generate_symmetric_values(&MEDIUM_SYSTEM.matrix),
    ] {
        let [x, y] = [5, 6].map(|seed| generate_random_vector(matrix.unknown_count(), seed));
        for device in common::list_devices() {
            let measure_asymmetry = |precond| {
                let settings = create_settings(precond, 11, 1);
                let [mx, my] = [&x, &y].map(|r| apply_preconditioner(&device, &matrix, &settings, r));
                (compute_dot(&y, &mx) - compute_dot(&x, &my)).abs() / compute_dot(&x, &mx)
            };
            assert!(measure_asymmetry(Precond::Kk) < 1e-13, "{device:?}");
            assert!(measure_asymmetry(Precond::Ras) > 1e-9, "the asymmetry of RAS must be detected on {device:?}");
        }
    }
}

/// Checks `ilu0`'s iteration count against the serial reference's, within 10% or 2 iterations.
fn assert_reference_iterations(System { matrix, rhs }: &System) {
    let (reference, stop) = (Ilu::from_matrix(matrix), Stop::default());
    let expected = compute_median_iterations(rhs, |rhs| {
        solve_bicgstab(matrix, rhs, &stop, |r| reference.apply_inverse(r)).iterations
    });
    for device in common::list_devices() {
        let mut analysis = device.analyse(matrix, &create_settings(Precond::Ilu0, 1, 0)).unwrap();
        let mut factors = analysis.factor(matrix).unwrap();
        let actual = compute_median_iterations(rhs, |rhs| {
            let solution = factors.solve(rhs, &stop).unwrap();
            assert_eq!(solution.status, Status::Converged);
            solution.iterations
        });
        let case = format!("{} cells of size {}, {device:?}", matrix.block_row_count(), matrix.block_size());
        assert!(
            actual.abs_diff(expected) <= (expected / 10).max(2),
            "{actual} iterations, expected {expected}: {case}"
        );
    }
}

#[test]
fn matches_reference_ilu0_iterations_on_small_systems() {
    let [two_phase, three_phase] = [2, 3].map(|block_size| System::from_field(&Field::new([12, 10, 5], block_size, 1)));
    let scalar_matrix = BlockMatrix::from_sprs(two_phase.matrix.to_sprs().view(), Some(1)).unwrap();
    let scalar = System { matrix: scalar_matrix, rhs: two_phase.rhs.clone() };
    for system in [two_phase, three_phase, scalar, generate_irregular_system(500, 1), generate_irregular_system(147, 4)]
    {
        assert_reference_iterations(&system);
    }
}

#[test]
fn matches_reference_ilu0_iterations_on_field_with_multilateral_wells() {
    assert_reference_iterations(&MEDIUM_SYSTEM);
}
