//! The tables of systems, of failures and of all cases.

use itertools::Itertools;

use super::section::Section;
use crate::measure::Record;
use crate::report::case::{Case, CaseSource, Phases, get_metric_name};
use crate::report::peers::PeerRow;
use crate::report::solver_results::SolverResults;
use crate::report::table::{Table, TableBuilder};
use crate::report::text::{format_count, format_precond, format_quantity, format_significant};
use crate::{DeviceKind, Krylov};

/// A row for each system, with the time of each series.
pub fn build_system_section(results: &SolverResults) -> Section {
    let (precond, metric) = (results.main_precond, get_metric_name(results.main_precond));
    let mut table = TableBuilder::new(&results.systems)
        .with_text("matrix", |system| system.label.clone())
        .with_number("unknowns", |system| format_count(system.record.unknowns))
        .with_number("entries", |system| format_count(system.record.entries))
        .with_number("entries per row", |system| {
            format_significant(system.record.entries as f64 / system.record.unknowns as f64)
        })
        .with_number("block size", |system| system.record.block_size.to_string())
        .with_notes([format!("Each device's {metric} with {precond} in ms, and its iterations in brackets.")])
        .into_table();
    let format_result = |case: &Case| match case.compute_time_ms(Phases::Compute) {
        Some(time) => format!("{} ({})", format_significant(time.value), case.format_iterations()),
        None => case.format_status(),
    };
    for series in results.series_indices() {
        let cases = results.system_indices().map(|system| results.get_representative(series, system, precond));
        table = table.with_numeric_column(
            results.get_label(series),
            cases.map(|case| case.map(format_result).unwrap_or_default()),
        );
    }
    Section { table: Some(table), ..Section::new("Systems") }
}

pub fn build_failure_section(results: &SolverResults) -> Section {
    let failures = results.cases.iter().filter(|case| !case.is_success()).collect_vec();
    let mut section = Section::new("Failed cases");
    if !failures.is_empty() {
        let total = format_quantity(results.cases.len(), "case");
        section.findings.push(format!("{} of {total} failed; see the table of failed cases.", failures.len()));
        let table = start_case_table(results, failures).with_text("error", |case| case.as_record()?.error.clone());
        section.table = Some(table.into_table());
    }
    section
}

/// A row for each case, including repetitions and the peers' variants.
pub fn build_case_table(results: &SolverResults) -> Table {
    let format_time =
        |case: &Case, of_record: fn(&Record) -> Option<f64>, of_peer: fn(&PeerRow) -> f64| match case.source {
            CaseSource::Darcybench(measured) => of_record(&measured.record).map(format_significant),
            CaseSource::Peer(row) => Some(format_significant(of_peer(row))),
        };
    let format_spread =
        |record: &Record| Some(format!("{}{:.1}%", if record.noisy { "noisy " } else { "" }, 100.0 * record.spread?));
    start_case_table(results, &results.cases)
        .with_number("analyse ms", |case| case.analyse_ms.map(format_significant))
        .with_number("factor ms", |case| format_time(case, |record| record.factor_ms, |row| row.factor_ms))
        .with_number("solve ms", |case| format_time(case, |record| record.solve_ms, |row| row.solve_ms))
        .with_number("ms/iter", |case| format_time(case, |record| record.iteration_ms, |row| row.iteration_ms))
        .with_number("spread", |case| format_spread(case.as_record()?))
        .with_number("speedup", |case| format_speedup(results, case))
        .with_notes(list_case_notes(results))
        .into_table()
}

/// The columns that identify a case and its outcome.
pub fn start_case_table<'c, 'a>(
    results: &SolverResults,
    cases: impl IntoIterator<Item = &'c Case<'a>>,
) -> TableBuilder<'c, Case<'a>> {
    let is_native = |case: &Case| results.has_kind(case.series_index, DeviceKind::Native);
    TableBuilder::new(cases)
        .with_text("matrix", |case| results.get_system(case).label.clone())
        .with_number("unknowns", |case| format_count(results.get_unknown_count(case)))
        .with_text("precond", |case| match case.source {
            CaseSource::Darcybench(measured) => format_precond(&measured.record),
            CaseSource::Peer(row) => row.precond.clone(),
        })
        .with_text("device", |case| results.series[case.series_index].id.clone())
        .with_text("variant", |case| match case.source {
            CaseSource::Darcybench(_) => case.variant.clone(),
            CaseSource::Peer(row) => row.solver.clone(),
        })
        .with_number("threads", |case| case.get_thread_count().filter(|_| is_native(case)).map(format_count))
        .with_number("parts", |case| case.as_record()?.parts.map(format_count))
        .with_text("status", Case::format_status)
        .with_text("fallback", |case| case.as_record()?.precision_fallback.then(|| "double".to_string()))
        .with_number("iterations", Case::format_iterations)
        .with_number("rebuild ms", |case| case.as_record()?.rebuild_ms.map(format_significant))
}

/// The speedup over the baseline's representative for the same method, as in the charts.
fn format_speedup(results: &SolverResults, case: &Case) -> String {
    let mut preconds = results.preconds.iter().filter(|&&precond| case.is_comparable_to(precond));
    let baseline =
        preconds.find_map(|&precond| results.get_representative(results.baseline, case.system_index, precond));
    let speedup = baseline.and_then(|baseline| case.compute_speedup(baseline, Phases::Compute));
    let unit = if case.is_unpreconditioned() { "x/iter" } else { "x" };
    speedup.map_or("-".into(), |speedup| format_significant(speedup.value) + unit)
}

fn list_case_notes(results: &SolverResults) -> Vec<String> {
    let mut notes = vec![format!(
        "Speedup is over {} at its fastest thread count, with the default settings if they ran, in time to solution \
         (factor + solve); both must converge.",
        results.get_label(results.baseline)
    )];
    if results.cases.iter().any(Case::is_unpreconditioned) {
        notes.push("Unpreconditioned cases (none) are compared by time per iteration (x/iter).".into());
    }
    if results.cases.iter().filter_map(Case::as_record).any(|record| record.krylov == Krylov::Fgmres) {
        notes.push("An iteration marked fgmres applies the preconditioner once; any other is BiCGStab's, which applies it twice.".into());
    }
    let non_native = results.series.iter().filter(|series| series.kind != Some(DeviceKind::Native));
    notes.extend(non_native.map(|series| format!("{} is {}.", series.id, series.label)));
    let records = results.cases.iter().filter_map(Case::as_record);
    for Record { matrix, precond, device_id, error, .. } in records.clone() {
        notes.extend(error.as_ref().map(|error| format!("{matrix} with {precond} on {device_id}: {error}")));
    }
    let warnings = records.filter_map(|record| record.warning.as_ref()).unique();
    notes.extend(warnings.map(|warning| format!("Warning: {warning}")));
    notes
}
