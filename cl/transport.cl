// One step of two ocean tracers, y <- A_imp(t) (A_exp(t) y + q(y)). Compiled after common.cl as a separate program.
//
// A cell's tracers are interleaved. The host defines the nutrient cycle's constants, and INDEX_BYTES.

#if MATRIX_BYTES == 4
typedef float4 value_quad;
#else
typedef double4 value_quad;
#endif

#if INDEX_BYTES == 2
typedef ushort4 column_quad;
#else
typedef uint4 column_quad;
#endif

typedef struct {
    double thickness, light, dissolution;
} Layer;

GROUP_KERNEL apply_decay(double iodine, double caesium, uint cell_count, global const double2 *restrict y,
                         global double2 *restrict q) {
    const IndexRange range = get_group_range(cell_count);
    for (uint cell = range.first + get_local_id(0); cell < range.end; cell += GROUP_SIZE)
        q[cell] = (double2)(iodine, caesium) * y[cell];
}

// One work-item per water column. The sinking flux that reaches the sea floor dissolves there.
GROUP_KERNEL cycle_nutrients(double sun_cosine, double sun_sine, uint column_count,
                             global const uint *restrict column_offsets, global const double2 *restrict latitudes,
                             global const Layer *restrict layers, global const double2 *restrict y,
                             global double2 *restrict q) {
    const IndexRange range = get_group_range(column_count);
    for (uint column = range.first + get_local_id(0); column < range.end; column += GROUP_SIZE) {
        const uint top = column_offsets[column], end = column_offsets[column + 1];
        const double noon = fmax(latitudes[column].x * sun_cosine + latitudes[column].y * sun_sine, 0.0);
        double sinking_flux = 0.0;
#pragma unroll 4
        for (uint cell = top; cell < end; cell++) {
            const Layer layer = layers[cell - top];
            const double light = noon * layer.light, nutrient = fmax(y[cell].x, 0.0);
            const double uptake = MAX_UPTAKE * nutrient * light /
                                  ((nutrient + NUTRIENT_HALF_SATURATION) * (light + LIGHT_HALF_SATURATION));
            sinking_flux += (1.0 - DISSOLVED_FRACTION) * uptake * layer.thickness;
            const double dissolved_flux = cell + 1 == end ? sinking_flux : layer.dissolution * sinking_flux;
            sinking_flux -= dissolved_flux;
            const double remineralised = REMINERALISATION * y[cell].y;
            q[cell] = (double2)(remineralised - uptake + dissolved_flux / layer.thickness,
                                DISSOLVED_FRACTION * uptake - remineralised);
        }
    }
}

// The product of x with every `stride`th group of four entries of a row.
INLINE double2 sum_quads(uint first, uint end, uint stride, double weight, global const column_quad *restrict columns,
                         global const value_quad *restrict earlier, global const value_quad *restrict later,
                         global const double2 *restrict x) {
    double4 front = 0.0, back = 0.0;
    for (size_t quad = first; quad < end; quad += stride) {
        PREFETCH_AHEAD(earlier + quad);
        PREFETCH_AHEAD(later + quad);
        PREFETCH_AHEAD(columns + quad);
        const column_quad column = columns[quad];
        const double4 value = (1.0 - weight) * convert_double4(earlier[quad]) + weight * convert_double4(later[quad]);
        front += value.s0011 * (double4)(x[column.s0], x[column.s1]);
        back += value.s2233 * (double4)(x[column.s2], x[column.s3]);
    }
    return (front.lo + back.lo) + (front.hi + back.hi);
}

// result = A x, or result += A x, where A = (1 - weight) earlier + weight later is never stored.
// In a wide group `lane_count` adjacent work-items, a divisor of GROUP_SIZE, share a row and read adjacent quads.
GROUP_KERNEL multiply_blended(double weight, uint row_count, uint lane_count, uint accumulates,
                              global const uint *restrict row_offsets, global const column_quad *restrict columns,
                              global const value_quad *restrict earlier, global const value_quad *restrict later,
                              global const double *restrict earlier_diagonal,
                              global const double *restrict later_diagonal, global const double2 *restrict x,
                              global double2 *restrict result) {
#if GROUP_SIZE > 1
    local double2 sums[GROUP_SIZE];
    const uint item = get_local_id(0), lane = item & (lane_count - 1), row = get_global_id(0) / lane_count;
    double2 sum = 0.0;
    if (row < row_count)
        sum = sum_quads(row_offsets[row] + lane, row_offsets[row + 1], lane_count, weight, columns, earlier, later, x);
    sums[item] = sum;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (row < row_count && lane == 0) {
        for (uint other = 1; other < lane_count; other++) sum += sums[item + other];
#else
    const IndexRange range = get_group_range(row_count);
    for (uint row = range.first; row < range.end; row++) {
        double2 sum = sum_quads(row_offsets[row], row_offsets[row + 1], 1, weight, columns, earlier, later, x);
#endif
        sum += ((1.0 - weight) * earlier_diagonal[row] + weight * later_diagonal[row]) * x[row];
        result[row] = accumulates ? result[row] + sum : sum;
    }
}
