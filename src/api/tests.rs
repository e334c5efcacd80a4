//! Checks CPR on every device against its formula, which needs access to the analysed hierarchy.

#[path = "../../tests/common/device_list.rs"]
mod device_list;

use std::sync::Arc;

use sprs::TriMat;

use super::{Analysis, Device, DeviceKind, Settings};
use crate::amg::tests::{add_scaled, apply_v_cycle, compute_norm, extract_interpolations, multiply_vector};
use crate::backend::opencl::amg_setup::tests::download_columns;
use crate::generate::Field;
use crate::matrix::BlockMatrix;
use crate::matrix::dense::{self, with_block_size};
use crate::preconditioner::{Precision, Precond, Weights};

const GRID: [usize; 3] = [26, 24, 10];
/// Large enough for the set-up on the device.
const LARGE_GRID: [usize; 3] = [40, 40, 14];

/// A matrix on a faulted field's pattern whose last unknown diffuses, while the others are dominated by accumulation.
/// `phase` changes all values.
fn generate_matrix(grid: [usize; 3], block_size: usize, phase: f64) -> BlockMatrix {
    let pattern = Field::new(grid, 2, 1).generate().unwrap().matrix.pattern().clone();
    let (pressure_index, mut values) = (block_size - 1, Vec::new());
    let perturb = |seed: usize, amplitude: f64| 1.0 + amplitude * (seed as f64 + phase).sin();
    for cell in 0..pattern.block_row_count() {
        let columns = pattern.row_columns(cell).iter().map(|&column| column as usize);
        let get_transmissibility = |column: usize| perturb(cell * column, 0.5);
        let outflow: f64 = columns.clone().filter(|&column| column != cell).map(get_transmissibility).sum();
        for (column, equation, unknown) in itertools::iproduct!(columns, 0..block_size, 0..block_size) {
            let flux = if column == cell { outflow + 0.05 } else { -get_transmissibility(column) };
            values.push(if unknown == pressure_index {
                flux * perturb(cell + equation, 0.3)
            } else if column == cell && equation == unknown {
                10.0 + flux
            } else {
                -0.3 / block_size as f64 * flux * perturb(values.len(), 0.5)
            });
        }
    }
    BlockMatrix::new(pattern, block_size, values).unwrap()
}

/// CPR's first stage, `E x`, where `x` is a V-cycle on `W A E` and `W r`.
fn apply_pressure_stage(analysis: &Analysis, matrix: &BlockMatrix, r: &[f64]) -> Vec<f64> {
    let (stage, size) = (analysis.setup.hierarchy.as_ref().unwrap(), matrix.block_size());
    let (cell_count, unknown_count) = (matrix.block_row_count(), matrix.unknown_count());
    let mut weights = TriMat::new((cell_count, unknown_count));
    let mut injection = TriMat::new((unknown_count, cell_count));
    for (permuted_index, &cell) in analysis.setup.layout.permutation.new_to_old.iter().enumerate() {
        let (first_row, diagonal_index) = (cell as usize * size, matrix.pattern().find_diagonal(cell as usize));
        let inverse_row = with_block_size!(size, B => {
            let diagonal = &dense::as_blocks::<B>(matrix.values())[diagonal_index];
            dense::invert_block(diagonal).unwrap()[stage.pressure_index].to_vec()
        });
        let max_magnitude = inverse_row.iter().fold(0.0, |max, weight| weight.abs().max(max));
        let scale = f64::from(stage.scales[permuted_index]) / max_magnitude;
        for (row, weight) in (first_row..).zip(inverse_row) {
            weights.add_triplet(permuted_index, row, scale * weight);
        }
        injection.add_triplet(first_row + stage.pressure_index, permuted_index, 1.0);
    }
    let (weights, injection) = (weights.to_csr(), injection.to_csr());
    let interpolations = extract_interpolations(&stage.multigrid);
    assert!(interpolations.len() >= 3, "the hierarchy has only {} interpolations", interpolations.len());
    let pressure_matrix = &weights * &(&matrix.to_sprs() * &injection);
    multiply_vector(&injection, &apply_v_cycle(&pressure_matrix, &interpolations, &multiply_vector(&weights, r), true))
}

/// Checks `M^-1 r = E x + kk(r - A E x)` on a later matrix than the hierarchy's.
fn assert_cpr_formula(
    device: &Device,
    grid: [usize; 3],
    block_size: usize,
    precision: Precision,
    work_group: Option<usize>,
) {
    let [setup_matrix, matrix] = [0.0, 1.0].map(|phase| generate_matrix(grid, block_size, phase));
    let r: Vec<f64> = (0..matrix.unknown_count()).map(|row| 0.1 + ((row * row) as f64).sin()).collect();
    let (parts, overlap_threshold, pressure_index) = (Some(7), Some(0.1), Some(block_size - 1));
    let kk =
        Settings { precond: Precond::Kk, parts, overlap_threshold, pressure_index, precision, ..Settings::default() };
    let cpr = Settings { precond: Precond::Cpr, weights: Weights::QuasiImpes, work_group, ..kk.clone() };
    let mut analysis = device.analyse(&setup_matrix, &cpr).unwrap();
    analysis.factor(&setup_matrix).unwrap();
    let actual = analysis.factor(&matrix).unwrap().precondition(&r).unwrap();

    assert_eq!(analysis.setup.hierarchy.as_ref().unwrap().multigrid.device_columns.is_some(), grid == LARGE_GRID);
    if grid == LARGE_GRID {
        let stage = analysis.setup.hierarchy.as_mut().and_then(Arc::get_mut).unwrap();
        download_columns(device.opencl.unwrap(), &mut stage.multigrid);
    }
    let first_stage = apply_pressure_stage(&analysis, &matrix, &r);
    let remaining_residual = add_scaled(&r, -1.0, &multiply_vector(&matrix.to_sprs(), &first_stage));
    let mut kk_analysis = Device::cpu(None).unwrap().analyse(&setup_matrix, &kk).unwrap();
    let second_stage = kk_analysis.factor(&matrix).unwrap().precondition(&remaining_residual).unwrap();

    // Relative to the second stage, which is the smaller term.
    let difference = add_scaled(&actual, -1.0, &add_scaled(&first_stage, 1.0, &second_stage));
    let error = compute_norm(&difference) / compute_norm(&second_stage);
    let tolerance = if precision == Precision::Double { 1e-9 } else { 1e-4 };
    assert!(error < tolerance, "relative error {error:e}: block size {block_size}, {device:?}, {cpr:?}");
}

#[test]
fn matches_cpr_formula_natively_at_every_block_size_and_precision() {
    for (block_size, precision) in itertools::iproduct!(1..=8, [Precision::Double, Precision::Mixed]) {
        assert_cpr_formula(&Device::cpu(Some(3)).unwrap(), GRID, block_size, precision, None);
    }
}

#[test]
fn matches_cpr_formula_on_opencl() {
    use Precision::{Double, Mixed};
    // Each case compiles a program, so they are a sample of the combinations.
    let cases = [(1, Mixed, 32), (2, Double, 32), (3, Double, 1), (3, Mixed, 32), (4, Mixed, 1)];
    for device in &device_list::list_devices()[1..] {
        for (block_size, precision, work_group) in cases {
            assert_cpr_formula(device, GRID, block_size, precision, Some(work_group));
        }
    }
}

#[test]
fn matches_cpr_formula_with_a_hierarchy_built_on_the_device() {
    for device in &device_list::list_devices()[1..] {
        assert_cpr_formula(device, LARGE_GRID, 1, Precision::Mixed, Some(32));
    }
}

/// Only NVIDIA's devices chain steps by default, but a CPU's work-groups can wait for each other too.
#[test]
fn gives_same_preconditioner_with_chained_cycle_steps() {
    let matrix = generate_matrix(GRID, 1, 0.0);
    let settings = Settings { precond: Precond::Cpr, parts: Some(7), work_group: Some(32), ..Settings::default() };
    let inputs = [1.0, 2.0, 1.0]
        .map(|phase| (0..matrix.unknown_count()).map(|row| (phase * row as f64).sin()).collect::<Vec<_>>());
    for device in device_list::list_devices().iter().filter(|device| device.info().kind == DeviceKind::Cpu) {
        let mut analysis = device.analyse(&matrix, &settings).unwrap();
        let [separate, chained] = [false, true].map(|chains_steps| {
            analysis.setup.launch_config.as_mut().unwrap().chains_steps = chains_steps;
            analysis.backend = None;
            let mut factors = analysis.factor(&matrix).unwrap();
            inputs.each_ref().map(|input| factors.precondition(input).unwrap())
        });
        for (separate, chained) in separate.iter().zip(&chained) {
            assert!(compute_norm(&add_scaled(chained, -1.0, separate)) < 1e-11 * compute_norm(separate));
        }
        assert_eq!(chained[0], chained[2]);
    }
}
