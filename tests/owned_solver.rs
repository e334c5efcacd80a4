//! `Solver` as a simulator uses it: new values on one pattern, initial guesses, and no allocation in the steady state.

mod common;

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use common::systems::{
    compute_relative_error, compute_relative_residual, generate_irregular_matrix, generate_random_vector,
};
use darcybench::cluster::Cluster;
use darcybench::generate::Field;
use darcybench::matrix::ShapeError;
use darcybench::{BlockMatrix, CsrLayout, Device, Error, Operand, Precond, Settings, Solver, Status, Stop};

thread_local!(static ALLOCATION_COUNT: Cell<usize> = const { Cell::new(0) });

struct CountingAllocator;

// SAFETY: it forwards to the system allocator.
unsafe impl GlobalAlloc for CountingAllocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATION_COUNT.set(ALLOCATION_COUNT.get() + 1);
        // SAFETY: the caller's contract is the same.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: as above.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: CountingAllocator = CountingAllocator;

fn create_solver(device: &Device, matrix: &BlockMatrix, precond: Precond) -> Solver {
    let (pattern, settings) = (matrix.pattern(), Settings { precond, ..Settings::default() });
    let mut solver =
        Solver::new(device, matrix.block_size(), pattern.row_offsets(), pattern.column_indices(), &settings).unwrap();
    solver.update_values(matrix.values()).unwrap();
    solver
}

fn compute_norm(vector: &[f64]) -> f64 {
    vector.iter().map(|value| value * value).sum::<f64>().sqrt()
}

#[test]
fn matches_analysis_and_factors_bit_for_bit_on_another_thread() {
    let system = Field::new([12, 10, 6], 3, 1).generate().unwrap();
    let doubled: Vec<f64> = system.matrix.values().iter().map(|value| 2.0 * value).collect();
    let next_matrix = BlockMatrix::new(system.matrix.pattern().clone(), 3, doubled).unwrap();
    for (device, precond) in itertools::iproduct!(common::list_devices(), [Precond::Kk, Precond::Cpr]) {
        let mut analysis = device.analyse(&system.matrix, &Settings { precond, ..Settings::default() }).unwrap();
        let expected = analysis.factor(&next_matrix).unwrap().solve(&system.rhs, &Stop::default()).unwrap();

        let mut solver = create_solver(&device, &system.matrix, precond);
        let (values, rhs) = (next_matrix.values().to_vec(), system.rhs.clone());
        let worker = std::thread::spawn(move || {
            let mut x = vec![0.0; rhs.len()];
            solver.update_values(&values).unwrap();
            (solver.solve_into(&rhs, &mut x, &Stop::default()).unwrap(), x)
        });
        let (result, x) = worker.join().unwrap();
        assert_eq!((result.status, result.iterations), (Status::Converged, expected.iterations));
        assert!(x == expected.x, "{precond} on {device:?}");
    }
}

#[test]
fn accepts_unsorted_and_repeated_columns() {
    let (matrix, rhs) = (generate_irregular_matrix(90, 2, false, 1), generate_random_vector(180, 2));
    let pattern = matrix.pattern();
    let (mut row_offsets, mut column_indices, mut values) = (vec![0i64], Vec::new(), Vec::new());
    for row in 0..pattern.block_row_count() {
        // Each block comes as two halves, in descending and then in ascending order.
        for block in pattern.row_range(row).rev().chain(pattern.row_range(row)) {
            column_indices.push(i64::from(pattern.column_indices()[block]));
            values.extend(matrix.get_block(block).iter().map(|value| 0.5 * value));
        }
        row_offsets.push(column_indices.len() as i64);
    }
    let device = Device::cpu(None).unwrap();
    let mut solver = Solver::new(&device, 2, &row_offsets, &column_indices, &common::create_kk_settings()).unwrap();
    let mut expected = vec![0.0; 180];
    create_solver(&device, &matrix, Precond::Kk).solve_into(&rhs, &mut expected, &Stop::default()).unwrap();
    for _ in 0..2 {
        let mut x = vec![0.0; 180];
        solver.update_values(&values).unwrap();
        solver.solve_into(&rhs, &mut x, &Stop::default()).unwrap();
        assert!(x == expected && compute_relative_residual(&matrix, &x, &rhs) < 1e-6);
    }
}

fn check_initial_guess(device: &Device, scale: f64) {
    let system = Field::new([12, 10, 6], 3, 1).generate().unwrap();
    let rhs: Vec<f64> = system.rhs.iter().map(|value| scale * value).collect();
    let mut solver = create_solver(device, &system.matrix, Precond::Kk);
    let mut solve =
        |x: &mut [f64], tolerance| solver.solve_into(&rhs, x, &Stop { tolerance, ..Stop::default() }).unwrap();
    let (mut x, mut from_zero) = (vec![0.0; rhs.len()], vec![0.0; rhs.len()]);
    let cold_iterations = solve(&mut from_zero, 1e-6).iterations;
    solve(&mut x, 1e-5);
    assert!(solve(&mut x, 1e-6).iterations < cold_iterations, "{device:?}");
    let unscaled: Vec<f64> = x.iter().map(|value| value / scale).collect();
    assert!(compute_relative_residual(&system.matrix, &unscaled, &system.rhs) < 1.01e-6, "{device:?}");

    let converged = x.clone();
    let result = solve(&mut x, 1e-6);
    assert_eq!((result.status, result.iterations), (Status::Converged, 0));
    assert!(x == converged);
}

#[test]
fn gives_same_solution_in_every_layout() {
    let (system, device) = (Field::new([6, 5, 4], 3, 1).generate().unwrap(), Device::cpu(None).unwrap());
    let (matrix, pattern) = (&system.matrix, system.matrix.pattern());
    let solve = |layout, row_offsets: &[u32], column_indices: &[u32], values: &[f64]| {
        let mut solver = Solver::with_layout(&device, layout, row_offsets, column_indices, &Settings::default())?;
        let mut x = vec![0.0; solver.unknown_count()];
        let status = solver.update_and_solve(values, &system.rhs, &mut x, &Stop::default())?.status;
        Ok::<_, Error>((status, solver.block_size(), x))
    };
    let solve_blocks = |layout, values| solve(layout, pattern.row_offsets(), pattern.column_indices(), values);
    let expected = solve_blocks(CsrLayout::RowMajorBlocks(3), matrix.values());
    assert!(matches!(expected, Ok((Status::Converged, 3, _))));
    let transposed: Vec<f64> =
        matrix.values().chunks(9).flat_map(|block| [0, 3, 6, 1, 4, 7, 2, 5, 8].map(|index| block[index])).collect();
    assert!(solve_blocks(CsrLayout::ColumnMajorBlocks(3), &transposed) == expected);

    // Each non-zero comes as two halves.
    let (mut row_offsets, mut column_indices, mut values) = (vec![0], Vec::new(), Vec::new());
    for row in matrix.to_sprs().outer_iterator() {
        for (column, value) in row.iter().chain(row.iter()).filter(|entry| *entry.1 != 0.0) {
            column_indices.push(column as u32);
            values.push(0.5 * value);
        }
        row_offsets.push(values.len() as u32);
    }
    for block_size in [None, Some(3)] {
        let (status, size, x) = solve(CsrLayout::Scalar(block_size), &row_offsets, &column_indices, &values).unwrap();
        assert_eq!((status, size), (Status::Converged, 3));
        assert!(compute_relative_residual(matrix, &x, &system.rhs) <= 1e-6);
    }
    let unknowns = matrix.unknown_count();
    let partial_cell = ShapeError::PartialCell { unknowns, block_size: 7 };
    assert_eq!(solve(CsrLayout::Scalar(Some(7)), &row_offsets, &column_indices, &values), Err(partial_cell.into()));
    *column_indices.last_mut().unwrap() = unknowns as u32;
    let out_of_range = ShapeError::ColumnOutOfRange { cell: unknowns - 1 };
    assert_eq!(solve(CsrLayout::Scalar(None), &row_offsets, &column_indices, &values), Err(out_of_range.into()));
}

#[test]
fn applies_preconditioner_alone() {
    let system = Field::new([12, 10, 6], 3, 1).generate().unwrap();
    let one_iteration = Stop { max_iterations: 1, ..Stop::default() };
    for (device, precond) in itertools::iproduct!(common::list_devices(), [Precond::Kk, Precond::Cpr]) {
        let (pattern, krylov) = (system.matrix.pattern(), Some(darcybench::Krylov::Fgmres));
        let settings = Settings { precond, krylov, ..Settings::default() };
        let mut solver = Solver::new(&device, 3, pattern.row_offsets(), pattern.column_indices(), &settings).unwrap();
        let [mut x, mut output] = [0.0, f64::NAN].map(|value| vec![value; system.rhs.len()]);
        assert_eq!(solver.apply_preconditioner(&system.rhs, &mut output), Err(Error::NotFactored));
        solver.update_values(system.matrix.values()).unwrap();
        // FGMRES's first iterate is a multiple of `M^-1 b`.
        solver.solve_into(&system.rhs, &mut x, &one_iteration).unwrap();
        solver.apply_preconditioner(&system.rhs, &mut output).unwrap();
        let scale = compute_norm(&output) / compute_norm(&x);
        x.iter_mut().for_each(|value| *value *= scale);
        assert!(compute_relative_error(&output, &x) < 1e-4, "{precond} on {device:?}");

        solver.update_values(system.matrix.values()).unwrap();
        assert_eq!(solver.analysis().unwrap().rebuild_count(), usize::from(precond == Precond::Cpr));
    }
}

#[test]
fn ends_solve_on_cancellation() {
    let system = Field::new([12, 10, 6], 3, 1).generate().unwrap();
    for precond in [Precond::None, Precond::Cpr] {
        let mut solver = create_solver(&Device::cpu(None).unwrap(), &system.matrix, precond);
        solver.set_cancellation_check(|| true);
        let result = solver.solve_into(&system.rhs, &mut vec![0.0; system.rhs.len()], &Stop::default()).unwrap();
        assert!(result.status == Status::Cancelled && result.iterations <= 16, "{precond}: {result:?}");
    }
}

#[test]
fn starts_from_initial_guess() {
    for device in common::list_devices() {
        check_initial_guess(&device, 1.0);
    }
    check_initial_guess(&Device::cpu(None).unwrap(), 1e120);
    Cluster::of_threads(2, |cluster| check_initial_guess(&Device::cpu(Some(1)).unwrap().across(&cluster), 1.0));
}

#[test]
fn returns_zero_for_zero_rhs_whatever_the_guess() {
    let mut solver =
        create_solver(&Device::cpu(None).unwrap(), &generate_irregular_matrix(20, 1, false, 1), Precond::Kk);
    let mut x = [1.0; 20];
    assert_eq!(solver.solve_into(&[0.0; 20], &mut x, &Stop::default()).unwrap().status, Status::Converged);
    assert_eq!(x, [0.0; 20]);
}

#[test]
fn stops_at_absolute_tolerance() {
    let system = Field::new([12, 10, 6], 3, 1).generate().unwrap();
    let mut solver = create_solver(&Device::cpu(None).unwrap(), &system.matrix, Precond::Kk);
    let mut solve = |stop| {
        let mut x = vec![0.0; system.rhs.len()];
        (solver.solve_into(&system.rhs, &mut x, &stop).unwrap(), x)
    };
    let (expected, expected_x) = solve(Stop { tolerance: 1e-2, ..Stop::default() });
    let absolute_tolerance = 1e-2 * compute_norm(&system.rhs);
    for tolerance in [0.0, 1e-3] {
        let (result, x) = solve(Stop { tolerance, absolute_tolerance, ..Stop::default() });
        assert_eq!((result.status, result.iterations), (Status::Converged, expected.iterations));
        assert!(compute_relative_error(&x, &expected_x) < 1e-12);
    }
}

#[test]
fn allocates_nothing_in_steady_state() {
    let system = Field::new([12, 10, 6], 3, 1).generate().unwrap();
    for (device, precond) in itertools::iproduct!(common::list_devices(), [Precond::Kk, Precond::Cpr]) {
        let (mut solver, mut x) = (create_solver(&device, &system.matrix, precond), vec![0.0; system.rhs.len()]);
        solver.solve_into(&system.rhs, &mut x, &Stop::default()).unwrap();
        let allocation_count = ALLOCATION_COUNT.get();
        for guess in [0.0, 1e-3] {
            x.fill(guess);
            solver.update_values(system.matrix.values()).unwrap();
            assert!(solver.solve_into(&system.rhs, &mut x, &Stop::default()).unwrap().iterations > 0);
        }
        assert_eq!(ALLOCATION_COUNT.get(), allocation_count, "{precond} on {device:?}");
    }
}

#[test]
fn reports_typed_errors_and_recovers() {
    let (device, settings, stop) = (Device::cpu(None).unwrap(), common::create_kk_settings(), Stop::default());
    let create = |columns: &[i32], settings| Solver::new(&device, 1, &[0, 2, 3], columns, settings);
    assert_eq!(create(&[1, 0, -1], &settings).err(), Some(Error::Shape(ShapeError::ColumnOutOfRange { cell: 1 })));
    let too_many_parts = Settings { parts: Some(3), ..common::create_kk_settings() };
    assert!(
        matches!(create(&[1, 0, 1], &too_many_parts), Err(Error::InvalidSetting { name, value, .. }) if name == "parts" && value == "3")
    );

    let (mut solver, mut x) = (create(&[1, 0, 1], &settings).unwrap(), [0.0; 2]);
    assert_eq!(solver.solve_into(&[3.0, 4.0], &mut x, &stop), Err(Error::NotFactored));
    assert_eq!(solver.update_values(&[1.0]), Err(Error::Shape(ShapeError::ValueCount { expected: 3, found: 1 })));
    assert_eq!(solver.update_values(&[1.0, 2.0, 0.0]), Err(Error::SingularPivot { cell: 1, part: 0 }));
    assert_eq!(solver.update_values(&[f64::NAN, 2.0, 4.0]), Err(Error::Shape(ShapeError::NotFinite { position: 0 })));
    assert_eq!(solver.solve_into(&[3.0, 4.0], &mut x, &stop), Err(Error::NotFactored));

    solver.update_values(&[1.0, 2.0, 4.0]).unwrap();
    let mismatch = Error::LengthMismatch { operand: Operand::Rhs, expected: 2, actual: 1 };
    assert_eq!(solver.solve_into(&[3.0], &mut x, &stop), Err(mismatch));
    let not_finite = Error::NotFinite { operand: Operand::InitialGuess, index: 1 };
    assert_eq!(solver.solve_into(&[3.0, 4.0], &mut [0.0, f64::INFINITY], &stop), Err(not_finite));
    assert_eq!(solver.solve_into(&[3.0, 4.0], &mut x, &stop).unwrap().status, Status::Converged);
    assert!(compute_relative_error(&x, &[1.0, 1.0]) < 1e-6);
}

#[test]
fn keeps_own_copy_of_uploaded_values_and_refuses_those_not_finite() {
    let system = Field::new([12, 10, 6], 3, 1).generate().unwrap();
    for device in common::list_devices() {
        let mut solver = create_solver(&device, &system.matrix, Precond::Cpr);
        let (mut values, mut x) =
            (device.pin_array(system.matrix.values().to_vec()).unwrap(), vec![0.0; system.rhs.len()]);
        let position = values.len() - 2;
        let finite_value = std::mem::replace(&mut values[position], f64::INFINITY);
        assert_eq!(solver.update_values(&values), Err(Error::Shape(ShapeError::NotFinite { position })));
        assert_eq!(solver.solve_into(&system.rhs, &mut x, &Stop::default()), Err(Error::NotFactored));

        values[position] = finite_value;
        values.iter_mut().for_each(|value| *value *= 2.0);
        solver.update_values(&values).unwrap();
        values.fill(f64::NAN);
        // An unreachable tolerance makes the solver upload its copy again, in double precision.
        solver.solve_into(&system.rhs, &mut x, &Stop { tolerance: 1e-30, ..Stop::default() }).unwrap();
        assert_eq!(solver.analysis().unwrap().resolved().precision, darcybench::Precision::Double);
        x.iter_mut().for_each(|x| *x *= 2.0);
        assert!(compute_relative_residual(&system.matrix, &x, &system.rhs) < 1e-6);
    }
}
