// Extended+i interpolation and its truncation, as in src/amg/interpolation.rs.

// Before truncation a row interpolates from its first MAX_SET_SIZE C-points at most, and only that many of its strong
// couplings are distributed. Any others are treated as weak.
#define MAX_SET_SIZE 32
// TEAM_SIZE work-items share a row.
#define TEAM_COUNT (GROUP_SIZE / TEAM_SIZE)

#if MAX_WEIGHT_COUNT * MAX_WEIGHT_COUNT > MAX_SET_SIZE
#error "a composed row must fit a WeightSet"
#endif

typedef struct {
    uint count, columns[MAX_SET_SIZE];
    double weights[MAX_SET_SIZE];
} WeightSet;

INLINE void add_weight(WeightSet *set, uint column, double weight) {
    uint index = 0;
    while (index < set->count && set->columns[index] != column) index++;
    set->columns[index] = column;
    set->weights[index] = index < set->count ? set->weights[index] + weight : weight;
    set->count = max(set->count, index + 1);
}

INLINE double sum_weights(const WeightSet *set) {
    double sum = 0;
    for (uint index = 0; index < set->count; index++) sum += set->weights[index];
    return sum;
}

// Stores the largest weights, scaled to sum to `row_sum` and rounded to float. Equal ones keep their insertion order.
INLINE void store_truncated(ARENA, WeightSet *set, double row_sum, Interpolation interpolation, uint row) {
    uint columns[MAX_WEIGHT_COUNT];
    double weights[MAX_WEIGHT_COUNT], threshold = DBL_MIN, kept_sum = 0;
#pragma unroll
    for (uint k = 0; k < MAX_WEIGHT_COUNT; k++) {
        uint largest = 0;
        for (uint index = 1; index < set->count; index++)
            if (fabs(set->weights[index]) > fabs(set->weights[largest])) largest = index;
        const bool is_kept = set->count > 0 && fabs(set->weights[largest]) >= threshold;
        columns[k] = is_kept ? set->columns[largest] : ABSENT;
        weights[k] = is_kept ? set->weights[largest] : 0;
        set->weights[largest] = 0;
        kept_sum += weights[k];
        threshold = fmax(threshold, MIN_RELATIVE_WEIGHT * fabs(weights[k]));
    }
#pragma unroll
    for (uint k = 0; k < MAX_WEIGHT_COUNT; k++) {
        weights[k] = (float)(row_sum / kept_sum * weights[k]);
        if (!isfinite(weights[k])) columns[k] = ABSENT;
    }
#pragma unroll
    for (uint k = 0; k < MAX_WEIGHT_COUNT; k++) {
        uint slot = row * MAX_WEIGHT_COUNT;
#pragma unroll
        for (uint other = 0; other < MAX_WEIGHT_COUNT; other++)
            slot += other < k ? columns[other] <= columns[k] : columns[other] < columns[k];
        UINTS(interpolation.columns)[slot] = columns[k];
        FLOATS(interpolation.values)[slot] = weights[k];
    }
}

// ABSENT for an element that is not selected. `numbers` is the prefix sum of the selection's flags.
INLINE uint get_selected_index(ARENA, array_t numbers, uint index) {
    return UINTS(numbers)[index + 1] > UINTS(numbers)[index] ? UINTS(numbers)[index] : ABSENT;
}

// Keeps `members` the ascending list of the smallest points inserted, in whatever order work-items insert them.
INLINE void insert_member(local uint *members, uint point) {
    for (uint index = 0; index < MAX_SET_SIZE && point != ABSENT; index++) {
        const uint previous = atomic_min(members + index, point);
        point = previous == point ? ABSENT : max(previous, point);
    }
}

INLINE bool is_distributed(ARENA, Matrix matrix, array_t numbers, uint neighbour) {
    const IndexRange range = get_row_range(arena, matrix, neighbour);
    return get_selected_index(arena, numbers, neighbour) == ABSENT &&
           range.end - range.first <= MAX_DISTRIBUTED_ROW_LENGTH;
}

// a_jk if it has M-matrix sign, and else 0.
INLINE double find_coupling(ARENA, Matrix matrix, Strength strength, uint j, uint k) {
    const double a_jk = find_value(arena, matrix, j, k);
    return (DOUBLES(strength.diagonal)[j] > 0 ? a_jk < 0 : a_jk > 0) ? a_jk : 0;
}

// `numbers` is the prefix sum of the C-points' flags. The members of F-point i are its strong C-neighbours and those of
// its strong F-neighbours j. Each a_ij is distributed over them and i in proportion to a_jk. The share of i is
// discarded, since the row sum implies it.
KERNEL build_interpolation(ARENA, Matrix matrix, Strength strength, array_t numbers, Interpolation interpolation) {
    local uint team_members[TEAM_COUNT * MAX_SET_SIZE];
    local double team_factors[TEAM_COUNT * MAX_SET_SIZE], team_weights[TEAM_COUNT * MAX_SET_SIZE];
    const uint item = get_local_id(0), lane = item % TEAM_SIZE, team = min(item / TEAM_SIZE, TEAM_COUNT - 1u);
    local uint *members = team_members + team * MAX_SET_SIZE;
    local double *factors = team_factors + team * MAX_SET_SIZE, *weights = team_weights + team * MAX_SET_SIZE;
    const uint i = get_group_id(0) * TEAM_COUNT + team;
    const bool has_row = item < TEAM_COUNT * TEAM_SIZE && i < matrix.row_count;
    const bool is_fine = has_row && get_selected_index(arena, numbers, i) == ABSENT;
    const IndexRange strong = is_fine ? get_strong_range(arena, matrix, strength, i) : (IndexRange){0, 0};
    global const uint *neighbours = UINTS(strength.columns) + strong.first;
    const uint strong_count = strong.end - strong.first, factor_count = min(strong_count, (uint)MAX_SET_SIZE);
    for (uint index = item; index < TEAM_COUNT * MAX_SET_SIZE; index += GROUP_SIZE) team_members[index] = ABSENT;
    barrier(CLK_LOCAL_MEM_FENCE);

    for (uint index = lane; index < strong_count; index += TEAM_SIZE) {
        const uint j = neighbours[index];
        if (get_selected_index(arena, numbers, j) != ABSENT) insert_member(members, j);
        if (index >= factor_count || !is_distributed(arena, matrix, numbers, j)) continue;
        const IndexRange range = get_strong_range(arena, matrix, strength, j);
        for (uint entry = range.first; entry < range.end; entry++) {
            const uint k = UINTS(strength.columns)[entry];
            if (get_selected_index(arena, numbers, k) != ABSENT) insert_member(members, k);
        }
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    uint member_count = 0;
    while (is_fine && member_count < MAX_SET_SIZE && members[member_count] != ABSENT) member_count++;
    for (uint index = lane; index < factor_count; index += TEAM_SIZE) {
        const uint j = neighbours[index];
        double total = 0;
        if (is_distributed(arena, matrix, numbers, j)) {
            for (uint member = 0; member <= member_count; member++)
                total += find_coupling(arena, matrix, strength, j, member < member_count ? members[member] : i);
        }
        factors[index] = total != 0 ? find_value(arena, matrix, i, j) / total : 0;
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    for (uint member = lane; member < member_count; member += TEAM_SIZE) {
        double weight = find_value(arena, matrix, i, members[member]);
        for (uint index = 0; index < factor_count; index++)
            if (factors[index] != 0)
                weight += factors[index] * find_coupling(arena, matrix, strength, neighbours[index], members[member]);
        weights[member] = weight;
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    if (!has_row || lane > 0) return;
    WeightSet set;
    set.count = is_fine ? member_count : 1;
    for (uint member = 0; member < set.count; member++) {
        set.columns[member] = UINTS(numbers)[is_fine ? members[member] : i];
        set.weights[member] = is_fine ? weights[member] : 1;
    }
    const double sum = sum_weights(&set), row_sum = is_fine ? DOUBLES(strength.row_sums)[i] : 0;
    store_truncated(arena, &set, sum / (sum - row_sum), interpolation, i);
}

// Replaces `fine` by the truncated product `fine * coarse`.
KERNEL compose_interpolations(ARENA, Interpolation fine, Interpolation coarse) {
    const uint row = get_global_id(0);
    if (row >= fine.row_count) return;
    WeightSet set;
    set.count = 0;
    for (uint outer = row * MAX_WEIGHT_COUNT; outer < (row + 1) * MAX_WEIGHT_COUNT; outer++) {
        const uint middle = UINTS(fine.columns)[outer];
        if (middle == ABSENT) break;
        const double factor = FLOATS(fine.values)[outer];
        for (uint inner = middle * MAX_WEIGHT_COUNT; inner < (middle + 1) * MAX_WEIGHT_COUNT; inner++) {
            const uint column = UINTS(coarse.columns)[inner];
            if (column != ABSENT) add_weight(&set, column, factor * FLOATS(coarse.values)[inner]);
        }
    }
    store_truncated(arena, &set, sum_weights(&set), fine, row);
}

// Compares the diagonal of `coarse` with that of `P^T |diag(A)| P`.
KERNEL mark_nonsingular_rows(ARENA, Matrix coarse, Matrix restriction, Strength fine, array_t is_nonsingular) {
    const uint row = get_global_id(0);
    if (row >= coarse.row_count) return;
    const IndexRange range = get_row_range(arena, restriction, row);
    double fine_sum = 0;
    for (uint entry = range.first; entry < range.end; entry++) {
        const double weight = FLOATS(restriction.values)[entry];
        fine_sum += weight * weight * fabs(DOUBLES(fine.diagonal)[UINTS(restriction.columns)[entry]]);
    }
    UINTS(is_nonsingular)[row] = fabs(find_value(arena, coarse, row, row)) > MIN_RELATIVE_DIAGONAL * fine_sum;
}

// Keeps and renumbers the selected columns. `numbers` is the prefix sum of their flags.
KERNEL select_columns(ARENA, Interpolation interpolation, array_t numbers) {
    const uint row = get_global_id(0);
    if (row >= interpolation.row_count) return;
    global uint *columns = UINTS(interpolation.columns) + row * MAX_WEIGHT_COUNT;
    global float *values = FLOATS(interpolation.values) + row * MAX_WEIGHT_COUNT;
    for (uint slot = 0, count = 0; slot < MAX_WEIGHT_COUNT && columns[slot] != ABSENT; slot++) {
        const uint column = get_selected_index(arena, numbers, columns[slot]);
        columns[slot] = ABSENT;
        columns[count] = column;
        values[count] = values[slot];
        count += column != ABSENT;
    }
}

KERNEL count_weights(ARENA, Interpolation interpolation, array_t counts) {
    const uint row = get_global_id(0);
    if (row >= interpolation.row_count) return;
    UINTS(counts)[row] = count_smaller(UINTS(interpolation.columns) + row * MAX_WEIGHT_COUNT, MAX_WEIGHT_COUNT, ABSENT);
}

// Copies the used slots to a CSR matrix, whose row offsets are set.
KERNEL pack_weights(ARENA, Interpolation interpolation, Matrix packed) {
    const uint slot = get_global_id(0), row = slot / MAX_WEIGHT_COUNT;
    if (row >= interpolation.row_count || UINTS(interpolation.columns)[slot] == ABSENT) return;
    const uint entry = UINTS(packed.row_offsets)[row] + slot % MAX_WEIGHT_COUNT;
    UINTS(packed.columns)[entry] = UINTS(interpolation.columns)[slot];
    FLOATS(packed.values)[entry] = FLOATS(interpolation.values)[slot];
}
