//! Times the linear solver and the companion workloads, and holds each result in a [`Record`].

mod benchmark;
mod case;
mod environment;
mod linear_solve;
mod measurement;
mod problem;
mod profile;
mod protocol;
mod record;
mod runner;
mod sample;
mod sequence_solver;
pub(crate) mod statistics;
mod step_record;
mod workload;

pub use case::Case;
pub use environment::RunEnvironment;
pub use measurement::Measurement;
pub use problem::Problem;
pub(crate) use problem::ProblemMetadata;
pub use profile::{Profile, ProfileEntry};
pub use protocol::{Protocol, WarmUp};
pub use record::{FORMAT_VERSION, Record};
pub use runner::{BenchmarkRunner, CaseOutcome};
pub use sample::Sample;
pub(crate) use sequence_solver::SequenceSolver;
pub use step_record::StepRecord;
