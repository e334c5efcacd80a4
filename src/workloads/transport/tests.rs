use std::fs;

use itertools::Itertools;
use strum::VariantArray;

use super::calendar::{DAYS_PER_YEAR, ModelTime};
use super::cpu::{CpuKernels, allocate_matrices};
use super::generate::{METOS3D_GRID, count_wet_cells};
use super::kernels::Kernels;
use super::packed::StorageSizes;
use super::source_terms::{HALF_LIVES_IN_DAYS, SourceTerms};
use super::spmv::InterpolatedSpmv;
use super::*;
use crate::runtime::cpu::prefetch::Prefetch;
use crate::workloads::cpu_executor::CpuExecutor;

fn generate_test_ocean() -> Ocean {
    Ocean::generate_synthetic([9, 8, 5], 1).unwrap()
}

/// The tracers before and after `step_count` steps with single-precision values.
fn run_spin_up(ocean: &Ocean, model: Model, step_count: usize) -> [Vec<Tracers>; 2] {
    let sources = SourceTerms::new(ocean, model);
    let mut kernels = CpuKernels::new(1, ocean, StorageSizes { value: 4, index: 2 }).unwrap();
    kernels
        .upload_tracers(&sources.build_initial_tracers())
        .and_then(|()| kernels.run_steps(&sources, step_count))
        .unwrap();
    [sources.build_initial_tracers(), kernels.download_tracers().unwrap()]
}

fn compute_masses(ocean: &Ocean, tracers: &[Tracers]) -> [f64; 2] {
    [0, 1].map(|tracer| tracers.iter().zip(ocean.compute_volumes()).map(|(cell, volume)| cell[tracer] * volume).sum())
}

#[test]
fn matches_serial_reference_for_every_storage_size() {
    let ocean = Ocean::generate_synthetic([15, 14, 6], 2).unwrap();
    for &model in Model::VARIANTS {
        let sources = SourceTerms::new(&ocean, model);
        let expected = reference::run_steps(&ocean, &sources, 130);
        for (value, index) in [4, 8].into_iter().cartesian_product([2, 4]) {
            let mut kernels = CpuKernels::new(2, &ocean, StorageSizes { value, index }).unwrap();
            kernels
                .upload_tracers(&sources.build_initial_tracers())
                .and_then(|()| kernels.run_steps(&sources, 130))
                .unwrap();
            let error = reference::compute_relative_error(&kernels.download_tracers().unwrap(), &expected);
            assert!(error < if value == 4 { 1e-7 } else { 1e-13 }, "{model}, {value}, {index}: {error:e}");
        }
    }
}

#[test]
fn conserves_phosphorus_in_single_precision() {
    let ocean = generate_test_ocean();
    let [before, after] = run_spin_up(&ocean, Model::Nutrients, STEPS_PER_YEAR);
    let [mass_before, mass_after] = [&before, &after].map(|tracers| compute_masses(&ocean, tracers));
    assert!((mass_after.iter().sum::<f64>() / mass_before.iter().sum::<f64>() - 1.0).abs() < 1e-12);
    assert!(mass_after[1] > 100.0 * mass_before[1] && after.as_flattened().iter().all(|&value| value > 0.0));
}

#[test]
fn decays_mass_at_half_life_rate() {
    let ocean = generate_test_ocean();
    let [before, after] =
        run_spin_up(&ocean, Model::Decay, STEPS_PER_YEAR / 4).map(|tracers| compute_masses(&ocean, &tracers));
    for (tracer, days) in HALF_LIVES_IN_DAYS.into_iter().enumerate() {
        let remaining_fraction = 0.5f64.powf(DAYS_PER_YEAR / 4.0 / days);
        assert!((after[tracer] / before[tracer] / remaining_fraction - 1.0).abs() < 1e-11, "tracer {tracer}");
    }
}

#[test]
fn generates_row_stochastic_matrices() {
    assert_eq!(count_wet_cells(METOS3D_GRID), 52_749);
    for grid in [[1, 1, 1], [2, 3, 1], [1, 2, 40], [16, 9, 4]] {
        let ocean = Ocean::generate_synthetic(grid, 3).unwrap();
        assert_eq!(ocean.cell_count(), count_wet_cells(grid));
        for matrix in ocean.explicit.iter().chain(&ocean.implicit) {
            let mut rows = (0..ocean.cell_count()).map(|cell| &matrix.values()[matrix.pattern().row_range(cell)]);
            assert!(
                rows.all(|row| row.iter().all(|&value| value >= 0.0) && (row.iter().sum::<f64>() - 1.0).abs() < 1e-14)
            );
        }
    }
}

#[test]
fn interpolates_between_month_midpoints() {
    let blend = |step| (ModelTime::new(step, 12).months, ModelTime::new(step, 12).weight);
    assert_eq!(
        [0, 360, 720, STEPS_PER_YEAR].map(blend),
        [([11, 0], 0.5), ([1, 2], 0.0), ([2, 3], 0.5), ([11, 0], 0.5)]
    );
}

#[test]
fn round_trips_ocean_through_directory() {
    let (ocean, directory) = (generate_test_ocean(), tempfile::tempdir().unwrap());
    ocean.write_directory(directory.path(), "").unwrap();
    assert_eq!(
        Ocean::from_directory(directory.path(), &mut |_| {}).unwrap().compute_fingerprint(),
        ocean.compute_fingerprint()
    );
}

#[test]
fn unifies_differing_monthly_patterns() {
    let directory = tempfile::tempdir().unwrap();
    let matrix = |entry| format!("%%MatrixMarket matrix coordinate real general\n2 2 3\n1 1 1\n2 2 2\n{entry}\n");
    let write = |name: &str, text: &str| fs::write(directory.path().join(name), text).unwrap();
    write("layers.csv", "thickness\n10\n20\n");
    write("columns.csv", "layers, latitude, area\n2, 0, 1\n");
    for kind in ["explicit", "implicit"] {
        write(&format!("{kind}-1.mtx"), &matrix("1 2 3"));
        write(&format!("{kind}-02.mtx"), &matrix("2 1 4"));
    }
    let ocean = Ocean::from_directory(directory.path(), &mut |_| {}).unwrap();
    assert_eq!([0, 1].map(|month| ocean.explicit[month].values()), [[1.0, 3.0, 0.0, 2.0], [1.0, 0.0, 4.0, 2.0]]);
}

/// On a CPU with AVX2, no other test runs the portable kernel.
#[test]
fn matches_reference_with_portable_spmv() {
    let (ocean, time) = (generate_test_ocean(), ModelTime::new(300, 12));
    let x = SourceTerms::new(&ocean, Model::Decay).build_initial_tracers();
    let (_, [explicit, _]) = CpuExecutor::with_arrays(1, |allocator| {
        allocate_matrices(&ocean, StorageSizes { value: 8, index: 4 }, allocator)
    })
    .unwrap();
    let (mut actual, mut expected) = (x.clone(), x.clone());
    // SAFETY: the types are those of the widths.
    unsafe {
        InterpolatedSpmv::<f64, u32>::new(&explicit, &time, &x, Prefetch::new(0, 1)).multiply_rows(
            0,
            &mut actual,
            true,
            false,
        )
    };
    reference::add_product(&ocean.explicit, &time, &x, &mut expected);
    assert!(reference::compute_relative_error(&actual, &expected) < 1e-15);
}
