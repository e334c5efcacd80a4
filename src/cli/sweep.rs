//! The flags that take lists of devices and settings, which `bench` and `replay` share.

use std::path::PathBuf;

use darcybench::bench::{Auto, Parts, Sweep};
use darcybench::tune::SavedSettings;
use darcybench::{Device, DeviceKind, Krylov, Precision, Precond, Schedule, Settings, Weights};

use super::failure::Failure;
use super::{devices, values};

pub const SETTINGS_HEADING: &str = "Settings (each takes a list, such as 100,200,auto)";
/// Each command appends its own default.
pub const PRECOND_HELP: &str = "Preconditioners; kk is Kaporin-Konshin, ilu0 is global ILU(0), cpr is pressure multigrid \
                                and then kk, ainv an approximate inverse; auto chooses kk or cpr";

#[derive(clap::Args)]
pub struct SweepArguments {
    /// A list of cpu, gpu, opencl:N or parts of names [default: every device]
    #[arg(long, alias = "device", value_name = "D", value_delimiter = ',')]
    devices: Vec<String>,
    /// A settings file written by tune; flags override its values
    #[arg(long, value_name = "FILE")]
    pub settings: Option<PathBuf>,

    #[arg(long, help_heading = SETTINGS_HEADING, value_delimiter = ',', value_parser = values::create_enum_parser::<Precond>())]
    precond: Vec<Precond>,
    /// Krylov methods
    #[arg(long, help_heading = SETTINGS_HEADING, value_delimiter = ',', default_value = "auto", value_parser = values::create_auto_enum_parser::<Krylov>())]
    krylov: Vec<Auto<Krylov>>,
    /// The decoupling weights of cpr
    #[arg(long, help_heading = SETTINGS_HEADING, value_delimiter = ',', default_values_t = [Weights::default()], value_parser = values::create_enum_parser::<Weights>())]
    weights: Vec<Weights>,
    /// The number of subdomains, auto, or tune to search for it
    #[arg(long, help_heading = SETTINGS_HEADING, value_delimiter = ',', value_name = "N", default_value = "auto", value_parser = values::parse_parts)]
    parts: Vec<Parts>,
    /// Layers of cells by which subdomains overlap
    #[arg(long, help_heading = SETTINGS_HEADING, value_delimiter = ',', value_name = "N", default_values_t = [Settings::default().overlap])]
    overlap: Vec<usize>,
    /// The minimum edge weight that overlap follows (0 follows all), or auto
    #[arg(long, help_heading = SETTINGS_HEADING, value_delimiter = ',', value_name = "W", default_value = "auto", value_parser = values::parse_threshold)]
    overlap_threshold: Vec<Auto<f64>>,
    /// The zero-based index of the pressure unknown in a block, or auto
    #[arg(long, help_heading = SETTINGS_HEADING, value_delimiter = ',', value_name = "K", default_value = "auto", value_parser = values::parse_index_or_auto)]
    pressure_index: Vec<Auto<usize>>,
    /// The order of a subdomain's triangular solves: by dependency level, or row by row
    #[arg(long, help_heading = SETTINGS_HEADING, value_delimiter = ',', default_values_t = [Settings::default().schedule], value_parser = values::create_enum_parser::<Schedule>())]
    schedule: Vec<Schedule>,
    /// The tolerance on the true relative residual, or on a workload's error against its reference [default: 1e-6; a workload's own]
    #[arg(long, help_heading = SETTINGS_HEADING, value_delimiter = ',', value_parser = values::parse_tolerance)]
    tol: Vec<f64>,
    /// The maximum number of iterations, or a workload's sweeps or steps [default: 1000; 200 for none; a workload's own]
    #[arg(long, visible_alias = "steps", help_heading = SETTINGS_HEADING, value_delimiter = ',', value_name = "N")]
    max_iter: Vec<usize>,
    /// The storage precision of matrix and factors; solutions are always verified in double precision
    #[arg(long, help_heading = SETTINGS_HEADING, value_delimiter = ',', default_values_t = [Settings::default().precision], value_parser = values::create_enum_parser::<Precision>())]
    precision: Vec<Precision>,
    /// The number of unknowns per cell, for files and grids [default: from the file; 3 for a grid]
    #[arg(long, help_heading = SETTINGS_HEADING, value_delimiter = ',', value_name = "B", value_parser = values::parse_block_size)]
    pub block_size: Vec<usize>,
    /// Threads of the native back end [default: all]
    #[arg(long, help_heading = SETTINGS_HEADING, value_delimiter = ',', value_name = "N", value_parser = values::parse_count)]
    threads: Vec<usize>,
    /// The OpenCL work-group size, or auto
    #[arg(long, help_heading = SETTINGS_HEADING, value_delimiter = ',', value_name = "N", default_value = "auto", value_parser = values::parse_count_or_auto)]
    work_group: Vec<Auto<usize>>,
}

impl SweepArguments {
    /// The named devices, or else all that have double precision.
    pub fn find_devices(&self) -> Result<Vec<Device>, Failure> {
        if self.devices.is_empty() {
            return Ok(devices::list_devices()?.into_iter().filter(|device| device.info().doubles).collect());
        }
        Ok(self.devices.iter().map(|name| Device::find(name, None)).collect::<Result<_, _>>()?)
    }

    /// Replaces `cpu` by one device for each thread count, and removes duplicates.
    pub fn expand_thread_counts(&self, selected: Vec<Device>) -> Result<Vec<Device>, Failure> {
        let mut devices = Vec::new();
        for device in selected {
            if device.info().kind == DeviceKind::Native && !self.threads.is_empty() {
                for &threads in &self.threads {
                    push_unique(&mut devices, Device::cpu(Some(threads))?);
                }
            } else {
                push_unique(&mut devices, device);
            }
        }
        Ok(devices)
    }

    pub fn build_sweep(&self, saved: SavedSettings, default_preconds: &[Precond]) -> Sweep {
        let krylov_methods: Vec<_> = self.krylov.iter().map(|krylov| krylov.0).collect();
        Sweep {
            preconds: override_list(
                saved.precond,
                if self.precond.is_empty() { default_preconds } else { &self.precond },
            ),
            krylov_methods: override_list(saved.krylov.map(Some), &krylov_methods),
            weights: override_list(saved.weights, &self.weights),
            parts: override_list(saved.parts.map(|count| Parts::Count(Auto(Some(count)))), &self.parts),
            overlaps: override_list(saved.overlap, &self.overlap),
            overlap_thresholds: override_list(
                saved.overlap_threshold.map(|weight| Auto(Some(weight))),
                &self.overlap_threshold,
            ),
            pressure_indices: override_list(saved.pressure_index.map(|index| Auto(Some(index))), &self.pressure_index),
            schedules: override_list(saved.schedule, &self.schedule),
            precisions: override_list(saved.precision, &self.precision),
            work_groups: override_list(saved.work_group.map(|size| Auto(Some(size))), &self.work_group),
            tolerances: self.tol.clone(),
            max_iterations: self.max_iter.clone(),
            ..Sweep::default()
        }
    }
}

fn override_list<T: Clone>(saved: Option<T>, flag_values: &[T]) -> Vec<T> {
    saved.map_or_else(|| flag_values.to_vec(), |value| vec![value])
}

fn push_unique(devices: &mut Vec<Device>, device: Device) {
    if !devices.iter().any(|other| other.info() == device.info()) {
        devices.push(device);
    }
}
