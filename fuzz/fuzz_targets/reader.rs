//! Any input yields a valid system or a one-line error: as a matrix, a right-hand side, an archive, and the files of two
//! ranks. `DARCYBENCH_FUZZ_FORMAT` restricts the inputs to one format, so that its parser gets all of the time.

#![no_main]

use std::path::Path;
use std::sync::LazyLock;
use std::{env, fs};

use darcybench::io::{Format, detect_format, list_systems, read_system};
use darcybench::matrix::Statistics;
use libfuzzer_sys::Corpus;
use tempfile::TempDir;

/// Matches the seed files, so that their right-hand sides are accepted.
const ROW_COUNT: usize = 6;
/// Lies between the files of several ranks in one input.
const SEPARATOR: &[u8] = b"\x0c\x0c\x0c";

static FORMAT: LazyLock<Option<Format>> =
    LazyLock::new(|| env::var("DARCYBENCH_FUZZ_FORMAT").ok().map(|name| name.parse().unwrap()));

libfuzzer_sys::fuzz_target!(
    // A single thread makes the coverage of an input deterministic.
    init: rayon::ThreadPoolBuilder::new().num_threads(1).use_current_thread().build_global().unwrap(),
    |bytes: &[u8]| -> Corpus {
        let directory = TempDir::new().unwrap();
        let write_file = |name: &str, bytes: &[u8]| {
            let path = directory.path().join(name);
            fs::write(&path, bytes).unwrap();
            path
        };
        let sections = split_sections(bytes);
        let format = detect_format(&write_file("first", sections[0])).unwrap_or(Format::MatrixMarket);
        // These formats share their parser of vectors, which has no signature.
        let is_counted = matches!(*FORMAT, Some(Format::Fasp | Format::Opencaeporo));
        let is_counted_vector = is_counted && format == Format::MatrixMarket && bytes.first().is_some_and(u8::is_ascii_digit);
        if FORMAT.is_some_and(|selected| selected != format) && !is_counted_vector {
            return Corpus::Reject;
        }
        let suffixes: &[&str] = match (format, sections.len()) {
            (Format::MatrixMarket, 4) => &["_0.mm", "_0.idx", "_1.mm", "_1.idx"],
            (Format::Hypre | Format::HypreBinary, 2) => &[".00000", ".00001"],
            (Format::MatrixMarket, _) if bytes.first().is_some_and(u8::is_ascii_alphabetic) => &[".tar"],
            _ => &[".mtx"],
        };
        for (suffix, section) in suffixes.iter().zip(&sections) {
            write_file(&format!("a_matrix_istl{suffix}"), section);
        }
        let path = directory.path().join(format!("a_matrix_istl{}", suffixes[0]));
        let systems = list_systems(&path).unwrap();
        for system in systems.iter().take(3) {
            let number = system.position.map_or(1, |position| position.number);
            // A block size of 2 differs from that of most seeds.
            for block_size in [None, Some(2)] {
                check_system(format!("{}:{number}", path.display()).as_ref(), block_size);
            }
        }
        // The input becomes the right-hand side of an identity matrix.
        let identity = if is_counted { format_fasp_identity() } else { format_hypre_identity() };
        let identity_path = write_file("identity.00000", identity.as_bytes());
        for (suffix, section) in [".00000", ".00001"].iter().zip(&sections) {
            write_file(&if is_counted { "identity.00000_b".into() } else { format!("identity_b{suffix}") }, section);
        }
        check_system(&identity_path, None);
        Corpus::Keep
    }
);

fn split_sections(mut bytes: &[u8]) -> Vec<&[u8]> {
    let mut sections = Vec::new();
    while let Some(length) = bytes.windows(SEPARATOR.len()).position(|window| window == SEPARATOR) {
        sections.push(&bytes[..length]);
        bytes = &bytes[length + SEPARATOR.len()..];
    }
    sections.push(bytes);
    sections
}

fn format_hypre_identity() -> String {
    let entries: String = (0..ROW_COUNT).map(|row| format!("{row} {row} 1\n")).collect();
    format!("0 {0} 0 {0}\n{entries}", ROW_COUNT - 1)
}

fn format_fasp_identity() -> String {
    let indices: String = (0..=ROW_COUNT).chain(0..ROW_COUNT).map(|index| format!("{index}\n")).collect();
    format!("{ROW_COUNT}\n{indices}{}", "1\n".repeat(ROW_COUNT))
}

fn check_system(path: &Path, block_size: Option<usize>) {
    let is_finite = |values: &[f64]| values.iter().all(|value| value.is_finite());
    match read_system(path, block_size) {
        Ok(system) => {
            assert!(is_finite(system.matrix.values()) && Statistics::from_matrix(&system.matrix).components > 0);
            assert!(system.rhs.is_none_or(|rhs| is_finite(&rhs) && rhs.len() == system.matrix.unknown_count()));
        }
        Err(error) => assert!(!error.to_string().contains(char::is_control)),
    }
}
