//! Selects a study's systems from its inputs, filters and shard.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use wildmatch::WildMatch;

use super::input::BenchmarkInput;
use super::{DEFAULT_SEED, InputError, Search, Shard, ShardMetadata, Source};
use crate::workloads::{Workload, WorkloadInput};

/// The inputs and filters of a study.
#[derive(Clone, Debug)]
pub struct Selection {
    /// Files, directories, sets and set members.
    pub inputs: Vec<PathBuf>,
    /// The sizes of default fields.
    pub grids: Vec<[usize; 3]>,
    /// A workload's grids are taken once with each of these: `lbm`'s porosities, or `radiation`'s shares of a model.
    pub fractions: Vec<f64>,
    /// Each file and grid is taken once with each of these, or once with its own.
    pub block_sizes: Vec<usize>,
    /// For sets, grids, and files without a right-hand side.
    pub seed: Option<u64>,
    /// If there are any, a name must contain one, or match it whole if it has `*` or `?`.
    pub patterns: Vec<String>,
    /// The accepted unknown counts. A file is checked only when it is read.
    pub unknown_count_range: RangeInclusive<usize>,
    /// The shard to run.
    pub shard: Option<Shard>,
    /// The companion workload whose problems the inputs and grids are, in place of linear systems.
    pub workload: Option<Workload>,
}

impl Selection {
    /// Returns the systems in input order, the errors of invalid inputs, and the shard's description.
    /// No system is loaded.
    pub(super) fn resolve_inputs(&self) -> (Vec<BenchmarkInput>, Vec<InputError>, Option<ShardMetadata>) {
        let (mut subjects, mut errors) = match self.workload {
            Some(workload) => (self.list_workload_inputs(workload), Vec::new()),
            None => self.list_linear_systems(),
        };
        subjects.retain(|subject| {
            self.matches_patterns(&subject.format_name())
                && subject.count_unknowns().is_none_or(|size| self.unknown_count_range.contains(&size))
        });
        if subjects.is_empty() && errors.is_empty() {
            errors.push(InputError::AllFiltered);
        }
        let piece = self.shard.map(|shard| ShardMetadata::new(shard, &subjects));
        if let Some(shard) = self.shard {
            subjects = shard.select_inputs(subjects);
        }
        (subjects, errors, piece)
    }

    fn list_workload_inputs(&self, workload: Workload) -> Vec<BenchmarkInput> {
        let seed = self.seed.unwrap_or(DEFAULT_SEED);
        let mut inputs = self.inputs.iter().map(|path| WorkloadInput::from_path(workload, path)).collect_vec();
        if self.fractions.is_empty() {
            inputs.extend(self.grids.iter().map(|&grid| WorkloadInput::from_grid(workload, grid, seed)));
        }
        for (&fraction, &grid) in self.fractions.iter().cartesian_product(&self.grids) {
            inputs.push(WorkloadInput::from_grid_and_fraction(workload, grid, seed, fraction));
        }
        inputs.into_iter().map(BenchmarkInput::Workload).unique_by(BenchmarkInput::compute_key).collect()
    }

    fn list_linear_systems(&self) -> (Vec<BenchmarkInput>, Vec<InputError>) {
        let (mut sources, mut errors, mut seen) = (Vec::new(), Vec::new(), HashSet::new());
        let block_sizes = self.block_sizes.iter().copied().map(Some).chain(self.block_sizes.is_empty().then_some(None));
        for search in block_sizes.map(|block_size| Search { block_size, seed: self.seed }) {
            let found = self.inputs.iter().flat_map(|input| search.find_all(input));
            for source in found.chain(self.grids.iter().map(|&grid| Ok(search.create_grid_member(grid).into()))) {
                match source {
                    Ok(source) if seen.insert(compute_canonical_key(&source)) => sources.push(source),
                    Ok(_) => {}
                    Err(error) => errors.push(error),
                }
            }
        }
        // Before filtering, so that a system has the same name in every shard.
        disambiguate_names(&mut sources);
        (sources.into_iter().map(BenchmarkInput::System).collect(), errors)
    }

    fn matches_patterns(&self, name: &str) -> bool {
        let matches = |pattern: &String| {
            if pattern.contains(['*', '?']) { WildMatch::new(pattern).matches(name) } else { name.contains(pattern) }
        };
        self.patterns.is_empty() || self.patterns.iter().any(matches)
    }
}

/// Equal for any two paths to the same system.
fn compute_canonical_key(source: &Source) -> String {
    match source {
        Source::File { path, position, block_size, .. } => {
            format!("{:?}", (fs::canonicalize(path).as_ref().unwrap_or(path), position, block_size))
        }
        Source::Synthetic(_) => source.compute_key(),
    }
}

/// Prefixes duplicate names with the fewest parent directories that make them unique.
fn disambiguate_names(sources: &mut [Source]) {
    let mut files_by_name = HashMap::<String, Vec<(&mut String, &Path)>>::new();
    for source in sources {
        if let Source::File { name, path, .. } = source {
            files_by_name.entry(name.clone()).or_default().push((name, path));
        }
    }
    for (shared_name, files) in files_by_name {
        let paths: HashSet<_> = files.iter().map(|(_, path)| *path).collect();
        let qualify_name = |path: &Path, depth: usize| {
            let directories: Vec<_> =
                path.iter().rev().skip(1).take(depth).map(|name| name.to_string_lossy()).collect();
            directories
                .iter()
                .fold(shared_name.clone(), |name, directory| format!("{}/{name}", directory.trim_end_matches('/')))
        };
        let max_depth = paths.iter().map(|path| path.iter().count()).max().unwrap_or(0);
        let count_distinct_names =
            |depth| paths.iter().map(|path| qualify_name(path, depth)).collect::<HashSet<_>>().len();
        let depth = (0..max_depth).find(|&depth| count_distinct_names(depth) == paths.len());
        for (name, path) in files {
            // Files in the same directory differ only in their extensions.
            *name = depth.map_or_else(|| path.display().to_string(), |depth| qualify_name(path, depth));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn select_names(inputs: &[&str], patterns: &[&str], unknowns: RangeInclusive<usize>) -> Vec<String> {
        let selection = Selection {
            inputs: inputs.iter().map(PathBuf::from).collect(),
            grids: Vec::new(),
            fractions: Vec::new(),
            block_sizes: Vec::new(),
            seed: None,
            patterns: patterns.iter().map(|&pattern| pattern.into()).collect(),
            unknown_count_range: unknowns,
            shard: None,
            workload: None,
        };
        selection.resolve_inputs().0.iter().map(|source| source.format_name().replace("synthetic-", "")).collect()
    }

    #[test]
    fn matches_substrings_and_whole_wildcard_patterns() {
        let select_matching = |patterns| select_names(&["scaling"], patterns, 0..=usize::MAX);
        assert_eq!(select_matching(&["-10"]), ["scaling-10k", "scaling-100k", "scaling-10m"]);
        assert_eq!(select_matching(&["*-?m", "200"]), ["scaling-200k", "scaling-3m"]);
        assert!(select_matching(&["scaling*"]).is_empty());
    }

    #[test]
    fn filters_fields_by_size_without_generating() {
        assert_eq!(select_names(&["scaling"], &[], 1_000_000..=5_000_000), ["scaling-1500k", "scaling-3m"]);
    }

    #[test]
    fn qualifies_duplicate_names_with_directories() {
        let files = ["r/x/dump/a.mtx", "r/y/dump/a.mtx", "r/x/dump/b.mtx", "r/c.mtx", "r/c.mtx.gz", "r/c.mtx"];
        assert_eq!(select_names(&files, &[], 0..=usize::MAX), ["x/dump/a", "y/dump/a", "b", "r/c.mtx", "r/c.mtx.gz"]);
    }
}
