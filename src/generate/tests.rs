use super::noise::Noise;
use super::reservoir::Reservoir;
use super::*;
use crate::distributed::RowDistribution;
use crate::matrix::BlockMatrix;
use crate::matrix::Pattern;

/// Small, but with faults, pinch-outs, every kind of cell and well, and a sidetrack.
fn create_small_field(block_size: usize) -> Field {
    let mut field = Field::new([20, 16, 8], block_size, 7);
    field.wells = Wells { cells_per_well: 300, perforations: 10, sidetracks: 1, ..Wells::default() };
    field
}

fn find_max_row_length(pattern: &Pattern) -> usize {
    (0..pattern.block_row_count()).map(|cell| pattern.row_columns(cell).len()).max().unwrap()
}

fn compute_fingerprint(System { matrix, rhs }: &System) -> u64 {
    let mut hash = xxhash_rust::xxh3::Xxh3::new();
    matrix.pattern().column_indices().iter().for_each(|column| hash.update(&column.to_le_bytes()));
    matrix.values().iter().chain(rhs).for_each(|value| hash.update(&value.to_le_bytes()));
    hash.digest()
}

/// The terms of one row of `A x`.
fn iter_product_terms<'a>(matrix: &'a BlockMatrix, row: usize, x: &'a [f64]) -> impl Iterator<Item = f64> + 'a {
    let (size, pattern) = (matrix.block_size(), matrix.pattern());
    pattern.row_range(row / size).flat_map(move |position| {
        let first = pattern.column_indices()[position] as usize * size;
        (0..size).map(move |unknown| matrix.get_block(position)[row % size * size + unknown] * x[first + unknown])
    })
}

#[test]
fn matches_finite_differences_of_residual() {
    for size in [2, 3] {
        let field = create_small_field(size);
        let reservoir = Reservoir::new(&field);
        let matrix = field.generate().unwrap().matrix;
        for (unknown, scale) in [1e-7, 1e-1, 1e-7].into_iter().enumerate().take(size) {
            let noise = Noise::new(1, "direction");
            let mut step = vec![0.0; matrix.unknown_count()];
            (0..matrix.block_row_count())
                .for_each(|cell| step[cell * size + unknown] = scale * noise.sample_uniform(cell, 0.5, 1.0));
            let [forward, backward] = [1.0, -1.0].map(|sign| {
                let mut iterate = reservoir.states.clone();
                for (state, step) in iterate.iter_mut().zip(step.chunks(size)) {
                    state.unknowns[unknown] += sign * step[unknown];
                }
                jacobian::assemble_system(&reservoir, &iterate, RowDistribution::WHOLE).unwrap().rhs
            });
            for row in 0..matrix.unknown_count() {
                let error = (forward[row] - backward[row]) / 2.0 - iter_product_terms(&matrix, row, &step).sum::<f64>();
                let tolerance = 1e-3 * iter_product_terms(&matrix, row, &step).map(f64::abs).sum::<f64>()
                    + 1e-12 * forward[row].abs();
                assert!(
                    error.abs() <= tolerance,
                    "block size {size}, unknown {unknown}, row {row}: {error:e} > {tolerance:e}"
                );
            }
        }
    }
}

#[test]
fn computes_transmissibility_from_permeability_and_cell_size() {
    let text = [10, 30, 10, 10, 10, 10, 10, 10, 20, 20, 60, 20, 20, 20, 20, 20, 1, 1, 1, 1, 3, 1, 1, 1]
        .map(|k| format!("{k} "));
    let permeability = Permeability::from_bytes(text.concat().as_bytes(), [2; 3]).unwrap();
    let cell_size = [8.0, 4.0, 0.5];
    let field = Field::new([2; 3], 2, 1).to_cartesian(cell_size).unwrap();
    let Reservoir { grid, rocks, .. } = Reservoir::with_permeability(&field, &permeability, cell_size);
    let mut millidarcy_metres = Vec::new();
    grid.visit_faces(0, |other, face| {
        millidarcy_metres
            .push((other, (rocks[0].compute_transmissibility(&rocks[other], face) / 9.869_233e-16) as f32));
    });
    // The harmonic mean of the permeabilities, times the face's area over the distance.
    assert_eq!(millidarcy_metres, [(1, 15.0 * 2.0 / 8.0), (2, 30.0 * 4.0 / 4.0), (4, 1.5 * 32.0 / 0.5)]);
}

#[test]
fn generates_finite_system_from_impermeable_and_homogeneous_rock() {
    let field = Field::new([6, 5, 4], 3, 1);
    for values in ["0 0 0 ", "0 0 50 ", "50 50 50 "] {
        let permeability = Permeability::from_bytes(values.repeat(120).as_bytes(), field.grid).unwrap();
        let System { matrix, rhs } = field.generate_with_permeability(&permeability, [10.0, 5.0, 1.0]).unwrap();
        assert_eq!(matrix.block_row_count(), 120);
        assert!(matrix.values().iter().chain(&rhs).all(|value| value.is_finite()), "{values}");
        let error = Field::new([5, 6, 4], 3, 1).generate_with_permeability(&permeability, [1.0; 3]).unwrap_err();
        assert_eq!(error, GenerateError::GridMismatch { field: [5, 6, 4], permeability: field.grid });
    }
}

#[test]
fn conserves_mass() {
    let field = create_small_field(3);
    let mut reservoir = Reservoir::new(&field);
    reservoir.rocks.iter_mut().for_each(|rock| rock.pore_volume = 0.0);
    let residual = jacobian::assemble_system(&reservoir, &reservoir.states, RowDistribution::WHOLE).unwrap().rhs;
    for component in 0..3 {
        let inflows = reservoir
            .wells
            .iter()
            .map(|well| well.compute_inflow(|cell| reservoir.evaluate_fluid(&reservoir.states[cell])));
        let produced: f64 = inflows.flat_map(|inflow| inflow.flows).map(|flow| flow[component].value).sum();
        let balances = residual.iter().skip(component).step_by(3);
        let total_magnitude: f64 = balances.clone().map(|balance| balance.abs()).sum();
        assert!((balances.sum::<f64>() - produced).abs() < 1e-10 * total_magnitude, "component {component}");
    }
}

/// Published results name these systems. If this test fails, restore the generator, or list the change in the changelog.
#[test]
fn reproduces_published_bits_on_any_thread_count() {
    for threads in [1, 3] {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        let hashes = pool.install(|| {
            let fields = [
                create_small_field(2),
                create_small_field(3),
                Set::from_built_in("paper").unwrap().find_member("10").unwrap().field.clone(),
            ];
            let [two_phase, three_phase, paper_member] = fields.map(|field| field.generate().unwrap());
            let seeded = System { rhs: seeded_rhs(&paper_member.matrix, 1), matrix: paper_member.matrix.clone() };
            [two_phase, three_phase, paper_member, seeded].map(|system| compute_fingerprint(&system))
        });
        assert_eq!(hashes, [12788138531427051552, 11934956550400568271, 95170495874575438, 14611800734924111420]);
    }
}

#[test]
fn varies_system_but_not_size_with_seed() {
    let [first, second] = [1, 2].map(|seed| Field::new([12, 10, 6], 3, seed).generate().unwrap());
    assert_eq!(first.matrix.unknown_count(), second.matrix.unknown_count());
    assert_ne!(first.matrix.pattern(), second.matrix.pattern());
    assert_ne!(first.rhs, second.rhs);
}

#[test]
fn generates_symmetric_pattern_on_any_grid() {
    let grids = [[1, 1, 1], [2, 1, 1], [1, 1, 30], [1, 40, 1], [3, 3, 2], [4, 4, 4], [30, 20, 1], [17, 9, 11]];
    for (grid, size) in grids.into_iter().flat_map(|grid| [(grid, 2), (grid, 3)]) {
        let System { matrix, rhs } = Field::new(grid, size, 3).generate().unwrap();
        let pattern = matrix.pattern();
        for cell in 0..pattern.block_row_count() {
            assert!(
                pattern.row_columns(cell).iter().all(|&other| pattern.find_block(other as usize, cell).is_some()),
                "{grid:?}"
            );
        }
        assert_eq!(rhs.len(), matrix.unknown_count());
        assert!(rhs.iter().all(|entry| entry.is_finite()) && rhs.iter().any(|&entry| entry != 0.0), "{grid:?}");
    }
}

#[test]
fn accepts_parameters_at_range_limits() {
    let min = "geology = { cell_width = 1, layer_thickness = 0.01, permeability = 1e-3, contrast = 0, \
        correlation = 1, vertical_ratio = 1e-6, inactive = 0, barriers = 0, faults = 0 }
        fluids = { time_step = 1e-3, oil_viscosity = 0.1, aquifer = 0, gas_cap = 0, flooded = 0 }
        wells = { cells_per_well = 1_000_000_000, perforations = 1, rate_controlled = 0 }";
    let max = "geology = { cell_width = 1e4, layer_thickness = 100, permeability = 1e5, contrast = 3, \
        correlation = 1e4, vertical_ratio = 10, inactive = 0.9, barriers = 1, faults = 1_000_000 }
        fluids = { time_step = 1e4, oil_viscosity = 1e4, aquifer = 0.5, gas_cap = 0.4, flooded = 1 }
        wells = { cells_per_well = 300, perforations = 45, rate_controlled = 1, sidetracks = 1_000_000 }";
    for (parameters, cells) in [(min, 2000), (max, 200)] {
        let field: Field =
            toml::from_str(&format!("grid = [20, 20, 5]\nblock_size = 3\nseed = 1\n{parameters}")).unwrap();
        let system = field.generate().unwrap();
        assert_eq!(system.matrix.block_row_count(), cells);
        assert!(system.rhs.iter().all(|entry| entry.is_finite()));
    }
}

#[test]
fn reports_invalid_parameter_and_value() {
    let message = |field: Field| field.generate().unwrap_err().to_string();
    assert!(message(Field::new([10, 0, 5], 3, 1)).contains("10x0x5"));
    assert!(message(Field::new([usize::MAX; 3], 3, 1)).contains("a grid needs"));
    assert!(message(Field::new([4, 4, 4], 4, 1)).contains("not 4"));
    let mut field = create_small_field(3);
    field.wells.perforations = MAX_PERFORATIONS + 1;
    assert_eq!(message(field.clone()), "wells.perforations is 46, but must be between 1 and 45");
    field.geology.contrast = f64::NAN;
    assert!(message(field).starts_with("geology.contrast is NaN"));
}

#[test]
fn lengthens_rows_for_faults_and_wells() {
    let longest = |faults, rate_controlled| {
        let mut field = Field::new([20, 20, 12], 2, 1);
        (field.geology.faults, field.wells.rate_controlled, field.wells.perforations) = (faults, rate_controlled, 12);
        find_max_row_length(field.generate().unwrap().matrix.pattern())
    };
    assert_eq!([longest(0, 0.0), longest(1, 0.0), longest(0, 1.0)], [7, 8, 16]);
}

#[test]
fn stores_30_to_60_percent_zeros() {
    for member in Set::from_built_in("quick").unwrap().members {
        let matrix = member.field.generate().unwrap().matrix;
        let fraction =
            matrix.values().iter().filter(|&&value| value == 0.0).count() as f64 / matrix.entry_count() as f64;
        assert!((0.3..=0.6).contains(&fraction), "{}: {fraction}", member.name);
    }
}

#[test]
fn finds_valid_built_in_members_by_name() {
    for name in Set::BUILT_IN {
        let set = Set::from_built_in(name).unwrap();
        for member in &set.members {
            assert!(
                matches!(member.field.check_parameters(), Ok(()) | Err(GenerateError::OutOfMemory { .. })),
                "{}",
                member.name
            );
            let short = member.name.strip_prefix(&format!("synthetic-{name}-")).unwrap();
            assert_eq!([set.find_member(short), set.find_member(&member.name)], [Some(member); 2]);
        }
    }
    let paper = Set::from_built_in("paper").unwrap();
    assert_eq!(paper.find_member("2").unwrap().name, "synthetic-paper-02");
    assert_eq!([paper.find_member("47"), paper.find_member("")], [None; 2]);
    assert_eq!(Set::from_built_in("none"), None);
    assert_eq!(Field::new([60, 60, 20], 3, 1).format_name(), "synthetic-60x60x20-b3-s1");
}

/// Compares the members of up to `max_cell_count` cells with the paper's table, under each seed offset.
fn check_paper_shapes(max_cell_count: usize, seed_offsets: &[u64]) {
    let table = csv::Reader::from_reader(&include_bytes!("../../matrices/paper-table1.csv")[..]);
    let rows: Vec<[usize; 5]> = table.into_deserialize().map(Result::unwrap).collect();
    let paper = Set::from_built_in("paper").unwrap();
    assert_eq!(paper.members.len(), rows.len());
    for [number, unknowns, entries, longest, size] in rows.into_iter().filter(|row| row[1] / row[4] <= max_cell_count) {
        for offset in seed_offsets {
            let mut field = paper.find_member(&number.to_string()).unwrap().field.clone();
            field.seed += offset;
            assert_eq!(field.block_size, size);
            let pattern = jacobian::build_pattern(&Reservoir::new(&field)).unwrap();
            let shape = [
                ("unknowns", pattern.block_row_count() * size, unknowns, 0.01),
                ("entries", pattern.block_count() * size * size, entries, 0.05),
                ("longest row", find_max_row_length(&pattern) * size, longest, 0.15),
            ];
            for (quantity, actual, expected, tolerance) in shape {
                let error = (actual as f64 / expected as f64 - 1.0).abs();
                assert!(
                    error <= tolerance,
                    "number {number}, seed {}: {quantity} {actual}, not {expected}",
                    field.seed
                );
            }
        }
    }
}

#[test]
fn matches_paper_shapes_for_small_members_under_other_seeds() {
    check_paper_shapes(65_000, &[100, 200]);
}

#[test]
fn matches_paper_shapes_for_all_members() {
    check_paper_shapes(usize::MAX, &[0]);
}

#[test]
fn scales_seeded_rhs_by_row() {
    let diagonal = |values: [f64; 3]| {
        BlockMatrix::new(Pattern::new(vec![0, 1, 2, 3], vec![0, 1, 2]).unwrap(), 1, values.to_vec()).unwrap()
    };
    let plain = seeded_rhs(&diagonal([1.0; 3]), 5);
    assert_eq!(seeded_rhs(&diagonal([1e-20, -1.0, 1e2]), 5), [plain[0] * 1e-20, plain[1], plain[2] * 1e2]);
    assert_eq!(seeded_rhs(&diagonal([1.0, 1.0, 1e7]), 5), plain, "an outlier gets the median scale");
    assert_ne!(seeded_rhs(&diagonal([1.0; 3]), 6), plain);
    assert!(seeded_rhs(&diagonal([0.0; 3]), 5).iter().any(|&entry| entry != 0.0));
}
