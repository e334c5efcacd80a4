//! The depth, porosity and permeability of each cell, in SI units.

use std::f64::consts::TAU;

use super::field::Field;
use super::grid::{Face, Grid};
use super::noise::{Noise, map_indices};
use super::permeability::Permeability;

const MILLIDARCY: f64 = 9.869_233e-16;
const WELL_RADIUS: f64 = 0.1;
/// The slope of the anticline's flanks.
const DIP: f64 = 0.02;
/// In millidarcy. Keeps the logarithm of an impermeable cell finite.
const MIN_QUALITY_PERMEABILITY: f64 = 1e-4;

/// The rock of one cell.
pub struct Rock {
    /// Below the crest of the field.
    pub depth: f64,
    pub pore_volume: f64,
    /// The logarithm of permeability, in standard deviations from the field's mean.
    pub quality: f64,
    /// Twice the half-transmissibility to a face normal to x and to y, and to a top or bottom face.
    lateral: [f64; 2],
    vertical: f64,
}

struct Layer {
    depth: f64,
    thickness: f64,
    quality: f64,
    vertical_ratio: f64,
}

fn generate_layers(field: &Field) -> Vec<Layer> {
    let (noise, geology) = (Noise::new(field.seed, "layers"), &field.geology);
    let mut bottom_depth = 0.0;
    let mut layers: Vec<Layer> = (0..field.grid[2])
        .map(|layer| {
            let noise = noise.derive_stream(layer);
            let thickness = geology.layer_thickness * libm::exp10(noise.sample_uniform(0, -0.3, 0.3));
            let vertical_ratio = geology.vertical_ratio * libm::exp10(noise.sample_uniform(1, -0.5, 0.5));
            bottom_depth += thickness;
            Layer {
                depth: bottom_depth - thickness / 2.0,
                thickness,
                quality: noise.sample_standardized(2),
                vertical_ratio,
            }
        })
        .collect();
    // Centring keeps the difficulty of a field with few layers independent of the seed.
    let mean = layers.iter().map(|layer| layer.quality).sum::<f64>() / layers.len() as f64;
    layers.iter_mut().for_each(|layer| layer.quality -= mean);
    layers
}

/// Layers, sand bodies inside them, and finer detail, folded into an anticline.
pub fn generate_rocks(field: &Field, grid: &Grid) -> Vec<Rock> {
    let (geology, layers) = (&field.geology, generate_layers(field));
    let [bodies, detail, grain] = ["bodies", "detail", "grain"].map(|name| Noise::new(field.seed, name));
    let (width, length) = (geology.cell_width, geology.correlation);
    map_indices(grid.cell_count(), |cell| {
        let coordinates = grid.get_coordinates(cell);
        let layer = &layers[coordinates[2]];
        // The squares of the weights add up to 1.
        let quality = 0.6 * layer.quality
            + 0.64 * bodies.sample_smooth(coordinates, [1.5 * length, length, 3.0])
            + 0.4 * detail.sample_smooth(coordinates, [length / 3.0, length / 3.0, 1.0].map(|cells| cells.max(1.0)))
            + 0.265 * grain.sample_standardized(cell);
        let permeability = geology.permeability * MILLIDARCY * libm::exp10(geology.contrast * quality.clamp(-3.0, 2.0));
        Rock {
            depth: layer.depth
                + grid.get_layer_offset(coordinates) * geology.layer_thickness
                + compute_anticline_depth(field, coordinates),
            pore_volume: compute_porosity(quality) * width * width * layer.thickness,
            quality,
            lateral: [permeability * layer.thickness; 2],
            vertical: permeability * layer.vertical_ratio * width * width / layer.thickness,
        }
    })
}

/// Uniform cells with a file's permeability, folded into an anticline.
pub fn create_rocks_from_permeability(
    field: &Field,
    grid: &Grid,
    permeability: &Permeability,
    [dx, dy, dz]: [f64; 3],
) -> Vec<Rock> {
    let logarithms = map_indices(grid.cell_count(), |cell| {
        let [kx, ky, _] = permeability.get_components(cell);
        libm::log10(kx.midpoint(ky).max(MIN_QUALITY_PERMEABILITY))
    });
    let mean = logarithms.iter().sum::<f64>() / logarithms.len() as f64;
    let variance =
        logarithms.iter().map(|value| (value - mean) * (value - mean)).sum::<f64>() / logarithms.len() as f64;
    // In a homogeneous file the deviation is rounding error.
    let deviation = variance.sqrt().max(1e-3);
    map_indices(grid.cell_count(), |cell| {
        let (coordinates, quality) = (grid.get_coordinates(cell), (logarithms[cell] - mean) / deviation);
        let [kx, ky, kz] = permeability.get_components(cell).map(|component| component * MILLIDARCY);
        Rock {
            depth: (coordinates[2] as f64 + 0.5) * dz + compute_anticline_depth(field, coordinates),
            pore_volume: compute_porosity(quality) * dx * dy * dz,
            quality,
            lateral: [kx * dy * dz / dx, ky * dx * dz / dy],
            vertical: kz * dx * dy / dz,
        }
    })
}

fn compute_porosity(quality: f64) -> f64 {
    (0.2 + 0.04 * quality).clamp(0.05, 0.35)
}

/// The depth of a column's top below the crest.
fn compute_anticline_depth(field: &Field, coordinates @ [i, j, _]: [usize; 3]) -> f64 {
    let [x, y] = [0, 1].map(|axis| coordinates[axis] as f64 - field.grid[axis] as f64 / 2.0);
    let fold = Noise::new(field.seed, "folds").sample_smooth([i, j, 0], [25.0, 25.0, 1.0]);
    DIP * field.geology.cell_width * ((x * x + y * y).sqrt() + 4.0 * fold)
}

impl Rock {
    /// The two-point transmissibility to a neighbour.
    pub fn compute_transmissibility(&self, other: &Self, face: Face) -> f64 {
        let harmonic_mean = |a: f64, b: f64| if a + b > 0.0 { 2.0 * (a * b) / (a + b) } else { 0.0 };
        match face {
            Face::Lateral { axis, multiplier } => multiplier * harmonic_mean(self.lateral[axis], other.lateral[axis]),
            Face::Vertical => harmonic_mean(self.vertical, other.vertical),
        }
    }

    /// Peaceman's well index.
    pub fn compute_well_index(&self, cell_width: f64) -> f64 {
        TAU * (self.lateral[0] * self.lateral[1]).sqrt() / libm::log(0.2 * cell_width / WELL_RADIUS)
    }
}
