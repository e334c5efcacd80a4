// Copies the input matrix into the layout of spmv.cl, in one pass that also forms CPR's pressure matrix.

#if HAS_CPR
typedef struct {
    double values[BLOCK_SIZE];
} CellWeights;

// With `has_common_weights` all cells get `common_weights`; otherwise `weights` is an input. The pressure matrix's
// entries are in the order of each cell's blocks.
#define DECOUPLING_PARAMETERS                                                                 \
    , uint has_common_weights, CellWeights common_weights, global matrix_t *restrict weights, \
        global const uint *restrict pressure_row_offsets, global matrix_t *restrict pressure_values
#else
#define DECOUPLING_PARAMETERS
#endif

INLINE void store_block(Block source, uint block, global uint *restrict columns, global matrix_t *restrict blocks) {
    uint mask = 0;
#pragma unroll
    for (uint f = 0; f < BLOCK_ENTRIES; f++) {
        const matrix_t value = source.entries[f];
        blocks[get_record_offset(block, BLOCK_ENTRIES) + f * SLICE_SIZE] = value;
        if (value != 0) mask |= NONZERO_BIT(f);
    }
    if (SKIPS_ZEROS) columns[block] = COLUMN_INDEX(columns[block]) | mask;
}

// `long_sources` has the input index of each block of the long rows' lanes. Also resets `singular_row`.
GROUP_KERNEL pack_matrix(uint cell_count, uint first_long_lane, uint lane_count, global const uint *restrict new_to_old,
                         global const uint *restrict input_row_offsets, global const uint *restrict input_columns,
                         global const Block *restrict input_matrix, global const uint *restrict lengths,
                         global const uint *restrict slice_offsets, global const uint *restrict long_sources,
                         global uint *restrict columns, global matrix_t *restrict diagonals,
                         global matrix_t *restrict blocks, global uint *restrict singular_row DECOUPLING_PARAMETERS) {
    if (get_global_id(0) == 0) *singular_row = ABSENT;
    const IndexRange range = get_group_range(lane_count);
    for (uint lane = range.first + get_local_id(0); lane < range.end; lane += GROUP_SIZE) {
        const uint length = lengths[lane];
        uint block = get_first_block(lane, slice_offsets);
        if (lane >= cell_count) {
            const uint first_long_block = get_first_block(first_long_lane, slice_offsets);
            for (uint k = 0; k < length; k++, block += SLICE_SIZE)
                store_block(input_matrix[long_sources[block - first_long_block]], block, columns, blocks);
            continue;
        }
        const uint cell = new_to_old[lane], first = input_row_offsets[cell], end = input_row_offsets[cell + 1];
#if HAS_CPR
        global matrix_t *pressure_row = pressure_values + pressure_row_offsets[lane];
        matrix_t cell_weights[BLOCK_SIZE];
#pragma unroll
        for (uint c = 0; c < BLOCK_SIZE; c++) {
            global matrix_t *weight = weights + (size_t)lane * BLOCK_SIZE + c;
            cell_weights[c] = has_common_weights ? (matrix_t)common_weights.values[c] : *weight;
            *weight = cell_weights[c];
        }
#endif
        double sum[BLOCK_ENTRIES] = {0};
#pragma unroll 2
        for (uint index = first; index < end; index++) {
            const Block source = input_matrix[index];
            const bool is_diagonal = input_columns[index] == cell;
#pragma unroll
            for (uint f = 0; f < BLOCK_ENTRIES; f++)
                if (is_diagonal || (ROUNDS_MATRIX && f % BLOCK_SIZE == PRESSURE_INDEX)) sum[f] += source.entries[f];
            if (!is_diagonal && length != LONG_ROW) {
                store_block(source, block, columns, blocks);
                block += SLICE_SIZE;
            }
#if HAS_CPR
            double value = 0;
#pragma unroll
            for (uint c = 0; c < BLOCK_SIZE; c++)
                value += cell_weights[c] * source.entries[c * BLOCK_SIZE + PRESSURE_INDEX];
            pressure_row[index - first] = value;
#endif
        }
#pragma unroll
        for (uint f = 0; f < BLOCK_ENTRIES; f++)
            diagonals[get_record_offset(lane, BLOCK_ENTRIES) + f * SLICE_SIZE] = sum[f];
    }
}
