//! Runs a study on several ranks: rank 0 broadcasts each step, and the other ranks execute it with rank 0.

use serde::{Deserialize, Serialize};

use super::input::BenchmarkInput;
use super::source::propagate_input_error;
use super::{InputError, Study};
use crate::distributed::cluster::Cluster;
use crate::measure::BenchmarkRunner;

#[derive(Serialize, Deserialize)]
pub(super) enum RankCommand {
    Load { key: String, name: String },
    Measure { case_index: usize },
    End,
}

/// Broadcasts commands from rank 0; sends `End` on drop.
pub(super) struct CommandBroadcaster<'a>(pub &'a Cluster);

impl CommandBroadcaster<'_> {
    pub fn broadcast_command(&self, command: RankCommand) {
        self.0.broadcast_value(0, &command);
    }
}

impl Drop for CommandBroadcaster<'_> {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            self.broadcast_command(RankCommand::End);
        }
    }
}

impl Study {
    /// Executes the commands of rank 0 until it ends the study. Only rank 0 reports failures.
    pub fn execute_rank_commands(&self, communicator: &Cluster) {
        let inputs = self.selection.resolve_inputs().0;
        let mut runner = BenchmarkRunner::new(self.protocol, self.environment.clone());
        let mut problem = None;
        loop {
            match communicator.broadcast_value(0, &RankCommand::End) {
                RankCommand::Load { key, name } => {
                    drop(problem.take());
                    problem = match inputs.iter().find(|input| input.compute_key() == key) {
                        Some(BenchmarkInput::System(source)) => {
                            source.load_across(Some(communicator), source.rhs_file().as_deref(), drop).ok()
                        }
                        _ => propagate_input_error(Some(communicator), Err(InputError::RankMismatch(name))).ok(),
                    };
                }
                RankCommand::Measure { case_index } => {
                    let problem = problem.as_ref().expect("rank 0 measures only what every rank has loaded");
                    drop(runner.measure_solve(&self.cases[case_index], problem, None));
                }
                RankCommand::End => return,
            }
        }
    }
}
