//! OpenCL devices, programs, buffers and named launches.

pub mod arena;
mod device;
mod error_context;
mod limits;
mod pinned;
mod program;
pub mod queue;
pub mod scratch;
mod staging;
mod transfer;

pub use device::OpenClDevice;
pub use limits::measure_limits;
pub use pinned::PinnedMemory;

/// The first device. CI, which sets `DARCYBENCH_REQUIRE_ALL`, must have one.
#[cfg(test)]
fn find_test_device() -> Option<&'static OpenClDevice> {
    let device = OpenClDevice::list_devices().unwrap_or_default().first();
    assert!(device.is_some() || std::env::var_os("DARCYBENCH_REQUIRE_ALL").is_none(), "there is no OpenCL device");
    device
}
