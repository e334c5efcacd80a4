//! The list of workloads. To register one, add a variant and its match arm.

use serde::Serialize;
use strum::{Display, EnumIter, EnumString, VariantNames};

use super::definition::{Method, Units, WorkloadDefinition};

/// A companion workload.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Display, EnumIter, EnumString, VariantNames)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
pub enum Workload {
    /// The Poisson equation by successive over-relaxation.
    Relaxation,
    /// Ocean tracer spin-up with transport matrices.
    Transport,
    /// Lattice Boltzmann flow in a driven cavity or a porous medium.
    Lbm,
    /// The FHP lattice gas in a channel.
    LatticeGas,
    /// A dam break by smoothed particle hydrodynamics.
    Sph,
    /// Delta-Eddington layer properties by column.
    Radiation,
    /// The dense matrix product.
    Gemm,
}

impl Workload {
    pub(super) fn get_definition(self) -> &'static WorkloadDefinition {
        match self {
            Self::Relaxation => &super::relaxation::DEFINITION,
            Self::Transport => &super::transport::DEFINITION,
            Self::Lbm => &super::lbm::DEFINITION,
            Self::LatticeGas => &super::lattice_gas::DEFINITION,
            Self::Sph => &super::sph::DEFINITION,
            Self::Radiation => &super::radiation::DEFINITION,
            Self::Gemm => &super::gemm::DEFINITION,
        }
    }

    /// All methods of the workload.
    pub fn list_methods(self) -> Vec<Method> {
        (self.get_definition().list_methods)()
    }

    pub(crate) fn get_units(self) -> Option<Units> {
        self.get_definition().units
    }

    /// The grids that run if the user names no input.
    pub fn default_grids(self) -> Vec<[usize; 3]> {
        self.get_definition().default_grids.to_vec()
    }
}
