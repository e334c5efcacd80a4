//! Files as other programs write them. `tests/fixtures/formats` was written by PETSc 3.18, hypre 3.2 and SciPy 1.17.

use std::fs;
use std::path::{Path, PathBuf};

use darcybench::io::{SystemFile, find_primary_file, is_matrix_file, list_systems, read_system};
use tempfile::TempDir;

use super::{assert_rejected, assert_same_system};

/// The rows of the matrix that the inline files hold.
const EXPECTED_ROWS: [[f64; 4]; 4] =
    [[4.0, 1.0, 0.5, 0.0], [2.0, 5.0, 0.0, -1.0], [0.0, 0.0, 6.0, 3.0], [0.0, 0.0, -2.0, 7.0]];
const EXPECTED_RHS: [f64; 4] = [1.0, 2.0, 3.0, -4.5];
const BANNER: &str = "%%MatrixMarket matrix coordinate real general\n";

fn get_fixture_path(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/formats").join(name)
}

/// Returns the path of the first file.
fn write_files(files: &[(&str, impl AsRef<[u8]>)]) -> (TempDir, PathBuf) {
    let directory = TempDir::new().unwrap();
    files.iter().for_each(|(name, contents)| fs::write(directory.path().join(name), contents).unwrap());
    let path = directory.path().join(files[0].0);
    (directory, path)
}

fn put_words_on_lines(words: &str) -> String {
    words.replace(' ', "\n").replace('_', " ") + "\n"
}

fn list_dense_rows(file: &SystemFile) -> Vec<Vec<f64>> {
    let (matrix, indices) = (file.matrix.to_sprs(), 0..file.matrix.unknown_count());
    let get_row = |row| indices.clone().map(|column| *matrix.get(row, column).unwrap_or(&0.0)).collect();
    indices.clone().map(get_row).collect()
}

#[track_caller]
fn assert_expected_system(files: &[(&str, &str)], block_size: usize) {
    for line_end in ["\n", "\r\n"] {
        let files: Vec<_> = files.iter().map(|&(name, text)| (name, text.replace('\n', line_end))).collect();
        let (_directory, path) = write_files(&files);
        let file = read_system(&path, None).unwrap();
        assert_eq!(list_dense_rows(&file), EXPECTED_ROWS);
        assert_eq!(
            (file.matrix.block_size(), file.rhs, file.warnings),
            (block_size, Some(EXPECTED_RHS.into()), vec![])
        );
        assert!(
            is_matrix_file(&path) && files[1..].iter().all(|(name, _)| !is_matrix_file(&path.with_file_name(name)))
        );
    }
}

#[track_caller]
fn assert_file_rejected(contents: impl AsRef<[u8]>, cause: &str) {
    assert_rejected(&write_files(&[("A", contents)]).1, cause);
}

#[test]
fn reads_files_of_petsc_hypre_and_scipy_exactly() {
    let expected = read_system(&get_fixture_path("../../mtx-forms/accept/plain.mtx"), Some(2)).unwrap();
    let paths = fs::read_dir(get_fixture_path("")).unwrap().map(|entry| entry.unwrap().path());
    let matrix_paths: Vec<_> = paths.filter(|path| is_matrix_file(path) && find_primary_file(path) == *path).collect();
    assert_eq!(matrix_paths.len(), 14);
    for path in matrix_paths {
        let file = read_system(&path, Some(2)).unwrap();
        assert_same_system(&file, &expected.matrix, expected.rhs.as_ref().unwrap(), path.to_str().unwrap());
    }
    for name in ["petsc.bin", "bsr.npz"] {
        assert_eq!(read_system(&get_fixture_path(name), None).unwrap().matrix.block_size(), 2);
    }
    for name in ["IJ.out.A", "IJ.out.A.00001"] {
        assert_eq!(read_system(&get_fixture_path(name), Some(2)).unwrap().matrix, expected.matrix);
    }
}

#[test]
fn names_missing_and_stale_hypre_ranks() {
    for (matrix, removed, cause) in [
        ("IJ.out.A.00000", "IJ.out.A.00001", "rank 1 is missing"),
        ("IJ.out.A.00001", "IJ.out.A.00000", "rank 0 is missing"),
        ("IJ.out.A.00000", "IJ.out.b.00000", "rank 0 is missing"),
        ("IJ.out.A.00000", "IJ.out.b.00001", "right-hand side has 3 rows, matrix has 6"),
        ("binary.A.00000.bin", "binary.A.00001.bin", "3 of 6 rows were found"),
    ] {
        let directory = TempDir::new().unwrap();
        for entry in fs::read_dir(get_fixture_path("")).unwrap().flatten().filter(|entry| entry.file_name() != removed)
        {
            fs::copy(entry.path(), directory.path().join(entry.file_name())).unwrap();
        }
        assert_rejected(&directory.path().join(matrix), cause);
    }
    let stale_files = [("A.00000", "0 1 0 1\n0 0 1\n1 1 1\n"), ("A.00001", "1 1 1 1\n1 1 1\n")];
    assert_rejected(&write_files(&stale_files).1, "A.00001: its first row is 1, not 2");
    let (_directory, path) = write_files(&[("A.00000", "0 -1 0 -1\n"), ("A.00001", "0 0 0 0\n0 0 2.5\n")]);
    assert_eq!(read_system(&path, None).unwrap().matrix.values(), [2.5]);
}

#[test]
fn reads_petsc_variants_and_rejects_other_scalars() {
    let encode = |integer_size: usize, integers: &[i64], values: &[f64]| {
        let integers = integers.iter().flat_map(|integer| integer.to_be_bytes()[8 - integer_size..].to_vec());
        Vec::from_iter(integers.chain(values.iter().flat_map(|value| value.to_be_bytes())))
    };
    let matrix_integers = [1_211_216, 2, 2, 2, 1, 1, 0, 1];
    let encode_system = |size, scale: f64| {
        let vector = |values: &[f64]| encode(size, &[1_211_214, 2], values);
        [encode(size, &matrix_integers, &[scale, 2.0]), vector(&[3.0, scale]), vector(&[0.0; 2])].concat()
    };
    let (_directory, path) = write_files(&[("binaryoutput", [encode_system(8, 1.0), encode_system(8, 5.0)].concat())]);
    assert_eq!(list_systems(&path).unwrap().len(), 2);
    let second = read_system(&path.with_file_name("binaryoutput:2"), None).unwrap();
    assert_eq!((second.matrix.values(), second.rhs.unwrap()), (&[5.0, 2.0][..], vec![3.0, 5.0]));

    let files = [("A", encode_system(4, 1.0)), ("A_b.mtx", b"7\n7\n".into())];
    assert_eq!(read_system(&write_files(&files).1, None).unwrap().rhs.unwrap(), [3.0, 1.0]);
    let files = [("A", encode_system(4, 1.0)), ("A.info", b"-flow_matload_block_size 10\n".into())];
    assert_rejected(&write_files(&files).1, "declares block size 10");
    assert_file_rejected(encode(4, &matrix_integers, &[1.0]), "single precision");
    assert_file_rejected(encode(4, &matrix_integers, &[1.0; 4]), "complex");
    assert_file_rejected(encode(4, &matrix_integers, &[1.0, f64::NAN]), "row 2 has a value that is not finite");
    assert_file_rejected(encode(4, &[1_211_216, 2, 2, 2, 1, 1, 0, 2], &[1.0; 2]), "column index number 2");
    assert_file_rejected(encode(4, &[1_211_216, 2_000_000_000, 2_000_000_000, 9], &[]), "need 8000000000 bytes");
}

#[test]
fn reads_fasp_and_opencaeporo() {
    let values = "4 1 2 5 0.5 0 0 -1 6 3 -2 7";
    let fasp = put_words_on_lines(&format!("%_comment 2_2_3 2 0 3 0 2 3 3 0 1 1 12 {values}"));
    let indexed_rhs = "4\n0 1\n1 2\n2 3.0e+000\n3 -4.5\n";
    assert_expected_system(&[("bsrmat_X.dat", &fasp), ("rhs_X.dat", indexed_rhs)], 2);
    let column_major = put_words_on_lines("2_2_3 2 1 3 0 2 3 3 1 0 1 12 0.5 0 0 -1 4 2 1 5 6 -2 3 7");
    assert_expected_system(&[("A.dat", &column_major), ("b.dat", "4\n1\n2\n3\n-4.5\n")], 2);
    for indices in ["1 3 4 1 2 2", "0 2 3 0 1 1"] {
        let matrix = put_words_on_lines(&format!("2 2 {indices} {values}"));
        assert_expected_system(&[("testA_FIM.out", &matrix), ("testb_FIM.out", "2\n1\n2\n3\n-4.5\n")], 2);
    }
    let scalar = put_words_on_lines("4 1 4 7 9 11 1 2 3 2 1 4 3 4 3 4 4 1 0.5 5 2 -1 6 3 -2 7");
    assert_expected_system(&[("csrmat_X.dat", &scalar), ("rhs_X.dat", "1.0\n2\n3\n-4.5\n")], 1);

    // Without its last value, the count must not become the first.
    assert_rejected(&write_files(&[("A", &fasp[..]), ("A_b", "4\n1\n2\n3\n")]).1, "counts 4 rows");
    assert_file_rejected(fasp.replace("\n-2\n7\n", "\n"), "truncated: the file has 10 of its 12 values");
    assert_file_rejected(fasp.replace("0.5", "0,5"), "line 18: `0,5` is not a number (decimal comma)");
    let large_block = put_words_on_lines(&format!("1 10 1 2 1{}", " 1.5".repeat(100)));
    assert_file_rejected(&large_block, "declares block size 10");
    assert_eq!(read_system(&write_files(&[("A", large_block)]).1, Some(5)).unwrap().matrix.block_row_count(), 2);
}

#[test]
fn reads_amgx_diagonal_blocks_and_vectors() {
    let coupling = "4 4 4\n1 3 0.5\n1 4 0\n2 3 0\n2 4 -1\n";
    let (diagonal, rhs) = ("4 1 2 5 \n6 3 -2 7 \n", "1\n2\n3\n-4.5\n");
    let written = format!("{BANNER}%%NVAMG 2 2 diagonal rhs solution\n{coupling}{diagonal}4\n{rhs}4\n0\n0\n0\n0\n");
    assert_expected_system(&[("A.mtx", &written)], 2);
    let zero_based = "4 4 4\n0 2 0.5\n0 3 0\n1 2 0\n1 3 -1\n";
    assert_expected_system(
        &[("A.mtx", &format!("{BANNER}%%AMGX base0 sorted rhs diagonal 2\n{zero_based}{diagonal}{rhs}"))],
        2,
    );

    assert_file_rejected(written.replace("0\n0\n0\n0\n", ""), "1 of its 5 numbers of the solution");
    assert_file_rejected(written.replace("diagonal", "base0 diagonal"), "declares base0, but has the index 4");
    assert_file_rejected(written.replace("2 2 diagonal", "2 1 diagonal"), "blocks of 2 x 1 are not supported");
    assert_file_rejected("%%NVAMGBinary\n", "AMGX's binary format is not supported");
}

#[test]
fn reads_harwell_boeing_fields_and_right_hand_sides() {
    let format_file = |rhs_header: &str, rhs: &str| {
        format!(
            "title\n 6 1 1 3 1\nRUA 4 4 10 0\n(5I2)           (10I1)          (1P,4D8.1)          (4F4.1)\n{rhs_header}\n \
             1 3 5 811\n1212134234\n 4.0D+00 2.0E 00    10.0 5.0D+00\n 5.0D-01 6.0D+00-2.0D+00-1.0D+00\n 3.0D+00 7.0D+00\n{rhs}"
        )
    };
    let full = format_file("F   1 0", " 1.0 2.0 3.0-4.5\n");
    assert_expected_system(&[("A.rua", &full)], 1);
    assert_expected_system(&[("A.rua", &format_file("M   1 4", " 1 5\n4123\n-4.5 1.0 2.0 3.0\n"))], 1);

    let symmetric = "t\n3 1 1 1\nrsa 2 2 3 0\n(3I4) (3I4) (3(1P,E25.16))\n1 3 4\n1 2 2\n4.0e0 -1.0e0 5.0e0\n";
    let file = read_system(&write_files(&[("A.rb", symmetric)]).1, None).unwrap();
    assert_eq!(list_dense_rows(&file), [[4.0, -1.0], [-1.0, 5.0]]);
    assert_file_rejected(symmetric.replace("4.0e0", "4"), "line 7: `4` has no decimal point");
    for (code, cause) in [("PUA", "no values"), ("CUA", "complex"), ("RUE", "elemental")] {
        assert_file_rejected(full.replace("RUA", code), cause);
    }
}
