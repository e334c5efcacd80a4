//! Formats the result of a solve for the terminal.

use darcybench::measure::{Profile, Record};
use darcybench::report::build_profile_table;
use darcybench::report::text::{format_count, format_significant, format_system_label};
use darcybench::{Precond, Schedule, Status};

use crate::cli::failure::{Failure, FailureCode};
use crate::cli::output;

/// CPR needs more only on a system that does not suit it.
const MAX_TYPICAL_CPR_ITERATIONS: usize = 100;

pub fn describe_failure(record: &Record) -> Failure {
    let has_progressed = record.residual.is_some_and(|residual| residual < 1.0);
    let advice = match record.status {
        _ if record.precond == Precond::None => "a preconditioner",
        _ if record.precond == Precond::Ainv => "--precond kk: an approximate inverse is too weak for many systems",
        Status::MaxIterations | Status::Breakdown | Status::Diverged
            if record.precond == Precond::Cpr && record.max_iter > MAX_TYPICAL_CPR_ITERATIONS =>
        {
            "another --pressure-index or --block-size, or --precond kk: cpr needs one elliptic unknown in each cell"
        }
        Status::MaxIterations if has_progressed && record.parts > Some(1) => "a higher --max-iter or fewer --parts",
        Status::MaxIterations if has_progressed => "a higher --max-iter",
        Status::Stagnated => "a looser --tol",
        _ => "another --precond, and check the block size, the ordering and whether the matrix is singular",
    };
    let (status, iterations) = (record.status, record.iterations);
    Failure::new(FailureCode::NoSolution, format!("no solution: {status} after {iterations} iterations; try {advice}"))
}

pub fn format_summary(record: &Record, profile: Option<&Profile>) -> String {
    let fields = output::format_fields(&list_fields(record));
    let Some(profile) = profile else { return fields };
    format!(
        "{fields}\n\n{}\nmeasured bandwidth: {} GB/s",
        build_profile_table(profile),
        format_significant(profile.bandwidth_gbs)
    )
}

fn list_fields(record: &Record) -> Vec<(&'static str, String)> {
    let (unknowns, entries) = (format_count(record.unknowns), format_count(record.entries));
    let shape = format!("{unknowns} unknowns, {entries} entries, block size {}", record.block_size);
    let device = join_present(
        record.format_device(),
        [
            record.threads.filter(|_| record.work_group.is_none()).map(|threads| format!("threads {threads}")),
            (record.ranks > 1).then(|| format!("on each of {} ranks", record.ranks)),
            record.work_group.map(|size| format!("work-group {size}")),
        ],
    );
    let precond = join_present(
        format!("{}{}", record.precond, if record.precond_auto { " (chosen by auto)" } else { "" }),
        [
            record.parts.map(|parts| format!("parts {parts}")),
            record.overlap.map(|overlap| format!("overlap {overlap}")),
            record.overlap_threshold.map(|threshold| format!("threshold {threshold}")),
            record
                .pressure_index
                .filter(|_| record.precond == Precond::Cpr)
                .map(|index| format!("pressure index {index}")),
            record.weights.map(|weights| format!("{weights} weights")),
            (record.schedule == Schedule::Rows).then(|| "row by row".into()),
            Some(format!("{} precision", record.precision)),
        ],
    );
    let mut fields = vec![
        ("matrix", format!("{} ({shape})", format_system_label(&record.matrix, record.synthetic))),
        ("right-hand side", record.rhs.clone()),
        ("device", device),
        ("method", record.krylov.to_string()),
        ("preconditioner", precond),
        ("status", record.status.to_string()),
        ("iterations", record.iterations.to_string()),
    ];
    fields.extend(record.residual.map(|residual| ("residual", format!("{residual:.2e} (tolerance {:e})", record.tol))));
    let times = [
        ("read", Some(record.read_ms)),
        ("analyse", record.analyse_ms),
        ("rebuild", record.rebuild_ms),
        ("compile", record.compile_ms),
        ("upload", record.upload_ms),
        ("factor", record.factor_ms),
        ("solve", record.solve_ms),
        ("download", record.download_ms),
        ("time to solution", record.time_to_solution_ms()),
    ];
    let measured_times = times.into_iter().filter_map(|(phase, ms)| Some((phase, ms.filter(|&ms| ms > 0.0)?)));
    fields.extend(measured_times.map(|(phase, ms)| (phase, format!("{} ms", format_significant(ms)))));
    fields
}

fn join_present<const N: usize>(first: String, others: [Option<String>; N]) -> String {
    others.into_iter().flatten().fold(first, |list, item| format!("{list}, {item}"))
}
