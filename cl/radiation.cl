// Delta-Eddington layer properties, with one work-item for each layer of each column in each spectral interval.
// src/workloads/radiation/optics.rs has the same formulas and their derivation.

// (1 - exp(-x)) / x for |x| < SERIES_LIMIT.
#define SERIES_LIMIT 0.25f
INLINE float evaluate_series(float x) {
    return 1 + x * (-1.0f / 2 + x * (1.0f / 6 + x * (-1.0f / 24 + x * (1.0f / 120 - x * (1.0f / 720)))));
}

GROUP_KERNEL compute_layer_properties(global const float *restrict input, global float *restrict output, uint count,
                                      uint column_count) {
    const uint index = get_global_id(0);
    if (index >= count) return;
    const float depth = input[index], albedo = input[count + index], asymmetry = input[2 * count + index];
    const float mu = input[3 * count + index % column_count];

    const float retained = 1 - albedo * asymmetry * asymmetry;
    const float tau = retained * depth, coalbedo = (1 - albedo) / retained, w = 1 - coalbedo;
    const float g = asymmetry / (1 + asymmetry);
    const float transport = 0.75f * (1 - w * g), gamma1 = transport + coalbedo, gamma2 = transport - coalbedo;
    const float gamma3 = 0.5f - 0.75f * g * mu, gamma4 = 1 - gamma3;
    const float alpha1 = gamma1 * gamma4 + gamma2 * gamma3, alpha2 = gamma1 * gamma3 + gamma2 * gamma4;
    const float k = sqrt(4 * transport * coalbedo), slant = tau / mu, decay = exp(-k * tau), beam = exp(-slant);

    const float x = 2 * k * tau, y = slant - k * tau;
    const float s = 2 * tau * (x < SERIES_LIMIT ? evaluate_series(x) : (1 - decay * decay) / x);
    const float delta = slant * (fabs(y) < SERIES_LIMIT ? decay * evaluate_series(y) : (decay - beam) / y);
    const float inverse = 1 / (1 + decay * decay + gamma1 * s), factor = w * inverse / (1 + k * mu);
    output[index] = factor * ((alpha2 + k * gamma3) * s + 2 * (gamma3 - alpha2 * mu) * decay * delta);
    output[count + index] = beam + factor * (2 * (gamma4 + alpha1 * mu) * delta - (alpha1 - k * gamma4) * s * beam);
    output[2 * count + index] = gamma2 * s * inverse;
    output[3 * count + index] = 2 * decay * inverse;
    output[4 * count + index] = beam;
}
