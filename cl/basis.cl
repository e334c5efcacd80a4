// Dot products with a Krylov basis, and linear combinations of it. Its vectors lie `stride` entries apart.

// Byte offsets in the vectors' arena.
typedef struct {
    ulong vector, output, basis, stride;
} BasisOffsets;

#if HAS_BASIS

// The partial sums of (vector, basis[k]) for k < count, in `output`. Adjacent work-groups take the same range of
// entries, each with DOTS of the basis vectors.
GROUP_KERNEL compute_basis_dots(global char *arena, BasisOffsets offsets, uint count, uint unknown_count) {
    local double scratch[DOTS * GROUP_SIZE];
    const uint batch_count = (count + DOTS - 1) / DOTS, first = get_group_id(0) % batch_count * DOTS,
               range_index = get_group_id(0) / batch_count, range_count = get_num_groups(0) / batch_count;
    global const double *vector = SUB_BUFFER(double, arena, offsets.vector),
                        *basis = SUB_BUFFER(double, arena, offsets.basis) + first * offsets.stride;
    count = min(count - first, (uint)DOTS);
    double dots[DOTS] = {0};
    const IndexRange range = split_range(unknown_count, range_index, range_count);
#pragma unroll 2
    for (uint index = range.first + get_local_id(0); index < range.end; index += GROUP_SIZE) {
        const double value = vector[index];
#pragma unroll
        for (uint k = 0; k < DOTS; k++) dots[k] += value * (k < count ? basis[k * offsets.stride + index] : 0);
    }
    reduce_in_group(dots, count, GROUP_SIZE, scratch);
    for (uint k = get_local_id(0); k < count; k += GROUP_SIZE)
        SUB_BUFFER(double, arena, offsets.output)[(first + k) * range_count + range_index] = scratch[k * GROUP_SIZE];
}

#endif

typedef struct {
    double scale, terms[COMBINED_TERMS];
} Coefficients;

// output = scale vector + sum of terms[k] basis[k], for k < count
GROUP_KERNEL combine_vectors(global char *arena, BasisOffsets offsets, uint count, Coefficients coefficients,
                             uint unknown_count) {
    global const double *vector = SUB_BUFFER(double, arena, offsets.vector),
                        *basis = SUB_BUFFER(double, arena, offsets.basis);
    const IndexRange range = get_group_range(unknown_count);
    for (uint index = range.first + get_local_id(0); index < range.end; index += GROUP_SIZE) {
        double sum = coefficients.scale * vector[index];
#if HAS_BASIS
#pragma unroll
        for (uint k = 0; k < COMBINED_TERMS; k++)
            sum += coefficients.terms[k] * (k < count ? basis[k * offsets.stride + index] : 0);
#endif
        SUB_BUFFER(double, arena, offsets.output)[index] = sum;
    }
}
