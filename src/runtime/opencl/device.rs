//! Enumerates OpenCL devices and queries their limits.

use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use opencl3::command_queue::CommandQueue;
use opencl3::context::Context;
use opencl3::device::{CL_DEVICE_TYPE_ALL, CL_DEVICE_TYPE_CPU, CL_DEVICE_TYPE_GPU, Device};
use opencl3::error_codes::{CL_PLATFORM_NOT_FOUND_KHR, ClError, DLOPEN_RUNTIME_LOAD_FAILED};
use opencl3::platform::{Platform, get_platforms};
use opencl3::program::Program;
use rustc_hash::FxHashMap;

use super::error_context::ErrorContext;
use super::pinned::PinnedRanges;
use super::staging::Staging;
use crate::error::Error;

/// A CPU driver keeps all work-items of a group on one stack, which larger groups overflow.
const MAX_CPU_GROUP_SIZE: usize = 256;
/// A device with less memory, such as a simulator, cannot spare a staging ring.
const MIN_STAGING_MEMORY_BYTES: u64 = 256 << 20;
const NVIDIA_PLATFORM: &str = "NVIDIA CUDA";
/// The name of Mesa's platform, whose devices and double precision are opt-in.
const RUSTICL: &str = "rusticl";
const RUSTICL_ADVICE: &str = "rusticl reports no device; set RUSTICL_ENABLE to your GPU's Mesa driver, such as \
                              radeonsi or iris, and RUSTICL_FEATURES=fp64";
const INSTALL_ADVICE: &str = "install your GPU's OpenCL driver, or PoCL for the CPU (Debian: pocl-opencl-icd)";

pub struct OpenClDevice {
    pub(super) handle: Device,
    context: Mutex<Option<Arc<Context>>>,
    /// The programs that this process has built, by a hash of their source and options.
    pub(super) programs: Mutex<FxHashMap<u128, Arc<Program>>>,
    /// Pinning is slow, so a ring outlives its copy. Concurrent copies each take their own.
    idle_stagings: Mutex<Vec<Staging>>,
    pub(super) pinned_ranges: PinnedRanges,
    pub name: String,
    /// The platform name and the driver version.
    pub driver: String,
    pub is_gpu: bool,
    pub is_cpu: bool,
    /// Whether a work-group may wait for one that started before it. OpenCL does not promise that; NVIDIA does.
    pub can_chain_groups: bool,
    /// The units that each run whole work-groups and have their own local memory.
    pub compute_units: usize,
    pub memory_bytes: u64,
    pub max_buffer_bytes: u64,
    /// The offset of a sub-buffer must be a multiple of this many bytes.
    pub sub_buffer_alignment: usize,
    pub local_memory_bytes: u64,
    pub max_group_size: usize,
    pub has_double_precision: bool,
}

/// Enumerated once, because not every driver's enumeration is thread-safe.
static DEVICE_LIST: LazyLock<DeviceList> = LazyLock::new(DeviceList::query_platforms);

struct DeviceList {
    /// The error explains why there is no device.
    devices: Result<Vec<OpenClDevice>, String>,
    driver_errors: Vec<String>,
}

impl DeviceList {
    fn query_platforms() -> Self {
        let platforms = get_platforms();
        let (mut devices, mut driver_errors, mut is_rusticl_disabled) = (Vec::new(), Vec::new(), false);
        for platform in platforms.iter().flatten() {
            let name = platform.name().unwrap_or_default();
            match query_devices(platform, &name) {
                Ok(found) if found.is_empty() => is_rusticl_disabled |= name == RUSTICL,
                Ok(found) => devices.extend(found),
                // A driver without its hardware returns an error, which must not hide the other drivers.
                Err(error) => driver_errors
                    .push(format!("the OpenCL driver {name} cannot list its devices ({error}); reinstall it")),
            }
        }
        if is_rusticl_disabled && !devices.iter().any(|device| device.is_gpu) {
            driver_errors.push(RUSTICL_ADVICE.into());
        }
        let cause = match platforms {
            Ok(_) if !devices.is_empty() => return Self { devices: Ok(devices), driver_errors },
            Ok(_) if is_rusticl_disabled => return Self { devices: Err(RUSTICL_ADVICE.into()), driver_errors },
            Ok(_) => "no OpenCL driver reports a device (PoCL needs a writable POCL_CACHE_DIR)".into(),
            Err(ClError(DLOPEN_RUNTIME_LOAD_FAILED)) => "no OpenCL loader (libOpenCL) was found".into(),
            Err(ClError(CL_PLATFORM_NOT_FOUND_KHR)) => "no OpenCL driver is registered, or none loads".into(),
            Err(error) => format!("OpenCL cannot list its drivers ({error})"),
        };
        Self { devices: Err(format!("{cause}; {INSTALL_ADVICE}")), driver_errors }
    }
}

fn query_devices(platform: &Platform, platform_name: &str) -> Result<Vec<OpenClDevice>, ClError> {
    let ids = platform.get_devices(CL_DEVICE_TYPE_ALL)?;
    ids.into_iter().map(|id| OpenClDevice::from_handle(Device::new(id), platform_name)).collect()
}

fn has_extension(handle: &Device, extension: &str) -> Result<bool, ClError> {
    Ok(handle.extensions()?.split_whitespace().any(|name| name == extension))
}

/// AMD's driver names a device by its instruction set, which different cards share, so the board name comes first.
fn query_name(handle: &Device) -> Result<String, ClError> {
    let name = handle.name()?.trim().to_owned();
    if !has_extension(handle, "cl_amd_device_attribute_query")? {
        return Ok(name);
    }
    Ok(match handle.board_name_amd().unwrap_or_default().trim() {
        "" => name,
        board_name => format!("{board_name} ({name})"),
    })
}

/// Intel's GPU driver reports execution units, but a work-group runs on a sub-slice (Xe core) of several of them.
fn query_compute_units(handle: &Device, is_gpu: bool) -> Result<usize, ClError> {
    let is_intel_gpu = is_gpu && has_extension(handle, "cl_intel_device_attribute_query")?;
    let units_per_core = if is_intel_gpu { handle.device_num_eus_per_sub_slice_intel()?.max(1) } else { 1 };
    Ok(handle.max_compute_units()?.div_ceil(units_per_core).max(1) as usize)
}

impl OpenClDevice {
    fn from_handle(handle: Device, platform_name: &str) -> Result<Self, ClError> {
        let max_first_dimension = handle.max_work_item_sizes()?.first().copied().unwrap_or(1);
        let is_gpu = handle.dev_type()? & CL_DEVICE_TYPE_GPU != 0;
        Ok(Self {
            context: Mutex::new(None),
            programs: Mutex::default(),
            idle_stagings: Mutex::default(),
            pinned_ranges: PinnedRanges::default(),
            can_chain_groups: is_gpu && platform_name.trim() == NVIDIA_PLATFORM,
            name: query_name(&handle)?,
            driver: format!("{} {}", platform_name.trim(), handle.driver_version()?.trim()),
            is_gpu,
            is_cpu: !is_gpu && handle.dev_type()? & CL_DEVICE_TYPE_CPU != 0,
            compute_units: query_compute_units(&handle, is_gpu)?,
            memory_bytes: handle.global_mem_size()?,
            max_buffer_bytes: handle.max_mem_alloc_size()?,
            sub_buffer_alignment: handle.mem_base_addr_align()? as usize / 8,
            local_memory_bytes: handle.local_mem_size()?,
            max_group_size: handle.max_work_group_size()?.min(max_first_dimension),
            has_double_precision: handle.double_fp_config().is_ok_and(|capabilities| capabilities != 0),
            handle,
        })
    }

    /// Every device of every platform, or the reason that there is none.
    pub fn list_devices() -> Result<&'static [Self], &'static str> {
        DEVICE_LIST.devices.as_deref().map_err(String::as_str)
    }

    /// One message for each failing driver and for each device without double precision.
    pub fn list_errors() -> Vec<String> {
        let device_errors =
            Self::list_devices().unwrap_or_default().iter().filter_map(|device| device.check_precision().err());
        DEVICE_LIST.driver_errors.iter().cloned().chain(device_errors).collect()
    }

    /// `requested`, if the device allows it. The default is 1 on a CPU, and else `gpu_default` within the limit.
    pub fn choose_group_size(&self, requested: Option<usize>, gpu_default: usize) -> Result<usize, Error> {
        let max_size = self.max_group_size.min(if self.is_cpu { MAX_CPU_GROUP_SIZE } else { usize::MAX });
        match requested {
            Some(size) if !(1..=max_size).contains(&size) => {
                Err(Error::invalid_setting("work_group", format!("1 to {max_size} work-items on {}", self.name), size))
            }
            Some(size) => Ok(size),
            None => Ok(if self.is_cpu { 1 } else { gpu_default.min(max_size) }),
        }
    }

    fn check_precision(&self) -> Result<(), String> {
        if self.has_double_precision {
            return Ok(());
        }
        let advice = if self.driver.starts_with(RUSTICL) { "set RUSTICL_FEATURES=fp64, or " } else { "" };
        Err(format!("{} has no double precision, which the solver needs; {advice}choose another device", self.name))
    }

    pub(super) fn uses_staging(&self) -> bool {
        !self.is_cpu && self.memory_bytes >= MIN_STAGING_MEMORY_BYTES
    }

    pub(super) fn with_staging<T>(
        &self,
        commands: &CommandQueue,
        use_staging: impl FnOnce(&mut Staging) -> T,
    ) -> Result<T, Error> {
        let lock_stagings = || self.idle_stagings.lock().unwrap_or_else(PoisonError::into_inner);
        let idle_staging = lock_stagings().pop();
        let mut staging = idle_staging.map_or_else(|| Staging::new(&*self.get_context()?, commands), Ok)?;
        let result = use_staging(&mut staging);
        lock_stagings().push(staging);
        Ok(result)
    }

    /// Keeps one for each of `queue_count` queues that may still copy, and at least one.
    pub(super) fn release_stagings(&self, queue_count: usize) {
        self.idle_stagings.lock().unwrap_or_else(PoisonError::into_inner).truncate(queue_count.max(1));
    }

    /// Creates the context and the first staging ring, unless they exist, and then a command queue.
    pub fn open_queue(&self) -> Result<CommandQueue, Error> {
        let commands = CommandQueue::create_default(&*self.get_context()?, 0).with_action("create a command queue")?;
        if self.uses_staging() {
            self.with_staging(&commands, |_| ())?;
        }
        Ok(commands)
    }

    /// The device's shared context, created on first use.
    pub(super) fn get_context(&self) -> Result<Arc<Context>, Error> {
        self.check_precision().map_err(Error::Device)?;
        let mut context = self.context.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(context) = &*context {
            return Ok(Arc::clone(context));
        }
        let new_context = Context::from_device(&self.handle).with_action("create a context")?;
        Ok(Arc::clone(context.insert(Arc::new(new_context))))
    }
}
