//! Formats the totals of a replay for the terminal.

use darcybench::Precond;
use darcybench::bench::replay::ReplayResult;
use darcybench::report::Table;
use darcybench::report::text::{format_count, format_significant, format_system_label, sanitise_text};
use itertools::Itertools;

/// A table for each sequence, with a row for each case.
pub fn format_summary(results: &[ReplayResult]) -> String {
    let finished = results.iter().filter(|result| !result.steps.is_empty()).collect_vec();
    let sequences =
        finished.chunk_by(|left, right| (&left.sequence, left.block_size) == (&right.sequence, right.block_size));
    let tables = sequences.map(|cases| format!("{}\n{}", format_title(cases[0]), build_table(cases))).join("\n\n");
    format!("{tables}\n\nTimes are in ms. The phases add up to the total, which excludes reading and compiling.")
}

fn format_title(result: &ReplayResult) -> String {
    let (label, first) = (format_system_label(&result.sequence, result.synthetic), &result.steps[0].record);
    sanitise_text(&format!("{label}: {} unknowns, block size {}", format_count(first.unknowns), first.block_size))
}

fn build_table(results: &[&ReplayResult]) -> Table {
    let list_texts = |format_cell: fn(&ReplayResult) -> String| results.iter().copied().map(format_cell);
    let list_counts = |get_count: fn(&ReplayResult) -> usize| results.iter().copied().map(get_count);
    // A column of zeros is left out.
    let list_rare_counts = |get_count| {
        let has_any = list_counts(get_count).any(|count| count > 0);
        list_counts(get_count).map(move |count| if has_any { format_count(count) } else { String::new() })
    };
    let list_times = |get_ms: fn(&ReplayResult) -> f64| results.iter().copied().map(get_ms).map(format_significant);
    Table::default()
        .with_text_column("device", list_texts(|result| result.device_id.clone()))
        .with_text_column("precond", list_texts(format_precond))
        .with_text_column("krylov", list_texts(format_krylov))
        .with_text_column("variant", list_texts(|result| result.variant.clone()))
        .with_numeric_column("systems", list_counts(|result| result.system_count).map(format_count))
        .with_numeric_column("skipped", list_rare_counts(|result| result.skipped_count))
        .with_numeric_column("failures", list_counts(|result| result.failure_count).map(format_count))
        .with_numeric_column("iterations", list_counts(|result| result.iterations).map(format_count))
        .with_numeric_column("rebuilds", list_counts(|result| result.rebuild_count).map(format_count))
        .with_numeric_column("new patterns", list_rare_counts(|result| result.pattern_change_count))
        .with_numeric_column("total", list_times(|result| result.total_ms))
        .with_numeric_column("analyse", list_times(|result| result.analyse_ms))
        .with_numeric_column("rebuild", list_times(|result| result.rebuild_ms))
        .with_numeric_column("copies", list_times(|result| result.upload_ms + result.download_ms))
        .with_numeric_column("factor", list_times(|result| result.factor_ms))
        .with_numeric_column("solve", list_times(|result| result.solve_ms))
        .with_numeric_column("other", list_times(|result| result.other_ms))
}

/// `cpr`, `auto (cpr)`, or with the system count of each choice `auto (kk 3, cpr 40)`.
fn format_precond(result: &ReplayResult) -> String {
    let counts = &result.precond_counts;
    match counts.len() {
        0 => result.precond.to_string(),
        _ if result.precond != Precond::Auto => result.precond.to_string(),
        1 => format!("auto ({})", counts.keys().join("")),
        _ => format!("auto ({})", counts.iter().map(|(precond, count)| format!("{precond} {count}")).join(", ")),
    }
}

fn format_krylov(result: &ReplayResult) -> String {
    let records = result.steps.iter().map(|step| &step.record).filter(|record| record.error.is_none());
    records.map(|record| record.krylov.to_string()).unique().join(", ")
}
