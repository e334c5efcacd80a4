// `P^T`, `A P` and `P^T (A P)`. A work-item takes one entry, so that a long row is shared by many.
//
// Each operation first lists a row's columns in any order. An entry's index in its row is then the number of smaller
// columns in that list, and one work-item sums its value in a fixed order.

// `counts` must be zero on entry. `list_indices` receives each slot's index in the list of its column.
KERNEL count_column_entries(ARENA, Interpolation interpolation, array_t counts, array_t list_indices) {
    const uint slot = get_global_id(0);
    if (slot >= interpolation.row_count * MAX_WEIGHT_COUNT) return;
    const uint column = UINTS(interpolation.columns)[slot];
    if (column != ABSENT) UINTS(list_indices)[slot] = atomic_inc(UINTS(counts) + column);
}

KERNEL list_column_entries(ARENA, Interpolation interpolation, Matrix restriction, array_t list_indices,
                           array_t lists) {
    const uint slot = get_global_id(0);
    if (slot >= interpolation.row_count * MAX_WEIGHT_COUNT) return;
    const uint column = UINTS(interpolation.columns)[slot];
    if (column != ABSENT) UINTS(lists)[UINTS(restriction.row_offsets)[column] + UINTS(list_indices)[slot]] = slot;
}

KERNEL sort_column_entries(ARENA, Interpolation interpolation, Matrix restriction, array_t lists) {
    const uint unsorted = get_global_id(0);
    if (unsorted >= UINTS(restriction.row_offsets)[restriction.row_count]) return;
    const uint slot = UINTS(lists)[unsorted];
    const IndexRange range = get_row_range(arena, restriction, UINTS(interpolation.columns)[slot]);
    const uint entry = range.first + count_smaller(UINTS(lists) + range.first, range.end - range.first, slot);
    UINTS(restriction.columns)[entry] = slot / MAX_WEIGHT_COUNT;
    FLOATS(restriction.values)[entry] = FLOATS(interpolation.values)[slot];
}

// A hash table for the columns of each row of a product, with at least as many slots as the row has columns. `keys`
// holds each column plus 1, or 0. `lists` holds the same columns without gaps, from the table's first slot.
typedef struct {
    array_t keys, lists, counts;
} ColumnSets;

INLINE void insert_column(ARENA, ColumnSets sets, uint row, IndexRange table, uint column) {
    uint slot = table.first + mul_hi(column * 0x9e3779b9u, table.end - table.first), key;
    while ((key = atomic_cmpxchg(UINTS(sets.keys) + slot, 0, column + 1)) != 0 && key != column + 1)
        slot = slot + 1 < table.end ? slot + 1 : table.first;
    if (key == 0) UINTS(sets.lists)[table.first + atomic_inc(UINTS(sets.counts) + row)] = column;
}

// Stores the column at index `unsorted` of the concatenated lists. Returns its entry.
INLINE uint store_sorted_column(ARENA, Matrix product, uint row, uint unsorted, global const uint *list, uint *column) {
    const IndexRange range = get_row_range(arena, product, row);
    *column = list[unsorted - range.first];
    const uint entry = range.first + count_smaller(list, range.end - range.first, *column);
    UINTS(product.columns)[entry] = *column;
    return entry;
}

// The columns of `A P`. A row's table has MAX_WEIGHT_COUNT slots for each of its entries in `A`.
KERNEL insert_interpolated_columns(ARENA, Matrix matrix, Interpolation interpolation, ColumnSets sets) {
    const uint entry = get_global_id(0), row = find_row(arena, matrix, entry);
    if (row == ABSENT) return;
    const IndexRange range = get_row_range(arena, matrix, row);
    const IndexRange table = {range.first * MAX_WEIGHT_COUNT, range.end * MAX_WEIGHT_COUNT};
    global const uint *columns = UINTS(interpolation.columns) + UINTS(matrix.columns)[entry] * MAX_WEIGHT_COUNT;
    for (uint slot = 0; slot < MAX_WEIGHT_COUNT && columns[slot] != ABSENT; slot++)
        insert_column(arena, sets, row, table, columns[slot]);
}

KERNEL multiply_interpolation(ARENA, Matrix matrix, Interpolation interpolation, array_t lists, Matrix product) {
    const uint unsorted = get_global_id(0), row = find_row(arena, product, unsorted);
    if (row == ABSENT) return;
    const IndexRange range = get_row_range(arena, matrix, row);
    uint column;
    const uint entry =
        store_sorted_column(arena, product, row, unsorted, UINTS(lists) + range.first * MAX_WEIGHT_COUNT, &column);
    double sum = 0;
    for (uint outer = range.first; outer < range.end; outer++) {
        const uint first_slot = UINTS(matrix.columns)[outer] * MAX_WEIGHT_COUNT;
        uint match = ABSENT;
#pragma unroll
        for (uint k = 0; k < MAX_WEIGHT_COUNT; k++)
            if (UINTS(interpolation.columns)[first_slot + k] == column) match = first_slot + k;
        if (match != ABSENT) sum += DOUBLES(matrix.values)[outer] * FLOATS(interpolation.values)[match];
    }
    DOUBLES(product.values)[entry] = sum;
}

// The table sizes for `left = P^T` times `right = A P`: a row's term count, and at most twice the column count.
KERNEL compute_table_sizes(ARENA, Matrix left, Matrix right, array_t sizes) {
    const uint row = get_global_id(0);
    if (row >= left.row_count) return;
    const IndexRange range = get_row_range(arena, left, row);
    uint term_count = 0;
    for (uint entry = range.first; entry < range.end; entry++) {
        const IndexRange inner = get_row_range(arena, right, UINTS(left.columns)[entry]);
        term_count += inner.end - inner.first;
    }
    UINTS(sizes)[row] = min(term_count, 2 * (uint)left.row_count);
}

KERNEL insert_restricted_columns(ARENA, Matrix left, Matrix right, array_t table_offsets, ColumnSets sets) {
    const uint entry = get_global_id(0), row = find_row(arena, left, entry);
    if (row == ABSENT) return;
    const IndexRange table = {UINTS(table_offsets)[row], UINTS(table_offsets)[row + 1]};
    const IndexRange range = get_row_range(arena, right, UINTS(left.columns)[entry]);
    for (uint inner = range.first; inner < range.end; inner++)
        insert_column(arena, sets, row, table, UINTS(right.columns)[inner]);
}

KERNEL multiply_restriction(ARENA, Matrix left, Matrix right, array_t table_offsets, array_t lists, Matrix product) {
    const uint unsorted = get_global_id(0), row = find_row(arena, product, unsorted);
    if (row == ABSENT) return;
    uint column;
    const uint entry =
        store_sorted_column(arena, product, row, unsorted, UINTS(lists) + UINTS(table_offsets)[row], &column);
    const IndexRange range = get_row_range(arena, left, row);
    double sum = 0;
    for (uint outer = range.first; outer < range.end; outer++)
        sum += FLOATS(left.values)[outer] * find_value(arena, right, UINTS(left.columns)[outer], column);
    DOUBLES(product.values)[entry] = sum;
}
