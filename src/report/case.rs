//! One linear solve, by darcybench or by a peer, and its comparable times.

use super::peers::PeerRow;
use super::statistics::Estimate;
use crate::bench::UNPRECONDITIONED_MAX_ITERATIONS;
use crate::measure::{Measurement, Record};
use crate::{Krylov, Precond, Status, Stop};

/// The `variant` of a case in double precision that otherwise has the default settings.
pub const DOUBLE_VARIANT: &str = "precision=double";

#[derive(Clone, Copy)]
pub enum CaseSource<'a> {
    Darcybench(&'a Measurement),
    Peer(&'a PeerRow),
}

pub struct Case<'a> {
    pub source: CaseSource<'a>,
    pub series_index: usize,
    pub system_index: usize,
    /// The settings that differ from the defaults, such as `parts=112 schedule=rows`, except the thread count.
    pub variant: String,
    pub status: Status,
    pub iteration_count: usize,
    pub analyse_ms: Option<f64>,
}

/// The phases that a time includes.
#[derive(Clone, Copy, PartialEq)]
pub enum Phases {
    /// Time to solution. For an unpreconditioned case, which seldom converges, time per iteration.
    Compute,
    /// Time to solution, upload and download.
    WithCopies,
    /// Time to solution and the analysis.
    WithAnalysis,
}

/// The name of the time that [`Phases::Compute`] selects.
pub fn get_metric_name(precond: Precond) -> &'static str {
    if precond == Precond::None { "time per iteration" } else { "time to solution" }
}

impl<'a> Case<'a> {
    pub fn from_measured(measured: &'a Measurement, series_index: usize, system_index: usize) -> Self {
        let Record { ref chosen, precond, max_iter, status, iterations, analyse_ms, .. } = measured.record;
        let default_limit =
            if precond == Precond::None { UNPRECONDITIONED_MAX_ITERATIONS } else { Stop::default().max_iterations };
        let limit = if max_iter == default_limit { String::new() } else { format!("max-iter={max_iter}") };
        let (source, variant) = (CaseSource::Darcybench(measured), format!("{chosen} {limit}").trim().into());
        Self { source, series_index, system_index, variant, status, iteration_count: iterations, analyse_ms }
    }

    pub fn from_peer_row(row: &'a PeerRow, series_index: usize, system_index: usize) -> Self {
        let (source, variant, analyse_ms) = (CaseSource::Peer(row), String::new(), Some(row.analyse_ms));
        Self {
            source,
            series_index,
            system_index,
            variant,
            status: row.status,
            iteration_count: row.iterations,
            analyse_ms,
        }
    }

    pub fn as_measured(&self) -> Option<&'a Measurement> {
        if let CaseSource::Darcybench(measured) = self.source { Some(measured) } else { None }
    }

    pub fn as_record(&self) -> Option<&'a Record> {
        self.as_measured().map(|measured| &measured.record)
    }

    pub fn get_thread_count(&self) -> Option<usize> {
        self.as_record()?.threads
    }

    pub fn is_comparable_to(&self, precond: Precond) -> bool {
        match self.source {
            CaseSource::Darcybench(measured) => measured.record.get_requested_precond() == precond,
            CaseSource::Peer(row) => row.is_comparable_to(precond),
        }
    }

    pub fn is_unpreconditioned(&self) -> bool {
        self.is_comparable_to(Precond::None)
    }

    /// The residual of a preconditioned peer that reports convergence but misses the tolerance.
    fn get_excess_residual(&self) -> Option<f64> {
        let CaseSource::Peer(row) = self.source else { return None };
        let claims_convergence = row.status == Status::Converged && !self.is_unpreconditioned();
        (claims_convergence && !row.is_within_tolerance()).then_some(row.residual)
    }

    /// An unpreconditioned case only has to iterate; any other must converge.
    pub fn is_success(&self) -> bool {
        match self.status {
            Status::Converged => self.get_excess_residual().is_none(),
            Status::MaxIterations | Status::Stagnated | Status::Diverged => self.is_unpreconditioned(),
            _ => false,
        }
    }

    /// The iteration count, marked if the iterations are FGMRES's, which do half the work of BiCGStab's.
    pub fn format_iterations(&self) -> String {
        let is_fgmres = self.as_record().is_some_and(|record| record.krylov == Krylov::Fgmres);
        format!("{}{}", self.iteration_count, if is_fgmres { " fgmres" } else { "" })
    }

    pub fn format_status(&self) -> String {
        match self.get_excess_residual() {
            Some(residual) => format!("failed: residual {residual:.1e}"),
            None => format!("{}{}", if self.is_success() { "" } else { "failed: " }, self.status),
        }
    }

    /// `None` if the case failed or did not time all of `phases`.
    pub fn compute_time_ms(&self, phases: Phases) -> Option<Estimate> {
        let analyse_ms = if phases == Phases::WithAnalysis { self.analyse_ms? } else { 0.0 };
        let sum_phases = |factor_ms: f64, solve_ms: f64, copy_ms: f64| match phases {
            _ if self.is_unpreconditioned() => solve_ms / self.iteration_count as f64,
            Phases::WithCopies => factor_ms + solve_ms + copy_ms,
            Phases::Compute | Phases::WithAnalysis => factor_ms + solve_ms + analyse_ms,
        };
        let time = match self.source {
            // `solve_ms` includes the failed attempt, so it gives no time per iteration.
            CaseSource::Darcybench(case) if case.record.precision_fallback && self.is_unpreconditioned() => {
                return None;
            }
            CaseSource::Darcybench(Measurement { record, samples, .. }) => {
                let copy_ms = record.upload_ms.unwrap_or(0.0) + record.download_ms.unwrap_or(0.0);
                let run_times =
                    samples.iter().map(|run| sum_phases(run.factor_ms, run.solve_ms, run.upload_ms + run.download_ms));
                Estimate::from_samples(sum_phases(record.factor_ms?, record.solve_ms?, copy_ms), run_times)
            }
            // The drivers do not time their copies.
            CaseSource::Peer(_) if phases == Phases::WithCopies => return None,
            CaseSource::Peer(row) => Estimate::from(sum_phases(row.factor_ms, row.solve_ms, 0.0)),
        };
        (self.is_success() && time.value > 0.0 && time.value.is_finite()).then_some(time)
    }

    /// Orders cases from the fastest to the slowest; those without a time come last.
    pub fn compare_time(&self, other: &Case) -> std::cmp::Ordering {
        let get_ms = |case: &Case| case.compute_time_ms(Phases::Compute).map_or(f64::INFINITY, |time| time.value);
        get_ms(self).total_cmp(&get_ms(other))
    }

    pub fn compute_speedup(&self, baseline: &Case, phases: Phases) -> Option<Estimate> {
        let speedup = baseline.compute_time_ms(phases)? / self.compute_time_ms(phases)?;
        Some(if std::ptr::eq(self, baseline) { Estimate::from(1.0) } else { speedup })
    }
}
