//! Suggests the banner that fits the contents of a file that has none.

use crate::io::error::{Cause, ParseError};
use crate::io::text::body::read_body;
use crate::io::text::line::{LineFormat, LineLayout, parse_size, split_words};
use crate::io::text::line_reader::LineReader;

/// `first_line` is the line of `reader` that was read last. The remaining text is consumed.
pub(super) fn diagnose_missing_banner(first_line: &[u8], reader: LineReader) -> ParseError {
    let line_number = reader.line_number;
    let sizes: Result<Vec<usize>, _> = split_words(first_line).map(parse_size).collect();
    let cause = match sizes.as_deref() {
        Ok(&[row_count, column_count, entry_count]) => {
            diagnose_coordinate(reader, [row_count, column_count], entry_count)
        }
        Ok(&[row_count, column_count]) => diagnose_array(reader, row_count, column_count),
        _ => None,
    };
    cause.unwrap_or(Cause::NoHeader).with_line(line_number)
}

fn diagnose_coordinate(reader: LineReader, max_indices: [usize; 2], entry_count: usize) -> Option<Cause> {
    let format = LineFormat {
        layout: LineLayout::RowColumnValue,
        max_indices: max_indices.map(|limit| limit.min(u32::MAX as usize)),
    };
    let body = read_body(reader, format, Some(entry_count), &mut Vec::new(), |entries| {
        // Index 0 has wrapped around, which adding 1 undoes.
        let orders = entries.iter().map(|entry| entry.row.wrapping_add(1).cmp(&entry.column.wrapping_add(1)));
        [orders.clone().any(|order| order.is_gt()), orders.clone().any(|order| order.is_lt())]
    });
    let triangles = body.ok()?.chunk_results;
    let [has_lower, has_upper] = [0, 1].map(|side| triangles.iter().any(|chunk| chunk[side]));
    Some(match max_indices[0] == max_indices[1] && has_lower != has_upper {
        true => Cause::NoBannerOnTriangle("coordinate"),
        false => Cause::NoBanner("coordinate"),
    })
}

fn diagnose_array(reader: LineReader, row_count: usize, column_count: usize) -> Option<Cause> {
    let format = LineFormat { layout: LineLayout::Value, max_indices: [0, 0] };
    let full_count = row_count.checked_mul(column_count).filter(|&count| count <= u32::MAX as usize)?;
    match read_body(reader, format, Some(full_count), &mut Vec::new(), |_| ()).map_err(|error| error.cause) {
        Ok(_) => Some(Cause::NoBanner("array")),
        Err(Cause::Truncated { found, .. }) if row_count == column_count && 2 * found == full_count + row_count => {
            Some(Cause::NoBannerOnTriangle("array"))
        }
        Err(_) => None,
    }
}
