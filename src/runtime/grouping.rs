//! Stable counting sorts by a small integer key.

use std::ops::Range;

use bytemuck::Zeroable;
use rayon::prelude::*;

use super::PoolVec;
use super::parallel::{ELEMENTS_PER_TASK, allocate_zeros, compute_offsets, par_iter_ranges, split_segments};

/// The parallel sort makes twice the passes of the serial one, which needs this many sources to pay.
const MIN_PARALLEL_SOURCE_COUNT: usize = 1 << 16;
const MIN_PARALLEL_THREAD_COUNT: usize = 3;
/// The parallel sort first distributes the items to at most this many ranges of keys.
const MAX_BUCKET_COUNT: usize = 128;

/// Calls `store(sorted index, item)` for each `(key, item)`, in the given order. `ends` has an element for each key,
/// which must be zero, and receives the index after that key's last item.
#[inline(always)]
pub fn sort_by_counting<T>(
    items: impl Iterator<Item = (u32, T)> + Clone,
    ends: &mut [u32],
    mut store: impl FnMut(usize, T),
) {
    items.clone().for_each(|(key, _)| ends[key as usize] += 1);
    ends.iter_mut().fold(0, |start, count| start + std::mem::replace(count, start));
    items.for_each(|(key, item)| {
        let cursor = &mut ends[key as usize];
        *cursor += 1;
        store(*cursor as usize - 1, item);
    });
}

/// Items sorted by their group, and otherwise in their original order.
#[derive(Debug)]
pub struct Groups<T = u32> {
    /// The index of each group's first item, followed by the item count.
    pub offsets: PoolVec<u32>,
    pub items: PoolVec<T>,
}

impl Groups {
    /// Groups the indices of `keys` by their key, which is below `group_count`.
    pub fn from_keys(keys: &[u32], group_count: usize) -> Self {
        Self::new(keys.len(), group_count, |range| keys[range.clone()].iter().copied().zip(range.start as u32..))
    }
}

impl<T: Copy + Zeroable + Send + Sync> Groups<T> {
    /// `iter_items` yields `(group, item)` for a range of the sources, such as the rows of a matrix.
    pub fn new<I: Iterator<Item = (u32, T)> + Clone>(
        source_count: usize,
        group_count: usize,
        iter_items: impl Fn(Range<usize>) -> I + Sync,
    ) -> Self {
        if source_count < MIN_PARALLEL_SOURCE_COUNT || rayon::current_num_threads() < MIN_PARALLEL_THREAD_COUNT {
            return Self::sort_serially(iter_items(0..source_count), group_count);
        }
        let bucket_length = group_count.div_ceil(MAX_BUCKET_COUNT).next_power_of_two();
        let (shift, bucket_count) = (bucket_length.ilog2(), group_count.div_ceil(bucket_length));
        let distribute_items =
            |sources| Groups::sort_serially(iter_items(sources).map(|item| (item.0 >> shift, item)), bucket_count);
        let parts: Vec<_> = par_iter_ranges(source_count, ELEMENTS_PER_TASK / 2).map(distribute_items).collect();
        let iter_bucket = |bucket: usize| parts.iter().flat_map(move |part| part.get_group(bucket));
        let bucket_offsets = compute_offsets((0..bucket_count).map(|bucket| iter_bucket(bucket).count()));
        let (mut offsets, mut items) = (allocate_zeros(group_count + 1), allocate_zeros(bucket_offsets[bucket_count]));
        let buckets = offsets[1..].par_chunks_mut(bucket_length).zip(split_segments(&mut items, &bucket_offsets));
        buckets.enumerate().for_each(|(bucket, (ends, items))| {
            let keyed_items = iter_bucket(bucket).map(|&(group, item)| (group - ((bucket as u32) << shift), item));
            sort_by_counting(keyed_items, ends, |index, item| items[index] = item);
            ends.iter_mut().for_each(|end| *end += bucket_offsets[bucket] as u32);
        });
        Self { offsets, items }
    }

    fn sort_serially(keyed_items: impl Iterator<Item = (u32, T)> + Clone, group_count: usize) -> Self {
        let mut offsets = PoolVec::from_value(0, group_count + 1);
        let mut items = PoolVec::from_value(T::zeroed(), keyed_items.clone().count());
        sort_by_counting(keyed_items, &mut offsets[1..], |index, item| items[index] = item);
        Self { offsets, items }
    }

    pub fn group_count(&self) -> usize {
        self.offsets.len() - 1
    }

    #[inline]
    pub fn get_range(&self, group: usize) -> Range<usize> {
        self.offsets[group] as usize..self.offsets[group + 1] as usize
    }

    #[inline]
    pub fn get_group(&self, group: usize) -> &[T] {
        &self.items[self.get_range(group)]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn matches_a_stable_sort_serially_and_in_parallel() {
        for (thread_count, group_count) in [(1, 1000), (3, 1), (3, 77), (3, 200_003)] {
            let indices = 0..MIN_PARALLEL_SOURCE_COUNT as u32 + 5;
            let keys: Vec<u32> = indices.clone().map(|index| index.wrapping_mul(index) % group_count).collect();
            let mut expected: Vec<u32> = indices.collect();
            expected.sort_by_key(|&index| keys[index as usize]);
            let pool = rayon::ThreadPoolBuilder::new().num_threads(thread_count).build().unwrap();
            let groups = pool.install(|| Groups::from_keys(&keys, group_count as usize));
            assert!(groups.items[..] == expected && groups.offsets[group_count as usize] as usize == keys.len());
            let has_key = |key: u32| groups.get_group(key as usize).iter().all(|&index| keys[index as usize] == key);
            assert!((0..group_count).all(has_key));
        }
    }
}
