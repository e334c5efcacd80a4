//! Files from real writers are read correctly, or rejected with their cause and line number.

use std::collections::HashMap;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use darcybench::io::{find_rhs_file, get_system_name, is_matrix_file};
use darcybench::matrix::market::{ReadError, read_matrix, read_vector};
use rand::RngExt;
use tempfile::TempDir;

const GENERAL: &str = "%%MatrixMarket matrix coordinate real general\n";

fn get_fixture_path(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/mtx-forms").join(name)
}

fn load_forms(verdict: &str) -> Vec<HashMap<String, String>> {
    let mut table = csv::ReaderBuilder::new().delimiter(b'\t').from_path(get_fixture_path("forms.tsv")).unwrap();
    let rows = table.deserialize::<HashMap<String, String>>().map(Result::unwrap);
    rows.filter(|form| form["verdict"] == verdict).collect()
}

fn read_temporary_file<T>(contents: impl AsRef<[u8]>, read: impl FnOnce(&Path) -> T) -> T {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(contents.as_ref()).unwrap();
    read(file.path())
}

fn read_scalar_values(text: &str) -> Vec<f64> {
    read_temporary_file(text, |path| read_matrix(path, Some(1))).unwrap().matrix.values().to_vec()
}

#[track_caller]
fn assert_error(error: &ReadError, cause: &str, line: Option<usize>) {
    let message = error.to_string();
    assert!(message.contains(cause) && !message.contains('\n'), "expected `{cause}` in: {message}");
    assert_eq!(error.line(), line, "{message}");
    assert!(line.is_none_or(|line| message.contains(&format!("line {line}:"))), "{message}");
}

#[track_caller]
fn assert_rejected(contents: impl AsRef<[u8]>, cause: &str, line: Option<usize>) {
    assert_error(&read_temporary_file(contents, |path| read_matrix(path, None)).unwrap_err(), cause, line);
}

#[test]
fn reads_accepted_forms_with_expected_warnings() {
    let expected_warnings = HashMap::from([
        ("duplicates", "summed (9 in total)"),
        ("zero_based", "zero-based"),
        ("symmetric_both_equal", "both triangles"),
        ("rhs_two_columns", "the first is used"),
    ]);
    let forms = load_forms("accept");
    assert_eq!(forms.len(), 27);
    for form in forms {
        let (name, path) = (form["form"].as_str(), get_fixture_path(&form["matrix_file"]));
        let file = read_matrix(&path, None).unwrap();
        let rhs = match &file.rhs {
            Some(member) => member.read_rhs(file.matrix.unknown_count(), file.index_base),
            None => read_vector(&find_rhs_file(&path).unwrap(), file.matrix.unknown_count()),
        };
        let rhs = rhs.unwrap();
        let solution = fs::read_to_string(get_fixture_path(&format!("accept/{name}_x.txt"))).unwrap();
        let solution: Vec<f64> = solution.lines().map(|line| line.parse().unwrap()).collect();
        for (row, expected) in file.matrix.to_sprs().outer_iterator().zip(&rhs.values) {
            let product: f64 = row.iter().map(|(column, value)| value * solution[column]).sum();
            assert!((product - expected).abs() < 1e-12, "{name}: {product} is not {expected}");
        }
        match ([file.warnings, rhs.warnings].concat().as_slice(), expected_warnings.get(name)) {
            ([], None) => {}
            ([warning], Some(expected)) if warning.contains(expected) => {}
            (warnings, _) => panic!("{name}: {warnings:?}"),
        }
    }
}

#[test]
fn reports_file_cause_and_line_of_rejected_forms() {
    let causes = HashMap::from([
        ("pattern", ("pattern file has no values", Some(1))),
        ("complex", ("complex values are not supported", Some(1))),
        ("not_square", ("not square: 6 x 5", Some(2))),
        ("truncated", ("truncated: 22 entries declared, 15 found", None)),
        ("empty", ("empty file", None)),
        ("size_line_short", ("size line lacks the entry count", Some(2))),
        ("index_zero_and_n", ("index 0 out of range", Some(25))),
        ("float_indices", ("index is not an integer", Some(3))),
        ("nan", ("value is not finite (NaN)", Some(10))),
        ("overflow", ("value is not finite (too large)", Some(10))),
        ("decimal_comma", ("not a number (decimal comma)", Some(3))),
        ("symmetric_conflict", ("declared symmetric, but a(1,2) and a(2,1) differ", None)),
        ("no_banner", ("`%%MatrixMarket matrix coordinate real general`", Some(2))),
        ("empty_row", ("row 4 is empty, so the matrix is singular", None)),
        ("rhs_wrong_length", ("right-hand side has 5 rows, matrix has 6", Some(2))),
    ]);
    let forms = load_forms("refuse");
    assert_eq!(forms.len(), causes.len());
    for form in forms {
        let error = read_matrix(&get_fixture_path(&form["matrix_file"]), None)
            .and_then(|file| read_vector(&get_fixture_path(&form["rhs_file"]), file.matrix.unknown_count()))
            .unwrap_err();
        let (cause, line) = causes[form["form"].as_str()];
        assert_error(&error, cause, line);
        assert!(error.to_string().contains(&form["form"]));
    }
}

#[test]
fn prefers_caller_block_size_to_header() {
    let read = |size| read_matrix(&get_fixture_path("accept/dune_blocked.mtx"), size);
    let matrix = read(None).unwrap().matrix;
    assert_eq!((matrix.block_size(), matrix.entry_count()), (3, 36));
    assert_eq!(read(Some(2)).unwrap().matrix.block_size(), 2);
    assert_error(&read(Some(4)).unwrap_err(), "block size 4 does not divide the 6 rows", None);
    assert_error(&read(Some(0)).unwrap_err(), "block size 0 is outside", None);

    let text = format!("{GENERAL}% ISTL_STRUCT blocked 0 0\n1 1 1\n1 1 2\n");
    assert!(read_temporary_file(text, |path| read_matrix(path, None)).unwrap().warnings[0].contains("ISTL_STRUCT"));
}

#[test]
fn parses_c_and_fortran_number_formats() {
    let spellings = [("+1.5", 1.5), ("1.5D+02", 150.0), ("-2.d-1", -0.2), ("0.5+100", 5e99), ("2 % note", 2.0)];
    for (spelling, value) in spellings {
        assert_eq!(read_scalar_values(&format!("{GENERAL}1 1 1\r\n+1 01 {spelling}\r\n")), [value]);
    }
    for spelling in ["1-2", "1.5e", "0x10", "--1", "1.5.5", "1_000"] {
        assert_rejected(format!("{GENERAL}1 1 1\n1 1 {spelling}\n"), "is not a number", Some(3));
    }
}

#[test]
fn reads_any_line_end_and_utf16() {
    for end in ["\n", "\r\n", "\r", "\r\r\n"] {
        let text = |last: &str| format!("\u{feff}{GENERAL}% é\n2 2 2\n1 1 4\n2 2 {last}\n").replace('\n', end);
        assert_eq!(read_scalar_values(&text("5")), [4.0, 5.0]);
        assert_rejected(text("five"), "not a number", Some(5));
    }
    for encode in [u16::to_le_bytes, u16::to_be_bytes] {
        let bytes: Vec<u8> = "\u{feff}1.5\r\n-2\r\n".encode_utf16().flat_map(encode).collect();
        assert_eq!(read_temporary_file(bytes, |path| read_vector(path, 2)).unwrap().values, [1.5, -2.0]);
    }
}

#[test]
fn expands_either_triangle_of_symmetric_files() {
    let read = |kind: &str, body: &str| read_scalar_values(&format!("%%MatrixMarket matrix {kind}\n{body}"));
    assert_eq!(read("coordinate real symmetric", "2 2 3\n1 1 1\n1 2 2\n2 2 3\n"), [1.0, 2.0, 2.0, 3.0]);
    assert_eq!(read("array real symmetric", "2 2\n1\n2\n3\n"), [1.0, 2.0, 2.0, 3.0]);
    assert_eq!(read("coordinate real skew-symmetric", "2 2 1\n2 1 5\n"), [0.0, -5.0, 5.0, 0.0]);
    assert_eq!(read("array real skew-symmetric", "2 2\n5\n"), [0.0, -5.0, 5.0, 0.0]);
}

#[test]
fn reads_sparse_and_row_vectors() {
    let read =
        |kind: &str, body: &str| read_temporary_file(format!("%%MatrixMarket {kind}\n{body}"), |p| read_vector(p, 3));
    for (kind, body) in [
        ("matrix coordinate real general", "3 1 3\n3 1 5\n1 1 4\n3 1 1\n"),
        ("matrix coordinate real general", "3 1 2\n0 0 4\n2 0 6\n"),
        ("matrix coordinate real general", "1 3 2\n1 1 4\n1 3 6\n"),
        ("matrix coordinate real general", "3 2 3\n1 1 4\n2 2 9\n3 1 6\n"),
        ("vector coordinate real", "3 2\n1 4\n3 6\n"),
        ("matrix array real general", "1 3\n4\n0\n6\n"),
    ] {
        assert_eq!(read(kind, body).unwrap().values, [4.0, 0.0, 6.0], "{body}");
    }
    assert_error(&read("matrix coordinate real general", "3 3 0\n").unwrap_err(), "not a right-hand side", Some(2));
    assert_error(&read("vector coordinate real", "3\n0 1\n3 1\n").unwrap_err(), "index 0", Some(3));
    assert_error(
        &read_temporary_file("1\n2\n3\n4\n", |path| read_vector(path, 3)).unwrap_err(),
        "more than the matrix's 3 rows",
        None,
    );
}

#[test]
fn suggests_banner_that_fits_entries() {
    for (text, advice) in [
        ("2 2 4\n1 1 4\n2 1 1\n1 2 1\n2 2 4\n", "matrix coordinate real general`"),
        ("2 2 3\n1 1 4\n2 1 1\n2 2 4\n", "matrix coordinate real symmetric`"),
        ("2 2 3\n0 0 4\n0 1 1\n1 1 4\n", "matrix coordinate real symmetric`"),
        ("2 2\n4\n1\n1\n4\n", "matrix array real general`"),
        ("2 2\n4\n1\n4\n", "matrix array real symmetric`"),
        ("1 1 4\n2 1 1\n2 2 4\n", "not a size line"),
    ] {
        assert_rejected(text, advice, Some(1));
    }
}

#[test]
fn rejects_malformed_data() {
    assert_rejected(GENERAL.replace(' ', "\u{a0}"), "no-break space", Some(1));
    assert_rejected(GENERAL, "ends before the size line", None);
    assert_rejected(format!("{GENERAL}0 0 0\n"), "no rows", Some(2));
    assert_rejected(format!("{GENERAL}1 1 1\n1 1\n"), "incomplete line", Some(3));
    assert_rejected(format!("{GENERAL}1 1 1\n1 1 2 3\n"), "unexpected `3`", Some(3));
    assert_rejected(format!("{GENERAL}1 1 1\n1 2 2\n"), "index 2 out of range 1 to 1", Some(3));
    assert_rejected(format!("{GENERAL}1 1 1\n1 1 2\n1 1 2\n"), "more than the 1 entries", None);
    assert_rejected(format!("{GENERAL}1 1 2\n1 1 1e308\n1 1 1e308\n"), "sum to", None);
    assert_rejected(b"BZh91AY&SY\0\0", "bzip2 compression is not supported", None);
    assert_rejected(b"\x89HDF\0\0", "binary data", None);
    assert_rejected(fs::read(get_fixture_path("accept/suitesparse_tar.tar.gz")).unwrap(), "tar archive", None);
    for name in ["accept/gzip.mtx.gz", "accept/zstd.mtx.zst"] {
        let bytes = fs::read(get_fixture_path(name)).unwrap();
        assert_rejected(&bytes[..bytes.len() - 3], "truncated or damaged", None);
    }
    assert_error(&read_matrix(&get_fixture_path("absent.mtx"), None).unwrap_err(), "absent.mtx: cannot read", None);
}

#[test]
fn warns_about_missing_final_line_end() {
    let file = read_temporary_file(format!("{GENERAL}1 1 1\n1 1 2.5e-1"), |path| read_matrix(path, None)).unwrap();
    assert_eq!(file.matrix.values(), [0.25]);
    assert!(file.warnings[0].contains("line 3 has no line end"));
}

#[test]
fn rejects_wrong_sizes_long_lines_and_decompression_bombs() {
    assert_rejected(format!("{GENERAL}9 9 1000000000000\n1 1 1\n"), "too large", Some(2));
    assert_rejected(format!("{GENERAL}9 9 4000000000\n1 1 1\n"), "truncated", None);
    assert_rejected(format!("{GENERAL}2000000000 2000000000 1\n1 1 1\n"), "row 2 is empty", None);
    assert_rejected("%%MatrixMarket matrix coordinate real symmetric\n2000000000 2000000000 1\n1 1 1\n", "empty", None);
    assert_rejected("%".repeat(3 << 20), "longer than", Some(1));
    assert_rejected(format!("{GENERAL}1 1 1\n1 1 {}\n", "0".repeat(3 << 20)), "longer than", Some(3));
    assert_rejected(GENERAL.to_owned() + &"\n".repeat(1 << 20), "no size line among", None);

    let frame = |text: &str| zstd::bulk::compress(text.as_bytes(), 1).unwrap();
    let bomb = |megabyte: String| [frame(&format!("{GENERAL}1 1 4000000000\n")), frame(&megabyte).repeat(300)].concat();
    assert_rejected(bomb(format!("1 1 1{}\n", " ".repeat(506)).repeat(2048)), "compression ratio exceeds", None);
    // Noise keeps this one's expansion low.
    let mut random = rand_pcg::Pcg64Mcg::new(1);
    let comments: String = (0..1024).map(|_| format!("%{:<1022x}\n", random.random::<u64>())).collect();
    assert_rejected(frame(&comments).repeat(300), "of comments and whitespace", None);
    assert_rejected(bomb(comments), "of comments and whitespace", None);
}

#[test]
fn classifies_unreadable_files_by_name() {
    for (file, system, is_matrix) in [
        ("flow/norne.mtx.zst", "norne", true),
        ("case1.5.MTX", "case1.5", true),
        ("nit_0_matrix_istl_0.mm.gz", "nit_0_matrix_istl_0", true),
        ("nit_0_rhs_istl_0.mm", "nit_0_rhs_istl_0", false),
        ("norne_b.mtx.zst", "norne_b", false),
        ("norne_x.mtx", "norne_x", false),
        ("._norne.mtx", "._norne", false),
        ("HB/sherman5.tar.gz", "sherman5", true),
        ("sherman5_coord.mtx", "sherman5_coord", false),
        ("nit_0_matrix_istl_0.idx", "nit_0_matrix_istl_0", false),
        ("notes.txt", "notes", false),
    ] {
        assert_eq!((get_system_name(Path::new(file)).as_str(), is_matrix_file(Path::new(file))), (system, is_matrix));
    }
    let directory = TempDir::new().unwrap();
    for (matrix, rhs) in [("a.mtx", "a_b.mtx.gz"), ("n_matrix_istl_0.mm.zst", "n_rhs_istl_0.mm")] {
        let [matrix, rhs] = [matrix, rhs].map(|name| directory.path().join(name));
        assert_eq!(find_rhs_file(&matrix), None);
        fs::write(&rhs, "").unwrap();
        assert_eq!(find_rhs_file(&matrix), Some(rhs));
    }
}
