// Stacks the levels' matrices into the CSR arrays of a `MultigridPlan` (src/amg/plan.rs).

// The offset of an array that is left out: a matrix's values, or a permutation that is the identity.
#define NO_ARRAY ((array_t)ABSENT)

INLINE uint permute_index(ARENA, array_t permutation, uint index) {
    return permutation == NO_ARRAY ? index : UINTS(permutation)[index];
}

KERNEL store_row_lengths(ARENA, Matrix matrix, uint first_row, array_t new_to_old, array_t lengths) {
    const uint row = get_global_id(0);
    if (row >= matrix.row_count) return;
    const IndexRange range = get_row_range(arena, matrix, permute_index(arena, new_to_old, row));
    UINTS(lengths)[first_row + row] = range.end - range.first;
}

// Each row's entries keep their order. `transfer_values` starts at the entry `first_transfer_entry`.
KERNEL stack_entries(ARENA, Matrix matrix, uint first_row, array_t new_to_old, array_t row_offsets, array_t old_to_new,
                     uint first_transfer_entry, array_t transfer_values, global uint *columns) {
    global const uint *offsets = UINTS(row_offsets) + first_row;
    const uint entry = offsets[0] + get_global_id(0);
    if (entry >= offsets[matrix.row_count]) return;
    const uint row = search_sorted(offsets, 0, matrix.row_count, entry);
    const uint source = UINTS(matrix.row_offsets)[permute_index(arena, new_to_old, row)] + entry - offsets[row];
    columns[entry] = permute_index(arena, old_to_new, UINTS(matrix.columns)[source]);
    if (matrix.values != NO_ARRAY)
        FLOATS(transfer_values)[entry - first_transfer_entry] = FLOATS(matrix.values)[source];
}
