//! Decides whether two runs belong to the same study.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::digest::{compute_digest, hash_bytes};
use super::selection::Selection;
use crate::measure::{Case, Protocol, RunEnvironment};

const BUILD_KEY: &str = "build";

/// Everything that a study's results depend on, except the contents of its input files. Error messages print the keys.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Identity(BTreeMap<String, String>);

impl Identity {
    /// Identifies a study of the running executable. Fails if that file cannot be read.
    pub fn new(
        selection: &Selection,
        cases: &[Case],
        protocol: &Protocol,
        environment: &RunEnvironment,
    ) -> io::Result<Self> {
        let Selection {
            inputs,
            grids,
            fractions,
            block_sizes,
            seed,
            patterns,
            unknown_count_range: unknowns,
            shard,
            workload,
        } = selection;
        let inputs: Vec<_> = inputs.iter().map(|input| normalise_path(input)).collect();
        let entries = [
            ("host", environment.host.clone()),
            ("processor", environment.processor.clone()),
            ("version", environment.version.clone()),
            // The contents cover the source, the kernels, the dependencies and the compiler flags.
            (BUILD_KEY, hash_bytes(&fs::read(std::env::current_exe()?)?)),
            ("systems", compute_digest((inputs, grids, fractions, block_sizes, seed, workload))),
            ("filters", compute_digest((patterns, unknowns))),
            ("shard", compute_digest(shard)),
            ("devices", compute_digest(cases.iter().map(hash_device).collect::<BTreeSet<_>>())),
            ("settings", compute_digest(cases.iter().map(hash_settings).collect::<BTreeSet<_>>())),
            ("timing", compute_digest(protocol)),
        ];
        Ok(Self(entries.into_iter().map(|(key, value)| (key.into(), value)).collect()))
    }

    /// The keys whose values differ in `stored`.
    pub(super) fn list_differences(&self, stored: &Self) -> Vec<&str> {
        // Version 0.1.0 stored no build, and its digests are not comparable.
        if !stored.0.contains_key(BUILD_KEY) {
            return vec![BUILD_KEY];
        }
        self.0.iter().filter(|(key, value)| stored.0.get(*key) != Some(value)).map(|(key, _)| key.as_str()).collect()
    }
}

/// Makes `in` and `in/` equal.
fn normalise_path(path: &Path) -> OsString {
    path.components().collect::<PathBuf>().into()
}

/// Omits the memory size, since some drivers report the free memory.
fn hash_device(Case { device, .. }: &Case) -> String {
    let info = device.info();
    compute_digest((&info.id, &info.name, &info.driver, info.compute_units, device.rank_count()))
}

fn hash_settings(case: &Case) -> String {
    compute_digest((&case.settings, case.stop, case.is_tuned, case.method))
}
