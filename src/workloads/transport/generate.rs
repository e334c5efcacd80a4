//! A synthetic ocean. Its matrices have no negative entry, conserve mass, and preserve a uniform tracer.

use std::f64::consts::{PI, TAU};
use std::sync::Arc;

use itertools::{Itertools, iproduct};
use rayon::prelude::*;

use super::ocean::{Column, Ocean, build_pattern};
use crate::generate::noise::Noise;
use crate::matrix::ShapeError;
use crate::workloads::capacity::check_memory;
use crate::{BlockMatrix, Error};

/// The 2.8125 degree grid of Siewertsen, Piwonski and Slawig.
pub const METOS3D_GRID: [usize; 3] = [128, 64, 15];
const METOS3D_CELL_COUNT: usize = 52_749;
const MONTH_COUNT: usize = 12;
/// The fraction of columns that are wet but do not reach the last layer. It gives about Metos3D's 4,448 columns.
const SHELF_FRACTION: f64 = 0.245;
/// The stencil radius along each axis, which gives about Metos3D's 100 entries per row.
const STENCIL_RADIUS: isize = 2;
/// The fraction of a cell's water that it exchanges with a nearest neighbour in one step.
const MIXING_FRACTION: f64 = 0.004;
/// The stream function's peak, in cell volumes per step.
const PEAK_CURRENT: f64 = 0.05;
/// Vertical diffusivity times the step, in square metres: the background value, and the winter increase at the surface.
const DIFFUSION: [f64; 2] = [0.5, 500.0];
/// Entry indices have 32 bits.
const MAX_GRID_CELLS: usize = 1 << 25;

/// The number of water cells in `grid`: the same fraction as in Metos3D's grid.
pub fn count_wet_cells(grid: [usize; 3]) -> usize {
    let scaled_count = grid.into_iter().fold(METOS3D_CELL_COUNT, usize::saturating_mul);
    scaled_count.div_ceil(METOS3D_GRID.iter().product())
}

impl Ocean {
    /// Generates a closed basin with `grid` cells along longitude, latitude and depth, some of them land.
    pub fn generate_synthetic(grid: [usize; 3], seed: u64) -> Result<Self, Error> {
        if !(1..=MAX_GRID_CELLS).contains(&grid.into_iter().fold(1, usize::saturating_mul)) {
            let [x, y, z] = grid;
            return Err(Error::Invalid(format!("{x}x{y}x{z}: an ocean's grid must have 1 to {MAX_GRID_CELLS} cells")));
        }
        // A cell has an explicit entry per stencil point, and an implicit one per cell of its column.
        let row_length = grid.map(|side| side.min(2 * STENCIL_RADIUS as usize + 1)).iter().product::<usize>() + grid[2];
        check_memory(grid, count_wet_cells(grid) as u64 * row_length as u64 * (8 * MONTH_COUNT) as u64)?;
        let basin = Basin::new(grid, seed);
        let invalid = |error: ShapeError| Error::Invalid(error.to_string());
        let (explicit, implicit) =
            (basin.build_explicit_matrices().map_err(invalid)?, basin.build_implicit_matrices().map_err(invalid)?);
        let columns = basin.iter_wet_columns().map(|[x, y]| Column {
            layers: basin.count_layers([x, y]) as u32,
            latitude: basin.compute_latitude(y as f64 + 0.5),
            area: basin.compute_area(y as f64 + 0.5),
        });
        let thicknesses = (0..grid[2] as isize).map(compute_thickness).collect();
        Ok(Self { columns: columns.collect(), thicknesses, explicit, implicit, is_synthetic: true })
    }
}

type Coordinates = [isize; 3];

struct Basin {
    grid: [isize; 3],
    /// The first cell index of each grid column, wet or dry, followed by the cell count.
    column_offsets: Vec<usize>,
}

/// The inflow from one neighbour per step, as fractions of the receiving cell's volume, before seasonal scaling.
struct Inflow {
    source_cell: u32,
    mixing: f64,
    current: f64,
}

fn compute_thickness(layer: isize) -> f64 {
    50.0 + 20.0 * layer as f64 + 1.8 * (layer * layer) as f64
}

/// 1 at the poles in midwinter, and -1 in midsummer.
fn compute_winter_factor(month: usize, latitude: f64) -> f64 {
    (TAU * (month as f64 + 0.5) / MONTH_COUNT as f64).cos() * latitude.to_radians().sin()
}

impl Basin {
    /// Floods the lowest cells of a smooth random relief.
    fn new(grid: [usize; 3], seed: u64) -> Self {
        let [width, height, depth] = grid;
        let (noise, lengths) = (Noise::new(seed, "ocean"), [width as f64 / 6.0, height as f64 / 4.0, 1.0]);
        let relief = iproduct!(0..height, 0..width).map(|(y, x)| noise.sample_smooth([x, y, 0], lengths)).collect_vec();
        let by_relief = (0..relief.len()).sorted_by(|&a, &b| relief[a].total_cmp(&relief[b]));
        let level = |rank: usize, layer: usize| {
            rank as f64 / relief.len() as f64 + SHELF_FRACTION * layer as f64 / depth as f64
        };
        let cells =
            iproduct!(by_relief.enumerate(), 0..depth).map(|((rank, column), layer)| (level(rank, layer), column));
        let mut column_offsets = vec![0; relief.len() + 1];
        cells
            .sorted_by(|a, b| a.0.total_cmp(&b.0))
            .take(count_wet_cells(grid))
            .for_each(|(_, column)| column_offsets[column + 1] += 1);
        (1..column_offsets.len()).for_each(|column| column_offsets[column] += column_offsets[column - 1]);
        Self { grid: grid.map(|side| side as isize), column_offsets }
    }

    fn count_layers(&self, [x, y]: [isize; 2]) -> isize {
        let is_inside = (0..self.grid[0]).contains(&x) && (0..self.grid[1]).contains(&y);
        let column = (y * self.grid[0] + x) as usize;
        if is_inside { (self.column_offsets[column + 1] - self.column_offsets[column]) as isize } else { 0 }
    }

    fn find_cell(&self, [x, y, z]: Coordinates) -> Option<u32> {
        (0..self.count_layers([x, y]))
            .contains(&z)
            .then(|| self.column_offsets[(y * self.grid[0] + x) as usize] as u32 + z as u32)
    }

    fn iter_wet_columns(&self) -> impl Iterator<Item = [isize; 2]> {
        iproduct!(0..self.grid[1], 0..self.grid[0]).map(|(y, x)| [x, y]).filter(|&column| self.count_layers(column) > 0)
    }

    fn list_wet_coordinates(&self) -> Vec<Coordinates> {
        self.iter_wet_columns().flat_map(|[x, y]| (0..self.count_layers([x, y])).map(move |z| [x, y, z])).collect()
    }

    fn compute_latitude(&self, y: f64) -> f64 {
        160.0 * y / self.grid[1] as f64 - 80.0
    }

    fn compute_area(&self, y: f64) -> f64 {
        self.compute_latitude(y).to_radians().cos()
    }

    fn compute_volume(&self, [_, y, z]: Coordinates) -> f64 {
        self.compute_area(y as f64 + 0.5) * compute_thickness(z)
    }

    /// The stream function of four gyres at a cell's south-west corner. It is zero at a coast, so no water crosses one.
    fn compute_stream_function(&self, [x, y, z]: Coordinates) -> f64 {
        let is_open = iproduct!(x - 1..=x, y - 1..=y).all(|(x, y)| self.find_cell([x, y, z]).is_some());
        let gyres = (PI * x as f64 / self.grid[0] as f64).sin() * (2.0 * TAU * y as f64 / self.grid[1] as f64).sin();
        if is_open { PEAK_CURRENT * gyres * self.compute_area(y as f64) * compute_thickness(z) } else { 0.0 }
    }

    /// Symmetric mixing, and upwind advection by a divergence-free current.
    fn compute_inflows(&self, coordinates @ [x, y, z]: Coordinates) -> Vec<Inflow> {
        let [south_west, south_east, north_west, north_east] =
            [[0, 0], [1, 0], [0, 1], [1, 1]].map(|[dx, dy]| self.compute_stream_function([x + dx, y + dy, z]));
        let volume = self.compute_volume(coordinates);
        let inflow = |(dy, dx, dz): (isize, isize, isize)| {
            let other = [x + dx, y + dy, z + dz];
            let (source_cell, distance) = (self.find_cell(other)?, (dx * dx + dy * dy + dz * dz) as f64);
            let mixing =
                if distance > 0.0 { MIXING_FRACTION * volume.min(self.compute_volume(other)) / distance } else { 0.0 };
            let current = match [dx, dy, dz] {
                [-1, 0, 0] => north_west - south_west,
                [1, 0, 0] => south_east - north_east,
                [0, -1, 0] => south_west - south_east,
                [0, 1, 0] => north_east - north_west,
                _ => 0.0,
            };
            Some(Inflow { source_cell, mixing: mixing / volume, current: current.max(0.0) / volume })
        };
        iproduct!(-STENCIL_RADIUS..=STENCIL_RADIUS, -STENCIL_RADIUS..=STENCIL_RADIUS, -STENCIL_RADIUS..=STENCIL_RADIUS)
            .filter_map(inflow)
            .collect()
    }

    fn build_explicit_matrices(&self) -> Result<Vec<BlockMatrix>, ShapeError> {
        let cell_coordinates = self.list_wet_coordinates();
        let rows: Vec<_> = cell_coordinates.par_iter().map(|&coordinates| self.compute_inflows(coordinates)).collect();
        let pattern = build_pattern(rows.iter().map(|row| row.iter().map(|inflow| inflow.source_cell)))?;
        let matrix = |month| {
            let winter_factors = cell_coordinates
                .iter()
                .map(|coordinates| compute_winter_factor(month, self.compute_latitude(coordinates[1] as f64 + 0.5)))
                .collect_vec();
            let strength = 1.0 + 0.3 * compute_winter_factor(month, 90.0);
            let mut values = Vec::with_capacity(pattern.block_count());
            for (cell, row) in rows.iter().enumerate() {
                values.extend(row.iter().map(|Inflow { source_cell, mixing, current }| {
                    mixing * (1.0 + 0.2 * (winter_factors[cell] + winter_factors[*source_cell as usize]))
                        + strength * current
                }));
                values[pattern.find_diagonal(cell)] = 1.0 - values[pattern.row_range(cell)].iter().sum::<f64>();
            }
            BlockMatrix::new(Arc::clone(&pattern), 1, values)
        };
        (0..MONTH_COUNT).into_par_iter().map(matrix).collect()
    }

    fn build_implicit_matrices(&self) -> Result<Vec<BlockMatrix>, ShapeError> {
        let spans = self.column_offsets.iter().tuple_windows().map(|(&first, &end)| first as u32..end as u32);
        let pattern = build_pattern(spans.flat_map(|span| std::iter::repeat_n(span.clone(), span.len())))?;
        let matrix = |month| {
            let build_column_block = |[x, y]: [isize; 2]| {
                invert_vertical_diffusion(
                    self.count_layers([x, y]) as usize,
                    compute_winter_factor(month, self.compute_latitude(y as f64 + 0.5)),
                )
            };
            BlockMatrix::new(Arc::clone(&pattern), 1, self.iter_wet_columns().flat_map(build_column_block).collect())
        };
        (0..MONTH_COUNT).into_par_iter().map(matrix).collect()
    }
}

/// One backward Euler step of diffusion in a column: the inverse of a tridiagonal matrix, row by row.
fn invert_vertical_diffusion(layer_count: usize, winter: f64) -> Vec<f64> {
    let height = |layer: usize| compute_thickness(layer as isize);
    // The exchange through the top of a layer, in metres per step.
    let exchange = |layer: usize| match layer {
        _ if layer == 0 || layer == layer_count => 0.0,
        _ => (DIFFUSION[0] + DIFFUSION[1] * (1.0 + winter) / 2.0 / (layer as f64).powi(4)) / height(layer),
    };
    let (mut inverse, mut upper) = (vec![0.0; layer_count * layer_count], vec![0.0; layer_count]);
    for row in 0..layer_count {
        let (above, previous) = (exchange(row), row.saturating_sub(1));
        let pivot = height(row) + above + exchange(row + 1) - above * upper[previous];
        upper[row] = exchange(row + 1) / pivot;
        (0..row).for_each(|column| {
            inverse[row * layer_count + column] = above * inverse[previous * layer_count + column] / pivot
        });
        inverse[row * layer_count + row] = height(row) / pivot;
    }
    for (row, column) in iproduct!((0..layer_count - 1).rev(), 0..layer_count) {
        inverse[row * layer_count + column] += upper[row] * inverse[(row + 1) * layer_count + column];
    }
    inverse
}
