//! The definition of a study: every case on every selected problem.

use super::Selection;
use crate::distributed::cluster::Cluster;
use crate::measure::{Case, Protocol, RunEnvironment};

/// The problems, cases and timing rules of one `bench` command.
pub struct Study {
    /// The problems.
    pub selection: Selection,
    /// The cases that run on each problem.
    pub cases: Vec<Case>,
    /// How each case is timed.
    pub protocol: Protocol,
    /// The host and the command line.
    pub environment: RunEnvironment,
}

impl Study {
    /// The communicator of the cases' devices; `None` for a single process.
    pub(super) fn get_communicator(&self) -> Option<&Cluster> {
        self.cases.first()?.device.cluster()
    }
}
