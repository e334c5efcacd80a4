//! Systems on which a small relative residual, or a long iteration, would mislead.

mod common;

use common::solve_system;
use common::systems::{compute_relative_error, compute_relative_residual, generate_random_vector};
use darcybench::cluster::Cluster;
use darcybench::generate::Field;
use darcybench::{BlockMatrix, Device, Error, ErrorKind, Precision, Precond, Settings, Status, Stop};

/// Applies `edit(row, column, block)` to each block.
fn edit_blocks(matrix: &BlockMatrix, edit: impl Fn(usize, usize, &mut [f64])) -> BlockMatrix {
    let (pattern, mut values) = (matrix.pattern(), matrix.values().to_vec());
    let mut blocks = values.chunks_mut(matrix.block_size().pow(2));
    for row in 0..pattern.block_row_count() {
        pattern.row_columns(row).iter().zip(&mut blocks).for_each(|(&column, block)| edit(row, column as usize, block));
    }
    BlockMatrix::new(pattern.clone(), matrix.block_size(), values).unwrap()
}

#[test]
fn solves_interior_accurately_beside_dominant_dirichlet_rows() {
    const FIXED_CELLS: usize = 5;
    let system = Field::new([12, 10, 6], 3, 1).generate().unwrap();
    // The pressure change is 1e5 Pa in the fixed cells, through identity rows or through a penalty term.
    let create_system = |diagonal: f64, coupling: f64| {
        let matrix = edit_blocks(&system.matrix, |row, column, block| {
            if row < FIXED_CELLS {
                block.iter_mut().for_each(|value| *value *= coupling);
                block.iter_mut().step_by(4).filter(|_| row == column).for_each(|value| *value = diagonal);
            }
        });
        let mut rhs = system.rhs.clone();
        rhs[..3 * FIXED_CELLS].copy_from_slice(&[0.0, 1e5 * diagonal, 0.0].repeat(FIXED_CELLS));
        (matrix, rhs)
    };
    // Small rows do not dominate, so this is an ordinary solve of the same equations.
    let (matrix, rhs) = create_system(1e-10, 0.0);
    let (cpu, double) =
        (Device::cpu(None).unwrap(), Settings { precision: Precision::Double, ..common::create_kk_settings() });
    let reference = solve_system(&cpu, &matrix, &rhs, &double, &Stop { tolerance: 1e-11, ..Stop::default() }).unwrap();
    assert_eq!(reference.status, Status::Converged);

    for (matrix, rhs) in [create_system(1.0, 0.0), create_system(1e12, 1.0), create_system(1.0, 1e-12)] {
        let check_solution = |device: &Device, precond| {
            let settings = Settings { precond, ..Settings::default() };
            let solution = solve_system(device, &matrix, &rhs, &settings, &Stop::default()).unwrap();
            let error = compute_relative_error(&solution.x, &reference.x);
            assert!(solution.status == Status::Converged && error < 1e-3, "{error:e} with {precond} on {device:?}");
            assert!((solution.residual - compute_relative_residual(&matrix, &solution.x, &rhs)).abs() < 1e-14);
        };
        itertools::iproduct!(common::list_devices(), [Precond::Kk, Precond::Cpr])
            .for_each(|(device, precond)| check_solution(&device, precond));
        Cluster::of_threads(2, |cluster| check_solution(&Device::cpu(Some(1)).unwrap().across(&cluster), Precond::Kk));
    }
}

#[test]
fn reports_dependent_equation_as_singular_pivot() {
    let system = Field::new([12, 10, 6], 3, 1).generate().unwrap();
    for (device, cell) in itertools::iproduct!(common::list_devices(), [0, 70, 333]) {
        let matrix = edit_blocks(&system.matrix, |row, _, block| {
            (0..3)
                .filter(|_| row == cell)
                .for_each(|column| block[6 + column] = 0.3 * block[3 + column] + 0.7 * block[column]);
        });
        let error =
            solve_system(&device, &matrix, &system.rhs, &common::create_kk_settings(), &Stop::default()).unwrap_err();
        assert!(matches!(error, Error::SingularPivot { cell: found, .. } if found == cell), "{error} on {device:?}");
    }
}

#[test]
fn reports_divergence_early() {
    // Central differences of strong convection, on which ILU(0) is unstable.
    const SIDE: usize = 40;
    let mut triplets = sprs::TriMat::new((SIDE * SIDE, SIDE * SIDE));
    for cell in 0..SIDE * SIDE {
        triplets.add_triplet(cell, cell, 1.0);
        for (stride, velocity) in
            [(1, 3.0), (SIDE, -2.0)].into_iter().filter(|(stride, _)| cell / stride % SIDE + 1 < SIDE)
        {
            triplets.add_triplet(cell, cell + stride, velocity - 1.0);
            triplets.add_triplet(cell + stride, cell, -velocity - 1.0);
        }
    }
    let matrix = BlockMatrix::from_sprs(triplets.to_csr::<usize>().view(), Some(1)).unwrap();
    let rhs = generate_random_vector(SIDE * SIDE, 1);
    // Unpreconditioned, the residual only stays a little above its initial norm.
    for (device, (precond, max_iterations)) in
        itertools::iproduct!(common::list_devices(), [(Precond::Kk, 200), (Precond::None, 600)])
    {
        let settings = Settings { precond, ..Settings::default() };
        let solution = solve_system(&device, &matrix, &rhs, &settings, &Stop::default()).unwrap();
        assert_eq!(solution.status, Status::Diverged, "{} iterations to {:e}", solution.iterations, solution.residual);
        assert!(solution.iterations < max_iterations && solution.residual > 1.0, "{} iterations", solution.iterations);
    }
}

#[test]
fn refuses_dense_clique_during_analysis() {
    const CELL_COUNT: usize = 1500;
    let row_offsets: Vec<usize> = (0..=CELL_COUNT).map(|row| row * CELL_COUNT).collect();
    let columns: Vec<usize> = (0..CELL_COUNT * CELL_COUNT).map(|index| index % CELL_COUNT).collect();
    let values: Vec<f64> =
        (0..columns.len()).map(|index| if index % (CELL_COUNT + 1) == 0 { 2e3 } else { -1.0 }).collect();
    let matrix = BlockMatrix::from_block_csr(1, &row_offsets, &columns, &values).unwrap();
    let error = Device::cpu(None)
        .unwrap()
        .analyse(&matrix, &Settings { parts: Some(1), ..common::create_kk_settings() })
        .err()
        .unwrap();
    assert!(error.kind() == ErrorKind::InvalidInput && error.to_string().contains("well"), "{error}");
}
