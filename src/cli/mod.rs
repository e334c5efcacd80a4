//! Arguments, progress and printing. Each command has its own module.

mod bench;
mod completions;
mod convert;
mod devices;
mod failure;
mod generate;
mod inspect;
mod interrupt;
mod memory;
mod output;
mod ranks;
mod replay;
mod report;
mod settings_file;
mod solve;
mod sweep;
mod tune;
mod values;

use std::process::ExitCode;

use clap::error::ErrorKind;
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use failure::{Failure, FailureCode};

const AFTER_HELP: &str = "\
Examples:
  darcybench bench                    compare every device on small synthetic systems
  darcybench bench jacobians/         the same on a directory of matrix files
  darcybench solve A.mtx -o x.mtx     solve one system
  darcybench replay out/reports       time a whole run of a simulator

Exit codes: 0 done; 1 no solution was reached; 2 bad input or usage; 3 device or resource failure;\n130 interrupted.";

#[derive(Parser)]
#[command(version, about, after_help = AFTER_HELP)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// List the devices that can run a solve
    Devices(devices::Arguments),
    /// Describe a matrix: its size, blocks, zeros and dependency levels
    Inspect(inspect::Arguments),
    /// Solve one system
    Solve(solve::Arguments),
    /// Time many systems on many devices, and chart the speedups
    Bench(Box<bench::Arguments>),
    /// Run a simulator's sequence of systems through one solver, and time the whole of it
    Replay(Box<replay::Arguments>),
    /// Search for the subdomain count and other settings that minimise the time to solution
    Tune(tune::Arguments),
    /// Merge the results of several runs and peers into one report, without running anything
    Report(report::Arguments),
    /// Write synthetic reservoir Jacobians and their right-hand sides
    Generate(generate::Arguments),
    /// Convert a system, or a whole dump directory, to another file format
    Convert(convert::Arguments),
    /// Print a shell's completion script
    Completions(completions::Arguments),
}

/// Runs the command line. This is the single exit point for errors.
pub fn run_command_line() -> ExitCode {
    // A write beyond RLIMIT_FSIZE then returns an error instead of killing the process.
    // SAFETY: no handler is installed.
    #[cfg(unix)]
    unsafe {
        libc::signal(libc::SIGXFSZ, libc::SIG_IGN)
    };
    ranks::run_with_mpi(|| match parse_and_dispatch() {
        // Only rank 0 fails: the launcher would otherwise kill it before it prints the error.
        Err(failure) if !ranks::is_non_root() => output::report_failure(failure),
        _ => ExitCode::SUCCESS,
    })
}

fn parse_and_dispatch() -> Result<(), Failure> {
    let parsed = Arguments::command().try_get_matches();
    ranks::require_equal_arguments(parsed.as_ref().ok().map(clap::ArgMatches::subcommand_name))?;
    match parsed {
        Ok(matches) => dispatch_command(&matches),
        Err(_) if ranks::is_non_root() => Ok(()),
        Err(help) if !help.use_stderr() || help.kind() == ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand => {
            // A broken pipe is not an error.
            let _ = help.print();
            if help.use_stderr() { Err(Failure::from_code(FailureCode::BadInput)) } else { Ok(()) }
        }
        Err(error) => Err(Failure::from(error)),
    }
}

fn dispatch_command(matches: &clap::ArgMatches) -> Result<(), Failure> {
    let flags = matches.subcommand().map_or(matches, |(_, flags)| flags);
    match Arguments::from_arg_matches(matches)?.command {
        Command::Solve(arguments) => solve::run_solve(&arguments, flags),
        Command::Bench(arguments) => bench::run_command(&arguments, flags),
        _ if ranks::is_non_root() => Ok(()),
        Command::Tune(_) | Command::Replay(_) if ranks::get_communicator().is_some() => {
            let name = matches.subcommand_name().unwrap_or_default();
            Err(Failure::new(
                FailureCode::BadInput,
                format!("{name} does not run over several ranks; run it as one process"),
            ))
        }
        Command::Devices(arguments) => devices::run_command(&arguments),
        Command::Inspect(arguments) => inspect::run_inspect(&arguments),
        Command::Replay(arguments) => replay::run_replay(&arguments, flags),
        Command::Tune(arguments) => tune::run_tune(&arguments),
        Command::Report(arguments) => report::run_report(&arguments),
        Command::Generate(arguments) => generate::run_generate(&arguments),
        Command::Convert(arguments) => convert::run_convert(&arguments),
        Command::Completions(arguments) => completions::run_command(&arguments, Arguments::command()),
    }
}
