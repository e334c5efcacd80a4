use std::f64::consts::PI;

use itertools::Itertools;
use strum::VariantArray;

use super::cpu::CpuKernels;
use super::kernels::Kernels;
use super::layout::Layout;
use super::solve::Relaxation;
use super::*;
use crate::workloads::job::{IterativeWorkload, JobResult};
use crate::{Device, Status, Stop};

fn solve_poisson(poisson: &Poisson, ordering: Ordering, tolerance: f64, max_iterations: usize) -> JobResult {
    let mut relaxation = Relaxation::new(*poisson, ordering, &Device::cpu(Some(1)).unwrap(), None).unwrap();
    relaxation.run_to_stop(&Stop { tolerance, max_iterations, ..Stop::default() }).unwrap()
}

#[test]
fn converges_to_manufactured_solution_at_second_order() {
    for &ordering in Ordering::VARIANTS {
        let [coarse, fine] = [[23, 15], [47, 31]].map(|dimensions| {
            let poisson = Poisson::new(dimensions).unwrap();
            let solution = solve_poisson(&poisson, ordering, 1e-11, 1000);
            assert_eq!(solution.status, Status::Converged);
            solution
                .x
                .iter()
                .zip(poisson.evaluate_solution())
                .map(|(actual, exact)| (actual - exact).abs())
                .fold(0.0, f64::max)
        });
        assert!(fine < 1e-3 && (3.8..4.2).contains(&(coarse / fine)), "{ordering}: {coarse:e}, {fine:e}");
    }
}

#[test]
fn matches_theoretical_red_black_convergence_rate() {
    let poisson = Poisson::new([63, 63]).unwrap();
    let [early, late] = [100, 200]
        .map(|sweep_count| solve_poisson(&poisson, Ordering::RedBlack, 1e-100, sweep_count).residual.unwrap());
    // At the optimal factor the leading eigenvalue is defective, so the error after k sweeps goes as k rate^k.
    let rate = (late / early / 2.0).powf(0.01);
    let expected_rate = (1.0 - (PI / 64.0).sin()) / (1.0 + (PI / 64.0).sin());
    assert!((rate / expected_rate - 1.0).abs() < 1e-3, "{rate} against {expected_rate}");
}

#[test]
fn reduces_sweep_count_by_sqrt_two_with_zebra_orderings() {
    let poisson = Poisson::new([63, 63]).unwrap();
    let count_sweeps = |ordering| solve_poisson(&poisson, ordering, 1e-10, 1000).iterations as f64;
    for ordering in [Ordering::Diagonal, Ordering::Lines] {
        let speedup = count_sweeps(Ordering::RedBlack) / count_sweeps(ordering);
        assert!((1.3..1.55).contains(&speedup), "{ordering}: {speedup}");
    }
}

#[test]
fn gives_identical_bits_for_any_thread_count() {
    let shapes = [[1, 1], [1, 7], [2, 2], [9, 1], [14, 5], [1031, 12]];
    for (dimensions, &ordering) in shapes.into_iter().cartesian_product(Ordering::VARIANTS) {
        let (poisson, layout) = (Poisson::new(dimensions).unwrap(), Layout::new(ordering, dimensions));
        let rhs = poisson.build_rhs(ordering);
        let [serial, parallel] = [1, 3].map(|thread_count| {
            let mut kernels = CpuKernels::new(thread_count, layout, 1.3).unwrap();
            kernels.initialise_state(&layout.scatter_values(&rhs)).and_then(|()| kernels.run_sweeps(3)).unwrap();
            (layout.gather_values(&kernels.download_solution().unwrap()), kernels.compute_squared_residual().unwrap())
        });
        assert_eq!(serial, parallel, "{ordering} on {dimensions:?}");
        let residual = poisson.compute_residual_norm(ordering, &serial.0, &rhs);
        assert!((serial.1.sqrt() / residual - 1.0).abs() < 1e-9, "{ordering} on {dimensions:?}");
    }
}
