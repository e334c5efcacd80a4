//! The device that is faster than all others.

use itertools::Itertools;

use super::comparison::{MIN_SIGNIFICANT_SPEEDUP, MeanSpeedup, collect_pairs};
use crate::report::case::{Phases, get_metric_name};
use crate::report::solver_results::SolverResults;
use crate::report::text::format_quantity;

/// Series may have run different systems, so each two are compared on those that both solved.
pub fn describe_fastest_device(results: &SolverResults) -> Option<String> {
    let precond = results.main_precond;
    let iter_pairs = |series: usize| {
        let others = results.series_indices().filter(move |&other| other != series);
        others.map(move |other| (other, collect_pairs(results, series, other, precond)))
    };
    let iter_means = |series| {
        iter_pairs(series).filter_map(|(other, pairs)| Some((other, MeanSpeedup::new(&pairs, Phases::Compute)?)))
    };
    let is_fastest = |&series: &usize| {
        let min_speedup = iter_means(series).map(|(_, mean)| mean.value).reduce(f64::min);
        min_speedup.is_some_and(|speedup| speedup > MIN_SIGNIFICANT_SPEEDUP)
    };
    let fastest = results.series_indices().filter(is_fastest).exactly_one().ok()?;

    let coverage = iter_means(fastest)
        .map(|(other, mean)| {
            format!("{} with {}", format_quantity(mean.speedups.len(), "system"), results.get_label(other))
        })
        .join("; ");
    let pairs = iter_pairs(fastest).flat_map(|(_, pairs)| pairs);
    let failures = pairs.filter(|pair| !pair.case.is_success() && pair.baseline.is_success());
    let (label, metric) = (results.get_label(fastest), get_metric_name(precond));
    let subject = match failures.unique_by(|pair| pair.case.system_index).count() {
        0 => label.into(),
        count => {
            format!("{label} failed on {} that another device solved. Elsewhere it", format_quantity(count, "system"))
        }
    };
    Some(format!(
        "{subject} is the fastest in {metric}, on average over the systems that it and each other device both solved: \
         {coverage}."
    ))
}
