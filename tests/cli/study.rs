//! `bench` over several runs: resuming, conflicts, interrupting and sharding.

use std::fs::{self, File};
use std::time::SystemTime;

use darcybench::Status;
use darcybench::bench::load_results;
use darcybench::measure::Measurement;
use serde_json::Value;

use crate::workspace::{CommandOutput, SMALL, SMALL_RHS, Workspace};

const FAST_FLAGS: &str = "--devices cpu --precond kk --runs 1";

fn load_cases(workspace: &Workspace, directory: &str) -> Vec<Measurement> {
    load_results(&workspace.get_path(directory)).unwrap()
}

fn edit_store(workspace: &Workspace, directory: &str, edit: impl FnOnce(&mut Value)) {
    let name = format!("{directory}/results.json");
    let mut store = serde_json::from_str(&workspace.read_file(&name)).unwrap();
    edit(&mut store);
    fs::write(workspace.get_path(&name), store.to_string()).unwrap();
}

/// [`SMALL`] with `value` as its first diagonal entry.
fn create_small_matrix(value: u32) -> String {
    SMALL.replace("1 1 4", &format!("1 1 {value}"))
}

#[cfg(unix)]
mod signals {
    use std::process::{Child, Command, Stdio};

    use super::*;

    const COMMAND_LINE: &str = "bench a.mtx c.mtx --devices cpu --precond none,kk --out study";

    /// Starts a study that completes `a.mtx` and then blocks on the FIFO `c.mtx`.
    fn start_blocked_study(launcher: &str) -> (Workspace, Child, File) {
        let workspace = Workspace::with_files(&[("a.mtx", SMALL)]);
        assert!(Command::new("mkfifo").arg(workspace.get_path("c.mtx")).status().unwrap().success());
        let mut command = workspace.wrap_in_shell(&format!(r#"exec {launcher} "$0" "$@""#), COMMAND_LINE);
        let child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        // This returns once the study has opened the other end.
        let pipe = File::options().write(true).open(workspace.get_path("c.mtx")).unwrap();
        (workspace, child, pipe)
    }

    fn assert_resumes(workspace: &Workspace) {
        let before = load_cases(workspace, "study");
        assert_eq!(before.len(), 2);
        workspace.run_command("report study --out unfinished", 0);
        assert!(workspace.read_file("unfinished/report.md").contains("cases left: 2"));

        fs::remove_file(workspace.get_path("c.mtx")).unwrap();
        fs::write(workspace.get_path("c.mtx"), create_small_matrix(5)).unwrap();
        let run = workspace.run_command(COMMAND_LINE, 0);
        assert!(run.stderr.contains("resuming (cases done: 2)") && !run.stderr.contains("now a"), "{}", run.stderr);
        let after = load_cases(workspace, "study");
        assert_eq!((&after[..2], after.len()), (&before[..], 4));
        assert_eq!(workspace.read_file("study/results.csv").lines().count(), 5);
        assert!(!workspace.read_file("study/report.html").contains("unfinished"));
        assert!(!workspace.get_path("study/results.journal").exists());
    }

    #[test]
    fn resumes_after_sigkill() {
        let (workspace, mut child, _pipe) = start_blocked_study("");
        child.kill().unwrap();
        assert_eq!(child.wait().unwrap().code(), None);
        assert!(workspace.read_file("study/results.journal").contains("add_case"));
        assert_resumes(&workspace);
    }

    fn send_signal(child: &Child, signal: &str) {
        CommandOutput::from_command(Command::new("sh").arg("-c").arg(format!("kill -{signal} {}", child.id())), 0);
    }

    #[test]
    fn writes_partial_report_on_sigint_and_sigterm() {
        for signal in ["INT", "TERM"] {
            let (workspace, child, _pipe) = start_blocked_study("");
            send_signal(&child, signal);
            let output = child.wait_with_output().unwrap();
            assert_eq!(output.status.code(), Some(130));
            assert!(String::from_utf8(output.stdout).unwrap().contains("converged"));
            assert!(workspace.read_file("study/report.html").contains("unfinished"));
            assert_eq!(workspace.read_file("study/results.csv").lines().count(), 3);
            assert_resumes(&workspace);
        }
    }

    #[cfg(target_os = "linux")]
    #[test]
    fn keeps_sighup_ignored_under_nohup() {
        let (_workspace, mut child, _pipe) = start_blocked_study("nohup");
        let status = fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap();
        child.kill().unwrap();
        child.wait().unwrap();
        let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:")).unwrap();
        assert_eq!(u64::from_str_radix(mask.trim(), 16).unwrap() & 1, 1, "bit 0 is SIGHUP");
    }

    #[test]
    fn archives_journal_of_killed_study() {
        let (workspace, mut child, _pipe) = start_blocked_study("");
        child.kill().unwrap();
        child.wait().unwrap();
        let expected = load_cases(&workspace, "study");
        workspace.run_command(&format!("bench a.mtx {FAST_FLAGS} --fresh --out study"), 0);
        assert_eq!((expected.len(), load_cases(&workspace, "study/earlier/1")), (2, expected));
        assert_eq!(load_cases(&workspace, "study").len(), 1);
    }
}

#[test]
fn repeats_errors_of_finished_study_without_loading_systems() {
    let workspace = Workspace::with_files(&[("a.mtx", SMALL)]);
    let line = format!("bench a.mtx quick:3k {FAST_FLAGS} --parts 1,100 --out study");
    workspace.run_command(&line, 2);
    let before = workspace.read_file("study/results.json");
    let rerun = workspace.run_command(&line, 2);
    assert!(rerun.stderr.contains("3 cells, got 100") && !rerun.stderr.contains("now "), "{}", rerun.stderr);
    assert_eq!(workspace.read_file("study/results.json"), before);
}

#[test]
fn retries_only_resource_failures() {
    let workspace = Workspace::with_files(&[("a.mtx", SMALL)]);
    let line = "bench a.mtx --devices cpu --precond kk,ras,ilu0 --out study";
    workspace.run_command(line, 0);
    edit_store(&workspace, "study", |store| {
        for (index, status) in ["device-error", "breakdown", "out-of-memory"].into_iter().enumerate() {
            store["cases"][index]["status"] = status.into();
        }
    });
    workspace.run_command(line, 0);
    let statuses: Vec<_> = load_cases(&workspace, "study").iter().map(|case| case.record.status).collect();
    assert_eq!(statuses, [Status::Converged, Status::Breakdown, Status::Converged]);
}

#[test]
fn reruns_changed_systems_and_archives_their_results() {
    let workspace = Workspace::with_files(&[("in/a.mtx", SMALL), ("in/b.mtx", SMALL), ("in/c.mtx", SMALL)]);
    let line = format!("bench in {FAST_FLAGS} --out study");
    workspace.run_command(&line, 0);
    let before = load_cases(&workspace, "study");

    File::options()
        .write(true)
        .open(workspace.get_path("in/a.mtx"))
        .unwrap()
        .set_modified(SystemTime::UNIX_EPOCH)
        .unwrap();
    fs::write(workspace.get_path("in/b.mtx"), create_small_matrix(40)).unwrap();
    fs::write(workspace.get_path("in/c_b.mtx"), SMALL_RHS).unwrap();
    assert!(workspace.run_command(&line, 0).stderr.contains("b has changed"));
    let after = load_cases(&workspace, "study");
    assert_eq!((&after[0], after.len()), (&before[0], 3));
    assert!(after[1..].iter().all(|case| case.record.fingerprint != before[0].record.fingerprint));
    assert_eq!(load_cases(&workspace, "study/earlier/1"), before);
    assert!(!workspace.get_path("study/earlier/2").exists());

    fs::remove_file(workspace.get_path("in/a.mtx")).unwrap();
    workspace.run_command(&line, 0);
    assert_eq!(load_cases(&workspace, "study"), after[1..]);
}

#[test]
fn keeps_results_of_temporarily_missing_directory() {
    let workspace = Workspace::with_files(&[("in/a.mtx", SMALL), ("b.mtx", SMALL)]);
    let line = format!("bench in b.mtx {FAST_FLAGS} --out study");
    workspace.run_command(&line, 0);
    let before = load_cases(&workspace, "study");
    fs::rename(workspace.get_path("in"), workspace.get_path("unmounted")).unwrap();
    workspace.run_command(&line, 2);
    assert_eq!(load_cases(&workspace, "study"), before);
}

#[test]
fn rejects_different_study_without_fresh_flag() {
    let workspace = Workspace::with_files(&[("a.mtx", SMALL), ("study/notes.txt", "notes")]);
    let bench =
        |arguments: &str, code| workspace.run_command(&format!("bench {arguments} {FAST_FLAGS} --out study"), code);
    bench("mistyped.mtx", 2);
    bench("a.mtx", 0);
    let first = workspace.read_file("study/results.json");
    for (arguments, key) in [("quick:3k", "systems"), ("a.mtx --tol 1e-3", "settings"), ("a.mtx --shard 1/2", "shard")]
    {
        bench(arguments, 2).assert_one_error_line(&["another study", key, "--fresh"]);
    }
    bench("mistyped.mtx --fresh", 2);
    assert_eq!(workspace.read_file("study/results.json"), first);

    assert!(bench("a.mtx --tol 1e-3 --fresh", 0).stderr.contains("moved the earlier results"));
    assert_eq!(workspace.read_file("study/earlier/1/results.json"), first);
    assert!(workspace.get_path("study/earlier/1/report.html").exists());
    assert_eq!(load_cases(&workspace, "study").iter().map(|case| case.record.tol).collect::<Vec<_>>(), [1e-3]);
    assert_eq!(workspace.read_file("study/notes.txt"), "notes");

    edit_store(&workspace, "study", |store| store["study"]["host"] = "elsewhere".into());
    bench("a.mtx --tol 1e-3", 2).assert_one_error_line(&["differs in host"]);
}

#[test]
fn keeps_unreadable_results() {
    let files = [
        ("newer/results.json", r#"{"format_version": 99}"#, "upgrade"),
        ("corrupt/results.json", "{", "no darcybench results"),
        ("export/results.csv", "workload,matrix,unknowns,entries,block_size,rhs,", "cannot be resumed"),
    ];
    for (file, text, expected_message) in files {
        let workspace = Workspace::with_files(&[("a.mtx", SMALL), (file, text)]);
        let line = format!("bench a.mtx {FAST_FLAGS} --out {}", file.split_once('/').unwrap().0);
        workspace.run_command(&line, 2).assert_one_error_line(&[expected_message, "--fresh"]);
        assert_eq!(workspace.read_file(file), text);
    }
}

#[test]
fn archives_default_directory_after_upgrade() {
    let workspace = Workspace::with_files(&[]);
    let line = format!("bench {FAST_FLAGS} --filter 3k");
    workspace.run_command(&line, 0);
    assert!(workspace.run_command(&line, 0).stderr.contains("resuming"));
    edit_store(&workspace, "darcybench-results", |store| store["study"]["version"] = "0.0.1".into());
    assert!(workspace.run_command(&line, 0).stderr.contains("moved the earlier results"));
    assert_eq!(load_cases(&workspace, "darcybench-results").len(), 1);
}

#[test]
fn covers_each_system_once_across_shards() {
    let next_step = create_small_matrix(9);
    let workspace =
        Workspace::with_files(&[("x/p_nit_0.mm", SMALL), ("x/p_nit_1.mm", &next_step), ("y/p_nit_0.mm", SMALL)]);
    let cases = |arguments: &str, directory: &str| -> Vec<_> {
        workspace.run_command(&format!("bench x y quick:3k {FAST_FLAGS} {arguments} --out {directory}"), 0);
        let records = load_cases(&workspace, directory).into_iter().map(|case| case.record);
        records.map(|record| (record.matrix, record.fingerprint, record.iterations, record.analysis_reused)).collect()
    };
    let shards = [1, 2, 3, 4].map(|shard| cases(&format!("--shard {shard}/4"), &format!("shard-{shard}")));
    assert_eq!(shards.each_ref().map(Vec::len), [1, 2, 1, 0]);
    let unsharded = cases("", "unsharded");
    assert_eq!([&shards[1][..], &shards[2], &shards[0]].concat(), unsharded);
    assert_eq!([&unsharded[0].0, &unsharded[1].0, &unsharded[2].0], ["x/p_nit_0", "p_nit_1", "y/p_nit_0"]);
}

#[cfg(unix)]
#[test]
fn resumes_only_with_identical_executable() {
    let workspace = Workspace::with_files(&[("a.mtx", SMALL)]);
    let line = format!("bench a.mtx {FAST_FLAGS} --out study");
    workspace.run_command(&line, 0);
    let run_copy = |suffix: &str, code| {
        let script = format!(r#"cp "$0" copy && printf '{suffix}' >> copy && ./copy "$@""#);
        CommandOutput::from_command(&mut workspace.wrap_in_shell(&script, &line), code)
    };
    assert!(run_copy("", 0).stderr.contains("resuming"));
    run_copy("changed", 2).assert_one_error_line(&["(it differs in build)", "--fresh"]);
}

#[cfg(target_os = "linux")]
#[test]
fn writes_bytes_linear_in_system_count() {
    let measure_written_bytes = |system_count: u32| -> u64 {
        let workspace = Workspace::with_files(&[]);
        for index in 0..system_count {
            fs::write(workspace.get_path(&format!("{index}.mtx")), create_small_matrix(4 + index)).unwrap();
        }
        // A process's I/O counters include those of the children that it has waited for.
        let script = r#""$0" "$@" > /dev/null && grep wchar /proc/$$/io"#;
        let run = CommandOutput::from_command(
            &mut workspace.wrap_in_shell(script, &format!("bench . {FAST_FLAGS} --out study")),
            0,
        );
        assert_eq!(load_cases(&workspace, "study").len(), system_count as usize);
        run.stdout.trim_start_matches("wchar:").trim().parse().unwrap()
    };
    let [small, large] = [20, 200].map(measure_written_bytes);
    assert!(small > 0 && large <= 10 * small, "{small} and {large} bytes");
}

#[cfg(target_os = "linux")]
#[test]
fn runs_on_file_system_without_flock() {
    let mock = "#include <errno.h>\n#include <unistd.h>\n\
                int flock(int file, int operation) { write(2, \"mock flock\\n\", 11); errno = ERROR; return -1; }";
    let workspace = Workspace::with_files(&[("a.mtx", SMALL), ("mock.c", mock)]);
    for error in ["ENOSYS", "ENOLCK"] {
        let script = format!(r#"cc -shared -fPIC -DERROR={error} mock.c -o mock.so && LD_PRELOAD=./mock.so "$0" "$@""#);
        let run = CommandOutput::from_command(
            &mut workspace.wrap_in_shell(&script, &format!("bench a.mtx {FAST_FLAGS} --out {error}")),
            0,
        );
        assert!(run.stderr.contains("mock flock"), "{}", run.stderr);
        assert_eq!(load_cases(&workspace, error).len(), 1);
    }
}
