//! Every kernel against the serial reference. `M^-1 r` checks the factorisation, triangular solves and overlap sums;
//! the iterate checks packing, SpMV, vector updates and dot products; the reported residual checks the residual kernel.

mod common;

use common::reference::{Schwarz, apply_approximate_inverse, solve_bicgstab};
use common::systems::{
    compute_relative_error, compute_relative_residual, generate_irregular_matrix, generate_random_vector,
};
use darcybench::generate::Field;
use darcybench::partition::{CouplingGraph, Partition};
use darcybench::workloads::{Workload, WorkloadInput};
use darcybench::{BlockMatrix, Device, DeviceKind, Precision, Precond, Schedule, Settings, Stop};
use strum::VariantNames;

const TWO_ITERATIONS: Stop = Stop { tolerance: 1e-100, absolute_tolerance: 0.0, max_iterations: 2 };
const CELL_COUNT: usize = 331;
/// Preconditioners with their subdomain counts. Each list is one OpenCL program, since with few subdomains the scalar
/// updates are fused into the triangular solves.
const FEW_SUBDOMAINS: [(Precond, usize); 4] =
    [(Precond::None, 1), (Precond::Kk, 5), (Precond::Ras, 6), (Precond::Ilu0, 1)];
const MANY_SUBDOMAINS: [(Precond, usize); 3] =
    [(Precond::Kk, 170), (Precond::Kk, CELL_COUNT), (Precond::BlockJacobi, CELL_COUNT)];

fn create_settings(work_group: usize, precision: Precision) -> Settings {
    Settings { precision, work_group: Some(work_group), ..common::create_kk_settings() }
}

fn check_kernels(device: &Device, cell_count: usize, block_size: usize, settings: &Settings) {
    let case = format!("{cell_count} cells of size {block_size}, {device:?}, {settings:?}");
    let matrix = generate_irregular_matrix(cell_count, block_size, false, cell_count as u64);
    let b = generate_random_vector(matrix.unknown_count(), 7);
    let mut analysis = device.analyse(&matrix, &Settings { overlap_threshold: Some(0.0), ..settings.clone() }).unwrap();
    let resolved = analysis.resolved();
    let partition = Partition::from_couplings(&CouplingGraph::from_matrix(&matrix), resolved.parts);
    let schwarz = Schwarz::new(&matrix, partition.cell_to_subdomain(), settings.precond, resolved.overlap);
    let apply_reference = |r: &[f64]| match settings.precond {
        Precond::None => r.to_vec(),
        Precond::Ainv => apply_approximate_inverse(&matrix, r),
        _ => schwarz.apply_inverse(r),
    };
    let tolerance = match (settings.precision, settings.precond, block_size) {
        (Precision::Double, ..) => 1e-11,
        (_, Precond::None | Precond::Ainv, _) | (_, _, 1) => 1e-5,
        _ => 3e-3,
    };

    let mut factors = analysis.factor(&matrix).unwrap();
    let error = compute_relative_error(&factors.precondition(&b).unwrap(), &apply_reference(&b));
    assert!(error < tolerance, "relative error {error:e} in M^-1 b: {case}");
    let solution = factors.solve(&b, &TWO_ITERATIONS).unwrap();
    let error = compute_relative_error(&solution.x, &solve_bicgstab(&matrix, &b, &TWO_ITERATIONS, apply_reference).x);
    assert!(error < tolerance, "relative error {error:e} in x: {case}");
    assert!((solution.residual - compute_relative_residual(&matrix, &solution.x, &b)).abs() < 1e-12, "{case}");
    assert_eq!(analysis.resolved().precision, settings.precision, "{case}");
}

fn check_methods(device: &Device, block_size: usize, settings: &Settings, methods: &[(Precond, usize)]) {
    for &(precond, parts) in methods {
        check_kernels(device, CELL_COUNT, block_size, &Settings { precond, parts: Some(parts), ..settings.clone() });
    }
}

#[test]
fn matches_reference_at_every_block_size_and_precision() {
    let method_lists = [&FEW_SUBDOMAINS[..], &MANY_SUBDOMAINS];
    for (device, block_size) in itertools::iproduct!(common::list_devices(), 1..=8) {
        let combinations = itertools::iproduct!(method_lists, [Precision::Mixed, Precision::Double]);
        for (index, (methods, precision)) in combinations.enumerate() {
            // OpenCL programs compile slowly, so there the block sizes other than 3 get one combination each.
            if device.info().kind == DeviceKind::Native || block_size == 3 || block_size % 4 == index {
                check_methods(&device, block_size, &Settings { precision, ..common::create_kk_settings() }, methods);
            }
        }
    }
}

/// On a CPU device, these work-group sizes select the code paths that a GPU takes by default.
#[test]
fn matches_reference_with_large_work_groups() {
    for device in &common::list_devices()[1..] {
        for (block_size, work_group) in [(3, 64), (1, 6)] {
            let settings = create_settings(work_group, Precision::Mixed);
            check_methods(device, block_size, &settings, &FEW_SUBDOMAINS);
            check_kernels(device, 97, block_size, &Settings { schedule: Schedule::Rows, parts: Some(3), ..settings });
        }
        check_methods(device, 2, &create_settings(256, Precision::Double), &MANY_SUBDOMAINS);
    }
}

#[test]
fn matches_reference_beyond_local_memory_and_16_bit_indices() {
    for device in common::list_devices() {
        let settings = Settings { parts: Some(2), ..create_settings(32, Precision::Double) };
        check_kernels(&device, 140_001, 2, &settings);
    }
}

#[test]
fn matches_reference_approximate_inverse() {
    let with_ainv = |settings| Settings { precond: Precond::Ainv, ..settings };
    let devices = common::list_devices();
    for block_size in 1..=8 {
        for precision in [Precision::Mixed, Precision::Double] {
            check_kernels(
                &devices[0],
                61,
                block_size,
                &with_ainv(Settings { precision, ..common::create_kk_settings() }),
            );
        }
    }
    check_kernels(&Device::cpu(Some(3)).unwrap(), 601, 3, &with_ainv(common::create_kk_settings()));
    for device in &devices[1..] {
        check_kernels(device, CELL_COUNT, 3, &with_ainv(create_settings(32, Precision::Mixed)));
    }
}

#[test]
fn matches_reference_on_several_threads() {
    for (thread_count, parts) in [(3, 2), (3, 3), (2, 41)] {
        let settings = Settings { parts: Some(parts), precision: Precision::Double, ..common::create_kk_settings() };
        check_kernels(&Device::cpu(Some(thread_count)).unwrap(), 2503, 3, &settings);
    }
}

/// Checks each method of a workload against the native kernels on one thread.
fn check_workload(device: &Device, workload: Workload, grid: [usize; 3], max_iterations: usize, settings: &Settings) {
    let instance = WorkloadInput::from_grid(workload, grid, 1).load_instance(&mut |_| {}).unwrap();
    let stop = Stop { tolerance: 1e-3, max_iterations, ..Stop::default() };
    for method in workload.list_methods().into_iter().filter(|method| method.supports_device(device)) {
        let [actual, expected] = [device, &Device::cpu(Some(1)).unwrap()]
            .map(|device| instance.create_job(method, device, settings).unwrap().run_to_stop(&stop).unwrap());
        let error = compute_relative_error(&actual.x, &expected.x);
        assert!(error < 1e-12, "relative error {error:e}: {method} on {grid:?}, {device:?}, {settings:?}");
        assert_eq!((actual.status, actual.iterations), (expected.status, expected.iterations), "{method} on {grid:?}");
    }
}

/// Each job verifies itself against its serial reference. Results at the end of a run are compared with the native ones.
fn check_simulations(device: &Device, work_group: usize) {
    let from_grid = |workload, grid| (workload, WorkloadInput::from_grid(workload, grid, 1));
    for (workload, input) in [
        from_grid(Workload::Lbm, [5, 3, 4]),
        (Workload::Lbm, WorkloadInput::from_grid_and_fraction(Workload::Lbm, [5, 4, 3], 1, 0.7)),
        from_grid(Workload::LatticeGas, [96, 6, 1]),
        from_grid(Workload::Sph, [4, 3, 3]),
        from_grid(Workload::Radiation, [13, 3, 2]),
        from_grid(Workload::Gemm, [99, 19, 9]),
    ] {
        let instance = input.load_instance(&mut |_| {}).unwrap();
        // BGK only changes a parameter of the kernels of TRT.
        let methods = workload.list_methods().into_iter().filter(|method| !method.to_string().starts_with("bgk"));
        for method in methods.filter(|method| method.supports_device(device)) {
            let settings = create_settings(work_group, Precision::Mixed);
            let [actual, expected] = [device, &Device::cpu(Some(1)).unwrap()].map(|device| {
                instance.create_job(method, device, &settings).unwrap().run_to_stop(&TWO_ITERATIONS).unwrap()
            });
            let tolerance = if method.to_string().ends_with("fp16") { 2e-3 } else { 1e-5 };
            let errors = [
                compute_relative_error(&actual.x, &expected.x),
                actual.reference_error.unwrap(),
                expected.reference_error.unwrap(),
            ];
            assert!(
                errors.iter().all(|&error| error < tolerance),
                "errors {errors:?}: {method} on {input:?}, {device:?}"
            );
        }
    }
}

#[test]
fn matches_native_simulations_on_opencl() {
    common::list_devices()[1..].iter().for_each(|device| check_simulations(device, 24));
}

#[test]
fn matches_native_workloads_on_opencl() {
    for device in &common::list_devices()[1..] {
        for settings in [create_settings(1, Precision::Mixed), create_settings(24, Precision::Double)] {
            for grid in [[1, 1, 1], [2, 9, 1], [211, 30, 1]] {
                check_workload(device, Workload::Relaxation, grid, 1000, &settings);
            }
            // Past the middle of the first month, where the pair of matrices changes.
            check_workload(device, Workload::Transport, [11, 9, 6], 130, &settings);
        }
    }
}

/// Cases that are small enough for the Oclgrind simulator. `.ci/oclgrind` runs them.
mod simulated {
    use super::*;

    /// Enough for a second multigrid level, and for well rows that SpMV treats as long.
    const SMALL_CELL_COUNT: usize = 45;

    /// The native back end is the reference here, since it has every preconditioner.
    fn check_against_native(matrix: &BlockMatrix, settings: &Settings) {
        let b = generate_random_vector(matrix.unknown_count(), 7);
        let settings = Settings { overlap_threshold: Some(0.0), ..settings.clone() };
        let solve_on = |device: Device| common::solve_system(&device, matrix, &b, &settings, &TWO_ITERATIONS).unwrap();
        let (actual, expected) = (solve_on(find_oclgrind()), solve_on(Device::cpu(None).unwrap()));
        let error = compute_relative_error(&actual.x, &expected.x);
        let tolerance = if settings.precision == Precision::Double { 1e-11 } else { 1e-5 };
        assert!(error < tolerance, "relative error {error:e}: {settings:?}");
        assert!((actual.residual - compute_relative_residual(matrix, &actual.x, &b)).abs() < 1e-12, "{settings:?}");
    }

    fn find_oclgrind() -> Device {
        Device::find("oclgrind", None).unwrap()
    }

    /// These launch the kernels of `Kk` on other subdomains, so the slower cases exclude them.
    const KK_VARIANTS: [Precond; 3] = [Precond::BlockJacobi, Precond::Ras, Precond::Ilu0];

    fn check_preconditioners_except(
        excluded: &[Precond],
        matrix: &BlockMatrix,
        work_group: usize,
        precision: Precision,
    ) {
        let preconditioners = Precond::VARIANTS.iter().map(|name| name.parse().unwrap());
        for precond in preconditioners
            .filter(|precond| !matches!(precond, Precond::Ainv | Precond::Auto) && !excluded.contains(precond))
        {
            let settings = Settings { precond, parts: Some(2), ..create_settings(work_group, precision) };
            check_against_native(matrix, &settings);
        }
    }

    #[test]
    #[ignore = "needs Oclgrind"]
    fn runs_work_groups_of_1() {
        check_preconditioners_except(
            &[],
            &generate_irregular_matrix(SMALL_CELL_COUNT, 3, false, 1),
            1,
            Precision::Mixed,
        );
        assert!(find_oclgrind().measure_limits().unwrap().bandwidth > 0.0);
    }

    /// RAS stays, since its work-items write other entries than those of `Kk`.
    #[test]
    #[ignore = "needs Oclgrind"]
    fn runs_work_groups_of_32() {
        check_preconditioners_except(
            &[Precond::BlockJacobi, Precond::Ilu0],
            &generate_irregular_matrix(SMALL_CELL_COUNT, 3, false, 1),
            32,
            Precision::Mixed,
        );
    }

    /// Large enough for several multigrid levels, and for several work-groups in every kernel.
    #[test]
    #[ignore = "needs Oclgrind"]
    fn runs_work_groups_of_64() {
        check_preconditioners_except(
            &KK_VARIANTS,
            &Field::new([11, 10, 7], 2, 1).generate().unwrap().matrix,
            64,
            Precision::Double,
        );
    }

    #[test]
    #[ignore = "needs Oclgrind"]
    fn runs_work_groups_of_256() {
        check_preconditioners_except(
            &KK_VARIANTS,
            &generate_irregular_matrix(SMALL_CELL_COUNT, 1, false, 1),
            256,
            Precision::Mixed,
        );
    }

    #[test]
    #[ignore = "needs Oclgrind"]
    fn runs_workloads() {
        for settings in [create_settings(1, Precision::Double), create_settings(24, Precision::Mixed)] {
            check_workload(&find_oclgrind(), Workload::Relaxation, [53, 7, 1], 2, &settings);
            check_workload(&find_oclgrind(), Workload::Transport, [6, 5, 4], 2, &settings);
        }
    }

    #[test]
    #[ignore = "needs Oclgrind"]
    fn runs_simulations() {
        check_simulations(&find_oclgrind(), 24);
    }

    /// Its kernels have no barrier, so one work-group size suffices.
    #[test]
    #[ignore = "needs Oclgrind"]
    fn runs_approximate_inverse() {
        let settings = Settings { precond: Precond::Ainv, ..create_settings(32, Precision::Mixed) };
        check_against_native(&generate_irregular_matrix(40, 2, false, 1), &settings);
    }

    /// The first update computes quasi-IMPES weights, and the second takes the caller's.
    #[test]
    #[ignore = "needs Oclgrind"]
    fn runs_weights_for_each_cell() {
        let matrix = generate_irregular_matrix(SMALL_CELL_COUNT, 3, false, 1);
        let (pattern, b) = (matrix.pattern(), generate_random_vector(matrix.unknown_count(), 7));
        let given_weights: Vec<f64> = b.iter().map(|value| 1.0 + 0.1 * value).collect();
        let settings = Settings {
            precond: Precond::Cpr,
            weights: darcybench::Weights::QuasiImpes,
            parts: Some(2),
            overlap_threshold: Some(0.0),
            ..create_settings(32, Precision::Mixed)
        };
        let [actual, expected] = [find_oclgrind(), Device::cpu(None).unwrap()].map(|device| {
            let mut solver =
                darcybench::Solver::new(&device, 3, pattern.row_offsets(), pattern.column_indices(), &settings)
                    .unwrap();
            [None, Some(&given_weights[..])].map(|weights| {
                let mut x = vec![0.0; b.len()];
                solver.set_weights(weights).unwrap();
                solver.update_values(matrix.values()).unwrap();
                solver.apply_preconditioner(&b, &mut x).unwrap();
                x
            })
        });
        for (actual, expected) in actual.iter().zip(&expected) {
            let error = compute_relative_error(actual, expected);
            assert!(error < 1e-5, "relative error {error:e}");
        }
        assert!(compute_relative_error(&actual[0], &actual[1]) > 1e-4, "the given weights have no effect");
    }

    /// SpMV and the triangular solves get different sizes, and 13 subdomains need a separate launch for the scalars.
    #[test]
    #[ignore = "needs Oclgrind"]
    fn runs_default_gpu_work_groups() {
        check_against_native(
            &generate_irregular_matrix(SMALL_CELL_COUNT, 2, false, 1),
            &Settings { parts: Some(13), ..common::create_kk_settings() },
        );
    }

    /// The other rank is native, since an Oclgrind context is not thread-safe.
    #[test]
    #[ignore = "needs Oclgrind"]
    fn runs_one_of_two_ranks() {
        let (matrix, b) = (generate_irregular_matrix(40, 2, false, 1), generate_random_vector(80, 7));
        let settings = Settings {
            parts: Some(4),
            overlap_threshold: Some(0.0),
            work_group: Some(32),
            precision: Precision::Double,
            ..common::create_kk_settings()
        };
        let solve_on =
            |device: Device| common::solve_system(&device, &matrix, &b, &settings, &TWO_ITERATIONS).unwrap().x;
        let create_native = || Device::cpu(None).unwrap();
        let actual = darcybench::cluster::Cluster::of_threads(2, |cluster| {
            solve_on(if cluster.is_root() { find_oclgrind() } else { create_native() }.across(&cluster))
        });
        assert!(compute_relative_error(&actual[0], &solve_on(create_native())) < 1e-11);
    }

    #[test]
    #[ignore = "needs Oclgrind"]
    fn runs_subdomain_beyond_local_memory() {
        let cell_count = find_oclgrind().info().local_memory_bytes.unwrap() as usize / 8;
        let settings = Settings { parts: Some(2), work_group: Some(32), ..common::create_kk_settings() };
        check_against_native(&generate_irregular_matrix(cell_count, 2, false, 1), &settings);
    }
}
