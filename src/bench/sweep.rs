//! Expands lists of settings into the cases of a study.

use std::fmt::{self, Debug, Display};
use std::str::FromStr;

use crate::measure::Case;
use crate::workloads::Method;
use crate::{Device, DeviceKind, Krylov, Precision, Precond, Schedule, Settings, Stop, UpdatePolicy, Weights};

/// The default iteration limit without a preconditioner: such solves seldom converge, and this suffices for timing.
pub const UNPRECONDITIONED_MAX_ITERATIONS: usize = 200;

/// A setting's value, or `None` for `auto`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Auto<T>(pub Option<T>);

impl<T: FromStr> FromStr for Auto<T> {
    type Err = T::Err;

    fn from_str(text: &str) -> Result<Self, T::Err> {
        if text == "auto" { Ok(Self(None)) } else { text.parse().map(|value| Self(Some(value))) }
    }
}

impl<T: Debug> Display for Auto<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Some(value) => value.fmt(formatter),
            None => formatter.write_str("auto"),
        }
    }
}

/// A subdomain count, `auto`, or `tune` to search for it.
#[derive(Clone, Copy, Debug, PartialEq)]
#[allow(missing_docs)]
pub enum Parts {
    Count(Auto<usize>),
    Tuned,
}

impl Display for Parts {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Count(count) => Display::fmt(count, formatter),
            Self::Tuned => formatter.write_str("tune"),
        }
    }
}

/// The values to try for each of [`Settings`] and [`Stop`]. An empty list leaves a setting at its default.
#[derive(Clone, Debug, Default)]
#[allow(missing_docs)]
pub struct Sweep {
    pub preconds: Vec<Precond>,
    pub krylov_methods: Vec<Option<Krylov>>,
    pub weights: Vec<Weights>,
    pub rebuild_policies: Vec<UpdatePolicy>,
    pub repartition_policies: Vec<UpdatePolicy>,
    pub repair_flags: Vec<bool>,
    pub methods: Vec<Method>,
    pub parts: Vec<Parts>,
    pub overlaps: Vec<usize>,
    pub overlap_thresholds: Vec<Auto<f64>>,
    pub pressure_indices: Vec<Auto<usize>>,
    pub schedules: Vec<Schedule>,
    pub precisions: Vec<Precision>,
    pub work_groups: Vec<Auto<usize>>,
    pub tolerances: Vec<f64>,
    pub max_iterations: Vec<usize>,
}

impl Sweep {
    /// The Cartesian product of devices and settings, in which each setting expands only the cases that it applies to.
    pub fn build_cases(&self, devices: &[Device]) -> Vec<Case> {
        let mut cases = CaseList(Vec::new());
        for &precond in &remove_duplicates(&self.preconds) {
            cases.0.extend(devices.iter().map(|device| create_default_case(device, devices, precond)));
        }
        for &method in &remove_duplicates(&self.methods) {
            for device in devices.iter().filter(|device| method.supports_device(device)) {
                let case = create_default_case(device, devices, Precond::None);
                cases.0.push(Case { method: Some(method), stop: method.get_default_stop(), ..case });
            }
        }
        let has_matrix = |case: &Case| case.method.is_none_or(|method| method.has_matrix);
        let has_overlap = |case: &Case| case.settings.precond.has_overlap();
        let has_subdomains = |case: &Case| case.settings.precond.has_subdomains();
        let has_overlap_layers = |case: &Case| has_overlap(case) && case.settings.overlap > 0;
        let has_triangular_solves = |case: &Case| case.settings.precond.has_ilu();
        let is_opencl = |case: &Case| !is_native(&case.device);
        let is_preconditioned = |case: &Case| case.settings.precond != Precond::None;
        let format_krylov = |krylov: Option<Krylov>| krylov.map_or("auto".into(), |krylov| krylov.to_string());
        let format_switch = |is_on| if is_on { "on" } else { "off" }.to_owned();
        let format_tolerance = |tolerance: f64| format!("{tolerance:e}");
        cases
            .expand_formatted_setting(
                "krylov",
                &self.krylov_methods,
                format_krylov,
                is_preconditioned,
                |case, krylov| case.settings.krylov = krylov,
            )
            .expand_setting("weights", &self.weights, Case::may_run_cpr, |case, weights| {
                case.settings.weights = weights
            })
            .expand_setting("rebuild", &self.rebuild_policies, Case::may_run_cpr, |case, policy| {
                case.settings.rebuild = policy
            })
            .expand_setting("repartition", &self.repartition_policies, is_preconditioned, |case, policy| {
                case.settings.repartition = policy
            })
            .expand_formatted_setting("repair", &self.repair_flags, format_switch, is_preconditioned, |case, is_on| {
                case.settings.repair = is_on
            })
            .expand_setting("parts", &self.parts, has_subdomains, |case, parts| match parts {
                Parts::Count(Auto(count)) => case.settings.parts = count,
                Parts::Tuned => case.is_tuned = true,
            })
            .expand_setting("overlap", &self.overlaps, has_overlap, |case, overlap| case.settings.overlap = overlap)
            .expand_setting("threshold", &self.overlap_thresholds, has_overlap_layers, |case, threshold| {
                case.settings.overlap_threshold = threshold.0
            })
            .expand_setting("pressure-index", &self.pressure_indices, has_subdomains, |case, index| {
                case.settings.pressure_index = index.0
            })
            .expand_setting("schedule", &self.schedules, has_triangular_solves, |case, schedule| {
                case.settings.schedule = schedule
            })
            .expand_setting("precision", &self.precisions, has_matrix, |case, precision| {
                case.settings.precision = precision
            })
            .expand_setting("work-group", &self.work_groups, is_opencl, |case, size| case.settings.work_group = size.0)
            .expand_formatted_setting(
                "tol",
                &self.tolerances,
                format_tolerance,
                |_| true,
                |case, tolerance| case.stop.tolerance = tolerance,
            )
            .expand_setting("max-iter", &self.max_iterations, |_| true, |case, limit| case.stop.max_iterations = limit)
            .0
    }
}

struct CaseList(Vec<Case>);

impl CaseList {
    /// Replaces each case that satisfies `applies_to` by one case per distinct value.
    fn expand_setting<T: Copy + PartialEq + Display>(
        self,
        name: &str,
        values: &[T],
        applies_to: impl Fn(&Case) -> bool,
        set_value: impl Fn(&mut Case, T),
    ) -> Self {
        self.expand_formatted_setting(name, values, |value| value.to_string(), applies_to, set_value)
    }

    fn expand_formatted_setting<T: Copy + PartialEq>(
        self,
        name: &str,
        values: &[T],
        format_value: impl Fn(T) -> String,
        applies_to: impl Fn(&Case) -> bool,
        set_value: impl Fn(&mut Case, T),
    ) -> Self {
        let values = remove_duplicates(values);
        let mut cases = Vec::new();
        for case in self.0 {
            if values.is_empty() || !applies_to(&case) {
                cases.push(case);
                continue;
            }
            for &value in &values {
                let mut case = case.clone();
                set_value(&mut case, value);
                if values.len() > 1 {
                    case.variant = format!("{} {name}={}", case.variant, format_value(value)).trim_start().into();
                }
                cases.push(case);
            }
        }
        Self(cases)
    }
}

fn create_default_case(device: &Device, devices: &[Device], precond: Precond) -> Case {
    let has_thread_sweep = is_native(device) && devices.iter().filter(|device| is_native(device)).count() > 1;
    let (mut settings, mut stop) = (Settings { precond, ..Settings::default() }, Stop::default());
    if precond == Precond::None {
        // These cases are compared by time per iteration, which needs one method.
        settings.krylov = Some(Krylov::Bicgstab);
        stop.max_iterations = UNPRECONDITIONED_MAX_ITERATIONS;
    }
    let variant = if has_thread_sweep { format!("threads={}", device.info().compute_units) } else { String::new() };
    Case { variant, ..Case::new(device.clone(), settings, stop) }
}

fn is_native(device: &Device) -> bool {
    device.info().kind == DeviceKind::Native
}

fn remove_duplicates<T: Copy + PartialEq>(values: &[T]) -> Vec<T> {
    (0..values.len()).filter(|&index| !values[..index].contains(&values[index])).map(|index| values[index]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn list_labels(sweep: &Sweep, thread_counts: &[usize]) -> Vec<String> {
        let devices: Vec<_> = thread_counts.iter().map(|&count| Device::cpu(Some(count)).unwrap()).collect();
        sweep.build_cases(&devices).iter().map(|case| format!("{}/{}", case.settings.precond, case.variant)).collect()
    }

    #[test]
    fn expands_only_cases_that_a_setting_applies_to() {
        let sweep = Sweep {
            preconds: vec![Precond::None, Precond::Ilu0, Precond::BlockJacobi, Precond::Kk],
            parts: [Some(4), None, Some(4)].map(|count| Parts::Count(Auto(count))).into(),
            overlaps: vec![0, 1],
            overlap_thresholds: vec![Auto(Some(0.0)), Auto(Some(0.1))],
            work_groups: vec![Auto(Some(32)), Auto(Some(64))],
            ..Sweep::default()
        };
        let expected = [
            "none/",
            "ilu0/",
            "block-jacobi/parts=4",
            "block-jacobi/parts=auto",
            "kk/parts=4 overlap=0",
            "kk/parts=4 overlap=1 threshold=0.0",
            "kk/parts=4 overlap=1 threshold=0.1",
            "kk/parts=auto overlap=0",
            "kk/parts=auto overlap=1 threshold=0.0",
            "kk/parts=auto overlap=1 threshold=0.1",
        ];
        assert_eq!(list_labels(&sweep, &[1]), expected);
    }

    #[test]
    fn labels_native_cases_by_thread_count() {
        let sweep = Sweep { preconds: vec![Precond::Kk], tolerances: vec![1e-2], ..Sweep::default() };
        assert_eq!(list_labels(&sweep, &[1, 2]), ["kk/threads=1", "kk/threads=2"]);
    }

    #[test]
    fn lowers_default_iteration_limit_without_preconditioner() {
        let list_limits = |max_iterations| {
            let sweep = Sweep { preconds: vec![Precond::None, Precond::Kk], max_iterations, ..Sweep::default() };
            sweep
                .build_cases(&[Device::cpu(Some(1)).unwrap()])
                .iter()
                .map(|case| case.stop.max_iterations)
                .collect::<Vec<_>>()
        };
        assert_eq!(list_limits(vec![]), [200, 1000]);
        assert_eq!(list_limits(vec![500]), [500, 500]);
    }
}
