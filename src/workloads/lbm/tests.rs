use std::f64::consts::PI;

use itertools::Itertools;

use super::collision::Storage;
use super::definition::load_medium;
use super::voxels::{Voxels, to_position};
use crate::generate::noise::compute_quantile;
use crate::runtime::cpu::InstructionSet;
use crate::workloads::tests::run_method;
use crate::workloads::{JobResult, Workload, WorkloadInput};
use crate::{Device, Status};

fn create_voxels(grid: [usize; 3], is_solid: impl Fn([usize; 3]) -> bool) -> Voxels {
    Voxels {
        grid,
        is_pore: (0..grid.iter().product()).map(|index| !is_solid(to_position(grid, index))).collect(),
        seal_count: 0,
    }
}

fn run_to_steady_flow(voxels: &Voxels, method: &str) -> JobResult {
    let instance = load_medium(voxels, "medium").unwrap();
    let result = run_method(Workload::Lbm, &instance, method, &Device::cpu(Some(1)).unwrap(), None);
    assert_eq!(result.status, Status::Converged);
    result
}

fn assert_close(actual: f64, expected: f64, tolerance: f64) {
    assert!((actual / expected - 1.0).abs() < tolerance, "expected {expected} within {tolerance}, got {actual}");
}

#[test]
fn matches_poiseuille_flow_between_plates() {
    const GAP: usize = 14;
    let voxels = create_voxels([3, 2, GAP + 1], |[_, _, z]| z == GAP);
    // The parabola at the cell centres, for a unit ratio of force to viscosity.
    let profile = (0..GAP).map(|z| z as f64 + 0.5).map(|z| z * (GAP as f64 - z) / 2.0).collect_vec();
    let permeability = profile.iter().sum::<f64>() / (GAP + 1) as f64;
    for (method, tolerance) in [("trt-fp32", 2e-4), ("bgk-fp32", 4e-3), ("trt-fp16", 1e-2)] {
        let observables = run_to_steady_flow(&voxels, method).observables;
        assert_close(observables.permeability.unwrap(), permeability, tolerance);
        assert_close(observables.tortuosity.unwrap(), 1.0, 1e-4);
        let to_row = |speed: &f64| format!("{:x}", ((16.0 * speed / profile[GAP / 2]) as usize).min(15)).repeat(3);
        let expected_rows = ["###".into()].into_iter().chain(profile.iter().map(to_row)).collect_vec();
        assert_eq!(observables.flow_slice.unwrap().0, expected_rows, "{method}");
    }
}

/// Zick and Homsy's drag coefficients for a simple cubic array.
#[test]
fn matches_permeability_of_sphere_array() {
    for (extent, solid_fraction, drag) in [(28, 0.027, 2.008), (32, 0.125, 4.292), (40, 0.343, 15.4)] {
        let (grid, spacing) = ([extent; 3], extent as f64);
        // The nearest voxels with the sphere's volume. The centre is off the lattice, so that their distances differ.
        let compute_square = |position: [usize; 3]| {
            position
                .iter()
                .zip([0.1, 0.23, 0.37])
                .map(|(&at, offset)| (at as f64 + offset - spacing / 2.0).powi(2))
                .sum::<f64>()
        };
        let squares = (0..extent * extent * extent).map(|index| compute_square(to_position(grid, index))).collect_vec();
        let threshold = compute_quantile(&squares, solid_fraction);
        let result =
            run_to_steady_flow(&create_voxels(grid, |position| compute_square(position) < threshold), "trt-fp32");
        let radius = spacing * (0.75 * solid_fraction / PI).cbrt();
        assert_close(result.observables.permeability.unwrap(), spacing.powi(3) / (6.0 * PI * radius * drag), 0.03);
    }
}

#[test]
fn reports_no_permeability_where_half_precision_stalls() {
    // One wide channel among narrow ones.
    let result = run_to_steady_flow(&create_voxels([1, 1, 221], |[_, _, z]| z >= 20 && z % 2 == 0), "bgk-fp16");
    assert_eq!((result.observables.permeability, result.observables.tortuosity), (None, None));
}

#[test]
fn reports_no_permeability_before_steady_flow() {
    let instance =
        WorkloadInput::from_grid_and_fraction(Workload::Lbm, [12; 3], 1, 0.7).load_instance(&mut |_| {}).unwrap();
    let result = run_method(Workload::Lbm, &instance, "trt-fp32", &Device::cpu(Some(1)).unwrap(), Some(19));
    assert_eq!((result.status, result.iterations, result.observables.permeability), (Status::MaxIterations, 20, None));
}

#[test]
fn stores_only_pores_that_wind_around_x() {
    // A channel, a closed pore, and a pore that touches both faces without connecting them.
    let is_pore = |[x, y, _]: [usize; 3]| y == 0 || (y, x) == (2, 2) || y == 4 && x != 3;
    let voxels = create_voxels([6, 6, 1], |position| !is_pore(position));
    assert_eq!(
        voxels.find_percolating_pores().iter().positions(|&is_fluid| is_fluid).collect_vec(),
        [0, 1, 2, 3, 4, 5]
    );
}

#[test]
fn converts_half_precision_as_processor_does() {
    InstructionSet::detect().run_kernel(|has_avx2| {
        for bits in (0..0x7c00u16).flat_map(|bits| [bits, bits | 0x8000]) {
            // SAFETY: `run_kernel` reports the instruction set.
            unsafe {
                let [value, next, ..] = u16::decode_lanes([bits, bits + 1, 0, 0, 0, 0, 0, 0], false);
                assert_eq!(value.to_bits(), u16::decode_lanes([bits; 8], has_avx2)[0].to_bits());
                let tie = (value + next) / 2.0;
                let values = [value, tie, tie.next_up(), tie.next_down(), 1e5, -1e30, 1e-30, 65519.0];
                let encoded = u16::encode_lanes(values, false);
                assert_eq!((encoded[0], encoded), (bits, u16::encode_lanes(values, has_avx2)));
            }
        }
    });
}
