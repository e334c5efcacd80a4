//! `darcybench convert`

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::{fs, io};

use darcybench::bench::replay::Sequence;
use darcybench::bench::{InputError, OutputError, Search, Source};
use darcybench::io::{Format, OutputSystem, write_sequence, write_system};
use itertools::Itertools;

use super::failure::{Failure, FailureCode};
use super::{output, values};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  darcybench convert norne.mtx.zst --out norne.petsc
  darcybench convert A.npz --out A --format hypre-binary --ranks 4
  darcybench convert norne/reports --out norne.dbseq
  darcybench convert norne.dbseq:17 --out step17.mtx
  darcybench convert norne.dbseq --out systems --format npz")]
pub struct Arguments {
    /// A file in any supported format, FILE:N for one system of a sequence, a directory, or SET or SET:NAME
    input: PathBuf,
    /// The file to write; a directory for several systems, unless the format is sequence
    #[arg(short, long, value_name = "PATH")]
    out: PathBuf,
    /// The format to write [default: by the extension: .mtx, .petsc, .npz, .rb or .dbseq; sequence without one]
    #[arg(long, value_parser = values::create_enum_parser::<Format>())]
    format: Option<Format>,
    /// The right-hand side of a single system [default: the one in or beside the matrix's file, else none]
    #[arg(long, value_name = "FILE")]
    rhs: Option<PathBuf>,
    /// The unknowns of a cell, 1 to 8 [default: from the file]
    #[arg(long, value_name = "B", value_parser = values::parse_block_size)]
    block_size: Option<usize>,
    /// The number of ranks that will read hypre's files [default: 1]
    #[arg(long, value_name = "N", value_parser = values::parse_count)]
    ranks: Option<usize>,
}

fn reject_usage(message: impl ToString) -> Failure {
    Failure::new(FailureCode::BadInput, message)
}

pub fn run_convert(arguments: &Arguments) -> Result<(), Failure> {
    let Arguments { input, out, .. } = arguments;
    let names_directory = out.is_dir() || out.as_os_str().as_encoded_bytes().ends_with(b"/");
    let format = arguments.select_format(names_directory)?;
    let sources = arguments.find_sources(format)?;
    let is_directory = names_directory
        || (format != Format::Sequence && (sources.len() > 1 || input.is_dir() && out.extension().is_none()));
    if is_directory && !names_directory && Format::from_extension(out).is_some() {
        let (count, out) = (sources.len(), out.display());
        return Err(reject_usage(format!(
            "{out} cannot hold {count} systems; name a .dbseq file, or a directory and --format"
        )));
    }
    let mut converter = Converter { rhs_file: arguments.rhs.as_deref(), format, warnings: HashSet::new() };
    let systems = sources.iter().zip(list_output_names(input, &sources));
    if format == Format::Sequence {
        if is_directory {
            return Err(reject_usage(format!("a sequence is one file, and {} is a directory", out.display())));
        }
        let progress = output::create_progress_bar().with_message(out.display().to_string());
        let result = write_sequence(out, |append| {
            progress.set_length(sources.len() as u64);
            progress
                .wrap_iter(systems)
                .try_for_each(|(source, name)| converter.load_and_write(source, &name, &mut *append))
        });
        progress.finish_and_clear();
        result.map_err(|error| describe_failure(error, out))?;
        return output::print_line(out.display());
    }
    for (source, name) in systems {
        let path = if is_directory { out.join(format_file_name(&name, format)) } else { out.clone() };
        let write = |system: OutputSystem| {
            if is_directory {
                fs::create_dir_all(out)?;
            }
            write_system(&path, system, format, arguments.ranks.unwrap_or(1))
        };
        let paths = converter.load_and_write(source, &name, write).map_err(|error| describe_failure(error, &path))?;
        paths.iter().try_for_each(|path| output::print_line(path.display()))?;
    }
    Ok(())
}

impl Arguments {
    fn select_format(&self, is_directory: bool) -> Result<Format, Failure> {
        let format = match (self.format, self.out.extension()) {
            _ if self.out.as_os_str() == "-" => return Err(reject_usage("--out must name a file or a directory")),
            (Some(format), _) => format,
            _ if is_directory => Format::MatrixMarket,
            (None, None) => Format::Sequence,
            (None, Some(_)) => Format::from_extension(&self.out).ok_or_else(|| {
                reject_usage(format!(
                    "the extension of {} does not identify a format; give --format",
                    self.out.display()
                ))
            })?,
        };
        if self.ranks.is_some() && !format.has_rank_files() {
            return Err(reject_usage(format!("--ranks needs the format hypre or hypre-binary, got {format}")));
        }
        Ok(format)
    }

    fn find_sources(&self, format: Format) -> Result<Vec<Source>, Failure> {
        let search = Search { block_size: self.block_size, seed: None };
        let found: Vec<_> = search.find_all(&self.input).into_iter().try_collect()?;
        let found_count = found.len();
        if self.rhs.is_some() && found_count > 1 {
            return Err(reject_usage(format!("--rhs needs one system, and the input holds {found_count}")));
        }
        let sequences = Sequence::group_sources(&self.input, found);
        if let ([first, _, ..], Format::Sequence) = (&sequences[..], format) {
            let (count, first) = (sequences.len(), first.path().display());
            return Err(reject_usage(format!("the input holds {count} sequences; name one, such as {first}")));
        }
        let sources: Vec<_> = sequences.iter().flat_map(Sequence::sources).cloned().collect();
        if sources.len() < found_count {
            let count = found_count - sources.len();
            output::print_warning(&format!(
                "{count} files were skipped as copies: each differs from another's name only in its extensions"
            ));
        }
        Ok(sources)
    }
}

/// The systems' names, each after its subdirectory if there are duplicates.
fn list_output_names(input: &Path, sources: &[Source]) -> Vec<String> {
    let has_duplicates = !sources.iter().map(Source::name).all_unique();
    let qualify_name = |source: &Source| {
        let path = source.path().and_then(|path| if source.position().is_some() { Some(path) } else { path.parent() });
        let prefix = path.and_then(|path| path.strip_prefix(input).ok()).filter(|_| has_duplicates);
        prefix.into_iter().flatten().map(|name| name.display().to_string()).chain([source.name()]).join("_")
    };
    sources.iter().map(qualify_name).collect()
}

/// A name may come from a sequence's contents, so it must not lead out of the directory or hide the file.
fn format_file_name(name: &str, format: Format) -> String {
    let stem = name.trim_start_matches('.').replace(['/', '\\', ':'], "_");
    format!("{}{}", if stem.is_empty() { "_" } else { &stem }, format.get_extension())
}

struct Converter<'a> {
    rhs_file: Option<&'a Path>,
    format: Format,
    /// Those printed so far, since most recur for each file of a dump.
    warnings: HashSet<String>,
}

impl Converter<'_> {
    /// A failure to load is an [`InputError`] inside the returned error.
    fn load_and_write<T>(
        &mut self,
        source: &Source,
        name: &str,
        write: impl FnOnce(OutputSystem) -> io::Result<T>,
    ) -> io::Result<T> {
        let (rhs_file, mut warnings) = (self.rhs_file.map(PathBuf::from).or_else(|| source.rhs_file()), Vec::new());
        let problem = source.load(rhs_file.as_deref(), |warning| warnings.push(warning)).map_err(io::Error::other)?;
        let label_warning = (problem.synthetic && !self.format.has_comments())
            .then(|| format!("the {} format has no comments, so the files are not labelled as synthetic", self.format));
        for warning in warnings.iter().chain(&label_warning).filter(|&warning| self.warnings.insert(warning.clone())) {
            output::print_warning(warning);
        }
        let matrix = &problem.matrix.to_whole().expect("one process loads all rows");
        let rhs = (!problem.has_seeded_rhs()).then_some(&problem.rhs[..]);
        write(OutputSystem { matrix, rhs, is_synthetic: problem.synthetic, name, warnings: &warnings })
    }
}

fn describe_failure(error: io::Error, output_path: &Path) -> Failure {
    error.downcast::<InputError>().map_or_else(|error| OutputError::with_path(output_path)(error).into(), Failure::from)
}
