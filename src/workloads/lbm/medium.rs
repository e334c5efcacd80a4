//! A porous medium, of which only the fluid cells are stored.

use rayon::prelude::*;

use super::lattice::{DIRECTION_COUNT, compute_stride, get_opposite};
use super::voxels::{Voxels, find_neighbour, to_index, to_position};

/// The cells whose links are interleaved, so that a GPU's loads coalesce.
pub const LINK_BLOCK_LENGTH: usize = 32;
/// A voxel's entry in `voxel_to_cell` if it is not stored.
const ABSENT: u32 = u32::MAX;
const KOZENY_CONSTANT: f64 = 5.0;

/// The slot of each cell's link `i` in an odd step, at `[i - 1][cell]`.
pub type LinkBlock = [[u32; LINK_BLOCK_LENGTH]; DIRECTION_COUNT - 1];

pub struct Medium {
    /// Includes the pores that carry no flow.
    pub porosity: f64,
    /// Without the voxels that seal the sample.
    pub sample_voxel_count: usize,
    /// The Kozeny-Carman estimate of the permeability, divided by the porosity.
    pub estimated_mobility: f64,
    pub cell_to_voxel: Vec<u32>,
    voxel_to_cell: Vec<u32>,
    pub links: Vec<LinkBlock>,
    /// An upper bound on the cyclic distance between the blocks of neighbours.
    pub reach: usize,
}

impl Medium {
    /// Fails with the reason if the medium has no finite, positive permeability.
    pub fn new(voxels: &Voxels) -> Result<Self, String> {
        let (grid, voxel_count) = (voxels.grid, voxels.is_pore.len());
        let sample_voxel_count = voxel_count - voxels.seal_count;
        let porosity = voxels.is_pore.iter().filter(|&&is_pore| is_pore).count() as f64 / sample_voxel_count as f64;
        if porosity == 1.0 {
            return Err("it has no solid voxel, so its permeability is infinite".into());
        }
        let (mut voxel_to_cell, mut cell_to_voxel) = (vec![ABSENT; voxel_count], Vec::new());
        for (voxel, is_fluid) in voxels.find_percolating_pores().into_iter().enumerate() {
            if is_fluid {
                voxel_to_cell[voxel] = cell_to_voxel.len() as u32;
                cell_to_voxel.push(voxel as u32);
            }
        }
        if cell_to_voxel.is_empty() {
            return Err(format!("no pore path crosses it along x (porosity {porosity:.3}), so its permeability is 0"));
        }
        // Neighbours are in the same plane or in adjacent ones.
        let planes = voxel_to_cell.chunks(grid[0] * grid[1]);
        let max_plane_cell_count =
            planes.map(|plane| plane.iter().filter(|&&cell| cell != ABSENT).count()).fold(0, usize::max);
        let reach = (2 * max_plane_cell_count).div_ceil(LINK_BLOCK_LENGTH) + 1;
        // Each chord along an axis ends in two faces, and a staircase has 3/2 of the area of a smooth surface.
        let count_chords = |i| {
            cell_to_voxel
                .iter()
                .filter(|&&voxel| {
                    !voxels.is_pore[to_index(grid, find_neighbour(grid, to_position(grid, voxel as usize), i))]
                })
                .count()
        };
        let surface_area = 4.0 / 3.0 * [1, 3, 5].map(count_chords).iter().sum::<usize>() as f64;
        let estimated_mobility = (cell_to_voxel.len() as f64 / surface_area).powi(2) / KOZENY_CONSTANT;
        let mut medium = Self {
            porosity,
            sample_voxel_count,
            estimated_mobility,
            cell_to_voxel,
            voxel_to_cell,
            links: Vec::new(),
            reach,
        };
        let block_count = medium.cell_to_voxel.len().div_ceil(LINK_BLOCK_LENGTH);
        medium.links = (0..block_count).into_par_iter().map(|block| medium.build_link_block(grid, block)).collect();
        Ok(medium)
    }

    #[inline]
    pub fn find_cell(&self, voxel: usize) -> Option<usize> {
        Some(self.voxel_to_cell[voxel]).filter(|&cell| cell != ABSENT).map(|cell| cell as usize)
    }

    /// The padding cells of the last block have only walls.
    fn build_link_block(&self, grid: [usize; 3], block: usize) -> LinkBlock {
        let stride = compute_stride(self.cell_to_voxel.len());
        let mut links: LinkBlock = bytemuck::Zeroable::zeroed();
        for (lane, cell) in (block * LINK_BLOCK_LENGTH..).take(LINK_BLOCK_LENGTH).enumerate() {
            let position = self.cell_to_voxel.get(cell).map(|&voxel| to_position(grid, voxel as usize));
            for (i, slots) in (1..).zip(&mut links) {
                let neighbour = position.and_then(|at| self.find_cell(to_index(grid, find_neighbour(grid, at, i))));
                slots[lane] = neighbour.map_or(get_opposite(i) * stride + cell, |other| i * stride + other) as u32;
            }
        }
        links
    }
}
