//! Missing and failing drivers, vendor behaviour, exhausted memory and a corrupt program cache.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use darcybench::Status;
use darcybench::bench::load_results;

use crate::common;
use crate::workspace::{CommandOutput, SMALL, Workspace};

const SOLVE: &str = "solve quick:3k --device opencl:0 --precond kk";

static FAULTY_DRIVER: LazyLock<PathBuf> = LazyLock::new(|| {
    let directory = Path::new(env!("CARGO_TARGET_TMPDIR"));
    // Built under a temporary name, since other processes may be loading the previous library.
    let (temporary, library) = (directory.join(std::process::id().to_string()), directory.join("faulty_driver.so"));
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cli/faulty_driver.c");
    let flags = ["-shared", "-fPIC", source, "-Wl,--no-as-needed", "-l:libOpenCL.so.1", "-ldl", "-o"];
    CommandOutput::from_command(Command::new("cc").args(flags).arg(&temporary), 0);
    fs::rename(temporary, &library).unwrap();
    library
});

/// `None` where there is no OpenCL device to inject a fault into.
fn create_opencl_workspace() -> Option<Workspace> {
    (common::list_devices().len() > 1).then(|| Workspace::with_files(&[("a.mtx", SMALL)]))
}

/// The program cache is in the workspace. PoCL keeps its default cache, which saves most of the build time.
fn build_command_with_cache(workspace: &Workspace, line: &str) -> Command {
    let mut command = workspace.build_command(line);
    command.env("XDG_CACHE_HOME", workspace.get_path("cache"));
    command.env("POCL_CACHE_DIR", dirs::cache_dir().unwrap().join("pocl/kcache"));
    command
}

#[track_caller]
fn run_with_fault(mut command: Command, fault: &str, code: i32) -> CommandOutput {
    CommandOutput::from_command(command.env("OPENCL_DYLIB_PATH", &*FAULTY_DRIVER).env("FAULT", fault), code)
}

#[track_caller]
fn assert_contains_all(text: &str, expected: &[&str]) {
    assert!(expected.iter().all(|substring| text.contains(substring)), "{expected:?} in {text}");
}

/// The first OpenCL device in the output of `devices`.
fn describe_device(workspace: &Workspace, flags: &str, fault: &str) -> serde_json::Value {
    run_with_fault(workspace.build_command(&format!("devices --json {flags}")), fault, 0).parse_json()[1].take()
}

#[test]
fn runs_only_native_backend_without_loader_or_driver() {
    let workspace = Workspace::with_files(&[("a.mtx", SMALL), ("hidden/libOpenCL.so.1", "")]);
    let no_driver = create_opencl_workspace().map(|_| ("OCL_ICD_VENDORS", "no OpenCL driver"));
    for (variable, cause) in [("LD_LIBRARY_PATH", "no OpenCL loader")].into_iter().chain(no_driver) {
        let run = |line, code| {
            CommandOutput::from_command(workspace.build_command(line).env(variable, workspace.get_path("hidden")), code)
        };
        for line in ["solve a.mtx --device gpu", "tune a.mtx --device opencl:0", "bench a.mtx --devices gpu"] {
            run(line, 3).assert_one_error_line(&[cause, "install"]);
        }
        for line in ["devices --no-measure --json", "bench a.mtx --precond kk --json"] {
            let run = run(line, 0);
            assert_contains_all(&run.stderr, &[cause, "install"]);
            assert_eq!(run.parse_json().as_array().unwrap().len(), 1);
        }
    }
}

#[test]
fn warns_about_unsuitable_gpu_and_failing_driver() {
    let Some(workspace) = create_opencl_workspace() else { return };
    for (fault, cause) in [("gpu,no-doubles", "no double precision"), ("listing", "cannot list its devices")] {
        for line in ["solve a.mtx", "tune a.mtx --budget 0", "bench a.mtx --precond kk", "devices --no-measure"] {
            let run = run_with_fault(workspace.build_command(line), fault, 0);
            assert_contains_all(&run.stderr, &["warning: ", cause]);
        }
    }
    let run = run_with_fault(workspace.build_command("solve a.mtx --device gpu"), "gpu,no-doubles", 3);
    run.assert_one_error_line(&["no double precision", "another device"]);
}

#[test]
fn advises_rusticl_environment_variables() {
    let Some(workspace) = create_opencl_workspace() else { return };
    for (fault, advice) in
        [("rusticl,no-devices", "RUSTICL_ENABLE"), ("rusticl,gpu,no-doubles", "RUSTICL_FEATURES=fp64")]
    {
        assert_contains_all(
            &run_with_fault(workspace.build_command("solve a.mtx"), fault, 0).stderr,
            &["warning: ", advice],
        );
        run_with_fault(workspace.build_command("solve a.mtx --device gpu"), fault, 3).assert_one_error_line(&[advice]);
    }
    for fault in ["no-devices", "gpu,no-doubles"] {
        let run = run_with_fault(workspace.build_command("solve a.mtx --device gpu"), fault, 3);
        assert!(!run.stderr.contains("RUSTICL"), "{}", run.stderr);
    }
}

#[test]
fn names_amd_devices_by_board() {
    let Some(workspace) = create_opencl_workspace() else { return };
    assert_eq!(describe_device(&workspace, "--no-measure", "amd")["name"], "Radeon RX 7900 XTX (gfx1100)");
    assert_eq!(describe_device(&workspace, "--no-measure", "amd,empty-board-name")["name"], "gfx1100");
}

#[test]
fn counts_sub_slices_as_compute_units_on_intel_gpus() {
    let Some(workspace) = create_opencl_workspace() else { return };
    assert_eq!(describe_device(&workspace, "--no-measure", "intel,gpu")["compute_units"], 448 / 8);
}

#[test]
fn measures_bandwidth_within_maximum_buffer_size() {
    let Some(workspace) = create_opencl_workspace() else { return };
    assert!(describe_device(&workspace, "", "small-buffers")["bandwidth_gbs"].as_f64().unwrap() > 0.0);
}

#[test]
fn reports_cause_and_advice_for_device_errors() {
    let Some(workspace) = create_opencl_workspace() else { return };
    for (fault, status, expected) in [
        ("small-buffers", "out-of-memory", ["maximum buffer size of 65536 bytes", "try less overlap"]),
        ("small-memory", "out-of-memory", ["global memory of 65536 bytes", "try less overlap"]),
        ("allocation", "out-of-memory", ["too little free memory", "try less overlap"]),
        ("launch", "device-error", ["launch kernel", "check the driver"]),
    ] {
        let run = run_with_fault(workspace.build_command(&format!("{SOLVE} --json -o x.mtx")), fault, 3);
        run.assert_one_error_line(&expected);
        assert_eq!([&run.parse_json()["status"], &run.parse_json()["device_id"]], [status, "opencl:0"]);
        assert!(!workspace.get_path("x.mtx").exists());
        let line = format!("tune quick:3k --device opencl:0 --budget 0 --out {fault}");
        run_with_fault(workspace.build_command(&line), fault, 3).assert_one_error_line(&expected);
    }
}

#[test]
fn continues_study_after_device_error_and_retries_on_resume() {
    let Some(workspace) = create_opencl_workspace() else { return };
    let line = "bench quick:3k --devices opencl:0,cpu --precond kk --runs 1 --out study";
    let load_statuses =
        || load_results(&workspace.get_path("study")).unwrap().into_iter().map(|case| case.record.status);
    run_with_fault(workspace.build_command(line), "launch", 3);
    assert_eq!(Vec::from_iter(load_statuses()), [Status::DeviceError, Status::Converged]);
    workspace.run_command(line, 0);
    assert_eq!(Vec::from_iter(load_statuses()), [Status::Converged; 2]);
}

#[test]
fn caches_source_and_log_of_failed_build() {
    let Some(workspace) = create_opencl_workspace() else { return };
    let run = run_with_fault(build_command_with_cache(&workspace, SOLVE), "build", 3);
    assert_contains_all(&run.stderr, &["error: the kernels do not build", "undeclared", "try a newer driver"]);
    let log = Path::new(run.stderr.split(['(', ')']).find_map(|text| text.strip_prefix("the build log is ")).unwrap());
    assert_contains_all(&fs::read_to_string(log).unwrap(), &["undeclared"]);
    assert_contains_all(&fs::read_to_string(log.with_extension("cl")).unwrap(), &["kernel", "// -cl-std=CL1.2"]);
}

#[test]
fn tolerates_corrupt_or_unwritable_program_cache() {
    let Some(workspace) = create_opencl_workspace() else { return };
    let solve = || {
        let run = CommandOutput::from_command(build_command_with_cache(&workspace, SOLVE).arg("--json"), 0);
        (run.parse_json()["residual"].take(), run.stderr)
    };
    let (first, cache) = (solve(), workspace.get_path("cache/darcybench"));
    let mut files = fs::read_dir(&cache).unwrap().map(|file| file.unwrap().path());
    let binary = files.find(|path| path.extension().is_none()).unwrap();
    let contents = fs::read(&binary).unwrap();
    for truncated in [&contents[..5], &contents[..contents.len() / 2]] {
        fs::write(&binary, truncated).unwrap();
        assert_eq!(solve(), first);
        assert!(fs::read(&binary).unwrap().len() > truncated.len(), "the corrupt file is replaced");
    }
    fs::remove_dir_all(&cache).unwrap();
    fs::write(&cache, "not a directory").unwrap();
    assert_eq!(solve(), first);
}

#[test]
fn keeps_finished_cases_when_host_memory_is_exhausted() {
    let workspace = Workspace::with_files(&[("a.mtx", SMALL)]);
    let line = "bench a.mtx --grid 200x200x100 --devices cpu --threads 1 --precond kk --runs 1 --out study";
    let run = CommandOutput::from_command(&mut workspace.build_limited_command("-v 200000", line), 3);
    assert_contains_all(&run.stderr, &["error: the host is out of memory"]);
    assert_eq!(load_results(&workspace.get_path("study")).unwrap()[0].record.status, Status::Converged);
}

#[test]
fn escapes_device_and_matrix_names_in_reports() {
    let Some(workspace) = create_opencl_workspace() else { return };
    fs::rename(workspace.get_path("a.mtx"), workspace.get_path("@<i>\u{ffff}..mtx")).unwrap();
    let line = "bench @<i>\u{ffff}..mtx --devices opencl:0 --precond kk --runs 1 --out study";
    run_with_fault(build_command_with_cache(&workspace, line), "markup-name", 0);
    assert_contains_all(&workspace.read_file("study/results.csv"), &[",'@<i>", ",'=1+<b>/../&,"]);
    assert_contains_all(&workspace.read_file("study/report.md"), &["=1+\\<b\\>/../\\&"]);
    assert_contains_all(&workspace.read_file("study/speedup-kk.svg"), &["@&lt;i&gt;", "=1+&lt;b&gt;/../&amp;"]);
    let mut expected = darcybench::report::Report::list_file_names();
    expected.extend(["results.json", "results.csv", ".lock", ".darcybench-files.json"].map(String::from));
    for file in fs::read_dir(workspace.get_path("study")).unwrap().map(|file| file.unwrap().file_name()) {
        let name = file.into_string().unwrap();
        assert!(expected.contains(&name), "{name}");
        if [".svg", ".html", ".md"].iter().any(|suffix| name.ends_with(suffix)) {
            let text = workspace.read_file(&format!("study/{name}"));
            assert!(["<i>", "<b>", "\u{ffff}"].iter().all(|markup| !text.contains(markup)), "{name}");
        }
    }
}
