//! The two-stream solution for one layer, without branches or library calls, so that it vectorises.
//!
//! The textbook form divides 0 by 0 for conservative scattering (`k = 0`) and at resonance (`k mu = 1`). Here both
//! factors are cancelled, which leaves `s = (1 - decay^2) / k` and `delta = (decay - beam) / (1 - k mu)`.

use std::f32::consts::{LN_2, LOG2_E};

use crate::workloads::simulation::lanes::multiply_add;

/// The optical depth, the single-scattering albedo and the asymmetry factor.
pub const INPUT_COUNT: usize = 3;
/// The reflectance and the total transmittance of the direct beam, those of diffuse light, and the unscattered beam.
pub const OUTPUT_COUNT: usize = 5;

const SERIES_LIMIT: f32 = 0.25;
/// Keeps products of exponentials from becoming subnormal, which is slow.
const MAX_EXPONENT: f32 = 30.0;

/// `(1 - exp(-x)) / x` for `|x| < 0.35`.
#[inline(always)]
fn evaluate_series(x: f32) -> f32 {
    [1.0 / 120.0, -1.0 / 24.0, 1.0 / 6.0, -0.5, 1.0]
        .into_iter()
        .fold(-1.0 / 720.0, |sum, term| multiply_add(sum, x, term))
}

/// `exp(-x)` for `x >= 0`, as `2^n exp(-r)`.
#[inline(always)]
fn compute_decay(x: f32) -> f32 {
    // Adding it rounds to an integer, which is then in the lowest bits.
    const ROUNDING_BIAS: f32 = (3 << 22) as f32;
    let exponent = -LOG2_E * if x < MAX_EXPONENT { x } else { MAX_EXPONENT };
    let biased = exponent + ROUNDING_BIAS;
    let r = (biased - ROUNDING_BIAS - exponent) * LN_2;
    f32::from_bits(multiply_add(-r, evaluate_series(r), 1.0).to_bits().wrapping_add(biased.to_bits() << 23))
}

/// `mu` is the cosine of the solar zenith angle.
#[inline(always)]
pub fn compute_layer([depth, albedo, asymmetry]: [f32; INPUT_COUNT], mu: f32) -> [f32; OUTPUT_COUNT] {
    // The forward peak, a share `asymmetry^2` of the scattering, counts as unscattered.
    let retained = 1.0 - albedo * asymmetry * asymmetry;
    let (tau, coalbedo, g) = (retained * depth, (1.0 - albedo) / retained, asymmetry / (1.0 + asymmetry));
    let w = 1.0 - coalbedo;
    let transport = 0.75 * (1.0 - w * g);
    let (gamma1, gamma2, gamma3) = (transport + coalbedo, transport - coalbedo, 0.5 - 0.75 * g * mu);
    let gamma4 = 1.0 - gamma3;
    let (alpha1, alpha2) = (gamma1 * gamma4 + gamma2 * gamma3, gamma1 * gamma3 + gamma2 * gamma4);
    let (k, slant) = ((4.0 * transport * coalbedo).sqrt(), tau / mu);
    let (decay, beam) = (compute_decay(k * tau), compute_decay(slant));

    let (x, y) = (2.0 * k * tau, slant - k * tau);
    let s = 2.0 * tau * if x < SERIES_LIMIT { evaluate_series(x) } else { (1.0 - decay * decay) / x };
    let delta = slant * if y.abs() < SERIES_LIMIT { decay * evaluate_series(y) } else { (decay - beam) / y };
    let inverse = (1.0 + decay * decay + gamma1 * s).recip();
    let factor = w * inverse / (1.0 + k * mu);
    [
        factor * ((alpha2 + k * gamma3) * s + 2.0 * (gamma3 - alpha2 * mu) * decay * delta),
        beam + factor * (2.0 * (gamma4 + alpha1 * mu) * delta - (alpha1 - k * gamma4) * s * beam),
        gamma2 * s * inverse,
        2.0 * decay * inverse,
        beam,
    ]
}
