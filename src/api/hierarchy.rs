//! Builds CPR's hierarchy, on the device where that is faster than the host.

use std::sync::Arc;
use std::time::Duration;

use super::{Device, Resolved, Settings};
use crate::amg::{PressureHierarchy, PressureStage, PressureSystem};
use crate::backend::layout::RowPermutation;
use crate::backend::opencl::LaunchConfig;
use crate::backend::opencl::amg_setup::DeviceHierarchy;
use crate::error::{Error, ErrorKind};
use crate::matrix::BlockRows;
use crate::runtime::PoolVec;
use crate::runtime::parallel::map_elements;

/// With fewer blocks, the device's launches take about as long as the host's whole set-up.
const MIN_DEVICE_BLOCK_COUNT: usize = 50_000;

/// A hierarchy in the matrix's own cell order, so that it need not wait for a partition.
pub enum UnpermutedHierarchy {
    Host(PressureHierarchy),
    Device { pressure_index: usize, scales: PoolVec<f32>, hierarchy: Box<DeviceHierarchy> },
}

impl UnpermutedHierarchy {
    /// `max_memory` keeps the set-up on the host, since the device's scratch memory is not known beforehand.
    pub fn new(
        device: &Device,
        config: Option<LaunchConfig>,
        settings: &Settings,
        system: PressureSystem,
    ) -> Result<Self, Error> {
        let suits_device = system.matrix.columns.len() >= MIN_DEVICE_BLOCK_COUNT && settings.max_memory.is_none();
        let config = config.filter(|config| suits_device && config.group_size > 1);
        let Some((device, config)) = device.opencl.zip(config) else { return Ok(Self::Host(system.build_hierarchy())) };
        match DeviceHierarchy::new(device, config.group_size, &system.matrix) {
            // The solver may still fit the device, since it needs no single buffer as large as the set-up's.
            Err(error) if error.kind() == ErrorKind::OutOfMemory => Ok(Self::Host(system.build_hierarchy())),
            result => {
                let PressureSystem { pressure_index, scales, .. } = system;
                Ok(Self::Device { pressure_index, scales, hierarchy: Box::new(result?) })
            }
        }
    }

    pub fn get_compile_time(&self) -> Duration {
        match self {
            Self::Host(_) => Duration::ZERO,
            Self::Device { hierarchy, .. } => hierarchy.get_compile_time(),
        }
    }

    pub fn permute_cells(self, matrix: &BlockRows, permutation: &RowPermutation) -> Result<Arc<PressureStage>, Error> {
        let RowPermutation { new_to_old, old_to_new, .. } = permutation;
        Ok(Arc::new(match self {
            Self::Host(hierarchy) => PressureStage::new(matrix.pattern(), hierarchy, new_to_old, old_to_new),
            Self::Device { pressure_index, scales, hierarchy } => PressureStage {
                pressure_index,
                scales: map_elements(new_to_old, |cell| scales[cell as usize]),
                multigrid: hierarchy.into_plan(new_to_old, old_to_new)?,
            },
        }))
    }
}

/// `resolved` must be CPR's settings.
pub fn create_pressure_system(matrix: &BlockRows, resolved: &Resolved, given_weights: &[f64]) -> PressureSystem {
    let pressure_index = resolved.pressure_index.expect("CPR has a pressure index");
    resolved.with_weights(matrix, given_weights, |weights| PressureSystem::new(matrix, pressure_index, weights))
}
