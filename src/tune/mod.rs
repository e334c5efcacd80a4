//! Searches for the settings that minimise the time to solution for one sparsity pattern on one device.

mod comparison;
mod evaluator;
mod request;
mod search;
mod settings_file;
mod space;
#[cfg(test)]
mod tests;
mod tuning;

pub use evaluator::perturbed;
pub use request::Request;
pub use search::MAX_SYSTEM_COUNT;
pub use settings_file::{SavedSettings, SettingsFileError};
pub use space::{Choice, Fixed};
pub use tuning::{Candidate, Standing, Tuning};
