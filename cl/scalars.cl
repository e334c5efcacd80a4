// Dot products and BiCGStab's scalars. Every sum has a fixed order, so that results are reproducible.

#define DOTS 5
#define RUNNING 0
#define CONVERGED 1
#define BREAKDOWN 2

// `Scalars` of src/krylov/scalars.rs, which documents the fields.
typedef struct {
    double rho, alpha, omega, beta, pending, residual_squared, target_squared, pause_squared;
    uint iterations, state;
} Scalars;

// Reduces dots[d] over the work-group into scratch[d * group_size], for d < count. `scratch` holds DOTS * group_size
// values.
INLINE void reduce_in_group(const double *dots, uint count, uint group_size, local double *scratch) {
    const uint item = get_local_id(0), chain_count = group_size < 16 ? group_size : 16;
#pragma unroll
    for (uint d = 0; d < DOTS; d++) scratch[d * group_size + item] = dots[d];
#if GROUP_SIZE > 1
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint chain = item; chain < count * chain_count; chain += group_size) {
        local double *terms = scratch + chain / chain_count * group_size;
        double sum = 0;
        for (uint k = 0; k < group_size; k += chain_count)
            sum += k + chain % chain_count < group_size ? terms[k + chain % chain_count] : 0;
        terms[chain % chain_count] = sum;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint d = item; d < count; d += group_size) {
        double sum = 0;
        for (uint k = 0; k < chain_count; k++) sum += scratch[d * group_size + k];
        scratch[d * group_size] = sum;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
#endif
}

// Stores this work-group's partial sums of `count` dot products.
INLINE void store_partials(const double *dots, uint count, local double *scratch, global double *partials) {
    reduce_in_group(dots, count, GROUP_SIZE, scratch);
    for (uint d = get_local_id(0); d < count; d += GROUP_SIZE)
        partials[d * get_num_groups(0) + get_group_id(0)] = scratch[d * GROUP_SIZE];
}

// Partial sums that a work-item loads at a time, so that the loads overlap.
#define PARTIALS_PER_ITEM 5

// Reduces the partial sums of `group_count` work-groups into scratch[d * group_size].
INLINE void sum_partials(global const double *partials, uint group_count, uint count, uint group_size,
                         local double *scratch) {
    double dots[DOTS] = {0};
    for (uint first = get_local_id(0); first < group_count; first += PARTIALS_PER_ITEM * group_size) {
        double loaded[PARTIALS_PER_ITEM * DOTS];
#pragma unroll
        for (uint k = 0; k < PARTIALS_PER_ITEM * DOTS; k++) {
            const uint group = first + k / DOTS * group_size, d = k % DOTS;
            loaded[k] = group < group_count && d < count ? partials[d * group_count + group] : 0;
        }
#pragma unroll
        for (uint k = 0; k < PARTIALS_PER_ITEM * DOTS; k++) dots[k % DOTS] += loaded[k];
    }
    reduce_in_group(dots, count, group_size, scratch);
}

INLINE void update_alpha(Scalars *scalars, double shadow_v) {
    const double alpha = scalars->rho / shadow_v;
    scalars->iterations++;
    scalars->pending = 0;
    if (isfinite(alpha) && alpha != 0)
        scalars->alpha = alpha;
    else
        scalars->state = BREAKDOWN;
}

INLINE void update_omega_and_beta(Scalars *scalars, double shadow_t, double shadow_s, double t_s, double t_t,
                                  double s_s) {
    const double omega = t_s / t_t;
    const bool is_converged_at_half = s_s <= scalars->target_squared;
    scalars->pending = isfinite(s_s) ? 1 : 0;
    if (is_converged_at_half || !isfinite(omega) || omega == 0) {
        scalars->omega = 0;
        scalars->residual_squared = s_s;
        scalars->state = is_converged_at_half ? CONVERGED : BREAKDOWN;
        return;
    }
    const double rho = shadow_s - omega * shadow_t;
    scalars->beta = rho / scalars->rho * (scalars->alpha / omega);
    scalars->rho = rho;
    scalars->omega = omega;
    scalars->residual_squared = fmax(s_s - omega * t_s, 0.0);
    if (scalars->residual_squared <= fmax(scalars->target_squared, scalars->pause_squared)) scalars->state = CONVERGED;
}

// Updates the scalars from the last SpMV's dot products. `dot_count` is 1 after the first SpMV, DOTS after the second,
// or 0.
INLINE void reduce_into_scalars(Scalars *scalars, uint dot_count, uint group_count, global const double *partials,
                                uint group_size, local double *scratch) {
    sum_partials(partials, dot_count ? group_count : 0, dot_count, group_size, scratch);
    if (scalars->state == RUNNING && dot_count == 1) update_alpha(scalars, scratch[0]);
    if (scalars->state == RUNNING && dot_count == DOTS)
        update_omega_and_beta(scalars, scratch[0], scratch[group_size], scratch[2 * group_size],
                              scratch[3 * group_size], scratch[4 * group_size]);
}

// Runs as one work-group.
GROUP_KERNEL update_scalars(uint dot_count, uint group_count, global const double *partials, global Scalars *scalars) {
    local double scratch[DOTS * GROUP_SIZE];
    Scalars updated = {0};
    if (get_local_id(0) == 0) updated = *scalars;
    reduce_into_scalars(&updated, dot_count, group_count, partials, GROUP_SIZE, scratch);
    if (get_local_id(0) == 0) *scalars = updated;
}

// Runs as one work-group. Unlike a buffer write, a launch does not block the host.
GROUP_KERNEL write_scalars(Scalars values, global Scalars *scalars) {
    if (get_local_id(0) == 0) *scalars = values;
}
