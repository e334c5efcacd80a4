//! The linear solves of a report, indexed by series, system and preconditioner.

use std::collections::{HashMap, HashSet};
use std::iter::zip;
use std::ops::Range;

use itertools::Itertools;

use super::case::Case;
use super::peers::PeerRow;
use super::series::{BaselineError, Series, disambiguate_names, find_default_baseline, find_series, group_records};
use super::text::{format_count, format_record_label, has_seeded_rhs};
use crate::measure::{Measurement, Record};
use crate::{DeviceKind, Precond};

/// A system's label appears in each of its table rows, so it lists at most this many of its identical files.
const MAX_LISTED_NAMES: usize = 3;

/// A fingerprint and the bits of a tolerance. Only cases with equal keys are compared.
pub type ProblemKey<'a> = (&'a str, u64);

pub fn get_problem_key(record: &Record) -> ProblemKey<'_> {
    (&record.fingerprint, record.tol.to_bits())
}

/// A matrix, a right-hand side and a tolerance.
pub struct System<'a> {
    /// Unique among the systems.
    pub label: String,
    /// One of its records, with a seeded right-hand side if any has one.
    pub record: &'a Record,
}

/// A peer's row that cannot be compared with any darcybench case.
pub struct ExcludedRow<'a> {
    library: &'a str,
    /// Names the row and the cause.
    pub message: String,
}

/// A series index, a system index and a preconditioner.
type GroupKey = (usize, usize, Precond);

#[derive(Default)]
pub struct SolverResults<'a> {
    pub series: Vec<Series>,
    /// By ascending size.
    pub systems: Vec<System<'a>>,
    /// darcybench's in run order, then the peers'.
    pub cases: Vec<Case<'a>>,
    /// The index of the series that speedups are relative to; out of range if the baseline has no record.
    pub baseline: usize,
    pub excluded_rows: Vec<ExcludedRow<'a>>,
    /// The requested preconditioners, with `kk` first and `none` last.
    pub preconds: Vec<Precond>,
    /// The first of `preconds`, which findings and charts use unless they name another.
    pub main_precond: Precond,
    /// For each series index and preconditioner that ran, whether any case had the default settings.
    pub has_defaults: HashMap<(usize, Precond), bool>,
    /// Indices into `cases`.
    groups: HashMap<GroupKey, Vec<usize>>,
    /// The index into `cases` of each group's representative.
    representatives: HashMap<GroupKey, usize>,
}

impl<'a> SolverResults<'a> {
    pub fn new(measured: &'a [Measurement], peer_rows: &'a [PeerRow]) -> Self {
        let measured = measured.iter().filter(|case| case.record.is_linear_solve()).collect_vec();
        let records = measured.iter().map(|case| &case.record).collect_vec();
        let (series, series_indices) = group_records(&records);
        let systems = collect_systems(&records);
        let system_indices: HashMap<_, _> =
            systems.iter().map(|system| get_problem_key(system.record)).zip(0..).collect();
        let cases = zip(measured, series_indices)
            .map(|(case, index)| Case::from_measured(case, index, system_indices[&get_problem_key(&case.record)]))
            .collect();
        let mut preconds = records.iter().map(|record| record.get_requested_precond()).unique().collect_vec();
        preconds.sort_by_key(|&precond| (precond == Precond::None, precond));
        let main_precond = preconds.first().copied().unwrap_or(Precond::Kk);

        let mut results = Self { series, systems, cases, preconds, main_precond, ..Self::default() };
        results.add_peer_rows(peer_rows);
        disambiguate_names(&mut results.series);
        results.baseline = find_default_baseline(&results.series);
        results.index_cases();
        results
    }

    fn add_peer_rows(&mut self, rows: &'a [PeerRow]) {
        let mut systems_by_name = HashMap::<&str, HashSet<usize>>::new();
        for case in &self.cases {
            let Some(Record { matrix, .. }) = case.as_record() else { continue };
            // The drivers truncate a file name at its first dot.
            for name in matrix.split('.').take(1).chain([matrix.as_str()]) {
                systems_by_name.entry(name).or_default().insert(case.system_index);
            }
        }
        for row in rows {
            match self.match_system(row, systems_by_name.get(row.matrix.as_str())) {
                Ok(system_index) => {
                    let peer = Series::from_peer_row(row);
                    let series_index = self.series.iter().take_while(|series| series.label != peer.label).count();
                    if series_index == self.series.len() {
                        self.series.push(peer);
                    }
                    self.cases.push(Case::from_peer_row(row, series_index, system_index));
                }
                Err(cause) => {
                    let message = format!("{} on {}: {cause}", row.solver, row.matrix);
                    self.excluded_rows.push(ExcludedRow { library: row.get_library(), message });
                }
            }
        }
    }

    /// The index of the one system among `candidates` that `row` is compared on, or why there is none.
    fn match_system(&self, row: &PeerRow, candidates: Option<&HashSet<usize>>) -> Result<usize, String> {
        let candidates = candidates.ok_or("no system has this name")?;
        let get_tolerance = |&index: &usize| self.systems[index].record.tol;
        if !self.preconds.iter().any(|&precond| row.is_comparable_to(precond)) {
            return Err(format!("no darcybench case uses the same method as precond {}", row.precond));
        }
        match candidates.iter().filter(|index| get_tolerance(index) == row.tol).at_most_one() {
            Ok(Some(&index)) => Ok(index),
            Ok(None) => {
                let tolerances = candidates.iter().map(|index| format!("{:e}", get_tolerance(index)));
                Err(format!("tol {:e} differs from darcybench's {}", row.tol, tolerances.sorted().dedup().join(", ")))
            }
            Err(_) => Err("several systems have this name and tolerance".into()),
        }
    }

    /// Selects each group's representative once, since every table row looks one up.
    fn index_cases(&mut self) {
        for (index, case) in self.cases.iter().enumerate() {
            for &precond in self.preconds.iter().filter(|&&precond| case.is_comparable_to(precond)) {
                self.groups.entry((case.series_index, case.system_index, precond)).or_default().push(index);
                *self.has_defaults.entry((case.series_index, precond)).or_default() |= case.variant.is_empty();
            }
        }
        for &key @ (series, system, precond) in self.groups.keys() {
            let representative = if self.is_peer(series) || !self.has_defaults[&(series, precond)] {
                self.iter_cases(series, system, precond).min_by(|a, b| a.compare_time(b))
            } else {
                self.select_variant(series, system, precond, "")
            };
            let index = representative.and_then(|case| self.cases.element_offset(case));
            self.representatives.extend(index.map(|index| (key, index)));
        }
    }

    pub fn set_baseline(&mut self, name: &str) -> Result<(), BaselineError> {
        self.baseline = find_series(&self.series, name).map_err(|error| {
            let excluded = self.excluded_rows.iter().find(|row| row.library == name);
            excluded.map_or(error, |row| BaselineError::Excluded { name: name.into(), example: row.message.clone() })
        })?;
        Ok(())
    }

    pub fn series_indices(&self) -> Range<usize> {
        0..self.series.len()
    }

    pub fn system_indices(&self) -> Range<usize> {
        0..self.systems.len()
    }

    /// The indices of all series except the baseline.
    pub fn iter_non_baseline(&self) -> impl Iterator<Item = usize> + Clone {
        self.series_indices().filter(|&series| series != self.baseline)
    }

    /// The indices of the non-baseline series that get findings: darcybench's GPUs, or all if there is none.
    pub fn list_featured_series(&self) -> Vec<usize> {
        let gpus = self.iter_non_baseline().filter(|&series| self.has_kind(series, DeviceKind::Gpu)).collect_vec();
        if gpus.is_empty() { self.iter_non_baseline().collect() } else { gpus }
    }

    pub fn has_kind(&self, series: usize, kind: DeviceKind) -> bool {
        self.series.get(series).is_some_and(|series| series.kind == Some(kind))
    }

    pub fn is_peer(&self, series: usize) -> bool {
        self.series.get(series).is_some_and(|series| series.kind.is_none())
    }

    pub fn get_label(&self, series: usize) -> &str {
        self.series.get(series).map_or("a device without results", |series| &series.label)
    }

    pub fn get_system(&self, case: &Case) -> &System<'a> {
        &self.systems[case.system_index]
    }

    pub fn get_unknown_count(&self, case: &Case) -> usize {
        self.get_system(case).record.unknowns
    }

    pub fn iter_cases(&self, series: usize, system: usize, precond: Precond) -> impl Iterator<Item = &Case<'a>> {
        self.groups.get(&(series, system, precond)).into_iter().flatten().map(|&index| &self.cases[index])
    }

    /// The case that findings and charts use: the one with default settings, or the fastest if the series has none.
    pub fn get_representative(&self, series: usize, system: usize, precond: Precond) -> Option<&Case<'a>> {
        self.representatives.get(&(series, system, precond)).map(|&index| &self.cases[index])
    }

    /// The median case among those with the settings `variant`.
    pub fn select_variant(&self, series: usize, system: usize, precond: Precond, variant: &str) -> Option<&Case<'a>> {
        select_median(self.iter_cases(series, system, precond).filter(|case| case.variant == variant))
    }
}

/// Among repetitions of one case, the median of the successful ones at the fastest thread count.
pub fn select_median<'c, 'a>(cases: impl Iterator<Item = &'c Case<'a>>) -> Option<&'c Case<'a>> {
    let mut medians = Vec::new();
    for repetitions in cases.into_group_map_by(|case| case.get_thread_count()).into_values() {
        let mut repetitions = repetitions.into_iter().max_set_by_key(|case| case.is_success());
        repetitions.sort_by(|a, b| a.compare_time(b));
        medians.push(repetitions[(repetitions.len() - 1) / 2]);
    }
    medians.into_iter().min_by(|a, b| a.compare_time(b).then(b.get_thread_count().cmp(&a.get_thread_count())))
}

fn collect_systems<'a>(records: &[&'a Record]) -> Vec<System<'a>> {
    let tolerances = records.iter().unique_by(|record| (&record.matrix, record.tol.to_bits()));
    let tolerance_counts = tolerances.counts_by(|record| &record.matrix);
    let fingerprints = records.iter().unique_by(|record| (&record.matrix, &record.fingerprint));
    let fingerprint_counts = fingerprints.counts_by(|record| &record.matrix);
    let mut systems = Vec::new();
    for members in records.iter().copied().into_group_map_by(|&record| get_problem_key(record)).into_values() {
        let first = members[0];
        // Files with identical contents are one system.
        let names = members.iter().map(|record| &record.matrix).unique().collect_vec();
        let mut name = names.iter().take(MAX_LISTED_NAMES).join(" = ");
        if names.len() > MAX_LISTED_NAMES {
            name += &format!(" = {} more", format_count(names.len() - MAX_LISTED_NAMES));
        }
        if tolerance_counts[&first.matrix] > 1 {
            name += &format!(" tol={:e}", first.tol);
        }
        if fingerprint_counts[&first.matrix] > 1 {
            name += &format!(" #{:.6}", first.fingerprint);
        }
        let record = members.into_iter().find(|record| has_seeded_rhs(record)).unwrap_or(first);
        systems.push(System { label: format_record_label(&name, record), record });
    }
    systems.sort_by_cached_key(|system| (system.record.unknowns, system.label.clone(), get_problem_key(system.record)));
    systems
}
