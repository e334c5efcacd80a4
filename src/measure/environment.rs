//! The host, program version and command line that produced a result.

use sysinfo::{CpuRefreshKind, RefreshKind, System};

const UNKNOWN: &str = "unknown";

/// The fields that all records of one process share.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct RunEnvironment {
    /// The host name.
    pub host: String,
    /// The CPU model.
    pub processor: String,
    /// The number of cores available to this process.
    pub core_count: Option<usize>,
    /// darcybench's version.
    pub version: String,
    /// The command line, quoted for a shell.
    pub command: String,
}

impl RunEnvironment {
    /// Queries the environment of the current process.
    pub fn from_current_process() -> Self {
        let system = System::new_with_specifics(RefreshKind::nothing().with_cpu(CpuRefreshKind::nothing())).ok();
        let processor = system.and_then(|system| Some(system.cpus().first()?.brand().trim().to_owned()));
        // The executable's path would leak local directory names into published results.
        let arguments = std::env::args_os().skip(1).map(|argument| argument.to_string_lossy().into_owned());
        Self {
            host: System::host_name().unwrap_or_else(|_| UNKNOWN.into()),
            processor: processor.filter(|model| !model.is_empty()).unwrap_or_else(|| UNKNOWN.into()),
            core_count: std::thread::available_parallelism().ok().map(usize::from),
            version: env!("CARGO_PKG_VERSION").into(),
            command: shell_words::join([env!("CARGO_PKG_NAME").into()].into_iter().chain(arguments)),
        }
    }
}
