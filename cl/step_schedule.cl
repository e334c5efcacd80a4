// A launch of the multigrid runs several steps, each on some of its work-groups, as src/backend/opencl/step_schedule.rs
// plans it.

#if HAS_CPR

typedef struct {
    // Each of the step's work-groups takes `group_rows` rows, `batch_rows` at a time.
    uint first_group, group_count, group_rows, batch_rows;
    // 2^lane_bits work-items share each sum.
    uint lane_bits;
} StepSchedule;

// Whether work-group `group` takes part in the step.
INLINE bool has_group(StepSchedule schedule, uint group) {
    return group - schedule.first_group < schedule.group_count;
}

INLINE IndexRange get_step_rows(StepSchedule schedule, uint group, uint row_count) {
    const uint first = (group - schedule.first_group) * schedule.group_rows;
    return (IndexRange){first, min(first + schedule.group_rows, row_count)};
}

#if GROUP_SIZE > 1

// The first lane of each sum gets the total. `scratch` has a value for each work-item, and needs a barrier before its
// next use.
INLINE double sum_lanes(double sum, uint lane_bits, local double *scratch) {
    const uint item = get_local_id(0), lane_count = 1 << lane_bits;
    scratch[item] = sum;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (item % lane_count == 0)
        for (uint other = item + 1; other < min(item + lane_count, (uint)GROUP_SIZE); other++) sum += scratch[other];
    return sum;
}

#endif
#endif
