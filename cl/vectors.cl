// BiCGStab's vector updates. b and x are in the input matrix's order, and all other vectors in the permuted order.

// The updates, whose result is the preconditioner's input.
#define DIRECTION 0   // r = s - omega t; u += alpha p + omega s; p = r + beta (p - omega v), giving p
#define HALF_STEP 1   // s = r - alpha v, giving s
#define CORRECTION 2  // u + alpha p + omega s
#define UNCHANGED 3   // u

// Byte offsets in the vectors' arena. An update reads `input_scalars` and writes `output_scalars`.
typedef struct {
    ulong partials, input_scalars, output_scalars, u, r, s, p, v, t, z, overlap;
} UpdateOffsets;

// The leading parameters of every kernel of the preconditioner.
#define UPDATE_PARAMETERS \
    uint update, uint dot_count, uint group_count, uint p_stride, global char *arena, UpdateOffsets offsets

// Overlapping subdomains read entries that others are updating. Then r and s are separate vectors, and p is
// double-buffered with `p_stride`. Otherwise r aliases s, and the stride is 0.
typedef struct {
    global double *u, *r, *s, *new_p;
    global const double *p, *v, *t;
    double alpha, omega, beta, pending;
    bool is_idle;
} UpdateState;

INLINE bool is_update_idle(uint update, uint status) {
    return update < CORRECTION && status != RUNNING;
}

INLINE UpdateState create_update_state(const Scalars *scalars, UPDATE_PARAMETERS) {
    const uint p_offset = scalars->iterations % 2 * p_stride;
    global double *p = SUB_BUFFER(double, arena, offsets.p);
    return (UpdateState){SUB_BUFFER(double, arena, offsets.u), SUB_BUFFER(double, arena, offsets.r),
                         SUB_BUFFER(double, arena, offsets.s), p + (p_stride - p_offset), p + p_offset,
                         SUB_BUFFER(double, arena, offsets.v), SUB_BUFFER(double, arena, offsets.t), scalars->alpha,
                         scalars->omega, scalars->beta, scalars->pending, is_update_idle(update, scalars->state)};
}

// Where an update in a launch of its own leaves its result.
INLINE global double *get_update_result(uint update, global char *arena, UpdateOffsets offsets) {
    return SUB_BUFFER(double, arena, update == DIRECTION ? offsets.p : update == HALF_STEP ? offsets.s : offsets.u);
}

// The scratch length that begin_update needs.
#define UPDATE_SCRATCH_LENGTH(group_size) (FUSES_SCALARS ? DOTS * (group_size) : 1)

// Updates the scalars. The first work-item stores them in `output_scalars`, which no other work-group reads.
INLINE UpdateState begin_update(UPDATE_PARAMETERS, uint group_size, local double *scratch) {
    Scalars scalars = *SUB_BUFFER(Scalars, arena, offsets.input_scalars);
#if FUSES_SCALARS
    reduce_into_scalars(&scalars, dot_count, group_count, SUB_BUFFER(double, arena, offsets.partials), group_size,
                        scratch);
#endif
    if (get_global_id(0) == 0) *SUB_BUFFER(Scalars, arena, offsets.output_scalars) = scalars;
    return create_update_state(&scalars, update, dot_count, group_count, p_stride, arena, offsets);
}

// The operands of one entry's update. Loading is separate from updating, so that many loads are in flight at once.
typedef struct {
    double u, r, s, p, v, t;
} UpdateOperands;

INLINE UpdateOperands load_operands(uint update, const UpdateState *state, uint index, bool is_owned) {
    UpdateOperands operands = {0, 0, 0, 0, 0, 0};
    if (update >= CORRECTION || (update == DIRECTION && is_owned)) operands.u = state->u[index];
    if (update == UNCHANGED) return operands;
    if (update == HALF_STEP) operands.r = state->r[index];
    if (update != HALF_STEP) operands.s = state->s[index];
    if (update != HALF_STEP) operands.p = state->p[index];
    if (update != CORRECTION) operands.v = state->v[index];
    if (update == DIRECTION) operands.t = state->t[index];
    return operands;
}

// Returns the update's result. Only an entry's owner stores the new values.
INLINE double update_entry(uint update, const UpdateState *state, uint index, UpdateOperands old, bool is_owned) {
    if (update == UNCHANGED) return old.u;
    if (update == HALF_STEP) {
        const double s = old.r - state->alpha * old.v;
        if (is_owned) state->s[index] = s;
        return s;
    }
    const double u = old.u + state->pending * (state->alpha * old.p + state->omega * old.s);
    if (update == CORRECTION) return u;
    const double r = old.s - state->pending * state->omega * old.t,
                 p = r + state->beta * (old.p - state->omega * old.v);
    if (is_owned) {
        state->u[index] = u;
        state->r[index] = r;
        state->new_p[index] = p;
    }
    return p;
}

INLINE void update_range(uint update, const UpdateState *state, IndexRange range) {
    for (uint index = range.first + get_local_id(0); index < range.end; index += GROUP_SIZE) {
        const double result = update_entry(update, state, index, load_operands(update, state, index, true), true);
        if (update == CORRECTION) state->u[index] = result;
    }
}

// The update as a separate kernel, where no preconditioner kernel fuses it.
GROUP_KERNEL update_vectors(UPDATE_PARAMETERS, uint unknown_count) {
    local double scratch[UPDATE_SCRATCH_LENGTH(GROUP_SIZE)];
    const UpdateState state =
        begin_update(update, dot_count, group_count, p_stride, arena, offsets, GROUP_SIZE, scratch);
    if (state.is_idle) return;
    const IndexRange range = get_group_range(unknown_count);
    if (update == DIRECTION) update_range(DIRECTION, &state, range);
    if (update == HALF_STEP) update_range(HALF_STEP, &state, range);
    if (update == CORRECTION) update_range(CORRECTION, &state, range);
}

// x = 0; s = b; (b, b)
GROUP_KERNEL reset_solution(uint unknown_count, global const uint *old_to_new, global const double *b, global double *x,
                            global double *s, global double *partials) {
    local double scratch[DOTS * GROUP_SIZE];
    double dots[DOTS] = {0};
    const IndexRange range = get_group_range(unknown_count);
    for (uint row = range.first + get_local_id(0); row < range.end; row += GROUP_SIZE) {
        const double value = b[row];
        s[old_to_new[row / BLOCK_SIZE] * BLOCK_SIZE + row % BLOCK_SIZE] = value;
        x[row] = 0;
        dots[0] += value * value;
    }
    store_partials(dots, 2, scratch, partials);
}

// shadow = scale s; u = p = v = t = 0
GROUP_KERNEL restart_recurrence(double scale, uint unknown_count, global const double *s, global matrix_t *shadow,
                                global double *u, global double *p, uint p_stride, global double *v, global double *t) {
    const IndexRange range = get_group_range(unknown_count);
    for (uint index = range.first + get_local_id(0); index < range.end; index += GROUP_SIZE) {
        shadow[index] = scale * s[index];
        u[index] = p[index] = p[p_stride + index] = v[index] = t[index] = 0;
    }
}

// x += correction; u = 0. Without a preconditioner the correction is u.
GROUP_KERNEL update_solution(uint unknown_count, global const uint *old_to_new, global const double *correction,
                             global double *x, global double *u) {
    const IndexRange range = get_group_range(unknown_count);
    for (uint row = range.first + get_local_id(0); row < range.end; row += GROUP_SIZE) {
        const uint index = old_to_new[row / BLOCK_SIZE] * BLOCK_SIZE + row % BLOCK_SIZE;
        x[row] += correction[index];
        u[index] = 0;
    }
}
