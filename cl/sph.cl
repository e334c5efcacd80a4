// Weakly compressible SPH with a cell list, which each step rebuilds by a counting sort.
// src/workloads/sph/tank.rs describes the model, and sets RADIUS, TIME_STEP, VISCOSITY and WALL_STIFFNESS.
//
// A particle is two float4: its position and pressure, and its velocity and number.

typedef struct {
    float extents[3], gravity, density_factor, gradient_factor;
    uint cell_counts[3];
} Tank;

INLINE uint find_cell(Tank tank, float4 position) {
    const uint3 last = (uint3)(tank.cell_counts[0] - 4, tank.cell_counts[1] - 3, tank.cell_counts[2] - 3);
    const uint3 cell = min(convert_uint3_sat(position.xyz / RADIUS), last) + 1;
    return cell.x + tank.cell_counts[0] * (cell.y + tank.cell_counts[1] * cell.z);
}

// The particles of a cell and its two neighbours along x, in one of the nine rows around it.
INLINE IndexRange get_neighbour_range(Tank tank, global const uint *offsets, uint cell, uint row) {
    const uint centre = cell + tank.cell_counts[0] * (row % 3 - 1 + tank.cell_counts[1] * (row / 3 - 1));
    return (IndexRange){offsets[centre - 1], offsets[centre + 2]};
}

INLINE float3 get_extents(Tank tank) {
    return (float3)(tank.extents[0], tank.extents[1], tank.extents[2]);
}

// The terms of one wall on each axis: xyz in the sum of the gradient at a pressure of 1, and w in that of the density.
INLINE float4 compute_wall_terms(float3 clearance) {
    const float3 r = fmin(fmax(clearance, 0) + 0.5f, RADIUS), gap = RADIUS - r, square = gap * (RADIUS + r) * gap * (RADIUS + r);
    return (float4)(4 * M_PI_F / 3 * r * gap * gap * gap, M_PI_F / 4 * dot(square, square));
}

// Every kernel takes these. `counts` has one more element, the particles that scan_rows has allotted.
#define SPH_ARGUMENTS                                                                                                  \
    Tank tank, uint particle_count, uint cell_count, global float4 *restrict particles, global uint *restrict counts,  \
        global uint *restrict offsets, global uint *restrict ranks, global uint *restrict members,                     \
        global float4 *restrict positions, global float4 *restrict velocities, global float *restrict pressures

GROUP_KERNEL count_particles(SPH_ARGUMENTS) {
    const uint i = get_global_id(0);
    if (i == 0) counts[cell_count] = 0;
    if (i < particle_count) ranks[i] = atomic_inc(&counts[find_cell(tank, particles[2 * i])]);
}

// Rows get their ranges in any order, since a search for neighbours never crosses the end of a row.
GROUP_KERNEL scan_rows(SPH_ARGUMENTS) {
    const uint first = get_global_id(0) * tank.cell_counts[0], end = first + tank.cell_counts[0];
    if (get_global_id(0) >= tank.cell_counts[1] * tank.cell_counts[2]) return;
    uint total = 0;
#pragma unroll 8
    for (uint cell = first; cell < end; cell++) total += counts[cell];
    uint offset = atomic_add(&counts[cell_count], total);
#pragma unroll 8
    for (uint cell = first; cell < end; cell++) {
        offsets[cell] = offset;
        offset += counts[cell];
    }
}

GROUP_KERNEL list_members(SPH_ARGUMENTS) {
    const uint i = get_global_id(0);
    if (i >= particle_count) return;
    const uint cell = find_cell(tank, particles[2 * i]);
    members[offsets[cell] + ranks[i]] = particles[2 * i + 1].w;
    if (ranks[i] == 0) counts[cell] = 0;
}

// Ordering each cell by particle number makes the sums independent of the order of the atomic operations.
GROUP_KERNEL sort_particles(SPH_ARGUMENTS) {
    const uint i = get_global_id(0);
    if (i >= particle_count) return;
    const float4 position = particles[2 * i], velocity = particles[2 * i + 1];
    const uint cell = find_cell(tank, position), number = velocity.w;
    uint target = offsets[cell];
    for (uint j = offsets[cell]; j < offsets[cell + 1]; j++) target += members[j] < number;
    positions[target] = position;
    velocities[target] = velocity;
}

GROUP_KERNEL compute_pressures(SPH_ARGUMENTS) {
    const uint i = get_global_id(0);
    if (i >= particle_count) return;
    const float4 position = positions[i];
    const uint cell = find_cell(tank, position);
    float sum = compute_wall_terms(position.xyz).w + compute_wall_terms(get_extents(tank) - position.xyz).w;
    for (uint row = 0; row < 9; row++) {
        const IndexRange range = get_neighbour_range(tank, offsets, cell, row);
        for (uint j = range.first; j < range.end; j++) {
            const float3 offset = position.xyz - positions[j].xyz;
            const float gap = fmax(RADIUS * RADIUS - dot(offset, offset), 0);
            sum += gap * gap * gap;
        }
    }
    pressures[i] = fmax(tank.density_factor * sum - 1, 0);
}

GROUP_KERNEL move_particles(SPH_ARGUMENTS) {
    const uint i = get_global_id(0);
    if (i >= particle_count) return;
    const float4 position = positions[i], velocity = velocities[i];
    const float pressure = pressures[i];
    const uint cell = find_cell(tank, position);
    float3 sum = pressure * (compute_wall_terms(position.xyz) - compute_wall_terms(get_extents(tank) - position.xyz)).xyz;
    for (uint row = 0; row < 9; row++) {
        const IndexRange range = get_neighbour_range(tank, offsets, cell, row);
        for (uint j = range.first; j < range.end; j++) {
            const float3 offset = position.xyz - positions[j].xyz;
            const float squared_distance = dot(offset, offset);
            if (squared_distance >= RADIUS * RADIUS) continue;
            const float inverse = rsqrt(squared_distance + FLT_MIN), gap = RADIUS - squared_distance * inverse;
            sum += gap * ((pressure + pressures[j]) * gap * inverse * offset +
                          VISCOSITY * (velocities[j].xyz - velocity.xyz));
        }
    }
    const float3 upper = get_extents(tank) - 0.5f;
    const float3 wall_force = WALL_STIFFNESS * (fmax(0.5f - position.xyz, 0) - fmax(position.xyz - upper, 0));
    const float3 moved = velocity.xyz + TIME_STEP * (tank.gradient_factor * sum + wall_force - (float3)(0, 0, tank.gravity));
    particles[2 * i] = (float4)(position.xyz + TIME_STEP * moved, pressure);
    particles[2 * i + 1] = (float4)(moved, velocity.w);
}
