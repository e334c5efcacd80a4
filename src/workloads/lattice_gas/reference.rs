//! The rules for one site, as a table. It evaluates a site by recursion over the sites that it depends on.

use super::lattice::{DIRECTION_COUNT, Lattice, SITES_PER_WORD};

/// The step to each neighbour: x in half sites, and y in rows.
const NEIGHBOUR_OFFSETS: [[isize; 2]; DIRECTION_COUNT] = [[2, 0], [1, 1], [-1, 1], [-2, 0], [-1, -1], [1, -1]];

/// The occupied directions of a site, `step_count` steps after the initial `state`.
pub fn compute_site(lattice: &Lattice, state: &[u32], [x, y]: [usize; 2], step_count: u32) -> u32 {
    let (word, bit) = (y * lattice.width + x % lattice.width, x / lattice.width);
    let Some(step) = step_count.checked_sub(1) else {
        return (0..DIRECTION_COUNT).map(|k| (state[k * lattice.plane_length() + word] >> bit & 1) << k).sum();
    };
    let mut site = 0;
    for (k, [dx, dy]) in NEIGHBOUR_OFFSETS.into_iter().enumerate() {
        let source_x =
            ((2 * x + y % 2) as isize - dx).div_euclid(2).rem_euclid((SITES_PER_WORD * lattice.width) as isize);
        let source_y = (y as isize - dy).rem_euclid(lattice.height as isize);
        site |= compute_site(lattice, state, [source_x as usize, source_y as usize], step) & 1 << k;
    }
    let rotate = |turn_count: u32| (site << turn_count | site >> (6 - turn_count)) & 0b111_111;
    let [is_anticlockwise, is_pushed] = lattice.draw_random_masks(word, step).map(|mask| mask >> bit & 1 == 1);
    let collided = match site {
        _ if lattice.is_wall(y) => return rotate(3),
        0b001_001 | 0b010_010 | 0b100_100 | 0b110_110 | 0b101_101 | 0b011_011 => {
            rotate(if is_anticlockwise { 1 } else { 5 })
        }
        0b010_101 | 0b101_010 => rotate(1),
        _ => site,
    };
    if is_pushed && collided & 0b001_001 == 0b001_000 { collided ^ 0b001_001 } else { collided }
}
