// A subdomain and its packed factors, as src/backend/layout arranges them.

// `SubdomainHeader` of src/backend/opencl/block_ilu.rs.
typedef struct {
    uint first_owned_row, owned_count, row_count, first_overlap_row;
    uint first_task, first_backward_task, end_task;
    uint first_level, end_level, first_run, first_scratch_block;
} Subdomain;

#if INDEX_BYTES == 2
typedef ushort index_t;
typedef ushort4 slots_t;
#else
typedef uint index_t;
typedef uint4 slots_t;
#endif

// The three blocks of a task are packed into pairs of 32-bit words.
#define TASK_BLOCKS 3
#define TASK_PAIRS ((TASK_BLOCKS * BLOCK_ENTRIES * FACTOR_BYTES + 7) / 8)

INLINE double get_factor_value(const uint *words, uint index) {
#if FACTOR_BYTES == 2
    return as_float(index % 2 ? words[index / 2] & 0xffff0000u : words[index / 2] << 16);
#elif FACTOR_BYTES == 4
    return as_float(words[index]);
#else
    return as_double((uint2)(words[2 * index], words[2 * index + 1]));
#endif
}

// `words` must be zero-initialised.
INLINE void set_factor_value(uint *words, uint index, double value) {
#if FACTOR_BYTES == 2
    words[index / 2] |= (as_uint((float)value) + 0x8000u) >> 16 << (index % 2 * 16);
#elif FACTOR_BYTES == 4
    words[index] = as_uint((float)value);
#else
    words[2 * index] = as_uint2(value).x;
    words[2 * index + 1] = as_uint2(value).y;
#endif
}

#if SUBDOMAIN_GROUP_SIZE > 1
#define SUBDOMAIN_BARRIER(flags) barrier(flags)
#else
#define SUBDOMAIN_BARRIER(flags)
#endif
