//! The textbook form of the delta-Eddington solution, in double precision. It requires an albedo below 1.

use super::optics::{INPUT_COUNT, OUTPUT_COUNT};

pub fn compute_layer([depth, albedo, asymmetry]: [f64; INPUT_COUNT], mu: f64) -> [f64; OUTPUT_COUNT] {
    let f = asymmetry * asymmetry;
    let (tau, w, g) =
        ((1.0 - albedo * f) * depth, (1.0 - f) * albedo / (1.0 - albedo * f), (asymmetry - f) / (1.0 - f));
    let lambda = (3.0 * (1.0 - w) * (1.0 - w * g)).sqrt();
    let resonance = 1.0 - (lambda * mu).powi(2);
    let alpha = 0.75 * w * mu * (1.0 + g * (1.0 - w)) / resonance;
    let gamma = 0.5 * w * (1.0 + 3.0 * g * (1.0 - w) * mu * mu) / resonance;
    let (u, decay, beam) = (1.5 * (1.0 - w * g) / lambda, (-lambda * tau).exp(), (-tau / mu).exp());
    let denominator = (u + 1.0).powi(2) - ((u - 1.0) * decay).powi(2);
    let (reflectance, transmittance) =
        ((u * u - 1.0) * (1.0 - decay * decay) / denominator, 4.0 * u * decay / denominator);
    [
        (alpha - gamma) * (transmittance * beam - 1.0) + (alpha + gamma) * reflectance,
        (alpha + gamma) * transmittance + ((alpha - gamma) * reflectance - (alpha + gamma - 1.0)) * beam,
        reflectance,
        transmittance,
        beam,
    ]
}
