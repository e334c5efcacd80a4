// Definitions that all kernels share. The solver's files are compiled as one program, with these defines:
//
//   BLOCK_SIZE            unknowns per cell
//   GROUP_SIZE            work-group size of the vector and SpMV kernels; 1 on a CPU
//   SUBDOMAIN_GROUP_SIZE  work-items that share one subdomain; 1 on a CPU
//   SLICE_SIZE            records whose fields are interleaved, so that loads coalesce
//   LONG_ROW_LANES        work-items that share a long row; divides GROUP_SIZE
//   MATRIX_BYTES          4 or 8: scalar size of the SpMV matrix, the pivots and the shadow residual
//   FACTOR_BYTES          2, 4 or 8: scalar size of the off-diagonal factors
//   INDEX_BYTES           2 or 4: size of a slot or step index within a subdomain
//   HAS_LOCAL_WORK        1 if every subdomain's work vector fits local memory
//   FUSES_SCALARS         1 if each work-group of an update reduces the dot products itself
//   SKIPS_ZEROS           1 if the SpMV does not load the zeros inside blocks
//   STREAMS               1 if the matrix and the factors exceed the cache
//   HAS_CPR               1 if the preconditioner has a pressure stage, on unknown PRESSURE_INDEX of each cell
//   HAS_ILU, HAS_BASIS    1 if the preconditioner has subdomains; 1 if the Krylov method keeps a basis
//   HAS_HALO              1 on one of several ranks
//   COMBINED_TERMS        the most basis vectors in a linear combination
//   CHAINS_STEPS          1 if work-groups may wait for each other; see multigrid.cl
//   PIVOT_TERM_COUNT      blocks that the factorisation keeps in local memory
//   CYCLE_ITEM_ENTRIES    entries that a work-item of the multigrid cycle loads at a time
//   MAX_FSAI_ROW_BLOCKS   maximum block count of a row of the approximate inverse; 0 without one

#pragma OPENCL EXTENSION cl_khr_fp64 : enable

#define BLOCK_ENTRIES (BLOCK_SIZE * BLOCK_SIZE)
#define ABSENT 0xffffffffu
#define INLINE static inline __attribute__((always_inline))
#define GROUP_KERNEL kernel __attribute__((reqd_work_group_size(GROUP_SIZE, 1, 1))) void
#define SUBDOMAIN_KERNEL kernel __attribute__((reqd_work_group_size(SUBDOMAIN_GROUP_SIZE, 1, 1))) void

#if MATRIX_BYTES == 4
typedef float matrix_t;
#else
typedef double matrix_t;
#endif

// The array at a byte offset in a `BufferArena` (src/runtime/opencl/arena.rs).
#define SUB_BUFFER(type, arena, offset) ((global type *)((arena) + (offset)))

// The offset of a record's first field. Field f is at SLICE_SIZE * f from there.
INLINE size_t get_record_offset(uint record, uint field_count) {
    return (size_t)(record / SLICE_SIZE) * (SLICE_SIZE * field_count) + record % SLICE_SIZE;
}

// Loads of data that a kernel reads once. On NVIDIA they do not evict the vectors from the cache.
#if STREAMS && defined(__NV_CL_C_VERSION)
#define STREAMING_LOADS 1
#else
#define STREAMING_LOADS 0
#endif

INLINE matrix_t load_streaming_value(global const matrix_t *address) {
#if STREAMING_LOADS && MATRIX_BYTES == 4
    float value;
    asm volatile("ld.global.cs.f32 %0, [%1];" : "=f"(value) : "l"(address));
    return value;
#else
    return *address;
#endif
}

INLINE uint2 load_streaming_pair(global const uint2 *address) {
#if STREAMING_LOADS
    uint first, second;
    asm volatile("ld.global.cs.v2.u32 {%0, %1}, [%2];" : "=r"(first), "=r"(second) : "l"(address));
    return (uint2)(first, second);
#else
    return *address;
#endif
}

// A CPU core needs software prefetching to reach its bandwidth. An invalid address does not fault.
#if GROUP_SIZE == 1 && STREAMS && defined(__clang__) && defined(__x86_64__)
#define PREFETCH(address) __builtin_prefetch((const void *)(size_t)(address))
#else
#define PREFETCH(address)
#endif
#define PREFETCH_AHEAD(address) PREFETCH((global const char *)(address) + 4096)

INLINE void load_block(matrix_t *block, global const matrix_t *restrict blocks, uint record) {
    PREFETCH_AHEAD(blocks + get_record_offset(record, BLOCK_ENTRIES));
#pragma unroll
    for (uint f = 0; f < BLOCK_ENTRIES; f++)
        block[f] = load_streaming_value(blocks + get_record_offset(record, BLOCK_ENTRIES) + f * SLICE_SIZE);
}

INLINE void load_cell(double *cell, global const double *restrict vector, uint permuted_index) {
#pragma unroll
    for (uint c = 0; c < BLOCK_SIZE; c++) cell[c] = vector[(size_t)permuted_index * BLOCK_SIZE + c];
}

// A macro, because Intel's GPU compiler and rusticl require constant barrier flags even before inlining.
#if GROUP_SIZE > 1
#define GROUP_BARRIER(flags) barrier(flags)
#else
#define GROUP_BARRIER(flags)
#endif

// One work-group's range of 0 .. count. Work-item i takes first + i, first + i + GROUP_SIZE, and so on.
typedef struct {
    uint first, end;
} IndexRange;

INLINE IndexRange split_range(uint count, uint group, uint group_count) {
    const uint length = ((count + GROUP_SIZE - 1) / GROUP_SIZE + group_count - 1) / group_count * GROUP_SIZE;
    const uint first = min((ulong)count, (ulong)group * length);
    return (IndexRange){first, first + min(length, count - first)};
}

INLINE IndexRange get_group_range(uint count) {
    return split_range(count, get_group_id(0), get_num_groups(0));
}
