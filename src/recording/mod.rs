//! Writes sequence files, which hold the systems of a simulation. `io` reads them.

pub mod layout;
mod recorder;
mod writer;

pub use layout::to_little_endian;
pub use recorder::Recorder;
pub use writer::{SequenceWriter, SystemLabel};
