//! Checks written solutions with `sprs`, and with none of darcybench's own code.

use std::fs;
use std::path::Path;

use sprs::TriMat;

/// The numbers after the comments of a `real general` file.
fn read_numbers(path: &Path) -> Vec<f64> {
    let mut bytes = fs::read(path).unwrap();
    if path.extension().is_some_and(|extension| extension == "zst") {
        bytes = zstd::decode_all(&bytes[..]).unwrap();
    }
    let text = String::from_utf8(bytes).unwrap();
    assert!(text.lines().next().unwrap().trim_end().ends_with("real general"), "{}", path.display());
    let lines = text.lines().filter(|line| !line.starts_with('%'));
    lines.flat_map(str::split_whitespace).map(|word| word.parse().unwrap()).collect()
}

pub fn read_vector(path: &Path) -> Vec<f64> {
    let numbers = read_numbers(path);
    assert_eq!(numbers[..2], [(numbers.len() - 2) as f64, 1.0], "{}", path.display());
    numbers[2..].to_vec()
}

pub fn read_matrix(path: &Path) -> sprs::CsMat<f64> {
    let numbers = read_numbers(path);
    let mut entries = TriMat::new((numbers[0] as usize, numbers[1] as usize));
    for &[row, column, value] in numbers[3..].as_chunks().0 {
        entries.add_triplet(row as usize - 1, column as usize - 1, value);
    }
    entries.to_csr()
}

/// `|b - Ax| / |b|`
pub fn compute_residual(a: &sprs::CsMat<f64>, b: &[f64], x: &[f64]) -> f64 {
    let mut product = vec![0.0; b.len()];
    sprs::prod::mul_acc_mat_vec_csr(a.view(), x, &mut product[..]);
    let squares = |values: &mut dyn Iterator<Item = f64>| values.map(|value| value * value).sum::<f64>();
    (squares(&mut b.iter().zip(product).map(|(b, ax)| b - ax)) / squares(&mut b.iter().copied())).sqrt()
}
