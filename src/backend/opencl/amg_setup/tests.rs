//! Checks the device's hierarchies against the host's products and convergence.

use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;

use super::DeviceHierarchy;
use super::program::SetupProgram;
use crate::amg::tests::{
    build_poisson, check_closed_compartments, check_constant_interpolation, create_permuted_plan, derive_hierarchy,
    estimate_convergence_factor,
};
use crate::amg::{CsrMatrix, Hierarchy, MAX_COARSEST_ROWS, MAX_WEIGHT_COUNT, MultigridPlan};
use crate::runtime::opencl::OpenClDevice;

const GROUP_SIZE: usize = 32;

/// The tests of the API report a missing device.
fn list_devices() -> impl Iterator<Item = &'static OpenClDevice> {
    OpenClDevice::list_devices().unwrap_or_default().iter().filter(|device| device.has_double_precision)
}

/// Fills in `column_indices`.
pub fn download_columns(device: &'static OpenClDevice, plan: &mut MultigridPlan) {
    let queue = SetupProgram::new(device, GROUP_SIZE).unwrap().scratch.queue;
    let columns = queue.download_values(&plan.device_columns.take().unwrap(), plan.entry_count()).unwrap();
    plan.column_indices = columns.into_iter().collect();
}

/// Takes each `P` from the device, and checks that all else in a permuted plan is what the host derives from those.
fn build_checked_hierarchy(device: &'static OpenClDevice, group_size: usize, matrix: &CsrMatrix) -> Hierarchy {
    let build_plan = |new_to_old: &[u32], old_to_new: &[u32]| {
        let hierarchy = DeviceHierarchy::new(device, group_size, matrix).unwrap();
        let mut plan = hierarchy.into_plan(new_to_old, old_to_new).unwrap();
        download_columns(device, &mut plan);
        plan
    };
    let size = matrix.row_count() as u32;
    let [identity, new_to_old, old_to_new] =
        [0, size / 3, size - size / 3].map(|shift| (0..size).map(|row| (row + shift) % size).collect::<Vec<_>>());
    let plan = build_plan(&identity, &identity);
    assert!(plan.coarsest.count as usize <= MAX_COARSEST_ROWS);
    assert!(plan.transfer_values.iter().all(|weight| weight.is_finite()));

    let hierarchy = derive_hierarchy(matrix, &plan);
    for (level, row) in
        hierarchy.levels.iter().flat_map(|level| (0..level.product.row_count()).map(move |row| (level, row)))
    {
        let columns = level.interpolation.get_row_columns(row);
        assert!(columns.len() <= MAX_WEIGHT_COUNT && columns.is_sorted_by(|a, b| a < b), "columns {columns:?}");
    }
    // This second set-up also shows that the bits repeat.
    let actual = build_plan(&new_to_old, &old_to_new);
    let expected = create_permuted_plan(matrix, derive_hierarchy(matrix, &plan), &new_to_old, &old_to_new);
    assert!(actual.row_offsets == expected.row_offsets, "the row offsets differ");
    assert!(actual.column_indices == expected.column_indices, "the columns differ");
    assert!(actual.transfer_values == expected.transfer_values, "the weights differ");
    hierarchy
}

/// Rows with three random couplings to nearby rows, the extra `(column, coupling)` pairs, and small row sums.
fn build_irregular_matrix(size: usize, get_extra_couplings: impl Fn(usize) -> Vec<(usize, f64)> + Sync) -> CsrMatrix {
    let matrix = CsrMatrix::from_rows(size, size, |index, row| {
        let mut random = Pcg64::seed_from_u64(index as u64);
        let nearby = [(); 3].map(|()| ((index + random.random_range(1..20)) % size, random.random_range(0.1..1.0)));
        row.add_value(index as u32, 1e-3);
        for (column, coupling) in nearby.into_iter().chain(get_extra_couplings(index)) {
            row.add_value(column as u32, -coupling);
            row.add_value(index as u32, coupling);
        }
    });
    sort_columns(&matrix)
}

fn sort_columns(matrix: &CsrMatrix) -> CsrMatrix {
    matrix.to_transposed(|value| value).to_transposed(|value| value)
}

/// Row 0 is coupled to all rows, and the last `clique_size` rows to each other.
fn build_matrix_with_wells(size: usize, clique_size: usize) -> CsrMatrix {
    build_irregular_matrix(size, |index| match index {
        0 => (1..size).map(|column| (column, 1.0)).collect(),
        _ if index + clique_size >= size => (size - clique_size..size).map(|column| (column, 1.0)).collect(),
        _ => vec![(0, 0.01)],
    })
}

fn assert_drops_closed_compartments(device: &'static OpenClDevice, group_size: usize) {
    check_closed_compartments(|matrix| build_checked_hierarchy(device, group_size, &sort_columns(&matrix)));
}

#[test]
fn converges_like_the_host_hierarchy() {
    for device in list_devices() {
        for couplings in [[1.0, 1.0, 1.0], [1.0, 0.7, 90.0]] {
            let matrix = sort_columns(&build_poisson([17, 16, 15], couplings));
            let hierarchy = build_checked_hierarchy(device, GROUP_SIZE, &matrix);
            let [actual, expected] = [hierarchy, Hierarchy::new(matrix.clone())]
                .map(|hierarchy| estimate_convergence_factor(&matrix, &hierarchy));
            assert!(actual < expected + 0.1, "convergence factor {actual}, and {expected} on the host");
        }
    }
}

#[test]
fn interpolates_constants_exactly_for_zero_row_sums() {
    for device in list_devices() {
        check_constant_interpolation(|matrix| build_checked_hierarchy(device, GROUP_SIZE, &sort_columns(&matrix)));
    }
}

#[test]
fn drops_the_coarse_rows_of_closed_compartments() {
    list_devices().for_each(|device| assert_drops_closed_compartments(device, GROUP_SIZE));
}

#[test]
fn coarsens_long_rows_and_unsymmetric_patterns() {
    for device in list_devices() {
        let hierarchy = build_checked_hierarchy(device, GROUP_SIZE, &build_matrix_with_wells(2500, 100));
        assert!(hierarchy.levels.len() >= 2, "the hierarchy has {} levels", hierarchy.levels.len());
    }
}

#[test]
fn coarsens_around_zero_wrong_signed_and_non_finite_rows() {
    for device in list_devices() {
        for factor in [0.0, -1.0, f64::NAN, f64::INFINITY] {
            let mut matrix = build_irregular_matrix(700, |index| vec![((index + 30) % 700, -0.1)]);
            for row in (0..700).step_by(50) {
                let range = matrix.get_row_range(row);
                matrix.values[range].iter_mut().for_each(|value| *value *= factor);
            }
            let hierarchy = build_checked_hierarchy(device, GROUP_SIZE, &matrix);
            assert!(hierarchy.levels[0].coarse.row_count() > 0, "no coarse rows with rows scaled by {factor}");
        }
    }
}

#[test]
fn builds_no_coarse_rows_without_strong_couplings() {
    for device in list_devices() {
        for size in [1, 100] {
            let identity = CsrMatrix::from_rows(size, size, |index, row| row.add_value(index as u32, 1.0));
            assert!(build_checked_hierarchy(device, GROUP_SIZE, &identity) == Hierarchy::new(identity));
        }
    }
}

/// Run by `.ci/oclgrind`.
mod simulated {
    use super::*;

    /// The work-group size is no power of two, and small enough for prefix sums by several work-groups.
    #[test]
    #[ignore = "needs Oclgrind"]
    fn runs_amg_setup() {
        let device = list_devices().next().unwrap();
        build_checked_hierarchy(device, 12, &build_matrix_with_wells(260, 36));
        assert_drops_closed_compartments(device, 12);
    }
}
