//! Finds the sequences in a directory, and loads their systems.

use std::path::{Path, PathBuf};

use itertools::Itertools;

use crate::bench::{InputError, Search, Source};
use crate::io::market::FlowStep;
use crate::io::{Format, detect_format};
use crate::measure::Problem;

/// The systems of one simulation, in time order. None is loaded.
#[derive(Clone, Debug)]
pub struct Sequence {
    pub(super) directory: PathBuf,
    pub(super) sources: Vec<Source>,
}

impl Sequence {
    /// One sequence for each file of several systems and each directory of Flow's dumps, at any depth under `input`,
    /// and one of all other systems. `input` may also be a sequence file.
    pub fn find_all(input: &Path, block_size: Option<usize>) -> Result<Vec<Self>, InputError> {
        if !input.is_dir() && !(input.is_file() && matches!(detect_format(input)?, Format::Sequence | Format::Petsc)) {
            return Err(InputError::NotADirectory(input.into()));
        }
        let sources = Search { block_size, seed: None }.find_all(input).into_iter().collect::<Result<Vec<_>, _>>()?;
        Ok(Self::group_sources(input, sources))
    }

    /// Groups the systems that were found in `input`, as [`Self::find_all`] does.
    pub fn group_sources(input: &Path, sources: Vec<Source>) -> Vec<Self> {
        let get_parent = |source: &Source| source.path().and_then(Path::parent).unwrap_or(input).to_owned();
        let get_shared_file = |source: &Source| Some((source.path()?.to_owned(), source.position()?.number));
        let mut sequences = Vec::<Self>::new();
        // A compressed or converted copy beside its original is the same system.
        let get_key = |source: &Source| (get_parent(source), source.name(), get_shared_file(source));
        for source in sources.into_iter().unique_by(get_key) {
            let directory = match get_shared_file(&source) {
                Some((path, _)) => path,
                None if FlowStep::from_system_name(&source.name()).is_some() => get_parent(&source),
                None => input.into(),
            };
            match sequences.iter_mut().find(|sequence| sequence.directory == directory) {
                Some(sequence) => sequence.sources.push(source),
                None => sequences.push(Self { directory, sources: vec![source] }),
            }
        }
        sequences
    }

    /// The directory, or the file that holds all systems.
    pub fn path(&self) -> &Path {
        &self.directory
    }

    /// The systems, in time order.
    pub fn sources(&self) -> &[Source] {
        &self.sources
    }

    /// Loads the system at `index`, which must have a right-hand side and, if one is given, `expected_block_size`.
    pub(super) fn load_system(
        &self,
        index: usize,
        expected_block_size: Option<usize>,
        warn: impl FnMut(String),
    ) -> Result<Problem, InputError> {
        let source = &self.sources[index];
        let problem = source.load(source.rhs_file().as_deref(), warn)?;
        let (path, actual) = (source.path().unwrap_or(&self.directory).into(), problem.matrix.block_size());
        match expected_block_size {
            _ if problem.has_seeded_rhs() => Err(InputError::MissingRhs(path)),
            Some(expected) if expected != actual => Err(InputError::MixedBlockSizes { path, expected, actual }),
            _ => Ok(problem),
        }
    }
}
