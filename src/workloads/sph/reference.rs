//! One particle's step in double precision, without a cell list.

use std::array::from_fn;

use super::tank::{Particle, RADIUS, TIME_STEP, Tank, VISCOSITY, WALL_STIFFNESS};

fn compute_distance(a: &Particle, b: &Particle) -> f64 {
    (0..3).map(|axis| (f64::from(a.position[axis]) - f64::from(b.position[axis])).powi(2)).sum::<f64>().sqrt()
}

/// The new position and velocity, and the pressure.
pub fn move_particle(tank: &Tank, particles: &[Particle], index: usize) -> ([f64; 3], [f64; 3], f64) {
    let [h, time_step, viscosity, stiffness] = [RADIUS, TIME_STEP, VISCOSITY, WALL_STIFFNESS].map(f64::from);
    let particle = &particles[index];
    let is_nearby = |other: &&Particle| {
        (0..3).rev().all(|axis| (other.position[axis] - particle.position[axis]).abs() <= 2.0 * RADIUS)
    };
    let nearby: Vec<_> = particles.iter().filter(is_nearby).collect();
    let compute_pressure = |centre: &Particle| {
        let sum: f64 =
            nearby.iter().map(|other| (h * h - compute_distance(centre, other).powi(2)).max(0.0).powi(3)).sum();
        (f64::from(tank.density_factor) * (sum + f64::from(tank.compute_wall_terms(centre.position).0)) - 1.0).max(0.0)
    };
    let (pressure, position) = (compute_pressure(particle), particle.position.map(f64::from));
    let mut acceleration: [f64; 3] =
        from_fn(|axis| stiffness * (position[axis].clamp(0.5, f64::from(tank.extents[axis]) - 0.5) - position[axis]));
    acceleration[2] -= f64::from(tank.gravity);
    for (acceleration, gradient) in acceleration.iter_mut().zip(tank.compute_wall_terms(particle.position).1) {
        *acceleration += pressure * f64::from(tank.gradient_factor * gradient);
    }
    for (other, r) in
        nearby.iter().map(|other| (other, compute_distance(particle, other))).filter(|&(_, r)| 0.0 < r && r < h)
    {
        let repulsion = (pressure + compute_pressure(other)) * (h - r).powi(2);
        for (axis, acceleration) in acceleration.iter_mut().enumerate() {
            let direction = (position[axis] - f64::from(other.position[axis])) / r;
            let friction = viscosity * (h - r) * f64::from(other.velocity[axis] - particle.velocity[axis]);
            *acceleration += f64::from(tank.gradient_factor) * (repulsion * direction + friction);
        }
    }
    let velocity: [f64; 3] = from_fn(|axis| f64::from(particle.velocity[axis]) + time_step * acceleration[axis]);
    (from_fn(|axis| position[axis] + time_step * velocity[axis]), velocity, pressure)
}
