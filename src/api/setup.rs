//! The host's part of an analysis: partition, subdomains, layout and hierarchy, in one process or on one rank.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::hierarchy::{UnpermutedHierarchy, create_pressure_system};
use super::{Cutting, Device, Resolved, Settings};
use crate::amg::PressureStage;
use crate::backend::distributed::CommunicationPlan;
use crate::backend::layout::{Border, FsaiLayout, Layout, LayoutOptions, PreconditionerLayout, RowPermutation};
use crate::backend::opencl::LaunchConfig;
use crate::distributed::cluster::Cluster;
use crate::error::Error;
use crate::krylov::Krylov;
use crate::matrix::BlockRows;
use crate::partition::{CouplingGraph, DomainDecomposition, LocalIndexMap, Overlap, Partition, assign_ranks};
use crate::preconditioner::Precond;
use crate::runtime::ReuseScope;

/// All that a back end is created from.
pub struct Setup {
    pub layout: Arc<Layout>,
    /// `Some` under CPR.
    pub hierarchy: Option<Arc<PressureStage>>,
    /// The time by which loading the AMG set-up's OpenCL program delayed the set-up.
    pub compile_time: Duration,
    /// `Some` on a rank.
    pub communication_plan: Option<Arc<CommunicationPlan>>,
    /// `None` on the native back end.
    pub launch_config: Option<LaunchConfig>,
    /// The method whose vectors the layout has.
    pub krylov: Krylov,
    /// [`Self::estimate_cut_share`] of the matrix that was partitioned.
    pub initial_cut_share: f64,
}

impl Setup {
    /// `given_weights` may be empty.
    pub fn new(
        device: &Device,
        matrix: &BlockRows,
        settings: &Settings,
        given_weights: &[f64],
    ) -> Result<(Resolved, Self), Error> {
        let (resolved, launch_config) = device.resolve_launch_config(matrix, settings)?;
        let _scope = ReuseScope::enter();
        let builder = SetupBuilder { device, matrix, settings, resolved: &resolved, launch_config, given_weights };
        let mut setup = match device.cluster() {
            Some(cluster) => builder.build_on_rank(cluster)?,
            None => device.host_threads.run_parallel(|| builder.build_in_one_process())?,
        };
        setup.initial_cut_share = setup.estimate_cut_share(matrix);
        Ok((resolved, setup))
    }

    /// The share of the pressure coupling that lies between subdomains; 0 on a rank, which has only some of the rows.
    pub fn estimate_cut_share(&self, matrix: &BlockRows) -> f64 {
        let ilu = self.layout.get_ilu().filter(|ilu| self.layout.border.is_none() && ilu.subdomains.len() > 1);
        ilu.map_or(0.0, |ilu| ilu.decomposition.partition.estimate_cut_share(matrix, self.layout.pressure_index))
    }
}

struct SetupBuilder<'a> {
    device: &'a Device,
    matrix: &'a BlockRows,
    settings: &'a Settings,
    resolved: &'a Resolved,
    launch_config: Option<LaunchConfig>,
    given_weights: &'a [f64],
}

impl SetupBuilder<'_> {
    fn create_setup(&self, layout: Layout) -> Setup {
        let (launch_config, krylov) = (self.launch_config, self.resolved.krylov);
        Setup {
            layout: Arc::new(layout),
            hierarchy: None,
            compile_time: Duration::ZERO,
            communication_plan: None,
            launch_config,
            krylov,
            initial_cut_share: 0.0,
        }
    }

    fn build_in_one_process(&self) -> Result<Setup, Error> {
        let (matrix, options) = (self.matrix, self.get_layout_options());
        let build_hierarchy = || {
            let system = create_pressure_system(matrix, self.resolved, self.given_weights);
            UnpermutedHierarchy::new(self.device, self.launch_config, self.settings, system)
        };
        let ((layout, layout_end), (hierarchy, hierarchy_end)) = rayon::join(
            || (self.build_layout(options), Instant::now()),
            || ((options.precond == Precond::Cpr).then(build_hierarchy), Instant::now()),
        );
        let (layout, hierarchy) = (layout?, hierarchy.transpose()?);
        let compile_time = hierarchy.as_ref().map_or(Duration::ZERO, UnpermutedHierarchy::get_compile_time);
        let compile_time = compile_time.min(hierarchy_end.duration_since(layout_end));
        let hierarchy = hierarchy.map(|hierarchy| hierarchy.permute_cells(matrix, &layout.permutation)).transpose()?;
        Ok(Setup { hierarchy, compile_time, ..self.create_setup(layout) })
    }

    fn build_layout(&self, options: LayoutOptions) -> Result<Layout, Error> {
        let (matrix, pattern) = (self.matrix, self.matrix.pattern());
        let plan = self.resolved.pressure_index.map(|index| {
            let couplings = CouplingGraph::with_pressure_index(matrix, index);
            let partition = self.partition_cells(&couplings, self.resolved.parts);
            DomainDecomposition::new(pattern, &couplings, partition, self.get_overlap(), self.settings.schedule)
        });
        plan.iter().try_for_each(DomainDecomposition::check_factorization_cost)?;
        let storage =
            RowPermutation::new(pattern, plan.as_ref().map(|plan| &plan.partition), pattern.block_row_count());
        let mut layout = Layout::new(pattern, storage, plan, None, options);
        if options.precond == Precond::Ainv {
            layout.preconditioner = PreconditionerLayout::Fsai(Arc::new(FsaiLayout::new(matrix, &layout.permutation)));
        }
        Ok(layout)
    }

    /// Each rank takes whole subdomains of the partition that one process would make.
    fn build_on_rank(&self, cluster: &Cluster) -> Result<Setup, Error> {
        let (matrix, pattern, threads) = (self.matrix, self.matrix.pattern(), &self.device.host_threads);
        let (rank, is_preconditioned) = (cluster.rank() as u32, self.resolved.precond != Precond::None);
        let options = self.get_layout_options();
        let couplings = CouplingGraph::from_distributed(matrix, options.pressure_index, cluster);
        let subdomain_count = if is_preconditioned { self.resolved.parts } else { cluster.rank_count() };
        let (partition, subdomain_owners) = self.broadcast_partition(cluster, &couplings, subdomain_count);

        let owners: Vec<u32> =
            partition.cell_to_subdomain().iter().map(|&part| subdomain_owners[part as usize]).collect();
        let (index_map, plan) = threads.run_parallel(|| {
            let owned_cells = (0..).zip(&owners).filter(|&(_, &owner)| owner == rank).map(|(cell, _)| cell).collect();
            let (overlap, schedule) = (self.get_overlap(), self.settings.schedule);
            let is_owned = |subdomain: usize| subdomain_owners[subdomain] == rank;
            let plan = is_preconditioned
                .then(|| DomainDecomposition::from_subset(pattern, &couplings, partition, overlap, schedule, is_owned));
            (LocalIndexMap::new(pattern, owned_cells, plan.as_ref()), plan)
        });
        self.device.ranks.propagate_error(plan.iter().try_for_each(DomainDecomposition::check_factorization_cost))?;
        drop(couplings);
        release_freed_memory();

        let communication_plan = CommunicationPlan::new(cluster, matrix, index_map, &owners, is_preconditioned);
        let layout = threads.run_parallel(|| {
            let CommunicationPlan { index_map, local_pattern, halo, .. } = &communication_plan;
            let (plan, border_count) =
                plan.map(|plan| index_map.localize_decomposition(plan, local_pattern, &halo.collect_cells())).unzip();
            let storage =
                RowPermutation::new(local_pattern, plan.as_ref().map(|plan| &plan.partition), index_map.owned_count);
            let border = Border {
                halo: halo.clone().renumber_cells(|cell| storage.old_to_new[cell as usize]),
                subdomain_count: border_count.unwrap_or(0),
                replicated_ghost_count: index_map.replicated_ghosts().len(),
            };
            Layout::new(local_pattern, storage, plan, Some(border), options)
        });
        Ok(Setup { communication_plan: Some(Arc::new(communication_plan)), ..self.create_setup(layout) })
    }

    /// Rank 0's partition, and the rank of each subdomain. Ranks that each computed their own could disagree.
    fn broadcast_partition(
        &self,
        cluster: &Cluster,
        couplings: &CouplingGraph,
        subdomain_count: usize,
    ) -> (Partition, Vec<u32>) {
        let (mut subdomains, mut owners) = (Vec::new(), Vec::new());
        if cluster.is_root() {
            self.device.host_threads.run_parallel(|| {
                let partition = self.partition_cells(couplings, subdomain_count);
                owners = assign_ranks(couplings, &partition, self.device.rank_count());
                subdomains = partition.cell_to_subdomain().to_vec();
            });
        }
        (
            Partition::from_assignment(cluster.broadcast_vec(0, &subdomains).into_iter().collect(), subdomain_count),
            cluster.broadcast_vec(0, &owners),
        )
    }

    fn partition_cells(&self, couplings: &CouplingGraph, subdomain_count: usize) -> Partition {
        match self.settings.cutting {
            Cutting::Weighted if self.resolved.precond == Precond::Cpr => {
                Partition::for_second_stage(couplings, subdomain_count)
            }
            Cutting::Weighted => Partition::from_couplings(couplings, subdomain_count),
            Cutting::Ranges => Partition::from_ranges(self.matrix.block_row_count(), subdomain_count),
        }
    }

    fn get_overlap(&self) -> Overlap {
        let Resolved { precond, overlap, overlap_threshold, .. } = *self.resolved;
        Overlap { variant: precond.to_schwarz_variant(), depth: overlap, threshold: overlap_threshold }
    }

    /// Collective.
    fn get_layout_options(&self) -> LayoutOptions {
        let Resolved { precond, pressure_index, .. } = *self.resolved;
        LayoutOptions {
            block_size: self.matrix.block_size(),
            precond,
            pressure_index: pressure_index
                .unwrap_or_else(|| self.device.find_pressure_index(self.matrix, self.settings)),
            basis_size: self.resolved.krylov.basis_size(),
            opencl_spmv_shape: self.launch_config.map(|config| config.spmv_format),
        }
    }
}

/// The whole matrix's graphs outweigh a rank's own data, and glibc would keep their pages.
fn release_freed_memory() {
    drop(ReuseScope::enter());
    // SAFETY: it has no preconditions.
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    unsafe {
        libc::malloc_trim(0);
    }
}
