//! Ranks that are the processes of an MPI job.

use std::marker::PhantomData;
use std::sync::{Arc, Weak};
use std::thread::{self, ThreadId};

use mpi::Threading;
use mpi::collective::SystemOperation;
use mpi::environment::Universe;
use mpi::request::WaitGuard;
use mpi::topology::SimpleCommunicator;
use mpi::traits::{Communicator as _, CommunicatorCollectives, Destination, Root, Source};

use super::{Cluster, Communicator, Message};

/// The MPI library, from initialisation until this is dropped. Every rank must drop it.
pub struct Mpi {
    universe: Universe,
    /// The thread that initialised MPI. Clusters hold it weakly, and so detect that MPI has been finalised.
    main_thread: Arc<ThreadId>,
    /// MPI must be finalised on the main thread.
    not_send: PhantomData<*const ()>,
}

impl Mpi {
    /// `None` if MPI is initialised already.
    pub fn start() -> Option<Self> {
        let (universe, _) = mpi::initialize_with_threading(Threading::Funneled)?;
        Some(Self { universe, main_thread: Arc::new(thread::current().id()), not_send: PhantomData })
    }

    /// All ranks of the job. Its collectives panic on another thread than this one, and once `self` is dropped.
    pub fn world(&self) -> Cluster {
        let world = self.universe.world();
        let main_thread = Arc::downgrade(&self.main_thread);
        Cluster::new(Arc::new(MpiCommunicator {
            rank: world.rank() as usize,
            rank_count: world.size() as usize,
            main_thread,
        }))
    }
}

impl Drop for Mpi {
    fn drop(&mut self) {
        // Finalising would wait for ranks that are waiting for this one.
        if thread::panicking() {
            self.universe.world().abort(101);
        }
    }
}

struct MpiCommunicator {
    rank: usize,
    rank_count: usize,
    main_thread: Weak<ThreadId>,
}

impl MpiCommunicator {
    fn get_communicator(&self) -> SimpleCommunicator {
        let is_main_thread = self.main_thread.upgrade().is_some_and(|id| *id == thread::current().id());
        assert!(is_main_thread, "MPI was called from another thread than Mpi::start's, or after finalisation");
        SimpleCommunicator::world()
    }
}

impl Communicator for MpiCommunicator {
    fn rank(&self) -> usize {
        self.rank
    }

    fn ranks(&self) -> usize {
        self.rank_count
    }

    fn broadcast(&self, root: usize, bytes: &mut [u8]) {
        self.get_communicator().process_at_rank(root as i32).broadcast_into(bytes);
    }

    fn sum(&self, values: &mut [f64]) {
        self.get_communicator().all_reduce_into(&values.to_vec()[..], values, SystemOperation::sum());
    }

    fn exchange(
        &self,
        sends: &[Message<&[f64]>],
        receives: &mut [Message<&mut [f64]>],
        overlapped_work: &mut dyn FnMut(),
    ) {
        let world = self.get_communicator();
        let get_process = |rank: usize| world.process_at_rank(rank as i32);
        mpi::request::scope(|scope| {
            let receive_requests = receives
                .iter_mut()
                .map(|message| get_process(message.rank).immediate_receive_into(scope, message.values));
            let send_requests =
                sends.iter().map(|message| get_process(message.rank).immediate_send(scope, message.values));
            let _requests: Vec<_> = receive_requests.chain(send_requests).map(WaitGuard::from).collect();
            overlapped_work();
        });
    }
}
