// Kernels for one of several ranks: updates of the halo cells, and packing and unpacking of halo messages.

#if HAS_HALO

// Updates the first `tracked_count` entries as their owners do, and zeroes z in the whole halo for the overlap's terms.
GROUP_KERNEL update_halo(UPDATE_PARAMETERS, uint first, uint count, uint tracked_count) {
    const Scalars scalars = *SUB_BUFFER(Scalars, arena, offsets.input_scalars);
    const UpdateState state = create_update_state(&scalars, update, dot_count, group_count, p_stride, arena, offsets);
    const IndexRange range = get_group_range(count);
    for (uint index = first + range.first + get_local_id(0); index < first + range.end; index += GROUP_SIZE) {
        if (index < first + tracked_count)
            update_entry(update, &state, index, load_operands(update, &state, index, true), true);
        SUB_BUFFER(double, arena, offsets.z)[index] = 0;
    }
}

#define TRANSFER_PACK 0
#define TRANSFER_REPLACE 1
#define TRANSFER_ADD 2

// Copies between a vector and `message`. One launch never writes a cell twice.
GROUP_KERNEL transfer_halo(global double *vector, uint transfer, global const uint *cell_indices, uint first,
                           uint entry_count, global double *message) {
    const IndexRange range = get_group_range(entry_count);
    for (uint entry = first + range.first + get_local_id(0); entry < first + range.end; entry += GROUP_SIZE) {
        const size_t index = (size_t)cell_indices[entry / BLOCK_SIZE] * BLOCK_SIZE + entry % BLOCK_SIZE;
        if (transfer == TRANSFER_PACK) message[entry] = vector[index];
        if (transfer == TRANSFER_REPLACE) vector[index] = message[entry];
        if (transfer == TRANSFER_ADD) vector[index] += message[entry];
    }
}

#endif
