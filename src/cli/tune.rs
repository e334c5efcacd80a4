//! `darcybench tune`

use std::path::{Path, PathBuf};
use std::time::Duration;

use darcybench::bench::{Auto, OutputDirectory, OutputError, Search, Source, to_csv};
use darcybench::measure::{Case, Problem};
use darcybench::report::text::{format_quantity, format_significant, format_system_label, sanitise_text};
use darcybench::report::{build_tuning_table, list_tuning_chart_files, render_tuning_charts};
use darcybench::tune::{Choice, Fixed, Request, SavedSettings, Standing, Tuning};
use darcybench::{Krylov, Precision, Precond, Schedule, Settings, Stop, Weights};
use indicatif::ProgressBar;

use super::failure::{Failure, FailureCode};
use super::{output, values};

const SETTINGS_FILE: &str = "settings.toml";
const CANDIDATES_FILE: &str = "candidates.csv";
const FIXED_HEADING: &str = "Settings to hold fixed";

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  darcybench tune norne.mtx.zst
  darcybench tune reports/ --tol 1e-2 --device gpu --budget 30 --out tuned
  darcybench solve norne.mtx.zst --settings darcybench-tuning/settings.toml")]
pub struct Arguments {
    /// Matrix files in any supported format, directories, sets or SET:NAME; consecutive systems with one sparsity pattern are tuned together
    #[arg(value_name = "MATRIX | DIRECTORY | SET", required = true)]
    inputs: Vec<PathBuf>,
    /// The right-hand side of a single matrix [default: the file beside it, else a seeded one]
    #[arg(long, value_name = "FILE")]
    rhs: Option<PathBuf>,
    /// Seeds synthetic systems and missing right-hand sides [default: 1; a member's own]
    #[arg(long, value_name = "S")]
    seed: Option<u64>,
    /// cpu, gpu, opencl:N or a part of a name [default: a GPU if there is one, else cpu]
    #[arg(long, value_name = "D")]
    device: Option<String>,
    /// The output directory for the settings file and the charts; earlier ones move to DIR/earlier/N
    #[arg(long, value_name = "DIR", default_value = "darcybench-tuning")]
    out: PathBuf,
    /// Time budget per sparsity pattern; no solve starts after it
    #[arg(long, value_name = "SECONDS", value_parser = values::parse_seconds)]
    budget: Option<Duration>,
    /// Device memory limit, such as 800M or 4G
    #[arg(long, value_name = "BYTES", value_parser = values::parse_bytes)]
    max_memory: Option<u64>,
    /// Sweep every subdomain count, overlap and threshold
    #[arg(long)]
    exhaustive: bool,
    /// Print a JSON object with best and candidates; an array of them for several patterns
    #[arg(long)]
    json: bool,

    /// The preconditioner [default: auto, which searches cpr, kk, block-jacobi and ras]
    #[arg(long, help_heading = FIXED_HEADING, value_parser = values::create_enum_parser::<Precond>())]
    precond: Option<Precond>,
    /// The Krylov method
    #[arg(long, help_heading = FIXED_HEADING, default_value = "auto", value_parser = values::create_auto_enum_parser::<Krylov>())]
    krylov: Auto<Krylov>,
    /// The decoupling weights of cpr
    #[arg(long, help_heading = FIXED_HEADING, default_value_t, value_parser = values::create_enum_parser::<Weights>())]
    weights: Weights,
    /// The number of subdomains
    #[arg(long, help_heading = FIXED_HEADING, value_name = "N", value_parser = values::parse_count)]
    parts: Option<usize>,
    /// The number of cell layers by which subdomains overlap
    #[arg(long, help_heading = FIXED_HEADING, value_name = "N")]
    overlap: Option<usize>,
    /// The minimum weight of the edges that the overlap follows
    #[arg(long, help_heading = FIXED_HEADING, value_name = "W")]
    overlap_threshold: Option<f64>,
    /// The OpenCL work-group size
    #[arg(long, help_heading = FIXED_HEADING, value_name = "N", value_parser = values::parse_count)]
    work_group: Option<usize>,
    /// The zero-based index of the pressure among the unknowns of a cell [default: from the matrix]
    #[arg(long, help_heading = FIXED_HEADING, value_name = "K")]
    pressure_index: Option<usize>,
    /// The row schedule within a subdomain
    #[arg(long, help_heading = FIXED_HEADING, default_value_t = Settings::default().schedule, value_parser = values::create_enum_parser::<Schedule>())]
    schedule: Schedule,
    /// The storage precision of the matrix and the factors
    #[arg(long, help_heading = FIXED_HEADING, default_value_t = Settings::default().precision, value_parser = values::create_enum_parser::<Precision>())]
    precision: Precision,
    /// The tolerance on the relative true residual
    #[arg(long, help_heading = FIXED_HEADING, default_value_t = Stop::default().tolerance, value_parser = values::parse_tolerance)]
    tol: f64,
    /// The iteration limit
    #[arg(long, help_heading = FIXED_HEADING, value_name = "N", default_value_t = Stop::default().max_iterations)]
    max_iter: usize,
    /// The number of unknowns per cell, 1 to 8 [default: from the file]
    #[arg(long, help_heading = FIXED_HEADING, value_name = "B", value_parser = values::parse_block_size)]
    block_size: Option<usize>,
    /// Threads of the native back end [default: all]
    #[arg(long, help_heading = FIXED_HEADING, value_name = "N", value_parser = values::parse_count)]
    threads: Option<usize>,
}

pub fn run_tune(arguments: &Arguments) -> Result<(), Failure> {
    let search = Search { block_size: arguments.block_size, seed: arguments.seed };
    let sources = arguments.inputs.iter().flat_map(|input| search.find_all(input)).collect::<Result<Vec<_>, _>>()?;
    if arguments.rhs.is_some() && sources.len() > 1 {
        return Err(Failure::new(
            FailureCode::BadInput,
            format!("--rhs needs a single matrix, got {}; put each right-hand side beside its matrix", sources.len()),
        ));
    }
    let mut tunings = Vec::new();
    let result = tune_each_pattern(arguments, &sources, &mut tunings);
    match &tunings[..] {
        [] => {}
        _ if !arguments.json => {}
        [tuning] => output::print_json(tuning)?,
        all => output::print_json(&all)?,
    }
    result?;
    let Some(failed) = tunings.iter().find(|tuning| tuning.best.is_none()) else { return Ok(()) };
    let default = &failed.candidates[0].record;
    let code = if default.status.is_resource_failure() { FailureCode::Resource } else { FailureCode::NoSolution };
    let cause = default.error.clone().unwrap_or(default.status.to_string());
    Err(Failure::new(code, format!("no candidate solves {}; the default: {cause}", default.matrix)))
}

/// On failure, `tunings` keeps the results of the preceding patterns.
fn tune_each_pattern(arguments: &Arguments, sources: &[Source], tunings: &mut Vec<Tuning>) -> Result<(), Failure> {
    let request = arguments.build_request()?;
    let mut problems = sources.iter().map(|source| arguments.load_system(source)).peekable();
    while let Some(first) = problems.next() {
        let (first, warnings) = first?;
        let mut sequence = vec![first];
        while let Some(next) =
            problems.next_if(|next| next.as_ref().is_ok_and(|(next, _)| next.has_same_pattern(&sequence[0])))
        {
            sequence.push(next?.0);
            sequence.truncate(darcybench::tune::MAX_SYSTEM_COUNT);
        }
        // Numbered, because a system name is not a safe path component.
        let is_only_pattern = tunings.is_empty() && problems.peek().is_none();
        let output_directory =
            if is_only_pattern { arguments.out.clone() } else { arguments.out.join((tunings.len() + 1).to_string()) };
        tune_sequence(&request, &sequence, &warnings, &output_directory, arguments.json, tunings)?;
    }
    Ok(())
}

impl Arguments {
    fn build_request(&self) -> Result<Request, Failure> {
        let Self { precond, parts, overlap, overlap_threshold, work_group, schedule, precision, max_memory, .. } =
            *self;
        Ok(Request {
            case: Case::new(
                super::devices::select_device(self.device.as_deref(), self.threads)?,
                Settings {
                    krylov: self.krylov.0,
                    weights: self.weights,
                    schedule,
                    precision,
                    max_memory,
                    pressure_index: self.pressure_index,
                    ..Settings::default()
                },
                Stop { tolerance: self.tol, max_iterations: self.max_iter, ..Stop::default() },
            ),
            fixed: Fixed { precond, parts, overlap, overlap_threshold, work_group },
            budget: self.budget,
            exhaustive: self.exhaustive,
        })
    }

    /// Returns the system and the readers' warnings.
    fn load_system(&self, source: &Source) -> Result<(Problem, Vec<String>), Failure> {
        let rhs_file = self.rhs.clone().or_else(|| source.rhs_file());
        let mut warnings = Vec::new();
        let problem = source.load(rhs_file.as_deref(), |warning| output::print_warning(warnings.push_mut(warning)))?;
        Ok((problem, warnings))
    }
}

/// `warnings` are those of the first system, which the records describe.
fn tune_sequence(
    request: &Request,
    systems: &[Problem],
    warnings: &[String],
    output_directory: &Path,
    prints_json: bool,
    tunings: &mut Vec<Tuning>,
) -> Result<(), Failure> {
    let label = sanitise_text(&format_system_label(&systems[0].name, systems[0].synthetic));
    let file_names = list_tuning_chart_files().chain([SETTINGS_FILE.into(), CANDIDATES_FILE.into()]);
    let directory = OutputDirectory::open(output_directory, file_names.collect())?;
    directory.check_archivable(&[SETTINGS_FILE, CANDIDATES_FILE])?;
    let to_saved = |configuration: &Choice| SavedSettings::of(&request.settings(configuration));
    let spinner = ProgressBar::new_spinner();
    let tuning = request.run(systems, &mut |configuration| {
        spinner.set_message(format!("{label}: {}", to_saved(configuration).to_flags()));
    });
    spinner.finish_and_clear();
    let tuning = tunings.push_mut(tuning?);
    for candidate in tuning.candidates.iter_mut().chain(&mut tuning.best) {
        candidate.record.set_warnings(warnings);
    }

    let mut files = render_tuning_charts(tuning)?;
    let records = tuning.candidates.iter().map(|candidate| candidate.record.clone());
    files.push((CANDIDATES_FILE.into(), to_csv(records).map_err(OutputError::with_path(output_directory))?));
    let mut facts = vec![("systems", format!("{label}; {} on its pattern", format_quantity(systems.len(), "system")))];
    if let Some(best) = &tuning.best {
        let saved = to_saved(&best.choice);
        // The prefix of this comment marks the file as generated, and so as replaceable.
        let comment =
            sanitise_text(&format!("# Tuned for {label} on {}, tolerance {:e}.", best.record.device, best.record.tol));
        // First, so that it is written even if the disk then fills up.
        files.insert(0, (SETTINGS_FILE.into(), format!("{comment}\n{}", saved.to_toml()).into()));
        let ties = tuning.candidates.iter().filter(|candidate| candidate.standing == Standing::Tie);
        facts.extend([("choice", saved.to_flags()), ("gain", format_speedup(tuning))]);
        facts.extend(ties.map(|tie| ("ties with", to_saved(&tie.choice).to_flags())));
    }
    // The result is printed even if it cannot be saved.
    let written = save_files(&directory, &files);
    if written.is_ok() && tuning.best.is_some() {
        facts.push(("saved", format!("--settings {}", output_directory.join(SETTINGS_FILE).display())));
    }
    facts.push(("search", format!("{} s", format_significant(tuning.search_ms / 1e3))));
    if !prints_json {
        output::print_line(format!("{}\n", build_tuning_table(tuning)))?;
        output::print_fields(&facts)?;
    }
    Ok(written?)
}

fn save_files(directory: &OutputDirectory, files: &[(String, Vec<u8>)]) -> Result<(), OutputError> {
    if let Some(backup) = directory.archive_files()? {
        output::print_note(&format!("moved the earlier tuning to {}", backup.display()));
    }
    directory.replace_files(files)
}

fn format_speedup(tuning: &Tuning) -> String {
    let default = format!("{} with its defaults", tuning.candidates[0].choice.precond);
    match (tuning.candidates[0].standing, tuning.best.as_ref().and_then(|best| best.relative_time)) {
        (Standing::Best, _) => format!("none: {default} is the choice"),
        (Standing::Tie, _) => format!("none: it ties with {default} within the measurement noise"),
        (_, Some(relative_time)) => format!("{:.2}x as fast as {default}", 1.0 / relative_time),
        (_, None) => format!("{default} found no solution"),
    }
}
