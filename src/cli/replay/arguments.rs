//! The flags of `replay`, and the sequences and cases that they select.

use std::path::PathBuf;

use darcybench::bench::replay::{Replay, Sequence};
use darcybench::bench::{Parts, Sweep};
use darcybench::measure::RunEnvironment;
use darcybench::{Precond, UpdatePolicy};
use itertools::Itertools;

use crate::cli::failure::{Failure, FailureCode};
use crate::cli::sweep::{PRECOND_HELP, SETTINGS_HEADING, SweepArguments};
use crate::cli::{settings_file, values};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  darcybench replay norne/reports --tol 5e-3
  darcybench replay norne --devices cpu --precond kk,cpr --threads 1,2 --out replays
  darcybench replay norne --devices gpu --repartition auto,always --json")]
#[command(
    mut_arg("precond", |flag| flag.help(format!("{PRECOND_HELP} [default: auto]"))),
    mut_arg("parts", |flag| flag.help("The number of subdomains, or auto")),
    mut_arg("max_iter", |flag| flag.help("The iteration limit of each solve [default: 1000; 200 for none]")),
    mut_arg("block_size", |flag| flag.help("The number of unknowns per cell [default: from the files]"))
)]
pub struct Arguments {
    /// Flow's output or reports directories, sequence files, or directories of systems whose names sort in time order
    #[arg(value_name = "DIRECTORY", required = true)]
    directories: Vec<PathBuf>,
    /// Save the results as DIR/replay.json; an earlier one moves to DIR/earlier/N
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    /// Print a JSON array with the totals and the steps of each case, instead of the table
    #[arg(long)]
    pub json: bool,
    /// The memory for the solvers that share a pass over the files, such as 4G [default: a quarter of the host's and the device's]
    #[arg(long, value_name = "BYTES", value_parser = values::parse_bytes)]
    max_memory: Option<u64>,

    #[command(flatten)]
    sweep: SweepArguments,
    /// When cpr's hierarchy is rebuilt
    #[arg(long, help_heading = SETTINGS_HEADING, value_delimiter = ',', default_values_t = [UpdatePolicy::default()], value_parser = values::create_enum_parser::<UpdatePolicy>())]
    rebuild: Vec<UpdatePolicy>,
    /// When the cells are partitioned again; always is a fresh analysis for each system
    #[arg(long, help_heading = SETTINGS_HEADING, value_delimiter = ',', default_values_t = [UpdatePolicy::default()], value_parser = values::create_enum_parser::<UpdatePolicy>())]
    repartition: Vec<UpdatePolicy>,
    /// Whether a degrading solve is stopped, repaired and continued
    #[arg(long, help_heading = SETTINGS_HEADING, value_delimiter = ',', default_value = "on", value_parser = values::create_switch_parser())]
    repair: Vec<bool>,
}

impl Arguments {
    pub fn build_replay(&self, matches: &clap::ArgMatches) -> Result<Replay, Failure> {
        let saved = settings_file::read_settings_file(self.sweep.settings.as_deref(), matches)?;
        let sweep = Sweep {
            rebuild_policies: self.rebuild.clone(),
            repartition_policies: self.repartition.clone(),
            repair_flags: self.repair.clone(),
            ..self.sweep.build_sweep(saved, &[Precond::Auto])
        };
        if sweep.parts.contains(&Parts::Tuned) {
            let message =
                "replay does not take --parts tune; run tune on the directory, and pass its file as --settings";
            return Err(Failure::new(FailureCode::BadInput, message));
        }
        Ok(Replay {
            sequences: self.find_sequences()?,
            cases: sweep.build_cases(&self.sweep.expand_thread_counts(self.sweep.find_devices()?)?),
            max_memory: self.max_memory,
            environment: RunEnvironment::from_current_process(),
        })
    }

    fn find_sequences(&self) -> Result<Vec<Sequence>, Failure> {
        let given_sizes = &self.sweep.block_size;
        let block_sizes = given_sizes.iter().copied().map(Some).chain(given_sizes.is_empty().then_some(None)).unique();
        let inputs = self.directories.iter().unique().cartesian_product(block_sizes);
        let sequences = inputs.map(|(directory, block_size)| Sequence::find_all(directory, block_size));
        Ok(sequences.flatten_ok().collect::<Result<_, _>>()?)
    }
}
