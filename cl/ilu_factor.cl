// Block ILU(0) of each subdomain, in double precision: M = (D + L) (I + U).
//
// Only an edge that lies in a triangle is ever updated, and so has its two factors in scratch. For all others
// L_ij = A_ij and U_ji = inv(D_j) A_ji, which are computed from the input matrix where they are needed.

#if HAS_ILU

// The structs of src/backend/opencl/ilu_factorization.rs. A source is an index in the input matrix; or, from the
// matrix's block count on, in the subdomain's triangle factors; or ABSENT.
typedef struct {
    uint earlier_row, lower_source, upper_source;
} Edge;

typedef struct {
    uint earlier_row, lower_block, upper_block, triangle_index, first_run, end_run;
} TriangleEdge;

typedef struct {
    uint first_indices[2], length;
} UpdateRun;

typedef struct {
    uint first_row, first_triangle_edge;
} Level;

// A subdomain's scratch holds inv(D) of each row, and then L and U of each triangle edge.
typedef struct {
    global const Block *input_matrix;
    uint block_count;
    global Block *pivots, *triangle_factors;
} FactorState;

INLINE FactorState create_factor_state(const Subdomain *subdomain, uint block_count, global const Block *input_matrix,
                                       global Block *scratch) {
    scratch += subdomain->first_scratch_block;
    return (FactorState){input_matrix, block_count, scratch, scratch + subdomain->row_count};
}

INLINE Block load_source(const FactorState *state, uint source) {
    const Block zero = {{0}};
    global const Block *block = source < state->block_count ? state->input_matrix + source
                                                            : state->triangle_factors + (source - state->block_count);
    return source == ABSENT ? zero : *block;
}

// L_ij U_ji
INLINE Block compute_pivot_term(const FactorState *state, Edge edge) {
    const Block lower = load_source(state, edge.lower_source);
    Block upper = load_source(state, edge.upper_source);
    if (edge.upper_source < state->block_count) upper = multiply_blocks(state->pivots[edge.earlier_row], upper);
    return multiply_blocks(lower, upper);
}

// Row `line` of L_ij = A_ij - sum L_ik U_kj, or that column of U_ji = inv(D_j) (A_ji - sum L_jk U_ki), over the rows
// k < j that are coupled to both.
INLINE void factor_line(const FactorState *state, TriangleEdge edge, global const UpdateRun *runs, bool is_upper,
                        uint line) {
    // A column of U is computed as a row of its transpose.
    const uint line_stride = is_upper ? 1 : BLOCK_SIZE, entry_stride = is_upper ? BLOCK_SIZE : 1;
    const uint source = is_upper ? edge.upper_block : edge.lower_block;
    double values[BLOCK_SIZE];
#pragma unroll
    for (uint c = 0; c < BLOCK_SIZE; c++)
        values[c] = source == ABSENT ? 0 : state->input_matrix[source].entries[line * line_stride + c * entry_stride];
    for (uint index = edge.first_run; index < edge.end_run && source != ABSENT; index++) {
        const UpdateRun run = runs[index];
        global const Block *ik = state->triangle_factors + 2 * (size_t)run.first_indices[0] + is_upper,
                           *jk = state->triangle_factors + 2 * (size_t)run.first_indices[1] + !is_upper;
#pragma unroll 2
        for (uint k = 0; k < 2 * run.length; k += 2) {
#pragma unroll
            for (uint f = 0; f < BLOCK_ENTRIES; f++)
                values[f % BLOCK_SIZE] -= ik[k].entries[line * line_stride + f / BLOCK_SIZE * entry_stride] *
                                          jk[k].entries[f / BLOCK_SIZE * line_stride + f % BLOCK_SIZE * entry_stride];
        }
    }
    double product[BLOCK_SIZE] = {0};
#pragma unroll
    for (uint f = 0; f < BLOCK_ENTRIES; f++)
        product[f / BLOCK_SIZE] += state->pivots[edge.earlier_row].entries[f] * values[f % BLOCK_SIZE];
    global Block *factor = state->triangle_factors + 2 * (size_t)edge.triangle_index + is_upper;
#pragma unroll
    for (uint c = 0; c < BLOCK_SIZE; c++)
        factor->entries[line * line_stride + c * entry_stride] = is_upper ? product[c] : values[c];
}

// One work-group factors a subdomain level by level. `singular_row` receives the first row with a singular pivot,
// counted across all subdomains.
SUBDOMAIN_KERNEL factor_subdomains(uint block_count, global const Subdomain *restrict subdomains,
                                   global const Block *restrict input_matrix, global Block *scratch,
                                   global matrix_t *restrict pivots, global const Level *restrict levels,
                                   global const uint *restrict diagonal_indices,
                                   global const uint *restrict row_to_slot, global const uint *restrict edge_offsets,
                                   global const Edge *restrict edges,
                                   global const TriangleEdge *restrict triangle_edges,
                                   global const UpdateRun *restrict runs, global uint *singular_row) {
    local double terms[BLOCK_ENTRIES * PIVOT_TERM_COUNT];
    const Subdomain subdomain = subdomains[get_group_id(0)];
    const FactorState state = create_factor_state(&subdomain, block_count, input_matrix, scratch);
    const uint item = get_local_id(0), first_row = subdomain.first_owned_row + subdomain.first_overlap_row;
    for (uint index = subdomain.first_level; index < subdomain.end_level; index++) {
        const Level level = levels[index], next = levels[index + 1];
        // D_i = A_ii - sum over j < i of L_ij U_ji. Each edge has a work-item, so a long row takes no longer.
        for (uint first = level.first_row; first < next.first_row; first += SUBDOMAIN_GROUP_SIZE) {
            const uint end = min(first + SUBDOMAIN_GROUP_SIZE, next.first_row), row = min(first + item, end - 1);
            const uint row_first = edge_offsets[min(first + item, end)],
                       row_end = edge_offsets[min(first + item + 1, end)], end_edge = edge_offsets[end];
            const uint slot = row_to_slot[row];
            global const Block *diagonal = input_matrix + diagonal_indices[row];
            Block pivot = *diagonal, inverse;
            for (uint chunk = edge_offsets[first]; chunk < end_edge; chunk += PIVOT_TERM_COUNT) {
                if (item < PIVOT_TERM_COUNT && chunk + item < end_edge) {
                    const Block term = compute_pivot_term(&state, edges[chunk + item]);
#pragma unroll
                    for (uint f = 0; f < BLOCK_ENTRIES; f++) terms[f * PIVOT_TERM_COUNT + item] = term.entries[f];
                }
                SUBDOMAIN_BARRIER(CLK_LOCAL_MEM_FENCE);
                for (uint edge = max(row_first, chunk); edge < min(row_end, chunk + PIVOT_TERM_COUNT); edge++) {
#pragma unroll
                    for (uint f = 0; f < BLOCK_ENTRIES; f++)
                        pivot.entries[f] -= terms[f * PIVOT_TERM_COUNT + edge - chunk];
                }
                SUBDOMAIN_BARRIER(CLK_LOCAL_MEM_FENCE);
            }
            if (first + item < end) {
#pragma unroll
                for (uint f = 0; f < BLOCK_ENTRIES; f++)
                    pivot.entries[f] = flush_cancellation(pivot.entries[f], diagonal->entries[f]);
                if (!invert_block(pivot, &inverse)) atomic_min(singular_row, row);
                state.pivots[row - first_row] = inverse;
#pragma unroll
                for (uint f = 0; f < BLOCK_ENTRIES; f++)
                    pivots[get_record_offset(first_row + slot, BLOCK_ENTRIES) + f * SLICE_SIZE] = inverse.entries[f];
            }
        }
        SUBDOMAIN_BARRIER(CLK_GLOBAL_MEM_FENCE);
        const uint line_count = (next.first_triangle_edge - level.first_triangle_edge) * 2 * BLOCK_SIZE;
        for (uint line = item; line < line_count; line += SUBDOMAIN_GROUP_SIZE)
            factor_line(&state, triangle_edges[level.first_triangle_edge + line / (2 * BLOCK_SIZE)],
                        runs + subdomain.first_run, line / BLOCK_SIZE % 2, line % BLOCK_SIZE);
        SUBDOMAIN_BARRIER(CLK_GLOBAL_MEM_FENCE);
    }
}

// Rounds and packs the factors of each task. The triangular solves apply inv(D) first, so L is multiplied by it too.
GROUP_KERNEL store_factors(uint block_count, global const Subdomain *restrict subdomains,
                           global const Block *restrict input_matrix, global Block *restrict scratch,
                           global const matrix_t *restrict pivots, global const slots_t *restrict slots,
                           global const uint *restrict task_sources, global uint2 *restrict factors) {
    const Subdomain subdomain = subdomains[get_group_id(0)];
    const FactorState state = create_factor_state(&subdomain, block_count, input_matrix, scratch);
    for (uint task = subdomain.first_task + get_local_id(0); task < subdomain.end_task; task += GROUP_SIZE) {
        const uint pivot_record = subdomain.first_owned_row + subdomain.first_overlap_row + slots[task].x;
        Block pivot;
#pragma unroll
        for (uint f = 0; f < BLOCK_ENTRIES; f++)
            pivot.entries[f] = pivots[get_record_offset(pivot_record, BLOCK_ENTRIES) + f * SLICE_SIZE];
        uint words[2 * TASK_PAIRS] = {0};
#pragma unroll
        for (uint k = 0; k < TASK_BLOCKS; k++) {
            const uint source = task_sources[(size_t)task * TASK_BLOCKS + k];
            Block block = load_source(&state, source);
            if (source < block_count || task < subdomain.first_backward_task) block = multiply_blocks(pivot, block);
#pragma unroll
            for (uint f = 0; f < BLOCK_ENTRIES; f++) set_factor_value(words, k * BLOCK_ENTRIES + f, block.entries[f]);
        }
#pragma unroll
        for (uint pair = 0; pair < TASK_PAIRS; pair++)
            factors[get_record_offset(task, TASK_PAIRS) + pair * SLICE_SIZE] =
                (uint2)(words[2 * pair], words[2 * pair + 1]);
    }
}

#endif
