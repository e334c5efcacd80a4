//! Groups records into one series per device, names the series, and resolves `--baseline`.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::hash::Hash;
use std::iter::zip;

use itertools::Itertools;

use super::peers::PeerRow;
use super::text::format_quantity;
use crate::DeviceKind;
use crate::measure::Record;

/// A device, or a peer on a device.
pub struct Series {
    /// The unique name in tables and for `--baseline`.
    pub id: String,
    /// The unique name in sentences and legends.
    pub label: String,
    /// The device name that the driver reports.
    pub device: String,
    /// `None` for a peer.
    pub kind: Option<DeviceKind>,
    /// The hosts that share this hardware.
    pub hosts: Vec<String>,
    /// The processor, its cores and the driver.
    pub platform: String,
    /// `None` for the native back end and for a peer.
    pub compute_units: Option<usize>,
}

/// Why `--baseline` does not identify one device.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum BaselineError {
    #[error("the baseline '{name}' matches no device; choose one of: {choices}")]
    Unknown { name: String, choices: String },
    #[error("the baseline '{name}' matches several devices; choose one of: {choices}")]
    Ambiguous { name: String, choices: String },
    #[error("the baseline '{name}' has no comparable row, for example {example}")]
    Excluded { name: String, example: String },
}

/// The properties in which the devices of one series agree.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Hardware<'a> {
    processor: &'a str,
    core_count: Option<usize>,
    device: &'a str,
    /// Distinguishes cards that a driver gives the same name. `None` for the native back end.
    compute_units: Option<usize>,
    driver: &'a str,
    rank_count: usize,
}

/// Reads `value` from each record. A record without one takes that of the records with the same `key`, if they agree.
fn infer_values<'a, K: Eq + Hash>(
    records: &[&'a Record],
    key: impl Fn(&'a Record) -> K,
    value: impl Fn(&Record) -> Option<usize>,
) -> Vec<Option<usize>> {
    let known_values = records.iter().filter_map(|record| Some((key(record), value(record)?)));
    let known_values: HashMap<_, HashSet<_>> = known_values.into_grouping_map().collect();
    let infer = |record| known_values.get(&key(record))?.iter().copied().exactly_one().ok();
    records.iter().map(|&record| value(record).or_else(|| infer(record))).collect()
}

fn identify_hardware<'a>(records: &[&'a Record]) -> Vec<Hardware<'a>> {
    let core_counts = infer_values(records, |record| &record.processor, |record| record.cores);
    // A case that fails before its analysis has no `threads`.
    let read_units = |record: &Record| record.threads.filter(|_| record.device_kind != DeviceKind::Native);
    let units_by_card = infer_values(records, |record| (&record.device, &record.host, &record.device_id), read_units);
    let units_by_name = infer_values(records, |record| &record.device, read_units);
    let identify = |(index, record): (usize, &&'a Record)| Hardware {
        processor: &record.processor,
        core_count: core_counts[index],
        device: &record.device,
        compute_units: units_by_card[index].or(units_by_name[index]),
        driver: &record.driver,
        rank_count: record.ranks,
    };
    records.iter().enumerate().map(identify).collect()
}

/// The series of the records, and each record's series index. Hosts with equal hardware share a series.
pub fn group_records(records: &[&Record]) -> (Vec<Series>, Vec<usize>) {
    let hardware = identify_hardware(records);
    let device_ids = zip(records, &hardware).map(|(record, hardware)| ((hardware, &record.host), &record.device_id));
    let device_ids: HashMap<_, BTreeSet<_>> = device_ids.into_grouping_map().collect();
    let mut keys = Vec::new();
    for (record, hardware) in zip(records, &hardware) {
        // Two equal cards in one host are two series; their ids may differ from host to host.
        let card_index = device_ids[&(hardware, &record.host)].iter().position(|id| **id == record.device_id);
        keys.push((hardware, card_index));
    }
    let distinct_keys = keys.iter().unique().sorted_by_key(|(hardware, _)| hardware.rank_count).collect_vec();
    let members = zip(&keys, records.iter().copied()).into_group_map();
    let series = distinct_keys.iter().map(|key| Series::from_records(&members[key], key.0.compute_units)).collect();
    let series_indices: HashMap<_, _> = zip(distinct_keys, 0..).collect();
    (series, keys.iter().map(|key| series_indices[key]).collect())
}

impl Series {
    fn from_records(records: &[&Record], compute_units: Option<usize>) -> Self {
        let first = records[0];
        let label = match (first.device_kind, records.iter().filter_map(|record| record.threads).max()) {
            (DeviceKind::Native, Some(1)) => "cpu (1 thread)".into(),
            (DeviceKind::Native, Some(threads)) => format!("cpu (up to {threads} threads)"),
            (DeviceKind::Cpu, _) => format!("{} (OpenCL)", shorten_device_name(first)),
            _ => shorten_device_name(first),
        };
        let (id, label) = match first.ranks {
            1 => (first.device_id.clone(), label),
            ranks => (format!("{}/{ranks}", first.device_id), format!("{ranks} ranks of {label}")),
        };
        let core_suffix =
            records.iter().find_map(|record| record.cores).map(|cores| format!(", {}", format_quantity(cores, "core")));
        Self {
            id,
            label,
            device: first.device.clone(),
            kind: Some(first.device_kind),
            hosts: records.iter().map(|record| record.host.clone()).unique().collect(),
            platform: format!("{}{}; {}", first.processor, core_suffix.unwrap_or_default(), first.driver),
            compute_units,
        }
    }

    pub fn from_peer_row(row: &PeerRow) -> Self {
        let label = format!("{} on {} (matched by name)", row.get_library(), row.device);
        Self {
            id: row.get_library().into(),
            label,
            device: row.device.clone(),
            kind: None,
            hosts: Vec::new(),
            platform: row.device.clone(),
            compute_units: None,
        }
    }
}

/// A device's name without trade marks, clock rate, generic words and PoCL's prefix.
fn shorten_device_name(record: &Record) -> String {
    let is_processor = record.device_kind == DeviceKind::Cpu && record.device.contains(&record.processor);
    let name = if is_processor { &record.processor } else { &record.device };
    let unmarked = ["(R)", "(TM)", "(tm)"].iter().fold(name.clone(), |name, mark| name.replace(mark, ""));
    let words = unmarked.split_whitespace().take_while(|&word| word != "@");
    let short = words.filter(|word| !["CPU", "Processor"].contains(word)).join(" ");
    if short.is_empty() { unmarked } else { short }
}

/// Appends the compute units, then the host, then a number to ids and labels that several series share.
pub fn disambiguate_names(series: &mut [Series]) {
    let unit_counts = series.iter().map(|series| (series.label.clone(), series.compute_units));
    let unit_counts: HashMap<_, HashSet<_>> = unit_counts.into_grouping_map().collect();
    for series in series.iter_mut().filter(|series| unit_counts[&series.label].len() > 1) {
        series.label.extend(series.compute_units.map(|units| format!(" ({})", format_quantity(units, "compute unit"))));
    }
    let fields: [fn(&mut Series) -> &mut String; 2] = [|series| &mut series.id, |series| &mut series.label];
    let suffixes: [fn(usize, &Series) -> String; 2] = [
        |_, series| format!("@{}", series.hosts.first().unwrap_or(&series.platform)),
        |index, _| format!("#{}", index + 1),
    ];
    for (field, suffix) in fields.into_iter().cartesian_product(suffixes) {
        let counts = series.iter_mut().map(|series| field(series).clone()).counts();
        for (index, series) in series.iter_mut().enumerate() {
            if counts[field(series)] > 1 {
                let suffix = suffix(index, series);
                field(series).push_str(&suffix);
            }
        }
    }
}

/// The index of the first native series, or else 0.
pub fn find_default_baseline(series: &[Series]) -> usize {
    series.iter().position(|series| series.kind == Some(DeviceKind::Native)).unwrap_or(0)
}

/// The index of the series that `name` identifies. The most specific match wins, so that `H200` selects darcybench's
/// series and not a peer on that device.
pub fn find_series(series: &[Series], name: &str) -> Result<usize, BaselineError> {
    let contains_name = |text: &String| text.to_lowercase().contains(&name.to_lowercase());
    let is_partial_match = |series: &Series| {
        [&series.id, &series.label, &series.device].into_iter().chain(&series.hosts).any(contains_name)
    };
    let predicates: [&dyn Fn(&Series) -> bool; 4] = [
        &|series| series.id == name,
        &|series| series.id.starts_with(&format!("{name}@")) || (name == "gpu" && series.kind == Some(DeviceKind::Gpu)),
        &|series| series.kind.is_some() && is_partial_match(series),
        &is_partial_match,
    ];
    let matches = predicates
        .iter()
        .map(|predicate| series.iter().positions(predicate).collect_vec())
        .find(|matches| !matches.is_empty());
    let (name, choices) =
        (name.into(), series.iter().map(|series| format!("'{}' for {}", series.id, series.label)).join(", "));
    match matches.as_deref() {
        Some(&[index]) => Ok(index),
        Some(_) => Err(BaselineError::Ambiguous { name, choices }),
        None => Err(BaselineError::Unknown { name, choices }),
    }
}
