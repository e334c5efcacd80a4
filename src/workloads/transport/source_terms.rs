//! The source terms `q(y)`, which couple the cells of one water column. All rates are per time step.

use bytemuck::{Pod, Zeroable};
use strum::{Display, EnumString, IntoStaticStr, VariantArray};

use super::Ocean;
use super::calendar::{DAYS_PER_YEAR, ModelTime, STEPS_PER_YEAR};

/// The two tracers of a cell, interleaved, so that one pass over a matrix serves both.
pub type Tracers = [f64; 2];

/// The half-lives of iodine-131 and caesium-137.
pub const HALF_LIVES_IN_DAYS: [f64; 2] = [8.02, 11_019.0];

/// In mmol of phosphorus per cubic metre: 2 per year.
const MAX_UPTAKE: f64 = 2.0 / STEPS_PER_YEAR as f64;
/// The fraction of dissolved organic phosphorus that is remineralised: 0.5 per year.
const REMINERALISATION: f64 = 0.5 / STEPS_PER_YEAR as f64;
/// The fraction of the uptake that stays dissolved. The rest sinks.
const DISSOLVED_FRACTION: f64 = 0.67;
/// The half-saturation constant of the nutrient.
const NUTRIENT_HALF_SATURATION: f64 = 0.5;
/// The half-saturation constant of light, relative to an overhead sun.
const LIGHT_HALF_SATURATION: f64 = 0.2;
/// The light attenuation coefficient, per metre.
const ATTENUATION: f64 = 0.02;
/// Layers that begin above this depth have light.
const EUPHOTIC_METRES: f64 = 120.0;
/// Beneath them, the sinking flux falls as this power of the depth.
const SINKING_EXPONENT: f64 = 0.858;

/// The biogeochemical model of the two tracers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString, IntoStaticStr, VariantArray)]
pub enum Model {
    /// Iodine-131 and caesium-137, which decay.
    #[strum(to_string = "i-cs")]
    Decay,
    /// A nutrient and dissolved organic phosphorus, with light-limited uptake and sinking.
    #[strum(to_string = "n-dop")]
    Nutrients,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Layer {
    thickness: f64,
    /// The fraction of the surface's light that reaches its middle.
    light: f64,
    /// The fraction of the sinking flux that dissolves in it.
    dissolution: f64,
}

/// A model's coefficients on one ocean.
pub struct SourceTerms {
    pub model: Model,
    pub column_offsets: Vec<u32>,
    /// The cosine and sine of each column's latitude.
    pub latitudes: Vec<[f64; 2]>,
    pub layers: Vec<Layer>,
    /// The relative change per step of each decaying tracer.
    pub decay: [f64; 2],
}

impl SourceTerms {
    pub fn new(ocean: &Ocean, model: Model) -> Self {
        let layer = |top: &mut f64, &thickness: &f64| {
            let (light, dissolution) = if *top < EUPHOTIC_METRES {
                ((-ATTENUATION * (*top + thickness / 2.0)).exp(), 0.0)
            } else {
                (0.0, 1.0 - (*top / (*top + thickness)).powf(SINKING_EXPONENT))
            };
            *top += thickness;
            Some(Layer { thickness, light, dissolution })
        };
        let latitudes = ocean.columns.iter().map(|column| column.latitude.to_radians());
        Self {
            model,
            column_offsets: ocean.compute_column_offsets(),
            latitudes: latitudes.map(|latitude| [latitude.cos(), latitude.sin()]).collect(),
            layers: ocean.thicknesses.iter().scan(0.0, layer).collect(),
            decay: HALF_LIVES_IN_DAYS.map(|days| 0.5f64.powf(DAYS_PER_YEAR / STEPS_PER_YEAR as f64 / days) - 1.0),
        }
    }

    /// The nutrient cycle's constants, for the OpenCL compiler.
    pub fn format_defines() -> String {
        format!(
            "-DMAX_UPTAKE={MAX_UPTAKE:e} -DREMINERALISATION={REMINERALISATION:e} \
             -DDISSOLVED_FRACTION={DISSOLVED_FRACTION:e} \
             -DNUTRIENT_HALF_SATURATION={NUTRIENT_HALF_SATURATION:e} \
             -DLIGHT_HALF_SATURATION={LIGHT_HALF_SATURATION:e}"
        )
    }

    pub fn column_count(&self) -> usize {
        self.latitudes.len()
    }

    pub fn cell_range(&self, column: usize) -> std::ops::Range<usize> {
        self.column_offsets[column] as usize..self.column_offsets[column + 1] as usize
    }

    /// Fallout that decreases with depth and latitude, or the ocean's mean phosphorus.
    pub fn build_initial_tracers(&self) -> Vec<Tracers> {
        let value = |column: usize, layer: usize| match self.model {
            Model::Decay => [(1.0 + self.latitudes[column][0]) / (1 + layer * layer) as f64; 2],
            Model::Nutrients => [2.17, 1e-4],
        };
        let iter_column = |column| (0..self.cell_range(column).len()).map(move |layer| value(column, layer));
        (0..self.column_count()).flat_map(iter_column).collect()
    }

    /// `q = q(y)` on the cells of one column.
    #[inline(always)]
    pub fn evaluate_column(&self, column: usize, time: &ModelTime, y: &[Tracers], q: &mut [Tracers]) {
        match self.model {
            Model::Decay => q.iter_mut().zip(y).for_each(|(q, y)| *q = [self.decay[0] * y[0], self.decay[1] * y[1]]),
            Model::Nutrients => {
                let latitude = self.latitudes[column];
                let noon = (latitude[0] * time.sun[0] + latitude[1] * time.sun[1]).max(0.0);
                let mut sinking_flux = 0.0;
                for (index, (layer, &[nutrient, organic])) in self.layers.iter().zip(y).enumerate() {
                    let (light, nutrient) = (noon * layer.light, nutrient.max(0.0));
                    let uptake = MAX_UPTAKE * nutrient * light
                        / ((nutrient + NUTRIENT_HALF_SATURATION) * (light + LIGHT_HALF_SATURATION));
                    sinking_flux += (1.0 - DISSOLVED_FRACTION) * uptake * layer.thickness;
                    // The flux that reaches the sea floor dissolves there, which conserves phosphorus.
                    let dissolved_flux =
                        if index + 1 == y.len() { sinking_flux } else { layer.dissolution * sinking_flux };
                    sinking_flux -= dissolved_flux;
                    let remineralised = REMINERALISATION * organic;
                    q[index] = [
                        remineralised - uptake + dissolved_flux / layer.thickness,
                        DISSOLVED_FRACTION * uptake - remineralised,
                    ];
                }
            }
        }
    }
}
