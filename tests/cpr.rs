//! CPR through the public API: iteration counts, memory, and matrices without a pressure.

mod common;

use std::assert_matches;

use common::reference::{Ilu, solve_bicgstab};
use common::systems::{
    System, assemble_matrix, compute_relative_residual, generate_irregular_matrix, generate_newton_sequence,
    generate_norne_sized_system, generate_random_vector, multiply_vector, scale_blocks,
};
use darcybench::generate::Field;
use darcybench::{Analysis, BlockMatrix, Device, Error, Krylov, Precond, Settings, Status, Stop};

/// BiCGStab, so that the iteration counts compare with the reference's.
fn create_cpr_settings() -> Settings {
    Settings { precond: Precond::Cpr, krylov: Some(Krylov::Bicgstab), ..Settings::default() }
}

fn analyse_on_cpu(matrix: &BlockMatrix) -> Analysis {
    Device::cpu(None).unwrap().analyse(matrix, &create_cpr_settings()).unwrap()
}

/// Factors, solves and verifies the solution.
fn count_iterations(analysis: &mut Analysis, matrix: &BlockMatrix, rhs: &[f64]) -> usize {
    let solution = analysis.factor(matrix).unwrap().solve(rhs, &Stop::default()).unwrap();
    assert_eq!(solution.status, Status::Converged);
    assert!(compute_relative_residual(matrix, &solution.x, rhs) < 1.01e-6);
    solution.iterations
}

#[test]
fn bounds_iterations_and_memory_on_large_field() {
    let System { matrix, rhs } = generate_norne_sized_system();
    for device in common::list_devices() {
        let mut analysis = device.analyse(&matrix, &create_cpr_settings()).unwrap();
        let iterations = count_iterations(&mut analysis, &matrix, &rhs);
        assert!(iterations <= 12, "{iterations} iterations on {device:?}");
        assert_eq!(analysis.resolved().pressure_index, Some(1));

        let cpr_bytes = analysis.device_bytes();
        let kk_bytes = device.analyse(&matrix, &common::create_kk_settings()).unwrap().device_bytes();
        assert!((cpr_bytes as f64) < 1.6 * kk_bytes as f64, "{cpr_bytes} bytes against kk's {kk_bytes} on {device:?}");
        let limited = Settings { max_memory: Some(cpr_bytes - 1), ..create_cpr_settings() };
        assert_matches!(
            device.analyse(&matrix, &limited).err(),
            Some(Error::MemoryLimit { required_bytes, limit_bytes, .. })
                if required_bytes >= cpr_bytes && limit_bytes == cpr_bytes - 1
        );
    }
}

#[test]
fn needs_fewer_iterations_than_reference_ilu0_on_varied_fields() {
    let mut fields = [2, 3, 2, 3, 3].map(|block_size| Field::new([20, 20, 8], block_size, 2));
    (fields[2].geology.contrast, fields[2].geology.barriers) = (1.5, 0.3);
    fields[3].fluids.time_step = 50.0;
    (fields[4].wells.cells_per_well, fields[4].wells.sidetracks) = (300, 3);
    for field in fields {
        let System { matrix, rhs } = System::from_field(&field);
        let ilu = Ilu::from_matrix(&matrix);
        let ilu_iterations = solve_bicgstab(&matrix, &rhs, &Stop::default(), |r| ilu.apply_inverse(r)).iterations;
        let iterations = count_iterations(&mut analyse_on_cpu(&matrix), &matrix, &rhs);
        assert!(iterations <= 30.min(ilu_iterations / 3), "{iterations} against {ilu_iterations} on {field:?}");
    }
}

#[test]
fn bounds_iterations_along_newton_sequence() {
    let sequence = generate_newton_sequence();
    let mut analysis = analyse_on_cpu(&sequence[0].matrix);
    for System { matrix, rhs } in &sequence {
        let fresh = count_iterations(&mut analyse_on_cpu(matrix), matrix, rhs);
        let reused = count_iterations(&mut analysis, matrix, rhs);
        assert!(reused <= (3 * fresh).min(30), "{reused} iterations against {fresh} on a fresh hierarchy");
    }
}

#[test]
fn tolerates_row_scaling() {
    let System { matrix, rhs } = System::from_field(&Field::new([30, 30, 10], 2, 3));
    let scales: Vec<f64> =
        generate_random_vector(matrix.block_row_count(), 1).into_iter().map(|exponent| 10f64.powf(exponent)).collect();
    let scaled_matrix = scale_blocks(&matrix, |row, _| scales[row]);
    let scaled_rhs: Vec<f64> = rhs.iter().enumerate().map(|(row, value)| value * scales[row / 2]).collect();
    let unscaled = count_iterations(&mut analyse_on_cpu(&matrix), &matrix, &rhs);
    let scaled = count_iterations(&mut analyse_on_cpu(&scaled_matrix), &scaled_matrix, &scaled_rhs);
    assert!(unscaled <= 12 && scaled <= unscaled + 2, "{unscaled} iterations unscaled, {scaled} scaled");
}

#[test]
fn uses_and_validates_explicit_pressure_index() {
    let System { matrix, rhs } = System::from_field(&Field::new([20, 20, 8], 3, 1));
    let analyse_with_index = |index| {
        Device::cpu(None).unwrap().analyse(&matrix, &Settings { pressure_index: Some(index), ..create_cpr_settings() })
    };
    let [saturation, pressure] =
        [0, 1].map(|index| count_iterations(&mut analyse_with_index(index).unwrap(), &matrix, &rhs));
    assert!(2 * pressure < saturation, "{pressure} iterations on the pressure, {saturation} on a saturation");
    assert_matches!(
        analyse_with_index(3).err(),
        Some(Error::InvalidSetting { name, expected, value })
            if name == "pressure_index" && expected.contains("0 to 2") && value == "3"
    );
}

#[test]
fn solves_systems_without_pressure() {
    for (block_size, cell_count) in itertools::iproduct!(1..=8, [1, 2, 45, 400]) {
        let matrix = generate_irregular_matrix(cell_count, block_size, false, 1);
        let block_diagonal = scale_blocks(&matrix, |row, column| f64::from(row == column));
        let rhs = generate_random_vector(matrix.unknown_count(), 2);
        for matrix in [&matrix, &block_diagonal, &scale_blocks(&matrix, |_, _| -1e150)] {
            let iterations = count_iterations(&mut analyse_on_cpu(matrix), matrix, &rhs);
            assert!(iterations <= 15, "{iterations} iterations on {cell_count} cells of size {block_size}");
        }
    }
}

/// The five-point Laplacian on disconnected square grids, with no-flow boundaries.
fn assemble_neumann_laplacian(side_length: usize, grid_count: usize) -> BlockMatrix {
    let cell_count = side_length * side_length * grid_count;
    let mut entries = Vec::new();
    for (i, stride) in itertools::iproduct!(0..cell_count, [1, side_length]) {
        if i / stride % side_length + 1 < side_length {
            let j = i + stride;
            entries.extend([(i, i, 1.0), (i, j, -1.0), (j, j, 1.0), (j, i, -1.0)]);
        }
    }
    assemble_matrix(cell_count, entries)
}

#[test]
fn solves_consistent_singular_systems() {
    for (side_length, grid_count) in [(4, 1), (6, 1), (12, 1), (20, 1), (50, 1), (4, 300), (9, 60)] {
        let matrix = assemble_neumann_laplacian(side_length, grid_count);
        let rhs = multiply_vector(&matrix.to_sprs(), &generate_random_vector(matrix.unknown_count(), 1));
        for device in common::list_devices() {
            let mut analysis = device.analyse(&matrix, &create_cpr_settings()).unwrap();
            let iterations = count_iterations(&mut analysis, &matrix, &rhs);
            assert!(
                iterations <= 12,
                "{iterations} iterations on {grid_count} grids of side {side_length}, {device:?}"
            );
        }
    }
}
