//! The native steps in the cavity. A task takes both steps on a tile of rows while they are in its cache.

use std::ops::Range;

use itertools::iproduct;

use super::collision::{Lookahead, Slots, Storage, update_cells};
use super::lattice::{DIRECTION_COUNT, Physics, VELOCITIES};
use super::populations::Populations;
use crate::workloads::cpu_executor::CpuExecutor;
use crate::workloads::executor::Executor;
use crate::workloads::simulation::lanes::LANE_COUNT;

/// The bytes of one plane of a tile. Three planes must stay in cache.
const TILE_PLANE_BYTES: usize = 512 << 10;
const MIN_TILE_HEIGHT: usize = 8;
/// The cells beyond the next row at which prefetching runs.
const PREFETCH_MARGIN: usize = 32;

/// Ranges of y and z.
struct Tile([Range<usize>; 2]);

impl Tile {
    /// Whether all neighbours of the row belong to the tile.
    fn is_interior(&self, y: usize, z: usize) -> bool {
        self.0.iter().zip([y, z]).all(|(range, at)| range.start < at && at < range.end - 1)
    }

    fn iter_rows(&self) -> impl Iterator<Item = (usize, usize)> {
        iproduct!(self.0[1].clone(), self.0[0].clone()).map(|(z, y)| (y, z))
    }
}

pub fn run_cycle<S: Storage>(populations: &Populations<S>, grid @ [nx, ny, nz]: [usize; 3], cores: &mut CpuExecutor) {
    let height = (TILE_PLANE_BYTES / (nx * DIRECTION_COUNT * size_of::<S>())).max(MIN_TILE_HEIGHT);
    let (y_count, thread_count) = (ny.div_ceil(height), cores.usage().thread_count);
    // The same number of tiles for each thread.
    let z_count = (1..nz).find(|count| (count * y_count).is_multiple_of(thread_count)).unwrap_or(nz);
    let split_range = |extent, index, count| extent * index / count..extent * (index + 1) / count;
    let get_tile = |index| Tile([split_range(ny, index % y_count, y_count), split_range(nz, index / y_count, z_count)]);
    cores.run_kernel(y_count * z_count, |task| {
        let tile = get_tile(task.index);
        for (y, z) in tile.iter_rows() {
            // SAFETY: an even step accesses only its row, and an interior row's odd step only rows of its tile.
            unsafe {
                update_row(populations, grid, y, z, false);
                if y > 0 && z > 0 && tile.is_interior(y - 1, z - 1) {
                    update_row(populations, grid, y - 1, z - 1, true);
                }
            }
        }
    });
    cores.run_kernel(y_count * z_count, |task| {
        let tile = get_tile(task.index);
        for (y, z) in tile.iter_rows().filter(|&(y, z)| !tile.is_interior(y, z)) {
            // SAFETY: within a step, each slot belongs to one cell.
            unsafe { update_row(populations, grid, y, z, true) };
        }
    });
}

/// The slots of a row's first cell. Those of the others follow them, except for links that cross a wall in x.
struct RowSlots<S> {
    links: Slots<S>,
    /// The slots of links that end at a wall.
    local: Slots<S>,
    length: usize,
    physics: Physics,
    lookahead: Lookahead<S>,
}

/// # Safety
/// The row is inside the grid, and nothing else accesses the slots of its links.
#[inline(never)]
unsafe fn update_row<S: Storage>(
    populations: &Populations<S>,
    [nx, ny, nz]: [usize; 3],
    y: usize,
    z: usize,
    is_odd: bool,
) {
    let physics =
        Physics { lid_speed: if z == nz - 1 { populations.physics.lid_speed } else { 0.0 }, ..populations.physics };
    let local = populations.get_local_slots(nx * (y + ny * z));
    // An odd step trails the even step by a plane and a row.
    let even_row = y + ny * z + if is_odd { ny + 1 } else { 0 };
    let lookahead = populations.get_lookahead(nx * (even_row + 1) + PREFETCH_MARGIN, is_odd);
    let mut row = RowSlots { links: local, local, length: nx, physics, lookahead };
    let mut cells = 0..nx / LANE_COUNT * LANE_COUNT;
    // SAFETY: the caller's guarantee. Each cell is updated once, and `cells` has no link across a wall in x.
    unsafe {
        if is_odd {
            for (i, [cx, cy, cz]) in VELOCITIES.into_iter().enumerate() {
                let (y, z) = (y.wrapping_add_signed(cy), z.wrapping_add_signed(cz));
                if y < ny && z < nz {
                    row.links[i] = populations.get_slot(i, nx * (y + ny * z)).wrapping_offset(cx);
                }
            }
            if nx <= LANE_COUNT {
                return row.update_last_cells(0);
            }
            row.update_edge_vector::<false>();
            cells = LANE_COUNT..(nx - 1) / LANE_COUNT * LANE_COUNT;
        }
        update_cells(&row.links, cells.clone(), physics, lookahead);
        match nx - cells.end {
            0 => {}
            LANE_COUNT => row.update_edge_vector::<true>(),
            _ => row.update_last_cells(cells.end),
        }
    }
}

/// The methods copy the slots that are not consecutive to the stack and back. They require exclusive access to the slots.
impl<S: Storage> RowSlots<S> {
    /// The first or the last vector of a row that has more than one.
    #[inline(always)]
    unsafe fn update_edge_vector<const IS_LAST: bool>(&self) {
        const INNER_COUNT: usize = LANE_COUNT - 1;
        let (first, wall_lane, inner_lane, directions) = match IS_LAST {
            true => (self.length - LANE_COUNT, INNER_COUNT, 0, [1, 7, 9, 11, 13]),
            false => (0, 0, 1, [2, 8, 10, 12, 14]),
        };
        let mut buffer = [[S::zeroed(); LANE_COUNT]; 5];
        let (staged, mut slots) = (buffer.as_mut_ptr(), self.links);
        // SAFETY: these are the slots of the vector's links.
        unsafe {
            for (index, i) in directions.into_iter().enumerate() {
                let lanes = staged.add(index).cast::<S>();
                lanes
                    .add(inner_lane)
                    .copy_from_nonoverlapping(self.links[i].wrapping_add(first + inner_lane), INNER_COUNT);
                *lanes.add(wall_lane) = *self.local[i].add(first + wall_lane);
                slots[i] = lanes.wrapping_sub(first);
            }
            update_cells(&slots, first..first + LANE_COUNT, self.physics, self.lookahead);
            for (index, i) in directions.into_iter().enumerate() {
                let lanes = staged.add(index).cast::<S>();
                lanes
                    .add(inner_lane)
                    .copy_to_nonoverlapping(self.links[i].wrapping_add(first + inner_lane), INNER_COUNT);
                *self.local[i].add(first + wall_lane) = *lanes.add(wall_lane);
            }
        }
    }

    /// The cells from `first`, which fill at most one vector.
    unsafe fn update_last_cells(&self, first: usize) {
        let get_slot = |i: usize, x: usize| {
            let is_wall = x.wrapping_add_signed(VELOCITIES[i][0]) >= self.length;
            if is_wall { self.local[i] } else { self.links[i] }.wrapping_add(x)
        };
        let mut buffer = [[S::zeroed(); LANE_COUNT]; DIRECTION_COUNT];
        let slots = buffer.each_mut().map(|lanes| lanes.as_mut_ptr());
        // SAFETY: these are the slots of the cells' links.
        unsafe {
            for x in first..self.length {
                (0..DIRECTION_COUNT).for_each(|i| *slots[i].add(x - first) = *get_slot(i, x));
            }
            update_cells(&slots, 0..LANE_COUNT, self.physics, self.lookahead);
            for x in first..self.length {
                (0..DIRECTION_COUNT).for_each(|i| *get_slot(i, x) = *slots[i].add(x - first));
            }
        }
    }
}
