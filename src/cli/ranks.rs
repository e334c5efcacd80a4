//! MPI initialisation and cross-rank checks for a process that `mpirun` or `srun` started.

use std::fmt::Debug;
use std::sync::OnceLock;

use darcybench::Device;
use darcybench::cluster::Cluster;

use super::failure::{Failure, FailureCode};

static CLUSTER: OnceLock<Cluster> = OnceLock::new();

/// The world communicator, or `None` for a single process.
pub fn get_communicator() -> Option<&'static Cluster> {
    CLUSTER.get()
}

/// Whether this is a rank other than 0. Only rank 0 prints and writes files.
pub fn is_non_root() -> bool {
    get_communicator().is_some_and(|cluster| !cluster.is_root())
}

/// Runs `program`. MPI is initialised only under a launcher, since that is slow.
pub fn run_with_mpi<R>(program: impl FnOnce() -> R) -> R {
    let rank = ["PMIX_RANK", "PMI_RANK"].into_iter().find_map(std::env::var_os);
    #[cfg(feature = "mpi")]
    let job = rank.and_then(|_| darcybench::cluster::Mpi::start());
    #[cfg(feature = "mpi")]
    if let Some(world) = job.as_ref().map(|job| job.world()).filter(|world| world.rank_count() > 1) {
        CLUSTER.get_or_init(|| world);
    }
    #[cfg(not(feature = "mpi"))]
    if rank.is_some_and(|rank| rank == "1") {
        let warning = b"warning: the ranks run independently, since this build has no MPI; build with --features mpi\n";
        let _ = std::io::Write::write_all(&mut std::io::stderr(), warning);
    }
    program()
}

/// Collective: fails on every rank if `local_result` failed on any.
pub fn propagate_rank_error<T>(local_result: Result<T, Failure>) -> Result<T, Failure> {
    darcybench::cluster::propagate_rank_error(get_communicator(), local_result)
}

/// Collective: fails unless all ranks have equal `arguments`, since they would otherwise deadlock.
pub fn require_equal_arguments(arguments: impl Debug) -> Result<(), Failure> {
    match get_communicator().is_none_or(|cluster| cluster.is_equal_on_all_ranks(arguments)) {
        true => Ok(()),
        false => Err(Failure::new(FailureCode::BadInput, "the ranks do not all have the same arguments")),
    }
}

/// Collective: attaches each device to the communicator.
pub fn distribute_devices(devices: Vec<Device>) -> Result<Vec<Device>, Failure> {
    let Some(cluster) = get_communicator() else { return Ok(devices) };
    // A record names one device, so a node without a GPU must not fall back to its CPU.
    if !cluster.is_equal_on_all_ranks(devices.iter().map(|device| device.info().kind).collect::<Vec<_>>()) {
        return Err(Failure::new(
            FailureCode::BadInput,
            "the ranks do not all have the same kinds of device; select them explicitly",
        ));
    }
    Ok(devices.into_iter().map(|device| device.across(cluster)).collect())
}
