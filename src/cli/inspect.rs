//! `darcybench inspect`

use std::fs;
use std::path::{Path, PathBuf};

use darcybench::bench::{Auto, OutputError, Search};
use darcybench::matrix::{Statistics, write_atomically};
use darcybench::partition::{
    CouplingGraph, DomainDecomposition, Overlap, Partition, Schedule, SchwarzVariant, detect_pressure_index,
};
use darcybench::report::draw_pattern;
use darcybench::report::text::{format_count, format_system_label};
use darcybench::{BlockMatrix, Device, Precond, Settings};
use serde::Serialize;

use super::failure::Failure;
use super::solve::outputs::describe_conflict;
use super::{output, values};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  darcybench inspect norne.mtx.zst
  darcybench inspect paper:13 --json
  darcybench inspect norne.mtx.zst --plot norne.png --parts 24 --overlap-threshold 0.1")]
pub struct Arguments {
    /// A file in any supported format, FILE:N for one system of a sequence, or a synthetic system as SET:NAME
    matrix: PathBuf,
    /// The unknowns of a cell, 1 to 8 [default: from the file]
    #[arg(long, value_name = "B", value_parser = values::parse_block_size)]
    block_size: Option<usize>,
    /// Print a JSON object
    #[arg(long)]
    json: bool,
    /// Draw the pattern, coloured by subdomain and overlap, to a .svg or .png file
    #[arg(long, value_name = "FILE", value_parser = parse_plot_path)]
    plot: Option<PathBuf>,
    /// The plot's number of subdomains [default: 16, at most the cell count]
    #[arg(long, value_name = "N", requires = "plot", value_parser = values::parse_count)]
    parts: Option<usize>,
    /// The plot's layers of overlap
    #[arg(long, value_name = "N", requires = "plot", default_value_t = Settings::default().overlap)]
    overlap: usize,
    /// The minimum edge weight that the plot's overlap follows; 0 follows all
    #[arg(long, value_name = "W", requires = "plot", default_value_t = 0.0, value_parser = parse_weight)]
    overlap_threshold: f64,
}

/// Few enough for distinguishable colours.
const DEFAULT_PLOT_SUBDOMAIN_COUNT: usize = 16;

fn parse_plot_path(text: &str) -> Result<PathBuf, String> {
    let is_supported = [".svg", ".png"].iter().any(|extension| text.ends_with(extension));
    is_supported.then(|| text.into()).ok_or_else(|| "expected a name that ends in .svg or .png".into())
}

/// `auto` depends on a device, and a plot has none.
fn parse_weight(text: &str) -> Result<f64, String> {
    let Ok(Auto(Some(weight))) = values::parse_threshold(text) else { return Err("expected a number >= 0".into()) };
    Ok(weight)
}

#[derive(Serialize)]
struct Description {
    matrix: String,
    synthetic: bool,
    #[serde(flatten)]
    statistics: Statistics,
    pressure_unknown: usize,
}

pub fn run_inspect(arguments: &Arguments) -> Result<(), Failure> {
    let source = Search { block_size: arguments.block_size, seed: None }.one(&arguments.matrix)?;
    let (matrix, synthetic) = source.load_matrix(|warning| output::print_warning(&warning))?;
    let label = format_system_label(&source.name(), synthetic);
    if let Some(file) = &arguments.plot {
        write_plot(arguments, &label, &matrix, file)?;
    }
    let description = Description {
        matrix: source.name(),
        synthetic,
        statistics: Statistics::from_matrix(&matrix),
        pressure_unknown: detect_pressure_index(&matrix),
    };
    if arguments.json {
        return output::print_json(&description);
    }
    let Description { statistics, pressure_unknown, .. } = description;
    let format_percent = |fraction: f64| format!("{:.1}%", 100.0 * fraction);
    let zeros = format_percent(statistics.stored_zeros as f64 / statistics.entries as f64);
    output::print_fields(&[
        ("matrix", label),
        ("unknowns", format_count(statistics.unknowns)),
        ("entries", format_count(statistics.entries)),
        ("longest row", format_count(statistics.longest_row)),
        ("block size", format_count(statistics.block_size)),
        ("pressure unknown", format!("{pressure_unknown} (counted from 0)")),
        ("cells", format_count(statistics.cells)),
        ("stored zeros", format!("{} ({zeros})", format_count(statistics.stored_zeros))),
        ("pattern symmetry", format_percent(statistics.pattern_symmetry)),
        ("components", format_count(statistics.components)),
        ("dependency levels", format_count(statistics.dependency_levels)),
    ])
}

/// Every figure carries this comment. An empty file has nothing to lose.
fn is_own_plot(path: &Path) -> bool {
    let is_own = |bytes: Vec<u8>| bytes.is_empty() || memchr::memmem::find(&bytes, b"written by darcybench").is_some();
    fs::read(path).is_ok_and(is_own)
}

fn write_plot(arguments: &Arguments, label: &str, matrix: &BlockMatrix, file: &Path) -> Result<(), Failure> {
    if file.is_file() && !is_own_plot(file) {
        return Err(describe_conflict(file));
    }
    let parts = Some(arguments.parts.unwrap_or(DEFAULT_PLOT_SUBDOMAIN_COUNT.min(matrix.block_row_count())));
    let parts = Device::cpu(None)?
        .resolve_settings(matrix, &Settings { precond: Precond::Kk, parts, ..Settings::default() })?
        .parts;
    let couplings = CouplingGraph::from_matrix(matrix);
    let overlap = Overlap {
        variant: SchwarzVariant::KaporinKonshin,
        depth: arguments.overlap,
        threshold: arguments.overlap_threshold,
    };
    let decomposition = DomainDecomposition::new(
        matrix.pattern(),
        &couplings,
        Partition::from_couplings(&couplings, parts),
        overlap,
        Schedule::Levels,
    );
    let figure = draw_pattern(label, matrix.pattern(), &decomposition);
    let is_png = file.extension().is_some_and(|extension| extension == "png");
    let contents = if is_png { figure.to_png()? } else { figure.to_svg()?.into() };
    Ok(write_atomically(file, |file| file.write_all(&contents)).map_err(OutputError::with_path(file))?)
}
