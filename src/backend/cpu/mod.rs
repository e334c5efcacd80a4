//! The CPU back end: subdomains and rows distributed over threads, with the SIMD instruction set chosen at run time.

mod block_ilu;
mod create;
mod fsai;
mod ilu_factorization;
mod kernels;
mod multigrid;
mod pressure;
mod spmv;
mod stages;
mod state;
mod vectors;

pub use create::create_backend;
