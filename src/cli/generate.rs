//! `darcybench generate`

use std::fs;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use clap::ArgGroup;
use darcybench::bench::{self, DEFAULT_SEED, InputError, OutputError, Search};
use darcybench::generate::{Field, GenerateError, Member, Permeability, System};
use darcybench::io::{get_system_name, is_matrix_file};
use darcybench::matrix::market::{OutputKind, write_system};
use darcybench::workloads::transport::Ocean;
use itertools::Itertools;

use super::failure::{Failure, FailureCode};
use super::solve::outputs::{check_overwrite, describe_conflict};
use super::{output, values};

#[derive(clap::Args)]
#[command(group = ArgGroup::new("systems").required(true).args(["set", "grid", "ocean"]))]
#[command(after_help = "\
Examples:
  darcybench generate quick --out systems
  darcybench generate paper:13 --seed 7 --out systems
  darcybench generate --grid 60x60x20 --block-size 2 --out systems
  darcybench generate --grid 60x220x85 --permeability spe_perm.dat --cell-size 20x10x2ft --out systems
  darcybench generate --ocean 128x64x15 --out ocean")]
pub struct Arguments {
    /// A built-in set (quick, paper, scaling), a set file (.toml), or one member of either as SET:NAME
    set: Option<String>,
    /// One field with this many cells along x, y and z
    #[arg(long, value_name = "NXxNYxNZ", value_parser = values::parse_grid)]
    grid: Option<[usize; 3]>,
    /// The grid's permeability in millidarcy: text (kx, ky, kz) or little-endian f32 (kx, kz); - is standard input
    #[arg(long, value_name = "FILE", requires = "cell_size", conflicts_with_all = ["set", "ocean"])]
    permeability: Option<PathBuf>,
    /// The cell size of the permeability file, in m or ft, such as 20x10x2ft
    #[arg(long, value_name = "DXxDYxDZUNIT", requires = "permeability", conflicts_with_all = ["set", "ocean"], value_parser = parse_cell_size)]
    cell_size: Option<[f64; 3]>,
    /// Use only these layers of the permeability file, counted from 1
    #[arg(long, value_name = "FIRST-LAST", requires = "permeability", conflicts_with_all = ["set", "ocean"], value_parser = parse_layers)]
    layers: Option<RangeInclusive<usize>>,
    /// An ocean for the transport workload, with this many cells along longitude, latitude and depth
    #[arg(long, value_name = "NXxNYxNZ", conflicts_with = "block_size", value_parser = values::parse_grid)]
    ocean: Option<[usize; 3]>,
    /// The grid's phases: 2 for oil and water, 3 with gas [default: 3]
    #[arg(long, value_name = "B", conflicts_with = "set")]
    block_size: Option<usize>,
    /// Another field of the same size and kind [default: 1 for a grid; a member's own]
    #[arg(long, value_name = "S")]
    seed: Option<u64>,
    /// The directory for NAME.mtx and NAME_b.mtx, or for the ocean's files
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
}

/// Returns metres.
fn parse_cell_size(text: &str) -> Result<[f64; 3], &'static str> {
    let parse_with_unit = |(unit, metres): (&str, f64)| {
        let sizes = text.strip_suffix(unit)?.split(['x', 'X']).map(|size| Some(size.parse::<f64>().ok()? * metres));
        sizes.collect::<Option<Vec<_>>>()?.try_into().ok()
    };
    let cell_size = [("m", 1.0), ("ft", 0.3048)].into_iter().find_map(parse_with_unit);
    cell_size.ok_or("expected three sizes and a unit, such as 20x10x2ft or 50x50x2.5m")
}

fn parse_layers(text: &str) -> Result<RangeInclusive<usize>, String> {
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    Ok(values::parse_count(first)?..=values::parse_count(last)?)
}

pub fn run_generate(arguments: &Arguments) -> Result<(), Failure> {
    let Arguments { set, grid, ocean, block_size, seed, out, .. } = arguments;
    if let Some(grid) = ocean {
        return write_ocean(*grid, seed.unwrap_or(DEFAULT_SEED), out);
    }
    let mut members = Vec::new();
    if let Some(set) = set {
        members = bench::load_set(set, *seed)?.members;
        if members.is_empty() {
            return Err(InputError::NoMembers(set.clone()).into());
        }
    }
    members.extend(grid.map(|grid| Search { block_size: *block_size, seed: *seed }.create_grid_member(grid)));
    if let (Some(path), Some(cell_size), [member]) = (&arguments.permeability, arguments.cell_size, &mut members[..]) {
        let permeability = read_permeability(path, member.field.grid, arguments.layers.clone())?;
        member.name = format_permeability_name(path, &member.field, arguments.layers.as_ref());
        member.field.grid = permeability.grid();
        return write_members(&members, out, |field| field.generate_with_permeability(&permeability, cell_size));
    }
    write_members(&members, out, Field::generate)
}

fn read_permeability(
    path: &Path,
    grid: [usize; 3],
    layers: Option<RangeInclusive<usize>>,
) -> Result<Permeability, Failure> {
    Permeability::read(path, grid)
        .and_then(|permeability| permeability.select_layers(layers.unwrap_or(1..=grid[2])))
        .map_err(|error| Failure::new(FailureCode::BadInput, format!("{}: {error}", path.display())))
}

/// Such as `synthetic-60x220x85-b2-s1-spe_perm-layers36-85`.
fn format_permeability_name(path: &Path, field: &Field, layers: Option<&RangeInclusive<usize>>) -> String {
    let file_name =
        path.file_prefix().filter(|&prefix| prefix != "-").map_or("stdin".into(), |prefix| prefix.to_string_lossy());
    let layers = layers.map(|layers| format!("-layers{}-{}", layers.start(), layers.end())).unwrap_or_default();
    format!("{}-{file_name}{layers}", field.format_name())
}

fn write_members(
    members: &[Member],
    out: &Path,
    generate_system: impl Fn(&Field) -> Result<System, GenerateError>,
) -> Result<(), Failure> {
    let get_paths = |member: &Member| ["", "_b"].map(|suffix| out.join(format!("{}{suffix}.mtx", member.name)));
    if let Some(path) = members.iter().flat_map(get_paths).duplicates().next() {
        let message = format!("two members would both write {}; rename one", path.display());
        return Err(Failure::new(FailureCode::BadInput, message));
    }
    for path in members.iter().flat_map(get_paths) {
        check_overwrite(&path, OutputKind::Synthetic, "")?;
    }
    for member in members {
        let system = generate_system(&member.field).map_err(InputError::from)?;
        let comment =
            OutputKind::Synthetic.format_comment(&format!("{}, with seed {}", member.name, member.field.seed));
        let [matrix_path, rhs_path] = get_paths(member);
        fs::create_dir_all(out).map_err(OutputError::with_path(out))?;
        write_system(&matrix_path, &rhs_path, &system.matrix, &system.rhs, &comment)
            .map_err(OutputError::with_path(&matrix_path))?;
        output::print_line(matrix_path.display())?;
    }
    Ok(())
}

fn write_ocean(grid: [usize; 3], seed: u64, directory: &Path) -> Result<(), Failure> {
    let old_tables = check_ocean_directory(directory)?;
    let ocean = Ocean::generate_synthetic(grid, seed)?;
    // An ocean is unreadable without its tables, which are written last. So old and new months are never mixed.
    for path in &old_tables {
        fs::remove_file(path).map_err(OutputError::with_path(path))?;
    }
    let comment = OutputKind::Synthetic.format_comment(&format!("an ocean, with seed {seed}"));
    fs::create_dir_all(directory)
        .and_then(|()| ocean.write_directory(directory, &comment))
        .map_err(OutputError::with_path(directory))?;
    output::print_line(directory.display())
}

/// Rejects a directory that holds an ocean from another source. Returns the tables of an earlier synthetic ocean.
fn check_ocean_directory(directory: &Path) -> Result<Vec<PathBuf>, Failure> {
    let paths = fs::read_dir(directory).into_iter().flatten().flatten().map(|entry| entry.path());
    let is_month =
        |path: &PathBuf| ["explicit-", "implicit-"].iter().any(|prefix| get_system_name(path).starts_with(prefix));
    let months: Vec<_> = paths.filter(|path| is_month(path) && is_matrix_file(path)).collect();
    for path in &months {
        check_overwrite(path, OutputKind::Synthetic, "")?;
    }
    // The tables have no comments, so the matrices beside them identify their origin.
    let tables: Vec<_> =
        ["columns.csv", "layers.csv"].iter().map(|name| directory.join(name)).filter(|path| path.exists()).collect();
    match tables.first() {
        Some(path) if months.is_empty() => Err(describe_conflict(path)),
        _ => Ok(tables),
    }
}
