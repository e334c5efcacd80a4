use itertools::iproduct;

use super::optics::compute_layer;
use super::reference;

#[test]
fn absorbs_nothing_under_conservative_scattering() {
    for (depth, asymmetry, mu) in iproduct!([1e-4, 0.03, 0.4, 2.0, 15.0, 300.0], [0.0, 0.5, 0.9], [0.05, 0.5, 1.0]) {
        let [direct_reflectance, direct_transmittance, reflectance, transmittance, _] =
            compute_layer([depth, 1.0, asymmetry], mu);
        for total in [direct_reflectance + direct_transmittance, reflectance + transmittance] {
            assert!((total - 1.0).abs() < 1e-6, "total {total} at depth {depth}, asymmetry {asymmetry}, mu {mu}");
        }
    }
}

#[test]
fn matches_reference_at_resonance() {
    // For this layer, `k^2 = 3 (1 - albedo)`.
    let (layer, resonant_mu) = ([1.3, 0.25, 0.0], 2.0 / 3.0);
    for mu in [resonant_mu, resonant_mu + 1e-5, resonant_mu - 1e-2] {
        let expected = reference::compute_layer(layer.map(f64::from), f64::from(mu));
        for (actual, expected) in compute_layer(layer, mu).into_iter().zip(expected) {
            assert!((f64::from(actual) - expected).abs() < 1e-6, "expected {expected}, got {actual} at mu {mu}");
        }
    }
}
