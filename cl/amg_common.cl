// Definitions that the kernels of the AMG set-up share, and its prefix sum. The files amg_*.cl are compiled as one
// program, apart from the solver's. Its defines are listed in src/backend/opencl/amg_setup/program.rs.
//
// Integer atomics fill counters, hash tables and unsorted lists. No result depends on the order in which they do.

#pragma OPENCL EXTENSION cl_khr_fp64 : enable

#define ABSENT 0xffffffffu
#define INLINE static inline __attribute__((always_inline))
#define KERNEL kernel __attribute__((reqd_work_group_size(GROUP_SIZE, 1, 1))) void

// Every array is a byte offset into the first argument, a `ScratchQueue` (src/runtime/opencl/scratch.rs).
#define ARENA global char *arena
#define UINTS(array) ((global uint *)(arena + (array)))
#define FLOATS(array) ((global float *)(arena + (array)))
#define DOUBLES(array) ((global double *)(arena + (array)))
typedef ulong array_t;

// A CSR matrix whose columns ascend in each row. The values are double, except those of `P` and `P^T`.
typedef struct {
    ulong row_count;
    array_t row_offsets, columns, values;
} Matrix;

// `P`, with MAX_WEIGHT_COUNT slots in each row. Its columns ascend, and unused slots have the column ABSENT.
typedef struct {
    ulong row_count;
    array_t columns, values;
} Interpolation;

typedef struct {
    uint first, end;
} IndexRange;

INLINE IndexRange get_row_range(ARENA, Matrix matrix, uint row) {
    return (IndexRange){UINTS(matrix.row_offsets)[row], UINTS(matrix.row_offsets)[row + 1]};
}

// The last index of an ascending, non-empty range whose element is at most `key`; `first` if there is none.
INLINE uint search_sorted(global const uint *elements, uint first, uint count, uint key) {
    for (; count > 1; count -= count / 2)
        if (elements[first + count / 2] <= key) first += count / 2;
    return first;
}

// The row of an entry, or ABSENT past the last entry.
INLINE uint find_row(ARENA, Matrix matrix, uint entry) {
    const uint row = search_sorted(UINTS(matrix.row_offsets), 0, matrix.row_count + 1, entry);
    return row < matrix.row_count ? row : ABSENT;
}

// Zero where no entry is stored.
INLINE double find_value(ARENA, Matrix matrix, uint row, uint column) {
    const IndexRange range = get_row_range(arena, matrix, row);
    if (range.first == range.end) return 0;
    const uint entry = search_sorted(UINTS(matrix.columns), range.first, range.end - range.first, column);
    return UINTS(matrix.columns)[entry] == column ? DOUBLES(matrix.values)[entry] : 0;
}

// The index that `key` has once the distinct `elements` are sorted.
INLINE uint count_smaller(global const uint *elements, uint count, uint key) {
    uint rank = 0;
    for (uint index = 0; index < count; index++) rank += elements[index] < key;
    return rank;
}

// A bijection, so distinct indices never tie (Wellons' lowbias32).
INLINE uint hash_index(uint index) {
    index = (index ^ index >> 16) * 0x7feb352du;
    index = (index ^ index >> 15) * 0x846ca68bu;
    return index ^ index >> 16;
}

KERNEL clear_array(ARENA, uint quad_count, array_t array) {
    if (get_global_id(0) < quad_count) ((global uint4 *)(arena + array))[get_global_id(0)] = 0;
}

// Returns the sum of the earlier work-items' terms, and sets `total`. Sums saturate, so that the host sees an overflow.
INLINE uint scan_group(uint term, uint *total, local uint *sums) {
    const uint item = get_local_id(0);
    for (uint distance = 1; distance < 2 * GROUP_SIZE; distance *= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        sums[item] = term;
        barrier(CLK_LOCAL_MEM_FENCE);
        if (item >= distance) term = add_sat(term, sums[item - distance]);
    }
    *total = sums[GROUP_SIZE - 1];
    return item > 0 ? sums[item - 1] : 0;
}

// The first step of a prefix sum by several work-groups, each of which takes `chunk_length` elements.
KERNEL sum_chunks(ARENA, uint count, array_t elements, uint chunk_length, array_t chunk_sums) {
    local uint sums[GROUP_SIZE];
    const uint first = get_group_id(0) * chunk_length, end = min(count, first + chunk_length);
    uint sum = 0, total;
    for (uint index = first + get_local_id(0); index < end; index += GROUP_SIZE)
        sum = add_sat(sum, UINTS(elements)[index]);
    scan_group(sum, &total, sums);
    if (get_local_id(0) == 0) UINTS(chunk_sums)[get_group_id(0)] = total;
}

// An exclusive prefix sum in place. The total is appended to the elements, and written to `result`.
KERNEL scan_chunks(ARENA, uint count, array_t elements, uint chunk_length, array_t chunk_sums, global uint *result) {
    local uint sums[GROUP_SIZE];
    const uint item = get_local_id(0), first = get_group_id(0) * chunk_length, end = min(count, first + chunk_length);
    uint sum = 0, base, total;
    for (uint chunk = item; chunk < get_group_id(0); chunk += GROUP_SIZE) sum = add_sat(sum, UINTS(chunk_sums)[chunk]);
    scan_group(sum, &base, sums);
    for (uint tile = first; tile < end; tile += SCAN_ITEM_COUNT * GROUP_SIZE) {
        const uint start = tile + item * SCAN_ITEM_COUNT;
        uint prefixes[SCAN_ITEM_COUNT];
        sum = 0;
#pragma unroll
        for (uint k = 0; k < SCAN_ITEM_COUNT; k++) {
            prefixes[k] = sum;
            if (start + k < end) sum = add_sat(sum, UINTS(elements)[start + k]);
        }
        sum = base + scan_group(sum, &total, sums);
#pragma unroll
        for (uint k = 0; k < SCAN_ITEM_COUNT; k++)
            if (start + k < end) UINTS(elements)[start + k] = sum + prefixes[k];
        base = add_sat(base, total);
    }
    if (end == count && item == 0) *result = UINTS(elements)[count] = base;
}
