// Recomputes the AMG hierarchy's values from those of the finest matrix, as src/amg/plan.rs describes.

#if HAS_CPR

// `RefreshKind` of src/backend/opencl/refresh.rs.
#define MULTIPLY 0              // target = left right
#define COMPUTE_WEIGHTS 1       // W from target = A
#define SMOOTH_INTERPOLATION 2  // target = P - W target, where P is `left`
#define SMOOTH_RESIDUAL 3       // target = I - target W

// `left` and `right` are first rows, and `weights` is the offset of W.
typedef struct {
    StepSchedule schedule;
    uint kind;
    MatrixRows target;
    uint left, right, weights;
} RefreshStep;

#define CSR_PARAMETERS \
    global const uint *restrict row_offsets, global const uint *restrict columns, global matrix_t *values

// Runs a statement for this work-item's entries of some rows, with `entry` and its `row`. In a wide work-group,
// adjacent work-items take adjacent entries, whatever each row's length.
#if GROUP_SIZE == 1

#define FOR_EACH_ENTRY(offsets, rows)                  \
    for (uint row = rows.first; row < rows.end; row++) \
        for (uint entry = offsets[row]; entry < offsets[row + 1]; entry++)

// `accumulator` has a value for each column, and is zero on entry and on return.
INLINE void multiply_level_rows(const RefreshStep *step, IndexRange rows, CSR_PARAMETERS, global double *accumulator,
                                local double *scratch) {
    for (uint row = rows.first; row < rows.end; row++) {
        for (uint outer = row_offsets[step->left + row]; outer < row_offsets[step->left + row + 1]; outer++) {
            const double factor = values[outer];
            const uint right_row = step->right + columns[outer];
            for (uint inner = row_offsets[right_row]; inner < row_offsets[right_row + 1]; inner++)
                accumulator[columns[inner]] += factor * values[inner];
        }
        const uint target_row = step->target.first + row;
        for (uint entry = row_offsets[target_row]; entry < row_offsets[target_row + 1]; entry++) {
            values[entry] = accumulator[columns[entry]];
            accumulator[columns[entry]] = 0;
        }
    }
}

#else

INLINE uint find_row(uint entry, global const uint *restrict row_offsets, uint row_count) {
    uint row = 0;
    for (; row_count > 1; row_count -= row_count / 2)
        if (row_offsets[row + row_count / 2] <= entry) row += row_count / 2;
    return row;
}

#define FOR_EACH_ENTRY(offsets, rows)                                                            \
    for (uint row, entry = offsets[rows.first] + get_local_id(0);                                \
         entry < offsets[rows.end] &&                                                            \
         (row = rows.first + find_row(entry, offsets + rows.first, rows.end - rows.first), true); \
         entry += GROUP_SIZE)

// Binary searches that are interleaved, so that their loads overlap.
#define SEARCH_COUNT 2

// Every `stride`th of the entries `first .. end`, times one column of the matrix `right`, whose column indices ascend in each row.
INLINE double multiply_column(uint first, uint end, uint stride, uint right, uint column, CSR_PARAMETERS) {
    double sum = 0;
    for (uint outer = first; outer < end; outer += SEARCH_COUNT * stride) {
        uint low[SEARCH_COUNT], count[SEARCH_COUNT], max_count = 0;
#pragma unroll
        for (uint k = 0; k < SEARCH_COUNT; k++) {
            const uint row = right + columns[min(outer + k * stride, end - 1)];
            low[k] = row_offsets[row];
            count[k] = outer + k * stride < end ? row_offsets[row + 1] - low[k] : 0;
            max_count = max(max_count, count[k]);
        }
        for (; max_count > 1; max_count -= max_count / 2) {
#pragma unroll
            for (uint k = 0; k < SEARCH_COUNT; k++) {
                if (columns[low[k] + count[k] / 2] <= column) low[k] += count[k] / 2;
                count[k] -= count[k] / 2;
            }
        }
#pragma unroll
        for (uint k = 0; k < SEARCH_COUNT; k++) {
            const bool is_found = count[k] && columns[low[k]] == column;
            sum += is_found ? (double)values[outer + k * stride] * values[low[k]] : 0;
        }
    }
    return sum;
}

INLINE void multiply_level_rows(const RefreshStep *step, IndexRange rows, CSR_PARAMETERS, global double *accumulator,
                                local double *scratch) {
    global const uint *offsets = row_offsets + step->target.first;
    const uint lane_bits = step->schedule.lane_bits, lane = get_local_id(0) & ((1 << lane_bits) - 1);
    const uint end_entry = offsets[rows.end], slot = get_local_id(0) >> lane_bits, slot_count = GROUP_SIZE >> lane_bits;
    for (uint first = offsets[rows.first]; first < end_entry; first += slot_count) {
        const uint entry = first + slot;
        const bool has_entry = slot < slot_count && entry < end_entry;
        double sum = 0;
        if (has_entry) {
            const uint row = step->left + rows.first + find_row(entry, offsets + rows.first, rows.end - rows.first);
            sum = multiply_column(row_offsets[row] + lane, row_offsets[row + 1], 1 << lane_bits, step->right,
                                  columns[entry], row_offsets, columns, values);
        }
        if (lane_bits) {
            sum = sum_lanes(sum, lane_bits, scratch);
            barrier(CLK_LOCAL_MEM_FENCE);
        }
        if (has_entry && lane == 0) values[entry] = sum;
    }
}

#endif

INLINE void run_smoothing_step(const RefreshStep *step, IndexRange rows, CSR_PARAMETERS, global double *weights,
                               double jacobi_weight) {
    global const uint *offsets = row_offsets + step->target.first;
    if (step->kind == COMPUTE_WEIGHTS) {
        for (uint row = rows.first + get_local_id(0); row < rows.end; row += GROUP_SIZE) {
            double diagonal = 0, row_norm = 0;
#pragma unroll 4
            for (uint entry = offsets[row]; entry < offsets[row + 1]; entry++) {
                row_norm += fabs(values[entry]);
                if (columns[entry] == row) diagonal = values[entry];
            }
            weights[row] = diagonal == 0 ? 0 : fmin(jacobi_weight * fabs(diagonal) / row_norm, 1.0) / diagonal;
        }
    } else if (step->kind == SMOOTH_INTERPOLATION) {
        FOR_EACH_ENTRY(offsets, rows) {
            double interpolation_value = 0;
            for (uint weight = row_offsets[step->left + row]; weight < row_offsets[step->left + row + 1]; weight++)
                interpolation_value += columns[weight] == columns[entry] ? values[weight] : 0;
            values[entry] = interpolation_value - weights[row] * values[entry];
        }
    } else {
        FOR_EACH_ENTRY(offsets, rows) {
            values[entry] = (columns[entry] == row) - values[entry] * weights[columns[entry]];
        }
    }
}

// The steps of one launch are independent. On a CPU each work-group of a product has `width` values of `accumulators`.
GROUP_KERNEL run_refresh_steps(uint first_step, uint end_step, global const RefreshStep *restrict steps, CSR_PARAMETERS,
                               global double *vectors, double jacobi_weight, uint width, global double *accumulators) {
    local double scratch[GROUP_SIZE];
    const uint group = get_group_id(0);
    while (!has_group(steps[first_step].schedule, group)) first_step++;
    const RefreshStep step = steps[first_step];
    const IndexRange rows = get_step_rows(step.schedule, group, step.target.count);
    if (step.kind != MULTIPLY)
        run_smoothing_step(&step, rows, row_offsets, columns, values, vectors + step.weights, jacobi_weight);
    // An empty range, since some compilers fail on barriers in one of two branches.
    multiply_level_rows(&step, step.kind == MULTIPLY ? rows : (IndexRange){0, 0}, row_offsets, columns, values,
                        accumulators + (size_t)(group - step.schedule.first_group) * width, scratch);
}

// Runs as one work-group. Gauss-Jordan elimination, double-buffered in the two halves of `scratch`.
GROUP_KERNEL invert_level(uint size, uint first_entry, global matrix_t *values, local double *scratch,
                          double min_relative_pivot) {
    const uint item = get_local_id(0), entry_count = size * size;
    local double *min_pivots = scratch + 2 * entry_count;
    values += first_entry;
    for (uint index = item; index < entry_count; index += GROUP_SIZE) scratch[index] = values[index];
    for (uint row = item; row < size; row += GROUP_SIZE) min_pivots[row] = min_relative_pivot * values[row * size + row];
    GROUP_BARRIER(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    for (uint step = 0; step < size; step++) {
        local const double *previous = scratch + step % 2 * entry_count;
        const double diagonal = previous[step * size + step];
        const double pivot = fabs(diagonal) > fabs(min_pivots[step]) ? diagonal : min_pivots[step];
        const double scale = pivot == 0 ? 0 : 1 / pivot;
        for (uint index = item; index < entry_count; index += GROUP_SIZE) {
            const uint row = index / size, column = index % size;
            const double term = column == step ? 1 : previous[step * size + column],
                         value = column == step ? 0 : previous[index];
            scratch[(step + 1) % 2 * entry_count + index] =
                row == step ? scale * term : value - previous[row * size + step] * scale * term;
        }
        GROUP_BARRIER(CLK_LOCAL_MEM_FENCE);
    }
    for (uint index = item; index < entry_count; index += GROUP_SIZE)
        values[index] = scratch[size % 2 * entry_count + index];
}

#endif
