//! Seeded property tests of reading, writing and converting.

mod formats;

use std::collections::BTreeSet;
use std::fmt::Write;
use std::path::Path;
use std::{fs, io};

use darcybench::matrix::market::{read_matrix, read_vector, write_matrix, write_vector};
use darcybench::matrix::{BlockMatrix, Pattern, ShapeError, write_atomically};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rand::RngExt;
use rand::seq::SliceRandom;
use rand_pcg::Pcg64Mcg;
use tempfile::TempDir;

fn create_seeded_config(cases: u32) -> ProptestConfig {
    ProptestConfig { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() }
}

/// Near and far neighbours, and values of every magnitude with both zeros among them.
fn generate_random_matrix(cells: usize, block_size: usize, random: &mut Pcg64Mcg) -> BlockMatrix {
    let (mut row_starts, mut columns) = (vec![0], Vec::new());
    for cell in 0..cells {
        let neighbours = [cell, (cell + random.random_range(0..4)) % cells, random.random_range(0..cells)];
        columns.extend(BTreeSet::from(neighbours.map(|column| column as u32)));
        row_starts.push(columns.len() as u32);
    }
    let value = |_| match f64::from_bits(random.random()) {
        value if value.is_finite() && random.random_bool(0.7) => value,
        value => 0.0_f64.copysign(value),
    };
    let values = (0..columns.len() * block_size * block_size).map(value).collect();
    BlockMatrix::new(Pattern::new(row_starts, columns).unwrap(), block_size, values).unwrap()
}

fn list_triplets(matrix: &BlockMatrix) -> Vec<(usize, usize, f64)> {
    matrix.to_sprs().iter().map(|(&value, (row, column))| (row, column, value)).collect()
}

/// One entry per line, among blank lines and comments that shift the chunk boundaries.
fn format_irregular_text(
    unknowns: usize,
    entries: &[(usize, usize, f64)],
    base: usize,
    random: &mut Pcg64Mcg,
) -> String {
    let mut text = format!("%%MatrixMarket matrix coordinate real general\n{unknowns} {unknowns} {}\n", entries.len());
    for (row, column, value) in entries {
        let end = ["\n", "\r\n", " \t\n", "\n\n", "\n% 1 1 1\n"][random.random_range(0..5)];
        write!(text, "{:2} {} {value:e}{end}", row + base, column + base).unwrap();
    }
    text
}

fn run_on_threads<T: Send>(threads: usize, work: impl FnOnce() -> T + Send) -> T {
    rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(work)
}

fn write_text(path: &Path, text: &str, compressed: bool) {
    fs::write(path, if compressed { zstd::bulk::compress(text.as_bytes(), 1).unwrap() } else { text.into() }).unwrap();
}

proptest! {
    #![proptest_config(create_seeded_config(24))]

    #[test]
    fn round_trips_systems_bit_for_bit(seed: u128, unknowns in 1..6000_usize, size in 1..=8_usize, extension_index in 0..3_usize) {
        let matrix = generate_random_matrix(unknowns.div_ceil(size), size, &mut Pcg64Mcg::new(seed));
        let directory = TempDir::new().unwrap();
        let path = directory.path().join(["a.mtx", "a.mtx.gz", "a.mtx.zst"][extension_index]);
        write_matrix(&path, &matrix, "two lines\n1 1 1").unwrap();
        prop_assert_eq!(fs::read(&path).unwrap()[0], [b'%', 0x1f, 0x28][extension_index]);
        let file = read_matrix(&path, None).unwrap();
        write_vector(&path, matrix.values(), "").unwrap();
        let vector = read_vector(&path, matrix.entry_count()).unwrap();
        prop_assert_eq!(file.matrix.compute_fingerprint(&vector.values), matrix.compute_fingerprint(matrix.values()));
        prop_assert!(file.warnings.is_empty() && vector.warnings.is_empty());
    }

    #[test]
    fn reads_same_bits_for_any_order_base_and_thread_count(
        seed: u128, size in 1..=4_usize, order in 0..3, base in 0..2_usize, threads in 1..6_usize, compressed: bool
    ) {
        let random = &mut Pcg64Mcg::new(seed);
        let matrix = generate_random_matrix(12_000 / (size * size), size, random);
        let mut entries = list_triplets(&matrix);
        match order {
            0 => entries.sort_by_key(|&(_, column, _)| column),
            1 => entries.shuffle(random),
            _ => {}
        }
        let file = tempfile::NamedTempFile::new().unwrap();
        write_text(file.path(), &format_irregular_text(matrix.unknown_count(), &entries, base, random), compressed);
        let read = run_on_threads(threads, || read_matrix(file.path(), Some(size))).unwrap();
        prop_assert_eq!(read.matrix.compute_fingerprint(&[]), matrix.compute_fingerprint(&[]));
    }

    #[test]
    fn reports_first_invalid_line(seed: u128, threads in 1..6_usize, compressed: bool) {
        let random = &mut Pcg64Mcg::new(seed);
        let mut entries = list_triplets(&generate_random_matrix(3000, 2, random));
        for _ in 0..3 {
            let index = random.random_range(0..entries.len());
            entries[index].2 = f64::NAN;
        }
        let text = format_irregular_text(6000, &entries, 1, random);
        let file = tempfile::NamedTempFile::new().unwrap();
        write_text(file.path(), &text, compressed);
        let error = run_on_threads(threads, || read_matrix(file.path(), None)).unwrap_err();
        prop_assert_eq!(error.line(), text.lines().position(|line| line.contains("NaN")).map(|index| index + 1));
    }

    #[test]
    fn preserves_bits_in_conversions(seed: u128, cells in 1..2500_usize, size in 1..=8_usize) {
        let random = &mut Pcg64Mcg::new(seed);
        let matrix = generate_random_matrix(cells, size, random);
        let mut order: Vec<usize> = (0..matrix.pattern().block_count()).collect();
        (0..cells).for_each(|cell| order[matrix.pattern().row_range(cell)].shuffle(random));
        let columns: Vec<u32> = order.iter().map(|&position| matrix.pattern().column_indices()[position]).collect();
        let values: Vec<f64> = order.iter().flat_map(|&position| matrix.get_block(position)).copied().collect();
        for converted in [
            BlockMatrix::from_sprs(matrix.to_sprs().view(), Some(size)),
            BlockMatrix::from_sprs(matrix.to_sprs().to_csc().view(), Some(size)),
            BlockMatrix::from_block_csr(size, matrix.pattern().row_offsets(), &columns, &values),
        ] {
            prop_assert_eq!(converted.unwrap().compute_fingerprint(&[]), matrix.compute_fingerprint(&[]));
        }
    }
}

proptest! {
    #![proptest_config(create_seeded_config(3000))]

    #[test]
    fn reads_or_rejects_mutated_files(seed: u128) {
        let random = &mut Pcg64Mcg::new(seed);
        let directory = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/mtx-forms/accept");
        let samples: BTreeSet<_> = fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path()).collect();
        let mut bytes = fs::read(samples.iter().nth(random.random_range(0..samples.len())).unwrap()).unwrap();
        let insertions = ["", "0", "1", "7", " ", "\n", "-", "e", "%", "\r", "\0", "4294967296", "skew-"];
        for _ in 0..random.random_range(1..4) {
            let start = random.random_range(0..bytes.len());
            let end = bytes.len().min(start + random.random_range(0..3));
            bytes.splice(start..end, insertions[random.random_range(0..insertions.len())].bytes());
        }
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, bytes).unwrap();
        let matrix = read_matrix(file.path(), None).map(|file| file.matrix.values().to_vec());
        for result in [matrix, read_vector(file.path(), 6).map(|file| file.values)] {
            match result {
                Ok(values) => prop_assert!(values.iter().all(|value| value.is_finite())),
                Err(error) => prop_assert!(!error.to_string().contains(char::is_control)),
            }
        }
    }
}

#[test]
fn reads_each_line_once_across_chunk_boundaries() {
    let values: Vec<f64> = (100_000..200_000).map(f64::from).collect();
    let lines: String = values.iter().map(|value| format!("{value}\r\n")).collect();
    let file = tempfile::NamedTempFile::new().unwrap();
    // A comment of each length up to a line's, and one that covers several chunks.
    for padding in (0..9).chain([900_000]) {
        for compressed in [false, true] {
            write_text(file.path(), &format!("0\n%{}\n{lines}", " ".repeat(padding)), compressed);
            assert!(read_vector(file.path(), values.len() + 1).unwrap().values[1..] == values, "{padding}");
        }
    }
}

#[test]
fn sums_duplicates_in_file_order() {
    let random = &mut Pcg64Mcg::new(1);
    let entries: Vec<_> = (0..60_000).map(|index| (index % 2 * 999, 0, random.random_range(-1.0..1.0))).collect();
    let diagonal: Vec<_> = (1..1000).map(|row| (row, row, 1.0)).collect();
    let file = tempfile::NamedTempFile::new().unwrap();
    write_text(file.path(), &format_irregular_text(1000, &[&entries[..], &diagonal].concat(), 1, random), false);
    let matrix = run_on_threads(5, || read_matrix(file.path(), None)).unwrap().matrix;
    assert_eq!(matrix.values()[0], entries.iter().step_by(2).map(|entry| entry.2).sum::<f64>());
}

#[test]
fn validates_block_csr_and_inserts_diagonal() {
    let matrix = BlockMatrix::from_block_csr(1, &[0, 2, 3], &[1, 1, 0], &[1.0, 2.0, 5.0]).unwrap();
    assert_eq!(matrix.values(), [0.0, 3.0, 5.0, 0.0]);
    let error = |size, starts: &[i32], columns: &[i32], values: &[f64]| {
        BlockMatrix::from_block_csr(size, starts, columns, values).unwrap_err()
    };
    assert_eq!(error(1, &[], &[], &[]), ShapeError::Empty);
    assert_eq!(error(9, &[0, 1], &[0], &[1.0]), ShapeError::BlockSize(9));
    assert_eq!(error(1, &[1, 2], &[1], &[1.0]), ShapeError::RowStarts);
    assert_eq!(error(1, &[0, 1, 2], &[1, -1], &[1.0; 2]), ShapeError::ColumnOutOfRange { cell: 1 });
    assert_eq!(error(1, &[0, 1, 2], &[1, 0], &[1.0]), ShapeError::ValueCount { expected: 2, found: 1 });
    assert_eq!(error(1, &[0, 1, 2], &[1, 0], &[1.0, f64::NAN]), ShapeError::NotFinite { position: 1 });
    let rectangular = BlockMatrix::from_sprs(sprs::CsMat::zero((2, 3)).view(), None);
    assert_eq!(rectangular, Err(ShapeError::NotSquare { rows: 2, columns: 3 }));
}

#[test]
fn computes_distinct_fingerprints() {
    let hash = |size, columns: &[usize], value, rhs| {
        let starts: Vec<usize> = (0..=columns.len()).collect();
        let values = vec![value; columns.len() * size * size];
        BlockMatrix::from_block_csr(size, &starts, columns, &values).unwrap().compute_fingerprint(&[rhs; 2])
    };
    let hashes = [
        hash(1, &[0, 1], 1.0, 1.0),
        hash(1, &[0, 1], 1.0, 2.0),
        hash(1, &[0, 1], 2.0, 1.0),
        hash(1, &[1, 0], 1.0, 1.0),
        hash(2, &[0], 1.0, 1.0),
    ];
    assert_eq!(BTreeSet::from(hashes).len(), hashes.len());
}

#[test]
fn keeps_only_old_file_after_failed_write() {
    let directory = TempDir::new().unwrap();
    let path = directory.path().join("x.mtx");
    fs::write(&path, "old").unwrap();
    let default_permissions = fs::metadata(&path).unwrap().permissions();
    let failure = write_atomically(&path, |file| file.write_all(&[0; 100_000]).and(Err(io::Error::other("full"))));
    assert_eq!(failure.unwrap_err().to_string(), "full");
    assert_eq!(write_vector(&path, &[f64::NAN], "").unwrap_err().kind(), io::ErrorKind::InvalidInput);
    assert_eq!(fs::read_to_string(&path).unwrap(), "old");
    assert_eq!(fs::read_dir(&directory).unwrap().count(), 1);

    write_vector(&path, &[0.1, -3e-300], "x").unwrap();
    assert_eq!(
        fs::read_to_string(&path).unwrap(),
        "%%MatrixMarket matrix array real general\n% x\n2 1\n0.1\n-3e-300\n"
    );
    assert_eq!(fs::metadata(&path).unwrap().permissions(), default_permissions);
}

/// A process that is killed while it writes leaves the directory as it is at that moment.
#[cfg(target_os = "linux")]
#[test]
fn creates_no_directory_entry_until_write_completes() {
    let directory = TempDir::new().unwrap();
    let count_entries = || fs::read_dir(&directory).unwrap().count();
    for expected_count in [0, 1] {
        write_atomically(&directory.path().join("x.mtx"), |file| {
            file.write_all(&[0; 100_000])?;
            assert_eq!(count_entries(), expected_count);
            Ok(())
        })
        .unwrap();
        assert_eq!(count_entries(), 1);
    }
}

#[test]
fn writes_files_that_sprs_reads() {
    let matrix = generate_random_matrix(200, 3, &mut Pcg64Mcg::new(1));
    let file = tempfile::NamedTempFile::new().unwrap();
    write_matrix(file.path(), &matrix, "a comment").unwrap();
    assert!(sprs::io::read_matrix_market::<f64, usize, _>(file.path()).unwrap().to_csr() == matrix.to_sprs());
}
