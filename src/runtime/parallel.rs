//! Builds host arrays in parallel. No result depends on the thread count.

use std::mem::MaybeUninit;
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicUsize};

use bytemuck::Zeroable;
use rayon::prelude::*;

use super::PoolVec;

/// A task of fewer rows or vertices would cost more to schedule than to compute.
pub const ROWS_PER_TASK: usize = 2048;
/// The same for a loop of a few instructions.
pub const ELEMENTS_PER_TASK: usize = 1 << 14;

/// `0..count` in ranges of `length`.
pub fn par_iter_ranges(count: usize, length: usize) -> impl IndexedParallelIterator<Item = Range<usize>> {
    (0..count.div_ceil(length)).into_par_iter().map(move |task| task * length..count.min((task + 1) * length))
}

/// Collects `compute(state, index)` for a few, expensive indices. Each thread creates at most one state.
pub fn map_with_state<State, T: Send>(
    count: usize,
    create_state: impl Fn() -> State + Sync,
    compute: impl Fn(&mut State, usize) -> T + Sync,
) -> Vec<T> {
    let next_index = AtomicUsize::new(0);
    let run_worker = |_| -> Vec<(usize, T)> {
        let mut state = None;
        let indices = std::iter::repeat_with(|| next_index.fetch_add(1, Relaxed)).take_while(|&index| index < count);
        indices.map(|index| (index, compute(state.get_or_insert_with(&create_state), index))).collect()
    };
    let workers = (0..count.min(rayon::current_num_threads())).into_par_iter().with_max_len(1);
    let mut results: Vec<Option<T>> = std::iter::repeat_with(|| None).take(count).collect();
    for (index, result) in workers.map(run_worker).collect::<Vec<_>>().into_iter().flatten() {
        results[index] = Some(result);
    }
    results.into_iter().flatten().collect()
}

/// Collects `compute(index)` for each index below `count`.
pub fn map_indices<T: Send>(count: usize, task_length: usize, compute: impl Fn(usize) -> T + Sync) -> PoolVec<T> {
    let mut array = PoolVec::with_capacity(count);
    array.spare_capacity_mut()[..count].par_chunks_mut(task_length).enumerate().for_each(|(task, elements)| {
        elements.iter_mut().zip(task * task_length..).for_each(|(element, index)| _ = element.write(compute(index)));
    });
    // SAFETY: the tasks have initialised `count` elements.
    unsafe { array.set_len(count) };
    array
}

/// Collects `convert(element)` for each element.
pub fn map_elements<S: Copy + Sync, T: Send>(elements: &[S], convert: impl Fn(S) -> T + Sync) -> PoolVec<T> {
    map_indices(elements.len(), ELEMENTS_PER_TASK, |index| convert(elements[index]))
}

/// Many threads take its page faults.
pub fn allocate_zeros<T: Zeroable + Send>(count: usize) -> PoolVec<T> {
    map_indices(count, 4 * ELEMENTS_PER_TASK, |_| T::zeroed())
}

/// The indices below `count` that satisfy `is_selected`, ascending.
pub fn filter_indices(count: usize, is_selected: impl Fn(usize) -> bool + Sync) -> PoolVec<u32> {
    let filter_range = |indices: Range<usize>| {
        let mut selected = PoolVec::default();
        selected.extend_where(indices.map(|index| (index as u32, is_selected(index))));
        selected
    };
    let parts: Vec<_> = par_iter_ranges(count, ELEMENTS_PER_TASK).map(filter_range).collect();
    concatenate_slices(&parts.iter().map(|part| &part[..]).collect::<Vec<_>>(), |_, index| index)
}

pub fn invert_permutation(permutation: &[u32]) -> PoolVec<u32> {
    let mut inverse = allocate_zeros(permutation.len());
    let shared = AtomicU32::from_mut_slice(&mut inverse);
    par_iter_ranges(permutation.len(), ELEMENTS_PER_TASK)
        .for_each(|indices| indices.for_each(|index| shared[permutation[index] as usize].store(index as u32, Relaxed)));
    inverse
}

/// The exclusive prefix sum of `get_length(index)` over `0..count`, followed by the total.
pub fn sum_lengths(count: usize, get_length: impl Fn(usize) -> u32 + Sync) -> PoolVec<u32> {
    let mut offsets = map_indices(count + 1, ELEMENTS_PER_TASK, |index| index.checked_sub(1).map_or(0, &get_length));
    let task_sums: Vec<u32> = offsets.par_chunks(ELEMENTS_PER_TASK).map(|lengths| lengths.iter().sum()).collect();
    let task_offsets = compute_offsets(task_sums.into_iter().map(|sum| sum as usize));
    offsets.par_chunks_mut(ELEMENTS_PER_TASK).zip(task_offsets).for_each(|(lengths, first)| {
        let mut end = first as u32;
        for length in lengths {
            end += *length;
            *length = end;
        }
    });
    offsets
}

/// The exclusive prefix sum of a few `lengths`, followed by their total.
pub fn compute_offsets(lengths: impl IntoIterator<Item = usize>) -> Vec<usize> {
    let mut end = 0;
    let ends = lengths.into_iter().map(|length| {
        end += length;
        end
    });
    std::iter::once(0).chain(ends).collect()
}

/// Calls `fill(index, segment)` on each of the segments between `offsets`, which starts zeroed.
pub fn fill_segments<T: Zeroable + Send>(offsets: &[usize], fill: impl Fn(usize, &mut [T]) + Sync) -> PoolVec<T> {
    initialise_segments(offsets, |index, segment| {
        segment.iter_mut().for_each(|element| _ = element.write(T::zeroed()));
        // SAFETY: all elements have just been initialised.
        fill(index, unsafe { segment.assume_init_mut() });
    })
}

/// Calls `fill_row(row, elements)` on each row of a CSR array.
pub fn fill_rows<T: Zeroable + Send>(offsets: &[u32], fill_row: impl Fn(usize, &mut [T]) + Sync) -> PoolVec<T> {
    fill_row_ranges(offsets, |rows, mut elements| {
        for row in rows {
            let length = (offsets[row + 1] - offsets[row]) as usize;
            fill_row(row, elements.split_off_mut(..length).expect("the offsets ascend"));
        }
    })
}

/// Calls `fill(rows, elements)` on ranges of [`ROWS_PER_TASK`] rows of a CSR array.
pub fn fill_row_ranges<T: Zeroable + Send>(
    offsets: &[u32],
    fill: impl Fn(Range<usize>, &mut [T]) + Sync,
) -> PoolVec<T> {
    let row_count = offsets.len() - 1;
    let get_first_row = |task: usize| row_count.min(task * ROWS_PER_TASK);
    let task_offsets: Vec<usize> =
        (0..=row_count.div_ceil(ROWS_PER_TASK)).map(|task| offsets[get_first_row(task)] as usize).collect();
    fill_segments(&task_offsets, |task, elements| fill(get_first_row(task)..get_first_row(task + 1), elements))
}

/// Concatenates `slices`, with `convert(slice index, element)` applied to each element.
pub fn concatenate_slices<T: Copy + Send + Sync>(
    slices: &[&[T]],
    convert: impl Fn(usize, T) -> T + Sync,
) -> PoolVec<T> {
    let chunks = slices.iter().enumerate();
    let chunks: Vec<_> = chunks
        .flat_map(|(index, slice)| slice.chunks(4 * ELEMENTS_PER_TASK).map(move |chunk| (index, chunk)))
        .collect();
    initialise_segments(&compute_offsets(chunks.iter().map(|(_, chunk)| chunk.len())), |task, segment| {
        let (index, chunk) = chunks[task];
        segment.iter_mut().zip(chunk).for_each(|(copy, &element)| _ = copy.write(convert(index, element)));
    })
}

/// The segments of `array` between `offsets`, which start at 0.
pub fn split_segments<'a, T>(mut array: &'a mut [T], offsets: &[usize]) -> Vec<&'a mut [T]> {
    assert_eq!(offsets[0], 0);
    offsets.array_windows().map(|[start, end]| array.split_off_mut(..end - start).expect("it is long enough")).collect()
}

/// `initialise` must write every element of its segment.
fn initialise_segments<T: Send>(
    offsets: &[usize],
    initialise: impl Fn(usize, &mut [MaybeUninit<T>]) + Sync,
) -> PoolVec<T> {
    let length = offsets[offsets.len() - 1];
    let mut array = PoolVec::with_capacity(length);
    let segments = split_segments(array.spare_capacity_mut(), offsets);
    let min_task_segments = ELEMENTS_PER_TASK / 4 * segments.len() / length.max(1);
    let tasks = segments.into_par_iter().with_min_len(min_task_segments.max(1));
    tasks.enumerate().for_each(|(index, segment)| initialise(index, segment));
    // SAFETY: the segments cover `length` elements, and both callers write all of a segment.
    unsafe { array.set_len(length) };
    array
}
