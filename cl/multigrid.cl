// The cycle of the AMG hierarchy. src/amg/plan.rs documents its steps.
//
// With CHAINS_STEPS, consecutive small steps share a launch, and each waits for the very values that it reads. A value's
// lowest bit is a tag that alternates between launches, so a stale one is recognised without any fence. Work-groups are
// numbered in the order in which they start; each then waits only for groups that are running, and none can deadlock.

#if HAS_CPR

typedef struct {
    uint first, count;
} MatrixRows;

typedef struct {
    StepSchedule schedule;
    MatrixRows matrix;
    uint input, output, weights, weighted_vector_count;
    // Bit 0 is set if this launch computes the input, and the next bits if it computes the weighted vectors.
    uint awaited_vectors;
} CycleStep;

#define CYCLE_PARAMETERS                                                          \
    global const uint *restrict row_offsets, global const uint *restrict columns, \
        global const matrix_t *restrict values, global double *vectors

// `value` is a first, possibly stale, load of `address`.
INLINE double wait_for_value(double value, global const double *address, bool is_awaited, uint tag) {
#if CHAINS_STEPS
    while (is_awaited && (as_ulong(value) & 1) != tag) value = *(volatile global const double *)address;
    value = as_double(as_ulong(value) & ~1ul);
#endif
    return value;
}

// weights * (the sum of the weighted vectors), in one row.
INLINE double compute_weighted_term(const CycleStep *step, uint row, global const double *vectors, uint tag) {
    if (!step->weighted_vector_count) return 0;
    global const double *weight = vectors + step->weights + row, *rhs = weight + step->matrix.count,
                        *residual = rhs + step->matrix.count;
    const double factor = *weight, first = *rhs, second = step->weighted_vector_count > 1 ? *residual : 0;
    return factor * (wait_for_value(first, rhs, step->awaited_vectors & 2, tag) +
                     wait_for_value(second, residual, step->awaited_vectors & 4, tag));
}

#if GROUP_SIZE == 1

INLINE void run_batch(const CycleStep *step, uint row, uint end, CYCLE_PARAMETERS, uint tag, bool is_tagged,
                      local double *terms) {
    double sum = compute_weighted_term(step, row, vectors, tag);
    for (uint entry = row_offsets[row]; entry < row_offsets[end]; entry++)
        sum += values[entry] * vectors[step->input + columns[entry]];
    vectors[step->output + row] = sum;
}

#else

#define CHUNK_ENTRIES (CYCLE_ITEM_ENTRIES * GROUP_SIZE)

typedef struct {
    uint columns[CYCLE_ITEM_ENTRIES];
    matrix_t values[CYCLE_ITEM_ENTRIES];
} ItemEntries;

// Entries from `end_entry` on are zeros in the first column.
INLINE ItemEntries load_entries(uint chunk, uint end_entry, global const uint *restrict columns,
                                global const matrix_t *restrict values) {
    ItemEntries entries;
#pragma unroll
    for (uint k = 0; k < CYCLE_ITEM_ENTRIES; k++) {
        const uint entry = chunk + k * GROUP_SIZE + get_local_id(0);
        entries.columns[k] = entry < end_entry ? columns[entry] : 0;
        entries.values[k] = entry < end_entry ? values[entry] : 0;
    }
    return entries;
}

// The work-group loads the rows' entries contiguously, whatever each row's length, and before it waits for its input.
INLINE void run_batch(const CycleStep *step, uint first, uint end, CYCLE_PARAMETERS, uint tag, bool is_tagged,
                      local double *terms) {
    const uint item = get_local_id(0), first_entry = row_offsets[first], end_entry = row_offsets[end];
    const uint lane_count = 1 << step->schedule.lane_bits, lane = item & (lane_count - 1),
               row = first + (item >> step->schedule.lane_bits);
    const uint row_first = row_offsets[min(row, end)], row_end = row_offsets[min(row + 1, end)];
    global const double *input = vectors + step->input;
    const bool is_awaited = step->awaited_vectors & 1;
    ItemEntries entries = load_entries(first_entry, end_entry, columns, values);
    double sum = lane == 0 && row < end ? compute_weighted_term(step, row, vectors, tag) : 0;
#if CHAINS_STEPS
    // Only one work-item polls until the input begins to arrive, since all of them would saturate the cache.
    if (item == 0 && is_awaited) wait_for_value(as_double((ulong)!tag), input + entries.columns[0], true, tag);
    barrier(CLK_GLOBAL_MEM_FENCE);
#endif
    for (uint chunk = first_entry; chunk < end_entry; chunk += CHUNK_ENTRIES) {
        double x[CYCLE_ITEM_ENTRIES];
#pragma unroll
        for (uint k = 0; k < CYCLE_ITEM_ENTRIES; k++) x[k] = input[entries.columns[k]];
#if CHAINS_STEPS
        for (bool is_stale = is_awaited; is_stale;) {
            is_stale = false;
#pragma unroll
            for (uint k = 0; k < CYCLE_ITEM_ENTRIES; k++) {
                if ((as_ulong(x[k]) & 1) == tag) continue;
                x[k] = ((volatile global const double *)input)[entries.columns[k]];
                is_stale = true;
            }
        }
#endif
#pragma unroll
        for (uint k = 0; k < CYCLE_ITEM_ENTRIES; k++)
            terms[k * GROUP_SIZE + item] = entries.values[k] * wait_for_value(x[k], input, false, tag);
        entries = load_entries(chunk + CHUNK_ENTRIES, end_entry, columns, values);
        barrier(CLK_LOCAL_MEM_FENCE);
        const uint chunk_end = min(row_end, chunk + CHUNK_ENTRIES);
#pragma unroll 4
        for (uint entry = max(row_first, chunk) + lane; entry < chunk_end; entry += lane_count)
            sum += terms[entry - chunk];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    sum = sum_lanes(sum, step->schedule.lane_bits, terms);
    if (is_tagged) sum = as_double(as_ulong(sum) & ~1ul | tag);
    if (lane == 0 && row < end) vectors[step->output + row] = sum;
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
}

#endif

// `counters[first_step]` numbers the work-groups of a chained launch, and keeps the last tag in its highest bit.
GROUP_KERNEL run_cycle_steps(uint first_step, uint end_step, global const CycleStep *restrict steps, CYCLE_PARAMETERS,
                             global uint *counters) {
    local double terms[CYCLE_ITEM_ENTRIES * GROUP_SIZE];
    uint group = get_group_id(0), tag = 0;
#if CHAINS_STEPS
    local uint ticket;
    if (get_local_id(0) == 0) {
        ticket = end_step - first_step > 1 ? atomic_inc(counters + first_step) : group;
        if ((ticket & INT_MAX) == get_num_groups(0) - 1) atomic_xchg(counters + first_step, ~ticket & 1u << 31);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    group = ticket & INT_MAX;
    tag = ~ticket >> 31;
#endif
    for (uint index = first_step; index < end_step && steps[index].schedule.first_group <= group; index++) {
        const CycleStep step = steps[index];
        if (!has_group(step.schedule, group)) continue;
        const IndexRange rows = get_step_rows(step.schedule, group, step.matrix.count);
        for (uint first = rows.first; first < rows.end; first += step.schedule.batch_rows)
            run_batch(&step, first, min(first + step.schedule.batch_rows, rows.end), row_offsets + step.matrix.first,
                      columns, values, vectors, tag, CHAINS_STEPS && index + 1 < end_step, terms);
    }
}

#endif
