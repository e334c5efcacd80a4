//! Properties of partitions, overlaps and schedules, on seeded random graphs and generated reservoirs.

mod common;

use std::collections::BTreeSet;
use std::thread;

use common::systems::generate_irregular_matrix;
use darcybench::generate::Field;
use darcybench::matrix::Pattern;
use darcybench::partition::{
    ABSENT, CouplingGraph, DomainDecomposition, Overlap, Partition, SchwarzVariant, detect_pressure_index,
};
use darcybench::{BlockMatrix, Device, Schedule, Settings, Stop};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

const PARTITIONERS: [fn(&CouplingGraph, usize) -> Partition; 2] =
    [Partition::from_couplings, Partition::for_second_stage];

fn assert_valid_partition(partition: &Partition, cell_count: usize, subdomain_count: usize) {
    let cell_lists = partition.group_cells();
    assert_eq!(cell_lists.len(), subdomain_count);
    assert!(cell_lists.iter().all(|subdomain| !subdomain.is_empty()));
    assert_eq!(cell_lists.concat().into_iter().collect::<BTreeSet<_>>().len(), cell_count);
}

fn build_decomposition(matrix: &BlockMatrix, subdomain_count: usize, overlap: Overlap) -> DomainDecomposition {
    let couplings = CouplingGraph::from_matrix(matrix);
    DomainDecomposition::new(
        matrix.pattern(),
        &couplings,
        Partition::from_couplings(&couplings, subdomain_count),
        overlap,
        Schedule::Levels,
    )
}

/// Large enough that the test would not finish if each subdomain's cost were proportional to the dense row's length.
#[test]
fn balances_arrow_matrix_and_keeps_its_edges() {
    let (cell_count, subdomain_count) = (300_000, 10_000);
    let mut arrow = sprs::TriMat::new((cell_count, cell_count));
    (0..cell_count)
        .flat_map(|cell| [(0, cell), (cell, 0), (cell, cell)])
        .for_each(|(i, j)| arrow.add_triplet(i, j, 1.0));
    let matrix = BlockMatrix::from_sprs(arrow.to_csr().view(), Some(1)).unwrap();
    let decomposition = build_decomposition(
        &matrix,
        subdomain_count,
        Overlap { variant: SchwarzVariant::Restricted, depth: 1, threshold: 0.0 },
    );
    assert_valid_partition(&decomposition.partition, cell_count, subdomain_count);
    assert!(decomposition.partition.group_cells().iter().all(|cells| cells.len() <= 2 * cell_count / subdomain_count));
    assert!(decomposition.subdomains.iter().all(|subdomain| subdomain.edges().len() == subdomain.row_count() - 1));
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 96, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn creates_requested_subdomain_count(cell_count in 1..400usize, fraction in 0.0..=1.0f64, seed: u64) {
        let subdomain_count = 1 + ((cell_count - 1) as f64 * fraction).round() as usize;
        let couplings = CouplingGraph::from_matrix(&generate_irregular_matrix(cell_count, 1, false, seed));
        assert_valid_partition(&Partition::from_couplings(&couplings, subdomain_count), cell_count, subdomain_count);
    }

    #[test]
    fn schedules_whole_submatrix_of_each_subdomain_by_level(
        cell_count in 8..200usize, subdomain_count in 1..8usize, depth in 0..3usize, is_kaporin_konshin: bool, seed: u64,
    ) {
        let matrix = generate_irregular_matrix(cell_count, 2, false, seed);
        let pattern = matrix.pattern();
        let sides = if is_kaporin_konshin { SchwarzVariant::KaporinKonshin } else { SchwarzVariant::Restricted };
        let decomposition = build_decomposition(&matrix, subdomain_count, Overlap { variant: sides, depth, threshold: 0.0 });
        for (index, subdomain) in decomposition.subdomains.iter().enumerate() {
            let local_cells: BTreeSet<u32> = subdomain.cell_indices().iter().copied().collect();
            prop_assert_eq!(local_cells.len(), subdomain.row_count());
            let get_owner = |cell: u32| decomposition.partition.cell_to_subdomain()[cell as usize] as usize;
            prop_assert!(!is_kaporin_konshin || local_cells.iter().all(|&cell| get_owner(cell) <= index));
            prop_assert!(decomposition.partition.group_cells()[index].iter().all(|cell| local_cells.contains(cell)));

            let find_level = |row: usize| subdomain.level_offsets().partition_point(|&start| start as usize <= row);
            let mut block_indices = Vec::new();
            for row in 0..subdomain.row_count() {
                for edge in &subdomain.edges()[subdomain.get_edge_range(row)] {
                    prop_assert!(find_level(edge.earlier_row as usize) < find_level(row));
                    let (cell, other) = (subdomain.cell_indices()[row], subdomain.cell_indices()[edge.earlier_row as usize]);
                    prop_assert!(!is_kaporin_konshin || get_owner(other) <= get_owner(cell));
                    block_indices.extend([edge.lower_block, edge.upper_block].into_iter().filter(|&index| index != ABSENT));
                }
            }
            block_indices.sort_unstable();
            let expected: Vec<u32> = itertools::iproduct!(&local_cells, &local_cells)
                .filter(|(row, column)| row != column)
                .filter_map(|(&row, &column)| Some(pattern.find_block(row as usize, column as usize)? as u32))
                .collect();
            prop_assert_eq!(block_indices, expected);
        }
    }
}

#[test]
fn shrinks_overlap_with_higher_threshold() {
    let matrix = Field::new([20, 20, 10], 3, 1).generate().unwrap().matrix;
    let row_counts = [0.0, 0.1, 2.1].map(|threshold| {
        build_decomposition(&matrix, 40, Overlap { variant: SchwarzVariant::KaporinKonshin, depth: 1, threshold })
            .count_rows()
    });
    assert!(
        row_counts[0] > row_counts[1] && row_counts[1] > row_counts[2] && row_counts[2] == matrix.block_row_count(),
        "{row_counts:?}"
    );
}

#[test]
fn computes_same_balanced_partition_on_any_thread_count() {
    let matrix = Field::new([70, 70, 18], 2, 1).generate().unwrap().matrix;
    let compute_partition = |thread_count| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(thread_count).build().unwrap();
        let couplings = pool.install(|| CouplingGraph::from_matrix(&matrix));
        PARTITIONERS.map(|partition_cells| pool.install(|| partition_cells(&couplings, 200)))
    };
    let partitions = compute_partition(1);
    for partition in &partitions {
        assert_valid_partition(partition, matrix.block_row_count(), 200);
        assert!(partition.group_cells().iter().all(|cells| cells.len() < matrix.block_row_count() / 200 * 3 / 2));
    }
    assert!(partitions == compute_partition(5));
}

#[test]
fn partitions_diagonal_matrix() {
    let pattern = Pattern::new((0..=30_000).collect(), (0..30_000).collect()).unwrap();
    let diagonal = BlockMatrix::new(pattern, 1, vec![2.0; 30_000]);
    let couplings = CouplingGraph::from_matrix(&diagonal.unwrap());
    PARTITIONERS
        .iter()
        .for_each(|partition_cells| assert_valid_partition(&partition_cells(&couplings, 177), 30_000, 177));
}

#[test]
fn keeps_strongly_coupled_cells_together_in_aggregates() {
    // A chain of weak couplings, in which the cells `i` and `i + 3000` are also coupled strongly.
    const PAIR_COUNT: usize = 3000;
    let (mut offsets, mut columns, mut values) = (vec![0], Vec::new(), Vec::new());
    for cell in 0..2 * PAIR_COUNT {
        let mate = (cell + PAIR_COUNT) % (2 * PAIR_COUNT);
        for (column, value) in [(cell.wrapping_sub(1), -0.01), (cell, 2.0), (cell + 1, -0.01), (mate, -1.0)] {
            columns.extend((column < 2 * PAIR_COUNT).then_some(column));
            values.extend((column < 2 * PAIR_COUNT).then_some(value));
        }
        offsets.push(columns.len());
    }
    let matrix = BlockMatrix::from_block_csr(1, &offsets, &columns, &values).unwrap();
    let partition = Partition::for_second_stage(&CouplingGraph::from_matrix(&matrix), 150);
    assert!(partition.group_cells().iter().all(|cells| cells.len() == 40));
    let (first_owners, second_owners) = partition.cell_to_subdomain().split_at(PAIR_COUNT);
    assert_eq!(first_owners, second_owners);
}

#[test]
fn detects_pressure_at_any_index() {
    for block_size in [2, 3] {
        let matrix = Field::new([12, 12, 6], block_size, 1).generate().unwrap().matrix;
        for expected in 0..block_size {
            // Generated systems have the pressure at index 1.
            let mut values = matrix.values().to_vec();
            values.chunks_mut(block_size).for_each(|row| row.swap(1, expected));
            let permuted = BlockMatrix::new(matrix.pattern().clone(), block_size, values).unwrap();
            assert_eq!(detect_pressure_index(&permuted), expected, "block size {block_size}");
        }
    }
}

/// The handler of each standard signal.
fn read_signal_handlers() -> Vec<libc::sighandler_t> {
    // SAFETY: all-zero bytes are a valid `sigaction`, and a null new action only queries the current one.
    let read_handler = |signal| unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action);
        action.sa_sigaction
    };
    (1..32).map(read_handler).collect()
}

/// This must remain the only test in this file that calls `rand`, whose state is per process.
#[test]
fn leaves_rand_and_signal_handlers_unchanged_during_concurrent_analyses() {
    let matrix = Field::new([16, 16, 8], 2, 1).generate().unwrap().matrix;
    let rhs = vec![1.0; matrix.unknown_count()];
    let solve = || {
        let settings = Settings { parts: Some(40), ..common::create_kk_settings() };
        let mut analysis = Device::cpu(Some(1)).unwrap().analyse(&matrix, &settings).unwrap();
        analysis.factor(&matrix).unwrap().solve(&rhs, &Stop { max_iterations: 3, ..Stop::default() }).unwrap().x
    };
    // SAFETY: neither function has preconditions, and only this thread calls them.
    let (seed_rand, draw_rand) = (|| unsafe { libc::srand(7) }, || unsafe { libc::rand() });
    let handlers = read_signal_handlers();
    let expected = solve();
    seed_rand();
    let mut draws = Vec::new();
    thread::scope(|scope| {
        let workers = [scope.spawn(solve), scope.spawn(solve), scope.spawn(solve)];
        while draws.is_empty() || !workers.iter().all(|worker| worker.is_finished()) {
            draws.push(draw_rand());
            assert_eq!(read_signal_handlers(), handlers);
        }
        assert!(workers.into_iter().all(|worker| worker.join().unwrap() == expected));
    });
    seed_rand();
    assert!(draws.into_iter().all(|draw| draw == draw_rand()), "analysis changed the sequence of rand");
}

/// A scalar matrix of 2000 cells: a diagonal, and a clique of the first `clique_size` cells.
fn build_clique(clique_size: u32) -> BlockMatrix {
    let (mut row_offsets, mut columns) = (vec![0], Vec::new());
    for cell in 0..2000 {
        columns.extend(if cell < clique_size { 0..clique_size } else { cell..cell + 1 });
        row_offsets.push(columns.len() as u32);
    }
    let values = vec![1.0; columns.len()];
    BlockMatrix::new(Pattern::new(row_offsets, columns).unwrap(), 1, values).unwrap()
}

#[test]
fn rejects_clique_only_if_ilu_of_a_subdomain_takes_cubic_time() {
    let check_cost = |clique_size, subdomain_count| {
        let overlap = Overlap { variant: SchwarzVariant::KaporinKonshin, depth: 0, threshold: 0.0 };
        build_decomposition(&build_clique(clique_size), subdomain_count, overlap).check_factorization_cost()
    };
    let message = check_cost(1300, 1).unwrap_err().to_string();
    assert!(message.contains("cell 1300 is coupled to 1299 cells"), "{message}");
    assert!(message.contains("keep that well out of the matrix"), "{message}");
    assert_eq!(check_cost(1300, 2), Ok(()));
    assert_eq!(check_cost(500, 1), Ok(()));
}
