//! AMGX's extension: a `%%AMGX` or `%%NVAMG` line, and diagonal blocks and vectors after the entries.

use crate::io::assembly::check_declared_block_size;
use crate::io::error::{Cause, ParseError};
use crate::io::text::line::parse_size;
use crate::io::text::line_reader::LineReader;
use crate::io::text::numbers::{parse_numbers, take_numbers};
use crate::matrix::entries::{Entries, Entry};

/// The default describes plain MatrixMarket.
#[derive(Default)]
pub(super) struct AmgxOptions {
    block_shape: Option<[usize; 2]>,
    has_diagonal: bool,
    pub has_rhs: bool,
    has_solution: bool,
    pub is_zero_based: bool,
}

/// The text after the entries, and the number of lines before it.
pub(super) struct Trailer(Vec<u8>, usize);

impl AmgxOptions {
    /// Like AMGX, it ignores unknown words.
    pub fn parse_words<'a>(&mut self, words: impl Iterator<Item = &'a [u8]>) {
        for word in words {
            match (&word.to_ascii_lowercase()[..], parse_size(word)) {
                (b"diagonal", _) => self.has_diagonal = true,
                (b"rhs", _) => self.has_rhs = true,
                (b"solution", _) => self.has_solution = true,
                (b"base0", _) => self.is_zero_based = true,
                (_, Ok(size)) => self.block_shape = Some([self.block_shape.map_or(size, |[rows, _]| rows), size]),
                _ => {}
            }
        }
    }

    pub fn get_block_size(&self) -> Result<Option<usize>, Cause> {
        check_declared_block_size(self.get_square_size()?)
    }

    fn get_square_size(&self) -> Result<usize, Cause> {
        match self.block_shape.unwrap_or([1, 1]) {
            [rows, columns] if rows == columns && rows > 0 => Ok(rows),
            [rows, columns] => Err(Cause::Malformed(format!("AMGX blocks of {rows} x {columns} are not supported"))),
        }
    }

    /// Returns a reader of the entries alone.
    pub fn split_trailer(
        &self,
        reader: LineReader,
        entry_count: Option<usize>,
    ) -> Result<(LineReader, Option<Trailer>), ParseError> {
        let Some(count) = entry_count.filter(|_| self.has_diagonal || self.has_rhs || self.has_solution) else {
            return Ok((reader, None));
        };
        let (reader, text, line_offset) = reader.split_after_data_lines(count)?;
        Ok((reader, Some(Trailer(text, line_offset))))
    }

    /// Adds the diagonal blocks to `entries`, and returns the right-hand side.
    pub fn read_trailer(
        &self,
        trailer: Option<Trailer>,
        entries: &mut Entries,
        warnings: &mut Vec<String>,
    ) -> Result<Option<Vec<f64>>, ParseError> {
        let Some(Trailer(text, line_offset)) = trailer else { return Ok(None) };
        let (numbers, row_count) = (parse_numbers(&text, line_offset, warnings)?, entries.unknown_count);
        let mut rest = &numbers[..];
        if self.has_diagonal {
            let size = self.get_square_size()?;
            if !row_count.is_multiple_of(size) {
                return Err(
                    Cause::Malformed(format!("AMGX blocks of {size} do not divide the {row_count} rows")).into()
                );
            }
            let values = take_numbers(&mut rest, row_count * size, "diagonal values")?;
            entries.append(Entries::from_lines(row_count, row_count, |row, entries| {
                let columns = (row / size * size..).zip(&values[row * size..][..size]);
                entries.extend(columns.map(|(column, &value)| Entry { row: row as u32, column: column as u32, value }));
            }));
        }
        // AMGX writes each vector's length before it, which its manual omits.
        let has_lengths = rest.first() == Some(&(row_count as f64));
        let mut take_vector = |is_present: bool, section| {
            let numbers = is_present.then(|| take_numbers(&mut rest, usize::from(has_lengths) + row_count, section));
            numbers.transpose().map(|numbers| numbers.map(|numbers| &numbers[usize::from(has_lengths)..]))
        };
        let rhs = take_vector(self.has_rhs, "numbers of the right-hand side")?;
        take_vector(self.has_solution, "numbers of the solution")?;
        if !rest.is_empty() {
            return Err(Cause::Malformed(format!("{} numbers follow what the AMGX line declares", rest.len())).into());
        }
        Ok(rhs.map(Vec::from))
    }
}
