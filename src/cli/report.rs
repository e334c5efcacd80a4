//! `darcybench report`

use std::path::PathBuf;

use darcybench::bench::{OutputDirectory, OutputError, RESULTS_FILE, STORE_FILE, to_csv};
use darcybench::report::{LoadedResults, PAGE_FILE, Report, SUMMARY_FILE};

use super::failure::{Failure, FailureCode};
use super::output;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  darcybench report laptop/ cluster/ --out merged
  darcybench report shards/ --baseline cusparse --out against-cusparse")]
pub struct Arguments {
    /// Directories to search recursively for bench's results.json and for the peer drivers' CSV files
    #[arg(value_name = "DIR", required = true)]
    directories: Vec<PathBuf>,
    /// The device or peer that speedups are relative to: its id, gpu, or a substring of its name or host [default: the first cpu]
    #[arg(long, value_name = "D")]
    baseline: Option<String>,
    /// The directory for report.html, report.md, the charts and a merged results.csv; an earlier report is replaced
    #[arg(long = "out", value_name = "DIR")]
    output_directory: PathBuf,
}

pub fn run_report(Arguments { directories, baseline, output_directory }: &Arguments) -> Result<(), Failure> {
    let loaded =
        LoadedResults::from_directories(directories).map_err(|error| Failure::new(FailureCode::BadInput, error))?;
    let report = Report::from_loaded(&loaded, baseline.as_deref())
        .map_err(|error| Failure::new(FailureCode::BadInput, error))?;
    let destination = output_directory.display();
    if output_directory.join(STORE_FILE).exists() {
        let message = format!("{destination} contains a study's {STORE_FILE}; choose another --out");
        return Err(Failure::new(FailureCode::BadInput, message));
    }
    let mut files = report.render_files()?;
    let records = loaded.cases.iter().map(|case| case.record.clone());
    files.push((RESULTS_FILE.into(), to_csv(records).map_err(OutputError::with_path(output_directory))?));
    OutputDirectory::open(output_directory, Report::list_file_names())?.replace_files(&files)?;

    loaded.skipped_files.iter().for_each(|message| output::print_warning(message));
    output::print_note(&format!("wrote {PAGE_FILE}, {SUMMARY_FILE}, {RESULTS_FILE} and the charts to {destination}"));
    output::print_line(report.list_findings().join("\n"))
}
