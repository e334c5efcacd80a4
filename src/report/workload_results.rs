//! The cases of the companion workloads, grouped into series, and their derived figures.

use std::collections::HashMap;
use std::hash::Hash;
use std::iter::zip;

use itertools::Itertools;

use super::series::{Series, disambiguate_names, find_default_baseline, group_records};
use super::solver_results::{ProblemKey, get_problem_key};
use super::statistics::Estimate;
use super::text::format_record_label;
use crate::measure::{Measurement, Profile, Record};
use crate::workloads::FlowSlice;

pub struct WorkloadResults<'a> {
    pub series: Vec<Series>,
    /// By ascending problem size, then in run order.
    pub cases: Vec<WorkloadCase<'a>>,
    /// The index of the series that speedups are relative to.
    pub baseline: usize,
}

pub struct WorkloadCase<'a> {
    pub record: &'a Record,
    pub profile: Option<&'a Profile>,
    pub flow_slice: Option<&'a FlowSlice>,
    pub series_index: usize,
    pub problem_key: ProblemKey<'a>,
    /// In milliseconds, even if the result failed verification.
    raw_time: Option<Estimate>,
}

impl<'a> WorkloadResults<'a> {
    pub fn new(measured: &'a [Measurement]) -> Self {
        let measured = measured.iter().filter(|case| !case.record.is_linear_solve()).collect_vec();
        let (mut series, series_indices) = group_records(&measured.iter().map(|case| &case.record).collect_vec());
        disambiguate_names(&mut series);
        let mut cases = zip(measured, series_indices).map(|(case, index)| WorkloadCase::new(case, index)).collect_vec();
        cases.sort_by_key(|case| (case.record.unknowns, case.problem_key));
        Self { baseline: find_default_baseline(&series), series, cases }
    }
}

impl<'a> WorkloadCase<'a> {
    fn new(Measurement { record, samples, profile, flow_slice, .. }: &'a Measurement, series_index: usize) -> Self {
        let run_times = samples.iter().map(|sample| sample.solve_ms).filter(|&ms| ms > 0.0);
        let median = record.solve_ms.filter(|&ms| ms > 0.0 && record.iterations > 0);
        let raw_time = median.map(|median| Estimate::from_samples(median, run_times));
        Self {
            record,
            profile: profile.as_ref(),
            flow_slice: flow_slice.as_ref(),
            series_index,
            problem_key: get_problem_key(record),
            raw_time,
        }
    }

    /// Equal for cases that do the same work in each iteration.
    pub fn get_method_key(&self) -> (ProblemKey<'a>, Option<&'a str>) {
        (self.problem_key, self.record.method.as_deref())
    }

    pub fn format_problem(&self) -> String {
        format_record_label(&self.record.matrix, self.record)
    }

    /// The method and its non-default settings.
    pub fn format_method(&self) -> String {
        let Record { method, chosen, variant, .. } = self.record;
        let settings = chosen.split_whitespace().chain(variant.split_whitespace());
        method.as_deref().into_iter().chain(settings).unique().join(" ")
    }

    /// `None` unless the result was verified.
    pub fn get_time_ms(&self) -> Option<Estimate> {
        self.raw_time.filter(|_| self.record.status.is_success())
    }

    /// Converts an amount per iteration to an amount per millisecond.
    pub fn compute_rate(&self, amount_per_iteration: f64) -> Option<Estimate> {
        Some(Estimate::from(amount_per_iteration * self.record.iterations as f64) / self.raw_time?)
    }

    pub fn compute_gbs(&self) -> Option<Estimate> {
        let iteration = &self.profile.filter(|profile| profile.iteration.calls > 0)?.iteration;
        self.compute_rate(iteration.bytes as f64 / iteration.calls as f64 / 1e6)
    }

    pub fn compute_bandwidth_percent(&self) -> Option<Estimate> {
        let bandwidth_gbs = Some(self.profile?.bandwidth_gbs).filter(|&gbs| gbs > 0.0)?;
        Some(self.compute_gbs()? / Estimate::from(bandwidth_gbs / 100.0))
    }
}

/// For each `key`, the verified case with the least `time`.
pub fn select_fastest<'c, 'a, K: Eq + Hash>(
    cases: impl Iterator<Item = &'c WorkloadCase<'a>>,
    key: impl Fn(&WorkloadCase<'a>) -> K,
    time: fn(&Record) -> Option<f64>,
) -> HashMap<K, &'c WorkloadCase<'a>> {
    let get_time = |case: &WorkloadCase| time(case.record).unwrap_or(f64::INFINITY);
    let verified = cases.filter(|case| case.get_time_ms().is_some()).into_grouping_map_by(|case| key(case));
    verified.min_by(|_, a, b| get_time(a).total_cmp(&get_time(b)))
}
