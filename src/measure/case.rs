//! A benchmark case: one device, one set of settings and one stopping criterion.

use std::fmt;

use super::sample::to_milliseconds;
use super::{FORMAT_VERSION, ProblemMetadata, Record, RunEnvironment};
use crate::workloads::Method;
use crate::{Device, DeviceKind, Krylov, Precision, Precond, Settings, Status, Stop};

/// One configuration to run on a problem.
#[derive(Clone)]
#[non_exhaustive]
pub struct Case {
    /// The device to run on.
    pub device: Device,
    /// The preconditioner and its settings.
    pub settings: Settings,
    /// The stopping criterion.
    pub stop: Stop,
    /// The settings that distinguish it from the other cases of its study, such as `parts=100`.
    pub variant: String,
    /// Whether a search selects the subdomain count and the other settings that are left to `auto`.
    pub is_tuned: bool,
    /// The companion workload's method; `None` for a linear solve.
    pub method: Option<Method>,
}

impl fmt::Display for Case {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let method = self.method.map_or(self.settings.precond.to_string(), |method| method.to_string());
        let method = format!("{method} {}", self.variant);
        write!(formatter, "{} on {}", method.trim_end(), self.device.info().id)
    }
}

impl Case {
    /// Creates a linear solve case that is not part of a sweep.
    pub fn new(device: Device, settings: Settings, stop: Stop) -> Self {
        Self { device, settings, stop, variant: String::new(), is_tuned: false, method: None }
    }

    /// Whether `record`, which belongs to this case's study, was produced by this case.
    pub fn matches_record(&self, record: &Record) -> bool {
        record.device_id == self.device.info().id
            && record.get_requested_precond() == self.settings.precond
            && record.method == self.method.map(|method| method.to_string())
            && record.variant == self.variant
    }

    /// Whether CPR's settings apply.
    pub(crate) fn may_run_cpr(&self) -> bool {
        matches!(self.settings.precond, Precond::Cpr | Precond::Auto)
    }

    /// Formats the requested settings that differ from the defaults, for [`Record::chosen`].
    pub(crate) fn format_overrides(&self) -> String {
        let Settings { precond, parts, overlap, overlap_threshold, precision, work_group, schedule, .. } =
            self.settings;
        let default = Settings::default();
        let Settings { krylov, weights, rebuild, repartition, repair, .. } = self.settings;
        // An unpreconditioned case runs BiCGStab by default.
        let krylov = krylov.filter(|&krylov| (precond, krylov) != (Precond::None, Krylov::Bicgstab));
        let is_opencl = self.device.info().kind != DeviceKind::Native;
        let overrides = [
            krylov.map(|krylov| format!("krylov={krylov}")),
            (weights != default.weights && self.may_run_cpr()).then(|| format!("weights={weights}")),
            (rebuild != default.rebuild && self.may_run_cpr()).then(|| format!("rebuild={rebuild}")),
            (repartition != default.repartition).then(|| format!("repartition={repartition}")),
            (!repair).then(|| "repair=off".into()),
            (schedule != default.schedule && precond.has_ilu()).then(|| format!("schedule={schedule}")),
            self.is_tuned.then(|| "parts=tune".into()),
            parts.filter(|_| precond.has_subdomains()).map(|count| format!("parts={count}")),
            (overlap != default.overlap && precond.has_overlap()).then(|| format!("overlap={overlap}")),
            overlap_threshold.filter(|_| precond.has_overlap()).map(|weight| format!("overlap-threshold={weight}")),
            self.settings
                .pressure_index
                .filter(|_| precond.has_subdomains())
                .map(|index| format!("pressure-index={index}")),
            work_group.filter(|_| is_opencl).map(|size| format!("work-group={size}")),
            (precision != default.precision).then(|| format!("precision={precision}")),
        ];
        overrides.into_iter().flatten().collect::<Vec<_>>().join(" ")
    }

    /// The case's stopping criterion, with at most `iteration_limit` iterations.
    pub(crate) fn limit_iterations(&self, iteration_limit: usize) -> Stop {
        Stop { max_iterations: self.stop.max_iterations.min(iteration_limit), ..self.stop }
    }

    /// Creates a record of the requested settings, without any results.
    pub(super) fn create_record(&self, metadata: &ProblemMetadata, environment: &RunEnvironment) -> Record {
        let info = self.device.info();
        let RunEnvironment { host, processor, core_count, version, command } = environment.clone();
        let has_matrix = self.method.is_none_or(|method| method.has_matrix);
        Record {
            workload: metadata.workload.clone(),
            matrix: metadata.name.clone(),
            unknowns: metadata.unknown_count,
            entries: metadata.entry_count,
            block_size: metadata.block_size,
            rhs: metadata.rhs_origin.clone(),
            fingerprint: metadata.fingerprint.clone(),
            tol: self.stop.tolerance,
            device: info.name.clone(),
            threads: None,
            ranks: self.device.rank_count(),
            precond: self.settings.precond,
            parts: self.settings.parts,
            overlap: self.method.is_none().then_some(self.settings.overlap),
            overlap_threshold: self.settings.overlap_threshold,
            pressure_index: self.settings.pressure_index,
            precision: if has_matrix { self.settings.precision } else { Precision::Double },
            status: Status::DeviceError,
            iterations: 0,
            residual: None,
            read_ms: to_milliseconds(metadata.read_time),
            analyse_ms: None,
            rebuild_ms: None,
            compile_ms: None,
            upload_ms: None,
            factor_ms: None,
            solve_ms: None,
            download_ms: None,
            iteration_ms: None,
            device_bytes: None,
            halo_bytes: None,
            neighbours: None,
            synthetic: metadata.is_synthetic,
            device_id: info.id.clone(),
            work_group: self.settings.work_group,
            max_iter: self.stop.max_iterations,
            variant: self.variant.clone(),
            chosen: self.format_overrides(),
            runs: 0,
            error: None,
            schedule: self.settings.schedule,
            krylov: self.settings.krylov.unwrap_or_default(),
            weights: None,
            precond_auto: self.settings.precond == Precond::Auto,
            spread: None,
            noisy: false,
            stable: false,
            analysis_reused: false,
            device_kind: info.kind,
            driver: info.driver.clone(),
            host,
            processor,
            cores: core_count,
            version,
            command,
            format_version: FORMAT_VERSION,
            method: self.method.map(|method| method.to_string()),
            result_norm: None,
            warning: None,
            precision_fallback: false,
            reference_error: None,
            throughput: None,
            porosity: None,
            permeability: None,
            tortuosity: None,
            model_share: None,
        }
    }
}
