//! Well trajectories, controls and perforation rates.

use std::collections::HashSet;

use super::dual::Dual;
use super::field::Field;
use super::fluid::{BAR, DAY, Fluid, GAS, OIL, State, WATER};
use super::grid::{Grid, shift_coordinates};
use super::noise::Noise;
use super::rock::Rock;

const MAX_DRAWDOWN: f64 = 40.0 * BAR;
const GAS_EXPANSION: f64 = 200.0;
/// Inactive cells, faults and the boundary may shorten a trajectory.
const MAX_TRAJECTORY_ATTEMPTS: usize = 32;

/// The connection between a well and a cell.
pub struct Perforation {
    pub cell: usize,
    well_index: f64,
    /// The wellbore pressure at the start of the time step.
    pressure: f64,
}

/// A producer, or an injector of water.
pub struct Well {
    pub perforations: Vec<Perforation>,
    is_injector: bool,
    /// The target rate in surface m³/s, or `None` under pressure control.
    pub rate: Option<f64>,
}

/// A well's flows at one Newton iterate, by perforation.
pub struct Inflow {
    /// Each component's flow into the well, with its derivatives by the cell's unknowns at a fixed well pressure.
    pub flows: Vec<[Dual; 3]>,
    /// Each component's flow for a unit of drawdown.
    pub productivities: Vec<[f64; 3]>,
    /// The derivatives of the well's pressure by the cell's unknowns; empty if that pressure is fixed.
    pub pressure_derivatives: Vec<[f64; 3]>,
}

/// Places a field's wells and sets their controls.
pub fn generate_wells(field: &Field, grid: &Grid, rocks: &[Rock], states: &[State]) -> Vec<Well> {
    let parameters = &field.wells;
    let well_count = (grid.cell_count() / parameters.cells_per_well).max(2);
    let mut perforated_cells = HashSet::new();
    let mut wells: Vec<Well> = Vec::new();
    for index in 0..well_count {
        let noise = Noise::new(field.seed, "wells").derive_stream(index);
        let parent = wells.last().filter(|_| index % 2 == 1 && index / 2 < parameters.sidetracks);
        let junction = parent.map(|parent| parent.perforations[parent.perforations.len() / 2].cell);
        // Half of the wells have the full length, so that the longest row does not depend on the seed.
        let length = parameters.perforations
            - if index % 4 < 2 { 0 } else { noise.sample_index(0, parameters.perforations.div_ceil(2)) };
        let trajectories = (0..MAX_TRAJECTORY_ATTEMPTS).map(|attempt| {
            trace_trajectory(grid, noise.derive_stream(1).derive_stream(attempt), junction, length, &perforated_cells)
        });
        let Some(cells) = trajectories.min_by_key(|cells| length - cells.len()).filter(|cells| !cells.is_empty())
        else {
            continue;
        };
        perforated_cells.extend(cells.iter().copied());

        let perforations = cells.into_iter().map(|cell| Perforation {
            cell,
            well_index: rocks[cell].compute_well_index(field.geology.cell_width),
            pressure: 0.0,
        });
        let mut well = Well { perforations: perforations.collect(), is_injector: index % 3 == 2, rate: None };
        let rate = well.set_drawdown(noise.sample_uniform(2, 200.0, 2000.0) / DAY, |cell| {
            Fluid::new(&states[cell], field.fluids.oil_viscosity)
        });
        // In impermeable rock, a rate does not determine the well's pressure.
        well.rate = (rate != 0.0 && (index as f64) < parameters.rate_controlled * well_count as f64).then_some(rate);
        wells.push(well);
    }
    wells
}

/// Up to `length` cells on a vertical trajectory, which continues horizontally if there are too few layers.
fn trace_trajectory(
    grid: &Grid,
    noise: Noise,
    junction: Option<usize>,
    length: usize,
    perforated_cells: &HashSet<usize>,
) -> Vec<usize> {
    let [nx, ny, nz] = grid.size;
    let top = noise.sample_index(0, nz.saturating_sub(length) + 1);
    let mut coordinates =
        junction.map_or([noise.sample_index(1, nx), noise.sample_index(2, ny), top], |cell| grid.get_coordinates(cell));
    let landing_layer = match junction {
        Some(_) => coordinates[2],
        None if length <= nz => nz - 1,
        None => noise.sample_index(3, nz),
    };
    let (axis, step) = (noise.sample_index(4, 2), if noise.sample_index(5, 2) == 0 { -1 } else { 1 });
    let mut cells = Vec::from_iter(junction);
    while cells.len() < length && coordinates[axis] < grid.size[axis] {
        cells.extend(
            grid.find_cell(coordinates)
                .filter(|cell| !perforated_cells.contains(cell) && !grid.is_next_to_fault(coordinates)),
        );
        coordinates = if coordinates[2] < landing_layer {
            shift_coordinates(coordinates, 2, 1)
        } else {
            shift_coordinates(coordinates, axis, step)
        };
    }
    cells
}

/// The controlled rate: liquids, plus the approximate reservoir volume of gas.
fn compute_voidage(components: &[Dual; 3]) -> Dual {
    components[OIL] + components[WATER] + components[GAS] * (1.0 / GAS_EXPANSION)
}

impl Well {
    fn compute_productivity(&self, perforation: &Perforation, fluid: &Fluid) -> [Dual; 3] {
        let mobilities =
            if self.is_injector { fluid.compute_injection_mobilities() } else { fluid.compute_production_mobilities() };
        mobilities.map(|mobility| mobility * perforation.well_index)
    }

    /// Sets a uniform drawdown that gives the rate `target`, up to [`MAX_DRAWDOWN`]. Returns the resulting rate.
    fn set_drawdown(&mut self, target: f64, evaluate_fluid: impl Fn(usize) -> Fluid) -> f64 {
        let productivity = |perforation: &Perforation| {
            compute_voidage(&self.compute_productivity(perforation, &evaluate_fluid(perforation.cell))).value
        };
        let total: f64 = self.perforations.iter().map(productivity).sum();
        let drawdown = (target / total).min(MAX_DRAWDOWN);
        let drawdown = if self.is_injector { -drawdown } else { drawdown };
        for perforation in &mut self.perforations {
            perforation.pressure = evaluate_fluid(perforation.cell).pressure().value - drawdown;
        }
        total * drawdown
    }

    /// The flows are linear in the well's pressure, so a rate fixes that pressure exactly. Its derivatives then give
    /// the Schur complement that a simulator adds to the matrix.
    pub fn compute_inflow(&self, evaluate_fluid: impl Fn(usize) -> Fluid) -> Inflow {
        let (productivities, drawdowns): (Vec<[Dual; 3]>, Vec<Dual>) = (self.perforations.iter())
            .map(|perforation| {
                let fluid = evaluate_fluid(perforation.cell);
                (self.compute_productivity(perforation, &fluid), fluid.pressure() - perforation.pressure)
            })
            .unzip();
        let compute_flows = |pressure_change: f64| -> Vec<[Dual; 3]> {
            let pairs = productivities.iter().zip(&drawdowns);
            pairs
                .map(|(productivity, &drawdown)| productivity.map(|term| term * (drawdown - pressure_change)))
                .collect()
        };
        let mut flows = compute_flows(0.0);
        let mut pressure_derivatives = Vec::new();
        if let Some(rate) = self.rate {
            let total: f64 = productivities.iter().map(|term| compute_voidage(term).value).sum();
            let excess = flows.iter().map(|flow| compute_voidage(flow).value).sum::<f64>() - rate;
            flows = compute_flows(excess / total);
            pressure_derivatives = flows
                .iter()
                .map(|flow| compute_voidage(flow).derivatives.map(|derivative| derivative / total))
                .collect();
        }
        let productivities = productivities.iter().map(|term| term.map(|component| component.value)).collect();
        Inflow { flows, productivities, pressure_derivatives }
    }
}
