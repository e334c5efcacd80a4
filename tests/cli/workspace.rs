//! A temporary directory to run the binary in.

use std::fs;
use std::path::PathBuf;
use std::process::{Command, Output};

use serde_json::Value;
use tempfile::TempDir;

/// Its solution for [`SMALL_RHS`] is (1, 2, 3).
pub const SMALL: &str = "%%MatrixMarket matrix coordinate real general\n3 3 7\n\
                         1 1 4\n1 2 -1\n2 1 -2\n2 2 4\n2 3 -1\n3 2 -2\n3 3 4\n";
pub const SMALL_RHS: &str = "%%MatrixMarket matrix array real general\n3 1\n2\n3\n8\n";
/// Not singular, but elimination in natural order has a zero pivot in the second row.
pub const ZERO_PIVOT: &str = "%%MatrixMarket matrix coordinate real general\n3 3 7\n\
                              1 1 1\n1 2 1\n2 1 1\n2 2 1\n2 3 1\n3 2 1\n3 3 1\n";

pub struct Workspace(TempDir);

impl Workspace {
    pub fn with_files(files: &[(&str, &str)]) -> Self {
        let workspace = Self(tempfile::tempdir().unwrap());
        for (name, text) in files {
            let path = workspace.get_path(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        workspace
    }

    pub fn get_path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn read_file(&self, name: &str) -> String {
        fs::read_to_string(self.get_path(name)).unwrap()
    }

    /// Builds the command; `line` is split at whitespace.
    pub fn build_command(&self, line: &str) -> Command {
        let mut command = Command::new(assert_cmd::cargo::cargo_bin!("darcybench"));
        command.current_dir(self.0.path()).args(line.split_whitespace());
        command
    }

    /// Runs `script` in bash, with the binary as `$0` and the arguments in `line` as `$@`.
    pub fn wrap_in_shell(&self, script: &str, line: &str) -> Command {
        let (inner, mut command) = (self.build_command(line), Command::new("bash"));
        command.current_dir(self.0.path()).arg("-c").arg(script).arg(inner.get_program()).args(inner.get_args());
        command
    }

    /// Builds the command under the `ulimit` flags in `limit`. A file size limit simulates a full disk.
    pub fn build_limited_command(&self, limit: &str, line: &str) -> Command {
        let mut command = self.wrap_in_shell(&format!(r#"ulimit {limit}; exec "$0" "$@""#), line);
        // Each thread reserves address space, so `ulimit -v` would otherwise depend on the core count.
        command.env("RAYON_NUM_THREADS", "2");
        command
    }

    #[track_caller]
    pub fn run_command(&self, line: &str, code: i32) -> CommandOutput {
        CommandOutput::from_command(&mut self.build_command(line), code)
    }
}

/// The output of a finished command.
pub struct CommandOutput {
    pub stdout: String,
    pub stderr: String,
}

impl CommandOutput {
    /// Runs a command that must exit with `code`.
    #[track_caller]
    pub fn from_command(command: &mut Command, code: i32) -> Self {
        use assert_cmd::assert::OutputAssertExt;
        let Output { stdout, stderr, .. } = command.assert().code(code).get_output().clone();
        Self { stdout: String::from_utf8(stdout).unwrap(), stderr: String::from_utf8(stderr).unwrap() }
    }

    pub fn parse_json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap()
    }

    #[track_caller]
    pub fn assert_one_error_line(&self, expected_substrings: &[&str]) {
        assert!(self.stderr.starts_with("error: ") && self.stderr.lines().count() == 1, "{}", self.stderr);
        assert!(
            expected_substrings.iter().all(|substring| self.stderr.contains(substring)),
            "{expected_substrings:?} in {}",
            self.stderr
        );
    }
}
