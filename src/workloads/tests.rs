//! Tests of the simulations through their jobs.

use itertools::Itertools;

use super::{Instance, JobResult, Workload, WorkloadInput};
use crate::{Device, Settings, Status};

pub fn run_method(
    workload: Workload,
    instance: &Instance,
    name: &str,
    device: &Device,
    step_count: Option<usize>,
) -> JobResult {
    let method = workload.list_methods().into_iter().find(|method| method.name == name).unwrap();
    let mut stop = method.get_default_stop();
    stop.max_iterations = step_count.unwrap_or(stop.max_iterations);
    instance.create_job(method, device, &Settings::default()).unwrap().run_to_stop(&stop).unwrap()
}

fn run_on_grid(workload: Workload, grid: [usize; 3], method: &str, step_count: usize) -> Vec<f64> {
    let instance = WorkloadInput::from_grid(workload, grid, 1).load_instance(&mut |_| {}).unwrap();
    let result = run_method(workload, &instance, method, &Device::cpu(Some(1)).unwrap(), Some(step_count));
    assert_eq!(result.status, Status::Completed);
    result.x
}

#[test]
fn conserves_mass_and_momentum_exactly_in_lattice_gas() {
    let [initial, last] =
        [0, 200].map(|step_count| run_on_grid(Workload::LatticeGas, [352, 22, 1], "periodic", step_count));
    assert_eq!(initial[..3], last[..3]);
    assert!(initial[..3].iter().all(|&total| total != 0.0) && initial[3..] != last[3..]);
}

#[test]
fn conserves_mass_and_forms_parabola_in_lattice_gas_channel() {
    let [initial, last] =
        [0, 600].map(|step_count| run_on_grid(Workload::LatticeGas, [4096, 26, 1], "channel", step_count));
    assert_eq!(initial[0], last[0]);
    // The middle half carries 0.5 of a plug's flux and 0.69 of a parabola's. A gas slips at walls, which lowers that.
    let rows = &last[4..28];
    let middle_share = rows[6..18].iter().sum::<f64>() / rows.iter().sum::<f64>();
    assert!((0.6..0.7).contains(&middle_share), "the middle share is {middle_share}: {rows:?}");
}

#[test]
fn settles_to_hydrostatic_pressure_in_sph() {
    const HEIGHT: usize = 12;
    let pressures = &run_on_grid(Workload::Sph, [8, 8, HEIGHT], "still-water", 1500)[3..];
    // The pressure at the bottom is 0.01.
    let expected = (0..HEIGHT).map(|z| 0.01 * (1.0 - (z as f64 + 0.5) / HEIGHT as f64)).collect_vec();
    let max_error =
        pressures.iter().zip(&expected).map(|(actual, expected)| (actual - expected).abs()).fold(0.0, f64::max);
    let mean_ratio = pressures.iter().sum::<f64>() / expected.iter().sum::<f64>();
    assert!(max_error < 1e-3 && (mean_ratio - 1.0).abs() < 0.07, "expected {expected:?}, got {pressures:?}");
}

#[test]
fn spreads_column_over_floor_in_sph_dam_break() {
    let x = run_on_grid(Workload::Sph, [6, 4, 8], "dam-break", 1500);
    // At rest in a tank of 18, the centre of mass is at 9 and at a third of its initial height.
    assert!((x[0] - 9.0).abs() < 1.0 && (x[2] - 4.0 / 3.0).abs() < 0.2, "the centre of mass is {:?}", &x[..3]);
}

/// The problems are large enough for three threads, and for tiles with an interior.
#[test]
fn gives_identical_results_for_any_thread_count() {
    let from_grid = |workload, grid| (workload, WorkloadInput::from_grid(workload, grid, 1));
    for (workload, input) in [
        from_grid(Workload::Lbm, [19, 13, 14]),
        from_grid(Workload::Lbm, [904, 17, 5]),
        (Workload::Lbm, WorkloadInput::from_grid_and_fraction(Workload::Lbm, [12, 10, 70], 1, 0.6)),
        from_grid(Workload::LatticeGas, [1056, 50, 1]),
        from_grid(Workload::Sph, [13, 10, 9]),
        from_grid(Workload::Radiation, [2051, 3, 1]),
        from_grid(Workload::Gemm, [67, 195, 259]),
    ] {
        let instance = input.load_instance(&mut |_| {}).unwrap();
        let method = workload.list_methods().into_iter().find(|method| !method.is_serial).unwrap();
        let results = [1, 3]
            .map(|count| run_method(workload, &instance, method.name, &Device::cpu(Some(count)).unwrap(), Some(4)));
        assert!(results.iter().all(|result| result.reference_error.unwrap() < 1e-5), "{input:?}");
        assert!(results.iter().map(|result| &result.x).all_equal(), "{input:?}");
    }
}
