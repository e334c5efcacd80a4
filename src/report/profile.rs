//! A profile as a table.

use super::table::{Table, TableBuilder};
use super::text::{format_count, format_significant};
use crate::measure::Profile;

/// A row for each operation, and one for the whole iteration.
pub fn build_profile_table(profile: &Profile) -> Table {
    TableBuilder::new(profile.operations.iter().chain([&profile.iteration]))
        .with_text("operation", |line| line.operation.clone())
        .with_number("calls", |line| format_count(line.calls))
        .with_number("ms", |line| format_significant(line.time_ms))
        .with_number("us/call", |line| format_significant(1e3 * line.time_ms / line.calls.max(1) as f64))
        .with_number("MB/call", |line| format_significant(line.bytes as f64 / 1e6 / line.calls.max(1) as f64))
        .with_number("GB/s", |line| format_significant(line.gbs))
        .with_number("of bandwidth", |line| format!("{:.0}%", 100.0 * line.share))
        .into_table()
}
