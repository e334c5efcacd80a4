//! The parameters of a synthetic reservoir.

use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

use crate::matrix::ShapeError;
use crate::runtime::memory::find_exceeded_memory_limit;

/// Upper bound on [`Wells::perforations`].
pub const MAX_PERFORATIONS: usize = 45;

/// Keeps the block count of any field within 32 bits.
const MAX_CELLS: usize = 250_000_000;
const CELL_WIDTH_RANGE: RangeInclusive<f64> = 1.0..=1e4;
const LAYER_THICKNESS_RANGE: RangeInclusive<f64> = 0.01..=100.0;

/// An invalid or oversized field.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[allow(missing_docs)]
#[non_exhaustive]
pub enum GenerateError {
    #[error("a grid needs from 1 to {MAX_CELLS} cells, but it is {}x{}x{}", .0[0], .0[1], .0[2])]
    Grid([usize; 3]),
    #[error("the field's grid is {field:?}, but the permeability's is {permeability:?}")]
    GridMismatch { field: [usize; 3], permeability: [usize; 3] },
    #[error("the block size of a synthetic field is 2 (oil and water) or 3 (with gas), not {0}")]
    BlockSize(usize),
    #[error("{parameter} is {value}, but must be between {min} and {max}")]
    ParameterOutOfRange { parameter: &'static str, value: f64, min: f64, max: f64 },
    #[error("estimated memory {} MB exceeds the available {} MB; try a smaller grid", required_bytes / 1_000_000, total_bytes / 1_000_000)]
    OutOfMemory { required_bytes: u64, total_bytes: u64 },
    #[error("the field gives no valid matrix: {0}")]
    Shape(#[from] ShapeError),
}

/// A synthetic reservoir.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Field {
    /// Cells along x, y and z, the inactive ones included.
    pub grid: [usize; 3],
    /// 2 for oil and water, 3 for oil, water and gas.
    #[serde(default = "get_default_block_size")]
    pub block_size: usize,
    /// Another seed gives another field of the same size and kind.
    #[serde(default = "get_default_seed")]
    pub seed: u64,
    /// Rock properties.
    #[serde(default)]
    pub geology: Geology,
    /// Fluid properties and the time step.
    #[serde(default)]
    pub fluids: Fluids,
    /// Well placement and controls.
    #[serde(default)]
    pub wells: Wells,
}

fn get_default_block_size() -> usize {
    Field::DEFAULT_BLOCK_SIZE
}

fn get_default_seed() -> u64 {
    Field::DEFAULT_SEED
}

/// The rock of a field.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Geology {
    /// A cell's width, in metres.
    pub cell_width: f64,
    /// The typical thickness of a layer, in metres.
    pub layer_thickness: f64,
    /// The median horizontal permeability, in millidarcy.
    pub permeability: f64,
    /// The standard deviation of permeability, in orders of magnitude.
    pub contrast: f64,
    /// The width of a sand body, in cells.
    pub correlation: f64,
    /// The typical ratio of vertical to horizontal permeability.
    pub vertical_ratio: f64,
    /// The fraction of cells that are inactive.
    pub inactive: f64,
    /// The fraction of faces between layers that are sealed by shale.
    pub barriers: f64,
    /// The number of faults, limited to one per four cells along an axis.
    pub faults: usize,
}

/// The fluids of a field, and the time step.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Fluids {
    /// The time step, in days. A longer one gives a harder system.
    pub time_step: f64,
    /// The viscosity of oil without gas, in centipoise.
    pub oil_viscosity: f64,
    /// The fraction of cells below the oil zone.
    pub aquifer: f64,
    /// The fraction of cells above the oil zone, with block size 3.
    pub gas_cap: f64,
    /// The fraction of cells that injected water has reached.
    pub flooded: f64,
}

/// The wells of a field.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Wells {
    /// There is one well for this many active cells, and at least two if they fit.
    pub cells_per_well: usize,
    /// The perforations of the longest wells.
    pub perforations: usize,
    /// The fraction of wells under rate control, which couples their perforations. The others have a fixed pressure.
    pub rate_controlled: f64,
    /// The number of wells that branch off another, and share a cell with it.
    pub sidetracks: usize,
}

impl Default for Geology {
    fn default() -> Self {
        Self {
            cell_width: 50.0,
            layer_thickness: 3.0,
            permeability: 100.0,
            contrast: 0.8,
            correlation: 12.0,
            vertical_ratio: 0.1,
            inactive: 0.1,
            barriers: 0.05,
            faults: 4,
        }
    }
}

impl Default for Fluids {
    fn default() -> Self {
        Self { time_step: 5.0, oil_viscosity: 2.0, aquifer: 0.2, gas_cap: 0.08, flooded: 0.3 }
    }
}

impl Default for Wells {
    fn default() -> Self {
        Self { cells_per_well: 3000, perforations: 20, rate_controlled: 0.75, sidetracks: 0 }
    }
}

impl Field {
    /// Oil, water and gas.
    pub const DEFAULT_BLOCK_SIZE: usize = 3;
    /// The seed of a field that specifies none.
    pub const DEFAULT_SEED: u64 = 1;

    /// A field with the default geology, fluids and wells.
    pub fn new(grid: [usize; 3], block_size: usize, seed: u64) -> Self {
        Self { grid, block_size, seed, geology: Geology::default(), fluids: Fluids::default(), wells: Wells::default() }
    }

    /// A name such as `synthetic-60x60x20-b3-s1`, from the grid, the block size and the seed.
    pub fn format_name(&self) -> String {
        let [nx, ny, nz] = self.grid;
        format!("synthetic-{nx}x{ny}x{nz}-b{}-s{}", self.block_size, self.seed)
    }

    /// This field on a grid of uniform cells of these sizes in metres, without faults, barriers or inactive cells.
    pub(super) fn to_cartesian(&self, [dx, dy, dz]: [f64; 3]) -> Result<Self, GenerateError> {
        check_ranges([
            ("the cell size along x, in metres,", dx, CELL_WIDTH_RANGE),
            ("the cell size along y, in metres,", dy, CELL_WIDTH_RANGE),
            ("the cell size along z, in metres,", dz, LAYER_THICKNESS_RANGE),
        ])?;
        // A square cell of this width has the same equivalent radius in Peaceman's well index.
        let cell_width = ((dx * dx + dy * dy) / 2.0).sqrt();
        let geology = Geology { cell_width, inactive: 0.0, barriers: 0.0, faults: 0, ..Geology::default() };
        Ok(Self { geology, ..self.clone() })
    }

    pub(super) fn has_gas(&self) -> bool {
        self.block_size == 3
    }

    pub(super) fn check_parameters(&self) -> Result<(), GenerateError> {
        let cell_count = count_grid_cells(self.grid)?;
        if !(2..=3).contains(&self.block_size) {
            return Err(GenerateError::BlockSize(self.block_size));
        }
        self.validate_parameters()?;
        self.check_memory(cell_count)
    }

    fn validate_parameters(&self) -> Result<(), GenerateError> {
        let Self { geology, fluids, wells, .. } = self;
        let parameters: [(&'static str, f64, RangeInclusive<f64>); _] = [
            ("geology.cell_width", geology.cell_width, CELL_WIDTH_RANGE),
            ("geology.layer_thickness", geology.layer_thickness, LAYER_THICKNESS_RANGE),
            ("geology.permeability", geology.permeability, 1e-3..=1e5),
            ("geology.contrast", geology.contrast, 0.0..=3.0),
            ("geology.correlation", geology.correlation, 1.0..=1e4),
            ("geology.vertical_ratio", geology.vertical_ratio, 1e-6..=10.0),
            ("geology.inactive", geology.inactive, 0.0..=0.9),
            ("geology.barriers", geology.barriers, 0.0..=1.0),
            ("fluids.time_step", fluids.time_step, 1e-3..=1e4),
            ("fluids.oil_viscosity", fluids.oil_viscosity, 0.1..=1e4),
            ("fluids.aquifer", fluids.aquifer, 0.0..=0.5),
            ("fluids.gas_cap", fluids.gas_cap, 0.0..=0.4),
            ("fluids.flooded", fluids.flooded, 0.0..=1.0),
            ("wells.cells_per_well", wells.cells_per_well as f64, 300.0..=1e9),
            ("wells.perforations", wells.perforations as f64, 1.0..=MAX_PERFORATIONS as f64),
            ("wells.rate_controlled", wells.rate_controlled, 0.0..=1.0),
        ];
        check_ranges(parameters)
    }

    fn check_memory(&self, cell_count: usize) -> Result<(), GenerateError> {
        // About 20 bytes for every grid cell; an active one adds seven blocks, its rock and its state.
        let bytes_per_active_cell = 7 * (8 * self.block_size * self.block_size + 4) + 100;
        let required_bytes =
            (cell_count as f64 * (20.0 + (1.0 - self.geology.inactive) * bytes_per_active_cell as f64)) as u64;
        find_exceeded_memory_limit(required_bytes)
            .map_or(Ok(()), |total_bytes| Err(GenerateError::OutOfMemory { required_bytes, total_bytes }))
    }
}

pub(super) fn count_grid_cells(grid: [usize; 3]) -> Result<usize, GenerateError> {
    let cell_count = grid.into_iter().fold(1, usize::saturating_mul);
    if (1..=MAX_CELLS).contains(&cell_count) { Ok(cell_count) } else { Err(GenerateError::Grid(grid)) }
}

fn check_ranges(
    parameters: impl IntoIterator<Item = (&'static str, f64, RangeInclusive<f64>)>,
) -> Result<(), GenerateError> {
    match parameters.into_iter().find(|(_, value, range)| !range.contains(value)) {
        Some((parameter, value, range)) => {
            Err(GenerateError::ParameterOutOfRange { parameter, value, min: *range.start(), max: *range.end() })
        }
        None => Ok(()),
    }
}
