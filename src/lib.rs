//! Krylov solvers for the sparse systems of reservoir simulation, on GPUs and CPUs.
//!
//! A simulator keeps one [`Solver`] for a pattern, and gives it new values for each Newton step:
//!
//! ```
//! use darcybench::{Device, Settings, Solver, Status, Stop};
//!
//! // Two cells of two unknowns each. Blocks are row-major.
//! let blocks = [[4.0, 1.0, 0.0, 3.0], [-1.0, 0.0, 0.0, -1.0], [-1.0, 0.0, 0.0, 0.0], [5.0, 0.0, 1.0, 2.0]];
//! let mut solver = Solver::new(&Device::cpu(None)?, 2, &[0, 2, 4], &[0, 1, 0, 1], &Settings::default())?;
//! solver.update_values(blocks.as_flattened())?;
//!
//! let mut x = [0.0; 4];
//! let result = solver.solve_into(&[4.0, 2.0, 4.0, 3.0], &mut x, &Stop::default())?;
//! assert_eq!(result.status, Status::Converged);
//! # Ok::<(), darcybench::Error>(())
//! ```
//!
//! The same solve also comes as three phases, each with a type of its own:
//!
//! | phase | call | needed once for each |
//! | --- | --- | --- |
//! | analyse | [`Device::analyse`] gives an [`Analysis`] | pattern |
//! | factor | [`Analysis::factor`] gives [`Factors`] | matrix on that pattern |
//! | solve | [`Factors::solve`] gives a [`Solution`] | right-hand side |
//!
//! A matrix comes from raw block rows ([`BlockMatrix::from_block_csr`]), from `sprs` ([`BlockMatrix::from_sprs`]), from
//! a file ([`io::read_system`], [`matrix::market`]) or from the generator ([`generate`]). Files need the cargo feature `io`, and the
//! generator `bench`; both are on by default.
//!
//! ```
//! use darcybench::{BlockMatrix, Device, Settings, Status, Stop};
//!
//! // Two cells of two unknowns each. Blocks are stored row by row.
//! let blocks = [[4.0, 1.0, 0.0, 3.0], [-1.0, 0.0, 0.0, -1.0], [-1.0, 0.0, 0.0, 0.0], [5.0, 0.0, 1.0, 2.0]];
//! let matrix = BlockMatrix::from_block_csr(2, &[0, 2, 4], &[0, 1, 0, 1], blocks.as_flattened())?;
//!
//! let mut analysis = Device::cpu(None)?.analyse(&matrix, &Settings::default())?;
//! let mut factors = analysis.factor(&matrix)?;
//! let solution = factors.solve(&[4.0, 2.0, 4.0, 3.0], &Stop::default())?;
//!
//! // Failing to converge is a value, not an error.
//! assert_eq!(solution.status, Status::Converged);
//! assert!(solution.x.iter().all(|x| (x - 1.0).abs() < 1e-5));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![warn(missing_docs)]
// Some helpers of the lower layers serve only the optional ones.
#![cfg_attr(not(feature = "cli"), allow(dead_code, unused_imports))]

mod amg;
mod api;
mod backend;
#[cfg(feature = "bench")]
pub mod bench;
mod distributed;
mod error;
#[cfg(feature = "bench")]
pub mod generate;
#[cfg(feature = "io")]
pub mod io;
mod krylov;
pub mod matrix;
#[cfg(feature = "bench")]
pub mod measure;
mod preconditioner;
mod recording;
mod runtime;
#[cfg(feature = "bench")]
pub mod tune;

// These are public only for the command line and the tests.
#[doc(hidden)]
pub mod partition;
#[cfg(feature = "report")]
#[doc(hidden)]
pub mod report;
#[cfg(feature = "bench")]
#[doc(hidden)]
pub mod workloads;

pub use api::{
    Analysis, ArrayRegistration, Cutting, Device, DeviceInfo, DeviceKind, Factors, Options, PinnedArray, Resolved,
    Settings, Solution, SolveResult, Solver, UpdatePolicy,
};
pub use backend::{Operation, OperationCost, Traffic};
pub use distributed::DistributedMatrix;
pub use distributed::cluster;
pub use error::{Error, ErrorKind, FailureCode, Operand};
pub use krylov::{Krylov, Status, Stop};
pub use matrix::{BlockMatrix, CsrLayout};
pub use partition::Schedule;
pub use preconditioner::{Precision, Precond, Weights};
pub use runtime::Limits;
