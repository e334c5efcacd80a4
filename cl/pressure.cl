// The first stage of CPR: the weights, restriction to the pressure system, and the residual after its solution.

#if HAS_CPR

// Permutes and rounds the host's weights.
GROUP_KERNEL copy_given_weights(uint cell_count, global const uint *new_to_old,
                                global const double *restrict given_weights, global matrix_t *restrict weights) {
    const IndexRange range = get_group_range(cell_count * BLOCK_SIZE);
    for (uint index = range.first + get_local_id(0); index < range.end; index += GROUP_SIZE)
        weights[index] = given_weights[(size_t)new_to_old[index / BLOCK_SIZE] * BLOCK_SIZE + index % BLOCK_SIZE];
}

// As in src/amg/weights.rs.
GROUP_KERNEL compute_quasi_impes_weights(uint cell_count, global const uint *new_to_old,
                                         global const uint *input_row_offsets, global const Block *restrict input_matrix,
                                         global const uint *input_columns, global matrix_t *restrict weights,
                                         global const float *scales) {
    const IndexRange range = get_group_range(cell_count);
    for (uint permuted_index = range.first + get_local_id(0); permuted_index < range.end;
         permuted_index += GROUP_SIZE) {
        const uint cell = new_to_old[permuted_index];
        uint diagonal = input_row_offsets[cell];
        while (input_columns[diagonal] != cell) diagonal++;
        Block inverse;
        const bool is_regular = invert_block(input_matrix[diagonal], &inverse);
        double max_magnitude = DBL_MIN;
#pragma unroll
        for (uint c = 0; c < BLOCK_SIZE; c++)
            max_magnitude = fmax(max_magnitude, fabs(inverse.entries[PRESSURE_INDEX * BLOCK_SIZE + c]));
#pragma unroll
        for (uint c = 0; c < BLOCK_SIZE; c++)
            weights[(size_t)permuted_index * BLOCK_SIZE + c] =
                is_regular ? inverse.entries[PRESSURE_INDEX * BLOCK_SIZE + c] / max_magnitude * scales[permuted_index]
                           : 0;
    }
}

// Updates the entries of GROUP_SIZE cells, in memory order, and stores each result times its weight in `terms`.
INLINE void update_cells(uint update, uint first, uint end, const UpdateState *state,
                         global const matrix_t *restrict weights, local double *terms) {
    const uint start = first * BLOCK_SIZE + get_local_id(0);
    UpdateOperands entries[BLOCK_SIZE];
#pragma unroll
    for (uint k = 0; k < BLOCK_SIZE; k++)
        if (start + k * GROUP_SIZE < end * BLOCK_SIZE)
            entries[k] = load_operands(update, state, start + k * GROUP_SIZE, true);
#pragma unroll
    for (uint k = 0; k < BLOCK_SIZE; k++) {
        const uint index = start + k * GROUP_SIZE;
        if (index >= end * BLOCK_SIZE) continue;
        const double result = update_entry(update, state, index, entries[k], true);
        if (update == CORRECTION) state->u[index] = result;
        terms[index - first * BLOCK_SIZE] = weights[index] * result;
    }
}

// The update, and the cycle's right-hand side: each cell's weighted sum of the result.
GROUP_KERNEL update_and_restrict_pressure(UPDATE_PARAMETERS, uint cell_count, global const matrix_t *restrict weights,
                                          uint rhs_offset, global double *restrict level_vectors) {
    local double scratch[UPDATE_SCRATCH_LENGTH(GROUP_SIZE)], terms[BLOCK_SIZE * GROUP_SIZE];
    const UpdateState state =
        begin_update(update, dot_count, group_count, p_stride, arena, offsets, GROUP_SIZE, scratch);
    const IndexRange range = get_group_range(state.is_idle ? 0 : cell_count);
    const uint item = get_local_id(0);
    for (uint first = range.first; first < range.end; first += GROUP_SIZE) {
        if (update == DIRECTION) update_cells(DIRECTION, first, range.end, &state, weights, terms);
        if (update == HALF_STEP) update_cells(HALF_STEP, first, range.end, &state, weights, terms);
        if (update == CORRECTION) update_cells(CORRECTION, first, range.end, &state, weights, terms);
        if (update == UNCHANGED) update_cells(UNCHANGED, first, range.end, &state, weights, terms);
        GROUP_BARRIER(CLK_LOCAL_MEM_FENCE);
        if (first + item < range.end) {
            double sum = 0;
#pragma unroll
            for (uint c = 0; c < BLOCK_SIZE; c++) sum += terms[item * BLOCK_SIZE + c];
            level_vectors[rhs_offset + first + item] = sum;
        }
        GROUP_BARRIER(CLK_LOCAL_MEM_FENCE);
    }
}

// t = the update's result - A x, where x is the cycle's pressure and otherwise zero.
GROUP_KERNEL subtract_pressure(UPDATE_PARAMETERS, MATRIX_PARAMETERS, uint pressure_offset,
                               global const double *restrict level_vectors) {
    local double scratch[BLOCK_SIZE * GROUP_SIZE];
    const Product product = {true, 0, level_vectors + pressure_offset, get_update_result(update, arena, offsets),
                             0,    SUB_BUFFER(double, arena, offsets.t)};
    double unused_dots[DOTS] = {0};
    multiply_rows(MATRIX_ARGUMENTS, &product, unused_dots, scratch);
}

#endif
