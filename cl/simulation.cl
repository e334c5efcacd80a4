// Shared by the workloads that implement `Model` (src/workloads/simulation/model.rs). It follows common.cl.

// The same function as `hash_index` in src/workloads/simulation/lanes.rs.
INLINE uint hash_index(uint bits) {
    bits = (bits ^ bits >> 16) * 0x7feb352du;
    bits = (bits ^ bits >> 15) * 0x846ca68bu;
    return bits ^ bits >> 16;
}
