// D3Q19 lattice Boltzmann with in-place streaming (the AA pattern), one work-item per cell.
// src/workloads/lbm/lattice.rs describes the slots and the units.
//
//   STORAGE_BYTES      4 or 2: the size of a stored population
//   LINK_BLOCK_LENGTH  the cells whose links are interleaved

#define DIRECTION_COUNT 19
#define FOR_EACH_DIRECTION(i) _Pragma("unroll") for (uint i = 0; i < DIRECTION_COUNT; i++)

#if STORAGE_BYTES == 2
typedef half storage_t;
#define LOAD(array, slot) vload_half(slot, array)
#define STORE(array, slot, value) vstore_half_rte(value, slot, array)
#else
typedef float storage_t;
#define LOAD(array, slot) (array)[slot]
#define STORE(array, slot, value) (array)[slot] = (value)
#endif

typedef struct {
    float even_rate, odd_rate, inertia, force, lid_speed;
} Physics;

INLINE uint get_opposite(uint i) {
    return i == 0 ? 0 : ((i - 1) ^ 1) + 1;
}

// Bit i is set if direction i points along the positive axis. Intel's GPU compiler exits on a constant table here.
#define POSITIVE_X (1 << 1 | 1 << 7 | 1 << 9 | 1 << 11 | 1 << 13)
#define POSITIVE_Y (1 << 3 | 1 << 7 | 1 << 10 | 1 << 15 | 1 << 17)
#define POSITIVE_Z (1 << 5 | 1 << 11 | 1 << 14 | 1 << 15 | 1 << 18)

INLINE int get_velocity(int positive_directions, uint i) {
    return (positive_directions >> i & 1) - (positive_directions >> get_opposite(i) & 1);
}

INLINE float get_weight(uint i) {
    return i == 0 ? 1.0f / 3 : i < 7 ? 1.0f / 18 : 1.0f / 36;
}

INLINE float3 compute_momentum(const float *f) {
    return (float3)((f[1] - f[2]) + (f[7] - f[8]) + (f[9] - f[10]) + (f[11] - f[12]) + (f[13] - f[14]),
                    (f[3] - f[4]) + (f[7] - f[8]) - (f[9] - f[10]) + (f[15] - f[16]) + (f[17] - f[18]),
                    (f[5] - f[6]) + (f[11] - f[12]) - (f[13] - f[14]) + (f[15] - f[16]) - (f[17] - f[18]));
}

// Two relaxation times: one for the sum of each pair of opposite populations, and one for their difference.
INLINE void collide_cell(float *f, Physics physics, bool is_under_lid) {
    float density = f[0];
#pragma unroll
    for (uint i = 1; i < DIRECTION_COUNT; i += 2) density += f[i] + f[i + 1];
    const float3 u = compute_momentum(f);
    const float projections[] = {u.x, u.y, u.z, u.x + u.y, u.x - u.y, u.x + u.z, u.x - u.z, u.y + u.z, u.y - u.z};
    const float isotropic = density - 1.5f * physics.inertia * (u.x * u.x + u.y * u.y + u.z * u.z);
    f[0] += physics.even_rate * (get_weight(0) * isotropic - f[0]);
#pragma unroll
    for (uint i = 1; i < DIRECTION_COUNT; i += 2) {
        const float cu = projections[i / 2], weight = get_weight(i);
        const float even = 0.5f * (1 - physics.even_rate) * (f[i] + f[i + 1]) +
                           physics.even_rate * weight * (isotropic + 4.5f * physics.inertia * cu * cu);
        const float odd = 0.5f * (1 - physics.odd_rate) * (f[i] - f[i + 1]) +
                          3 * weight * (physics.odd_rate * cu + (get_velocity(POSITIVE_X, i) ? physics.force : 0));
        f[i] = even + odd;
        f[i + 1] = even - odd;
    }
    const float lid_momentum = is_under_lid ? physics.lid_speed / 6 : 0;
    f[11] -= lid_momentum;
    f[14] += lid_momentum;
}

INLINE void update_cell(global storage_t *populations, const uint *slots, Physics physics, bool is_under_lid) {
    float f[DIRECTION_COUNT];
    FOR_EACH_DIRECTION(i) f[get_opposite(i)] = LOAD(populations, slots[i]);
    collide_cell(f, physics, is_under_lid);
    FOR_EACH_DIRECTION(i) STORE(populations, slots[i], f[i]);
}

// Every kernel begins with these.
#define LATTICE_ARGUMENTS global storage_t *populations, uint cell_count, uint stride, Physics physics

GROUP_KERNEL initialise_populations(LATTICE_ARGUMENTS, global const float *amplitude) {
    const uint cell = get_global_id(0);
    if (cell >= cell_count) return;
    FOR_EACH_DIRECTION(i) {
        const float noise = *amplitude * (int)hash_index(cell * DIRECTION_COUNT + i) * 0x1p-31f;
        STORE(populations, i * stride + cell, noise - 1.5f * get_weight(i) * get_velocity(POSITIVE_X, i) * physics.force);
    }
}

// The even step.
GROUP_KERNEL collide_locally(LATTICE_ARGUMENTS, uint first_lid_cell) {
    const uint cell = get_global_id(0);
    if (cell >= cell_count) return;
    uint slots[DIRECTION_COUNT];
    FOR_EACH_DIRECTION(i) slots[i] = get_opposite(i) * stride + cell;
    update_cell(populations, slots, physics, cell >= first_lid_cell);
}

INLINE bool crosses_wall(int velocity, uint coordinate, uint extent) {
    return velocity < 0 ? coordinate == 0 : velocity > 0 && coordinate == extent - 1;
}

// The odd step in the cavity.
GROUP_KERNEL stream_in_cavity(LATTICE_ARGUMENTS, uint nx, uint ny, uint nz) {
    const uint cell = get_global_id(0), row = cell / nx, x = cell - row * nx, z = row / ny, y = row - z * ny;
    if (cell >= cell_count) return;
    uint slots[DIRECTION_COUNT];
    FOR_EACH_DIRECTION(i) {
        const int cx = get_velocity(POSITIVE_X, i), cy = get_velocity(POSITIVE_Y, i), cz = get_velocity(POSITIVE_Z, i);
        const bool is_wall = crosses_wall(cx, x, nx) | crosses_wall(cy, y, ny) | crosses_wall(cz, z, nz);
        slots[i] = cell + (is_wall ? get_opposite(i) * stride : i * stride + cx + nx * (cy + ny * cz));
    }
    update_cell(populations, slots, physics, z == nz - 1);
}

// The odd step in a porous medium.
GROUP_KERNEL stream_in_medium(LATTICE_ARGUMENTS, global const uint *restrict links) {
    const uint cell = get_global_id(0);
    if (cell >= cell_count) return;
    global const uint *cell_links = links + cell / LINK_BLOCK_LENGTH * (LINK_BLOCK_LENGTH * (DIRECTION_COUNT - 1));
    uint slots[DIRECTION_COUNT];
    FOR_EACH_DIRECTION(i) slots[i] = i == 0 ? cell : cell_links[(i - 1) * LINK_BLOCK_LENGTH + cell % LINK_BLOCK_LENGTH];
    update_cell(populations, slots, physics, false);
}

// After an odd step.
GROUP_KERNEL compute_velocities(LATTICE_ARGUMENTS, global float *velocities) {
    const uint cell = get_global_id(0);
    if (cell >= cell_count) return;
    float f[DIRECTION_COUNT];
    FOR_EACH_DIRECTION(i) f[i] = LOAD(populations, i * stride + cell);
    vstore3(compute_momentum(f) + (float3)(physics.force / 2, 0, 0), cell, velocities);
}
