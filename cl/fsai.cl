// The factored sparse approximate inverse (FSAI) M^-1 = H G, as src/backend/layout arranges it.

#if MAX_FSAI_ROW_BLOCKS

// Each work-item eliminates one cell's dense submatrix, as the CPU back end does. `singular_row` receives the first
// permuted row with a singular pivot.
GROUP_KERNEL factor_fsai(uint cell_count, global const uint *row_offsets, global const uint *transpose_indices,
                         global const uint *source_offsets, global const uint *sources,
                         global const Block *input_matrix, global matrix_t *blocks, global uint *singular_row) {
    const Block zero = {{0}};
    const IndexRange range = get_group_range(cell_count);
    for (uint permuted_index = range.first + get_local_id(0); permuted_index < range.end;
         permuted_index += GROUP_SIZE) {
        const uint first = row_offsets[permuted_index], size = row_offsets[permuted_index + 1] - first, last = size - 1;
        Block submatrix[MAX_FSAI_ROW_BLOCKS][MAX_FSAI_ROW_BLOCKS];
        for (uint index = 0; index < size * size; index++) {
            const uint source = sources[source_offsets[permuted_index] + index];
            submatrix[index / size][index % size] = zero;
            if (source != ABSENT) submatrix[index / size][index % size] = input_matrix[source];
        }
        for (uint step = 0; step < size; step++) {
            Block inverse;
            if (!invert_block(submatrix[step][step], &inverse)) atomic_min(singular_row, permuted_index);
            for (uint column = 0; column < size; column++)
                submatrix[step][column] = multiply_blocks(inverse, submatrix[step][column]);
            submatrix[step][step] = inverse;
            for (uint row = 0; row < size && step < last; row++) {
                if (row == step) continue;
                const Block multiplier = submatrix[row][step];
                submatrix[row][step] = zero;
                for (uint column = 0; column < size; column++)
                    subtract_product(&submatrix[row][column], multiplier, submatrix[step][column]);
            }
        }
        for (uint position = 0; position < size; position++) {
            for (uint f = 0; f < BLOCK_ENTRIES; f++) {
                blocks[(size_t)(first + position) * BLOCK_ENTRIES + f] = submatrix[last][position].entries[f];
                if (position < last)
                    blocks[(size_t)transpose_indices[first + position] * BLOCK_ENTRIES + f] =
                        -submatrix[position][last].entries[f];
            }
        }
    }
}

// t = G (the update's result), or z = H t if `is_upper`. Adjacent work-items take the scalar rows of one block row, and
// so load whole blocks.
GROUP_KERNEL multiply_fsai(UPDATE_PARAMETERS, uint is_upper, uint cell_count, global const uint *restrict row_offsets,
                           global const uint *restrict columns, global const matrix_t *restrict blocks) {
    global double *t = SUB_BUFFER(double, arena, offsets.t);
    global const double *restrict input = is_upper ? t : get_update_result(update, arena, offsets);
    global double *restrict output = is_upper ? SUB_BUFFER(double, arena, offsets.z) : t;
    const IndexRange range = get_group_range(cell_count * BLOCK_SIZE);
    for (uint index = range.first + get_local_id(0); index < range.end; index += GROUP_SIZE) {
        const uint row = is_upper * cell_count + index / BLOCK_SIZE, end = row_offsets[row + 1];
        double sum = is_upper ? input[index] : 0;
        for (uint block = row_offsets[row]; block < end; block++) {
            global const matrix_t *entries = blocks + (size_t)block * BLOCK_ENTRIES + index % BLOCK_SIZE * BLOCK_SIZE;
            double x[BLOCK_SIZE];
            PREFETCH_AHEAD(entries);
            load_cell(x, input, columns[block]);
#pragma unroll
            for (uint c = 0; c < BLOCK_SIZE; c++) sum += entries[c] * x[c];
        }
        output[index] = sum;
    }
}

#endif
