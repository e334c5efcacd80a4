//! The devices under test. The unit tests in `src/api/tests.rs` include this file too.

use std::io::Write;

use super::Device;

/// The native back end, and then every OpenCL device with double precision.
///
/// Without such a device it prints `SKIPPED`, or panics if `DARCYBENCH_REQUIRE_ALL` is set.
pub fn list_devices() -> Vec<Device> {
    let supported: Vec<Device> =
        Device::all(None).unwrap().into_iter().filter(|device| device.info().doubles).collect();
    if supported.len() == 1 {
        let reason = Device::explain_missing_opencl().unwrap_or("no device supports double precision".into());
        assert!(std::env::var_os("DARCYBENCH_REQUIRE_ALL").is_none(), "DARCYBENCH_REQUIRE_ALL needs OpenCL: {reason}");
        // The harness would capture `eprintln!`, and hide it for a passing test.
        let line = format!("SKIPPED OpenCL in {}: {reason}\n", std::thread::current().name().unwrap_or("a test"));
        std::io::stderr().write_all(line.as_bytes()).unwrap();
    }
    supported
}
