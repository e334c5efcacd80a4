//! The option string through which other languages choose a device, settings and stopping criteria.

use std::path::PathBuf;
use std::str::FromStr;

use strum::VariantNames;

use super::{Device, Settings};
use crate::error::Error;
use crate::krylov::{Krylov, Stop};

const OPTION_NAMES: &str = "device, threads, precond, krylov, parts, overlap, overlap-threshold, pressure-index, \
    schedule, precision, work-group, weights, rebuild, repartition, repair, tol, abs-tol, max-iter, record";

/// A device, settings and stopping criteria, parsed from `name=value` pairs that whitespace separates.
///
/// The names are the flags of `darcybench solve`, `abs-tol` and `record`. The last value of a name wins.
///
/// ```
/// let options: darcybench::Options = "device=cpu threads=1 tol=5e-3".parse()?;
/// assert_eq!(options.stop.tolerance, 5e-3);
/// assert_eq!(options.select_device()?.info().compute_units, 1);
/// # Ok::<(), darcybench::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Options {
    /// A name for [`Device::find`]; `None` for [`Device::preferred`].
    pub device: Option<String>,
    /// Threads of the native back end; `None` for all.
    pub threads: Option<usize>,
    /// How to solve.
    pub settings: Settings,
    /// When a solve ends.
    pub stop: Stop,
    /// The file for [`Solver::record_to`](super::Solver::record_to).
    pub record: Option<PathBuf>,
}

impl Options {
    /// Sets one option. `name` may have `_` for `-`, as in settings files.
    ///
    /// Ranges that depend on the matrix or the device are checked by [`Solver::new`](super::Solver::new).
    pub fn set_option(&mut self, name: &str, value: &str) -> Result<(), Error> {
        let (settings, stop, option) = (&mut self.settings, &mut self.stop, OptionText { name, value });
        match name.replace('_', "-").as_str() {
            "device" if value.is_empty() => return Err(option.reject("cpu, gpu, opencl:N or a part of a name")),
            "device" => self.device = Some(value.into()),
            "threads" => self.threads = Some(option.parse_value("an integer >= 1")?),
            "precond" => settings.precond = option.parse_variant()?,
            "krylov" => settings.krylov = option.parse_or_auto(&Krylov::VARIANTS.join(", "))?,
            "parts" => settings.parts = option.parse_or_auto("an integer >= 1")?,
            "overlap" => settings.overlap = option.parse_value("an integer >= 0")?,
            "overlap-threshold" => settings.overlap_threshold = option.parse_or_auto("a number >= 0")?,
            "pressure-index" => settings.pressure_index = option.parse_or_auto("an integer >= 0")?,
            "schedule" => settings.schedule = option.parse_variant()?,
            "precision" => settings.precision = option.parse_variant()?,
            "work-group" => settings.work_group = option.parse_or_auto("an integer >= 1")?,
            "weights" => settings.weights = option.parse_variant()?,
            "rebuild" => settings.rebuild = option.parse_variant()?,
            "repartition" => settings.repartition = option.parse_variant()?,
            "repair" if matches!(value, "on" | "off") => settings.repair = value == "on",
            "repair" => return Err(option.reject("on or off")),
            "tol" => stop.tolerance = option.parse_value("a number, such as 1e-6")?,
            "abs-tol" => stop.absolute_tolerance = option.parse_value("a number >= 0")?,
            "max-iter" => stop.max_iterations = option.parse_value("an integer >= 0")?,
            "record" if value.is_empty() => return Err(option.reject("the path of a new file")),
            "record" => self.record = Some(value.into()),
            _ => return Err(Error::Invalid(format!("unknown option {name:?}; the options are {OPTION_NAMES}"))),
        }
        Ok(())
    }

    /// Finds the device that `device` and `threads` name.
    pub fn select_device(&self) -> Result<Device, Error> {
        match &self.device {
            Some(name) => Device::find(name, self.threads),
            None => Device::preferred(self.threads),
        }
    }
}

impl FromStr for Options {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let mut options = Self::default();
        for pair in text.split_whitespace() {
            let reject_pair = || Error::invalid_setting("an option", "name=value", format!("{pair:?}"));
            let (name, value) = pair.split_once('=').ok_or_else(reject_pair)?;
            options.set_option(name, value)?;
        }
        options.stop.check_tolerances()?;
        Ok(options)
    }
}

struct OptionText<'a> {
    name: &'a str,
    value: &'a str,
}

impl OptionText<'_> {
    fn reject(&self, expected: &str) -> Error {
        Error::invalid_setting(self.name, expected, format!("{:?}", self.value))
    }

    fn parse_value<T: FromStr>(&self, expected: &str) -> Result<T, Error> {
        self.value.parse().map_err(|_| self.reject(expected))
    }

    fn parse_or_auto<T: FromStr>(&self, expected: &str) -> Result<Option<T>, Error> {
        (self.value != "auto").then(|| self.parse_value(&format!("{expected} or auto"))).transpose()
    }

    fn parse_variant<T: FromStr + VariantNames>(&self) -> Result<T, Error> {
        self.parse_value(&format!("one of {}", T::VARIANTS.join(", ")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Precision, Precond, Schedule, UpdatePolicy, Weights};

    #[test]
    fn parses_every_option() {
        let text = "device=cpu threads=3 precond=ras krylov=fgmres parts=7 overlap=2 overlap-threshold=0.25 \
            pressure-index=1 schedule=rows precision=double work-group=64 weights=quasi-impes rebuild=never \
            repartition=always repair=off tol=5e-3 abs-tol=1e-9 max-iter=20 record=run.dbseq";
        let names: Vec<_> = text.split_whitespace().map(|pair| pair.split_once('=').unwrap().0).collect();
        assert_eq!(names.join(", "), OPTION_NAMES);
        let settings = Settings {
            precond: Precond::Ras,
            krylov: Some(Krylov::Fgmres),
            parts: Some(7),
            overlap: 2,
            overlap_threshold: Some(0.25),
            pressure_index: Some(1),
            schedule: Schedule::Rows,
            precision: Precision::Double,
            work_group: Some(64),
            weights: Weights::QuasiImpes,
            rebuild: UpdatePolicy::Never,
            repartition: UpdatePolicy::Always,
            repair: false,
            ..Settings::default()
        };
        let stop = Stop { tolerance: 5e-3, absolute_tolerance: 1e-9, max_iterations: 20 };
        let (device, record) = (Some("cpu".into()), Some("run.dbseq".into()));
        assert_eq!(text.parse(), Ok(Options { device, threads: Some(3), settings, stop, record }));
    }

    #[test]
    fn keeps_last_value_and_defaults() {
        for text in ["", " \t\n", "parts=4 parts=auto", "krylov=auto", "pressure-index=1\npressure_index=auto"] {
            assert_eq!(text.parse(), Ok(Options::default()), "{text:?}");
        }
    }

    #[test]
    fn names_bad_option_and_value() {
        for (text, expected) in [
            ("cpu", r#"an option must be name=value, got "cpu""#),
            ("tolerance=1", r#"unknown option "tolerance"; the options are device, threads,"#),
            ("device=", r#"device must be cpu, gpu, opencl:N or a part of a name, got """#),
            ("parts=-1", r#"parts must be an integer >= 1 or auto, got "-1""#),
            ("krylov=cg", r#"krylov must be bicgstab, fgmres or auto, got "cg""#),
            ("rebuild=yes", r#"rebuild must be one of auto, always, never, got "yes""#),
            ("repair=1", r#"repair must be on or off, got "1""#),
            ("tol=nan", "tolerance must be finite and >= 1e-100, got NaN"),
        ] {
            let message = text.parse::<Options>().unwrap_err().to_string();
            assert!(message.starts_with(expected), "{text}: {message}");
        }
    }
}
