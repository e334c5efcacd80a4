//! Splits a study's systems into shards of about equal work.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;
use std::str::FromStr;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::digest::hash_bytes;
use super::input::BenchmarkInput;
use super::source::Source;

/// The seven-point stencil of a synthetic system.
const BLOCKS_PER_ROW: u64 = 7;
/// Between the values of a plain and a compressed MatrixMarket file.
const BYTES_PER_ENTRY: u64 = 16;
/// Precedes the Newton iteration in the file name of a Flow dump.
const NEWTON_ITERATION_TAG: &str = "_nit_";
const MAX_LISTED_SHARDS: usize = 16;

/// Shard `number` of `count`, counted from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shard {
    number: usize,
    count: usize,
}

impl FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        if let Some((number, count)) = text.split_once('/')
            && let (Ok(number), Ok(count)) = (number.parse(), count.parse())
            && (1..=count).contains(&number)
        {
            return Ok(Self { number, count });
        }
        Err("expected K/N with K from 1 to N, such as 2/8")
    }
}

/// A shard, with a digest of the input list that it was selected from.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct ShardMetadata {
    #[serde(flatten)]
    shard: Shard,
    /// Only shards with equal digests cover each system exactly once.
    #[serde(rename = "whole")]
    input_digest: String,
}

impl ShardMetadata {
    pub(super) fn new(shard: Shard, inputs: &[BenchmarkInput]) -> Self {
        // Shards from different hosts and builds are merged, so this text has no paths and is part of the stored format.
        let entries = inputs
            .iter()
            .map(|input| format!("({:?}, {})", input.format_name(), estimate_entry_count(input)))
            .join(", ");
        Self { shard, input_digest: hash_bytes(format!("[{entries}]").as_bytes()) }
    }

    /// One sentence per shard count for which `shards` do not form a complete study.
    pub fn describe_missing_shards(shards: &[Self]) -> Vec<String> {
        let mut studies = BTreeMap::<_, BTreeSet<_>>::new();
        for Self { shard, input_digest } in shards {
            studies.entry((shard.count, input_digest)).or_default().insert(shard.number);
        }
        let incomplete = studies.into_iter().filter(|((count, _), numbers)| numbers.len() < *count);
        let by_count = incomplete.map(|((count, _), numbers)| (count, numbers)).into_group_map();
        by_count.into_iter().sorted().map(|(count, studies)| describe_incomplete_studies(count, &studies)).collect()
    }
}

/// `studies` holds the shard numbers that were found for each input list.
fn describe_incomplete_studies(count: usize, studies: &[BTreeSet<usize>]) -> String {
    let [numbers] = studies else {
        let studies = studies.iter().sorted().map(|numbers| numbers.iter().join(", ")).join(" against ");
        return format!(
            "The shards of {count} were cut from different inputs ({studies}), so systems may be missing or run twice."
        );
    };
    let listed = (1..=count).filter(|number| !numbers.contains(number)).take(MAX_LISTED_SHARDS).join(", ");
    match count - numbers.len() {
        1 => format!("The study is incomplete: shard {listed} of {count} is missing."),
        ..=MAX_LISTED_SHARDS => format!("The study is incomplete: shards {listed} of {count} are missing."),
        missing => format!("The study is incomplete: {missing} of {count} shards are missing, first {listed}."),
    }
}

/// Inputs with equal keys go to the same shard.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum GroupKey<'a> {
    System(usize),
    /// The Flow dumps in one directory.
    Sequence(&'a Path),
}

#[derive(Default)]
struct InputGroup {
    entry_count: u64,
    indices: Vec<usize>,
}

impl Shard {
    /// Returns this shard's inputs. Groups are assigned largest first, each to the least loaded shard.
    pub(super) fn select_inputs(self, inputs: Vec<BenchmarkInput>) -> Vec<BenchmarkInput> {
        let mut groups = BTreeMap::<GroupKey, InputGroup>::new();
        for (index, input) in inputs.iter().enumerate() {
            let key = find_sequence_directory(input).map_or(GroupKey::System(index), GroupKey::Sequence);
            let group = groups.entry(key).or_default();
            group.entry_count = group.entry_count.saturating_add(estimate_entry_count(input).max(1));
            group.indices.push(index);
        }
        let mut loads = vec![0u64; self.count.min(groups.len())];
        let mut is_selected = vec![false; inputs.len()];
        for group in groups.into_values().sorted_by_key(|group| (Reverse(group.entry_count), group.indices[0])) {
            let shard_index = loads.iter().position_min().unwrap_or(0);
            loads[shard_index] = loads[shard_index].saturating_add(group.entry_count);
            group.indices.into_iter().for_each(|index| is_selected[index] = shard_index + 1 == self.number);
        }
        inputs.into_iter().zip(is_selected).filter_map(|(input, is_selected)| is_selected.then_some(input)).collect()
    }
}

fn find_sequence_directory(input: &BenchmarkInput) -> Option<&Path> {
    let path = input.path()?;
    path.parent().filter(|_| path.file_name().is_some_and(|name| name.to_string_lossy().contains(NEWTON_ITERATION_TAG)))
}

fn estimate_entry_count(input: &BenchmarkInput) -> u64 {
    let estimate_from_size = |path: &Path| fs::metadata(path).map_or(0, |file| file.len() / BYTES_PER_ENTRY);
    match input {
        BenchmarkInput::System(Source::File { path, position, .. }) => {
            estimate_from_size(path) / position.map_or(1, |position| position.system_count as u64)
        }
        BenchmarkInput::System(Source::Synthetic(member)) => (member.count_unknowns() as u64)
            .saturating_mul(member.field.block_size as u64)
            .saturating_mul(BLOCKS_PER_ROW),
        BenchmarkInput::Workload(input) => match input.count_unknowns() {
            Some(unknown_count) => (unknown_count as u64).saturating_mul(BLOCKS_PER_ROW),
            None => input.list_files().iter().map(|path| estimate_from_size(path)).sum(),
        },
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::bench::Search;

    fn find_inputs(names: &[&str]) -> Vec<BenchmarkInput> {
        let sources = names.iter().flat_map(|name| Search::default().find_all(Path::new(name)));
        sources.map(Result::unwrap).map(BenchmarkInput::System).collect()
    }

    fn split_inputs(names: &[&str], count: usize) -> Vec<Vec<BenchmarkInput>> {
        (1..=count).map(|number| Shard { number, count }.select_inputs(find_inputs(names))).collect()
    }

    #[test]
    fn splits_paper_set_into_balanced_disjoint_shards() {
        let shards = split_inputs(&["paper"], 4);
        let names = shards.concat().iter().map(BenchmarkInput::format_name).sorted().collect_vec();
        assert_eq!(names, (1..=46).map(|number| format!("synthetic-paper-{number:02}")).collect_vec());
        let loads: Vec<u64> = shards.iter().map(|shard| shard.iter().map(estimate_entry_count).sum()).collect();
        assert!(*loads.iter().max().unwrap() as f64 <= 1.02 * *loads.iter().min().unwrap() as f64, "{loads:?}");
    }

    #[test]
    fn keeps_flow_dumps_of_one_directory_in_one_shard() {
        let shards = split_inputs(&["a/p_nit_0.mm", "b/p_nit_0.mm", "a/p_nit_1.mm", "a/other.mtx"], 4);
        assert_eq!(shards.iter().map(Vec::len).collect_vec(), [2, 1, 1, 0]);
        assert!(shards[0].iter().all(|input| find_sequence_directory(input) == Some(Path::new("a"))));
    }

    #[test]
    fn computes_same_input_digest_as_version_0_1_0() {
        assert_eq!(
            ShardMetadata::new(Shard { number: 1, count: 2 }, &find_inputs(&["quick"])).input_digest,
            "13432f169fbd3fef"
        );
    }

    #[test]
    fn reports_missing_shards_and_mismatched_inputs() {
        let describe = |shards: &[(&str, &str)]| {
            let parse = |&(shard, digest): &(&str, &str)| ShardMetadata {
                shard: shard.parse().unwrap(),
                input_digest: digest.into(),
            };
            ShardMetadata::describe_missing_shards(&shards.iter().map(parse).collect_vec()).concat()
        };
        assert_eq!(describe(&[("1/2", "a"), ("2/2", "a"), ("2/2", "b"), ("1/2", "b"), ("1/2", "b")]), "");
        assert!(describe(&[("1/4", "a"), ("3/4", "a")]).contains("shards 2, 4 of 4 are missing"));
        assert!(describe(&[("1/1000000000", "a")]).contains("999999999 of 1000000000 shards"));
        assert!(describe(&[("1/3", "a"), ("2/3", "a"), ("3/3", "b")]).contains("different inputs (1, 2 against 3)"));
    }

    #[test]
    fn parses_only_numbers_from_one_to_count() {
        assert_eq!("2/8".parse(), Ok(Shard { number: 2, count: 8 }));
        assert!(["0/2", "3/2", "1/0", "1", "a/b", "-1/2"].iter().all(|text| text.parse::<Shard>().is_err()));
    }
}
