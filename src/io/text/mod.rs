//! Parsing that the text formats share.

pub mod body;
pub mod line;
pub mod line_reader;
pub mod numbers;
mod scientific;
