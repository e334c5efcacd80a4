// SpMV in sliced ELLPACK format, as src/backend/layout arranges it.
//
// In reduced precision the pressure columns act on differences: S_i p_i + sum over j of a_ij (p_j - p_i), where S_i is
// their sum over block row i.

#define ROUNDS_MATRIX (MATRIX_BYTES < 8)
// Blocks that a work-item loads at a time, as its registers allow.
#define BATCH_BLOCKS(reads_pressure_only) \
    (reads_pressure_only ? (BLOCK_SIZE <= 3 ? MAX_BATCH_BLOCKS : 2) : BLOCK_SIZE <= 2 ? 3 : BLOCK_SIZE == 3 ? 2 : 1)
#define MAX_BATCH_BLOCKS 6
// A CPU's prefetch distance in blocks. The padding at the end of every buffer covers it.
#define PREFETCH_BLOCKS 96
#define LONG_ROW 0xffffffffu

// If the column index leaves enough high bits, they mask the block's nonzero entries, and only those are loaded.
// Upwinding gives neighbouring rows the same zeros, which saves about a third of the matrix traffic.
#if SKIPS_ZEROS
#define COLUMN_BITS (32 - BLOCK_ENTRIES)
#define COLUMN_INDEX(column) ((column) & ((1u << COLUMN_BITS) - 1))
#define NONZERO_BIT(f) (1u << (COLUMN_BITS + (f)))
#else
#define COLUMN_INDEX(column) (column)
#define NONZERO_BIT(f) 0u
#endif

INLINE uint get_first_block(uint lane, global const uint *slice_offsets) {
    return slice_offsets[lane / SLICE_SIZE] * SLICE_SIZE + lane % SLICE_SIZE;
}

// CPR also multiplies by a vector that has only pressures, one value for each cell, and then reads only their columns.
#define IS_READ(reads_pressure_only, f) (!(reads_pressure_only) || (f) % BLOCK_SIZE == PRESSURE_INDEX)

INLINE void load_input(bool reads_pressure_only, double *x, global const double *restrict input, uint permuted_index) {
    if (reads_pressure_only)
        x[PRESSURE_INDEX] = input[permuted_index];
    else
        load_cell(x, input, permuted_index);
}

// sum += block x
INLINE void add_product(bool reads_pressure_only, double *sum, const matrix_t *block, const double *x) {
#pragma unroll
    for (uint f = 0; f < BLOCK_ENTRIES; f++)
        if (IS_READ(reads_pressure_only, f)) sum[f / BLOCK_SIZE] += block[f] * x[f % BLOCK_SIZE];
}

INLINE void add_diagonal(bool reads_pressure_only, double *sum, global const matrix_t *restrict diagonals,
                         uint permuted_index, const double *row_input) {
    global const matrix_t *entries = diagonals + get_record_offset(permuted_index, BLOCK_ENTRIES);
    matrix_t diagonal[BLOCK_ENTRIES];
    PREFETCH_AHEAD(entries);
#pragma unroll
    for (uint f = 0; f < BLOCK_ENTRIES; f++)
        if (IS_READ(reads_pressure_only, f)) diagonal[f] = load_streaming_value(entries + f * SLICE_SIZE);
    add_product(reads_pressure_only, sum, diagonal, row_input);
}

INLINE void add_term(bool reads_pressure_only, double *sum, const matrix_t *block, double *x, const double *row_input) {
    if (ROUNDS_MATRIX) x[PRESSURE_INDEX] -= row_input[PRESSURE_INDEX];
    add_product(reads_pressure_only, sum, block, x);
}

INLINE void add_lane(bool reads_pressure_only, double *sum, uint block, uint length, const double *row_input,
                     global const uint *restrict columns, global const matrix_t *restrict blocks,
                     global const double *restrict input) {
#if GROUP_SIZE == 1
    PREFETCH_AHEAD(columns + block);
    for (const uint end = block + length; block < end; block++) {
        matrix_t values[BLOCK_ENTRIES];
        double x[BLOCK_SIZE];
        PREFETCH(input + (size_t)columns[block + PREFETCH_BLOCKS] * (reads_pressure_only ? 1 : BLOCK_SIZE));
        load_block(values, blocks, block);
        load_input(reads_pressure_only, x, input, columns[block]);
        add_term(reads_pressure_only, sum, values, x, row_input);
    }
#else
    // The column indices are loaded one batch ahead, so that all other loads of a batch overlap.
    const int batch_size = BATCH_BLOCKS(reads_pressure_only);
    uint next_columns[MAX_BATCH_BLOCKS];
#pragma unroll
    for (int k = 0; k < MAX_BATCH_BLOCKS; k++)
        next_columns[k] = k < batch_size && k < length ? columns[block + k * SLICE_SIZE] : 0;
    for (int remaining = length; remaining > 0; remaining -= batch_size, block += batch_size * SLICE_SIZE) {
        matrix_t values[MAX_BATCH_BLOCKS][BLOCK_ENTRIES];
        double x[MAX_BATCH_BLOCKS][BLOCK_SIZE];
#pragma unroll
        for (int k = 0; k < MAX_BATCH_BLOCKS; k++) {
            if (k >= batch_size) continue;
            global const matrix_t *entries =
                blocks + get_record_offset(block, BLOCK_ENTRIES) + k * BLOCK_ENTRIES * SLICE_SIZE;
#pragma unroll
            for (uint f = 0; f < BLOCK_ENTRIES; f++) {
                const bool is_stored = SKIPS_ZEROS ? next_columns[k] & NONZERO_BIT(f) : k < remaining;
                const bool is_read = is_stored && IS_READ(reads_pressure_only, f);
                values[k][f] = is_read ? load_streaming_value(entries + f * SLICE_SIZE) : 0;
            }
            if (k < remaining) load_input(reads_pressure_only, x[k], input, COLUMN_INDEX(next_columns[k]));
            next_columns[k] = k + batch_size < remaining ? columns[block + (k + batch_size) * SLICE_SIZE] : 0;
        }
#pragma unroll
        for (int k = 0; k < MAX_BATCH_BLOCKS; k++)
            if (k < batch_size && k < remaining) add_term(reads_pressure_only, sum, values[k], x[k], row_input);
    }
#endif
}

// The vectors of a product, and what it does with each row.
typedef struct {
    bool reads_pressure_only;
    // The first this many of the `Dots` of src/krylov/scalars.rs: 0, 1 or DOTS.
    uint dot_count;
    global const double *input, *s;
    global const matrix_t *shadow;
    global double *output;
} Product;

// A product with pressures is subtracted from s. Any other is stored, and adds its terms to the dot products.
INLINE void store_row(const Product *product, uint permuted_index, const double *sum, double *dots) {
    const size_t first = (size_t)permuted_index * BLOCK_SIZE;
    const bool reads_s = product->reads_pressure_only || product->dot_count > 1;
    PREFETCH_AHEAD(product->output + first);
    if (product->dot_count) PREFETCH_AHEAD(product->shadow + first);
    if (reads_s) PREFETCH_AHEAD(product->s + first);
    double results[BLOCK_SIZE];
#pragma unroll
    for (uint c = 0; c < BLOCK_SIZE; c++) {
        const double shadow_entry = product->dot_count ? product->shadow[first + c] : 0,
                     s_entry = reads_s ? product->s[first + c] : 0;
        dots[0] += shadow_entry * sum[c];
        dots[1] += shadow_entry * s_entry;
        dots[2] += sum[c] * s_entry;
        dots[3] += sum[c] * sum[c];
        dots[4] += s_entry * s_entry;
        results[c] = product->reads_pressure_only ? s_entry - sum[c] : sum[c];
    }
#pragma unroll
    for (uint c = 0; c < BLOCK_SIZE; c++) product->output[first + c] = results[c];
}

typedef struct {
    ulong long_rows, lengths, slice_offsets, columns, diagonals, blocks;
} MatrixOffsets;

#define MATRIX_PARAMETERS \
    uint cell_count, uint first_long_lane, uint long_row_count, global const char *restrict matrix, MatrixOffsets packed
#define MATRIX_ARGUMENTS cell_count, first_long_lane, long_row_count, matrix, packed

// The first work-groups take the long rows, which would otherwise finish last. `scratch` holds a cell for each
// work-item.
INLINE void multiply_rows(MATRIX_PARAMETERS, const Product *product, double *dots, local double *scratch) {
    global const uint *lengths = SUB_BUFFER(const uint, matrix, packed.lengths),
                      *columns = SUB_BUFFER(const uint, matrix, packed.columns);
    global const uint *slice_offsets = SUB_BUFFER(const uint, matrix, packed.slice_offsets);
    global const matrix_t *diagonals = SUB_BUFFER(const matrix_t, matrix, packed.diagonals),
                          *blocks = SUB_BUFFER(const matrix_t, matrix, packed.blocks);
    const bool reads_pressure_only = product->reads_pressure_only;
    const uint item = get_local_id(0), group = get_group_id(0);
    const uint long_group_count = (long_row_count * LONG_ROW_LANES + GROUP_SIZE - 1) / GROUP_SIZE;

    if (group >= long_group_count) {
        // Last rows first: their input was written last, and may still be in the cache.
        const IndexRange range =
            split_range(cell_count, get_num_groups(0) - 1 - group, get_num_groups(0) - long_group_count);
        for (uint permuted_index = range.first + item; permuted_index < range.end; permuted_index += GROUP_SIZE) {
            const uint length = lengths[permuted_index], first = get_first_block(permuted_index, slice_offsets);
            double row_input[BLOCK_SIZE], sum[BLOCK_SIZE] = {0};
            load_input(reads_pressure_only, row_input, product->input, permuted_index);
            add_diagonal(reads_pressure_only, sum, diagonals, permuted_index, row_input);
            if (length == LONG_ROW) continue;
            add_lane(reads_pressure_only, sum, first, length, row_input, columns, blocks, product->input);
            store_row(product, permuted_index, sum, dots);
        }
    }
#if LONG_ROW_LANES > 1
    if (group < long_group_count) {
        const uint long_lane = group * GROUP_SIZE + item, lane = first_long_lane + long_lane;
        const bool has_row = long_lane / LONG_ROW_LANES < long_row_count;
        const uint permuted_index =
            has_row ? SUB_BUFFER(const uint, matrix, packed.long_rows)[long_lane / LONG_ROW_LANES] : 0;
        double row_input[BLOCK_SIZE], sum[BLOCK_SIZE] = {0};
        load_input(reads_pressure_only, row_input, product->input, permuted_index);
        if (has_row)
            add_lane(reads_pressure_only, sum, get_first_block(lane, slice_offsets), lengths[lane], row_input, columns,
                     blocks, product->input);
#pragma unroll
        for (uint c = 0; c < BLOCK_SIZE; c++) scratch[c * GROUP_SIZE + item] = sum[c];
        barrier(CLK_LOCAL_MEM_FENCE);
        if (has_row && item % LONG_ROW_LANES == 0) {
            for (uint other = 1; other < LONG_ROW_LANES; other++) {
#pragma unroll
                for (uint c = 0; c < BLOCK_SIZE; c++) sum[c] += scratch[c * GROUP_SIZE + item + other];
            }
            add_diagonal(reads_pressure_only, sum, diagonals, permuted_index, row_input);
            store_row(product, permuted_index, sum, dots);
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
#endif
}

typedef struct {
    ulong scalars, input, output, s, shadow, partials;
} SpmvOffsets;

// output = A input, and the partial sums of `dot_count` dot products.
GROUP_KERNEL multiply_matrix(global char *arena, SpmvOffsets offsets, uint dot_count, MATRIX_PARAMETERS) {
    local double scratch[(BLOCK_SIZE > DOTS ? BLOCK_SIZE : DOTS) * GROUP_SIZE];
    if (SUB_BUFFER(Scalars, arena, offsets.scalars)->state != RUNNING) return;
    const Product product = {false,
                             dot_count,
                             SUB_BUFFER(double, arena, offsets.input),
                             SUB_BUFFER(double, arena, offsets.s),
                             SUB_BUFFER(matrix_t, arena, offsets.shadow),
                             SUB_BUFFER(double, arena, offsets.output)};
    double dots[DOTS] = {0};
    multiply_rows(MATRIX_ARGUMENTS, &product, dots, scratch);
    store_partials(dots, dot_count, scratch, SUB_BUFFER(double, arena, offsets.partials));
}

// s = b - A x with the input matrix; (s, s) and (shadow, s)
GROUP_KERNEL compute_residual(uint unknown_count, global const uint *old_to_new, global const uint *input_row_offsets,
                              global const uint *input_columns, global const double *input_matrix,
                              global const double *b, global const double *x, global const matrix_t *shadow,
                              global double *restrict s, global double *partials) {
    local double scratch[DOTS * GROUP_SIZE];
    double dots[DOTS] = {0};
    const IndexRange range = get_group_range(unknown_count);
    for (uint row = range.first + get_local_id(0); row < range.end; row += GROUP_SIZE) {
        const uint cell = row / BLOCK_SIZE, end = input_row_offsets[cell + 1],
                   index = old_to_new[cell] * BLOCK_SIZE + row % BLOCK_SIZE;
        double product = 0;
#pragma unroll 4
        for (uint block_index = input_row_offsets[cell]; block_index < end; block_index++) {
            global const double *entries =
                input_matrix + (size_t)block_index * BLOCK_ENTRIES + row % BLOCK_SIZE * BLOCK_SIZE;
            global const double *column = x + (size_t)input_columns[block_index] * BLOCK_SIZE;
#pragma unroll
            for (uint c = 0; c < BLOCK_SIZE; c++) product += entries[c] * column[c];
        }
        // b is added last, or large terms would absorb it before they cancel.
        const double r = b[row] - product;
        s[index] = r;
        dots[0] += r * r;
        dots[1] += r * shadow[index];
    }
    store_partials(dots, 2, scratch, partials);
}
