//! Ranks that are threads of one process, which run a distributed solve without MPI.

use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Mutex};

use super::{Cluster, Communicator, Message};

struct ThreadCommunicator {
    rank: usize,
    /// By destination rank.
    senders: Vec<Sender<Vec<u8>>>,
    /// By source rank.
    receivers: Vec<Mutex<Receiver<Vec<u8>>>>,
}

impl Cluster {
    /// Runs `work` once for each rank, on threads of this process. Returns their results by rank.
    pub fn of_threads<R: Send>(rank_count: usize, work: impl Fn(Self) -> R + Sync) -> Vec<R> {
        let mut communicators: Vec<_> = (0..rank_count)
            .map(|rank| ThreadCommunicator { rank, senders: Vec::new(), receivers: Vec::new() })
            .collect();
        for (source, destination) in itertools::iproduct!(0..rank_count, 0..rank_count) {
            let (sender, receiver) = channel();
            communicators[source].senders.push(sender);
            communicators[destination].receivers.push(receiver.into());
        }
        std::thread::scope(|scope| {
            let spawn_rank = |communicator| scope.spawn(|| work(Self::new(Arc::new(communicator))));
            let handles: Vec<_> = communicators.into_iter().map(spawn_rank).collect();
            handles
                .into_iter()
                .map(|handle| handle.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
                .collect()
        })
    }
}

impl ThreadCommunicator {
    fn send_bytes(&self, rank: usize, bytes: &[u8]) {
        self.senders[rank].send(bytes.into()).expect("the destination rank has exited");
    }

    fn receive_bytes(&self, rank: usize, bytes: &mut [u8]) {
        let receiver = self.receivers[rank].lock().expect("only the rank's own thread locks its receivers");
        bytes.copy_from_slice(&receiver.recv().expect("the source rank has exited"));
    }
}

impl Communicator for ThreadCommunicator {
    fn rank(&self) -> usize {
        self.rank
    }

    fn ranks(&self) -> usize {
        self.senders.len()
    }

    fn broadcast(&self, root: usize, bytes: &mut [u8]) {
        if root == self.rank {
            (0..self.ranks()).for_each(|rank| self.send_bytes(rank, bytes));
        }
        self.receive_bytes(root, bytes);
    }

    fn sum(&self, values: &mut [f64]) {
        let local_values = values.to_vec();
        values.fill(0.0);
        for root in 0..self.ranks() {
            let mut terms = local_values.clone();
            self.broadcast(root, bytemuck::cast_slice_mut(&mut terms));
            values.iter_mut().zip(terms).for_each(|(sum, term)| *sum += term);
        }
    }

    /// Receives before `overlapped_work` runs, since its messages use the same channels.
    fn exchange(
        &self,
        sends: &[Message<&[f64]>],
        receives: &mut [Message<&mut [f64]>],
        overlapped_work: &mut dyn FnMut(),
    ) {
        sends.iter().for_each(|message| self.send_bytes(message.rank, bytemuck::cast_slice(message.values)));
        receives
            .iter_mut()
            .for_each(|message| self.receive_bytes(message.rank, bytemuck::cast_slice_mut(message.values)));
        overlapped_work();
    }
}
