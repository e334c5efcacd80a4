//! Events that qualify a case's figures: reader warnings, precision fallbacks, reused and rebuilt analyses.

use itertools::Itertools;

use super::section::Section;
use super::tables::start_case_table;
use crate::measure::Record;
use crate::report::case::Case;
use crate::report::solver_results::SolverResults;
use crate::report::text::format_quantity;

pub fn build_section(results: &SolverResults) -> Section {
    let mut section = Section::new("Warnings, fallbacks and rebuilds");
    let mut add_finding = |is_affected: fn(&Record) -> bool, description: &str| {
        let case_count = results.cases.iter().filter_map(Case::as_record).filter(|record| is_affected(record)).count();
        section
            .findings
            .extend((case_count > 0).then(|| format!("{} {description}.", format_quantity(case_count, "case"))));
    };
    add_finding(|record| record.warning.is_some(), "had a warning about the input; see the table of warnings");
    add_finding(|record| record.precision_fallback, "fell back from mixed to double precision");
    add_finding(|record| record.analysis_reused, "reused the analysis of an earlier system");
    add_finding(
        |record| record.rebuild_ms.is_some(),
        "rebuilt a part of the analysis, which time to solution excludes",
    );

    let is_listed =
        |record: &Record| record.warning.is_some() || record.precision_fallback || record.rebuild_ms.is_some();
    let cases = results.cases.iter().filter(|case| case.as_record().is_some_and(is_listed)).collect_vec();
    if !cases.is_empty() {
        let table = start_case_table(results, cases).with_text("warning", |case| case.as_record()?.warning.clone());
        section.table = Some(table.into_table());
    }
    section
}
