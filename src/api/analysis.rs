//! An analysed pattern, and the life cycle of its back end.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::precision_policy::PrecisionPolicy;
use super::reuse_policy::ReusePolicy;
use super::scaling::ScaledMatrix;
use super::setup::Setup;
use super::solve::CancellationCheck;
use super::{Device, Resolved, Settings};
use crate::backend::distributed::DistributedBackend;
use crate::backend::layout::StoragePrecision;
use crate::backend::{Backend, LocalBackend, Traffic, cpu, opencl};
use crate::error::{Error, ErrorKind};
use crate::matrix::{BlockRows, Pattern};
use crate::preconditioner::Precond;

/// A pattern, partitioned into subdomains and laid out in a device's memory. It serves every matrix on that pattern.
pub struct Analysis {
    pub(super) device: Device,
    /// As requested.
    pub(super) settings: Settings,
    pattern: Arc<Pattern>,
    pub(super) setup: Setup,
    pub(super) resolved: Resolved,
    /// `None` between a change of precision or of set-up and the next factorisation.
    pub(super) backend: Option<Box<dyn Backend>>,
    /// The caller's decoupling weights; empty if they are computed.
    pub(super) given_weights: Vec<f64>,
    /// `Some` in a single process, for a preconditioner with subdomains.
    pub(super) reuse_policy: Option<ReusePolicy>,
    pub(super) precision_policy: PrecisionPolicy,
    /// Hashes of the matrix that the set-up was last built from: of its sampled rows, and of all.
    pub(super) setup_hashes: [u64; 2],
    /// The hash of the current matrix's sampled rows.
    pub(super) matrix_hash: u64,
    /// Whether no matrix has been set since the analysis, so that a forced update would only repeat it.
    pub(super) is_analysed_matrix: bool,
    /// The scaling of the current matrix, and its factors on the back end; `None` while there are none.
    pub(super) scaled_matrix: ScaledMatrix,
    pub(super) factorisation: Option<FactorTimes>,
    pub(super) cancellation_check: Option<CancellationCheck>,
    analyse_time: Duration,
    pub(super) rebuild_time: Duration,
    pub(super) rebuild_count: usize,
    pub(super) compile_time: Duration,
}

#[derive(Clone, Copy, Default)]
pub(super) struct FactorTimes {
    pub upload_time: Duration,
    pub factor_time: Duration,
}

impl Device {
    /// Partitions the matrix's pattern into subdomains, and allocates the device's memory.
    ///
    /// The values only steer the partition and CPR's hierarchy, so the result is valid for any later values.
    pub fn analyse(&self, matrix: &BlockRows, settings: &Settings) -> Result<Analysis, Error> {
        self.analyse_with_weights(matrix, settings, Vec::new())
    }

    pub(super) fn analyse_with_weights(
        &self,
        matrix: &BlockRows,
        settings: &Settings,
        given_weights: Vec<f64>,
    ) -> Result<Analysis, Error> {
        let start = Instant::now();
        matrix.check_borrowed_values()?;
        let (resolved, setup) = Setup::new(self, matrix, settings, &given_weights)?;
        let has_policy = self.cluster().is_none() && resolved.precond.has_subdomains();
        let compile_time = setup.compile_time;
        let mut analysis = Analysis {
            device: self.clone(),
            settings: settings.clone(),
            pattern: Arc::clone(matrix.pattern()),
            setup,
            resolved,
            backend: None,
            given_weights,
            reuse_policy: has_policy.then(|| ReusePolicy::new(self.create_cost_model(matrix), resolved.precond)),
            precision_policy: PrecisionPolicy::default(),
            setup_hashes: [0; 2],
            matrix_hash: 0,
            is_analysed_matrix: true,
            scaled_matrix: ScaledMatrix::default(),
            factorisation: None,
            cancellation_check: None,
            analyse_time: Duration::ZERO,
            rebuild_time: Duration::ZERO,
            rebuild_count: 0,
            compile_time,
        };
        analysis.record_setup(matrix);
        match analysis.ensure_backend() {
            // `kk` needs about half the memory, and the default must not refuse a system that it can solve.
            Err(error)
                if error.kind() == ErrorKind::OutOfMemory
                    && settings.precond == Precond::Auto
                    && resolved.precond == Precond::Cpr =>
            {
                drop(analysis);
                analysis = self.analyse(matrix, &Settings { precond: Precond::Kk, ..settings.clone() })?;
            }
            result => result?,
        }
        analysis.analyse_time = start.elapsed().saturating_sub(analysis.compile_time);
        Ok(analysis)
    }
}

impl Analysis {
    /// Whether a matrix has the analysed pattern and block size.
    pub fn matches_pattern(&self, matrix: &BlockRows) -> bool {
        // `Arc` compares addresses first, so a shared pattern is not read.
        matrix.block_size() == self.setup.layout.block_size && *matrix.pattern() == self.pattern
    }

    /// The settings in effect, with every `auto` filled in.
    pub fn resolved(&self) -> Resolved {
        self.resolved
    }

    /// The time of the analysis, without compiling.
    pub fn analyse_time(&self) -> Duration {
        self.analyse_time
    }

    /// The total time of all rebuilds so far. No factor time includes it.
    pub fn rebuild_time(&self) -> Duration {
        self.rebuild_time
    }

    /// The number of rebuilds so far: of CPR's hierarchy, repartitions, and changes of preconditioner.
    pub fn rebuild_count(&self) -> usize {
        self.rebuild_count
    }

    /// The time to copy the current matrix to the device.
    pub fn upload_time(&self) -> Duration {
        self.factorisation.unwrap_or_default().upload_time
    }

    /// The time of all other work on the current matrix's values: copying, packing, rounding and factoring.
    pub fn factor_time(&self) -> Duration {
        self.factorisation.unwrap_or_default().factor_time
    }

    /// The time to open the device and to build or load its kernels.
    pub fn compile_time(&self) -> Duration {
        self.compile_time
    }

    /// The memory that factoring and solving hold on the device, the input matrix included.
    pub fn device_bytes(&self) -> u64 {
        self.backend.as_ref().map_or(0, |backend| backend.device_bytes())
    }

    /// What the ranks send each other; `None` in a single process.
    pub fn traffic(&self) -> Option<Traffic> {
        self.setup.communication_plan.as_ref().map(|plan| plan.traffic)
    }

    pub(super) fn get_storage_precision(&self) -> StoragePrecision {
        StoragePrecision::new(self.resolved.precision, self.setup.layout.block_size)
    }

    pub(super) fn ensure_backend(&mut self) -> Result<(), Error> {
        if self.backend.is_some() {
            return Ok(());
        }
        let local_backend = self.create_local_backend();
        let local_backend = self.device.ranks.propagate_error(local_backend)?;
        self.backend = Some(match self.device.cluster().zip(self.setup.communication_plan.clone()) {
            None => local_backend,
            Some((cluster, plan)) => {
                let (precond, block_size) = (self.resolved.precond, self.setup.layout.block_size);
                Box::new(DistributedBackend::new(cluster.clone(), local_backend, plan, precond, block_size))
            }
        });
        Ok(())
    }

    fn create_local_backend(&mut self) -> Result<Box<dyn LocalBackend>, Error> {
        self.check_memory_estimate()?;
        let (Setup { layout, hierarchy, communication_plan, .. }, widths) = (&self.setup, self.get_storage_precision());
        let Some((device, shape)) = self.device.opencl.zip(self.setup.launch_config) else {
            let mut backend = cpu::create_backend(Arc::clone(layout), widths, self.resolved.threads)?;
            hierarchy.iter().try_for_each(|hierarchy| backend.replace_hierarchy(Arc::clone(hierarchy)))?;
            return Ok(backend);
        };
        let pattern = communication_plan.as_ref().map_or(&self.pattern, |plan| &plan.local_pattern);
        let (backend, compile_time) =
            opencl::create_backend(device, shape, Arc::clone(layout), pattern, hierarchy.as_deref(), widths)?;
        self.compile_time += compile_time;
        Ok(backend)
    }

    pub(super) fn check_memory_estimate(&self) -> Result<(), Error> {
        let Some(limit_bytes) = self.settings.max_memory else { return Ok(()) };
        let (concurrent_subdomains, row_buffer_count) = match self.setup.launch_config {
            None => (Some(self.resolved.threads), self.resolved.threads),
            Some(config) => (None, if config.group_size == 1 { config.count_cpu_groups() } else { 0 }),
        };
        let (hierarchy, widths) = (self.setup.hierarchy.as_deref(), self.get_storage_precision());
        match self.setup.layout.estimate_device_bytes(hierarchy, widths, concurrent_subdomains, row_buffer_count) {
            required_bytes if required_bytes > limit_bytes => {
                Err(Error::MemoryLimit { required_bytes, limit_bytes, limit_name: "max_memory".into() })
            }
            _ => Ok(()),
        }
    }
}
