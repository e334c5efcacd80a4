// The FHP lattice gas, with one work-item for each word of 32 sites. src/workloads/lattice_gas/lattice.rs describes the
// layout and the rules.

#define DIRECTION_COUNT 6

GROUP_KERNEL update_gas(global const uint *restrict source, global uint *restrict target, uint width, uint height,
                        uint has_walls, uint force_threshold) {
    const uint word = get_global_id(0), plane_length = width * height, y = word / width, x = word - y * width;
    if (word >= plane_length) return;
    const uint step = source[DIRECTION_COUNT * plane_length];
    if (word == 0) target[DIRECTION_COUNT * plane_length] = step + 1;

    // The rows and columns from which each direction arrives.
    const uint below = (y == 0 ? height : y) - 1, above = y + 1 == height ? 0 : y + 1;
    const int odd = y & 1, shifts[] = {-1, odd - 1, odd, 1, odd, odd - 1};
    const uint rows[] = {y, below, below, y, above, above};
    uint n[DIRECTION_COUNT], out[DIRECTION_COUNT];
#pragma unroll
    for (uint k = 0; k < DIRECTION_COUNT; k++) {
        const uint column = x + shifts[k];
        const bool is_wrapped = column >= width;
        const uint bits = source[k * plane_length + rows[k] * width + (is_wrapped ? width - 1 - x : column)];
        n[k] = rotate(bits, is_wrapped ? (uint)-shifts[k] : 0u);
    }

    const uint d0 = n[0] ^ n[3], d1 = n[1] ^ n[4], d2 = n[2] ^ n[5];
    const uint rotates = ~(d0 | d1 | d2) | (d0 & d1 & d2 & (n[0] ^ n[1]) & (n[1] ^ n[2]));
    const uint chirality = hash_index(word ^ hash_index(step));
#pragma unroll
    for (uint k = 0; k < DIRECTION_COUNT; k++)
        out[k] = bitselect(n[k], bitselect(n[(k + 1) % 6], n[(k + 5) % 6], chirality), rotates);
    const uint pushed = hash_index(chirality) < force_threshold ? out[3] & ~out[0] & 1u << chirality % 32 : 0;
    out[0] ^= pushed;
    out[3] ^= pushed;

    const bool is_wall = has_walls && (y == 0 || y == height - 1);
#pragma unroll
    for (uint k = 0; k < DIRECTION_COUNT; k++) target[k * plane_length + word] = is_wall ? n[(k + 3) % 6] : out[k];
}
