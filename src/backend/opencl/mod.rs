//! The OpenCL back end. The kernels are in `cl/`; the host only allocates, launches and reads a few scalars.

pub mod amg_setup;
mod block_ilu;
mod concatenation;
mod context;
mod fsai;
mod halo;
mod ilu_factorization;
mod kernels;
mod launch_config;
mod multigrid;
mod pressure;
mod refresh;
mod spmv;
mod stages;
mod step_schedule;
mod subdomain_header;
mod vectors;

pub use kernels::create_backend;
pub use launch_config::LaunchConfig;
