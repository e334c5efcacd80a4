//! Pressures and saturations some years into a waterflood.

use super::field::Field;
use super::fluid::{
    BAR, Fluid, GAS, GRAVITY, Gas, MOVABLE_SATURATION, OIL, REFERENCE_PRESSURE, RESIDUAL_SATURATION, SOLUBILITY, State,
    WATER,
};
use super::grid::Grid;
use super::noise::{Noise, compute_quantile, map_indices};
use super::rock::Rock;

/// The solution gas-oil ratio of undersaturated oil, relative to the saturated one.
const UNDERSATURATION: f64 = 0.8;

/// Hydrostatic equilibrium, perturbed by production: free gas appears where the pressure is low, and water
/// has swept the more permeable rock.
pub fn generate_states(field: &Field, grid: &Grid, rocks: &[Rock]) -> Vec<State> {
    let fluids = &field.fluids;
    let depths: Vec<f64> = rocks.iter().map(|rock| rock.depth).collect();
    let water_contact = compute_quantile(&depths, 1.0 - fluids.aquifer);
    let gas_contact = compute_quantile(&depths, if field.has_gas() { fluids.gas_cap } else { 0.0 });
    drop(depths);

    let [fronts, regional, local] = ["fronts", "regional", "local"].map(|name| Noise::new(field.seed, name));
    let arrival_times = map_indices(grid.cell_count(), |cell| {
        fronts.sample_smooth(grid.get_coordinates(cell), [14.0, 14.0, 8.0]) - 0.5 * rocks[cell].quality
    });
    let front_time = compute_quantile(&arrival_times, fluids.flooded);

    let without_free_gas = |water: f64, pressure: f64| match field.has_gas() {
        true => State { unknowns: [water, pressure, UNDERSATURATION * SOLUBILITY], gas: Gas::Dissolved },
        false => State { unknowns: [water, pressure, 0.0], gas: Gas::Absent },
    };
    let reference_fluid =
        Fluid::new(&without_free_gas(RESIDUAL_SATURATION[WATER], REFERENCE_PRESSURE), fluids.oil_viscosity);
    let gradients = reference_fluid.phases.map(|phase| phase.density.value * GRAVITY);

    map_indices(grid.cell_count(), |cell| {
        let (coordinates, depth) = (grid.get_coordinates(cell), rocks[cell].depth);
        let hydrostatic = gradients[OIL] * (depth.clamp(gas_contact, water_contact) - gas_contact)
            + gradients[GAS] * (depth - gas_contact).min(0.0)
            + gradients[WATER] * (depth - water_contact).max(0.0);
        let disturbance = regional.sample_smooth([coordinates[0], coordinates[1], 0], [30.0, 30.0, 1.0]);
        let local_disturbance = local.sample_smooth(coordinates, [8.0, 8.0, 12.0]);
        let pressure = REFERENCE_PRESSURE + hydrostatic + (2.0 * disturbance + 0.02 * local_disturbance) * BAR;

        let with_free_gas = |water: f64, gas: f64| State { unknowns: [water, pressure, gas], gas: Gas::Free };
        let swept = (0.6 * (front_time - arrival_times[cell])).clamp(0.0, 0.85);
        let water = RESIDUAL_SATURATION[WATER] + MOVABLE_SATURATION * swept;
        if depth >= water_contact {
            // Just past the end point, so that rounding cannot leave the oil mobile.
            without_free_gas(1.01 - RESIDUAL_SATURATION[OIL], pressure)
        } else if depth < gas_contact {
            with_free_gas(RESIDUAL_SATURATION[WATER], MOVABLE_SATURATION + 0.01)
        } else if field.has_gas() && disturbance + local_disturbance < -1.0 {
            with_free_gas(water, (-0.03 * (disturbance + local_disturbance + 1.0)).min(0.09))
        } else {
            without_free_gas(water, pressure)
        }
    })
}
