//! The textbook scheme in double precision. It evaluates one cell by recursion over the cells that it depends on.

use std::array::from_fn;

use super::flow::Flow;
use super::lattice::{DIRECTION_COUNT, Physics, VELOCITIES, get_opposite, get_weight};
use super::voxels::{find_neighbour, to_position};

type Populations = [f64; DIRECTION_COUNT];

pub fn compute_velocity(flow: &Flow, physics: &Physics, amplitude: f32, cell: usize, step_count: usize) -> [f64; 3] {
    compute_moments(&compute_populations(flow, physics, amplitude, cell, step_count), physics).1
}

/// Before the collision of step `step`.
fn compute_populations(flow: &Flow, physics: &Physics, amplitude: f32, cell: usize, step: usize) -> Populations {
    if step == 0 {
        return from_fn(|i| physics.compute_initial_population(cell, i, amplitude).into());
    }
    let voxel = flow.medium.as_ref().map_or(cell, |medium| medium.cell_to_voxel[cell] as usize);
    let position = to_position(flow.grid, voxel);
    let collide =
        |cell, i| relax_population(&compute_populations(flow, physics, amplitude, cell, step - 1), i, physics);
    from_fn(|i| {
        let source = find_neighbour(flow.grid, position, get_opposite(i));
        let has_wrapped = |axis: usize| source[axis].wrapping_add_signed(VELOCITIES[i][axis]) != position[axis];
        let is_cavity_wall = flow.medium.is_none() && (0..3).any(has_wrapped);
        flow.find_cell(source).filter(|_| !is_cavity_wall).map(|other| collide(other, i)).unwrap_or_else(|| {
            let wall_speed = if has_wrapped(2) && VELOCITIES[i][2] < 0 { physics.lid_speed.into() } else { 0.0 };
            collide(cell, get_opposite(i)) + 6.0 * get_weight(i) * VELOCITIES[i][0] as f64 * wall_speed
        })
    })
}

/// The density, and the velocity with half of the force.
fn compute_moments(f: &Populations, physics: &Physics) -> (f64, [f64; 3]) {
    let mut u = from_fn(|axis| (0..DIRECTION_COUNT).map(|i| VELOCITIES[i][axis] as f64 * f[i]).sum());
    u[0] += f64::from(physics.force) / 2.0;
    (f.iter().sum(), u)
}

/// Population `i` after the collision, with the incompressible equilibrium and Guo's force term.
fn relax_population(f: &Populations, i: usize, physics: &Physics) -> f64 {
    let [even_rate, odd_rate, inertia, force] =
        [physics.even_rate, physics.odd_rate, physics.inertia, physics.force].map(f64::from);
    let (density, u) = compute_moments(f, physics);
    let [deviation, opposite_deviation] = [i, get_opposite(i)].map(|i| {
        let cu: f64 = (0..3).map(|axis| VELOCITIES[i][axis] as f64 * u[axis]).sum();
        let quadratic = 4.5 * cu * cu - 1.5 * u.iter().map(|u| u * u).sum::<f64>();
        f[i] - get_weight(i) * (density + 3.0 * cu + inertia * quadratic)
    });
    let source = (1.0 - odd_rate / 2.0) * 3.0 * get_weight(i) * VELOCITIES[i][0] as f64 * force;
    f[i] - even_rate * (deviation + opposite_deviation) / 2.0 - odd_rate * (deviation - opposite_deviation) / 2.0
        + source
}
