//! Validates the settings, and fills in those left to `auto`.

use super::cost_model::CostModel;
use super::precond_choice::choose_precond;
use super::{Device, DeviceKind, Settings};
use crate::backend::opencl::LaunchConfig;
use crate::distributed::RowDistribution;
use crate::error::Error;
use crate::krylov::Krylov;
use crate::matrix::BlockRows;
use crate::partition::{detect_pressure_index, detect_pressure_index_distributed};
use crate::preconditioner::{Precision, Precond, Weights};

/// The settings in effect. Those that the preconditioner does not use are 0, and its subdomain count is then 1.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Resolved {
    /// The preconditioner; never `Auto`.
    pub precond: Precond,
    /// The Krylov method.
    pub krylov: Krylov,
    /// CPR's decoupling weights, never `Auto`, unless the caller supplies them; `None` for other preconditioners.
    pub weights: Option<Weights>,
    /// The number of subdomains.
    pub parts: usize,
    /// The depth of each subdomain's overlap.
    pub overlap: usize,
    /// The minimum weight of an edge that the overlap follows.
    pub overlap_threshold: f64,
    /// The given or detected pressure unknown; `None` for `none` and `ainv`.
    pub pressure_index: Option<usize>,
    /// Double for some matrices after mixed precision has failed.
    pub precision: Precision,
    /// Work-items that share a subdomain; `None` on the native back end.
    pub work_group: Option<usize>,
    /// Native threads, of which a small system uses fewer than it may; or the OpenCL device's compute units.
    pub threads: usize,
}

/// The largest subdomain on a CPU, whose work vector and vector ranges still fit a core's cache.
const MAX_CPU_SUBDOMAIN_UNKNOWNS: usize = 24_000;
/// Larger subdomains on a GPU leave too few of them in local memory at once.
const DEFAULT_GPU_SUBDOMAIN_CELLS: usize = 480;
/// Smaller subdomains cost more iterations than their shorter triangular solves save.
const MIN_GPU_SUBDOMAIN_UNKNOWNS: usize = 144;
/// A compute unit solves a subdomain of this size no slower than two of half the size.
const LATENCY_BOUND_SUBDOMAIN_UNKNOWNS: usize = 350;
/// A CPU's large subdomains have little surface, and so can afford more of it in their overlap.
const CPU_OVERLAP_THRESHOLD: f64 = 0.05;
const GPU_OVERLAP_THRESHOLD: f64 = 0.1;
/// CPR leaves the transport and the wells to ILU, and those also follow edges whose pressure coupling is weak.
const CPU_CPR_OVERLAP_THRESHOLD: f64 = 0.0;
/// In a GPU's small subdomains, or with a large well's clique, that costs more in the factorisation than it saves.
const STRONG_CPR_OVERLAP_THRESHOLD: f64 = 0.5;
const MAX_OVERLAPPED_ROW_LENGTH: u32 = 128;
/// CPR and the approximate inverse have a few entries for each block, and index them in 32 bits.
const MAX_BLOCK_COUNT: usize = 400_000_000;

impl Device {
    /// The settings that would be in effect for a matrix on this device, without analysing it.
    pub fn resolve_settings(&self, matrix: &BlockRows, settings: &Settings) -> Result<Resolved, Error> {
        self.resolve_launch_config(matrix, settings).map(|(resolved, _)| resolved)
    }

    /// The launch configuration is `None` on the native back end.
    pub(super) fn resolve_launch_config(
        &self,
        matrix: &BlockRows,
        settings: &Settings,
    ) -> Result<(Resolved, Option<LaunchConfig>), Error> {
        let rank_count = self.rank_count();
        let (local_cell_count, block_size) = (matrix.block_row_count() / rank_count, matrix.block_size());
        let shape =
            self.opencl.map(|device| LaunchConfig::new(device, local_cell_count, settings.work_group)).transpose();
        let shape = self.ranks.propagate_error(shape)?;
        let sizes = [block_size, matrix.block_row_count(), matrix.pattern().block_count()];
        self.ranks
            .require_equal_settings((sizes, Settings { max_memory: None, work_group: None, ..settings.clone() }))?;
        // `auto` has the requirements of `kk`, and takes `cpr` only where that is possible.
        let is_auto = settings.precond == Precond::Auto;
        let settings = &Settings { precond: if is_auto { Precond::Kk } else { settings.precond }, ..settings.clone() };
        self.ranks.propagate_error(self.check_distribution(matrix, settings))?;
        check_settings(matrix, settings)?;
        let pressure_index = settings.precond.has_ilu().then(|| self.find_pressure_index(matrix, settings));
        let allows_cpr = self.cluster().is_none() && matrix.pattern().block_count() <= MAX_BLOCK_COUNT;
        let precond = match pressure_index {
            Some(index) if is_auto && allows_cpr => choose_precond(matrix, index, &self.create_cost_model(matrix)),
            _ => settings.precond,
        };

        let thread_count = self.choose_thread_count(matrix.entry_count() / rank_count);
        let gpu_shape = shape.filter(|shape| shape.subdomain_group_size > 1 && self.info.kind != DeviceKind::Cpu);
        let local_subdomain_count = match gpu_shape {
            Some(shape) => count_gpu_subdomains(local_cell_count, block_size, &shape, self.info.compute_units),
            None => count_cpu_subdomains(local_cell_count, block_size, thread_count),
        };
        let has_long_row = || {
            matrix.pattern().row_offsets().array_windows().any(|[start, end]| end - start > MAX_OVERLAPPED_ROW_LENGTH)
        };
        let default_threshold = match (gpu_shape, precond) {
            (Some(_), Precond::Cpr) => STRONG_CPR_OVERLAP_THRESHOLD,
            (None, Precond::Cpr) if has_long_row() => STRONG_CPR_OVERLAP_THRESHOLD,
            (None, Precond::Cpr) => CPU_CPR_OVERLAP_THRESHOLD,
            (Some(_), _) => GPU_OVERLAP_THRESHOLD,
            (None, _) => CPU_OVERLAP_THRESHOLD,
        };
        // Ranks on different devices must still share one partition.
        let (parts, threshold) = self.ranks.broadcast_value((
            settings.parts.unwrap_or(rank_count * local_subdomain_count),
            settings.overlap_threshold.unwrap_or(default_threshold),
        ));
        let resolved = Resolved {
            precond,
            krylov: settings.krylov.unwrap_or(if precond == Precond::Cpr { Krylov::Fgmres } else { Krylov::Bicgstab }),
            weights: pressure_index
                .filter(|_| precond == Precond::Cpr)
                .map(|index| settings.weights.resolve(matrix, index)),
            parts: if precond.has_subdomains() { parts } else { 1 },
            overlap: if precond.has_overlap() { settings.overlap } else { 0 },
            overlap_threshold: if precond.has_overlap() && settings.overlap > 0 { threshold } else { 0.0 },
            pressure_index,
            precision: settings.precision,
            work_group: shape.map(|shape| shape.subdomain_group_size),
            threads: if shape.is_some() { self.info.compute_units } else { thread_count },
        };
        Ok((resolved, shape))
    }

    pub(super) fn create_cost_model(&self, matrix: &BlockRows) -> CostModel {
        let is_cpu = matches!(self.info.kind, DeviceKind::Native | DeviceKind::Cpu);
        CostModel::new(matrix, is_cpu.then(|| self.choose_thread_count(matrix.entry_count())))
    }

    pub(super) fn find_pressure_index(&self, matrix: &BlockRows, settings: &Settings) -> usize {
        settings.pressure_index.unwrap_or_else(|| match self.cluster() {
            Some(cluster) => detect_pressure_index_distributed(matrix, cluster),
            None => detect_pressure_index(matrix),
        })
    }

    /// Checks that the device's ranks hold all rows between them.
    pub(super) fn check_stored_rows(&self, matrix: &BlockRows) -> Result<(), Error> {
        let local_rows = RowDistribution::from_cluster(self.cluster()).get_block_rows(matrix);
        match matrix.is_whole() || matrix.stored_rows() == local_rows {
            true => Ok(()),
            false => Err(Error::Invalid("the matrix was loaded across other ranks than the device's".into())),
        }
    }

    /// Checks that each rank can own whole subdomains.
    fn check_distribution(&self, matrix: &BlockRows, settings: &Settings) -> Result<(), Error> {
        self.check_stored_rows(matrix)?;
        let (precond, rank_count, cell_count) = (settings.precond, self.rank_count(), matrix.block_row_count());
        let supports_ranks = matches!(precond, Precond::None | Precond::Kk | Precond::BlockJacobi | Precond::Ras);
        if self.cluster().is_some() && !supports_ranks {
            return Err(Error::invalid_setting("precond", "none, kk, block-jacobi or ras on several ranks", precond));
        } else if cell_count < rank_count {
            let expected = format!("at most the matrix's {cell_count} cells");
            return Err(Error::invalid_setting("the rank count", expected, rank_count));
        }
        match settings.parts.filter(|&parts| precond.has_subdomains() && parts < rank_count && rank_count > 1) {
            Some(parts) => {
                let expected = format!("at least {rank_count}, since each rank owns whole subdomains");
                Err(Error::invalid_setting("parts", expected, parts))
            }
            None => Ok(()),
        }
    }
}

fn check_settings(matrix: &BlockRows, settings: &Settings) -> Result<(), Error> {
    let (precond, cell_count, block_size) = (settings.precond, matrix.block_row_count(), matrix.block_size());
    if let Some(parts) = settings.parts.filter(|parts| precond.has_subdomains() && !(1..=cell_count).contains(parts)) {
        return Err(Error::invalid_setting("parts", format!("from 1 to the matrix's {cell_count} cells"), parts));
    }
    if let Some(threshold) = settings.overlap_threshold.filter(|value| !(0.0..f64::INFINITY).contains(value)) {
        return Err(Error::invalid_setting("overlap_threshold", "finite and >= 0", threshold));
    }
    if let Some(index) = settings.pressure_index.filter(|&index| index >= block_size) {
        let expected = format!("0 to {} at block size {block_size}", block_size - 1);
        return Err(Error::invalid_setting("pressure_index", expected, index));
    }
    let block_count = matrix.pattern().block_count();
    if matches!(precond, Precond::Cpr | Precond::Ainv) && block_count > MAX_BLOCK_COUNT {
        let expected = format!("at most {MAX_BLOCK_COUNT} under {precond} (kk has no limit)");
        return Err(Error::invalid_setting("the block count", expected, block_count));
    }
    Ok(())
}

/// Subdomains whose work vector fits a core's cache, and the same number of them for each thread.
fn count_cpu_subdomains(cell_count: usize, block_size: usize, thread_count: usize) -> usize {
    (thread_count * (cell_count * block_size).div_ceil(thread_count * MAX_CPU_SUBDOMAIN_UNKNOWNS)).min(cell_count)
}

/// Whole waves of subdomains, each of which fits local memory with its overlap. A small system gets part of a wave.
fn count_gpu_subdomains(cell_count: usize, block_size: usize, shape: &LaunchConfig, compute_units: usize) -> usize {
    let target_cells = DEFAULT_GPU_SUBDOMAIN_CELLS.min(shape.count_local_rows(block_size) / 3).max(1);
    let wave_size = shape.count_resident_subdomains(block_size);
    let wave_count = (cell_count as f64 / (target_cells * wave_size) as f64).round().max(1.0) as usize;
    let count_for = |unknown_count: usize| cell_count.div_ceil(unknown_count / block_size.min(3));
    let latency_bound_count = count_for(LATENCY_BOUND_SUBDOMAIN_UNKNOWNS).next_multiple_of(compute_units);
    (wave_count * wave_size).min(latency_bound_count).min(count_for(MIN_GPU_SUBDOMAIN_UNKNOWNS))
}
