// Successive over-relaxation of 4 u - (sum of four neighbours) = b. Compiled after common.cl as a separate program.
//
// The host splits a sweep into tasks of runs, so these kernels depend on neither stencil nor layout. On a CPU a
// group takes a whole band, whose runs depend on each other. In wide groups a task is one run, which RUN_LANES
// work-items share with POINTS_PER_ITEM points each.

// A contiguous run of points of one colour. Their neighbours in each direction are contiguous too.
typedef struct {
    uint first, count, neighbours[4];
} PointRun;

#define UNROLLED(i, count) _Pragma("unroll") for (uint i = 0; i < (count); i++)

INLINE double relax_value(double factor, double centre, double rhs, double a, double b, double c, double d) {
    return (1.0 - factor) * centre + factor / 4.0 * (rhs + (a + b) + (c + d));
}

INLINE double compute_residual(PointRun run, size_t k, global const double *restrict u,
                               global const double *restrict rhs) {
    double residual = rhs[run.first + k] - 4.0 * u[run.first + k];
    UNROLLED(side, 4) residual += u[run.neighbours[side] + k];
    return residual;
}

#if GROUP_SIZE > 1

// Past the end of the run a lane repeats its first point, so that no branch delays the following loads.
INLINE uint get_point_index(PointRun run, uint lane, uint i) {
    return lane + i * RUN_LANES < run.count ? lane + i * RUN_LANES : lane;
}

GROUP_KERNEL relax_points(global const PointRun *restrict runs, global double *u, global const double *restrict rhs,
                          double factor, global const uint *restrict task_offsets, uint task_count) {
    const uint task = get_global_id(0) / RUN_LANES, lane = get_global_id(0) % RUN_LANES;
    if (task >= task_count) return;
    const PointRun run = runs[task];
    if (lane >= run.count) return;
    // No store comes before the last load, so all loads are in flight together.
    double values[POINTS_PER_ITEM];
    UNROLLED(i, POINTS_PER_ITEM) {
        const uint k = get_point_index(run, lane, i);
        values[i] = relax_value(factor, u[run.first + k], rhs[run.first + k], u[run.neighbours[0] + k],
                                u[run.neighbours[1] + k], u[run.neighbours[2] + k], u[run.neighbours[3] + k]);
    }
    UNROLLED(i, POINTS_PER_ITEM) u[run.first + get_point_index(run, lane, i)] = values[i];
}

// Each work-group's partial sum of (r, r). The host adds them in a fixed order.
GROUP_KERNEL sum_squared_residual(global const PointRun *restrict runs, global const double *restrict u,
                                  global const double *restrict rhs, global const uint *restrict task_offsets,
                                  global double *restrict partial_sums, uint task_count) {
    local double sums[GROUP_SIZE];
    double sum = 0.0;
    for (size_t item = get_global_id(0); item / RUN_LANES < task_count; item += get_global_size(0)) {
        const PointRun run = runs[item / RUN_LANES];
        const uint lane = item % RUN_LANES;
        if (lane >= run.count) continue;
        UNROLLED(i, POINTS_PER_ITEM) {
            const uint k = get_point_index(run, lane, i);
            const double residual = compute_residual(run, k, u, rhs), mask = k == lane + i * RUN_LANES;
            sum += mask * residual * residual;
        }
    }
    const uint item = get_local_id(0);
    sums[item] = sum;
    for (uint width = GROUP_SIZE; width > 1; width = (width + 1) / 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (item < width / 2) sums[item] += sums[item + (width + 1) / 2];
    }
    if (item == 0) partial_sums[get_group_id(0)] = sums[0];
}

// The number of points of a line that a work-item holds at a time.
#define SEGMENT 8

// Forward or back substitution on adjacent lines; both are value[y] = term[y] + pivot[y] value[previous y].
// A segmented scan: a work-item solves its segment from zero, then adds the carry of earlier segments times `gain`.
INLINE void scan_lines(bool is_backward, uint line_count, double factor, size_t pitch, uint height, local double2 *ends,
                       global const double *restrict pivots, global double *centre, global double *forward,
                       global const double *restrict rhs, global const double *left, global const double *right) {
    const uint line = get_local_id(0) % line_count, segment = get_local_id(0) / line_count;
    const uint segment_count = GROUP_SIZE / line_count;
    double carry = 0.0;
    for (uint offset = 0; offset < height; offset += segment_count * SEGMENT) {
        const uint first = offset + segment * SEGMENT;
        double value[SEGMENT], gain[SEGMENT], old[SEGMENT];
        uint index[SEGMENT];
        UNROLLED(i, SEGMENT) {
            const uint step = min(first + i, height - 1), y = is_backward ? height - 1 - step : step;
            index[i] = y * pitch + line;
            gain[i] = pivots[y];
            value[i] =
                is_backward ? forward[index[i]] : gain[i] * (rhs[index[i]] + left[index[i]] + right[index[i]]);
            old[i] = is_backward ? centre[index[i]] : 0.0;
        }
        UNROLLED(i, SEGMENT - 1) {
            value[i + 1] += gain[i + 1] * value[i];
            gain[i + 1] *= gain[i];
        }
        ends[get_local_id(0)] = (double2)(value[SEGMENT - 1], gain[SEGMENT - 1]);
        barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
        double carried_in = 0.0;
        for (uint other = 0; other < segment_count; other++) {
            const double2 end = ends[other * line_count + line];
            if (other == segment) carried_in = carry;
            carry = end.x + end.y * carry;
        }
        UNROLLED(i, SEGMENT) if (segment < segment_count && first + i < height) {
            const double result = value[i] + gain[i] * carried_in;
            if (is_backward) centre[index[i]] = old[i] + factor * (result - old[i]);
            else forward[index[i]] = result;
        }
        barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    }
}

#else

// A separate function, so that `restrict` tells the compiler that the run does not alias its neighbours.
INLINE void relax_run(uint count, double factor, global double *restrict centre, global const double *restrict rhs,
                      global const double *restrict a, global const double *restrict b, global const double *restrict c,
                      global const double *restrict d) {
    for (size_t k = 0; k < count; k++) centre[k] = relax_value(factor, centre[k], rhs[k], a[k], b[k], c[k], d[k]);
}

GROUP_KERNEL relax_points(global const PointRun *restrict runs, global double *u, global const double *restrict rhs,
                          double factor, global const uint *restrict task_offsets, uint task_count) {
    for (uint index = task_offsets[get_group_id(0)]; index < task_offsets[get_group_id(0) + 1]; index++) {
        const PointRun run = runs[index];
        relax_run(run.count, factor, u + run.first, rhs + run.first, u + run.neighbours[0], u + run.neighbours[1],
                  u + run.neighbours[2], u + run.neighbours[3]);
    }
}

GROUP_KERNEL sum_squared_residual(global const PointRun *restrict runs, global const double *restrict u,
                                  global const double *restrict rhs, global const uint *restrict task_offsets,
                                  global double *restrict partial_sums, uint task_count) {
    const IndexRange range = get_group_range(task_count);
    double sum = 0.0;
    for (uint index = task_offsets[range.first]; index < task_offsets[range.end]; index++) {
        const PointRun run = runs[index];
        for (size_t k = 0; k < run.count; k++) {
            const double residual = compute_residual(run, k, u, rhs);
            sum += residual * residual;
        }
    }
    partial_sums[get_group_id(0)] = sum;
}

// The Thomas algorithm, vectorised over adjacent lines.
// The rows of `forward` before the first and after the last are the boundary, and stay zero.
INLINE void solve_lines(uint line_count, double factor, size_t pitch, uint height, global const double *restrict pivots,
                        global double *restrict centre, global double *restrict forward,
                        global const double *restrict rhs, global const double *restrict left,
                        global const double *restrict right) {
    for (size_t y = 0; y < height; y++)
        for (size_t index = y * pitch; index < y * pitch + line_count; index++)
            forward[index] = pivots[y] * (rhs[index] + left[index] + right[index] + (forward - pitch)[index]);
    for (size_t y = height; y-- > 0;)
        for (size_t index = y * pitch; index < y * pitch + line_count; index++) {
            const double value = forward[index] + pivots[y] * forward[index + pitch];
            forward[index] = value;
            centre[index] += factor * (value - centre[index]);
        }
}

#endif

// Each group has one run: the first row of its lines, whose points lie `pitch` apart.
GROUP_KERNEL relax_lines(global const PointRun *restrict runs, global double *u, global const double *restrict rhs,
                         double factor, uint pitch, uint height, global const double *restrict inverse_pivots,
                         global double *forward) {
    const PointRun run = runs[get_group_id(0)];
#if GROUP_SIZE > 1
    local double2 ends[GROUP_SIZE];
    UNROLLED(is_backward, 2)
        scan_lines(is_backward, run.count, factor, pitch, height, ends, inverse_pivots, u + run.first,
                   forward + run.first, rhs + run.first, u + run.neighbours[0], u + run.neighbours[1]);
#else
    solve_lines(run.count, factor, pitch, height, inverse_pivots, u + run.first, forward + run.first, rhs + run.first,
                u + run.neighbours[0], u + run.neighbours[1]);
#endif
}
