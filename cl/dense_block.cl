// Dense arithmetic on one block, in double precision.

typedef struct {
    double entries[BLOCK_ENTRIES];
} Block;

INLINE Block multiply_blocks(Block a, Block b) {
    Block product = {{0}};
#pragma unroll
    for (uint f = 0; f < BLOCK_ENTRIES; f++) {
#pragma unroll
        for (uint k = 0; k < BLOCK_SIZE; k++)
            product.entries[f] +=
                a.entries[f / BLOCK_SIZE * BLOCK_SIZE + k] * b.entries[k * BLOCK_SIZE + f % BLOCK_SIZE];
    }
    return product;
}

INLINE void subtract_product(Block *target, Block a, Block b) {
    const Block product = multiply_blocks(a, b);
#pragma unroll
    for (uint f = 0; f < BLOCK_ENTRIES; f++) target->entries[f] -= product.entries[f];
}

INLINE void swap_block_rows(bool should_swap, Block *block, uint first, uint second) {
#pragma unroll
    for (uint c = 0; c < BLOCK_SIZE; c++) {
        const double a = block->entries[first * BLOCK_SIZE + c], b = block->entries[second * BLOCK_SIZE + c];
        block->entries[first * BLOCK_SIZE + c] = should_swap ? b : a;
        block->entries[second * BLOCK_SIZE + c] = should_swap ? a : b;
    }
}

// Returns zero if `difference` is within rounding error of cancelling `original`, which distinguishes a singular pivot
// from a small one.
INLINE double flush_cancellation(double difference, double original) {
    return fabs(difference) <= 4 * DBL_EPSILON * fabs(original) ? 0 : difference;
}

// Gauss-Jordan elimination with partial pivoting. Returns false for a singular block.
INLINE bool invert_block(const Block block, Block *right) {
    // No fused multiply-add, so that the same blocks are singular here as on the host.
#pragma OPENCL FP_CONTRACT OFF
    Block left = block;
#pragma unroll
    for (uint f = 0; f < BLOCK_ENTRIES; f++) right->entries[f] = f / BLOCK_SIZE == f % BLOCK_SIZE;
#pragma unroll
    for (uint step = 0; step < BLOCK_SIZE; step++) {
#pragma unroll
        for (uint row = 0; row < BLOCK_SIZE; row++) {
            if (row <= step) continue;
            const bool is_larger =
                fabs(left.entries[row * BLOCK_SIZE + step]) > fabs(left.entries[step * BLOCK_SIZE + step]);
            swap_block_rows(is_larger, &left, row, step);
            swap_block_rows(is_larger, right, row, step);
        }
        const double scale = 1 / left.entries[step * BLOCK_SIZE + step];
#pragma unroll
        for (uint c = 0; c < BLOCK_SIZE; c++) {
            left.entries[step * BLOCK_SIZE + c] *= scale;
            right->entries[step * BLOCK_SIZE + c] *= scale;
        }
#pragma unroll
        for (uint row = 0; row < BLOCK_SIZE; row++) {
            if (row == step) continue;
            const double multiplier = left.entries[row * BLOCK_SIZE + step];
#pragma unroll
            for (uint c = 0; c < BLOCK_SIZE; c++) {
                const double original = left.entries[row * BLOCK_SIZE + c];
                left.entries[row * BLOCK_SIZE + c] =
                    flush_cancellation(original - multiplier * left.entries[step * BLOCK_SIZE + c], original);
                right->entries[row * BLOCK_SIZE + c] -= multiplier * right->entries[step * BLOCK_SIZE + c];
            }
        }
    }
    // The same condition estimate and limit as in src/matrix/dense.rs.
    double condition = 0;
#pragma unroll
    for (uint f = 0; f < BLOCK_ENTRIES; f++)
        condition += fabs(right->entries[f] * block.entries[f % BLOCK_SIZE * BLOCK_SIZE + f / BLOCK_SIZE]);
    return condition < 1e13;
}
