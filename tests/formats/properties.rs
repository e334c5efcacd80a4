//! Seeded property tests of each format's parser.

use std::fs;
use std::path::{Path, PathBuf};

use darcybench::BlockMatrix;
use darcybench::io::{Format, OutputSystem, detect_format, list_systems, read_system, write_sequence, write_system};
use proptest::prelude::*;
use rand::RngExt;
use rand_pcg::Pcg64Mcg;
use strum::VariantArray;
use tempfile::TempDir;

use super::assert_same_system;
use crate::{create_seeded_config, format_irregular_text, generate_random_matrix, run_on_threads};

fn generate_system(cell_count: usize, block_size: usize, random: &mut Pcg64Mcg) -> (BlockMatrix, Vec<f64>) {
    let matrix = generate_random_matrix(cell_count, block_size, random);
    let rhs = matrix.values()[..matrix.unknown_count()].to_vec();
    (matrix, rhs)
}

fn create_output<'a>((matrix, rhs): &'a (BlockMatrix, Vec<f64>), name: &'a str) -> OutputSystem<'a> {
    OutputSystem { matrix, rhs: Some(rhs), is_synthetic: true, name, warnings: &[] }
}

fn write_files(path: &Path, system: &(BlockMatrix, Vec<f64>), format: Format) -> Vec<PathBuf> {
    write_system(path, create_output(system, ""), format, system.0.block_row_count().min(3)).unwrap()
}

proptest! {
    #![proptest_config(create_seeded_config(6))]

    #[test]
    fn round_trips_every_format_bit_for_bit(seed: u128, cell_count in 1..120_usize, size in 1..=8_usize, is_compressed: bool) {
        let system = generate_system(cell_count, size, &mut Pcg64Mcg::new(seed));
        for &format in Format::VARIANTS {
            let directory = TempDir::new().unwrap();
            let is_compressed = is_compressed && !matches!(format, Format::Npz | Format::Sequence);
            let path = &write_files(&directory.path().join(if is_compressed { "A.zst" } else { "A" }), &system, format)[0];
            // OpenCAEPoro's scalar matrices are FASP's.
            prop_assert!(detect_format(path).unwrap() == format || (format == Format::Opencaeporo && size == 1));
            let stores_block_size = size > 1 && !format.has_rank_files() && format != Format::HarwellBoeing;
            let file = run_on_threads(1 + seed as usize % 3, || read_system(path, (!stores_block_size).then_some(size))).unwrap();
            assert_same_system(&file, &system.0, &system.1, &format.to_string());
            prop_assert_eq!((file.is_synthetic, file.warnings), (format.has_comments(), vec![]));
            let scalar_matrix = read_system(path, Some(1)).unwrap().matrix;
            prop_assert!(scalar_matrix.block_size() == 1 && scalar_matrix.to_sprs() == system.0.to_sprs(), "{}", format);
        }
    }

    #[test]
    fn reports_or_survives_damage_in_every_format(seed: u128, size in 1..=3_usize) {
        let random = &mut Pcg64Mcg::new(seed);
        let system = generate_system(5, size, random);
        for &format in Format::VARIANTS {
            let directory = TempDir::new().unwrap();
            let paths = write_files(&directory.path().join("A"), &system, format);
            for _ in 0..12 {
                let path = &paths[random.random_range(0..paths.len())];
                let original = fs::read(path).unwrap();
                let (mut bytes, position) = (original.clone(), random.random_range(0..original.len()));
                let is_truncated = random.random_bool(0.5);
                if is_truncated { bytes.truncate(position) } else { bytes[position] ^= random.random_range(1..=255) }
                fs::write(path, bytes).unwrap();
                match read_system(&paths[0], Some(size)) {
                    Err(error) => prop_assert!(!error.to_string().contains(char::is_control)),
                    Ok(file) => {
                        let is_unchanged = file.matrix == system.0 && file.rhs.as_ref().is_none_or(|rhs| *rhs == system.1);
                        // hypre's text has no entry count, so it cannot show the loss of a row's last lines.
                        let must_notice = matches!(format, Format::Npz | Format::Sequence) || (is_truncated && format != Format::Hypre);
                        prop_assert!(is_unchanged || !must_notice || !file.warnings.is_empty(), "{} at {}", format, position);
                        prop_assert!(file.matrix.values().iter().chain(file.rhs.iter().flatten()).all(|value| value.is_finite()));
                    }
                }
                fs::write(path, original).unwrap();
            }
        }
    }
}

#[test]
fn stores_repeated_pattern_and_values_once() {
    let random = &mut Pcg64Mcg::new(1);
    let (first, other_pattern) = (generate_system(50, 3, random), generate_system(40, 2, random));
    let halved_values = first.0.values().iter().map(|value| value / 2.0).collect();
    let new_values = (BlockMatrix::new(first.0.pattern().clone(), 3, halved_values).unwrap(), first.1.clone());
    let new_rhs = (new_values.0.clone(), vec![1.0; 150]);
    let (systems, directory) = ([first, new_values, new_rhs, other_pattern], TempDir::new().unwrap());
    let write_first = |count: usize| {
        let path = directory.path().join(format!("run{count}.dbseq"));
        write_sequence(&path, |append| {
            systems[..count].iter().try_for_each(|system| append(create_output(system, "")))
        })
        .unwrap();
        path
    };
    let paths = [1, 2, 3, 4].map(write_first);
    let lengths = paths.each_ref().map(|path| path.metadata().unwrap().len() as usize);
    let system_bytes = 32 + 32 + 8 * 150;
    assert_eq!(lengths[1] - lengths[0], 32 + 8 * systems[0].0.entry_count() + system_bytes);
    assert_eq!(lengths[2] - lengths[1], system_bytes);

    let get_member = |number: usize| PathBuf::from(format!("{}:{number}", paths[3].display()));
    let names: Vec<_> = list_systems(&paths[3]).unwrap().into_iter().map(|system| system.name).collect();
    assert_eq!(names, ["run4:1", "run4:2", "run4:3", "run4:4"]);
    for (number, (matrix, rhs)) in (1..).zip(&systems) {
        assert_same_system(&read_system(&get_member(number), None).unwrap(), matrix, rhs, &names[number - 1]);
    }
    super::assert_rejected(&paths[3], "holds 4 systems; name one as FILE:N");
    super::assert_rejected(&get_member(5), "there is no system 5");

    let mut bytes = fs::read(&paths[3]).unwrap();
    fs::write(&paths[3], &bytes[..lengths[3] - 1]).unwrap();
    assert_eq!(read_system(&get_member(3), None).unwrap().rhs.unwrap(), systems[2].1);
    super::assert_rejected(&get_member(4), "run4.dbseq:4: truncated");
    bytes[8] = 2;
    fs::write(&paths[3], bytes).unwrap();
    super::assert_rejected(&paths[3], "format version 2; this darcybench reads version 1");
}

proptest! {
    #![proptest_config(create_seeded_config(24))]

    #[test]
    fn assembles_unsorted_partial_and_repeated_entries_as_matrix_market_does(seed: u128, cell_count in 1..400_usize, size in 1..=4_usize) {
        let (random, row_count, directory) = (&mut Pcg64Mcg::new(seed), cell_count * size, TempDir::new().unwrap());
        let mut generate_row = |_| -> Vec<_> {
            (0..random.random_range(1..8)).map(|_| (random.random_range(0..row_count), random.random::<f64>())).collect()
        };
        let rows: Vec<_> = (0..row_count).map(&mut generate_row).collect();
        let entries = rows.concat();
        let integers = [1_211_216, row_count, row_count, entries.len()].into_iter().chain(rows.iter().map(Vec::len));
        let integer_bytes = integers.chain(entries.iter().map(|entry| entry.0)).flat_map(|integer| (integer as u32).to_be_bytes());
        let binary: Vec<_> = integer_bytes.chain(entries.iter().flat_map(|entry| entry.1.to_be_bytes())).collect();
        let triplets = rows.iter().enumerate().flat_map(|(row, entries)| entries.iter().map(move |&(column, value)| (row, column, value)));
        let text = format_irregular_text(row_count, &Vec::from_iter(triplets), 1, random).into_bytes();
        let [actual, expected] = [("A.petsc", binary), ("A.mtx", text)].map(|(name, contents)| {
            fs::write(directory.path().join(name), contents).unwrap();
            run_on_threads(3, || read_system(&directory.path().join(name), Some(size))).unwrap()
        });
        prop_assert!(actual.matrix == expected.matrix && actual.warnings == expected.warnings);
    }
}
