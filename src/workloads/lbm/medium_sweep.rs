//! The native steps in a porous medium. A thread's odd step trails its even step, and so finds its cells in cache.

use std::array::from_fn;
use std::ops::Range;

use super::collision::{Storage, update_cells};
use super::lattice::DIRECTION_COUNT;
use super::medium::{LINK_BLOCK_LENGTH, LinkBlock};
use super::populations::Populations;
use crate::runtime::cpu::prefetch::Prefetch;
use crate::workloads::cpu_executor::CpuExecutor;
use crate::workloads::executor::Executor;

/// The blocks that a task advances by in one step before it turns to the other.
const BLOCKS_PER_TURN: usize = 4;
/// In cells.
const PREFETCH_DISTANCE: usize = 2 * BLOCKS_PER_TURN * LINK_BLOCK_LENGTH;

/// No link leads more than `reach` blocks away, in the cyclic order of the blocks.
pub fn run_cycle<S: Storage>(populations: &Populations<S>, links: &[LinkBlock], reach: usize, cores: &mut CpuExecutor) {
    let task_count = cores.usage().thread_count;
    // A task's blocks, and those of them whose neighbours are all among its blocks.
    let get_blocks = |index: usize| {
        let (start, end) = (links.len() * index / task_count, links.len() * (index + 1) / task_count);
        (start..end, if end - start > 2 * reach { start + reach..end - reach } else { end..end })
    };
    cores.run_kernel(task_count, |task| {
        let ((blocks, interior), slots) = (get_blocks(task.index), populations.get_local_slots(0));
        for start in blocks.clone().step_by(BLOCKS_PER_TURN) {
            let end = blocks.end.min(start + BLOCKS_PER_TURN);
            let trail = |block: usize| block.saturating_sub(reach).clamp(interior.start, interior.end);
            // SAFETY: an even step accesses only its cells, and an interior block's odd step only the task's cells.
            unsafe {
                update_cells(
                    &slots,
                    start * LINK_BLOCK_LENGTH..end * LINK_BLOCK_LENGTH,
                    populations.physics,
                    populations.get_lookahead(PREFETCH_DISTANCE, false),
                );
                stream_blocks(populations, links, reach, trail(start)..trail(end));
            }
        }
    });
    cores.run_kernel(task_count, |task| {
        let (blocks, interior) = get_blocks(task.index);
        for border in [blocks.start..interior.start, interior.end..blocks.end] {
            // SAFETY: within a step, each slot belongs to one cell.
            unsafe { stream_blocks(populations, links, reach, border) };
        }
    });
}

/// The odd step.
///
/// # Safety
/// The links are slots of `populations`, and nothing else accesses those of `blocks`.
#[inline(never)]
unsafe fn stream_blocks<S: Storage>(
    populations: &Populations<S>,
    links: &[LinkBlock],
    reach: usize,
    blocks: Range<usize>,
) {
    #[repr(align(64))]
    struct Staged<S>([[S; LINK_BLOCK_LENGTH]; DIRECTION_COUNT - 1]);
    let mut buffer = Staged([[S::zeroed(); LINK_BLOCK_LENGTH]; DIRECTION_COUNT - 1]);
    let (staged, first_slot) = (buffer.0.as_mut_ptr(), populations.get_slot(0, 0));
    let mut slots = from_fn(|i| staged.wrapping_add(i).wrapping_sub(1).cast());
    for block in blocks {
        slots[0] = populations.get_slot(0, block * LINK_BLOCK_LENGTH);
        // SAFETY: the caller's guarantee.
        unsafe {
            for (index, row) in links[block].iter().enumerate() {
                Prefetch::ENABLED.fetch_value(std::ptr::from_ref(row).wrapping_byte_add(size_of::<LinkBlock>()));
                // The next blocks' slots mostly follow this one's.
                let upcoming = first_slot.wrapping_add(row[LINK_BLOCK_LENGTH - 1] as usize + LINK_BLOCK_LENGTH);
                Prefetch::ENABLED.fetch_value(upcoming.cast::<[S; LINK_BLOCK_LENGTH]>());
                *staged.add(index) = from_fn(|lane| *first_slot.add(row[lane] as usize));
            }
            let lookahead = populations.get_lookahead((block + reach) * LINK_BLOCK_LENGTH + PREFETCH_DISTANCE, true);
            update_cells(&slots, 0..LINK_BLOCK_LENGTH, populations.physics, lookahead);
            for (index, row) in links[block].iter().enumerate() {
                row.iter().zip(&*staged.add(index)).for_each(|(&slot, &value)| *first_slot.add(slot as usize) = value);
            }
        }
    }
}
