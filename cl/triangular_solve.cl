// The subdomains' triangular solves. One work-group updates a subdomain's vectors and applies inv(I + U) E inv(I + L)
// inv(D) to the result.

#if HAS_ILU

#if HAS_LOCAL_WORK
#define WORK_SPACE local
#define WORK_FENCE CLK_LOCAL_MEM_FENCE
#else
#define WORK_SPACE global
#define WORK_FENCE CLK_GLOBAL_MEM_FENCE
#endif

typedef struct {
    slots_t slots;  // the target, then the three sources
    uint words[2 * TASK_PAIRS];
} Task;

typedef struct {
    global const slots_t *slots;
    global const index_t *steps;
    global const uint2 *factors;
} Tasks;

INLINE Task load_task(uint index, const Tasks *tasks) {
    Task task;
    task.slots = tasks->slots[index];
#pragma unroll
    for (uint pair = 0; pair < TASK_PAIRS; pair++) {
        const uint2 words =
            load_streaming_pair(tasks->factors + get_record_offset(index, TASK_PAIRS) + pair * SLICE_SIZE);
        task.words[2 * pair] = words.x;
        task.words[2 * pair + 1] = words.y;
    }
    return task;
}

// work[target] -= sum over k of block[k] work[source[k]]
INLINE void run_task(const Task *task, WORK_SPACE double *work) {
    const uint sources[TASK_BLOCKS] = {task->slots.y, task->slots.z, task->slots.w};
    double sums[TASK_BLOCKS][BLOCK_SIZE] = {{0}};
#pragma unroll
    for (uint f = 0; f < TASK_BLOCKS * BLOCK_ENTRIES; f++)
        sums[f / BLOCK_ENTRIES][f / BLOCK_SIZE % BLOCK_SIZE] +=
            get_factor_value(task->words, f) * work[sources[f / BLOCK_ENTRIES] * BLOCK_SIZE + f % BLOCK_SIZE];
#pragma unroll
    for (uint c = 0; c < BLOCK_SIZE; c++) {
        WORK_SPACE double *target = work + task->slots.x * BLOCK_SIZE + c;
        *target = (*target - sums[0][c]) - (sums[1][c] + sums[2][c]);
    }
}

// The mask E.
INLINE void zero_rows(uint first, uint count, WORK_SPACE double *work) {
    for (uint index = get_local_id(0); index < count * BLOCK_SIZE; index += SUBDOMAIN_GROUP_SIZE)
        work[first * BLOCK_SIZE + index] = 0;
    SUBDOMAIN_BARRIER(WORK_FENCE);
}

#if SUBDOMAIN_GROUP_SIZE == 1

// A CPU's compiler does not vectorise `run_task`, so common blocks get a row of bfloat16 values in one register.
#if FACTOR_BYTES == 2 && BLOCK_SIZE >= 2 && BLOCK_SIZE <= 4

// Lanes beyond the block size hold later values, which meet zeros in a cell.
INLINE double4 load_factor_row(global const ushort *row) {
    const ushort4 halves = BLOCK_SIZE == 2 ? (ushort4)(vload2(0, row), 0, 0) : vload4(0, row);
    return convert_double4(as_float4(convert_uint4(halves) << 16));
}

INLINE double4 load_work_cell(WORK_SPACE const double *cell) {
    return (double4)(vload2(0, cell), BLOCK_SIZE > 2 ? cell[2] : 0, BLOCK_SIZE > 3 ? cell[3] : 0);
}

INLINE void load_and_run_task(uint index, const Tasks *tasks, WORK_SPACE double *work) {
    const slots_t slots = tasks->slots[index];
    const uint sources[TASK_BLOCKS] = {slots.y, slots.z, slots.w};
    global const ushort *factors = (global const ushort *)(tasks->factors + (size_t)index * TASK_PAIRS);
    double4 rows[4] = {0, 0, 0, 0};
#pragma unroll
    for (uint k = 0; k < TASK_BLOCKS; k++) {
        const double4 x = load_work_cell(work + sources[k] * BLOCK_SIZE);
#pragma unroll
        for (uint r = 0; r < BLOCK_SIZE; r++) rows[r] += load_factor_row(factors + (k * BLOCK_SIZE + r) * BLOCK_SIZE) * x;
    }
    WORK_SPACE double *target = work + slots.x * BLOCK_SIZE;
#pragma unroll
    for (uint r = 0; r < BLOCK_SIZE; r += 2) {
        const double4 halves = (double4)(rows[r].lo + rows[r].hi, rows[r + 1].lo + rows[r + 1].hi);
        const double2 sums = halves.even + halves.odd;
        if (r + 1 < BLOCK_SIZE)
            vstore2(vload2(0, target + r) - sums, 0, target + r);
        else
            target[r] -= sums.x;
    }
}

#else

INLINE void load_and_run_task(uint index, const Tasks *tasks, WORK_SPACE double *work) {
    const Task task = load_task(index, tasks);
    run_task(&task, work);
}

#endif

INLINE void run_tasks(uint first, uint end, const Tasks *tasks, WORK_SPACE double *work) {
    for (uint index = first; index < end; index++) {
        PREFETCH_AHEAD(tasks->slots + index);
        PREFETCH_AHEAD(tasks->factors + get_record_offset(index, TASK_PAIRS));
        load_and_run_task(index, tasks, work);
    }
}

INLINE void solve_triangles(const Subdomain *subdomain, uint masked_row_count, const Tasks *tasks,
                            WORK_SPACE double *work) {
    run_tasks(subdomain->first_task, subdomain->first_backward_task, tasks, work);
    zero_rows(subdomain->owned_count, masked_row_count, work);
    run_tasks(subdomain->first_backward_task, subdomain->end_task, tasks, work);
}

#else

// SUBDOMAIN_GROUP_SIZE consecutive tasks, one in the registers of each work-item.
typedef struct {
    Task task;
    uint task_step, first_step, last_step;
} TaskBatch;

// Work-items beyond the end repeat the last task's load, but never run it.
INLINE TaskBatch load_batch(uint first, uint end, const Tasks *tasks) {
    const uint last = max(min(first + SUBDOMAIN_GROUP_SIZE, end), 1u) - 1,
               item_task = min(first + (uint)get_local_id(0), last);
    return (TaskBatch){load_task(item_task, tasks), tasks->steps[item_task], tasks->steps[min(first, last)],
                       tasks->steps[last]};
}

// Each work-item runs its task at that task's step, while the next batch loads. So the work-group waits for memory once
// per batch, however few tasks a step has. On return, `next` is the first batch of `next_first .. next_end`.
INLINE void run_tasks(uint first, uint end, uint next_first, uint next_end, TaskBatch *next, const Tasks *tasks,
                      WORK_SPACE double *work) {
    for (; first < end; first += SUBDOMAIN_GROUP_SIZE) {
        const TaskBatch batch = *next;
        const bool is_last = first + SUBDOMAIN_GROUP_SIZE >= end;
        *next = load_batch(is_last ? next_first : first + SUBDOMAIN_GROUP_SIZE, is_last ? next_end : end, tasks);
        const uint task_step = first + get_local_id(0) < end ? batch.task_step : 0;
        uint step = batch.first_step;
        do {
            if (step == task_step) run_task(&batch.task, work);
            barrier(WORK_FENCE);
        } while (step++ < batch.last_step);
    }
}

INLINE void solve_triangles(const Subdomain *subdomain, uint masked_row_count, const Tasks *tasks,
                            WORK_SPACE double *work) {
    const uint first = subdomain->first_task, middle = subdomain->first_backward_task, end = subdomain->end_task;
    TaskBatch next = load_batch(first, first < middle ? middle : end, tasks);
    run_tasks(first, middle, middle, end, &next, tasks, work);
    zero_rows(subdomain->owned_count, masked_row_count, work);
    run_tasks(middle, end, end, end, &next, tasks, work);
}

#endif

// Updates the entries of SUBDOMAIN_GROUP_SIZE rows, in memory order, and stores the result in `work`.
INLINE void update_rows(uint update, uint first, const Subdomain *subdomain, const UpdateState *state,
                        global const uint *restrict overlap_rows, WORK_SPACE double *work) {
    const uint start = first * BLOCK_SIZE + get_local_id(0), owned_end = subdomain->owned_count * BLOCK_SIZE,
               end = subdomain->row_count * BLOCK_SIZE;
    uint sources[BLOCK_SIZE];
    UpdateOperands entries[BLOCK_SIZE];
#pragma unroll
    for (uint k = 0; k < BLOCK_SIZE; k++) {
        const uint index = min(start + k * SUBDOMAIN_GROUP_SIZE, end - 1);
        sources[k] = index < owned_end
            ? subdomain->first_owned_row * BLOCK_SIZE + index
            : overlap_rows[subdomain->first_overlap_row + index / BLOCK_SIZE - subdomain->owned_count] * BLOCK_SIZE +
                  index % BLOCK_SIZE;
    }
#pragma unroll
    for (uint k = 0; k < BLOCK_SIZE; k++) {
        const uint index = start + k * SUBDOMAIN_GROUP_SIZE;
        if (index < end) entries[k] = load_operands(update, state, sources[k], index < owned_end);
    }
#pragma unroll
    for (uint k = 0; k < BLOCK_SIZE; k++) {
        const uint index = start + k * SUBDOMAIN_GROUP_SIZE;
        if (index < end) work[index] = update_entry(update, state, sources[k], entries[k], index < owned_end);
    }
}

// work = inv(D) times the update's result
INLINE void gather_input(uint update, const Subdomain *subdomain, const UpdateState *state,
                         global const uint *restrict overlap_rows, global const matrix_t *restrict pivots,
                         WORK_SPACE double *work) {
    const uint item = get_local_id(0), first_row = subdomain->first_owned_row + subdomain->first_overlap_row;
    for (uint batch_first = 0; batch_first < subdomain->row_count; batch_first += SUBDOMAIN_GROUP_SIZE) {
        const uint row = min(batch_first + item, subdomain->row_count - 1);
        matrix_t pivot[BLOCK_ENTRIES];
        load_block(pivot, pivots, first_row + row);

        // Constants, so that each case compiles to loads without branches between them.
        if (update == DIRECTION) update_rows(DIRECTION, batch_first, subdomain, state, overlap_rows, work);
        if (update == HALF_STEP) update_rows(HALF_STEP, batch_first, subdomain, state, overlap_rows, work);
        if (update == CORRECTION) update_rows(CORRECTION, batch_first, subdomain, state, overlap_rows, work);
        if (update == UNCHANGED) update_rows(UNCHANGED, batch_first, subdomain, state, overlap_rows, work);
        SUBDOMAIN_BARRIER(WORK_FENCE);

        if (batch_first + item < subdomain->row_count) {
            double product[BLOCK_SIZE] = {0};
#pragma unroll
            for (uint f = 0; f < BLOCK_ENTRIES; f++)
                product[f / BLOCK_SIZE] += pivot[f] * work[row * BLOCK_SIZE + f % BLOCK_SIZE];
#pragma unroll
            for (uint c = 0; c < BLOCK_SIZE; c++) work[row * BLOCK_SIZE + c] = product[c];
        }
    }
    SUBDOMAIN_BARRIER(WORK_FENCE);
}

// CPR adds its first stage's solution.
#if HAS_CPR
#define PRESSURE_PARAMETERS , uint pressure_offset, global const double *restrict level_vectors
#define ADD_PRESSURE(value, index)                                                                      \
    ((value) + ((index) % BLOCK_SIZE == PRESSURE_INDEX                                                  \
                    ? level_vectors[pressure_offset + subdomain.first_owned_row + (index) / BLOCK_SIZE] \
                    : 0))
#else
#define PRESSURE_PARAMETERS
#define ADD_PRESSURE(value, index) (value)
#endif

typedef struct {
    ulong overlap_rows, pivots, slots, steps, factors;
} FactorOffsets;

// z = M^-1 (the update's result), except for the overlap rows' terms, which go to `overlap` if `adds_overlap`.
SUBDOMAIN_KERNEL solve_subdomains(UPDATE_PARAMETERS, uint adds_overlap, global const Subdomain *restrict subdomains,
                                  global const char *restrict factor_arena, FactorOffsets factor_offsets,
                                  WORK_SPACE double *work PRESSURE_PARAMETERS) {
    Subdomain subdomain = subdomains[get_group_id(0)];
#if HAS_CPR
    // The first stage has made the update, and left its remainder in t.
    const UpdateState state = {SUB_BUFFER(double, arena, offsets.t)};
    update = UNCHANGED;
#else
    local double scratch[UPDATE_SCRATCH_LENGTH(SUBDOMAIN_GROUP_SIZE)];
    const UpdateState state =
        begin_update(update, dot_count, group_count, p_stride, arena, offsets, SUBDOMAIN_GROUP_SIZE, scratch);
#endif
    // An empty subdomain, since some compilers fail on a return between barriers.
    if (state.is_idle) subdomain = (Subdomain){0};
#if !HAS_LOCAL_WORK
    work += (size_t)(subdomain.first_owned_row + subdomain.first_overlap_row) * BLOCK_SIZE;
#endif
    gather_input(update, &subdomain, &state, SUB_BUFFER(const uint, factor_arena, factor_offsets.overlap_rows),
                 SUB_BUFFER(const matrix_t, factor_arena, factor_offsets.pivots), work);
    const Tasks tasks = {SUB_BUFFER(const slots_t, factor_arena, factor_offsets.slots),
                         SUB_BUFFER(const index_t, factor_arena, factor_offsets.steps),
                         SUB_BUFFER(const uint2, factor_arena, factor_offsets.factors)};
    const uint added_row_count = adds_overlap ? subdomain.row_count - subdomain.owned_count : 0;
    solve_triangles(&subdomain, added_row_count, &tasks, work);

    const uint owned_end = subdomain.owned_count * BLOCK_SIZE;
    global double *z = SUB_BUFFER(double, arena, offsets.z) + (size_t)subdomain.first_owned_row * BLOCK_SIZE;
    global double *overlap =
        SUB_BUFFER(double, arena, offsets.overlap) + (size_t)subdomain.first_overlap_row * BLOCK_SIZE;
    for (uint index = get_local_id(0); index < owned_end; index += SUBDOMAIN_GROUP_SIZE)
        z[index] = ADD_PRESSURE(work[index], index);
    for (uint index = get_local_id(0); index < added_row_count * BLOCK_SIZE; index += SUBDOMAIN_GROUP_SIZE)
        overlap[index] = work[owned_end + index];
}

// Terms that a work-item loads at a time, so that the loads overlap.
#define OVERLAP_ITEM_TERMS (GROUP_SIZE == 1 ? 1 : 4)

// Adds the overlap rows' terms to their target cells, in a fixed order.
GROUP_KERNEL add_overlap(UPDATE_PARAMETERS, uint target_count, global const uint *restrict overlap_targets,
                         global const uint *restrict target_offsets, global const uint *restrict term_rows) {
    global const double *restrict overlap = SUB_BUFFER(double, arena, offsets.overlap);
    global double *restrict z = SUB_BUFFER(double, arena, offsets.z);
    const bool is_idle = is_update_idle(update, SUB_BUFFER(Scalars, arena, offsets.output_scalars)->state);
    const IndexRange range = get_group_range(target_count * BLOCK_SIZE);
    for (uint entry = range.first + get_local_id(0); entry < range.end; entry += GROUP_SIZE) {
        const uint target = entry / BLOCK_SIZE, end = target_offsets[target + 1];
        const size_t index = (size_t)overlap_targets[target] * BLOCK_SIZE + entry % BLOCK_SIZE;
        double sum = z[index];
        for (uint first = target_offsets[target]; first < end; first += OVERLAP_ITEM_TERMS) {
            double terms[OVERLAP_ITEM_TERMS];
#pragma unroll
            for (uint k = 0; k < OVERLAP_ITEM_TERMS; k++)
                terms[k] = overlap[(size_t)term_rows[min(first + k, end - 1)] * BLOCK_SIZE + entry % BLOCK_SIZE];
#pragma unroll
            for (uint k = 0; k < OVERLAP_ITEM_TERMS; k++) sum += first + k < end ? terms[k] : 0;
        }
        if (!is_idle) z[index] = sum;
    }
}

#endif
