//! `darcybench bench`

mod arguments;
mod progress;
mod session;

use darcybench::bench::{InputError, Study};
use darcybench::measure::{Protocol, RunEnvironment, WarmUp};

pub use self::arguments::Arguments;
use self::session::Session;
use super::failure::{Failure, FailureCode};
use super::{output, ranks, settings_file};

pub fn run_command(arguments: &Arguments, matches: &clap::ArgMatches) -> Result<(), Failure> {
    let (devices, baseline) = ranks::propagate_rank_error(arguments.select_devices())?;
    let saved =
        ranks::propagate_rank_error(settings_file::read_settings_file(arguments.sweep.settings.as_deref(), matches))?;
    ranks::require_equal_arguments((arguments.workload, arguments.runs, arguments.case_time))?;
    if arguments.workload.is_some() && ranks::get_communicator().is_some() {
        return Err(Failure::new(FailureCode::BadInput, "a workload does not run over several ranks; use one process"));
    }
    let sweep = ranks::propagate_rank_error(arguments.build_sweep(saved))?;
    let cases = sweep.build_cases(&ranks::distribute_devices(devices)?);
    ranks::require_equal_arguments(cases.len())?;
    if cases.is_empty() {
        let message = format!("{} is serial, and runs only on cpu; add cpu to --devices", sweep.methods[0]);
        return Err(Failure::new(FailureCode::BadInput, message));
    }
    let study = Study {
        selection: arguments.build_selection(),
        cases,
        protocol: Protocol { warm_up: WarmUp::Instrumented, max_runs: arguments.runs, budget: arguments.case_time },
        environment: RunEnvironment::from_current_process(),
    };
    if let Some(cluster) = ranks::get_communicator().filter(|cluster| !cluster.is_root()) {
        return ranks::propagate_rank_error(Ok(())).map(|()| study.execute_rank_commands(cluster));
    }
    let store = arguments.open_store(&study);
    let session = ranks::propagate_rank_error(store.and_then(|store| Session::start(store, baseline, arguments.json)))?;

    let result = study.run_cases(&session.store, &mut |event| progress::show_event(&session.progress_bar, event));
    session.progress_bar.finish_and_clear();
    session.finish_with(|store| {
        session.publish_results(store, result)?;
        if store.has_resource_failure() {
            Err(Failure::from_code(FailureCode::Resource))
        } else if !store.list_not_run().is_empty() {
            Err(Failure::from_code(FailureCode::BadInput))
        } else if !store.cases().is_empty() {
            Ok(())
        } else if arguments.shard.is_some() {
            output::print_note("no system is assigned to this shard");
            Ok(())
        } else {
            Err(InputError::AllFiltered.into())
        }
    })
}
