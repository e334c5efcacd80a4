//! The flags of `bench`, and the devices, systems and cases that they select.

use std::path::{Path, PathBuf};
use std::time::Duration;

use darcybench::bench::{Identity, OutputDirectory, ResultStore, ResumePolicy, Selection, Shard, Study, Sweep};
use darcybench::report::{PAGE_FILE, Report, SUMMARY_FILE};
use darcybench::tune::SavedSettings;
use darcybench::workloads::{Method, Workload};
use darcybench::{Device, DeviceKind, Precond};
use itertools::Itertools;
use strum::IntoEnumIterator;

use crate::cli::failure::{Failure, FailureCode};
use crate::cli::sweep::{PRECOND_HELP, SETTINGS_HEADING, SweepArguments};
use crate::cli::{ranks, values};

const DEFAULT_SET: &str = "quick";
const DEFAULT_OUTPUT_DIRECTORY: &str = "darcybench-results";
const SOLVER_FLAGS: [&str; 10] = [
    "settings",
    "precond",
    "krylov",
    "weights",
    "parts",
    "overlap",
    "overlap_threshold",
    "pressure_index",
    "schedule",
    "block_size",
];

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  darcybench bench
  darcybench bench jacobians/ paper:13 --out study
  darcybench bench paper --max-unknowns 2m --shard 1/4 --out study-1
  darcybench bench norne.mtx.zst --devices gpu --precond kk --parts 100,200,auto --overlap 0,1
  darcybench bench --grid 100x100x30 --devices cpu --threads 1,2,4 --json
  darcybench bench --workload relaxation --grid 1024x1024x1 --out poisson
  darcybench bench --workload transport --method n-dop --out ocean
  darcybench bench --workload lbm --grid 64x64x64 --porosity 0.4,0.7 --out rock")]
#[command(mut_arg("precond", |flag| flag.help(format!("{PRECOND_HELP} [default: none,kk,cpr; on several ranks none,kk]"))))]
pub struct Arguments {
    /// Matrix files in any supported format, directories of them, sets (quick, paper, scaling, FILE.toml) or SET:NAME [default: quick]
    #[arg(value_name = "MATRIX | DIRECTORY | SET")]
    inputs: Vec<PathBuf>,
    /// A companion workload, instead of linear solves; each takes grids, transport also directories, and lbm voxel images
    #[arg(long, value_name = "NAME", conflicts_with_all = SOLVER_FLAGS, value_parser = values::create_enum_parser::<Workload>())]
    pub workload: Option<Workload>,
    /// Synthetic fields with this many cells along x, y and z
    #[arg(long, value_name = "NXxNYxNZ", value_delimiter = ',', value_parser = values::parse_grid)]
    grid: Vec<[usize; 3]>,
    /// For lbm: each grid is a generated medium of each porosity, instead of the driven cavity
    #[arg(long, value_name = "FRACTION", value_delimiter = ',', value_parser = values::parse_fraction)]
    porosity: Vec<f64>,
    /// For radiation: its share of a whole model's time on the baseline [default: 0.036]
    #[arg(long, value_name = "FRACTION", value_delimiter = ',', value_parser = values::parse_fraction)]
    share: Vec<f64>,
    /// Seeds synthetic systems and missing right-hand sides [default: 1; a member's own]
    #[arg(long, value_name = "S")]
    seed: Option<u64>,
    /// Only systems whose name contains one of these, or matches it whole if it has * or ?
    #[arg(long, value_name = "PATTERN", value_delimiter = ',')]
    filter: Vec<String>,
    /// Only systems of at least this size, such as 50k
    #[arg(long, value_name = "N", value_parser = values::parse_size)]
    min_unknowns: Option<usize>,
    /// Only systems of at most this size, such as 2m
    #[arg(long, value_name = "N", value_parser = values::parse_size)]
    max_unknowns: Option<usize>,
    /// Only shard K of N, each of which needs its own --out; `report` merges them
    #[arg(long, value_name = "K/N")]
    pub shard: Option<Shard>,
    /// The reference device for speedups; it always runs [default: cpu if it runs, else the first device]
    #[arg(long, value_name = "D")]
    baseline: Option<String>,
    /// The directory for the results and the report; the same command resumes there [default: darcybench-results]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Restart the study, and move the existing results to DIR/earlier/N
    #[arg(long)]
    fresh: bool,
    /// The maximum number of timed runs per case; they stop early once the median is stable
    #[arg(long, value_name = "N", default_value_t = 30, value_parser = values::parse_count)]
    pub runs: usize,
    /// The time budget for a case's timed runs; a slower case runs once
    #[arg(long, value_name = "SECONDS", default_value = "1", value_parser = values::parse_seconds)]
    pub case_time: Duration,
    /// Print the result records as a JSON array, instead of the table
    #[arg(long)]
    pub json: bool,

    #[command(flatten)]
    pub sweep: SweepArguments,
    #[arg(long, help = format_method_help(), help_heading = SETTINGS_HEADING, value_delimiter = ',', requires = "workload")]
    method: Vec<String>,
}

fn format_method_help() -> String {
    let format_methods = |workload: Workload| format!("{workload}: {}", workload.list_methods().iter().join(", "));
    format!("The workload's methods ({}) [default: all]", Workload::iter().map(format_methods).join("; "))
}

impl Arguments {
    /// The devices to run, with `cpu` once for each thread count, and the id of the baseline among them.
    pub fn select_devices(&self) -> Result<(Vec<Device>, String), Failure> {
        let mut selected = self.sweep.find_devices()?;
        let baseline = match &self.baseline {
            Some(name) => Device::find(name, None)?,
            None => {
                selected.iter().find(|device| device.info().kind == DeviceKind::Native).unwrap_or(&selected[0]).clone()
            }
        };
        let baseline_id = baseline.info().id.clone();
        selected.push(baseline);
        Ok((self.sweep.expand_thread_counts(selected)?, baseline_id))
    }

    fn uses_default_inputs(&self) -> bool {
        self.inputs.is_empty() && self.grid.is_empty()
    }

    pub fn build_selection(&self) -> Selection {
        let (inputs, grids) = match self.workload {
            _ if !self.uses_default_inputs() => (self.inputs.clone(), self.grid.clone()),
            Some(workload) => (Vec::new(), workload.default_grids()),
            None => (vec![DEFAULT_SET.into()], Vec::new()),
        };
        Selection {
            inputs,
            grids,
            fractions: [&self.porosity[..], &self.share].concat(),
            block_sizes: self.sweep.block_size.clone(),
            seed: self.seed,
            patterns: self.filter.clone(),
            unknown_count_range: self.min_unknowns.unwrap_or(0)..=self.max_unknowns.unwrap_or(usize::MAX),
            shard: self.shard,
            workload: self.workload,
        }
    }

    /// Locks the output directory, and resumes or starts `study` in it.
    pub fn open_store(&self, study: &Study) -> Result<ResultStore, Failure> {
        let identity =
            Identity::new(&study.selection, &study.cases, &study.protocol, &study.environment).map_err(|error| {
                Failure::new(
                    FailureCode::Resource,
                    format!("cannot read the executable to identify the build: {error}"),
                )
            })?;
        let policy = match (self.fresh, self.uses_default_inputs() && self.out.is_none()) {
            (true, _) => ResumePolicy::Archive,
            // A plain `darcybench bench` must work after an upgrade or a driver change.
            (false, true) => ResumePolicy::ResumeOrArchive,
            (false, false) => ResumePolicy::ResumeOrFail,
        };
        let path = self.out.as_deref().unwrap_or(Path::new(DEFAULT_OUTPUT_DIRECTORY));
        let directory = OutputDirectory::open(path, Report::list_file_names())?;
        ResultStore::open(directory, identity, policy, &[PAGE_FILE, SUMMARY_FILE])
            .map_err(|conflict| Failure::new(FailureCode::BadInput, conflict))
    }

    fn resolve_methods(&self, workload: Workload) -> Result<Vec<Method>, Failure> {
        let available = workload.list_methods();
        let find_method = |name: &String| {
            let message = || format!("{workload} has no method '{name}'; it has {}", available.iter().join(", "));
            let method = available.iter().copied().find(|method| method.to_string() == *name);
            method.ok_or_else(|| Failure::new(FailureCode::BadInput, message()))
        };
        if self.method.is_empty() { Ok(available) } else { self.method.iter().map(find_method).collect() }
    }

    pub fn build_sweep(&self, saved: SavedSettings) -> Result<Sweep, Failure> {
        for (flag, values, workload) in
            [("porosity", &self.porosity, Workload::Lbm), ("share", &self.share, Workload::Radiation)]
        {
            if !values.is_empty()
                && (self.workload != Some(workload) || self.grid.is_empty() && !self.inputs.is_empty())
            {
                let message = format!("--{flag} applies only to the grids of --workload {workload}");
                return Err(Failure::new(FailureCode::BadInput, message));
            }
        }
        // CPR does not run over several ranks.
        let default_preconds = match ranks::get_communicator() {
            Some(_) => &[Precond::None, Precond::Kk][..],
            None => &[Precond::None, Precond::Kk, Precond::Cpr],
        };
        let sweep = self.sweep.build_sweep(saved, default_preconds);
        Ok(match self.workload {
            Some(workload) => Sweep { preconds: Vec::new(), methods: self.resolve_methods(workload)?, ..sweep },
            None => sweep,
        })
    }
}
