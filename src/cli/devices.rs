//! `darcybench devices`, and device selection for the other commands.

use darcybench::report::Table;
use darcybench::report::text::format_significant;
use darcybench::{Device, DeviceInfo};
use indicatif::HumanBytes;

use super::failure::Failure;
use super::output;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  darcybench devices
  darcybench devices --json")]
pub struct Arguments {
    /// Print a JSON array
    #[arg(long)]
    json: bool,
    /// Only list the devices, without measuring bandwidth and launch cost
    #[arg(long)]
    no_measure: bool,
}

#[derive(serde::Serialize)]
struct DeviceRow<'a> {
    #[serde(flatten)]
    info: &'a DeviceInfo,
    bandwidth_gbs: Option<f64>,
    launch_us: Option<f64>,
}

impl<'a> DeviceRow<'a> {
    /// A device that cannot be measured is still listed.
    fn new(device: &'a Device, should_measure: bool) -> Self {
        let warn = |error| output::print_warning(&format!("{} was not measured: {error}", device.info().id));
        let limits =
            (should_measure && device.info().doubles).then(|| device.measure_limits().map_err(warn).ok()).flatten();
        Self {
            info: device.info(),
            bandwidth_gbs: limits.map(|limits| limits.bandwidth / 1e9),
            launch_us: limits.map(|limits| limits.launch.as_secs_f64() * 1e6),
        }
    }
}

/// Selects the named device, or else the preferred one.
pub fn select_device(name: Option<&str>, thread_count: Option<usize>) -> Result<Device, Failure> {
    match name {
        Some(name) => Ok(Device::find(name, thread_count)?),
        None => {
            print_driver_errors();
            Ok(Device::preferred(thread_count)?)
        }
    }
}

/// Lists every device, and warns about missing or failing OpenCL drivers.
pub fn list_devices() -> Result<Vec<Device>, Failure> {
    print_driver_errors();
    if let Some(reason) = Device::explain_missing_opencl() {
        output::print_note(&reason);
    }
    Ok(Device::all(None)?)
}

fn print_driver_errors() {
    Device::list_opencl_errors().iter().for_each(|error| output::print_warning(error));
}

pub fn run_command(arguments: &Arguments) -> Result<(), Failure> {
    let devices = list_devices()?;
    let devices: Vec<_> = devices.iter().map(|device| DeviceRow::new(device, !arguments.no_measure)).collect();
    if arguments.json {
        return output::print_json(&devices);
    }
    let infos = || devices.iter().map(|device| device.info);
    let format_number = |value: Option<f64>| value.map(format_significant).unwrap_or_default();
    let format_bytes = |bytes: Option<u64>| bytes.map(|bytes| HumanBytes(bytes).to_string()).unwrap_or_default();
    let table = Table::default()
        .with_text_column("device", infos().map(|device| device.id.clone()))
        .with_text_column("name", infos().map(|device| device.name.clone()))
        .with_text_column("kind", infos().map(|device| device.kind.to_string()))
        .with_numeric_column("units", infos().map(|device| device.compute_units.to_string()))
        .with_numeric_column("memory", infos().map(|device| format_bytes(device.memory_bytes)))
        .with_numeric_column("local memory", infos().map(|device| format_bytes(device.local_memory_bytes)))
        .with_numeric_column(
            "work-group",
            infos().map(|device| device.max_work_group.map(|size| size.to_string()).unwrap_or_default()),
        )
        .with_text_column("doubles", infos().map(|device| if device.doubles { "yes" } else { "no" }.into()))
        .with_numeric_column("GB/s", devices.iter().map(|device| format_number(device.bandwidth_gbs)))
        .with_numeric_column("launch us", devices.iter().map(|device| format_number(device.launch_us)))
        .with_text_column("driver", infos().map(|device| device.driver.clone()));
    output::print_line(table)
}
