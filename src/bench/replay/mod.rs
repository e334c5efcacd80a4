//! Replays sequences of systems through one [`Solver`](crate::Solver) for each case, as a simulator would.

mod execution;
mod result;
mod sequence;

pub use execution::{Replay, ReplayEvent};
pub use result::{REPLAY_FILE, ReplayResult, StoredReplay};
pub use sequence::Sequence;
