// C = A B for column-major matrices. A work-group computes a tile of C from panels of A and B in local memory, and a
// work-item holds ITEM_EXTENT x ITEM_EXTENT of its entries in registers.
//
//   GROUP_ROWS   the work-items along a column of the tile; divides GROUP_SIZE
//   ITEM_EXTENT  a multiple of 4

#define GROUP_COLUMNS (GROUP_SIZE / GROUP_ROWS)
#define TILE_ROWS (GROUP_ROWS * ITEM_EXTENT)
#define TILE_COLUMNS (GROUP_COLUMNS * ITEM_EXTENT)
#define PANEL_DEPTH 8
#define A_LOAD_COUNT ((TILE_ROWS * PANEL_DEPTH + GROUP_SIZE - 1) / GROUP_SIZE)
#define B_LOAD_COUNT ((TILE_COLUMNS * PANEL_DEPTH + GROUP_SIZE - 1) / GROUP_SIZE)
// The padding spreads the transposing stores of B over the banks.
#define B_PITCH (TILE_COLUMNS + 4)
#define FOR_UNROLLED(i, count) _Pragma("unroll") for (uint i = 0; i < (count); i++)

// A work-item's entries come in runs of 4, so that neighbouring work-items read consecutive vectors.
INLINE uint get_tile_offset(uint item, uint item_count, uint i) {
    return 4 * (i / 4 * item_count + item) + i % 4;
}

INLINE void load_fragment(float *fragment, local const float4 *vectors, uint item, uint item_count) {
    FOR_UNROLLED(i, ITEM_EXTENT / 4) vstore4(vectors[i * item_count + item], i, fragment);
}

// `input` has the m x depth matrix A and then the depth x n matrix B.
GROUP_KERNEL multiply_tiles(global const float *restrict input, global float *restrict c, uint m, uint n, uint depth) {
    local float4 a_panel[PANEL_DEPTH * TILE_ROWS / 4], b_panel[PANEL_DEPTH * B_PITCH / 4];
    global const float *a = input, *b = input + m * depth;
    const uint item = get_local_id(0), item_row = item % GROUP_ROWS, item_column = item / GROUP_ROWS;
    const uint row_tile_count = (m + TILE_ROWS - 1) / TILE_ROWS, tile = get_group_id(0);
    const uint first_row = tile % row_tile_count * TILE_ROWS, first_column = tile / row_tile_count * TILE_COLUMNS;
    float sums[ITEM_EXTENT][ITEM_EXTENT] = {{0}};

    // Each round loads the panels from first_k into registers while it multiplies those before them.
    for (uint first_k = 0; first_k < depth + PANEL_DEPTH; first_k += PANEL_DEPTH) {
        float a_values[A_LOAD_COUNT], b_values[B_LOAD_COUNT];
        FOR_UNROLLED(load, A_LOAD_COUNT) {
            const uint index = load * GROUP_SIZE + item, i = first_row + index % TILE_ROWS, k = first_k + index / TILE_ROWS;
            a_values[load] = i < m && k < depth ? a[k * m + i] : 0;
        }
        FOR_UNROLLED(load, B_LOAD_COUNT) {
            const uint index = load * GROUP_SIZE + item, j = first_column + index / PANEL_DEPTH;
            const uint k = first_k + index % PANEL_DEPTH;
            b_values[load] = j < n && k < depth ? b[j * depth + k] : 0;
        }
        if (first_k > 0) {
            FOR_UNROLLED(k, PANEL_DEPTH) {
                float column[ITEM_EXTENT], row[ITEM_EXTENT];
                load_fragment(column, a_panel + k * (TILE_ROWS / 4), item_row, GROUP_ROWS);
                load_fragment(row, b_panel + k * (B_PITCH / 4), item_column, GROUP_COLUMNS);
                FOR_UNROLLED(j, ITEM_EXTENT) FOR_UNROLLED(i, ITEM_EXTENT) sums[j][i] += column[i] * row[j];
            }
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        FOR_UNROLLED(load, A_LOAD_COUNT) {
            const uint index = load * GROUP_SIZE + item;
            if (index < TILE_ROWS * PANEL_DEPTH) ((local float *)a_panel)[index] = a_values[load];
        }
        FOR_UNROLLED(load, B_LOAD_COUNT) {
            const uint index = load * GROUP_SIZE + item;
            if (index < TILE_COLUMNS * PANEL_DEPTH)
                ((local float *)b_panel)[index % PANEL_DEPTH * B_PITCH + index / PANEL_DEPTH] = b_values[load];
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    FOR_UNROLLED(j, ITEM_EXTENT) FOR_UNROLLED(i, ITEM_EXTENT) {
        const uint row = first_row + get_tile_offset(item_row, GROUP_ROWS, i);
        const uint column = first_column + get_tile_offset(item_column, GROUP_COLUMNS, j);
        if (row < m && column < n) c[column * m + row] = sums[j][i];
    }
}
