//! A copy whose target bypasses the caches.

/// For a target that this core will not read. It saves fetching the target's lines, which halves a core's copy time.
pub fn copy_streaming<T: bytemuck::Pod>(source: &[T], target: &mut [T]) {
    assert_eq!(source.len(), target.len());
    copy_bytes(bytemuck::cast_slice(source), bytemuck::cast_slice_mut(target));
}

#[cfg(target_arch = "x86_64")]
fn copy_bytes(source: &[u8], target: &mut [u8]) {
    use std::arch::x86_64::{__m128i, _MM_HINT_T1, _mm_prefetch, _mm_sfence, _mm_stream_si128};

    /// The hardware's prefetcher stops at each page boundary.
    const PREFETCH_BYTES: usize = 4096;
    let (head, lines, tail) = bytemuck::pod_align_to_mut::<u8, [__m128i; 4]>(target);
    let (source_head, source) = source.split_at(head.len());
    let (source_lines, source_tail) = source.split_at(size_of_val(lines));
    head.copy_from_slice(source_head);
    tail.copy_from_slice(source_tail);
    // SAFETY: x86-64 has SSE2, a prefetch cannot fault, each store is aligned, and the fence precedes any other access.
    unsafe {
        for (line, source) in lines.iter_mut().zip(source_lines.as_chunks::<64>().0) {
            _mm_prefetch::<_MM_HINT_T1>(source.as_ptr().wrapping_add(PREFETCH_BYTES).cast());
            let words: [__m128i; 4] = bytemuck::pod_read_unaligned(source);
            line.iter_mut().zip(words).for_each(|(target, word)| _mm_stream_si128(target, word));
        }
        _mm_sfence();
    }
}

#[cfg(not(target_arch = "x86_64"))]
fn copy_bytes(source: &[u8], target: &mut [u8]) {
    target.copy_from_slice(source);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn copies_at_any_alignment_and_length() {
        let source: Vec<u8> = (1..=250).collect();
        for (offset, length) in itertools::iproduct!(0..20, [0, 1, 15, 64, 79, 200]) {
            let mut target = [0; 250];
            copy_streaming(&source[3..][..length], &mut target[offset..][..length]);
            assert_eq!(target[offset..][..length], source[3..][..length]);
            assert_eq!(target.iter().filter(|&&byte| byte != 0).count(), length);
        }
    }
}
