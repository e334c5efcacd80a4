//! End-to-end tests of the `darcybench` binary.

#[path = "../common/mod.rs"]
mod common;

mod archives;
mod bench;
mod convert;
mod describe;
mod discovery;
#[cfg(target_os = "linux")]
mod faults;
mod limits;
mod measure;
mod oracle;
#[cfg(target_os = "linux")]
mod output;
mod overwrite;
mod ownership;
mod ranks;
mod replay;
mod report;
mod sets;
mod solve;
mod stored_format;
mod study;
mod tune;
mod workloads;
mod workspace;
