//! The active cells of a field and their connections.

use super::field::Field;
use super::noise::{Noise, compute_quantile, map_indices};

/// Faults shift cells by whole quarters of a layer, so that both sides of a face agree exactly on its area.
const QUARTERS_PER_LAYER: isize = 4;
const INACTIVE: u32 = u32::MAX;

/// The connection between two cells.
#[derive(Clone, Copy)]
pub enum Face {
    /// Normal to `axis`. A fault reduces the transmissibility by `multiplier`.
    Lateral { axis: usize, multiplier: f64 },
    /// Possibly across a pinched-out layer.
    Vertical,
}

/// The faults that cross one horizontal axis.
struct Faults {
    /// The vertical offset of each slice of the grid, in quarters of a layer.
    offsets: Vec<isize>,
    /// The transmissibility multiplier between each slice and the next.
    multipliers: Vec<f64>,
}

impl Faults {
    fn new(noise: Noise, count: usize, slices: usize, layers: usize) -> Self {
        let mut faults = Self { offsets: vec![0; slices], multipliers: vec![1.0; slices] };
        // Each fault lies in the interior of its own strip, so that no cell is adjacent to two.
        let count = count.min(slices / 4);
        for fault in 0..count {
            let (noise, strip) = (noise.derive_stream(fault), slices / count);
            let last_slice = fault * strip + strip / 4 + noise.sample_index(0, strip / 2);
            let throw = QUARTERS_PER_LAYER * noise.sample_index(1, layers / 5 + 1) as isize
                + 1
                + noise.sample_index(2, 3) as isize;
            let throw = if noise.sample_index(3, 2) == 0 { throw } else { -throw };
            faults.offsets[last_slice + 1..].iter_mut().for_each(|offsets| *offsets += throw);
            faults.multipliers[last_slice] = libm::exp10(noise.sample_uniform(4, -2.0, 0.0));
        }
        faults
    }
}

/// A faulted box of cells. The active ones are numbered with x fastest and z, which points down, slowest.
pub struct Grid {
    pub size: [usize; 3],
    /// The active cell index of each grid cell.
    cell_indices: Vec<u32>,
    /// The coordinates of each active cell.
    cell_coordinates: Vec<[u32; 3]>,
    /// For each grid cell, whether its bottom face is sealed.
    sealed: Vec<bool>,
    faults: [Faults; 2],
}

impl Grid {
    pub fn new(field: &Field) -> Self {
        let (size @ [nx, ny, nz], geology) = (field.grid, &field.geology);
        let to_coordinates = |index: usize| [index % nx, index / nx % ny, index / nx / ny];
        let select_lowest = |fraction: f64, score: &(dyn Fn([usize; 3]) -> f64 + Sync)| -> Vec<bool> {
            let scores = map_indices(nx * ny * nz, |index| score(to_coordinates(index)));
            let threshold = compute_quantile(&scores, fraction);
            scores.iter().map(|&score| score < threshold).collect()
        };

        // Inactive cells form shale lenses, and are more frequent towards the boundary.
        let (lenses, width) = (Noise::new(field.seed, "lenses"), geology.correlation);
        let inactive = select_lowest(geology.inactive, &|coordinates| {
            let [x, y] = [0, 1].map(|axis| (2 * coordinates[axis] + 1) as f64 / size[axis] as f64 - 1.0);
            lenses.sample_smooth(coordinates, [width, width, 2.0]) - 2.0 * (x * x + y * y)
        });
        let barriers = Noise::new(field.seed, "barriers");
        let sealed =
            select_lowest(geology.barriers, &|coordinates| barriers.sample_smooth(coordinates, [width, width, 1.0]));

        let mut cell_indices = vec![INACTIVE; inactive.len()];
        let mut cell_coordinates = Vec::new();
        for index in (0..inactive.len()).filter(|&index| !inactive[index]) {
            cell_indices[index] = cell_coordinates.len() as u32;
            cell_coordinates.push(to_coordinates(index).map(|coordinate| coordinate as u32));
        }
        let counts = [geology.faults.div_ceil(2), geology.faults / 2];
        let faults = [0, 1].map(|axis| {
            Faults::new(Noise::new(field.seed, "faults").derive_stream(axis), counts[axis], size[axis], nz)
        });
        Self { size, cell_indices, cell_coordinates, sealed, faults }
    }

    /// The number of active cells.
    pub fn cell_count(&self) -> usize {
        self.cell_coordinates.len()
    }

    pub fn get_coordinates(&self, cell: usize) -> [usize; 3] {
        self.cell_coordinates[cell].map(|coordinate| coordinate as usize)
    }

    /// `None` outside the grid and for an inactive cell.
    pub fn find_cell(&self, coordinates: [usize; 3]) -> Option<usize> {
        let inside = (0..3).all(|axis| coordinates[axis] < self.size[axis]);
        inside
            .then(|| self.cell_indices[self.to_grid_index(coordinates)])
            .filter(|&cell| cell != INACTIVE)
            .map(|cell| cell as usize)
    }

    fn to_grid_index(&self, [i, j, k]: [usize; 3]) -> usize {
        (k * self.size[1] + j) * self.size[0] + i
    }

    /// The vertical displacement by faults, in layers.
    pub fn get_layer_offset(&self, [i, j, _]: [usize; 3]) -> f64 {
        (self.faults[0].offsets[i] + self.faults[1].offsets[j]) as f64 / QUARTERS_PER_LAYER as f64
    }

    pub fn is_next_to_fault(&self, coordinates: [usize; 3]) -> bool {
        self.faults.iter().zip(coordinates).any(|(Faults { offsets, .. }, slice)| {
            offsets[slice.saturating_sub(1)] != offsets[(slice + 1).min(offsets.len() - 1)]
        })
    }

    /// Visits each neighbour of `cell` once.
    pub fn visit_faces(&self, cell: usize, mut visit: impl FnMut(usize, Face)) {
        let coordinates = self.get_coordinates(cell);
        for step in [-1, 1] {
            for (axis, faults) in self.faults.iter().enumerate() {
                let (slice, neighbour) = (coordinates[axis], shift_coordinates(coordinates, axis, step));
                let Some(neighbour_offset) = faults.offsets.get(neighbour[axis]) else { continue };
                let throw = faults.offsets[slice] - neighbour_offset;
                let (layers, remainder) = (throw.div_euclid(QUARTERS_PER_LAYER), throw.rem_euclid(QUARTERS_PER_LAYER));
                for (layers, quarters) in [(layers, QUARTERS_PER_LAYER - remainder), (layers + 1, remainder)] {
                    if quarters > 0
                        && let Some(other) = self.find_cell(shift_coordinates(neighbour, 2, layers))
                    {
                        let multiplier = faults.multipliers[slice.min(neighbour[axis])] * quarters as f64
                            / QUARTERS_PER_LAYER as f64;
                        visit(other, Face::Lateral { axis, multiplier });
                    }
                }
            }
            // A gap of one inactive cell is a pinch-out: the cells above and below it meet.
            let nearest = [step, 2 * step]
                .into_iter()
                .find_map(|layers| self.find_cell(shift_coordinates(coordinates, 2, layers)));
            if let Some(other) = nearest
                && !self.sealed[self.to_grid_index(self.get_coordinates(cell.min(other)))]
            {
                visit(other, Face::Vertical);
            }
        }
    }
}

/// A negative coordinate wraps around, and so lies outside every grid.
pub fn shift_coordinates(mut coordinates: [usize; 3], axis: usize, steps: isize) -> [usize; 3] {
    coordinates[axis] = coordinates[axis].wrapping_add_signed(steps);
    coordinates
}
