//! The black-oil model: accumulation and flux terms as functions of a cell's unknowns, in SI units.

use std::array::from_fn;

use super::dual::Dual;

/// Phases and components, in the order of a cell's equations.
pub const OIL: usize = 0;
pub const WATER: usize = 1;
pub const GAS: usize = 2;

pub const BAR: f64 = 1e5;
pub const DAY: f64 = 86_400.0;
pub const GRAVITY: f64 = 9.806_65;
pub const REFERENCE_PRESSURE: f64 = 250.0 * BAR;

/// Below these saturations a phase does not flow.
pub const RESIDUAL_SATURATION: [f64; 3] = [0.2, 0.15, 0.03];
/// The saturation range in which both oil and water are mobile.
pub const MOVABLE_SATURATION: f64 = 1.0 - RESIDUAL_SATURATION[OIL] - RESIDUAL_SATURATION[WATER];
/// The saturated solution gas-oil ratio at the reference pressure.
pub const SOLUBILITY: f64 = 110.0;

const SURFACE_DENSITY: [f64; 3] = [860.0, 1030.0, 0.85];
/// The inverse formation volume factor, at the reference pressure and without dissolved gas.
const SHRINKAGE: [f64; 3] = [0.98, 0.97, 220.0];
const COMPRESSIBILITY: [f64; 3] = [1.2e-4 / BAR, 4.5e-5 / BAR, 3.5e-3 / BAR];
const ROCK_COMPRESSIBILITY: f64 = 4e-5 / BAR;
/// Relative change of the oil's shrinkage and inverse viscosity per unit of the solution gas-oil ratio.
const SWELLING: f64 = 2e-3;
const VISCOSITY_REDUCTION: f64 = 1e-2;
const END_POINT_PERMEABILITY: [f64; 3] = [0.9, 0.5, 0.7];
const CENTIPOISE: f64 = 1e-3;
const WATER_VISCOSITY: f64 = 0.4 * CENTIPOISE;
const GAS_VISCOSITY: f64 = 0.025 * CENTIPOISE;
const CAPILLARY_PRESSURE: f64 = 0.1 * BAR;

/// The meaning of a cell's third unknown.
#[derive(Clone, Copy)]
pub enum Gas {
    /// The model has two phases, and no third unknown.
    Absent,
    /// The gas saturation; the oil is saturated.
    Free,
    /// The solution gas-oil ratio; there is no free gas.
    Dissolved,
}

/// The unknowns of one cell: water saturation, oil pressure and gas, in OPM Flow's order.
#[derive(Clone, Copy)]
pub struct State {
    pub unknowns: [f64; 3],
    pub gas: Gas,
}

/// One phase in one cell.
#[derive(Clone, Copy)]
pub struct Phase {
    pub pressure: Dual,
    pub density: Dual,
    /// Relative permeability over viscosity, in surface volumes.
    pub mobility: Dual,
    saturation: Dual,
    shrinkage: Dual,
}

/// The fluids of one cell.
pub struct Fluid {
    pub phases: [Phase; 3],
    dissolved: Dual,
}

impl Fluid {
    #[inline(always)]
    pub fn new(state: &State, oil_viscosity: f64) -> Self {
        let [water, pressure, third] = from_fn(|index| Dual::from_unknown(index, state.unknowns[index]));
        let (gas, dissolved) = match state.gas {
            Gas::Absent => (Dual::default(), Dual::default()),
            Gas::Free => (third, pressure * (SOLUBILITY / REFERENCE_PRESSURE)),
            Gas::Dissolved => (Dual::default(), third),
        };
        let saturations = [Dual::from_constant(1.0) - water - gas, water, gas];
        let viscosities = [oil_viscosity * CENTIPOISE, WATER_VISCOSITY, GAS_VISCOSITY];
        let mut phases: [Phase; 3] = from_fn(|phase| {
            let shrinkage = ((pressure - REFERENCE_PRESSURE) * COMPRESSIBILITY[phase] + 1.0) * SHRINKAGE[phase];
            // Corey's curves.
            let permeability =
                ((saturations[phase] - RESIDUAL_SATURATION[phase]) * (1.0 / MOVABLE_SATURATION)).square_positive_part();
            let mobility = permeability * shrinkage * (END_POINT_PERMEABILITY[phase] / viscosities[phase]);
            let density = shrinkage * SURFACE_DENSITY[phase];
            Phase { pressure, density, mobility, saturation: saturations[phase], shrinkage }
        });

        let (oil, swollen) = (&mut phases[OIL], dissolved * -SWELLING + 1.0);
        oil.shrinkage = oil.shrinkage * swollen;
        oil.mobility = oil.mobility * swollen * (dissolved * VISCOSITY_REDUCTION + 1.0);
        oil.density = oil.shrinkage * (dissolved * SURFACE_DENSITY[GAS] + SURFACE_DENSITY[OIL]);
        let drained = (Dual::from_constant(1.0 - RESIDUAL_SATURATION[OIL]) - water) * (1.0 / MOVABLE_SATURATION);
        phases[WATER].pressure = pressure - drained.square_positive_part() * CAPILLARY_PRESSURE;
        Self { phases, dissolved }
    }

    pub fn pressure(&self) -> Dual {
        self.phases[OIL].pressure
    }

    /// Surface volumes of each component in a unit of uncompressed pore volume.
    pub fn compute_accumulation(&self) -> [Dual; 3] {
        let pores = (self.pressure() - REFERENCE_PRESSURE) * ROCK_COMPRESSIBILITY + 1.0;
        convert_phases_to_components(
            self.phases.map(|phase| pores * phase.saturation * phase.shrinkage),
            self.dissolved,
        )
    }

    /// The component mobilities at a producer.
    pub fn compute_production_mobilities(&self) -> [Dual; 3] {
        convert_phases_to_components(self.phases.map(|phase| phase.mobility), self.dissolved)
    }

    /// The component mobilities at an injector, which is surrounded by water and residual oil.
    pub fn compute_injection_mobilities(&self) -> [Dual; 3] {
        let water = self.phases[WATER].shrinkage * (END_POINT_PERMEABILITY[WATER] / WATER_VISCOSITY);
        [Dual::default(), water, Dual::default()]
    }

    /// The component fluxes to a neighbour, with their derivatives with respect to this cell's unknowns and then
    /// the neighbour's. Mobilities are upwinded by phase.
    #[inline(always)]
    pub fn compute_flux(&self, other: &Self, depth_difference: f64, transmissibility: f64) -> [[Dual; 3]; 2] {
        let mut fluxes = [[Dual::default(); 3]; 2];
        for phase in [OIL, WATER, GAS] {
            let (local, neighbour) = (&self.phases[phase], &other.phases[phase]);
            let half_head = 0.5 * GRAVITY * depth_difference;
            let potentials =
                [local.pressure + local.density * half_head, neighbour.pressure - neighbour.density * half_head];
            let potential_differences =
                [potentials[0] - potentials[1].to_constant(), potentials[0].to_constant() - potentials[1]];
            let (upwind_side, upwind) = if potential_differences[0].value >= 0.0 { (0, self) } else { (1, other) };
            if upwind.phases[phase].mobility.value == 0.0 {
                continue;
            }
            for (side, fluxes) in fluxes.iter_mut().enumerate() {
                let select_derivatives =
                    |property: Dual| if side == upwind_side { property } else { property.to_constant() };
                let flux =
                    select_derivatives(upwind.phases[phase].mobility) * potential_differences[side] * transmissibility;
                fluxes[phase] = fluxes[phase] + flux;
                if phase == OIL {
                    fluxes[GAS] = flux * select_derivatives(upwind.dissolved);
                }
            }
        }
        fluxes
    }
}

/// Adds the gas that is dissolved in the oil phase to the gas component.
fn convert_phases_to_components([oil, water, gas]: [Dual; 3], dissolved: Dual) -> [Dual; 3] {
    [oil, water, gas + oil * dissolved]
}
