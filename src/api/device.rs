//! The devices that a solve can run on, and how they are found.

use serde::{Deserialize, Serialize};

use crate::distributed::Ranks;
use crate::error::Error;
use crate::runtime::opencl::{self, OpenClDevice};
use crate::runtime::{HostThreads, Limits, cpu};

/// Upper bound on the thread count.
const MAX_THREAD_COUNT: usize = 4096;
/// With fewer stored entries a thread, synchronisation costs more than the threads save.
const MIN_ENTRIES_PER_THREAD: usize = 16_384;

/// The kind of hardware and driver.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum DeviceKind {
    /// The host's cores, without OpenCL.
    Native,
    /// A GPU, through OpenCL.
    Gpu,
    /// A CPU, through OpenCL.
    Cpu,
    /// Any other OpenCL device.
    Accelerator,
}

/// A device's properties, as its driver reports them.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct DeviceInfo {
    /// `cpu` or `opencl:N`.
    pub id: String,
    /// The driver's name for it; `cpu` for the native back end.
    pub name: String,
    /// The kind of hardware.
    pub kind: DeviceKind,
    /// The OpenCL platform and its version, or the native instruction set.
    pub driver: String,
    /// Compute units, or the native back end's threads.
    pub compute_units: usize,
    /// Global memory.
    pub memory_bytes: Option<u64>,
    /// Local memory for one work-group.
    pub local_memory_bytes: Option<u64>,
    /// The most work-items in a group.
    pub max_work_group: Option<u64>,
    /// Whether it computes in double precision, as the solver must.
    pub doubles: bool,
}

/// The native back end, or one OpenCL device.
#[derive(Clone)]
pub struct Device {
    pub(super) info: DeviceInfo,
    pub(crate) opencl: Option<&'static OpenClDevice>,
    pub(super) host_threads: HostThreads,
    pub(crate) ranks: Ranks,
}

impl std::fmt::Debug for Device {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.info.fmt(formatter)
    }
}

impl Device {
    /// The native back end, on so many threads or on all that the process may use.
    pub fn cpu(threads: Option<usize>) -> Result<Self, Error> {
        let compute_units = threads.unwrap_or_else(|| std::thread::available_parallelism().map_or(1, usize::from));
        if !(1..=MAX_THREAD_COUNT).contains(&compute_units) {
            return Err(Error::invalid_setting(
                "the thread count",
                format!("from 1 to {MAX_THREAD_COUNT}"),
                compute_units,
            ));
        }
        let info = DeviceInfo {
            id: "cpu".into(),
            name: "cpu".into(),
            kind: DeviceKind::Native,
            driver: format!("native, {}", cpu::InstructionSet::detect().name()),
            compute_units,
            memory_bytes: None,
            local_memory_bytes: None,
            max_work_group: None,
            doubles: true,
        };
        Ok(Self { info, opencl: None, host_threads: HostThreads::new(threads), ranks: Ranks::default() })
    }

    /// The native back end, and then every OpenCL device.
    pub fn all(threads: Option<usize>) -> Result<Vec<Self>, Error> {
        Ok(std::iter::once(Self::cpu(threads)?).chain(Self::iter_opencl()).collect())
    }

    /// The first GPU that has double precision, or else the native back end.
    pub fn preferred(threads: Option<usize>) -> Result<Self, Error> {
        let cpu = Self::cpu(threads)?;
        Ok(Self::iter_opencl().find(|device| device.info.kind == DeviceKind::Gpu && device.info.doubles).unwrap_or(cpu))
    }

    /// `cpu`, `gpu` (the first OpenCL GPU), `opencl:N`, or a part of a device's name or driver.
    pub fn find(name: &str, threads: Option<usize>) -> Result<Self, Error> {
        let query = name.trim().to_lowercase();
        if query == "cpu" {
            return Self::cpu(threads);
        }
        let number = query.trim_start_matches("opencl:").parse::<usize>().ok();
        let matches = |DeviceInfo { id, name, kind, driver, .. }: &DeviceInfo| match number {
            Some(number) if number < 100 => *id == format!("opencl:{number}"),
            _ if query == "gpu" => *kind == DeviceKind::Gpu,
            _ => !query.is_empty() && [name, driver].iter().any(|text| text.to_lowercase().contains(&query)),
        };
        let found: Vec<Self> = Self::iter_opencl().filter(|device| matches(&device.info)).collect();
        let device_list: String = Self::iter_opencl().map(|d| format!(", {} ({})", d.info.id, d.info.name)).collect();
        let missing_reason = Self::explain_missing_opencl().map(|reason| format!("; {reason}")).unwrap_or_default();
        let driver_errors: String = Self::list_opencl_errors().iter().map(|error| format!("; {error}")).collect();
        let describe_matches = |count| {
            format!("{count} matches {name:?}; the devices here are cpu{device_list}{missing_reason}{driver_errors}")
        };
        match &found[..] {
            [] => Err(Error::Device(describe_matches("no device"))),
            [first, rest @ ..] if query == "gpu" || rest.iter().all(|other| other.info.name == first.info.name) => {
                Ok(first.clone())
            }
            _ => Err(Error::Invalid(describe_matches("more than one kind of device"))),
        }
    }

    /// If there is no OpenCL device, why, and what to do about it.
    pub fn explain_missing_opencl() -> Option<String> {
        OpenClDevice::list_devices().err().map(str::to_owned)
    }

    /// A line for each OpenCL driver that fails, and for each device that [`Device::preferred`] skips as unsuitable.
    pub fn list_opencl_errors() -> Vec<String> {
        OpenClDevice::list_errors()
    }

    pub(super) fn iter_opencl() -> impl Iterator<Item = Self> {
        OpenClDevice::list_devices().unwrap_or_default().iter().enumerate().map(|(index, device)| {
            let kind = match (device.is_gpu, device.is_cpu) {
                (true, _) => DeviceKind::Gpu,
                (_, true) => DeviceKind::Cpu,
                _ => DeviceKind::Accelerator,
            };
            let info = DeviceInfo {
                id: format!("opencl:{index}"),
                name: device.name.clone(),
                kind,
                driver: device.driver.clone(),
                compute_units: device.compute_units,
                memory_bytes: Some(device.memory_bytes),
                local_memory_bytes: Some(device.local_memory_bytes),
                max_work_group: Some(device.max_group_size as u64),
                doubles: device.has_double_precision,
            };
            Self { info, opencl: Some(device), host_threads: HostThreads::default(), ranks: Ranks::default() }
        })
    }

    /// The device's properties.
    pub fn info(&self) -> &DeviceInfo {
        &self.info
    }

    /// Creates an OpenCL device's context, which the first analysis would otherwise do. On a GPU that takes some
    /// tenths of a second, so call it on another thread while the matrix is being read or assembled.
    pub fn open_context(&self) -> Result<(), Error> {
        self.opencl.map_or(Ok(()), |device| device.open_queue().map(drop))
    }

    /// Measures its memory bandwidth and the cost of a launch. Takes about a second.
    pub fn measure_limits(&self) -> Result<Limits, Error> {
        self.ranks.propagate_error(
            self.opencl.map_or_else(|| cpu::measure_limits(self.info.compute_units), opencl::measure_limits),
        )
    }

    pub(crate) fn choose_thread_count(&self, entry_count: usize) -> usize {
        (entry_count / MIN_ENTRIES_PER_THREAD).clamp(1, self.info.compute_units)
    }
}
