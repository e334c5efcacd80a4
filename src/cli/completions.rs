//! `darcybench completions`

use clap_complete::Shell;

use super::failure::Failure;
use super::output;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  darcybench completions bash > ~/.local/share/bash-completion/completions/darcybench
  darcybench completions fish > ~/.config/fish/completions/darcybench.fish")]
pub struct Arguments {
    /// The shell that will read the script
    shell: Shell,
}

pub fn run_command(arguments: &Arguments, mut command: clap::Command) -> Result<(), Failure> {
    // Buffered, because `generate` panics on a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(arguments.shell, &mut command, env!("CARGO_BIN_NAME"), &mut script);
    output::print_line(String::from_utf8_lossy(&script).trim_end())
}
