//! A reference to a linear system, and its loading.

use std::fs;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::Instant;

use xxhash_rust::xxh3::Xxh3;

use super::digest::compute_digest;
use crate::distributed::cluster::{Cluster, propagate_rank_error};
use crate::distributed::{DistributedMatrix, RowDistribution};
use crate::generate::{Field, GenerateError, Member, Set, SetError, generate_distributed_rhs};
use crate::io::market::VectorFile;
use crate::io::{self as files, BundledRhs, LocalSystem, ReadError, RhsReader, SystemPosition};
use crate::matrix::BlockMatrix;
use crate::measure::Problem;

/// The default seed of grids and of seeded right-hand sides.
pub const DEFAULT_SEED: u64 = Field::DEFAULT_SEED;

const SHARED_FILE_DIGEST_BYTES: u64 = 1 << 25;

/// A failure to resolve or load an input.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
#[non_exhaustive]
pub enum InputError {
    #[error(transparent)]
    Read(#[from] ReadError),
    #[error(transparent)]
    Generate(#[from] GenerateError),
    #[error(transparent)]
    Directory(#[from] walkdir::Error),
    #[error("{}: the directory holds no matrix files", .0.display())]
    EmptyDirectory(PathBuf),
    #[error("{}: the directory holds {count} systems; name one, such as {}", directory.display(), first.display())]
    AmbiguousDirectory { directory: PathBuf, count: usize, first: PathBuf },
    #[error("{}: the file holds {count} systems; name one as FILE:N, with N from 1 to {count}", path.display())]
    AmbiguousFile { path: PathBuf, count: usize },
    #[error("{0}: no such set; the sets are {sets} and files that end in .toml", sets = Set::BUILT_IN.join(", "))]
    UnknownSet(String),
    #[error("{input}: no such member; the set runs from {first} to {last}")]
    UnknownMember { input: String, first: String, last: String },
    #[error("{0}: the set has only files, and no synthetic members")]
    NoMembers(String),
    #[error("{}: {cause}", path.display())]
    UnreadableSet { path: PathBuf, cause: std::io::Error },
    #[error("{}: {cause}", path.display())]
    InvalidSet { path: PathBuf, cause: SetError },
    #[error("no system passes --filter, --min-unknowns and --max-unknowns")]
    AllFiltered,
    #[error("{set} is a whole set; name one member, such as {set}:{first}")]
    AmbiguousSet { set: String, first: String },
    #[error("{name} has block size {block_size}, which --block-size cannot change")]
    FixedBlockSize { name: String, block_size: usize },
    #[error("{0} differs from the system on rank 0; all ranks must see the same files")]
    RankMismatch(String),
    #[error("{}: not a directory or a file of several systems, which replay takes", .0.display())]
    NotADirectory(PathBuf),
    #[error("{}: no right-hand side was found; put it beside the matrix, under Flow's name or as NAME_b.mtx", .0.display())]
    MissingRhs(PathBuf),
    #[error("{}: the block size is {actual}, but the sequence began with {expected}; give each run its own directory, or set --block-size", path.display())]
    MixedBlockSizes { path: PathBuf, expected: usize, actual: usize },
    /// The error of the lowest failing rank.
    #[error("{message}")]
    RankFailure { message: String, is_out_of_memory: bool },
}

/// Returns the error of the lowest failing rank on every rank.
pub(super) fn propagate_input_error<T>(
    cluster: Option<&Cluster>,
    local_result: Result<T, InputError>,
) -> Result<T, InputError> {
    let Some(communicator) = cluster else { return local_result };
    let prefix = if communicator.is_root() { String::new() } else { format!("on rank {}: ", communicator.rank()) };
    let serializable = local_result.map_err(|error| (format!("{prefix}{error}"), error.is_out_of_memory()));
    propagate_rank_error(cluster, serializable)
        .map_err(|(message, is_out_of_memory)| InputError::RankFailure { message, is_out_of_memory })
}

impl InputError {
    /// Whether an allocation failed, so that the input itself may be valid.
    pub fn is_out_of_memory(&self) -> bool {
        match self {
            Self::RankFailure { is_out_of_memory, .. } => *is_out_of_memory,
            Self::Read(error) => error.is_out_of_memory(),
            _ => matches!(self, Self::Generate(GenerateError::OutOfMemory { .. })),
        }
    }
}

/// A linear system that has not been loaded.
#[derive(Clone, Debug, PartialEq)]
pub enum Source {
    /// A system in a file.
    File {
        /// The name in tables and charts.
        name: String,
        /// The matrix.
        path: PathBuf,
        /// `None` if the file holds one system.
        position: Option<SystemPosition>,
        /// Overrides the block size that is declared or detected.
        block_size: Option<usize>,
        /// The seed of the right-hand side, if no file has one.
        seed: u64,
    },
    /// A field to generate.
    Synthetic(Box<Member>),
}

impl Source {
    /// The name in tables and charts.
    pub fn name(&self) -> String {
        match self {
            Self::File { name, .. } => name.clone(),
            Self::Synthetic(member) => member.name.clone(),
        }
    }

    /// The matrix's file, if it has one.
    pub fn path(&self) -> Option<&Path> {
        match self {
            Self::File { path, .. } => Some(path),
            Self::Synthetic(_) => None,
        }
    }

    /// Which system of its file this is, if that holds several.
    pub fn position(&self) -> Option<SystemPosition> {
        match self {
            Self::File { position, .. } => *position,
            Self::Synthetic(_) => None,
        }
    }

    /// The file that holds the system's own right-hand side, if there is one.
    pub fn rhs_file(&self) -> Option<PathBuf> {
        files::find_rhs_file(self.path()?)
    }

    /// Every file that loading the system with `rhs_file` reads.
    pub fn list_files(&self, rhs_file: Option<&Path>) -> Vec<PathBuf> {
        self.path().into_iter().chain(rhs_file).flat_map(files::list_system_files).collect()
    }

    /// Reads or generates the matrix alone, and tells whether it is synthetic.
    pub fn load_matrix(&self, warn: impl FnMut(String)) -> Result<(BlockMatrix, bool), InputError> {
        let loaded = self.load_local_rows(RowDistribution::WHOLE, warn)?;
        Ok((BlockMatrix::from_rows(loaded.matrix).expect("all rows were loaded"), loaded.is_synthetic))
    }

    fn load_local_rows(
        &self,
        distribution: RowDistribution,
        warn: impl FnMut(String),
    ) -> Result<LocalSystem, InputError> {
        match self {
            Self::File { path, position, block_size, .. } => {
                let mut system = files::read_local_system(path, *position, *block_size, distribution)?;
                system.warnings.drain(..).for_each(warn);
                Ok(system)
            }
            Self::Synthetic(member) => {
                let system = member.field.generate_local_rows(distribution)?;
                Ok(LocalSystem {
                    rhs_reader: RhsReader::new(system.matrix.unknown_count()),
                    matrix: system.matrix,
                    bundled_rhs: Some(BundledRhs::Values(system.rhs)),
                    is_synthetic: true,
                    warnings: Vec::new(),
                })
            }
        }
    }

    /// Loads the whole system. Without `rhs_file`, the right-hand side is bundled, generated or seeded.
    pub fn load(&self, rhs_file: Option<&Path>, warn: impl FnMut(String)) -> Result<Problem, InputError> {
        self.load_across(None, rhs_file, warn)
    }

    /// As [`Self::load`], but each rank of `cluster` stores only the values of its own rows.
    pub fn load_across(
        &self,
        cluster: Option<&Cluster>,
        rhs_file: Option<&Path>,
        mut warn: impl FnMut(String),
    ) -> Result<Problem, InputError> {
        let start = Instant::now();
        let LocalSystem { matrix, bundled_rhs, rhs_reader, is_synthetic, .. } =
            propagate_input_error(cluster, self.load_local_rows(RowDistribution::from_cluster(cluster), &mut warn))?;
        if let Some(cluster) = cluster {
            let matches_root = cluster.matches_root(&self.compute_content_digest(rhs_file));
            propagate_input_error(
                Some(cluster),
                if matches_root { Ok(()) } else { Err(InputError::RankMismatch(self.name())) },
            )?;
        }
        let mut finish_read = |file: Result<VectorFile, ReadError>, path: &Path| {
            let file = propagate_input_error(cluster, file.map_err(InputError::from))?;
            file.warnings.into_iter().for_each(&mut warn);
            Ok::<_, InputError>((file.values, path.file_name().unwrap_or_default().to_string_lossy().into_owned()))
        };
        let (rhs, rhs_origin) = match (rhs_file, bundled_rhs, self.path()) {
            (Some(path), ..) => finish_read(rhs_reader.read_file(path), path)?,
            (None, Some(BundledRhs::Values(mut rhs)), None) => {
                RowDistribution::all_gather_rows(cluster, &mut rhs);
                (rhs, "generated".into())
            }
            (None, Some(rhs), path) => {
                let origin = if let BundledRhs::Archived(member) = &rhs { Some(member.name()) } else { path };
                let origin = origin.map(Path::to_owned).unwrap_or_default();
                finish_read(rhs_reader.read_bundled(rhs), &origin)?
            }
            (None, None, path) => {
                if let Some(path) = path.and_then(files::find_generic_rhs) {
                    warn(format!("the right-hand side is seeded: {} may belong to another matrix", path.display()));
                }
                (generate_distributed_rhs(cluster, &matrix, self.get_seed()), format!("seeded:{}", self.get_seed()))
            }
        };
        let read_time = start.elapsed();
        let matrix = DistributedMatrix::new(matrix, cluster);
        let fingerprint = format!("{:016x}", matrix.compute_fingerprint(&rhs));
        Ok(Problem { name: self.name(), matrix, rhs, rhs_origin, fingerprint, synthetic: is_synthetic, read_time })
    }

    /// The unknown count, if it is known without loading the system.
    pub(super) fn get_unknown_count(&self) -> Option<usize> {
        match self {
            Self::File { .. } => None,
            Self::Synthetic(member) => Some(member.count_unknowns()),
        }
    }

    /// Identifies the system within its study.
    pub(super) fn compute_key(&self) -> String {
        match self {
            Self::File { name, path, position: None, block_size, seed } => {
                compute_digest((name, path.as_os_str(), block_size, seed))
            }
            Self::File { name, path, position: Some(position), block_size, seed } => {
                compute_digest((name, path.as_os_str(), block_size, seed, position.number))
            }
            Self::Synthetic(member) => compute_digest(member),
        }
    }

    /// A digest of all inputs of the system. A pipe cannot be read twice, and counts as empty.
    fn compute_content_digest(&self, rhs_file: Option<&Path>) -> String {
        // Hashing a whole file for each of its systems would take quadratic time.
        let max_bytes = if self.position().is_some() { SHARED_FILE_DIGEST_BYTES } else { u64::MAX };
        let hash_file = |path: PathBuf| {
            let mut hash = Xxh3::new();
            let file = fs::File::open(path.is_file().then_some(&path)?).ok()?;
            io::copy(&mut (&file).take(max_bytes), &mut hash).ok()?;
            Some((hash.digest(), file.metadata().ok()?.len()))
        };
        let files: Vec<_> = self.list_files(rhs_file).into_iter().map(hash_file).collect();
        match self {
            Self::File { block_size, seed, .. } => compute_digest((files, block_size, seed)),
            Self::Synthetic(member) => compute_digest((files, member)),
        }
    }

    fn get_seed(&self) -> u64 {
        match self {
            Self::File { seed, .. } => *seed,
            Self::Synthetic(member) => member.field.seed,
        }
    }
}
