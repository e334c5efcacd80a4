//! Bump allocation for many small arrays that are freed together.

use std::alloc::{AllocError, Allocator, Layout};
use std::mem::MaybeUninit;
use std::ptr::NonNull;
use std::sync::{Arc, Mutex, PoisonError};

use super::PoolVec;

const BLOCK_WORD_COUNT: usize = 8 << 10;

/// It should not grow, since its arena reuses no memory.
pub type ArenaVec<T> = Vec<T, Arena>;

/// Takes blocks from the page pool, and frees them with its last array. Each task has its own, so its lock is
/// uncontended.
#[derive(Clone, Debug, Default)]
pub struct Arena {
    /// The last one takes the next small array.
    blocks: Arc<Mutex<Vec<PoolVec<MaybeUninit<u64>>>>>,
}

impl Arena {
    pub fn collect_array<T>(&self, elements: impl IntoIterator<Item = T, IntoIter: ExactSizeIterator>) -> ArenaVec<T> {
        let elements = elements.into_iter();
        let mut array = Vec::with_capacity_in(elements.len(), self.clone());
        array.extend(elements);
        array
    }

    /// `length` copies of `value`.
    pub fn fill_array<T: Clone>(&self, value: T, length: usize) -> ArenaVec<T> {
        self.collect_array(std::iter::repeat_n(value, length))
    }
}

// SAFETY: arrays are disjoint ranges of blocks that never grow, and that live as long as any clone of the arena.
unsafe impl Allocator for Arena {
    fn allocate(&self, layout: Layout) -> Result<NonNull<[u8]>, AllocError> {
        assert!(layout.align() <= align_of::<u64>());
        let word_count = layout.size().div_ceil(size_of::<u64>());
        let mut blocks = self.blocks.lock().unwrap_or_else(PoisonError::into_inner);
        let block = match blocks.last_mut() {
            Some(block) if block.capacity() - block.len() >= word_count => block,
            _ if word_count > BLOCK_WORD_COUNT / 4 => blocks.insert_mut(0, PoolVec::with_capacity(word_count)),
            _ => blocks.push_mut(PoolVec::with_capacity(BLOCK_WORD_COUNT)),
        };
        let first_word = block.len();
        // SAFETY: the block has the capacity, and its elements need no initialisation.
        unsafe {
            block.set_len(first_word + word_count);
            let start = NonNull::new_unchecked(block.as_mut_ptr().add(first_word));
            Ok(NonNull::slice_from_raw_parts(start.cast(), layout.size()))
        }
    }

    unsafe fn deallocate(&self, _start: NonNull<u8>, _layout: Layout) {}
}
