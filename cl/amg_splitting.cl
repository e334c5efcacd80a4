// Strength of connection, and the C/F splitting.
//
// The splitting is Ruge and Stueben's first pass in parallel rounds. A point's measure is the number of its undecided
// dependants plus twice that of its F-point dependants. In each round, the candidates that have a higher measure than
// all strongly coupled candidates become C-points, and their dependants F-points. At first only a few hashed seeds are
// candidates, and the dependencies of F-points, so that regular patterns grow from the seeds as in the serial pass.

// The columns on which each row strongly depends. They are the first `counts[row]` from the matrix's row offset.
typedef struct {
    array_t counts, columns, diagonal, row_sums;
} Strength;

// `compare_candidates` reads the measures and writes the other two; `decide_points` does the reverse.
typedef struct {
    array_t measures, roles, lost_rounds;
} SplittingState;

// Flags in a measure's high bits.
#define IS_DECIDED 0x80000000u
#define HAS_FINE_DEPENDANT 0x40000000u
#define MEASURE_MASK 0x3fffffffu

// A point's role in the current round.
enum { ROLE_DECIDED, ROLE_WAITING, ROLE_CANDIDATE, ROLE_UNNEEDED };

INLINE IndexRange get_strong_range(ARENA, Matrix matrix, Strength strength, uint row) {
    const uint first = UINTS(matrix.row_offsets)[row];
    return (IndexRange){first, first + UINTS(strength.counts)[row]};
}

// Also sets the initial measures, which must be zero on entry.
KERNEL find_strong_couplings(ARENA, Matrix matrix, Strength strength, array_t measures) {
    const uint row = get_global_id(0);
    if (row >= matrix.row_count) return;
    global const double *values = DOUBLES(matrix.values);
    const IndexRange range = get_row_range(arena, matrix, row);
    const double diagonal = find_value(arena, matrix, row, row), sign = diagonal > 0 ? -1 : 1;
    double row_sum = 0, max_strength = 0;
    for (uint entry = range.first; entry < range.end; entry++) {
        row_sum += values[entry];
        max_strength = fmax(max_strength, sign * values[entry]);
    }
    uint count = 0;
    if (max_strength > 0 && diagonal != 0 && row_sum / diagonal < MAX_ROW_SUM) {
        for (uint entry = range.first; entry < range.end; entry++) {
            if (!(sign * values[entry] >= STRENGTH_THRESHOLD * max_strength)) continue;
            const uint column = UINTS(matrix.columns)[entry];
            UINTS(strength.columns)[range.first + count++] = column;
            atomic_inc(UINTS(measures) + column);
        }
    }
    if (count == 0) atomic_or(UINTS(measures) + row, IS_DECIDED);
    UINTS(strength.counts)[row] = count;
    DOUBLES(strength.diagonal)[row] = diagonal;
    DOUBLES(strength.row_sums)[row] = row_sum;
}

// One point in `2^seed_bits` is a seed.
INLINE uint get_role(uint point, uint measure, uint seed_bits) {
    if (measure & IS_DECIDED) return ROLE_DECIDED;
    if ((measure & MEASURE_MASK) == 0) return ROLE_UNNEEDED;
    const bool is_seed = clz(hash_index(~point)) >= seed_bits;
    return is_seed || (measure & HAS_FINE_DEPENDANT) ? ROLE_CANDIDATE : ROLE_WAITING;
}

INLINE ulong get_priority(uint point, uint measure) {
    return upsample(measure & MEASURE_MASK, hash_index(point));
}

// Rounds count from 1. Resets `undecided_count`.
KERNEL compare_candidates(ARENA, Matrix matrix, Strength strength, SplittingState state, uint round, uint seed_bits,
                          global uint *undecided_count) {
    const uint point = get_global_id(0);
    if (point == 0) *undecided_count = 0;
    if (point >= matrix.row_count) return;
    const uint measure = UINTS(state.measures)[point], role = get_role(point, measure, seed_bits);
    UINTS(state.roles)[point] = role;
    if (role != ROLE_CANDIDATE) return;
    const IndexRange range = get_strong_range(arena, matrix, strength, point);
    for (uint entry = range.first; entry < range.end; entry++) {
        const uint other = UINTS(strength.columns)[entry], other_measure = UINTS(state.measures)[other];
        if (get_role(other, other_measure, seed_bits) != ROLE_CANDIDATE) continue;
        const bool is_higher = get_priority(point, measure) > get_priority(other, other_measure);
        atomic_max(UINTS(state.lost_rounds) + (is_higher ? other : point), round);
    }
}

INLINE bool is_selected(ARENA, SplittingState state, uint point, uint round) {
    return (UINTS(state.roles)[point] == ROLE_CANDIDATE) & (UINTS(state.lost_rounds)[point] != round);
}

// `undecided_count` is only counted up if `is_counted`, since all work-items contend for it.
KERNEL decide_points(ARENA, Matrix matrix, Strength strength, SplittingState state, uint round, uint seed_bits,
                     global uint *undecided_count, array_t is_coarse, uint is_counted) {
    const uint point = get_global_id(0);
    if (point >= matrix.row_count || UINTS(state.roles)[point] == ROLE_DECIDED) return;
    const IndexRange range = get_strong_range(arena, matrix, strength, point);
    const bool becomes_coarse = is_selected(arena, state, point, round);
    bool is_decided = becomes_coarse || UINTS(state.roles)[point] == ROLE_UNNEEDED;
    for (uint entry = range.first; entry < range.end; entry++)
        is_decided |= is_selected(arena, state, UINTS(strength.columns)[entry], round);
    if (!is_decided && is_counted) atomic_inc(undecided_count);
    if (!is_decided) return;
    UINTS(is_coarse)[point] = becomes_coarse;
    atomic_or(UINTS(state.measures) + point, IS_DECIDED);
    for (uint entry = range.first; entry < range.end; entry++) {
        global uint *measure = UINTS(state.measures) + UINTS(strength.columns)[entry];
        atomic_add(measure, becomes_coarse ? -1 : 1);
        if (!becomes_coarse && seed_bits > 0) atomic_or(measure, HAS_FINE_DEPENDANT);
    }
}
