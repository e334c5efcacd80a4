//! A periodic grid of solid and pore voxels.

use std::collections::VecDeque;

use itertools::iproduct;

use super::lattice::VELOCITIES;
use crate::generate::noise::Noise;
use crate::workloads::capacity::count_cells;

/// The grain radius of a generated medium, in voxels, unless the grid is less than four radii wide.
const GRAIN_RADIUS: f64 = 8.0;

pub struct Voxels {
    pub grid: [usize; 3],
    /// x runs fastest.
    pub is_pore: Vec<bool>,
    /// The solid voxels that seal the sample, and are no part of it.
    pub seal_count: usize,
}

#[inline]
pub fn to_index([nx, ny, _]: [usize; 3], [x, y, z]: [usize; 3]) -> usize {
    x + nx * (y + ny * z)
}

#[inline]
pub fn to_position([nx, ny, _]: [usize; 3], index: usize) -> [usize; 3] {
    [index % nx, index / nx % ny, index / nx / ny]
}

/// The periodic neighbour of `position` along link `i`.
#[inline]
pub fn find_neighbour(grid: [usize; 3], position: [usize; 3], i: usize) -> [usize; 3] {
    std::array::from_fn(|axis| match position[axis].checked_add_signed(VELOCITIES[i][axis]) {
        None => grid[axis] - 1,
        Some(coordinate) if coordinate == grid[axis] => 0,
        Some(coordinate) => coordinate,
    })
}

impl Voxels {
    /// Adds overlapping spheres at random positions until the pore fraction is at most `porosity`.
    pub fn generate_grains(grid: [usize; 3], porosity: f64, seed: u64) -> Self {
        let mut is_pore = vec![true; count_cells(grid)];
        let radius = (grid.into_iter().fold(0, usize::max) as f64 / 4.0).clamp(1.0, GRAIN_RADIUS);
        let (noise, mut pore_count) = (Noise::new(seed, "grains"), is_pore.len());
        for grain in 0.. {
            if pore_count as f64 <= porosity * is_pore.len() as f64 {
                break;
            }
            // The coordinates that the grain spans along each axis, with their squared distances from its centre.
            let [xs, ys, zs] = [0, 1, 2].map(|axis| {
                let centre = noise.sample_uniform(3 * grain + axis, 0.0, grid[axis] as f64);
                ((centre - radius).ceil() as isize..=(centre + radius) as isize)
                    .map(|at| (at.rem_euclid(grid[axis] as isize) as usize, (at as f64 - centre).powi(2)))
                    .collect::<Vec<_>>()
            });
            for (&(z, z_term), &(y, y_term)) in iproduct!(&zs, &ys) {
                for &(x, _) in xs.iter().filter(|(_, x_term)| x_term + y_term + z_term <= radius * radius) {
                    pore_count -= usize::from(std::mem::take(&mut is_pore[to_index(grid, [x, y, z])]));
                }
            }
        }
        Self { grid, is_pore, seal_count: 0 }
    }

    /// Marks the pores of each face-connected cluster that winds around the grid along x. No others carry flow.
    pub fn find_percolating_pores(&self) -> Vec<bool> {
        const UNVISITED: i32 = i32::MIN;
        let (grid, voxel_count) = (self.grid, self.is_pore.len());
        // The net number of times that the search has crossed the boundary in x on its way to each voxel.
        let mut windings = vec![UNVISITED; voxel_count];
        let (mut is_percolating, mut cluster, mut queue) = (vec![false; voxel_count], Vec::new(), VecDeque::new());
        for start in (0..voxel_count).step_by(grid[0]) {
            if !self.is_pore[start] || windings[start] != UNVISITED {
                continue;
            }
            let mut has_cycle = false;
            windings[start] = 0;
            queue.push_back(to_position(grid, start));
            while let Some(position) = queue.pop_front() {
                let index = to_index(grid, position);
                cluster.push(index as u32);
                for (i, velocity) in VELOCITIES.iter().enumerate().take(7).skip(1) {
                    let neighbour = find_neighbour(grid, position, i);
                    let has_wrapped = neighbour[0] != position[0].wrapping_add_signed(velocity[0]);
                    let winding = windings[index] + if has_wrapped { velocity[0] as i32 } else { 0 };
                    match to_index(grid, neighbour) {
                        other if !self.is_pore[other] => {}
                        other if windings[other] != UNVISITED => has_cycle |= windings[other] != winding,
                        other => {
                            windings[other] = winding;
                            queue.push_back(neighbour);
                        }
                    }
                }
            }
            cluster.drain(..).for_each(|index| is_percolating[index as usize] = has_cycle);
        }
        is_percolating
    }
}
