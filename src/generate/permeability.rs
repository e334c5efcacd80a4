//! Reads the permeability of a Cartesian grid from a file.

use std::io::{self, Read};
use std::ops::RangeInclusive;
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;

use super::field::{GenerateError, count_grid_cells};
use crate::io::open_stream;

const COMPONENT_NAMES: [&str; 3] = ["kx", "ky", "kz"];
/// Bounds the bytes that are read for a grid.
const MAX_BYTES_PER_VALUE: u64 = 128;
/// Below this size a file is read in full, so that the error states its value count.
const MIN_SIZE_LIMIT: u64 = 1 << 27;

/// An unreadable or invalid permeability file.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
#[non_exhaustive]
pub enum PermeabilityError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Grid(#[from] GenerateError),
    #[error("the file has more than {max_bytes} bytes, too many for a grid of {cell_count} cells")]
    TooLarge { max_bytes: u64, cell_count: usize },
    #[error(
        "the file is not ASCII text and has {byte_count} bytes, but kx and kz of {cell_count} cells take {} as 32-bit floats",
        8 * cell_count
    )]
    ByteCount { byte_count: usize, cell_count: usize },
    #[error("the file has {value_count} values, but kx, ky and kz of {cell_count} cells are {}", 3 * cell_count)]
    ValueCount { value_count: usize, cell_count: usize },
    #[error("line {line}: expected a number, got {token:?}")]
    Syntax { line: usize, token: String },
    #[error("{component} of cell ({}, {}, {}), counted from 1, is {value}, but must be finite and >= 0", cell[0], cell[1], cell[2])]
    InvalidValue { component: &'static str, cell: [usize; 3], value: f32 },
    #[error("layers {first}-{last} are not an ascending range within 1-{layer_count}")]
    Layers { first: usize, last: usize, layer_count: usize },
}

/// The diagonal permeability tensor of every cell of a Cartesian grid, in millidarcy.
#[derive(Clone, Debug, PartialEq)]
pub struct Permeability {
    grid: [usize; 3],
    /// kx, ky and kz, with x fastest and z slowest.
    components: [Vec<f32>; 3],
}

impl Permeability {
    /// Reads text with all of kx, ky and kz, or little-endian `f32` with all of kx (which equals ky) and kz.
    ///
    /// Either may be compressed with gzip or zstd. The path `-` is standard input.
    pub fn read(path: &Path, grid: [usize; 3]) -> Result<Self, PermeabilityError> {
        let cell_count = count_grid_cells(grid)?;
        let max_bytes = (3 * cell_count as u64 * MAX_BYTES_PER_VALUE).max(MIN_SIZE_LIMIT);
        let mut bytes = Vec::new();
        if open_stream(path)?.0.take(max_bytes + 1).read_to_end(&mut bytes)? as u64 > max_bytes {
            return Err(PermeabilityError::TooLarge { max_bytes, cell_count });
        }
        Self::from_bytes(&bytes, grid)
    }

    pub(super) fn from_bytes(bytes: &[u8], grid @ [nx, ny, nz]: [usize; 3]) -> Result<Self, PermeabilityError> {
        let cell_count = nx * ny * nz;
        let components = match decode_ascii_text(bytes) {
            Some(text) => parse_text(&text, cell_count)?,
            None => parse_binary(bytes, cell_count)?,
        };
        for (component, values) in COMPONENT_NAMES.into_iter().zip(&components) {
            if let Some(index) = values.iter().position(|&value| !(value.is_finite() && value >= 0.0)) {
                let cell = [index % nx, index / nx % ny, index / nx / ny].map(|coordinate| coordinate + 1);
                return Err(PermeabilityError::InvalidValue { component, cell, value: values[index] });
            }
        }
        Ok(Self { grid, components })
    }

    /// The sub-grid of `layers`, which count from 1.
    pub fn select_layers(&self, layers: RangeInclusive<usize>) -> Result<Self, PermeabilityError> {
        let ([nx, ny, layer_count], (first, last)) = (self.grid, layers.into_inner());
        if first == 0 || first > last || last > layer_count {
            return Err(PermeabilityError::Layers { first, last, layer_count });
        }
        let components =
            self.components.each_ref().map(|values| values[(first - 1) * nx * ny..last * nx * ny].to_vec());
        Ok(Self { grid: [nx, ny, last - first + 1], components })
    }

    /// The cell counts along x, y and z.
    pub fn grid(&self) -> [usize; 3] {
        self.grid
    }

    /// kx, ky and kz of `cell`.
    pub(super) fn get_components(&self, cell: usize) -> [f64; 3] {
        self.components.each_ref().map(|values| values[cell].into())
    }
}

/// The size cannot identify the form, since a text file may have the size of the binary form.
fn decode_ascii_text(bytes: &[u8]) -> Option<String> {
    let mut text = String::new();
    DecodeReaderBytesBuilder::new().strip_bom(true).build(bytes).read_to_string(&mut text).ok()?;
    text.bytes().all(|byte| byte.is_ascii_graphic() || byte.is_ascii_whitespace()).then_some(text)
}

fn parse_text(text: &str, cell_count: usize) -> Result<[Vec<f32>; 3], PermeabilityError> {
    let mut values = Vec::new();
    for (line, line_text) in (1..).zip(text.lines()) {
        for token in line_text.split_ascii_whitespace() {
            let create_error = |_| PermeabilityError::Syntax { line, token: token.chars().take(40).collect() };
            values.push(fast_float2::parse(token).map_err(create_error)?);
        }
    }
    if values.len() != 3 * cell_count {
        return Err(PermeabilityError::ValueCount { value_count: values.len(), cell_count });
    }
    Ok([0, 1, 2].map(|axis| values[axis * cell_count..][..cell_count].to_vec()))
}

fn parse_binary(bytes: &[u8], cell_count: usize) -> Result<[Vec<f32>; 3], PermeabilityError> {
    if bytes.len() != 8 * cell_count {
        return Err(PermeabilityError::ByteCount { byte_count: bytes.len(), cell_count });
    }
    let (horizontal, vertical) = bytes.as_chunks().0.split_at(cell_count);
    Ok([horizontal, horizontal, vertical].map(|words| words.iter().copied().map(f32::from_le_bytes).collect()))
}

#[cfg(test)]
mod tests {
    use super::*;

    const GRID: [usize; 3] = [2, 1, 2];
    const TEXT: &str = "1.5\t2 3e2 0\n1.5 2 300 0\n\n.25 5 6 7\n";

    fn encode_binary(values: &[f32]) -> Vec<u8> {
        values.iter().flat_map(|value| value.to_le_bytes()).collect()
    }

    #[test]
    fn reads_same_values_from_every_form() {
        let horizontal = vec![1.5, 2.0, 300.0, 0.0];
        let expected =
            Permeability { grid: GRID, components: [horizontal.clone(), horizontal, vec![0.25, 5.0, 6.0, 7.0]] };
        let windows_text = format!("\u{feff}{}", TEXT.replace('\n', "\r\n"));
        let utf16 = windows_text.encode_utf16().flat_map(u16::to_le_bytes).collect();
        let binary = encode_binary(&[1.5, 2.0, 300.0, 0.0, 0.25, 5.0, 6.0, 7.0]);
        for bytes in [TEXT.into(), windows_text.into(), utf16, binary] {
            assert_eq!(Permeability::from_bytes(&bytes, GRID).unwrap(), expected);
        }
    }

    #[test]
    fn reads_text_with_size_of_binary_form() {
        assert_eq!(Permeability::from_bytes(b"10 20 3\n", [1; 3]).unwrap().get_components(0), [10.0, 20.0, 3.0]);
    }

    #[test]
    fn reports_cause_of_invalid_file() {
        let cases: [(Vec<u8>, &str); _] = [
            (Vec::new(), "has 0 values, but kx, ky and kz of 4 cells are 12"),
            (format!("{TEXT} 8").into(), "has 13 values"),
            (TEXT.replace(".25", "0,25").into(), "line 4: expected a number, got \"0,25\""),
            (TEXT.replace('6', "-6").into(), "kz of cell (1, 1, 2), counted from 1, is -6"),
            (TEXT.replace("300", "1e39").into(), "ky of cell (1, 1, 2), counted from 1, is inf"),
            (encode_binary(&[1.0; 12]), "has 48 bytes, but kx and kz of 4 cells take 32"),
            (
                encode_binary(&[1.0, f32::NAN, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0]),
                "kx of cell (2, 1, 1), counted from 1, is NaN",
            ),
        ];
        for (bytes, expected) in cases {
            let message = Permeability::from_bytes(&bytes, GRID).unwrap_err().to_string();
            assert!(message.contains(expected), "{message}");
        }
    }

    #[test]
    fn selects_layers_counted_from_one() {
        let permeability = Permeability::from_bytes(TEXT.as_bytes(), GRID).unwrap();
        let expected = Permeability::from_bytes(b"300 0 300 0 6 7", [2, 1, 1]).unwrap();
        assert_eq!(permeability.select_layers(2..=2).unwrap(), expected);
        for (first, last) in [(0, 1), (2, 1), (2, 3)] {
            let message = permeability.select_layers(first..=last).unwrap_err().to_string();
            assert_eq!(message, format!("layers {first}-{last} are not an ascending range within 1-2"));
        }
    }
}
