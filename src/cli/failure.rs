//! Maps each error to a one-line message and an exit code.

use std::io::ErrorKind;

use darcybench::Error;
pub use darcybench::FailureCode;
use darcybench::bench::{InputError, OutputError, StoreError};
use darcybench::report::DrawError;
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub struct Failure {
    pub code: FailureCode,
    /// `None` if the cause has been printed already.
    pub message: Option<String>,
}

impl Failure {
    pub fn new(code: FailureCode, message: impl ToString) -> Self {
        Self { code, message: Some(message.to_string()) }
    }

    pub fn from_code(code: FailureCode) -> Self {
        Self { code, message: None }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::new(error.kind().into(), error)
    }
}

impl From<InputError> for Failure {
    fn from(error: InputError) -> Self {
        Self::new(if error.is_out_of_memory() { FailureCode::Resource } else { FailureCode::BadInput }, error)
    }
}

impl From<OutputError> for Failure {
    fn from(error: OutputError) -> Self {
        use ErrorKind::*;
        match error.cause.kind() {
            AlreadyExists | InvalidFilename | InvalidInput | IsADirectory | NotADirectory | NotFound
            | PermissionDenied | ReadOnlyFilesystem => Self::new(FailureCode::BadInput, error),
            FileTooLarge | QuotaExceeded | StorageFull => {
                Self::new(FailureCode::Resource, format!("{error}; free disk space and run the same command again"))
            }
            _ => Self::new(FailureCode::Resource, error),
        }
    }
}

impl From<StoreError> for Failure {
    fn from(error: StoreError) -> Self {
        Self::new(FailureCode::BadInput, error)
    }
}

impl From<DrawError> for Failure {
    fn from(error: DrawError) -> Self {
        Self::new(FailureCode::Resource, error)
    }
}

impl From<clap::Error> for Failure {
    /// Keeps the cause and clap's tips, and drops the usage text.
    fn from(error: clap::Error) -> Self {
        let text = error.to_string();
        let paragraphs = text.trim_start_matches("error: ").split("\n\n");
        let lines: Vec<_> = paragraphs
            .take_while(|paragraph| !paragraph.starts_with("Usage:") && !paragraph.starts_with("For more"))
            .map(|paragraph| paragraph.split_whitespace().collect::<Vec<_>>().join(" "))
            .collect();
        Self::new(FailureCode::BadInput, format!("{}; see --help", lines.join("; ")))
    }
}
