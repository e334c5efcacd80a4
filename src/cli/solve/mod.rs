//! `darcybench solve`

pub(super) mod outputs;
mod summary;

use std::path::{Path, PathBuf};

use darcybench::bench::{Auto, OutputError, Search, Source, get_set_path};
use darcybench::io::find_generic_rhs;
use darcybench::matrix::market::{OutputKind, is_seeded_rhs_file, write_matrix, write_vector, write_vector_to};
use darcybench::measure::{BenchmarkRunner, Case, Problem, Profile, Protocol, Record, RunEnvironment};
use darcybench::report::text::format_system_label;
use darcybench::tune::SavedSettings;
use darcybench::{Krylov, Precision, Precond, Schedule, Settings, Status, Stop, Weights};

use self::outputs::{check_distinct_paths, check_overwrite, is_same_file};
use self::summary::{describe_failure, format_summary};
use super::failure::{Failure, FailureCode};
use super::{output, ranks, settings_file, values};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  darcybench solve norne.mtx.zst -o x.mtx
  darcybench solve A.mtx --rhs b.mtx --device gpu --parts 500 --tol 1e-8 --json
  darcybench solve quick:40k --device cpu --precond ilu0")]
pub struct Arguments {
    /// A file in any supported format, FILE:N for one system of a sequence, a synthetic system as SET:NAME, or - for standard input
    matrix: PathBuf,
    /// The right-hand side [default: the file beside the matrix, else a seeded one; -o then needs --seed]
    #[arg(long, value_name = "FILE")]
    rhs: Option<PathBuf>,
    /// Write the solution here, if the solve converges; - is standard output, and moves the summary to standard error
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Write the right-hand side that was used here
    #[arg(long, value_name = "FILE")]
    write_rhs: Option<PathBuf>,
    /// Write the parsed matrix here: coordinate real general, in whole blocks
    #[arg(long, value_name = "FILE")]
    write_matrix: Option<PathBuf>,
    /// Seeds a missing right-hand side or a synthetic system [default: 1; a member's own]
    #[arg(long, value_name = "S")]
    seed: Option<u64>,
    /// cpu, gpu, opencl:N or a part of a name [default: a GPU if there is one, else cpu]
    #[arg(long, value_name = "D")]
    device: Option<String>,
    /// A file of settings, as tune saves it; a flag overrides its value
    #[arg(long, value_name = "FILE")]
    settings: Option<PathBuf>,
    /// Print the result record as a JSON object
    #[arg(long)]
    json: bool,
    /// Solve once more, and show each operation's time, bytes and fraction of the device's bandwidth
    #[arg(long)]
    profile: bool,

    /// The preconditioner; kk is Kaporin-Konshin, ilu0 is global ILU(0), cpr is pressure multigrid and then kk, ainv an approximate inverse; auto chooses kk or cpr
    #[arg(long, help_heading = "Settings", default_value_t = Settings::default().precond, value_parser = values::create_enum_parser::<Precond>())]
    precond: Precond,
    /// The Krylov method
    #[arg(long, help_heading = "Settings", default_value = "auto", value_parser = values::create_auto_enum_parser::<Krylov>())]
    krylov: Auto<Krylov>,
    /// The decoupling weights of cpr
    #[arg(long, help_heading = "Settings", default_value_t, value_parser = values::create_enum_parser::<Weights>())]
    weights: Weights,
    /// The number of subdomains, or auto
    #[arg(long, help_heading = "Settings", value_name = "N", default_value = "auto", value_parser = values::parse_count_or_auto)]
    parts: Auto<usize>,
    /// Layers of cells by which subdomains overlap
    #[arg(long, help_heading = "Settings", value_name = "N", default_value_t = Settings::default().overlap)]
    overlap: usize,
    /// The minimum edge weight that overlap follows (0 follows all), or auto
    #[arg(long, help_heading = "Settings", value_name = "W", default_value = "auto", value_parser = values::parse_threshold)]
    overlap_threshold: Auto<f64>,
    /// Which unknown of a cell is its pressure, counted from 0, or auto
    #[arg(long, help_heading = "Settings", value_name = "K", default_value = "auto", value_parser = values::parse_index_or_auto)]
    pressure_index: Auto<usize>,
    /// The order of the triangular solves in a subdomain: by dependency level, or row by row
    #[arg(long, help_heading = "Settings", default_value_t = Settings::default().schedule, value_parser = values::create_enum_parser::<Schedule>())]
    schedule: Schedule,
    /// The relative true residual to reach
    #[arg(long, help_heading = "Settings", default_value_t = Stop::default().tolerance, value_parser = values::parse_tolerance)]
    tol: f64,
    /// The iteration limit
    #[arg(long, help_heading = "Settings", value_name = "N", default_value_t = Stop::default().max_iterations)]
    max_iter: usize,
    /// The storage precision of matrix and factors; the solution is always verified in double precision
    #[arg(long, help_heading = "Settings", default_value_t = Settings::default().precision, value_parser = values::create_enum_parser::<Precision>())]
    precision: Precision,
    /// The unknowns of a cell, 1 to 8 [default: from the file]
    #[arg(long, help_heading = "Settings", value_name = "B", value_parser = values::parse_block_size)]
    block_size: Option<usize>,
    /// Threads of the CPU back end [default: all]
    #[arg(long, help_heading = "Settings", value_name = "N", value_parser = values::parse_count)]
    threads: Option<usize>,
    /// The OpenCL work-group size, or auto
    #[arg(long, help_heading = "Settings", value_name = "N", default_value = "auto", value_parser = values::parse_count_or_auto)]
    work_group: Auto<usize>,
}

const RHS_ADVICE: &str = "give one with --rhs FILE, or request a seeded one with --seed";

struct Request {
    source: Source,
    rhs_file: Option<PathBuf>,
    case: Case,
}

#[derive(serde::Serialize)]
struct JsonOutput<'a> {
    #[serde(flatten)]
    record: &'a Record,
    #[serde(skip_serializing_if = "Option::is_none")]
    profile: Option<&'a Profile>,
}

pub fn run_solve(arguments: &Arguments, matches: &clap::ArgMatches) -> Result<(), Failure> {
    ranks::require_equal_arguments(arguments.profile)?;
    let Request { source, rhs_file, mut case } = ranks::propagate_rank_error(arguments.build_request(matches))?;
    case.device = ranks::distribute_devices(vec![case.device])?.remove(0);

    let mut warnings = Vec::new();
    let problem = std::thread::scope(|scope| {
        // If this fails, the analysis tries again and reports the error.
        let _ = std::thread::Builder::new().spawn_scoped(scope, || case.device.open_context());
        source.load_across(ranks::get_communicator(), rhs_file.as_deref(), |warning| {
            output::print_warning(&warning);
            warnings.push(warning);
        })
    })?;
    if arguments.output.is_some() && problem.has_seeded_rhs() && !arguments.is_seeded_rhs_requested() {
        let matrix = arguments.matrix.display();
        let message = format!("-o needs a right-hand side, and none was found for {matrix}; {RHS_ADVICE}");
        return Err(Failure::new(FailureCode::BadInput, message));
    }
    let label = format_system_label(&problem.name, problem.synthetic);
    ranks::propagate_rank_error(if ranks::is_non_root() { Ok(()) } else { arguments.write_system(&problem, &label) })?;
    let mut meter = BenchmarkRunner::new(Protocol::ONCE, RunEnvironment::from_current_process());
    let mut outcome = meter.measure_solve(&case, &problem, None)?;
    outcome.measurement.record.set_warnings(&warnings);
    let record = &outcome.measurement.record;
    outcome.warning.iter().for_each(|warning| output::print_warning(warning));
    // Write first, so that no later failure loses the solution; report a write error after the summary.
    let solution = outcome.x.as_ref().ok().filter(|_| record.status == Status::Converged && !ranks::is_non_root());
    let write_result = solution.map_or(Ok(()), |x| arguments.write_solution(x, &label));
    let profile = arguments.profile && outcome.x.is_ok();
    let profile = profile.then(|| meter.profile_solve(&case, &problem, outcome.reusable_analysis)).transpose()?;
    if ranks::is_non_root() {
        return Ok(());
    } else if arguments.json {
        output::print_json(&JsonOutput { record, profile: profile.as_ref() })?;
    } else if arguments.is_solution_on_stdout() {
        format_summary(record, profile.as_ref()).lines().for_each(output::print_note);
    } else {
        output::print_line(format_summary(record, profile.as_ref()))?;
    }

    outcome.x?;
    if record.status != Status::Converged {
        return Err(describe_failure(record));
    }
    write_result
}

impl Arguments {
    fn build_request(&self, matches: &clap::ArgMatches) -> Result<Request, Failure> {
        if self.write_matrix.is_some() && ranks::get_communicator().is_some() {
            let message = "--write-matrix needs one process, since no rank holds the whole matrix";
            return Err(Failure::new(FailureCode::BadInput, message));
        }
        if self.is_solution_on_stdout() && self.json {
            return Err(Failure::new(
                FailureCode::BadInput,
                "-o - and --json both need standard output; give -o a file",
            ));
        }
        if self.write_rhs.iter().chain(&self.write_matrix).any(|path| is_standard_stream(path)) {
            return Err(Failure::new(FailureCode::BadInput, "only -o takes - for standard output; name a file"));
        }
        let source = Search { block_size: self.block_size, seed: self.seed }.one(&self.matrix)?;
        let rhs_file = self.select_rhs_file(&source)?;
        if !ranks::is_non_root() {
            self.check_outputs(&source, rhs_file.as_deref())?;
        }
        let case = self.build_case(settings_file::read_settings_file(self.settings.as_deref(), matches)?)?;
        Ok(Request { source, rhs_file, case })
    }

    fn check_outputs(&self, source: &Source, rhs_file: Option<&Path>) -> Result<(), Failure> {
        let mut outputs = Vec::new();
        for (path, kind) in [
            (&self.output, OutputKind::Solution),
            (&self.write_rhs, OutputKind::Rhs),
            (&self.write_matrix, OutputKind::Matrix),
        ] {
            outputs.extend(path.as_deref().filter(|path| !is_standard_stream(path)).map(|path| (path, kind)));
        }
        let files = source.list_files(rhs_file);
        let inputs = files.iter().chain(&self.settings).map(PathBuf::as_path).chain(get_set_path(&self.matrix));
        check_distinct_paths(inputs, outputs.iter().map(|&(path, _)| path))?;
        outputs.into_iter().try_for_each(|(path, kind)| check_overwrite(path, kind, &source.name()))
    }

    fn select_rhs_file(&self, source: &Source) -> Result<Option<PathBuf>, Failure> {
        if let Some(path) = &self.rhs {
            if is_standard_stream(path) && is_standard_stream(&self.matrix) {
                return Err(Failure::new(FailureCode::BadInput, "the matrix and --rhs cannot both be standard input"));
            }
            return Ok(Some(path.clone()));
        }
        if let Some(path) = source.rhs_file() {
            // Repeating a command must not turn its own seeded output into an input.
            let is_output = self.write_rhs.as_ref().is_some_and(|output| is_same_file(output, &path));
            return Ok((!is_output || !is_seeded_rhs_file(&path)).then_some(path));
        }
        match source.path().and_then(find_generic_rhs) {
            Some(path) if !self.is_seeded_rhs_requested() => {
                let message = format!(
                    "{} may be the right-hand side of another matrix in its directory; {RHS_ADVICE}",
                    path.display()
                );
                Err(Failure::new(FailureCode::BadInput, message))
            }
            _ => Ok(None),
        }
    }

    fn is_seeded_rhs_requested(&self) -> bool {
        self.seed.is_some() || self.write_rhs.is_some()
    }

    fn is_solution_on_stdout(&self) -> bool {
        self.output.as_deref().is_some_and(is_standard_stream)
    }

    fn write_solution(&self, x: &[f64], label: &str) -> Result<(), Failure> {
        let comment = OutputKind::Solution.format_comment(label);
        match &self.output {
            None => Ok(()),
            Some(_) if self.is_solution_on_stdout() => {
                output::print_with(|stream| write_vector_to(stream, x, &comment))
            }
            Some(path) => Ok(write_vector(path, x, &comment).map_err(OutputError::with_path(path))?),
        }
    }

    fn write_system(&self, problem: &Problem, label: &str) -> Result<(), Failure> {
        if let Some(path) = &self.write_rhs {
            let comment = OutputKind::Rhs.format_comment(&format!("{label} ({})", problem.rhs_origin));
            write_vector(path, &problem.rhs, &comment).map_err(OutputError::with_path(path))?;
        }
        if let Some(path) = &self.write_matrix {
            let comment =
                if problem.synthetic { OutputKind::Synthetic } else { OutputKind::Matrix }.format_comment(label);
            let matrix = problem.matrix.to_whole().expect("--write-matrix is refused on several ranks");
            write_matrix(path, &matrix, &comment).map_err(OutputError::with_path(path))?;
        }
        Ok(())
    }

    fn build_case(&self, saved: SavedSettings) -> Result<Case, Failure> {
        let settings = Settings {
            precond: saved.precond.unwrap_or(self.precond),
            krylov: saved.krylov.or(self.krylov.0),
            weights: saved.weights.unwrap_or(self.weights),
            parts: saved.parts.or(self.parts.0),
            overlap: saved.overlap.unwrap_or(self.overlap),
            overlap_threshold: saved.overlap_threshold.or(self.overlap_threshold.0),
            pressure_index: saved.pressure_index.or(self.pressure_index.0),
            schedule: saved.schedule.unwrap_or(self.schedule),
            precision: saved.precision.unwrap_or(self.precision),
            work_group: saved.work_group.or(self.work_group.0),
            ..Settings::default()
        };
        let stop = Stop { tolerance: self.tol, max_iterations: self.max_iter, ..Stop::default() };
        Ok(Case::new(super::devices::select_device(self.device.as_deref(), self.threads)?, settings, stop))
    }
}

fn is_standard_stream(path: &Path) -> bool {
    path.as_os_str() == "-"
}
