//! The method section: the devices, the timing protocol and the merge rules that applied.

use itertools::Itertools;

use super::section::Section;
use crate::measure::Record;
use crate::report::case::Case;
use crate::report::solver_results::SolverResults;
use crate::report::table::TableBuilder;
use crate::report::text::{format_count, format_quantity, has_seeded_rhs};

pub fn build_section(results: &SolverResults) -> Section {
    let records = results.cases.iter().filter_map(Case::as_record).collect_vec();
    let mut findings = Vec::new();
    let mut notes = vec![
        format!(
            "Measured by darcybench {}, to a relative true residual of {}. Only cases with equal fingerprint and \
             tolerance are compared.",
            records.iter().map(|record| &record.version).unique().join(", "),
            records.iter().map(|record| format!("{:e}", record.tol)).unique().join(", "),
        ),
        "A time is the median of one or more runs after the warm-up. Time to solution is factor + solve: it excludes \
         reading, analysis, compilation and copies, unless a chart says otherwise."
            .into(),
        "Findings and charts use each device's default settings, and its fastest successful thread count on each system.".into(),
    ];
    let count_records = |predicate: fn(&Record) -> bool| records.iter().filter(|record| predicate(record)).count();
    let single_run_count = count_records(|record| record.runs == 1);
    let stability = format!(
        "Of darcybench's {}, {single_run_count} ran only once, and so have no spread and no error bar. Including \
         those, {} are not stable (too few runs or too much variance to determine the median within 2%); {} had noisy timings.",
        format_quantity(count_records(|record| record.runs > 0), "timed case"),
        count_records(|record| record.runs > 0 && !record.stable),
        count_records(|record| record.noisy),
    );
    findings.extend((single_run_count > 0).then(|| stability.clone()));
    notes.push(stability);
    for (series, &precond) in results.series_indices().cartesian_product(&results.preconds) {
        if results.has_defaults.get(&(series, precond)) == Some(&false) {
            let label = results.get_label(series);
            notes.push(format!("{label} never ran {precond} with the default settings, so its fastest case is used."));
        }
    }
    let get_case_key = |case: &Case| {
        let record = case.as_record()?;
        Some((
            case.series_index,
            case.system_index,
            record.get_requested_precond(),
            record.threads,
            case.variant.clone(),
        ))
    };
    let repeated_count = results.cases.iter().filter_map(get_case_key).duplicates().count();
    if repeated_count > 0 {
        notes.push(format!(
            "{} ran more than once. The successful repetition with the median time is used; the table of cases lists all.",
            format_quantity(repeated_count, "case")
        ));
    }
    if results.series_indices().any(|series| results.is_peer(series)) {
        notes.push(
            "Peer rows are matched by matrix name and tolerance: they have no fingerprint to show that the system was \
             the same. A peer's time is that of its fastest variant of the same method (ILU(0), CPR or unpreconditioned) \
             that converged within twice the tolerance. Its spread is unknown, so the error bars exclude it."
                .into(),
        );
    }
    if count_records(has_seeded_rhs) > 0 {
        notes.push("A system labelled seeded was solved with a pseudo-random right-hand side.".into());
    }
    if let Some(first) = results.excluded_rows.first() {
        let (rows, example) = (format_quantity(results.excluded_rows.len(), "peer row"), &first.message);
        findings.push(format!("{rows} could not be compared, such as {example}. The method section lists all."));
        notes.extend(results.excluded_rows.iter().map(|row| format!("Excluded {}.", row.message)).unique());
    }
    let devices = TableBuilder::new(&results.series)
        .with_text("id", |series| series.id.clone())
        .with_text("device", |series| series.label.clone())
        .with_number("compute units", |series| series.compute_units.map(format_count))
        .with_text("processor; driver", |series| series.platform.clone())
        .with_text("hosts", |series| series.hosts.join(", "));
    Section { findings, table: Some(devices.into_table()), notes, ..Section::new("Method") }
}
